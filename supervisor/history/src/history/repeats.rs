//! Recognises text that a program prints again after it has cleared the screen.
//!
//! A page is what was printed between two clears, within one command. The next page repeats it for as long as their
//! lines are the same, from the first one on.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::{Format, Line, record};

/// A longer page is not recognised.
pub const MAX_PAGE: usize = 20_000;

/// The checksum of a line's text and colours, and the number under which the log has them.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Logged(u32, u64);

impl Logged {
    pub fn new(record: &[u8], line: u64) -> Self {
        Self(checksum(record), line)
    }

    pub fn line(self) -> u64 {
        self.1
    }

    fn matching(self, record: &[u8]) -> Option<u64> {
        (self.0 == checksum(record)).then_some(self.1)
    }
}

/// Two records can spell the same colours differently, so this goes through the text.
fn checksum(record: &[u8]) -> u32 {
    crc32fast::hash(Line::new(record, Format::STYLED).render_whole().as_bytes())
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Repeats {
    /// The lines that would be repeats if they came next.
    expected: VecDeque<Logged>,
    /// The lines of the present page up to `page_rest`, if a part of it has been erased already.
    #[serde(skip)]
    page: Vec<Logged>,
    page_rest: u64,
}

impl Repeats {
    pub fn expects_any(&self) -> bool {
        !self.expected.is_empty()
    }

    pub fn expect_first(&mut self, line: Logged) {
        self.expected.push_front(line);
    }

    pub fn expect(&mut self, lines: Vec<Logged>) {
        self.expected = lines.into();
    }

    /// Takes the next line, and returns the one that it repeats.
    pub fn take(&mut self, record: &[u8]) -> Option<u64> {
        let original = self.expected.pop_front()?.matching(record);
        if original.is_none() {
            self.expected = VecDeque::new();
        }
        original
    }

    /// What `take` would return for the first of these, as long as they are repeats.
    pub fn peek(&self, records: &[u8]) -> Vec<u64> {
        self.expected.iter().zip(record::split(records)).map_while(|(line, it)| line.matching(it)).collect()
    }

    /// The first line of the present page that has not been added to it.
    pub fn page_rest(&self) -> u64 {
        self.page_rest
    }

    pub fn begin_page(&mut self, line: u64) {
        (self.page, self.page_rest) = (Vec::new(), line);
    }

    pub fn add_to_page(&mut self, lines: impl IntoIterator<Item = Logged>, rest: u64) {
        self.page.extend(lines.into_iter().take(MAX_PAGE - self.page.len()));
        self.page_rest = self.page_rest.max(rest);
    }

    /// Expects the present page, unless it is empty, and begins the next at `line`.
    pub fn turn_page(&mut self, line: u64) {
        if !self.page.is_empty() {
            self.expected = std::mem::take(&mut self.page).into();
        }
        self.page_rest = line;
    }

    /// A copy that knows enough for a screen of `rows`.
    pub fn for_screen(&self, rows: usize) -> Self {
        let expected = self.expected.iter().copied().take(rows + 1).collect();
        Self { expected, page: Vec::new(), page_rest: self.page_rest }
    }
}
