//! The queries that one terminal has been sent, so that each gets exactly one answer.
//!
//! If the terminal is late or leaves, the emulator's answer goes to the program, and the terminal's is dropped
//! should it still come. Terminals answer in order, and skip what they do not know.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::time::Instant;

/// Programs commonly give up after two seconds.
const TIMEOUT: Duration = Duration::from_secs(1);
/// Once a terminal is heard from again, the answers that it owes come within this time, or never.
const CATCH_UP: Duration = Duration::from_secs(5);
const MAX_OPEN: usize = 1024;

#[derive(Serialize, Deserialize)]
struct Query {
    /// The emulator's answer, which is empty if it has none.
    #[serde(with = "serde_bytes")]
    ours: Vec<u8>,
    /// Where the query ends in the terminal's stream.
    end: u64,
    asked: Instant,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Queries {
    /// Those that we have answered in the terminal's place. They are all older than the open ones.
    late: VecDeque<Query>,
    open: VecDeque<Query>,
    /// When the terminal first sent anything after it was late.
    revived: Option<Instant>,
}

impl Queries {
    pub fn ask(&mut self, ours: Vec<u8>, end: u64, asked: Instant) {
        if ours.is_empty() && self.open.len() >= MAX_OPEN {
            return;
        }
        self.open.push_back(Query { ours, end, asked });
    }

    /// Whether it is late and has sent nothing since, so that asking it more would only delay the program.
    pub fn is_unresponsive(&self) -> bool {
        self.revived.is_none() && self.late.iter().any(|query| !query.ours.is_empty())
    }

    pub fn note_input(&mut self, now: Instant) {
        if now.since(*self.revived.get_or_insert(now)) > CATCH_UP {
            self.late.clear();
        }
    }

    /// Whether the program is to get this answer of the terminal's.
    pub fn is_wanted(&mut self, answer: &[u8]) -> bool {
        // We have told the program already that its status reports are understood.
        if answer.starts_with(b"\x1b]7501;") {
            return false;
        }
        let position = |wanted: &[u8]| {
            self.late.iter().chain(&self.open).position(|query| kind(&query.ours) == kind(wanted))
        };
        let Some(at) = position(answer).or_else(|| position(&[])) else { return true };
        let in_time = at.checked_sub(self.late.len());
        self.late.drain(..self.late.len().min(at + 1));
        in_time.map(|at| self.open.drain(..=at)).is_some()
    }

    pub fn deadline(&self) -> Option<Instant> {
        let oldest = self.open.iter().find(|query| !query.ours.is_empty())?;
        Some(if self.open.len() > MAX_OPEN { oldest.asked } else { oldest.asked + TIMEOUT })
    }

    /// Gives up waiting, and returns our own answers.
    pub fn answer_from_emulator(&mut self) -> Vec<u8> {
        // What only the terminal can answer stays open, unless a later answer of ours has told the program to go on.
        let Some(last) = self.open.iter().rposition(|query| !query.ours.is_empty()) else {
            return Vec::new();
        };
        let answers = self.open.range(..=last).flat_map(|query| query.ours.iter().copied()).collect();
        self.late.extend(self.open.drain(..=last));
        self.late.drain(..self.late.len().saturating_sub(2 * MAX_OPEN));
        self.revived = None;
        answers
    }

    /// The program that asked has ended, so no answer is wanted.
    pub fn abandon(&mut self) {
        self.late.append(&mut self.open);
        self.revived = None;
    }

    pub fn expects_answer(&self) -> bool {
        !self.late.is_empty() || self.deadline().is_some()
    }

    /// The terminal's stream has been cut at `end`, so it will never see the queries after that.
    pub fn forget_after(&mut self, end: u64) {
        self.late.retain(|query| query.end <= end);
        self.open.retain(|query| query.end <= end);
    }
}

/// What tells the answer to one kind of query from the answer to another.
fn kind(answer: &[u8]) -> Option<[u8; 3]> {
    match *answer {
        [_, b'[', first, .., last] => Some([b'[', if first.is_ascii_digit() { 0 } else { first }, last]),
        [_, b'P', first, second, ..] => Some([b'P', if first.is_ascii_digit() { 0 } else { first }, second]),
        [_, introducer, first, second, ..] => Some([introducer, first, second]),
        _ => None,
    }
}
