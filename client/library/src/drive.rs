//! Typing into a session, and running commands in its shell.

use std::time::Duration;

use persist_model::holder::{IfBusy, Input, MAX_SEND, Reply, Request, Response, Select};
use persist_model::{CUT_SHORT, CommandRecord, FaultKind, Key, Record, Result, SessionId};

use crate::client::Reached;
use crate::info::{CommandInfo, RunInfo, SessionInfo};
use crate::{Client, Format};

const MAX_ID: usize = 128;

#[derive(Debug, Clone, Default)]
pub struct RunOptions {
    /// Running with the same id again joins or returns the first run.
    pub id: Option<String>,
    pub timeout: Option<Duration>,
    /// Fail at once if the shell is busy, instead of waiting for it.
    pub refuse_if_busy: bool,
    pub format: Format,
}

impl Client {
    /// Sends literal text, and then Enter if asked.
    pub async fn send_text(&self, record: &Record, text: String, enter: bool) -> Result<String> {
        let enter = enter.then_some(Input::Key { key: Key::ENTER });
        self.send(record, [Input::Text { text }].into_iter().chain(enter).collect()).await
    }

    /// Returns the cursor from just before the input, after which any answer to it comes.
    pub async fn send(&self, record: &Record, input: Vec<Input>) -> Result<String> {
        self.send_input(record, None, input, None).await
    }

    /// Like `send`, for input that may be repeated. A repeat of `id` types nothing, and gets the first one's cursor.
    pub async fn send_once(
        &self,
        record: &Record,
        id: &str,
        input: Vec<Input>,
        reply: Option<Reply>,
    ) -> Result<String> {
        check_id(id)?;
        self.send_input(record, Some(id.to_owned()), input, reply).await
    }

    async fn send_input(
        &self,
        record: &Record,
        id: Option<String>,
        input: Vec<Input>,
        reply: Option<Reply>,
    ) -> Result<String> {
        let size = |input: &Input| match input {
            Input::Text { text } => text.len(),
            Input::Raw { bytes } => bytes.len(),
            Input::Key { .. } => 1,
        };
        if input.iter().map(size).sum::<usize>() > MAX_SEND {
            return Err(FaultKind::Invalid.because("the text is over the limit of 16M; send it in parts"));
        }
        let enter_delay = self.usable_config().enter_delay;
        let request = Request::Send { input, by: self.by.clone(), enter_delay, id, reply };
        match self.ask_holder(record, &request).await?.live()? {
            Response::Sent { cursor } => Ok(cursor),
            other => Err(other.unexpected()),
        }
    }

    /// Runs `line` in the session's shell. A timeout is an error only if the line was never typed.
    pub async fn run(&self, record: &Record, line: &str, options: RunOptions) -> Result<RunInfo> {
        let id = options.id.unwrap_or_else(|| format!("run-{}", SessionId::random()));
        check_id(&id)?;
        if line.trim().is_empty() || line.len() > 1 << 20 {
            return Err(FaultKind::Invalid.because("give a command line to run, of at most 1M"));
        }
        let if_busy = if options.refuse_if_busy { IfBusy::Refuse } else { IfBusy::Wait };
        let line = line.replace("\r\n", "\n");
        let finished = self.run_to_end(record, &id, line.trim_end_matches(['\r', '\n']), if_busy);
        let (command, timed_out) = match crate::wait::within(options.timeout, finished).await {
            Some(finished) => (finished?.into(), false),
            None => (self.unfinished(record, &id).await?, true),
        };
        let text = self.read(record, Select::Command { id, since: None }, options.format).await?;
        let timed_out = timed_out && CommandInfo::is_running(&command);
        Ok(RunInfo {
            command,
            output: text.text,
            cursor: text.cursor,
            truncated: text.truncated,
            gap: text.gap,
            timed_out,
        })
    }

    async fn run_to_end(
        &self,
        record: &Record,
        id: &str,
        line: &str,
        if_busy: IfBusy,
    ) -> Result<CommandRecord> {
        let request =
            Request::Run { id: Some(id.to_owned()), line: line.to_owned(), by: self.by.clone(), if_busy };
        match self.ask_holder(record, &request).await {
            Ok(Reached::Live(Response::Ran(command))) => Ok(command),
            Ok(Reached::Live(other)) => Err(other.unexpected()),
            Ok(Reached::Ended(record)) => {
                let earlier = self
                    .stored_checkpoint(&record)
                    .await?
                    .unwrap_or_default()
                    .commands
                    .into_iter()
                    .rfind(|command| command.id == id);
                let mut earlier =
                    earlier.ok_or_else(|| FaultKind::Ended.because(record.why_not_running()))?;
                if earlier.finished.is_none() {
                    (earlier.finished, earlier.failure) = (record.status.ended, Some(CUT_SHORT.to_owned()));
                }
                Ok(earlier)
            }
            Err(fault) if fault.kind == FaultKind::Disconnected => Err(fault.kind.because(format!(
                "the session's holder went away; `--id {id}` joins the command if it started"
            ))),
            Err(fault) => Err(fault),
        }
    }

    async fn unfinished(&self, record: &Record, id: &str) -> Result<CommandInfo> {
        let summary = self.describe(record).await?;
        if summary.silent {
            let message = format!(
                "timed out: '{}' does not answer; `--id {id}` joins the command if it started",
                record.name
            );
            return Err(FaultKind::Timeout.because(message));
        }
        let status = SessionInfo::from(summary);
        let why = match status.active_command {
            Some(_) => "is running a command",
            None => "has a half-typed line, or has shown no prompt yet",
        };
        let ours =
            status.active_command.into_iter().chain(status.last_command).find(|command| command.id == id);
        ours.ok_or_else(|| {
            FaultKind::Timeout
                .because(format!("timed out: the shell of '{}' {why}, and nothing was typed", record.name))
        })
    }
}

fn check_id(id: &str) -> Result<()> {
    if !(1..=MAX_ID).contains(&id.len()) || id.contains(char::is_control) {
        return Err(FaultKind::Invalid.because("an id is 1 to 128 bytes of text"));
    }
    Ok(())
}

impl CommandInfo {
    fn is_running(&self) -> bool {
        self.finished.is_none()
    }
}
