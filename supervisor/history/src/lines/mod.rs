//! Numbered lines in memory, kept in blocks.

mod block;
mod joiner;
mod layout;
pub mod record;

use std::collections::VecDeque;
use std::ops::{ControlFlow, Range};

use block::Block;
pub use joiner::Joiner;
pub use layout::Layout;
use persist_model::Block as StoredBlock;
use serde::{Deserialize, Serialize};

/// Records are sealed at this size, which compresses to about 4 KB.
const BLOCK_BYTES: usize = 12 * 1024;
/// Up to this much stays uncompressed until `compact`, so a flood compresses nothing that it will drop.
const MAX_UNPACKED: usize = 8 << 20;

/// How many lines are kept. `bytes` counts text and colours before compression.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub lines: usize,
    pub bytes: usize,
}

impl Limits {
    pub const NONE: Self = Self { lines: usize::MAX, bytes: usize::MAX };
    pub const ZERO: Self = Self { lines: 0, bytes: 0 };
}

impl Default for Limits {
    fn default() -> Self {
        Self { lines: 10_000, bytes: 16 << 20 }
    }
}

/// All of a buffer but its blocks.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tail {
    /// The number of the oldest line kept.
    first: u64,
    /// The number of the first line in `records`, and of the line after their last.
    start: u64,
    end: u64,
    #[serde(with = "serde_bytes")]
    records: Vec<u8>,
    next_block: u64,
}

pub struct LineBuffer {
    limits: Limits,
    blocks: VecDeque<Block>,
    tail: Tail,
    /// The size of the records in all blocks, and in those not yet compressed, which are the last.
    sealed_bytes: usize,
    unpacked_bytes: usize,
}

impl LineBuffer {
    pub fn new(limits: Limits) -> Self {
        Self::starting_at(0, limits)
    }

    /// An empty buffer whose first line will have this number.
    pub fn starting_at(line: u64, limits: Limits) -> Self {
        let tail = Tail { first: line, start: line, end: line, ..Tail::default() };
        Self { limits, blocks: VecDeque::new(), tail, sealed_bytes: 0, unpacked_bytes: 0 }
    }

    pub fn limits(&self) -> Limits {
        self.limits
    }

    pub fn set_limits(&mut self, limits: Limits) {
        self.limits = limits;
        self.trim();
    }

    /// Raises the numbers of all lines alike.
    pub fn renumber_to_end_at(&mut self, end: u64) {
        let step = end.saturating_sub(self.tail.end);
        self.blocks
            .iter_mut()
            .for_each(|block| block.lines = block.lines.start + step..block.lines.end + step);
        let Tail { first, start, end, .. } = &mut self.tail;
        [first, start, end].into_iter().for_each(|line| *line += step);
    }

    pub fn drop_before(&mut self, line: u64) {
        self.tail.first = self.tail.first.max(line.min(self.tail.end));
        self.trim();
    }

    /// Takes the blocks that are intact and belong before `tail`. The others leave holes.
    pub fn restore(limits: Limits, mut tail: Tail, mut stored: Vec<StoredBlock>) -> Self {
        let mut history = Self::new(limits);
        stored.sort_unstable_by_key(|block| std::cmp::Reverse(block.index));
        let next_block = stored.first().map_or(0, |block| block.index.saturating_add(1));
        let mut before = tail.start;
        for StoredBlock { index, bytes } in stored.into_iter().filter(|block| block.index < tail.next_block) {
            // A block that a resize reopened overlaps later ones.
            if let Some(block) = Block::load(index, bytes).filter(|block| block.lines.end <= before) {
                before = block.lines.start;
                history.sealed_bytes += block.length;
                history.blocks.push_front(block);
            }
        }
        tail.next_block = tail.next_block.max(next_block);
        history.tail = tail;
        history.trim();
        history
    }

    /// Takes the blocks that are intact, when the tail is lost.
    pub fn salvage(limits: Limits, stored: Vec<StoredBlock>) -> Self {
        let intact = stored.iter().filter_map(|block| Block::load(block.index, block.bytes.clone()));
        let newest = intact.max_by_key(|block| block.number);
        let (end, next_block) =
            newest.map_or((0, 0), |block| (block.lines.end, block.number.saturating_add(1)));
        let tail = Tail { first: 0, start: end, end, records: Vec::new(), next_block };
        let mut history = Self::restore(limits, tail, stored);
        history.tail.first =
            history.tail.first.max(history.blocks.front().map_or(end, |block| block.lines.start));
        history
    }

    pub fn first(&self) -> u64 {
        self.tail.first
    }

    /// The number of the first line that is not here yet.
    pub fn end(&self) -> u64 {
        self.tail.end
    }

    pub fn count(&self) -> u64 {
        self.tail.end - self.tail.first
    }

    /// Adds whole records.
    pub fn append(&mut self, mut records: &[u8]) {
        while !records.is_empty() {
            let room = BLOCK_BYTES.saturating_sub(self.tail.records.len()).min(records.len() - 1);
            let length = memchr::memchr(b'\n', &records[room..]).map_or(records.len(), |end| room + end + 1);
            let (head, rest) = records.split_at(length);
            self.tail.records.extend_from_slice(head);
            self.tail.end += record::count(head);
            if self.tail.records.len() >= BLOCK_BYTES.min(self.limits.bytes / 4) {
                self.seal();
            }
            records = rest;
        }
        self.trim();
    }

    fn seal(&mut self) {
        let tail = &mut self.tail;
        let block = Block::new(tail.next_block, tail.start..tail.end, std::mem::take(&mut tail.records));
        tail.next_block += 1;
        tail.start = tail.end;
        self.sealed_bytes += block.length;
        self.unpacked_bytes += block.length;
        self.blocks.push_back(block);
        if self.unpacked_bytes > MAX_UNPACKED {
            self.compact();
        }
    }

    fn trim(&mut self) {
        // The newest line that has scrolled off is still in the joiner, and counts towards the limit.
        let lines = self.limits.lines.saturating_sub(1) as u64;
        self.tail.first = self.tail.first.max(self.tail.end.saturating_sub(lines));
        while let Some(block) = self.blocks.pop_front_if(|block| {
            block.lines.end <= self.tail.first
                || self.sealed_bytes + self.tail.records.len() > self.limits.bytes
        }) {
            self.tail.first = self.tail.first.max(block.lines.end);
            self.discount(&block);
        }
    }

    fn discount(&mut self, block: &Block) {
        self.sealed_bytes -= block.length;
        self.unpacked_bytes -= if block.is_packed() { 0 } else { block.length };
    }

    /// Takes back the last record, unless a line that is still on the screen continues it.
    pub fn pop(&mut self) -> Option<Vec<u8>> {
        if self.tail.first == self.tail.end {
            return None;
        }
        if self.tail.records.is_empty() {
            let block = self.blocks.pop_back_if(|block| block.lines.end == self.tail.end)?;
            self.discount(&block);
            self.tail.start = block.lines.start;
            self.tail.records = block.records().into_owned();
        }
        let records = &mut self.tail.records;
        let start = memchr::memrchr(b'\n', records.strip_suffix(b"\r\n")?).map_or(0, |end| end + 1);
        self.tail.end -= 1;
        Some(records.split_off(start))
    }

    pub fn clear(&mut self) {
        *self = Self::starting_at(self.tail.end, self.limits);
    }

    /// Compresses all blocks.
    pub fn compact(&mut self) {
        let packed = self.blocks.partition_point(Block::is_packed);
        self.blocks.range_mut(packed..).for_each(Block::pack);
        self.unpacked_bytes = 0;
    }

    /// Visits the records from line `from` on, many at a time, with the number of the first.
    pub fn visit(&self, from: u64, mut visit: impl FnMut(u64, &[u8]) -> ControlFlow<()>) -> ControlFlow<()> {
        let from = from.max(self.tail.first);
        let mut visit_rest = |start: u64, records: &[u8]| {
            visit(start.max(from), record::split_at(records, from.saturating_sub(start)).1)
        };
        let passed = self.blocks.partition_point(|block| block.lines.end <= from);
        self.blocks.range(passed..).try_for_each(|block| visit_rest(block.lines.start, &block.records()))?;
        if from < self.tail.end {
            visit_rest(self.tail.start, &self.tail.records)
        } else {
            ControlFlow::Continue(())
        }
    }

    pub fn record(&self, line: u64) -> Option<Vec<u8>> {
        let mut found = None;
        let _ = self.visit(line, |first, records| {
            found = record::split(records).next().filter(|_| first == line).map(<[u8]>::to_vec);
            ControlFlow::Break(())
        });
        found
    }

    /// The number of the oldest line from which the records, to the end, take at most `bytes`.
    pub fn start_of_newest(&self, mut bytes: usize) -> u64 {
        let tail = (self.tail.start..self.tail.end, self.tail.records.len(), None);
        let blocks = self.blocks.iter().rev().map(|block| (block.lines.clone(), block.length, Some(block)));
        let mut start = self.tail.end;
        for (lines, length, block) in [tail].into_iter().chain(blocks) {
            if length > bytes {
                let records = block.map_or((&self.tail.records).into(), Block::records);
                let left_out = record::count(&records[..length - bytes - 1]) + 1;
                return (lines.start + left_out).max(self.tail.first);
            }
            (start, bytes) = (lines.start, bytes - length);
        }
        start.max(self.tail.first)
    }

    /// The size of all records.
    pub fn bytes(&self) -> usize {
        self.sealed_bytes + self.tail.records.len()
    }

    /// The records from line `from` on, up to a hole or to about `max_bytes`, and their numbers.
    pub fn copy(&self, from: u64, max_bytes: usize) -> (Range<u64>, Vec<u8>) {
        let mut lines = self.tail.end..self.tail.end;
        let mut copy = Vec::with_capacity(self.bytes().min(max_bytes));
        let _ = self.visit(from, |first, records| {
            if copy.is_empty() {
                lines = first..first;
            } else if first != lines.end || copy.len() >= max_bytes {
                return ControlFlow::Break(());
            }
            lines.end += record::count(records);
            copy.extend_from_slice(records);
            ControlFlow::Continue(())
        });
        (lines, copy)
    }

    /// The stored form of all lines.
    pub fn save(&mut self) -> (Tail, Vec<StoredBlock>) {
        self.compact();
        let stored = |block: &Block| StoredBlock { index: block.number, bytes: block.stored().to_vec() };
        (self.tail.clone(), self.blocks.iter().map(stored).collect())
    }

    /// The stored form of the lines from `from` on, or of those after the last hole among them.
    pub fn save_from(&self, mut from: u64) -> Tail {
        loop {
            let (Range { start, end }, records) = self.copy(from, usize::MAX);
            if end == self.tail.end {
                return Tail { first: start, start, end, records, next_block: 0 };
            }
            from = end;
        }
    }
}
