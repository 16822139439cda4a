//! Whether a notice is still to be told, and in which words.

use std::time::Duration;

use persist_client::info::{AgentInfo, SessionInfo};
use persist_client::phrase::printable;
use persist_model::{Agent, AgentState, Timestamp};
use serde::Serialize;

use crate::watcher::{Notice, What};

/// Older news is of no use, unless it is a question that still stands.
const STALE: Duration = Duration::from_secs(3600);
/// How long a question may be held back, so that it can have buttons.
const DIALOG_WAIT: Duration = Duration::from_millis(1500);

/// What `notify.command` gets. This shape is a public contract: see docs/notifications.md.
#[derive(Debug, Clone, Serialize)]
pub struct Message {
    pub session: String,
    pub session_id: String,
    /// blocked, done, error, attention, finished or failed.
    pub state: &'static str,
    pub time: String,
    pub exit_code: Option<i32>,
    /// One line that says it all.
    pub summary: String,
    pub question: Option<String>,
    pub answerable: bool,
    /// The question's text, or the agent's last word. Only if the user has asked for that.
    pub message: Option<String>,
}

pub enum Verdict {
    Tell(Box<Message>),
    /// It is to be judged again at this time, as when the user will count as away.
    Later(Timestamp),
    Drop,
}

/// `typed` is how long ago a terminal that is still attached was typed at.
pub fn judge(
    notice: &Notice,
    session: SessionInfo,
    typed: Option<Duration>,
    away: Duration,
    with_text: bool,
) -> Verdict {
    let (agent, age) = (session.agent.as_ref(), notice.time.elapsed());
    let is_question = matches!(notice.what, What::Blocked { .. });
    let is_true = match &notice.what {
        What::Blocked { question } => agent.is_some_and(|agent| agent.question.as_ref() == Some(question)),
        What::Outcome(state) => agent.is_some_and(|agent| agent.state == *state && !agent.seen),
        What::Attention => agent.is_none() && session.asks_for_attention(),
        // Whoever has just typed has seen it end, or has ended it.
        What::Finished(_) | What::Failed(_) => typed.is_none_or(|typed| typed >= away),
    };
    match typed.and_then(|typed| away.checked_sub(typed)) {
        _ if !is_true || age > STALE && !is_question => Verdict::Drop,
        Some(left) => Verdict::Later(Timestamp::now() + left),
        None if is_question && age < DIALOG_WAIT && agent.is_some_and(awaits_dialog) => {
            Verdict::Later(Timestamp::now() + DIALOG_WAIT / 20)
        }
        None => Verdict::Tell(Box::new(Message::new(notice, &session, with_text))),
    }
}

/// An agent reports that it asks for permission before it draws the dialog, and only that says which keys answer.
fn awaits_dialog(agent: &AgentInfo) -> bool {
    agent.kind.as_deref() == Some(Agent::PERMISSION) && !agent.answerable
}

impl Message {
    fn new(Notice { time, what, .. }: &Notice, session: &SessionInfo, with_text: bool) -> Self {
        let agent = session.agent.as_ref();
        let status = |code: Option<i32>| {
            code.filter(|&code| code != 0).map(|code| format!(", with status {code}")).unwrap_or_default()
        };
        let (state, words, exit_code) = match *what {
            What::Blocked { .. } => ("blocked", format!("is blocked: it {}", need(agent)), None),
            What::Outcome(AgentState::Error) => ("error", "stopped with an error".to_owned(), None),
            What::Outcome(_) => ("done", "is done".to_owned(), None),
            What::Attention => ("attention", "wants attention".to_owned(), None),
            What::Finished(code) => ("finished", format!("finished a long command{}", status(code)), code),
            What::Failed(code) => ("failed", format!("failed{}", status(code)), code),
        };
        let question = if let What::Blocked { question } = what { Some(question.clone()) } else { None };
        Self {
            session: session.name.clone(),
            session_id: session.id.clone(),
            state,
            time: time.to_string(),
            exit_code,
            summary: format!("{} {words}", session.name),
            answerable: question.is_some() && agent.is_some_and(|agent| agent.answerable),
            question,
            message: session.message().filter(|_| with_text).map(printable),
        }
    }
}

fn need(agent: Option<&AgentInfo>) -> &'static str {
    match agent.and_then(|agent| agent.kind.as_deref()) {
        Some(Agent::PERMISSION) => "asks for permission",
        Some(Agent::AUTH) => "needs a password or a login",
        _ => "needs an answer",
    }
}
