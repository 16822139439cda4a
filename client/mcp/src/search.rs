//! The search tool's arguments, and its results within their bounds.

use std::collections::VecDeque;
use std::ops::ControlFlow;

use persist_client::search::{Found, MatchInfo, Pattern, Sink};
use persist_model::Record;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::shapes::DEFAULT_MAX_BYTES;

const DEFAULT_MATCHES: usize = 50;
pub const MAX_CONTEXT: u64 = 10;
const MAX_LINE: usize = 1000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// A regular expression, matched against each line without its colours.
    pub pattern: String,
    /// Only this session.
    pub name: Option<String>,
    #[serde(default)]
    pub ignore_case: bool,
    /// How many lines to give before and after each match, at most 10.
    #[serde(default)]
    pub context: u64,
    /// Only lines printed within so many seconds.
    pub since_seconds: Option<f64>,
    /// How many matches to return. By default 50, and never more than fit in 32768 bytes.
    pub limit: Option<usize>,
    /// Return the first matches, not the last.
    #[serde(default)]
    pub first: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Matches {
    /// Session by session, oldest first. A line is cut to the 1000 bytes around its match.
    pub matches: Vec<MatchInfo>,
    /// Other matches were left out.
    pub truncated: bool,
    /// What could not be searched.
    pub gaps: Vec<String>,
}

pub struct Collector {
    pattern: Pattern,
    limit: usize,
    keeps_first: bool,
    /// Each with its size as JSON.
    kept: VecDeque<(MatchInfo, usize)>,
    bytes: usize,
    truncated: bool,
}

impl Collector {
    pub fn new(ask: &Search, pattern: Pattern) -> Self {
        let (limit, keeps_first) = (ask.limit.unwrap_or(DEFAULT_MATCHES), ask.first);
        Self { pattern, limit, keeps_first, kept: VecDeque::new(), bytes: 0, truncated: false }
    }

    pub fn finish(self, gaps: Vec<String>) -> Matches {
        Matches {
            matches: self.kept.into_iter().map(|(it, _)| it).collect(),
            truncated: self.truncated,
            gaps,
        }
    }
}

impl Sink for Collector {
    fn take(&mut self, record: &Record, found: Found) -> ControlFlow<()> {
        let mut found = MatchInfo::new(record, found);
        if found.text.len() > MAX_LINE {
            let start = self.pattern.matches(&found.text).next().map_or(0, |it| it.start);
            found.text.drain(..found.text.floor_char_boundary(start.saturating_sub(MAX_LINE / 2)));
        }
        for line in found.before.iter_mut().chain(&mut found.after).chain([&mut found.text]) {
            line.truncate(line.floor_char_boundary(MAX_LINE));
        }
        let size = serde_json::to_string(&found).expect("results always serialize").len();
        self.kept.push_back((found, size));
        self.bytes += size;
        while self.kept.len() > self.limit || self.bytes > DEFAULT_MAX_BYTES {
            let dropped = if self.keeps_first { self.kept.pop_back() } else { self.kept.pop_front() };
            self.bytes -= dropped.map_or(0, |(_, size)| size);
            self.truncated = true;
        }
        if self.truncated && self.keeps_first { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}
