//! Marks the place in the text where output was lost.

use persist_history::Layout;
use persist_history::row::Row;
use persist_history::style::Color;

use super::Emulator;
use crate::modes::CURSOR_VISIBLE;

impl Emulator {
    /// Adds `record` as a line after the primary screen's text, whatever the modes are.
    ///
    /// If the program `is_running` and draws all over that screen, the screen must stay as it is. The line then
    /// goes into the history after a copy of the screen, so that it still follows all the text read so far.
    pub fn mark_gap(&mut self, record: &[u8], is_running: bool) {
        let screen = &self.screen;
        let is_drawn_on = screen.has_region()
            || screen.last_text_row() > Some(screen.y)
            || !self.switches.is_on(CURSOR_VISIBLE);
        let line = if is_running && self.saved_primary.is_none() && is_drawn_on {
            self.add_line_above_screen(record)
        } else {
            self.add_line_below_text(record)
        };
        self.ledger.note_gap(line);
        self.relayouts += 1;
    }

    fn add_line_above_screen(&mut self, record: &[u8]) -> u64 {
        let screen = &self.screen;
        let copy = std::mem::take(&mut self.joiner).join(screen.text_rows(), screen.cols);
        self.history.append(&copy);
        self.history.append(record);
        self.screen.grid.set_wrapped(0, false);
        self.history.end() - 1
    }

    fn add_line_below_text(&mut self, record: &[u8]) -> u64 {
        let primary = self.primary();
        let (cols, rows) = (primary.cols, primary.rows);
        // Leaving the alternate screen restores this cursor, and what follows must not overwrite the line.
        let moves_saved = self.saved_primary.is_some() && primary.saved.y == primary.y;
        let mut y = primary.last_text_row().map_or(0, |last| last + 1).max(primary.y);
        (y..rows).for_each(|y| self.primary_mut().grid.set_wrapped(y, false));
        for row in Layout::rows(record, cols).iter().chain([&Row::default()]) {
            if y == rows {
                self.scroll_into_history(rows, 1, Color::Default);
                y -= 1;
            }
            let primary = self.primary_mut();
            primary.erase(0..cols, y, Color::Default, false);
            primary.grid.put_row(y, row);
            (primary.x, primary.y) = (0, y);
            if moves_saved {
                (primary.saved.x, primary.saved.y) = (0, y);
            }
            y += 1;
        }
        self.just_printed &= self.saved_primary.is_some();
        self.last_line() - 1
    }
}
