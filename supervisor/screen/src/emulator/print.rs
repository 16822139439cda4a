//! Printing, and moving the cursor.

use persist_history::row::Content;
use persist_history::style::Color;
use persist_history::width::{Doubt, doubt, width};

use super::Emulator;
use crate::modes::{AUTOWRAP, ORIGIN, REVERSE_WRAP};

/// The most characters that one REP prints: several of the widest rows.
const MAX_REPEAT: usize = 4096;

impl Emulator {
    pub fn print_ascii(&mut self, text: &[u8]) {
        let charset = self.charsets.active;
        if !charset.is_ascii() {
            return text.iter().for_each(|&byte| self.print(Content::Char(charset.map(byte))));
        }
        self.print_narrow(text.as_chunks().0, |[byte]| byte.into());
    }

    /// For characters of `N` bytes that take one column, and whose width is not disputed.
    pub(super) fn print_narrow<const N: usize>(
        &mut self,
        mut text: &[[u8; N]],
        decode: impl Fn([u8; N]) -> char,
    ) {
        while !text.is_empty() {
            if self.screen.x == self.screen.cols && !self.wrap() {
                text = &text[text.len() - 1..];
            }
            let (head, rest) = text.split_at(text.len().min(self.screen.cols - self.screen.x));
            if let Some(script) = self.screen.script_for_edit(Doubt::None) {
                script.print_narrow(head.as_flattened(), &self.pen, head.len());
            }
            let x = self.make_room(head.len());
            self.screen.grid.write(x, self.screen.y, head.iter().copied().map(&decode), &self.pen);
            text = rest;
        }
    }

    pub(super) fn print_char(&mut self, ch: char) {
        if width(ch) > 0 {
            self.print(Content::Char(ch));
        } else if self.just_printed {
            let (x, mut cell) = self.screen.cell_before_cursor();
            cell.content.combine(ch);
            if let Some(script) = self.screen.grid.script(self.screen.y) {
                script.combine(ch);
            } else if doubt(ch) == Doubt::Disputed && !self.screen.grid.is_disputed(self.screen.y) {
                let columns = self.screen.x - x;
                self.screen
                    .script_at(x)
                    .into_iter()
                    .for_each(|script| script.print(&cell.content, &cell.style, columns));
            }
            self.screen.grid.put(x, self.screen.y, cell.content, &cell.style);
        } else if self.screen.x < self.screen.cols {
            self.print(Content::Char(ch));
            self.just_printed = false;
        }
    }

    pub(super) fn repeat(&mut self, count: usize) {
        if !self.just_printed {
            return;
        }
        let count = count.min(MAX_REPEAT);
        match self.screen.cell_before_cursor().1.content {
            Content::Char(ch) if ch.is_ascii() => self.print_ascii(&vec![ch as u8; count]),
            content => (0..count).for_each(|_| self.print(content.clone())),
        }
    }

    fn print(&mut self, content: Content) {
        let columns = content.columns(self.screen.cols);
        if self.screen.x + columns > self.screen.cols && !self.wrap() && columns == 2 {
            self.just_printed = false;
            return;
        }
        if let Some(script) = self.screen.script_for_edit(content.doubt()) {
            script.print(&content, &self.pen, columns);
        }
        let x = self.make_room(columns);
        self.screen.grid.put(x, self.screen.y, content, &self.pen);
    }

    /// Moves past `columns` cells that are about to be printed, and returns the first.
    fn make_room(&mut self, columns: usize) -> usize {
        let x = self.screen.x;
        if self.switches.insert {
            self.screen.grid.insert(x, self.screen.y, columns, self.pen.background);
        }
        self.screen.x += columns;
        (self.just_printed, self.screen.follows_text) = (true, true);
        x
    }

    /// Goes on to the next row, or back to the last column if wrapping is off.
    fn wrap(&mut self) -> bool {
        let screen = &mut self.screen;
        if !self.switches.is_on(AUTOWRAP) {
            screen.x = screen.cols - 1;
            return false;
        }
        screen.grid.erase(screen.x..screen.cols, screen.y, self.pen.background);
        screen.x = 0;
        *screen.grid.script(screen.y) = None;
        self.next_row();
        self.screen.grid.set_wrapped(self.screen.y, true);
        true
    }

    /// Moves down, scrolling at the end of the region.
    pub fn next_row(&mut self) {
        let screen = &mut self.screen;
        screen.follows_text = false;
        if screen.y + 1 != screen.region.end {
            screen.y = (screen.y + 1).min(screen.rows - 1);
        } else if screen.region.start == 0 && self.saved_primary.is_none() {
            let end = screen.region.end;
            self.scroll_into_history(end, 1, self.pen.background);
        } else {
            screen.grid.scroll_up(screen.region.clone(), 1, self.pen.background);
        }
    }

    /// Scrolls the first `end` rows of the primary screen up by `count`.
    pub fn scroll_into_history(&mut self, end: usize, count: usize, background: Color) {
        let screen = self.saved_primary.as_mut().unwrap_or(&mut self.screen);
        let mut sink = |record: &[u8]| self.history.append(record);
        // Breaking a line renumbers those after it, so wait until there are none.
        let is_last = || (1..screen.rows).all(|y| screen.grid.is_wrapped(y));
        for row in screen.fresh_rows(0..count) {
            self.joiner.push(row, screen.cols, &mut sink);
            self.joiner.break_if_long(is_last, &mut sink);
        }
        screen.grid.scroll_up(0..end, count, background);
        // In xterm.js the saved cursor stays with its text.
        screen.saved.y = screen.saved.y.saturating_sub(count);
    }

    pub(super) fn line_feed(&mut self) {
        let y = self.screen.y;
        self.next_row();
        if self.screen.y != y {
            self.screen.grid.set_wrapped(y + 1, false);
        }
        self.screen.x = if self.switches.newline { 0 } else { self.screen.x.min(self.screen.cols - 1) };
    }

    pub(super) fn index(&mut self) {
        self.confine_cursor();
        self.next_row();
    }

    pub(super) fn reverse_index(&mut self) {
        self.confine_cursor();
        let screen = &mut self.screen;
        screen.follows_text = false;
        if screen.y == screen.region.start {
            screen.grid.scroll_down(screen.region.clone(), 1, self.pen.background);
        } else {
            screen.y = screen.y.saturating_sub(1);
        }
    }

    pub(super) fn backspace(&mut self) {
        let reverse = self.switches.is_on(REVERSE_WRAP);
        if reverse {
            self.confine_row();
        } else {
            self.confine_cursor();
        }
        let screen = &mut self.screen;
        let inside = screen.y > screen.region.start && screen.y < screen.region.end;
        if screen.x == 0 && reverse && inside && screen.grid.is_wrapped(screen.y) {
            screen.grid.set_wrapped(screen.y, false);
            screen.y -= 1;
            screen.x = screen.cols - 1;
            // A blank there is taken for the padding before a wide character.
            if !screen.grid.cell(screen.x, screen.y).is_blank() {
                return;
            }
        }
        screen.x = screen.x.saturating_sub(1);
    }

    /// Ends a pending wrap, and brings the cursor within its bounds.
    pub(super) fn confine_cursor(&mut self) {
        self.screen.x = self.screen.x.min(self.screen.cols - 1);
        self.confine_row();
    }

    pub(super) fn confine_row(&mut self) {
        let screen = &mut self.screen;
        let bounds = if self.switches.is_on(ORIGIN) { screen.region.clone() } else { 0..screen.rows };
        screen.y = screen.y.clamp(bounds.start, bounds.end - 1);
    }

    /// The screen row that cursor addressing calls the first.
    pub fn origin(&self) -> usize {
        if self.switches.is_on(ORIGIN) { self.screen.region.start } else { 0 }
    }

    pub(super) fn move_to(&mut self, x: usize, y: usize) {
        (self.screen.x, self.screen.y, self.screen.follows_text) = (x, y + self.origin(), false);
        self.confine_cursor();
    }

    /// In origin mode this adds the top margin once more, because xterm.js does.
    pub(super) fn move_by(&mut self, right: isize, down: isize) {
        self.confine_cursor();
        let y = (self.screen.y + self.origin()).saturating_add_signed(down);
        self.screen.follows_text &= y == self.screen.y && self.screen.x.cast_signed() + right >= 0;
        (self.screen.x, self.screen.y) = (self.screen.x.saturating_add_signed(right), y);
        self.confine_cursor();
    }

    pub(super) fn move_up(&mut self, count: usize) {
        let room = self.screen.y.checked_sub(self.screen.region.start).unwrap_or(count);
        self.move_by(0, -count.min(room).cast_signed());
    }

    pub(super) fn move_down(&mut self, count: usize) {
        let room = self.screen.region.end.checked_sub(self.screen.y + 1).unwrap_or(count);
        self.move_by(0, count.min(room).cast_signed());
    }
}
