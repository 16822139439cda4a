//! Input on its way to the pty.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::time::Instant;

/// Past this much unread input, clients wait. It is large so that the detach key still gets through behind a paste.
const ROOM: usize = 8 << 20;
/// Past this much, a program that asks its terminal things and never reads gets no more answers.
const ROOM_FOR_ANSWERS: usize = 64 << 10;
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

#[derive(Default, Serialize, Deserialize)]
pub struct InputQueue {
    bytes: VecDeque<u8>,
    /// At most this many of them are our answers.
    answers: usize,
    /// While `run` types its line, other typing waits here so that it cannot become part of that line.
    held: Option<Vec<u8>>,
    paused_until: Option<Instant>,
}

impl InputQueue {
    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
    }

    pub fn push_typed(&mut self, bytes: &[u8]) {
        match &mut self.held {
            Some(held) => held.extend(bytes),
            None => self.push(bytes),
        }
    }

    pub fn push_answer(&mut self, bytes: &[u8]) {
        if self.answers < ROOM_FOR_ANSWERS {
            self.answers += bytes.len();
            self.push(bytes);
        }
    }

    pub fn hold(&mut self) {
        self.held.get_or_insert_default();
    }

    /// Returns whether anything was held.
    pub fn release(&mut self) -> bool {
        let held = self.held.take().unwrap_or_default();
        self.push(&held);
        !held.is_empty()
    }

    /// Keeps input from the pty until [`Self::resume`], but never for long.
    pub fn pause(&mut self, now: Instant) {
        self.paused_until.get_or_insert(now + LONGEST_PAUSE);
    }

    pub fn resume(&mut self) {
        self.paused_until = None;
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.paused_until
    }

    pub fn next(&self) -> &[u8] {
        if self.paused_until.is_some() { &[] } else { self.bytes.as_slices().0 }
    }

    pub fn wrote(&mut self, count: usize) {
        self.bytes.drain(..count);
        self.answers = self.answers.min(self.bytes.len());
        if self.bytes.is_empty() {
            self.bytes.shrink_to(256);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    pub fn has_room(&self) -> bool {
        self.bytes.len() + self.held.as_ref().map_or(0, Vec::len) < ROOM
    }
}
