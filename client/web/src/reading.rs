//! Searching the sessions, and reading an agent's conversation.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use persist_client::conversation::{self, ConversationInfo};
use persist_client::search::{Found, Options, Pattern, Searched, Sink};
use persist_model::{Context, FaultKind, Record, SessionId};
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;

use crate::refusal::{Body, Refusal};
use crate::site::Site;

const MAX_CONVERSATION: usize = 512 << 10;
const HITS_PER_SESSION: usize = 20;
/// How many bytes of a line are given on each side of its match.
const MARGIN: usize = 120;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Query {
    /// Plain text, in either case.
    text: String,
}

#[derive(Serialize)]
pub struct Results {
    sessions: Vec<Hits>,
    gaps: Vec<String>,
}

#[derive(Serialize)]
struct Hits {
    #[serde(skip)]
    session: SessionId,
    id: String,
    name: String,
    count: u64,
    /// The last ones, oldest first.
    hits: VecDeque<Hit>,
}

#[derive(Serialize)]
struct Hit {
    /// What is before the match, the match, and what is after it.
    parts: [String; 3],
    time: Option<String>,
    conversation: Option<String>,
}

struct Collector {
    pattern: Pattern,
    sessions: Vec<Hits>,
}

impl Sink for Collector {
    fn take(&mut self, record: &Record, Found { line, conversation, .. }: Found) -> ControlFlow<()> {
        let mut found = self.sessions.pop_if(|last| last.session == record.id).unwrap_or_else(|| Hits {
            session: record.id,
            id: record.id.to_string(),
            name: record.name.to_string(),
            count: 0,
            hits: VecDeque::new(),
        });
        let (text, at) = (&line.text, self.pattern.matches(&line.text).next().unwrap_or_default());
        let from = text.floor_char_boundary(at.start.saturating_sub(MARGIN));
        let to = text.floor_char_boundary(at.end + MARGIN);
        found.count += 1;
        found.hits.drain(..found.hits.len().saturating_sub(HITS_PER_SESSION - 1));
        found.hits.push_back(Hit {
            parts: [from..at.start, at.clone(), at.end..to].map(|part| text[part].to_owned()),
            time: line.time.map(|time| time.to_string()),
            conversation: conversation.map(str::to_owned),
        });
        self.sessions.push(found);
        ControlFlow::Continue(())
    }
}

/// It is a POST, so that what is looked for stays out of a proxy's log.
pub async fn search(State(site): State<Arc<Site>>, query: Body<Query>) -> Result<Json<Results>, Refusal> {
    let Json(Query { text }) = query?;
    if text.trim().is_empty() {
        return Err(FaultKind::Invalid.because("give some text to look for").into());
    }
    let pattern = Pattern::new(&regex::escape(&text), true)?;
    let collector = Collector { pattern: pattern.clone(), sessions: Vec::new() };
    let options = Options { pattern, context: 0, within: None };
    let Searched { sink, gaps } = site.client.search(Vec::new(), options, collector).await?;
    Ok(Json(Results { sessions: sink.sessions, gaps }))
}

/// `which` is a conversation's id, or `latest`.
pub async fn conversation(
    State(site): State<Arc<Site>>,
    Path((id, which)): Path<(String, String)>,
) -> Result<Json<ConversationInfo>, Refusal> {
    let found =
        conversation::find(&site.session(&id).await?, Some(which.as_str()).filter(|it| *it != "latest"))
            .await?;
    let read = spawn_blocking(|| conversation::read(found, MAX_CONVERSATION));
    Ok(Json(read.await.context("cannot read the conversation")??))
}
