//! One screen, primary or alternate: its grid, and the state that xterm.js keeps for each.

use std::ops::Range;

use persist_history::row::{Cell, Content, Row};
use persist_history::style::{Color, Style};

use crate::Size;
use crate::charset::Charset;
use crate::grid::Grid;
use crate::modes::Keyboard;

#[derive(Clone, Default, PartialEq)]
pub struct SavedCursor {
    pub x: usize,
    pub y: usize,
    pub style: Style,
    pub charset: Charset,
    /// See [`Screen::follows_text`].
    pub follows_text: bool,
}

pub struct Screen {
    pub grid: Grid,
    pub cols: usize,
    pub rows: usize,
    /// Equal to `cols` while a wrap is pending.
    pub x: usize,
    pub y: usize,
    /// The cursor came to its column by printing in this row, and by steps from there. In another terminal, that column
    /// depends on how wide the text is.
    pub follows_text: bool,
    pub region: Range<usize>,
    pub tabs: Vec<bool>,
    pub saved: SavedCursor,
    pub keyboard: Keyboard,
    /// The program that is running has put an image on it.
    pub has_images: bool,
}

impl Screen {
    pub fn new(size: Size) -> Self {
        let (cols, rows) = (size.cols.into(), size.rows.into());
        Self {
            grid: Grid::new(size),
            cols,
            rows,
            x: 0,
            y: 0,
            follows_text: false,
            region: 0..rows,
            tabs: default_tabs(cols).collect(),
            saved: SavedCursor::default(),
            keyboard: Keyboard::default(),
            has_images: false,
        }
    }

    pub fn reset(&mut self) {
        self.erase_rows(0..self.rows, Color::Default, false);
        (self.x, self.y, self.follows_text) = (0, 0, false);
        self.region = 0..self.rows;
        self.tabs = default_tabs(self.cols).collect();
        self.saved = SavedCursor::default();
        self.keyboard = Keyboard::default();
    }

    /// Becomes a screen of another size that shows `rows`, with the cursor at `x`, `y`.
    pub fn rebuild(&mut self, size: Size, rows: &[Row], x: usize, y: usize) {
        let old = std::mem::replace(self, Self::new(size));
        rows.iter().zip(0..self.rows).for_each(|(row, y)| self.grid.put_row(y, row));
        (self.x, self.y) = (x.min(self.cols), y.min(self.rows - 1));
        self.tabs.iter_mut().zip(&old.tabs).for_each(|(tab, old)| *tab = *old);
        (self.keyboard, self.follows_text, self.has_images) =
            (old.keyboard, old.follows_text, old.has_images);
        let saved_x = if old.saved.x == old.x && old.saved.y == old.y { x } else { old.saved.x };
        let saved_y =
            if old.saved == SavedCursor::default() { 0 } else { (old.saved.y + y).saturating_sub(old.y) };
        self.saved =
            SavedCursor { x: saved_x.min(self.cols - 1), y: saved_y.min(self.rows - 1), ..old.saved };
    }

    pub fn rows(&self, range: Range<usize>) -> impl Iterator<Item = Row> {
        range.map(|y| self.grid.row(y))
    }

    /// The rows without their leftovers.
    pub fn fresh_rows(&self, range: Range<usize>) -> impl Iterator<Item = Row> {
        range.map(|y| self.grid.fresh_row(y))
    }

    /// How many rows there are down to the last text that is not a leftover.
    pub fn fresh_height(&self) -> usize {
        (0..self.rows).rfind(|&y| self.grid.has_fresh_text(y)).map_or(0, |y| y + 1)
    }

    /// Those rows, and any more down to the cursor.
    pub fn text_rows(&self) -> impl Iterator<Item = Row> {
        self.fresh_rows(0..self.fresh_height().max(self.y + 1))
    }

    /// How many lines begin below the first row, down to row `y`.
    pub fn line_starts_down_to(&self, y: usize) -> u64 {
        (1..=y).filter(|&y| !self.grid.is_wrapped(y)).count() as u64
    }

    pub fn last_text_row(&self) -> Option<usize> {
        (0..self.rows).rfind(|&y| self.grid.has_text(y))
    }

    /// How many rows there are down to the last text or the cursor.
    pub fn rows_in_use(&self) -> usize {
        self.last_text_row().unwrap_or(0).max(self.y) + 1
    }

    /// The character that ends just before the cursor, and its column.
    pub fn cell_before_cursor(&self) -> (usize, Cell) {
        let last = self.x.saturating_sub(1);
        let is_spacer = self.grid.cell(last, self.y).content == Content::Spacer;
        let x = last - usize::from(is_spacer);
        (x, self.grid.cell(x, self.y))
    }

    pub fn has_region(&self) -> bool {
        self.region != (0..self.rows)
    }

    pub fn has_default_tabs(&self) -> bool {
        self.tabs.iter().copied().eq(default_tabs(self.cols))
    }

    pub fn set_tab(&mut self, on: bool) {
        // No tab leads to column 0, so a stop there would only be a difference to repaint.
        if (1..self.cols).contains(&self.x) {
            self.tabs[self.x] = on;
        }
    }

    pub fn next_tab(&self, x: usize) -> usize {
        (x + 1..self.cols).find(|&x| self.tabs[x]).unwrap_or(self.cols - 1)
    }

    /// Moves by `count` tab stops, unless a wrap is pending.
    pub fn tab(&mut self, count: usize, forward: bool) {
        for _ in 0..if self.x < self.cols { count.min(self.cols) } else { 0 } {
            let back = || (0..self.x).rfind(|&x| self.tabs[x]).unwrap_or(0);
            self.x = if forward { self.next_tab(self.x) } else { back() };
        }
    }

    /// Erases part of a row. A `selective` erase spares protected cells.
    pub fn erase(&mut self, columns: Range<usize>, y: usize, background: Color, selective: bool) {
        if !selective {
            return self.grid.erase(columns, y, background);
        }
        let mut protected = false;
        for x in 0..columns.end.min(self.cols) {
            let cell = self.grid.cell(x, y);
            if cell.content != Content::Spacer {
                protected = cell.style.protected;
            }
            if !protected && x >= columns.start {
                self.grid.erase(x..x + 1, y, background);
            }
        }
    }

    pub fn erase_rows(&mut self, rows: Range<usize>, background: Color, selective: bool) {
        for y in rows {
            self.erase(0..self.cols, y, background, selective);
            self.grid.set_wrapped(y, false);
            self.grid.clear_marks(y);
        }
    }
}

pub fn default_tabs(cols: usize) -> impl Iterator<Item = bool> {
    (0..cols).map(|x| x > 0 && x % 8 == 0)
}
