//! Erasing, inserting and deleting.

use std::ops::Range;

use persist_history::style::{Color, Style};

use super::Emulator;
use crate::grid::Grid;

/// [`Grid::insert`] or [`Grid::delete`].
type Shift = fn(&mut Grid, usize, usize, usize, Color);

impl Emulator {
    pub(super) fn erase_in_line(&mut self, which: usize, selective: bool) {
        self.before_change();
        self.confine_row();
        if which <= 2 {
            self.record_edit(which, b'K');
        }
        let screen = &mut self.screen;
        let columns = match which {
            0 => screen.x..screen.cols,
            1 => 0..screen.x + 1,
            2 => 0..screen.cols,
            _ => return,
        };
        if which != 1 && columns.start == 0 {
            screen.grid.set_wrapped(screen.y, false);
        }
        screen.erase(columns, screen.y, self.pen.background, selective);
    }

    pub(super) fn erase_in_display(&mut self, which: usize, selective: bool, was_addressed: bool) {
        self.confine_row();
        let (x, y) = (self.screen.x, self.screen.y);
        let clears = match which {
            // Erasing down from the corner clears the screen, unless it is a prompt redrawing its one row.
            0 => (x, y) == (0, 0) && (was_addressed || self.screen.fresh_height() > 1),
            1 => y > 0 && y + 1 >= self.screen.fresh_height(),
            _ => which == 2,
        };
        if clears && self.saved_primary.is_none() {
            self.log_screen();
        }
        let rows = match which {
            0 => y + 1..self.screen.rows,
            1 => 0..y,
            2 => 0..self.screen.rows,
            3 if self.saved_primary.is_none() => return self.erase_scrollback(),
            _ => return,
        };
        self.erase_in_line(which, selective);
        self.screen.erase_rows(rows, self.pen.background, selective);
        if which == 1 {
            self.screen.grid.set_wrapped(y, false);
            if x + 1 >= self.screen.cols {
                self.screen.grid.set_wrapped(y + 1, false);
            }
        }
    }

    /// Scrolls the primary screen until the cursor's line is at the top, and erases what is below that.
    pub fn keep_cursor_line(&mut self) {
        let screen = self.saved_primary.as_mut().unwrap_or(&mut self.screen);
        let first = (0..=screen.y).rfind(|&y| !screen.grid.is_wrapped(y)).unwrap_or(0);
        let end = (screen.y + 1..).find(|&y| !screen.grid.is_wrapped(y)).unwrap_or(screen.rows);
        let rows = screen.rows;
        screen.erase_rows(end..rows, Color::Default, false);
        screen.y -= first;
        self.scroll_into_history(rows, first, Color::Default);
    }

    /// Forgets all of the primary text but the cursor's line, which moves to the top.
    pub fn forget_text(&mut self) {
        self.keep_cursor_line();
        self.erase_scrollback();
        if self.history.forget() {
            self.ledger.note_loss(self.history.end());
        }
        self.ledger.settle_before(self.history.end());
    }

    /// Ends the line that has scrolled off: the screen does not continue it.
    pub fn finish_line(&mut self) {
        self.joiner.finish(self.screen.cols, &mut |record| self.history.append(record));
    }

    pub(super) fn erase_characters(&mut self, count: usize) {
        self.confine_cursor();
        self.record_edit(count, b'X');
        let screen = &mut self.screen;
        screen.grid.erase(screen.x..screen.x + count, screen.y, self.pen.background);
    }

    pub(super) fn shift_characters(&mut self, count: usize, insert: bool) {
        self.confine_cursor();
        self.record_edit(count, if insert { b'@' } else { b'P' });
        let shift: Shift = if insert { Grid::insert } else { Grid::delete };
        shift(&mut self.screen.grid, self.screen.x, self.screen.y, count, self.pen.background);
    }

    /// Inserts or deletes columns at `x`, in every row of the region.
    pub(super) fn shift_columns(&mut self, x: usize, count: usize, shift: Shift) {
        let screen = &mut self.screen;
        if screen.region.contains(&screen.y) {
            for y in screen.region.clone() {
                shift(&mut screen.grid, x % screen.cols, y, count, self.pen.background);
                screen.grid.set_wrapped(y, false);
            }
        }
    }

    pub(super) fn shift_lines(&mut self, count: usize, insert: bool) {
        self.confine_cursor();
        if self.screen.region.contains(&self.screen.y) {
            let rows = self.screen.y..self.screen.region.end;
            if insert {
                self.screen.grid.scroll_down(rows, count, self.pen.background);
            } else {
                self.delete_rows(rows, count);
            }
            self.carriage_return();
        }
    }

    /// Scrolls `rows` up. None of them reaches the scrollback.
    pub(super) fn delete_rows(&mut self, rows: Range<usize>, count: usize) {
        if rows.start == 0 && self.saved_primary.is_none() {
            self.log_top_rows(count.min(rows.end));
        }
        self.screen.grid.scroll_up(rows, count, self.pen.background);
    }

    pub(super) fn fill_with_test_pattern(&mut self) {
        self.move_to(0, 0);
        if self.saved_primary.is_none() {
            self.log_screen();
        }
        let screen = &mut self.screen;
        // The pattern takes from the pen what a saved cursor does.
        let mut style = Style::default();
        style.restore(&self.pen);
        for y in screen.y..screen.rows {
            screen.grid.write(0, y, std::iter::repeat_n('E', screen.cols), &style);
            screen.grid.set_wrapped(y, false);
        }
    }
}
