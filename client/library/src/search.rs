//! Searching all that sessions have printed.

use std::ops::ControlFlow;
use std::time::Duration;

use futures_util::future::join_all;
use persist_log::Log;
use persist_model::{Context, FaultKind, Record, Result, Timestamp};
pub use persist_transcript::{Found, NumberedLine, Pattern};
use persist_transcript::{Search, Transcript};
use schemars::JsonSchema;
use serde::Serialize;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::info::CommandInfo;
use crate::{Client, conversation};

/// One frozen holder must not hold up a search of all sessions.
const HOLDER_TIMEOUT: Duration = Duration::from_secs(5);
/// How many sessions are asked for their screens at once.
const BATCH: usize = 16;

#[derive(Debug, Clone)]
pub struct Options {
    pub pattern: Pattern,
    /// How many lines to give before and after each match.
    pub context: u64,
    /// Only lines that were printed this recently.
    pub within: Option<Duration>,
}

/// A line that matches. This shape is a public contract, like those in [`crate::info`].
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct MatchInfo {
    pub session: String,
    pub session_id: String,
    /// When it was printed. Null for a line from before persist kept times.
    pub time: Option<String>,
    pub text: String,
    /// A read from here begins with this line. Null for a line of a conversation.
    pub cursor: Option<String>,
    /// The agent's conversation that it is in, if it is from a transcript.
    pub conversation: Option<String>,
    /// The shell command that printed it, if that is known.
    pub command: Option<CommandInfo>,
    /// The lines of context.
    pub before: Vec<String>,
    pub after: Vec<String>,
}

impl MatchInfo {
    pub fn new(record: &Record, Found { line, cursor, conversation, command, before, after }: Found) -> Self {
        let texts = |lines: Vec<NumberedLine>| lines.into_iter().map(|line| line.text).collect();
        Self {
            session: record.name.to_string(),
            session_id: record.id.to_string(),
            time: line.time.map(|time| time.to_string()),
            text: line.text,
            cursor: cursor.map(|cursor| cursor.to_string()),
            conversation: conversation.map(str::to_owned),
            command: command.cloned().map(Into::into),
            before: texts(before),
            after: texts(after),
        }
    }
}

/// Takes the matches of a search, on another thread.
pub trait Sink: Send + 'static {
    fn take(&mut self, record: &Record, found: Found) -> ControlFlow<()>;
}

pub struct Searched<S> {
    pub sink: S,
    /// What could not be searched, in a sentence for each session.
    pub gaps: Vec<String>,
}

impl Client {
    /// Searches `sessions`, or all that are in view if there are none, one after the other.
    ///
    /// A front end that does not see private sessions does not see what a person has cleared on purpose either.
    pub async fn search<S: Sink>(
        &self,
        sessions: Vec<Record>,
        options: Options,
        mut sink: S,
    ) -> Result<Searched<S>> {
        let Options { pattern, context, within } = options;
        let since =
            within.map(|within| Timestamp(Timestamp::now().0.saturating_sub(within.as_millis() as u64)));
        let search = Search { pattern, context, since, skip_cleared: self.view.hide_private };
        let mut gaps = Vec::new();
        let sessions = if sessions.is_empty() { self.records().await? } else { sessions };
        for batch in sessions.chunks(BATCH) {
            let opened = join_all(batch.iter().map(|record| self.open_for_search(record))).await;
            let (search, batch) = (search.clone(), batch.to_vec());
            let work = move || {
                let mut each = |(record, opened)| search_one(&search, record, opened, &mut sink, &mut gaps);
                (batch.iter().zip(opened).try_for_each(&mut each), sink, gaps)
            };
            let flow;
            (flow, sink, gaps) = spawn_blocking(work).await.context("the search failed")?;
            if flow.is_break() {
                break;
            }
        }
        Ok(Searched { sink, gaps })
    }

    async fn open_for_search(&self, record: &Record) -> Result<(Transcript, Option<Log>)> {
        let silent = |_| FaultKind::Timeout.because("it does not answer");
        let copy = timeout(HOLDER_TIMEOUT, self.copy(record)).await.map_err(silent)??;
        Ok((copy.transcript, self.open_log(record)?))
    }
}

fn search_one(
    search: &Search,
    record: &Record,
    opened: Result<(Transcript, Option<Log>)>,
    sink: &mut impl Sink,
    gaps: &mut Vec<String>,
) -> ControlFlow<()> {
    let name = &record.name;
    match opened {
        Ok((mut transcript, log)) => {
            let mut take = |found: Found| sink.take(record, found);
            let has_gap = search.run(&mut transcript, log.as_ref(), &mut take)?;
            conversation::search(record, search, &mut take)?;
            gaps.extend(has_gap.then(|| format!("some of the output of '{name}' is no longer kept")));
        }
        // It was removed meanwhile.
        Err(fault) if fault.kind == FaultKind::NotFound => {}
        Err(fault) => gaps.push(format!("'{name}' was not searched: {fault}")),
    }
    ControlFlow::Continue(())
}
