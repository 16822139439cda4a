//! Resizing. The primary screen is reflowed; the alternate one is cropped, and its program redraws it.

use std::mem;

use persist_history::Layout;
use persist_history::row::{Mark, Row};

use super::Emulator;
use crate::Size;
use crate::screen::Screen;

/// A mark that carries the cursor through the reflow. Output cannot make one.
const CURSOR: &str = "cursor";

impl Emulator {
    pub fn resize(&mut self, size: Size) {
        let mut rows = self.reflowed(size);
        let (x, y) = take_cursor(&mut rows, size.cols.into());
        let excess = rows.len().saturating_sub(size.rows.into());
        for row in rows.drain(..excess) {
            self.joiner.push(row, size.cols.into(), &mut |record| self.history.append(record));
        }
        let primary = self.saved_primary.as_mut().unwrap_or(&mut self.screen);
        primary.rebuild(size, &rows, x, y.saturating_sub(excess));
        if self.saved_primary.is_some() {
            crop(&mut self.screen, size);
        }
        let saved = &mut self.alternate_saved;
        (saved.x, saved.y) = (saved.x.min(self.screen.cols - 1), saved.y.min(self.screen.rows - 1));
        self.just_printed = false;
        self.size = size;
        self.relayouts += 1;
    }

    /// Takes the lines that belong on the primary screen, and lays them out for `size`.
    fn reflowed(&mut self, size: Size) -> Vec<Row> {
        let joiner = mem::take(&mut self.joiner);
        let screen = self.primary();
        let mut old: Vec<_> = screen.text_rows().collect();
        let in_use = old.len();
        let marks = &mut old[screen.y].marks;
        let index = marks.partition_point(|mark| mark.col <= screen.x);
        marks.insert(index, Mark { col: screen.x, body: CURSOR.into() });

        let cols = size.cols.into();
        let scrolled_off = !joiner.is_empty();
        let mut rows = Layout::rows(&joiner.join(old, screen.cols), cols);
        if in_use == screen.rows {
            // A full screen stays full, as it does in the user's terminal.
            while rows.len() < size.rows.into() {
                let Some(record) = self.history.pop() else { break };
                rows.splice(..0, Layout::rows(&record, cols));
            }
        } else if scrolled_off && !screen.grid.is_wrapped(0) {
            // The line that had scrolled off stays off.
            let length = 1 + rows[1..].iter().take_while(|row| row.wrapped).count();
            for row in rows.drain(..length) {
                self.joiner.push(row, cols, &mut |record| self.history.append(record));
            }
        }
        rows
    }
}

fn take_cursor(rows: &mut [Row], cols: usize) -> (usize, usize) {
    let found = rows.iter_mut().enumerate().find_map(|(y, row)| {
        let index = row.marks.iter().position(|mark| mark.body == CURSOR)?;
        Some((row.marks.remove(index).col, y))
    });
    match found.unwrap_or_default() {
        (x, y) if x == cols && rows.get(y + 1).is_some_and(|row| row.wrapped) => (0, y + 1),
        place => place,
    }
}

fn crop(screen: &mut Screen, size: Size) {
    let top = (screen.y + 1).saturating_sub(size.rows.into());
    let same_width = screen.cols == usize::from(size.cols);
    let rows = screen.rows(top..screen.rows).map(|row| Row { wrapped: row.wrapped && same_width, ..row });
    let rows: Vec<_> = rows.collect();
    screen.rebuild(size, &rows, screen.x.min(usize::from(size.cols) - 1), screen.y - top);
}
