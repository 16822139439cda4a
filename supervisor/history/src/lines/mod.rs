//! The lines that have scrolled off, numbered from the start of the session and kept in blocks.

mod block;
mod joiner;
mod layout;
pub mod record;

use std::collections::VecDeque;
use std::ops::ControlFlow;

use block::Block;
pub use joiner::Joiner;
pub use layout::Layout;
use persist_model::Block as StoredBlock;
use serde::{Deserialize, Serialize};

/// Records are sealed at this size, which compresses to about 4 KB.
const BLOCK_BYTES: usize = 12 * 1024;
/// Up to this much stays uncompressed until `compact`, so a flood compresses nothing that it will drop.
const MAX_UNPACKED: usize = 2 << 20;

/// How much history is kept. `bytes` counts text and colours before compression.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub lines: usize,
    pub bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { lines: 10_000, bytes: 16 << 20 }
    }
}

/// All of the history but its blocks.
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

pub struct History {
    limits: Limits,
    blocks: VecDeque<Block>,
    tail: Tail,
    /// The size of the records in all blocks, and in those not yet compressed, which are the last.
    sealed_bytes: usize,
    unpacked_bytes: usize,
    /// Blocks from this number on are in no checkpoint.
    unsaved: u64,
}

impl History {
    pub fn new(limits: Limits) -> Self {
        let (blocks, tail) = Default::default();
        Self { limits, blocks, tail, sealed_bytes: 0, unpacked_bytes: 0, unsaved: 0 }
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
        history.unsaved = tail.next_block;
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
        let Tail { end, next_block, .. } = self.tail;
        self.tail = Tail { first: end, start: end, end, records: Vec::new(), next_block };
        self.blocks.clear();
        (self.sealed_bytes, self.unpacked_bytes) = (0, 0);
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
            let skipped = record::split(records).take(from.saturating_sub(start) as usize);
            visit(start.max(from), &records[skipped.map(<[u8]>::len).sum()..])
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

    pub fn tail(&self) -> &Tail {
        &self.tail
    }

    pub fn first_block(&self) -> u64 {
        self.blocks.front().map_or(self.tail.next_block, |block| block.number)
    }

    /// The stored form of the blocks sealed since the last call, or of all.
    pub fn save(&mut self, all: bool) -> Vec<StoredBlock> {
        self.compact();
        let from = std::mem::replace(&mut self.unsaved, self.tail.next_block);
        let wanted = self.blocks.iter().filter(|block| all || block.number >= from);
        wanted.map(|block| StoredBlock { index: block.number, bytes: block.stored().to_vec() }).collect()
    }
}
