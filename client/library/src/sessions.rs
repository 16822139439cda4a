//! Listing, making and changing sessions.

use std::io::IsTerminal;
use std::path::Path;
use std::time::Duration;

use persist_config::Config;
use persist_editor::{Install, askpass};
use persist_model::Variables;
use persist_model::holder::{self, EDITOR_VAR, LINKED_VARS, OfferedSockets};
use persist_model::supervisor::{
    Change, Health, Prune, Request, Response, SessionList, Start, Summary, Target,
};
use persist_model::{
    Context, FaultKind, OsText, Record, Restart, Result, SessionName, Size, Spec, Survivors,
};
use persist_system::inherit;
use persist_system::process::{self, Process};
use rustix::process::Signal;

use crate::info::SessionInfo;
use crate::{Client, Condition, View, workspace_of};

/// Every session, and the event cursor at which that is true.
#[derive(Debug)]
pub struct Snapshot {
    pub sessions: Vec<SessionInfo>,
    pub cursor: u64,
}

impl Client {
    /// `usage` adds memory, CPU and tasks.
    pub async fn list(&self, usage: bool) -> Result<Snapshot> {
        self.ask_for_sessions(&Request::List { usage }).await
    }

    /// The sessions that are private now, and so must not show in events from before they were.
    pub(crate) async fn hidden_names(&self) -> Result<Vec<SessionName>> {
        if !self.view.hide_private {
            return Ok(Vec::new());
        }
        let all = self.clone().with_view(View::default()).records().await?;
        Ok(all.into_iter().filter(|record| record.spec.private).map(|record| record.name).collect())
    }

    /// The sessions as the supervisor has them, without asking their holders.
    pub async fn records(&self) -> Result<Vec<Record>> {
        let SessionList { sessions, .. } = self.ask_for(&Request::Records).await?;
        Ok(self.in_view(sessions).map(|summary| summary.record).collect())
    }

    fn in_view(&self, sessions: Vec<Summary>) -> impl Iterator<Item = Summary> {
        sessions.into_iter().filter(|summary| self.view.shows(&summary.record))
    }

    pub(crate) async fn ask_for_sessions(&self, request: &Request) -> Result<Snapshot> {
        let SessionList { sessions, cursor, warnings } = self.ask_for(request).await?;
        warnings.iter().for_each(|warning| self.notify(warning));
        sessions.iter().for_each(|session| self.note_silence(session));
        Ok(Snapshot { sessions: self.in_view(sessions).map(Into::into).collect(), cursor })
    }

    pub async fn status(&self, record: &Record) -> Result<SessionInfo> {
        self.change(Request::Describe { session: record.id.into(), usage: true }).await
    }

    /// The record as it is now, with what only its holder knows.
    pub async fn describe(&self, record: &Record) -> Result<Summary> {
        self.ask_about(&Request::Describe { session: record.id.into(), usage: false }).await
    }

    pub async fn health(&self) -> Result<Health> {
        match self.ask(&Request::Health).await? {
            Response::Health(health) => Ok(health),
            other => Err(other.unexpected()),
        }
    }

    /// A spec for running `command`, or the user's shell if it is empty, as this process would.
    pub fn spec(&self, command: Vec<OsText>, cwd: Option<&Path>) -> Result<Spec> {
        let mut spec = Self::spec_with(&self.config()?, command, cwd)?;
        if cwd.is_none() && inherit::current_dir().ok().as_deref() != Some(spec.launch.cwd.path()) {
            self.notify(&format!("the current directory cannot be used; starting in {}", spec.launch.cwd));
        }
        // persist must find the same store from inside the session.
        self.paths.chosen_homes().for_each(|(name, folder)| spec.launch.set_var(name, folder));
        Ok(spec)
    }

    pub(crate) fn spec_with(config: &Config, command: Vec<OsText>, cwd: Option<&Path>) -> Result<Spec> {
        let cwd = match cwd {
            Some(cwd) if cwd.is_absolute() => cwd.to_owned(),
            Some(cwd) => {
                cwd.canonicalize().context(format!("cannot enter the directory {}", cwd.display()))?
            }
            None if command.is_empty() => inherit::usable_dir(),
            // A command could do harm in another directory than the one that was meant.
            None => inherit::current_dir().context("cannot tell the current directory; give --cwd")?,
        };
        let mut launch = inherit::capture(command, &cwd);
        if let Some(editor) = Install::of_this_terminal() {
            editor.integrate(&mut launch);
        }
        Ok(Spec { workspace: workspace_of(&cwd), ..Spec::new(launch, config.history()) })
    }

    /// This process's own agent and editor sockets, for a session's stable links to lead to.
    pub fn links(&self) -> OfferedSockets {
        let named = LINKED_VARS.iter().filter_map(|&name| Some((name, std::env::var_os(name)?)));
        let editor = Install::of_this_terminal().map(|editor| (EDITOR_VAR, editor.root.into()));
        let askpass = askpass::node_with_token(&self.paths).map(|script| (askpass::NODE_VAR, script.into()));
        named.chain(editor).chain(askpass).map(|(name, target)| (name.to_owned(), target.into())).collect()
    }

    /// What describes this process's terminal and login, for a session's shell to follow.
    pub fn terminal_variables(&self) -> Variables {
        let mut variables = inherit::terminal_variables();
        variables.0.extend(Install::of_this_terminal().map(|editor| (EDITOR_VAR.into(), editor.root.into())));
        variables
    }

    /// Returns when the program is running, or with the reason that it cannot.
    pub async fn create(
        &self,
        name: SessionName,
        mut spec: Spec,
        boot: bool,
        start: Start,
    ) -> Result<Summary> {
        self.prepare().await?;
        self.folders().offer_tmux(&mut spec.launch, None)?;
        self.ask_about(&Request::Create { name, spec: Box::new(spec), boot, start }).await
    }

    /// Does nothing to a session that is running.
    pub async fn start(&self, record: &Record, start: Start) -> Result<Summary> {
        self.launch(record, start, |session, start| Request::Start { session, start }).await
    }

    pub async fn restart(&self, record: &Record, start: Start) -> Result<Summary> {
        self.launch(record, start, |session, start| Request::Restart { session, start }).await
    }

    /// The session takes its secrets from this process.
    async fn launch(
        &self,
        record: &Record,
        mut start: Start,
        request: fn(Target, Start) -> Request,
    ) -> Result<Summary> {
        self.prepare().await?;
        if let Some(launch) = &mut start.launch {
            self.folders().offer_tmux(launch, Some(&record.spec.launch))?;
        }
        // A job that is started in the background keeps what it was recorded with.
        let has_terminal =
            start.attaching || (record.spec.launch.plain_shell && std::io::stdin().is_terminal());
        let variables = has_terminal.then(|| self.terminal_variables());
        let start = Start { secrets: inherit::secrets(&record.spec.launch), variables, ..start };
        let started = self.await_stop(record, request(record.id.into(), start)).await?;
        let Record { name, spec, .. } = &started.record;
        let missing: Vec<String> = spec.launch.missing_secrets().map(ToString::to_string).collect();
        if !missing.is_empty() {
            self.notify(&format!(
                "'{name}' runs without {}, since secrets are not stored; `persist restart {name}` takes them from its own environment",
                missing.join(", ")
            ));
        }
        Ok(started)
    }

    pub async fn stop(&self, record: &Record) -> Result<SessionInfo> {
        self.end(record, Request::Stop { session: record.id.into() }).await
    }

    /// Stops the session without waiting long, and forgets it.
    pub async fn kill(&self, record: &Record) -> Result<SessionInfo> {
        self.end(record, Request::Kill { session: record.id.into() }).await
    }

    /// Ends the session as closing its terminal would, and forgets it. Unlike a kill, this spares what has left the
    /// terminal or runs under nohup. If the session's own program outlasts that, it is killed after all.
    pub async fn hang_up(&self, record: &Record) -> Result<()> {
        let Record { spec, status, place, .. } = &self.find(record.id).await?;
        let is_ours =
            |leader: &Process| place.as_ref().is_some_and(|holder| holder.holder_pid == leader.parent);
        let leader = status.pid.and_then(Process::find).filter(is_ours);
        if let Some(leader) =
            leader.filter(|leader| spec.restart == Restart::No && !leader.ignores(Signal::HUP))
        {
            [Signal::HUP, Signal::CONT].into_iter().for_each(|signal| process::signal(leader.pid, signal));
            // Whatever keeps it from ending is left to the kill.
            _ = self.wait(record, Condition::Exit, None, Some(Spec::KILL_TIMEOUT)).await;
        }
        if self.prune(Prune { only: Some(record.id), ..Prune::default() }).await?.is_empty() {
            self.kill(record).await?;
        }
        Ok(())
    }

    async fn end(&self, record: &Record, request: Request) -> Result<SessionInfo> {
        let ended = self.await_stop(record, request).await?;
        let Survivors { spared, unkillable } = &ended.record.status.survivors;
        for process in spared {
            self.notify(&format!(
                "left {process} running, since it serves clients outside '{}'",
                record.name
            ));
        }
        for process in unkillable {
            self.notify(&format!(
                "could not end {process} of '{}'; if it is root's, use `sudo kill {}`",
                record.name, process.pid
            ));
        }
        Ok(ended.into())
    }

    /// Makes a request that may have to wait for the session's processes to end, and says which if it does.
    async fn await_stop(&self, record: &Record, request: Request) -> Result<Summary> {
        let Record { name, spec, .. } = record;
        let explain = async {
            let mut explained = matches!(request, Request::Kill { .. });
            while !explained {
                tokio::time::sleep(Duration::from_secs(1)).await;
                let awaited = self.quiet().describe(record).await.map(|now| now.awaited).unwrap_or_default();
                if !awaited.is_empty() {
                    let awaited: Vec<String> = awaited.iter().take(5).map(ToString::to_string).collect();
                    let (awaited, limit) =
                        (awaited.join(", "), humantime::format_duration(spec.stop_timeout));
                    self.notify(&format!("'{name}': waiting up to {limit} for {awaited} to end; `persist kill {name}` does not wait"));
                    explained = true;
                }
            }
            std::future::pending().await
        };
        tokio::select! {
            answer = self.ask_about(&request) => answer,
            never = explain => never,
        }
    }

    pub async fn rename(&self, record: &Record, to: SessionName) -> Result<SessionInfo> {
        self.change(Request::Rename { session: record.id.into(), to }).await
    }

    pub async fn set(&self, record: &Record, change: Change) -> Result<SessionInfo> {
        if change.log_size.is_some() && !record.spec.history.on_disk {
            return Err(FaultKind::Invalid.because(format!(
                "session '{}' was made with --no-history, so it has no log to give a size",
                record.name
            )));
        }
        if change.boot == Some(true) {
            self.prepare().await?;
        }
        self.change(Request::Set { session: record.id.into(), change }).await
    }

    pub async fn clear(&self, record: &Record) -> Result<SessionInfo> {
        self.change(Request::Clear { session: record.id.into() }).await
    }

    /// Forgets the lines above the screen of a running session.
    pub async fn clear_scrollback(&self, record: &Record) -> Result<()> {
        self.ask_holder(record, &holder::Request::ClearScrollback).await?.live().map(drop)
    }

    /// The same for its screen, but for the cursor's line. The log keeps all of it.
    pub async fn clear_screen(&self, record: &Record) -> Result<SessionInfo> {
        self.ask_holder(record, &holder::Request::ClearScreen).await?.live()?;
        self.status(record).await
    }

    /// The size holds until a client attaches, types or resizes.
    pub async fn resize(&self, record: &Record, size: Size) -> Result<()> {
        self.ask_holder(record, &holder::Request::Resize { size }).await?.live().map(drop)
    }

    /// Detaches every client.
    pub async fn detach(&self, record: &Record) -> Result<SessionInfo> {
        self.ask_holder(record, &holder::Request::Detach).await?;
        self.status(record).await
    }

    pub async fn prune(&self, rules: Prune) -> Result<Vec<SessionInfo>> {
        Ok(self.ask_for_sessions(&Request::Prune(rules)).await?.sessions)
    }

    async fn change(&self, request: Request) -> Result<SessionInfo> {
        self.ask_about(&request).await.map(Into::into)
    }
}
