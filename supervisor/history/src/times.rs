//! When lines were printed.

use std::collections::VecDeque;
use std::ops::Range;

use persist_model::Timestamp;
use serde::{Deserialize, Serialize};

/// Each entry gives the time of a line, and of those after it up to the next entry.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "Differences", from = "Differences")]
pub struct Times(VecDeque<(u64, Timestamp)>);

/// The stored form: each entry less the one before it, which takes a few bytes.
type Differences = Vec<(u64, i64)>;

impl Times {
    /// From `line` on, lines are being printed at `time`.
    pub fn note(&mut self, line: u64, time: Timestamp) {
        while self.0.pop_back_if(|(from, _)| *from >= line).is_some() {}
        self.0.push_back((line, time));
    }

    /// `None` for a line from before persist kept times.
    pub fn at(&self, line: u64) -> Option<Timestamp> {
        self.count_up_to(line).checked_sub(1).map(|index| self.0[index].1)
    }

    pub fn latest(&self) -> Option<Timestamp> {
        self.0.iter().map(|&(_, time)| time).max()
    }

    pub fn drop_before(&mut self, line: u64) {
        self.0.drain(..self.count_up_to(line).saturating_sub(1));
    }

    /// Only what is needed for these lines.
    pub fn of(&self, lines: Range<u64>) -> Self {
        let entries = self.0.range(self.count_up_to(lines.start).saturating_sub(1)..);
        Self(entries.copied().take_while(|&(line, _)| line < lines.end).collect())
    }

    fn count_up_to(&self, line: u64) -> usize {
        self.0.partition_point(|&(from, _)| from <= line)
    }
}

impl From<Times> for Differences {
    fn from(Times(entries): Times) -> Self {
        let mut last = (0, 0);
        let difference = |(line, Timestamp(time)): (u64, Timestamp)| {
            let before = std::mem::replace(&mut last, (line, time));
            (line.wrapping_sub(before.0), time.wrapping_sub(before.1).cast_signed())
        };
        entries.into_iter().map(difference).collect()
    }
}

impl From<Differences> for Times {
    fn from(differences: Differences) -> Self {
        let (mut line, mut time) = (0_u64, 0_u64);
        let entry = |(lines, milliseconds)| {
            (line, time) = (line.wrapping_add(lines), time.wrapping_add_signed(milliseconds));
            (line, Timestamp(time))
        };
        Self(differences.into_iter().map(entry).collect())
    }
}
