//! What was run in the sessions' shells.

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use persist_model::supervisor::Request;
use persist_model::{CUT_SHORT, CommandRecord, FaultKind, Record, Result, holder};
use tokio::time::timeout;

use crate::Client;
use crate::client::Reached;
use crate::info::ListedCommand;

/// One frozen holder must not hold up a list of all sessions.
const HOLDER_TIMEOUT: Duration = Duration::from_secs(2);
const SESSIONS_AT_ONCE: usize = 4;

impl Client {
    /// The commands that the session remembers, oldest first.
    pub async fn commands(&self, record: &Record) -> Result<Vec<CommandRecord>> {
        let answer = timeout(HOLDER_TIMEOUT, self.ask_holder(record, &holder::Request::Commands)).await;
        let why_stale = match answer {
            Ok(Ok(Reached::Live(holder::Response::Commands { commands }))) => return Ok(commands),
            Ok(Ok(Reached::Live(other))) => return Err(other.unexpected()),
            Ok(Ok(Reached::Ended(_))) => None,
            Ok(Err(fault)) if fault.kind == FaultKind::Unsupported => Some("is held by an older persist"),
            Ok(Err(fault)) => return Err(fault),
            Err(_) => Some("does not answer"),
        };
        if let Some(why) = why_stale {
            self.notify(&format!("'{}' {why}, so its commands are as they were last saved", record.name));
        }
        let has_ended = why_stale.is_none();
        let mut commands = self.stored_checkpoint(record).await?.unwrap_or_default().commands;
        // After a power cut, the last command is still open in the store.
        for command in commands.iter_mut().filter(|command| has_ended && command.finished.is_none()) {
            (command.cut_short, command.failure) = (true, Some(CUT_SHORT.to_owned()));
        }
        Ok(commands)
    }

    /// The `last` commands of one session, or of all that are in view, oldest first.
    pub async fn list_commands(&self, only: Option<Record>, last: usize) -> Result<Vec<ListedCommand>> {
        if let Some(record) = only {
            return self.last_commands(&record, last).await;
        }
        let of_one = |record: Record| async move {
            match self.last_commands(&record, last).await {
                // It was removed meanwhile.
                Err(fault) if fault.kind == FaultKind::NotFound => Ok(Vec::new()),
                commands => commands,
            }
        };
        let each = stream::iter(self.records().await?).map(of_one).buffered(SESSIONS_AT_ONCE);
        let mut all: Vec<ListedCommand> = each.try_concat().await?;
        // These times have a fixed width, so their text is in their order.
        all.sort_by(|a, b| a.command.started.cmp(&b.command.started));
        Ok(all.split_off(all.len().saturating_sub(last)))
    }

    async fn last_commands(&self, record: &Record, last: usize) -> Result<Vec<ListedCommand>> {
        let commands = self.commands(record).await?;
        let older = commands.len().saturating_sub(last);
        Ok(commands.into_iter().skip(older).map(|command| ListedCommand::new(record, command)).collect())
    }

    /// Whether this process belongs to a command that `run` typed into the shell with the pid `shell`.
    /// False unless that is certain.
    pub async fn is_inside_run(&self, shell: u32) -> bool {
        let Some(id) = crate::os::own_session() else { return false };
        let request = Request::Describe { session: id.into(), usage: false };
        let Ok(Ok(session)) = timeout(HOLDER_TIMEOUT, self.ask_about(&request)).await else { return false };
        let active = session.live.and_then(|live| live.active_command);
        session.record.status.pid == Some(shell) && active.is_some_and(|command| command.is_from_run())
    }
}
