//! The session as numbered lines of text: the history, then the primary screen.

mod cursor;
mod ledger;
mod line;
mod page;
mod read;

use std::ops::ControlFlow;

pub use cursor::{Cursor, ParseCursorError, Place};
pub use ledger::Ledger;
use line::Line;
pub use read::{Select, Text};

use crate::emulator::Emulator;
use crate::history::{Joiner, record};
use crate::row::{Cell, Content};
use crate::screen::Screen;

/// The lines of a screen down to its last text or its cursor. The last one is unfinished.
fn screen_lines(screen: &Screen, above: Joiner, styled: bool) -> Vec<Line> {
    let records = above.join(screen.rows(0..screen.rows_in_use()), screen.cols);
    let mut lines: Vec<_> = record::split(&records).map(|record| Line::new(record, styled)).collect();
    lines.last_mut().into_iter().for_each(|last| last.ended = false);
    lines
}

/// The checksums of the first `count` lines. Those past the end are blank.
fn checksums(lines: &[Line], count: usize) -> Vec<u32> {
    (0..count).map(|index| lines.get(index).map_or(0, |line| line.checksum(usize::MAX))).collect()
}

impl Emulator {
    /// Returns the lines after the history, once the ledger knows how they differ from the last look.
    fn observe(&mut self, styled: bool) -> Vec<Line> {
        let live = screen_lines(self.primary(), self.joiner.clone(), styled);
        let start = self.history.end();
        let (seen_from, seen) = self.ledger.seen();
        let seen_end = if seen.is_empty() { 0 } else { seen_from + seen.len() as u64 };
        let changed = self.first_changed(&live, seen_from, seen);
        // Readers stay past a finished line even when the cursor goes back up into it.
        let passed = (live.len() - 1).max(changed.unwrap_or(seen_end).saturating_sub(start) as usize);
        self.ledger.set_seen(start, checksums(&live, passed));
        if let Some(line) = changed {
            self.ledger.note_rewrite(line);
        }
        live
    }

    fn first_changed(&self, live: &[Line], from: u64, checksums: &[u32]) -> Option<u64> {
        let mut changed = None;
        let walk = self.visit_lines(live, from, false, |number, line| {
            let Some(&checksum) = checksums.get((number - from) as usize) else {
                return ControlFlow::Break(());
            };
            changed = (checksum != line.checksum(usize::MAX)).then_some(number);
            if changed.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        if walk.is_break() {
            return changed;
        }
        let end = self.history.end() + live.len() as u64;
        (from..)
            .zip(checksums)
            .find(|&(number, &checksum)| number >= end && checksum != 0)
            .map(|(number, _)| number)
    }

    fn visit_lines(
        &self,
        live: &[Line],
        from: u64,
        styled: bool,
        mut visit: impl FnMut(u64, &Line) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        self.history.visit(from, |first, records| {
            let mut records = (first..).zip(record::split(records));
            records.try_for_each(|(number, record)| visit(number, &Line::new(record, styled)))
        })?;
        let mut live = (self.history.end()..).zip(live).filter(|&(number, _)| number >= from);
        live.try_for_each(|(number, line)| visit(number, line))
    }

    /// The end of the last of `live`.
    fn end_of(&self, live: &[Line]) -> Cursor {
        let last = &live[live.len() - 1];
        let place = Place { line: self.history.end() + live.len() as u64 - 1, offset: last.text.len() };
        self.ledger.issue(place, last.checksum(place.offset))
    }

    pub fn end(&mut self) -> Cursor {
        let live = self.observe(false);
        self.end_of(&live)
    }

    /// The number of the line that the first row of the primary screen belongs to.
    pub fn top_line(&self) -> u64 {
        self.history.end() + u64::from(!self.joiner.is_empty() && !self.primary().grid.is_wrapped(0))
    }

    pub fn last_line(&mut self) -> u64 {
        self.end().place.line
    }

    /// The furthest place that a reader can have reached.
    pub fn frontier(&mut self) -> Place {
        let end = self.end().place;
        let (from, seen) = self.ledger.seen();
        end.max(Place::start_of(from + seen.len() as u64))
    }

    /// Takes note of the lines that cursors may have passed, after a restore.
    pub fn assume_read_up_to(&mut self, frontier: Place) {
        let live = screen_lines(self.primary(), self.joiner.clone(), false);
        let start = self.history.end();
        let passed = (frontier.line.saturating_sub(start) as usize).min(live.len() + self.screen.rows);
        self.ledger.set_seen(start, checksums(&live, passed));
    }

    /// Where in the text the terminal's cursor is.
    pub fn place_of_cursor(&mut self) -> Cursor {
        let end = self.end();
        if self.behind.is_some() {
            return end;
        }
        let screen = &self.screen;
        let mut rows: Vec<_> = screen.rows(0..screen.y + 1).collect();
        let row = &mut rows[screen.y];
        row.cells.resize(screen.x, Cell::default());
        row.cells
            .iter_mut()
            .filter(|cell| cell.is_blank())
            .for_each(|cell| cell.content = Content::Char(' '));
        row.marks.clear();
        let records = self.joiner.clone().join(rows, screen.cols);
        let mut lines: Vec<_> =
            record::split(&records).map(|record| Line::untrimmed(record, false)).collect();
        if screen.x == 0 && screen.grid.is_wrapped(screen.y) {
            // An empty continuation is recorded as one blank.
            lines.last_mut().and_then(|last| last.text.pop());
        }
        self.end_of(&lines)
    }

    /// Call before the primary screen is blanked: its lines are lost, and new ones get their numbers.
    pub fn note_wipe(&mut self) {
        let live = self.observe(false);
        let last_text = live.iter().rposition(|line| !line.text.is_empty());
        let until = last_text.map(|last| self.end_of(&live[..=last]).place);
        self.finish_line();
        let line = self.history.end();
        match until.filter(|_| self.screen.last_text_row().is_some()) {
            Some(until) => self.ledger.note_wipe(line, until),
            None => self.ledger.note_rewrite(line),
        }
    }
}
