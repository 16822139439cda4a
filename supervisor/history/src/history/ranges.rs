//! Lists of line numbers, kept as ranges.

use std::collections::VecDeque;
use std::ops::Range;

use serde::{Deserialize, Serialize};

const MAX_RANGES: usize = 512;

/// Lines in the order in which they were added. The oldest are forgotten if there are very many ranges.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LineList {
    ranges: VecDeque<(u64, u64)>,
    has_forgotten: bool,
}

impl LineList {
    pub fn push(&mut self, Range { start, end }: Range<u64>) {
        match self.ranges.back_mut() {
            _ if start >= end => {}
            Some(last) if last.1 == start => last.1 = end,
            _ => self.ranges.push_back((start, end)),
        }
        if self.ranges.len() > MAX_RANGES {
            self.ranges.pop_front();
            self.has_forgotten = true;
        }
    }

    pub fn pop(&mut self) -> Option<u64> {
        let (start, end) = self.ranges.pop_back()?;
        self.push(start..end - 1);
        Some(end - 1)
    }

    pub fn count(&self) -> u64 {
        self.ranges.iter().map(|(start, end)| end - start).sum()
    }

    /// Whether it has forgotten any of its last `count` lines.
    pub fn lacks(&self, count: u64) -> bool {
        self.has_forgotten && count > self.count()
    }

    /// The last `count` lines, but for the last `except`.
    pub fn last(&self, mut count: u64, mut except: u64) -> Vec<Range<u64>> {
        let mut ranges = Vec::new();
        for &(start, end) in self.ranges.iter().rev() {
            ranges.push(end - count.min(end - start)..end - except.min(end - start));
            (count, except) = (count.saturating_sub(end - start), except.saturating_sub(end - start));
        }
        ranges.into_iter().rev().filter(|range| !range.is_empty()).collect()
    }
}

/// A set of lines. If there are very many ranges, the oldest are joined, so it never loses a line.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LineSet(Vec<(u64, u64)>);

impl LineSet {
    /// `lines` must end no earlier than those added before.
    pub fn insert(&mut self, Range { mut start, mut end }: Range<u64>) {
        while let Some(last) = self.0.pop_if(|last| last.1 >= start) {
            (start, end) = (start.min(last.0), end.max(last.1));
        }
        self.0.push((start, end));
        if self.0.len() > MAX_RANGES {
            self.0[0].1 = self.0.remove(1).1;
        }
    }

    pub fn contains(&self, line: u64) -> bool {
        self.0.get(self.0.partition_point(|&(_, end)| end <= line)).is_some_and(|&(start, _)| start <= line)
    }
}
