//! Saves to the log what a program is about to erase from the primary screen, or to print over.

use std::mem;

use persist_history::{Format, Line, record};
use persist_model::Timestamp;

use super::Emulator;

/// A screen that is addressed more often than this, in milliseconds, is being animated.
const ANIMATION: u64 = 500;
/// A redraw can leave a heading of this many rows.
const HEADING: usize = 2;

/// Notices a program that goes back to the top to print a new screen over the old one, with no clear.
#[derive(Default)]
pub struct Redraws {
    pub now: Timestamp,
    last_addressed: Timestamp,
    /// The next thing that is printed or erased begins such a redraw.
    is_due: bool,
}

impl Emulator {
    /// Call when the cursor has been put at a given row and column.
    pub(super) fn note_addressed(&mut self) {
        let Redraws { now, last_addressed, is_due } = &mut self.redraws;
        let was_still = now.0.abs_diff(mem::replace(last_addressed, *now).0) >= ANIMATION;
        *is_due = (*is_due || was_still) && self.screen.x == 0 && self.screen.y <= HEADING;
    }

    /// Call before anything is printed or erased. It logs the old screen, unless that is one frame of an animation.
    #[inline]
    pub(super) fn before_change(&mut self) {
        if mem::take(&mut self.redraws.is_due) && self.saved_primary.is_none() {
            self.log_copy_of_screen(usize::MAX);
        }
    }

    /// Logs the screen if it has text below the cursor's row, and says so. Its first `kept` lines may stay.
    fn log_copy_of_screen(&mut self, kept: usize) -> bool {
        let height = self.screen.fresh_height();
        if height <= self.screen.y + 1 {
            return false;
        }
        self.observe();
        let (scrolled, records) = self.take_lines(height);
        self.history.overwrite_screen(&scrolled, &records, kept);
        self.after_logging();
        true
    }

    /// Ends the line that has scrolled off. Returns its record, and those of it and the first `count` rows together.
    fn take_lines(&mut self, count: usize) -> (Vec<u8>, Vec<u8>) {
        let (joiner, screen) = (mem::take(&mut self.joiner), &self.screen);
        (joiner.clone().join([], screen.cols), joiner.join(screen.fresh_rows(0..count), screen.cols))
    }

    /// Call before the screen is blanked.
    pub(super) fn log_screen(&mut self) {
        self.observe();
        self.redraws = Redraws { now: self.redraws.now, ..Redraws::default() };
        let height = self.screen.fresh_height();
        let (scrolled, records) = self.take_lines(height);
        let first = self.history.erase_screen(&scrolled, &records);
        self.after_logging();
        let last_line = record::split(&records).last().filter(|_| height > 0);
        let last_line = last_line.map(|record| Line::new(record, Format::PLAIN).text).unwrap_or_default();
        self.effects.erased(first..self.history.end(), last_line);
    }

    /// Call before these rows are deleted.
    pub(super) fn log_top_rows(&mut self, count: usize) {
        if self.screen.fresh_height() > 0 {
            self.observe();
            let (scrolled, records) = self.take_lines(count.min(self.screen.fresh_height()));
            self.history.erase_top(&scrolled, &records);
            self.after_logging();
        }
    }

    /// Call between two commands. If there is text below the cursor, the next one would print over it, and what
    /// it did not cover would pass for its output.
    pub(super) fn begin_command(&mut self) {
        if self.saved_primary.is_some() {
            return;
        }
        (self.redraws.is_due, self.screen.has_images) = (false, false);
        let (x, y) = (self.screen.x, self.screen.y);
        if self.log_copy_of_screen((self.cursor_line() - self.history.end()) as usize) {
            self.screen.grid.mark_leftovers(x, y);
            for below in y + 1..self.screen.rows {
                self.screen.grid.mark_leftovers(0, below);
                self.screen.grid.set_wrapped(below, false);
            }
        }
        self.history.begin_page(self.cursor_line());
    }

    fn after_logging(&mut self) {
        self.ledger.settle_before(self.history.end());
    }

    pub fn erase_scrollback(&mut self) {
        let mut line_start = Vec::new();
        if self.primary().grid.is_wrapped(0) && !self.joiner.is_empty() {
            line_start = mem::take(&mut self.joiner).into_line_start(self.screen.cols);
            self.relayouts += 1;
        }
        self.finish_line();
        self.history.erase_scrollback(&line_start);
        self.effects.erased(0..self.history.end(), String::new());
    }
}
