//! The lines that have left the screen, by scrolling or by being erased.
//!
//! Every one of them goes to the log, where it has the number that cursors know it by. Its newest lines are here, and
//! the older ones in files. The scrollback has only those that a terminal would still show, numbered on their own.

mod ranges;
mod repeats;

use std::ops::{ControlFlow, Range};

use persist_model::{Block, Timestamp};
use ranges::{LineList, LineSet};
use repeats::{Logged, MAX_PAGE, Repeats};
use serde::{Deserialize, Serialize};

use crate::{Limits, LineBuffer, Live, Tail, Times, record};

const SNAPSHOT_BYTES: usize = 4 << 10;

/// Whole records that follow each other in the log.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    pub first: u64,
    pub bytes: &'a [u8],
    pub times: &'a Times,
}

impl<'a> Span<'a> {
    pub fn records(self) -> impl Iterator<Item = (u64, &'a [u8])> {
        (self.first..).zip(record::split(self.bytes))
    }

    /// The part that is within `lines`.
    pub fn within(self, lines: Range<u64>) -> Self {
        let first = self.first.max(lines.start);
        let rest = record::split_at(self.bytes, first - self.first).1;
        Self { first, bytes: record::split_at(rest, lines.end.saturating_sub(first)).0, ..self }
    }
}

pub type Visitor<'a> = dyn FnMut(Span) -> ControlFlow<()> + 'a;

/// The part of the log that is in files.
pub trait Archive: Send {
    /// The number of the line after its last.
    fn end(&self) -> u64;

    /// Visits those of `lines` that it has, in order.
    fn visit(&self, lines: Range<u64>, visit: &mut Visitor) -> ControlFlow<()>;
}

/// All that is known of the lines besides their text.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Index {
    /// The lines of the log that a terminal with no limit would have in its scrollback.
    shown: LineList,
    /// The lines that a person has cleared on purpose.
    cleared: LineSet,
    /// The lines before this one were forgotten on request.
    forgotten: u64,
    times: Times,
    repeats: Repeats,
    /// How many lines a resize has brought back to the screen. They keep their numbers while they stay the same.
    taken_back: u64,
    /// The start of the screen's first line, if it was erased from the scrollback.
    #[serde(with = "serde_bytes")]
    line_start: Vec<u8>,
    /// The lines that were logged while they stayed on the screen.
    copied: Option<Range<u64>>,
    /// The scrollback's own numbers, as they were when this was saved.
    scrollback: Range<u64>,
}

/// The stored form.
pub struct Saved {
    pub index: Index,
    pub tail: Tail,
    pub blocks: Vec<Block>,
}

pub struct History {
    scrollback: LineBuffer,
    recent: LineBuffer,
    archive: Option<Box<dyn Archive>>,
    index: Index,
    /// From this line on, the log and the scrollback have had the same lines.
    aligned_from: u64,
}

impl History {
    pub fn new(limits: Limits) -> Self {
        let (scrollback, recent) = (LineBuffer::new(limits), LineBuffer::new(limits));
        Self { scrollback, recent, archive: None, index: Index::default(), aligned_from: 0 }
    }

    /// The scrollback is empty until `fill_scrollback`. With no index, as in format 1, it had all of `recent`.
    pub fn restore(recent: LineBuffer, index: Option<Index>) -> Self {
        let index = index.unwrap_or_else(|| {
            let mut index = Index { scrollback: recent.first()..recent.end(), ..Index::default() };
            index.shown.push(index.scrollback.clone());
            index
        });
        let scrollback = LineBuffer::starting_at(index.scrollback.end, Limits::ZERO);
        Self { scrollback, aligned_from: recent.end(), recent, archive: None, index }
    }

    /// Saves the lines from `from` on, or all that are in memory. `rows` is the height of the screen.
    pub fn save(&mut self, from: Option<u64>, rows: usize) -> Saved {
        let (tail, blocks) = match from {
            Some(from) => (self.recent.save_from(from), Vec::new()),
            None => self.recent.save(),
        };
        let Index { shown, cleared, forgotten, times, repeats, taken_back, line_start, .. } = &self.index;
        let index = Index {
            shown: shown.clone(),
            cleared: cleared.clone(),
            forgotten: *forgotten,
            times: times.of(from.unwrap_or(0).min(self.end())..u64::MAX),
            repeats: repeats.for_screen(rows),
            taken_back: *taken_back,
            copied: self.index.copied.clone(),
            line_start: line_start.clone(),
            scrollback: self.scrollback.first()..self.scrollback.end(),
        };
        Saved { index, tail, blocks }
    }

    pub fn set_archive(&mut self, archive: Option<Box<dyn Archive>>) {
        self.archive = archive;
    }

    /// Gives the scrollback these limits, and as many lines as they allow.
    pub fn fill_scrollback(&mut self, limits: Limits) {
        let mut lines = LineBuffer::new(limits);
        let _ = self.visit_listed(limits.lines as u64, 0, &mut |span| {
            lines.append(span.bytes);
            ControlFlow::Continue(())
        });
        lines.renumber_to_end_at(self.scrollback.end());
        lines.compact();
        (self.scrollback, self.aligned_from) = (lines, self.recent.end());
    }

    /// `recent` is for the newest lines of the log.
    pub fn set_limits(&mut self, scrollback: Limits, recent: Limits) {
        self.scrollback.set_limits(scrollback);
        self.recent.set_limits(recent);
    }

    pub fn scrollback(&self) -> &LineBuffer {
        &self.scrollback
    }

    /// The newest lines of the log.
    pub fn recent(&self) -> &LineBuffer {
        &self.recent
    }

    /// The first of the lines that a snapshot has, though the log's files have them too.
    pub fn start_of_snapshot(&self) -> u64 {
        self.recent.start_of_newest(SNAPSHOT_BYTES)
    }

    /// For when the lines before `line` are safe in files.
    pub fn drop_recent_before(&mut self, line: u64) {
        self.recent.drop_before(line.min(self.start_of_snapshot()));
    }

    /// The number of the first line that has not left the screen.
    pub fn end(&self) -> u64 {
        self.recent.end() - self.index.taken_back
    }

    /// The number of the first line that is not in the log.
    pub fn log_end(&self) -> u64 {
        self.recent.end()
    }

    /// Whether a repaint lacks any line.
    pub fn has_unshown_lines(&self) -> bool {
        self.scrollback.count() != self.end()
    }

    /// Adds whole records that have scrolled off.
    pub fn append(&mut self, mut records: &[u8]) {
        self.scrollback.append(records);
        while !records.is_empty() && (self.index.repeats.expects_any() || !self.index.line_start.is_empty()) {
            let (first, rest) = record::split_at(records, 1);
            let line = self.log(first);
            self.index.shown.push(line..line + 1);
            records = rest;
        }
        let start = self.recent.end();
        self.recent.append(records);
        self.index.shown.push(start..self.recent.end());
    }

    /// Logs one record, and returns the line that has its text.
    fn log(&mut self, record: &[u8]) -> u64 {
        let line_start = std::mem::take(&mut self.index.line_start);
        let record = [&line_start, record].concat();
        let original = self.index.repeats.take(&record);
        match original {
            Some(_) if self.index.taken_back > 0 => self.index.taken_back -= 1,
            Some(_) => self.recent.append(record::REPEAT),
            None => {
                let is_aligned = self.index.taken_back == 0 && line_start.is_empty();
                self.index.taken_back = 0;
                self.recent.append(&record);
                self.aligned_from = if is_aligned { self.aligned_from } else { self.recent.end() };
            }
        }
        original.unwrap_or_else(|| self.recent.end() - 1)
    }

    /// Adds records that leave the screen without reaching the scrollback. If `scrolled` is not empty, it is as much
    /// of the first one as has scrolled off.
    fn log_erased(&mut self, scrolled: &[u8], records: &[u8]) -> Vec<(u64, Logged)> {
        self.scrollback.append(scrolled);
        let mut lines = Vec::new();
        for record in record::split(records) {
            let (number, line) = (self.end(), self.log(record));
            // A line whose end has been erased is not shown again from the log.
            if lines.is_empty() && scrolled == record {
                self.index.shown.push(line..line + 1);
            }
            lines.push((number, Logged::new(record, line)));
        }
        self.aligned_from = self.recent.end();
        lines
    }

    /// For rows that are deleted from the top of the screen.
    pub fn erase_top(&mut self, scrolled: &[u8], records: &[u8]) {
        self.log_erased(scrolled, records);
    }

    /// For a clear of the screen, which had `records`. Returns the first line of the log that has any of its text.
    pub fn erase_screen(&mut self, scrolled: &[u8], records: &[u8]) -> u64 {
        let first_copy = self.take_copied();
        self.add_scrollback_to_page();
        let (lines, from) = (self.log_erased(scrolled, records), self.index.repeats.page_rest());
        self.index.taken_back = 0;
        let on_screen = lines.iter().skip(usize::from(!scrolled.is_empty() && records.starts_with(scrolled)));
        let first = on_screen.map(|(_, logged)| logged.line()).chain(first_copy.map(|copy| copy.start)).min();
        let page = lines.into_iter().filter(|&(number, _)| number >= from).map(|(_, line)| line);
        self.index.repeats.add_to_page(page, from);
        self.index.repeats.turn_page(self.recent.end());
        first.unwrap_or(self.end())
    }

    /// For a screen that is about to be printed over, except for its first `kept` lines.
    pub fn overwrite_screen(&mut self, scrolled: &[u8], records: &[u8], kept: usize) {
        let start = self.take_copied().map_or(self.end(), |copy| copy.start);
        let lines = self.log_erased(scrolled, records).into_iter().take(kept);
        self.index.taken_back = 0;
        self.index.copied = Some(start..self.end());
        self.index.repeats.expect(lines.skip(record::count(scrolled) as usize).map(|(_, it)| it).collect());
    }

    /// The lines that were logged while they stayed on the screen, unless they have since scrolled off.
    fn take_copied(&mut self) -> Option<Range<u64>> {
        self.index.copied.take().filter(|copy| self.end() < copy.end + (copy.end - copy.start))
    }

    /// Empties the scrollback. `line_start` is what has scrolled off of the screen's first line.
    pub fn erase_scrollback(&mut self, line_start: &[u8]) {
        self.add_scrollback_to_page();
        self.scrollback.clear();
        self.index.shown = LineList::default();
        self.index.line_start.extend_from_slice(line_start);
    }

    fn add_scrollback_to_page(&mut self) {
        let count = self.end().saturating_sub(self.index.repeats.page_rest());
        let is_whole = self.index.repeats.page_rest() >= self.aligned_from
            && count <= self.scrollback.count().min(MAX_PAGE as u64);
        let count = if is_whole { count } else { 0 };
        let records = self.scrollback.copy(self.scrollback.end() - count, usize::MAX).1;
        let lines = record::split(&records).zip(self.index.shown.last(count, 0).into_iter().flatten());
        self.index.repeats.add_to_page(lines.map(|(record, line)| Logged::new(record, line)), self.end());
    }

    /// What is printed from `line` on belongs to another command, and is not compared with what came before.
    pub fn begin_page(&mut self, line: u64) {
        self.index.repeats.begin_page(line);
    }

    /// Takes back the scrollback's last record, unless a line that is still on the screen continues it.
    pub fn pop(&mut self) -> Option<Vec<u8>> {
        if self.index.shown.count() == 0 || self.end() == 0 {
            return None;
        }
        let record = self.scrollback.pop()?;
        self.index.repeats.expect_first(Logged::new(&record, self.index.shown.pop()?));
        self.index.taken_back += 1;
        Some(record)
    }

    /// Makes the screen's records into lines of the text. If those that were taken back have changed, they all get
    /// new numbers, since the log cannot.
    pub fn observe(&mut self, records: &[u8]) -> Live {
        let records = [&self.index.line_start, records].concat();
        let originals = self.index.repeats.peek(&records);
        if self.index.taken_back > (originals.len() as u64).min(record::count(&records).saturating_sub(1)) {
            (self.index.taken_back, self.aligned_from) = (0, self.recent.end());
        }
        Live { records, originals }
    }

    /// Like `observe`, for a part of the screen.
    pub fn excerpt(&self, records: &[u8]) -> Live {
        Live { records: [&self.index.line_start, records].concat(), originals: Vec::new() }
    }

    /// Forgets every line. Returns whether the screen's first line loses its start.
    pub fn forget(&mut self) -> bool {
        self.recent = LineBuffer::starting_at(self.end(), self.recent.limits());
        self.scrollback.clear();
        let old = std::mem::take(&mut self.index);
        (self.index.times, self.aligned_from) = (old.times.of(self.end()..u64::MAX), self.end());
        self.index.forgotten = self.end();
        !old.line_start.is_empty()
    }

    /// How many lines have been forgotten on request.
    pub fn forgotten(&self) -> u64 {
        self.index.forgotten
    }

    /// How many lines the archive has that were logged after this history was saved.
    pub fn lines_logged_later(&self) -> u64 {
        let end = self.archive.as_ref().map_or(0, |archive| archive.end());
        if end > self.recent.end() { end - self.end() } else { 0 }
    }

    /// Takes in those lines, as if they had scrolled off.
    pub fn skip_to_end_of_archive(&mut self) {
        let (start, count) = (self.end(), self.lines_logged_later());
        self.index.shown.push(start..start + count);
        (self.index.repeats, self.index.taken_back, self.index.line_start) = Default::default();
        self.scrollback = LineBuffer::starting_at(self.scrollback.end() + count, self.scrollback.limits());
        self.recent = LineBuffer::starting_at(start + count, self.recent.limits());
        self.aligned_from = self.end();
    }

    pub fn compact(&mut self) {
        self.scrollback.compact();
        self.recent.compact();
    }

    pub fn note_time(&mut self, line: u64, time: Timestamp) {
        self.index.times.drop_before(self.recent.first().min(self.end()));
        self.index.times.note(line, time);
    }

    pub fn times(&self) -> &Times {
        &self.index.times
    }

    pub fn time(&self, line: u64) -> Option<Timestamp> {
        self.index.times.at(line)
    }

    pub fn note_cleared(&mut self, lines: Range<u64>) {
        self.index.cleared.insert(lines);
    }

    pub fn was_cleared(&self, line: u64) -> bool {
        self.index.cleared.contains(line)
    }

    /// The first line from which the scrollback can stand in for the log.
    fn first_aligned(&self) -> u64 {
        self.aligned_from.max(self.end().saturating_sub(self.scrollback.count()))
    }

    /// Whether the lines from `from` on are in memory.
    pub fn has_lines_from(&self, from: u64) -> bool {
        from >= self.first_aligned().min(self.recent.first())
    }

    /// Visits the lines from `from` on, and returns the number that follows the last.
    pub fn visit(&self, from: u64, visit: &mut Visitor) -> ControlFlow<(), u64> {
        if from >= self.first_aligned() {
            self.visit_scrollback(self.end().saturating_sub(from), visit)?;
            return ControlFlow::Continue(self.end());
        }
        self.visit_log(from..u64::MAX, visit)?;
        ControlFlow::Continue(self.recent.end())
    }

    fn visit_log(&self, lines: Range<u64>, visit: &mut Visitor) -> ControlFlow<()> {
        if let Some(archive) = self.archive.as_ref().filter(|_| lines.start < self.recent.first()) {
            archive
                .visit(lines.start.max(self.index.forgotten)..lines.end.min(self.recent.first()), visit)?;
        }
        let mut walk = ControlFlow::Continue(());
        let _ = self.recent.visit(lines.start, |first, bytes| {
            if first >= lines.end {
                return ControlFlow::Break(());
            }
            walk = visit(Span { first, bytes, times: &self.index.times }.within(lines.clone()));
            walk
        });
        walk
    }

    /// Visits the scrollback's last `count` lines, numbered as if they were the last before the screen.
    fn visit_scrollback(&self, count: u64, visit: &mut Visitor) -> ControlFlow<()> {
        let end = self.scrollback.end();
        self.scrollback.visit(end.saturating_sub(count), |first, bytes| {
            visit(Span { first: self.end().saturating_sub(end - first), bytes, times: &self.index.times })
        })
    }

    /// How many lines a terminal with no limit would have in its scrollback.
    pub fn shown_count(&self) -> u64 {
        self.index.shown.count()
    }

    /// The scrollback's own numbers in the history that this one was saved from.
    pub fn saved_scrollback(&self) -> Range<u64> {
        self.index.scrollback.clone()
    }

    /// Visits the last `count` lines that a terminal would show above the screen, but for the last `except`.
    /// Returns whether the archive lacks any of them.
    pub fn visit_shown(&self, count: u64, except: u64, visit: &mut Visitor) -> ControlFlow<(), bool> {
        let in_memory = if except == 0 { self.scrollback.count().min(count) } else { 0 };
        let has_hole = self.visit_listed(count, except + in_memory, visit)?;
        self.visit_scrollback(in_memory, visit)?;
        ControlFlow::Continue(has_hole)
    }

    fn visit_listed(&self, count: u64, except: u64, visit: &mut Visitor) -> ControlFlow<(), bool> {
        let mut missing = 0;
        for lines in self.index.shown.last(count, except) {
            missing += lines.end - lines.start;
            self.visit_log(lines, &mut |span| {
                missing = missing.saturating_sub(record::count(span.bytes));
                visit(span)
            })?;
        }
        ControlFlow::Continue((missing > 0 || self.index.shown.lacks(count)) && self.archive.is_some())
    }

    /// The record that a terminal would show `count` lines above the screen.
    pub fn shown_record(&self, count: u64) -> Option<Vec<u8>> {
        if count <= self.scrollback.count() {
            return self.scrollback.record(self.scrollback.end() - count);
        }
        let mut found = None;
        let _ = self.visit_listed(count, count - 1, &mut |span| {
            found = Some(span.bytes.to_vec());
            ControlFlow::Break(())
        });
        found
    }
}
