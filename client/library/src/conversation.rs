//! The conversations that ran in a session, from the agents' own transcripts.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::time::Duration;

use persist_agents::transcript::{self, Message};
use persist_model::{Conversation, FaultKind, Record, Result};
use persist_transcript::{Found, NumberedLine, Search};
use schemars::JsonSchema;
use serde::Serialize;

use crate::phrase::printable;

/// The number of a conversation's first line, which keeps its lines apart from those of the log.
const FIRST_LINE: u64 = 1 << 62;
/// Claude Code says that a turn is done before it has written that turn down.
const WRITE_LAG: Duration = Duration::from_millis(500);

/// This shape is a public contract, like those in [`crate::info`].
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct ConversationInfo {
    pub agent: String,
    pub id: String,
    /// Oldest first.
    pub messages: Vec<MessageInfo>,
    /// The limit on bytes left out older messages, or the start of the oldest.
    pub truncated: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct MessageInfo {
    /// user, agent, tool (a call) or output (what the call gave).
    pub role: &'static str,
    pub time: Option<String>,
    pub text: String,
}

/// The session's conversation with this id, or else its latest. It waits for a turn that has only just ended.
pub async fn find(record: &Record, id: Option<&str>) -> Result<Conversation> {
    if let Some(agent) = record.status.agent.as_ref().filter(|agent| agent.state.is_outcome()) {
        tokio::time::sleep(WRITE_LAG.saturating_sub(agent.since.elapsed())).await;
    }
    let current = record.status.agent_run.as_ref().and_then(|run| run.current());
    let mut known = current.into_iter().chain(record.status.conversations.iter().rev().cloned());
    known.find(|conversation| id.is_none_or(|id| conversation.id == id)).ok_or_else(|| {
        let which = id.map_or("no conversation".to_owned(), |id| format!("no conversation {id:?}"));
        FaultKind::NotFound.because(format!("{which} is known to have run in '{}'", record.name))
    })
}

/// All the messages, one at a time.
pub fn messages(conversation: &Conversation) -> Result<impl Iterator<Item = MessageInfo> + use<>> {
    Ok(transcript::read(conversation)?.map(|Message { role, time, text }| MessageInfo {
        role: role.as_str(),
        time: time.map(|time| time.to_string()),
        text: lines(&text).collect::<Vec<_>>().join("\n"),
    }))
}

/// The newest messages that fit in `max_bytes`.
pub fn read(conversation: Conversation, max_bytes: usize) -> Result<ConversationInfo> {
    /// About what the JSON around a message's text takes.
    const FRAME: usize = 64;
    let (mut kept, mut bytes, mut truncated) = (VecDeque::new(), 0, false);
    for mut message in messages(&conversation)? {
        let cut = message.text.ceil_char_boundary(message.text.len().saturating_sub(max_bytes));
        truncated |= !message.text.drain(..cut).as_str().is_empty();
        bytes += message.text.len() + FRAME;
        kept.push_back(message);
        while bytes > max_bytes && kept.len() > 1 {
            bytes -= kept.pop_front().map_or(0, |oldest: MessageInfo| oldest.text.len() + FRAME);
            truncated = true;
        }
    }
    Ok(ConversationInfo { agent: conversation.agent, id: conversation.id, messages: kept.into(), truncated })
}

/// A transcript has whatever tools printed, escape sequences too.
fn lines(text: &str) -> impl Iterator<Item = String> {
    text.trim_end().lines().map(|line| line.split('\t').map(printable).collect::<Vec<_>>().join("\t"))
}

/// A conversation with no transcript has nothing to find.
pub(crate) fn search(
    record: &Record,
    search: &Search,
    sink: &mut dyn FnMut(Found) -> ControlFlow<()>,
) -> ControlFlow<()> {
    for (conversation, count) in record.status.conversations.iter().zip(0..) {
        let messages = transcript::read(conversation).into_iter().flatten();
        let timed = messages.flat_map(|it| lines(&it.text).map(|text| (it.time, text)).collect::<Vec<_>>());
        let numbered = timed.zip(FIRST_LINE + (count << 40)..);
        let numbered = numbered.map(|((time, text), number)| NumberedLine { number, time, text });
        search
            .run_on(numbered, &mut |found| sink(Found { conversation: Some(&conversation.id), ..found }))?;
    }
    ControlFlow::Continue(())
}
