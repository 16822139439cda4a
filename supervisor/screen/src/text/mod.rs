//! The session as numbered lines of text: the history, then the primary screen.

mod read;

use persist_history::row::{Cell, Mark};
use persist_history::{Cursor, Format, Live, Reader, Spacing, TextPosition, record};
pub use read::Select;

use crate::emulator::Emulator;

impl Emulator {
    /// Gives the ledger the checksums of the first `count` lines, but for those that the log has already.
    fn note_seen(&mut self, live: &Live, count: u64) {
        let lines = live.lines(Format::PLAIN).map(|line| line.checksum(usize::MAX));
        // Lines past the end are blank.
        let lines = lines.chain(std::iter::repeat(0)).take(count as usize);
        let logged = self.history.log_end() - self.history.end();
        self.ledger.set_seen(self.history.log_end(), lines.skip(logged as usize).collect());
    }

    pub fn reader<'a>(&'a self, live: &'a Live) -> Reader<'a> {
        Reader::new(&self.history, &self.ledger, live)
    }

    fn live_records(&self) -> Vec<u8> {
        self.joiner.clone().join(self.primary().text_rows(), self.screen.cols)
    }

    /// Returns the lines after the history, and tells the ledger if any has changed since the last call.
    pub fn observe(&mut self) -> Live {
        let live = self.history.observe(&self.live_records());
        let start = self.history.end();
        let (seen_from, seen) = self.ledger.seen();
        let seen_end = if seen.is_empty() { 0 } else { seen_from + seen.len() as u64 };
        let changed = self.reader(&live).first_changed(seen_from, seen);
        // Readers stay past a finished line even when the cursor goes back up into it.
        let passed = (live.count() - 1).max(changed.unwrap_or(seen_end).saturating_sub(start));
        self.note_seen(&live, passed);
        if let Some(line) = changed {
            self.ledger.note_rewrite(line);
        }
        live
    }

    pub fn end(&mut self) -> Cursor {
        let live = self.observe();
        self.reader(&live).end()
    }

    /// The number of the line that the first row of the primary screen belongs to.
    pub fn top_line(&self) -> u64 {
        self.history.end() + u64::from(!self.joiner.is_empty() && !self.primary().grid.is_wrapped(0))
    }

    /// The number of the line that the primary screen's cursor is on.
    pub fn cursor_line(&self) -> u64 {
        self.top_line() + self.primary().line_starts_down_to(self.primary().y)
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
        let live = self.history.excerpt(&self.live_records());
        let start = self.history.end();
        let passed = frontier.line.saturating_sub(start).min(live.count() + self.screen.rows as u64);
        self.note_seen(&live, passed);
    }

    /// Where in the text the terminal's cursor is.
    pub fn position_of_cursor(&mut self) -> Cursor {
        let end = self.end();
        if self.saved_primary.is_some() {
            return end;
        }
        let screen = &self.screen;
        let mut rows: Vec<_> = screen.fresh_rows(0..screen.y + 1).collect();
        let row = &mut rows[screen.y];
        row.cells.resize(screen.x, Cell::default());
        row.marks.retain(|mark| mark.is_tab() && mark.col <= screen.x);
        // A mark makes the blanks before it count.
        row.marks.push(Mark { col: screen.x, body: String::new() });
        let live = self.history.excerpt(&self.joiner.clone().join(rows, screen.cols));
        // An empty continuation is recorded as one blank.
        let padding = usize::from(screen.x == 0 && screen.grid.is_wrapped(screen.y));
        let cursor = self.reader(&live).end_with(Spacing::AsPrinted);
        cursor.moved_back_over_blanks(padding)
    }

    /// The log can have lines that were printed after the checkpoint that this was restored from. They take the
    /// place of the screen's own, which they began as.
    pub fn take_lines_logged_later(&mut self) {
        let count = self.history.lines_logged_later();
        if count == 0 {
            return;
        }
        let (joiner, screen) = (std::mem::take(&mut self.joiner), self.primary_mut());
        let records = joiner.join(screen.fresh_rows(0..screen.fresh_height()), screen.cols);
        screen.erase_rows(0..screen.rows, Default::default(), false);
        (screen.x, screen.y, screen.saved.x, screen.saved.y) = (0, 0, 0, 0);
        self.history.skip_to_end_of_archive();
        self.history.append(record::split_at(&records, count).1);
        self.ledger.set_seen(self.history.end(), Vec::new());
        self.just_printed = false;
        self.relayouts += 1;
    }
}
