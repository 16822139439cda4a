//! Answering an agent's question, and reporting a state from inside a session.

use persist_agents::{Profile, conversation};
use persist_model::holder::{Request, Response};
use persist_model::{AgentReport, FaultKind, ProgramStatus, Record, Result};
use persist_system::process::Process;

use crate::Client;

impl Client {
    /// Answers the question that is showing, and with `question` only that one. Returns the cursor from before.
    pub async fn answer(&self, record: &Record, yes: bool, question: Option<String>) -> Result<String> {
        match self
            .ask_holder(record, &Request::Answer { yes, question, by: self.by.clone() })
            .await?
            .live()?
        {
            Response::Sent { cursor } => Ok(cursor),
            other => Err(other.unexpected()),
        }
    }

    pub async fn report(&self, record: &Record, mut report: AgentReport) -> Result<()> {
        if let Some(id) = report.conversation.as_ref().filter(|id| !conversation::is_id(id)) {
            return Err(FaultKind::Invalid.because(format!("{id:?} is not the id of a conversation")));
        }
        if let Some(ProgramStatus { app, message, .. }) = &mut report.status {
            if !app.as_deref().is_none_or(ProgramStatus::is_name) {
                return Err(FaultKind::Invalid.because("a name is 1 to 32 of A-Z a-z 0-9 _ . + -"));
            }
            *message = message.take().filter(|text| !text.is_empty()).map(|text| {
                let line = text.trim().replace(char::is_control, " ");
                line[..line.floor_char_boundary(ProgramStatus::MAX_MESSAGE)].to_owned()
            });
        }
        self.ask_holder(record, &Request::Report(report)).await?.live().map(drop)
    }
}

/// Whether this process is a hook of the session's own agent, and not of one that the agent or a tool has started.
pub fn is_hook_of(record: &Record, agent: &str) -> bool {
    let ancestors = std::iter::successors(Process::find(std::process::id()), |it| Process::find(it.parent));
    let is_agent = |process: &Process| {
        process
            .command_line()
            .is_some_and(|words| Profile::running(&words).is_some_and(|(it, _)| it.name == agent))
    };
    ancestors.into_iter().find(is_agent).is_some_and(|process| {
        Some(process.session) == record.status.pid
            && process.command_line().is_some_and(|words| Profile::of_command(&words).is_some())
    })
}
