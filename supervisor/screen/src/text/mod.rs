//! The session as numbered lines of text: the history, then the primary screen.

mod read;

use persist_history::row::{Cell, Content};
use persist_history::{Cursor, Joiner, Line, Reader, TextPosition, record};
pub use read::Select;

use crate::emulator::Emulator;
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
    fn reader<'a>(&'a self, live: &'a [Line]) -> Reader<'a> {
        Reader::new(&self.history, &self.ledger, live)
    }

    /// Returns the lines after the history, and tells the ledger if any has changed since the last call.
    fn observe(&mut self, styled: bool) -> Vec<Line> {
        let live = screen_lines(self.primary(), self.joiner.clone(), styled);
        let start = self.history.end();
        let (seen_from, seen) = self.ledger.seen();
        let seen_end = if seen.is_empty() { 0 } else { seen_from + seen.len() as u64 };
        let changed = self.reader(&live).first_changed(seen_from, seen);
        // Readers stay past a finished line even when the cursor goes back up into it.
        let passed = (live.len() - 1).max(changed.unwrap_or(seen_end).saturating_sub(start) as usize);
        self.ledger.set_seen(start, checksums(&live, passed));
        if let Some(line) = changed {
            self.ledger.note_rewrite(line);
        }
        live
    }

    pub fn end(&mut self) -> Cursor {
        let live = self.observe(false);
        self.reader(&live).end()
    }

    /// The number of the line that the first row of the primary screen belongs to.
    pub fn top_line(&self) -> u64 {
        self.history.end() + u64::from(!self.joiner.is_empty() && !self.primary().grid.is_wrapped(0))
    }

    pub fn last_line(&mut self) -> u64 {
        self.end().position().line
    }

    /// The furthest position that a reader can have reached.
    pub fn frontier(&mut self) -> TextPosition {
        let end = self.end().position();
        let (from, seen) = self.ledger.seen();
        end.max(TextPosition::start_of(from + seen.len() as u64))
    }

    /// Takes note of the lines that cursors may have passed, after a restore.
    pub fn assume_read_up_to(&mut self, frontier: TextPosition) {
        let live = screen_lines(self.primary(), self.joiner.clone(), false);
        let start = self.history.end();
        let passed = (frontier.line.saturating_sub(start) as usize).min(live.len() + self.screen.rows);
        self.ledger.set_seen(start, checksums(&live, passed));
    }

    /// Where in the text the terminal's cursor is.
    pub fn position_of_cursor(&mut self) -> Cursor {
        let end = self.end();
        if self.saved_primary.is_some() {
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
        self.reader(&lines).end()
    }

    /// Call before the primary screen is blanked: its lines are lost, and new ones get their numbers.
    pub fn note_wipe(&mut self) {
        let live = self.observe(false);
        let last_text = live.iter().rposition(|line| !line.text.is_empty());
        let until = last_text.map(|last| self.reader(&live[..=last]).end().position());
        self.finish_line();
        let line = self.history.end();
        match until.filter(|_| self.screen.last_text_row().is_some()) {
            Some(until) => self.ledger.note_wipe(line, until),
            None => self.ledger.note_rewrite(line),
        }
    }
}
