//! Paints rows one below the other, and keeps track of the terminal's cursor and pen.

use persist_history::params::{push_csi, push_osc};
use persist_history::record;
use persist_history::row::{Mark, Row, Run};
use persist_history::style::{Color, Style};

use crate::grid::Grid;
use crate::screen::Screen;

pub struct Painter<'a> {
    pub out: &'a mut Vec<u8>,
    pub cols: usize,
    rows: usize,
    pen: Style,
    x: usize,
    address: Address,
    /// If the cursor is on a row that is painted, the background of that row's last cell.
    row_end: Option<Color>,
    /// How many of the next rows the terminal has already.
    rows_to_skip: usize,
    /// The bytes are for our own emulator. It is told of tabs, and not of leftovers.
    is_checkpoint: bool,
}

enum Address {
    /// The cursor is on this row. Moving from there works also in a terminal taller than the screen.
    Relative(usize),
    /// Rows are counted from this one.
    Absolute(usize),
}

impl<'a> Painter<'a> {
    /// For a terminal whose cursor is at the start of empty space, and will end on the screen's last row.
    pub fn new(screen: &Screen, out: &'a mut Vec<u8>) -> Self {
        Self::on_row(screen, screen.rows - 1, out)
    }

    /// For a terminal that shows a screen, with its cursor on row `y` and the default pen.
    pub fn on_row(screen: &Screen, y: usize, out: &'a mut Vec<u8>) -> Self {
        let (cols, rows) = (screen.cols, screen.rows);
        Self {
            out,
            cols,
            rows,
            pen: Style::default(),
            x: 0,
            address: Address::Relative(y),
            row_end: None,
            rows_to_skip: 0,
            is_checkpoint: false,
        }
    }

    pub fn for_checkpoint(self) -> Self {
        Self { is_checkpoint: true, ..self }
    }

    /// Paints all rows of a screen.
    pub fn screen(&mut self, screen: &Screen) {
        let row = if self.is_checkpoint { Grid::fresh_row } else { Grid::row };
        (0..screen.rows).for_each(|y| self.row(&row(&screen.grid, y)));
    }

    pub fn skip_rows(&mut self, count: usize) {
        self.rows_to_skip = count;
    }

    pub fn is_skipping(&self) -> bool {
        self.rows_to_skip > 0
    }

    pub fn set_region(&mut self, screen: &Screen) {
        if screen.has_region() {
            push_csi(self.out, &[screen.region.start + 1, screen.region.end], b'r');
            self.address_from(0);
        }
    }

    /// Clears the screen, to paint it from the top.
    pub fn start_over(&mut self) {
        self.out.extend_from_slice(b"\x1b[r\x1b[H\x1b[J");
        (self.x, self.row_end) = (0, None);
        self.address_from(0);
    }

    pub fn address_from(&mut self, top: usize) {
        self.address = Address::Absolute(top);
    }

    pub fn set_pen(&mut self, style: &Style) {
        self.pen.change_to(style, self.out);
    }

    /// Adds bytes that paint whole lines by themselves.
    pub fn lines(&mut self, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.end_line();
            let mut start = 0;
            for tab in memchr::memchr_iter(record::TAB, bytes).chain([bytes.len()]) {
                self.out.extend_from_slice(&bytes[std::mem::replace(&mut start, tab + 1)..tab]);
            }
        }
    }

    pub fn row(&mut self, row: &Row) {
        if self.is_skipping() {
            self.rows_to_skip -= 1;
            return;
        }
        if !self.is_checkpoint && row.marks.iter().any(Mark::is_tab) {
            return self.row(&row.clone().without_tabs());
        }
        match self.row_end {
            Some(background) if row.wrapped => self.wrap_into(row, background),
            _ => self.end_line(),
        }
        row.visit(row.cells.len().max(row.marks.last().map_or(0, |mark| mark.col)), |x, run| match run {
            Run::Mark(body) => {
                self.go_to_column(x);
                push_osc(self.out, &[body]);
            }
            Run::Text(cell) => {
                self.go_to_column(x);
                cell.write(&mut self.pen, self.out);
                self.x += cell.content.columns(self.cols);
            }
            Run::Blanks(_, Color::Default) => {}
            Run::Blanks(count, background) => self.erase(x, count, background),
        });
        self.row_end = Some(row.background(self.cols - 1));
    }

    pub fn end_line(&mut self) {
        if self.row_end.take().is_some() {
            self.set_pen(&Style::default());
            self.out.extend_from_slice(b"\r\n");
            self.x = 0;
        }
    }

    /// Reaches the start of `row` by wrapping, which is the only way to make it continue the row above.
    fn wrap_into(&mut self, row: &Row, background_above: Color) {
        let is_full = self.x == self.cols;
        let starts_with_text = !row.is_blank_at(0)
            && !row.cells[0].content.is_lone_mark()
            && row.marks.first().is_none_or(|mark| mark.col > 0);
        if !is_full {
            self.go_to_column(self.cols - 1);
        }
        if starts_with_text && (is_full || row.starts_wide() && row.background(0) == background_above) {
            // The first character wraps by itself. But if that scrolls, its background fills the row.
            self.x = 0;
            if row.background(0) != Color::Default {
                row.cells[0].write(&mut self.pen, self.out);
                self.out.push(b'\r');
                self.erase(0, self.cols, Color::Default);
            }
            return;
        }
        self.set_pen(&Style::default());
        self.out.extend_from_slice(if is_full { b" \r\x1b[X" } else { b"  \r\x1b[X" });
        self.x = 0;
        if !is_full && self.rows > 1 {
            self.out.extend_from_slice(b"\x1b[A");
            self.erase(self.cols - 1, 1, background_above);
            self.out.extend_from_slice(b"\x1b[B\r");
            self.x = 0;
        }
    }

    fn erase(&mut self, x: usize, count: usize, background: Color) {
        self.go_to_column(x);
        self.set_pen(&Style::erased(background));
        push_csi(self.out, &[count], b'X');
    }

    /// Prints the last cell of row `y` again. It starts at `x`.
    pub fn make_wrap_pending(&mut self, x: usize, y: usize, row: &Row) {
        self.go_to(x, y);
        if row.is_blank_at(x) {
            self.set_pen(&Style::erased(row.background(x)));
            self.out.push(b' ');
            if (0..x).all(|col| row.is_blank_at(col) && row.background(col) == row.background(x)) {
                self.out.extend_from_slice(b"\x1b[1K");
            }
        } else {
            row.cells[x].write(&mut self.pen, self.out);
        }
        // Printing has removed the tabs that came after the cell.
        for mark in row.marks.iter().filter(|mark| self.is_checkpoint && mark.is_tab() && mark.col > x) {
            push_osc(self.out, &[&mark.body]);
        }
    }

    pub fn set_tabs(&mut self, tabs: impl Iterator<Item = bool>) {
        write_tabs(tabs, self.out);
        self.x = 0;
    }

    pub fn go_to(&mut self, x: usize, y: usize) {
        match &mut self.address {
            Address::Absolute(top) => push_csi(self.out, &[y.saturating_sub(*top) + 1, x + 1], b'H'),
            Address::Relative(current) => {
                move_vertically(std::mem::replace(current, y), y, self.out);
                push_csi(self.out, &[x + 1], b'G');
            }
        }
        self.x = x;
    }

    fn go_to_column(&mut self, x: usize) {
        if x != self.x {
            self.x = x.min(self.cols - 1);
            push_csi(self.out, &[self.x + 1], b'G');
        }
    }
}

pub fn move_vertically(from: usize, to: usize, out: &mut Vec<u8>) {
    if from != to {
        push_csi(out, &[from.abs_diff(to)], if to < from { b'A' } else { b'B' });
    }
}

/// Sets the tab stops, and leaves the cursor in the first column.
pub fn write_tabs(tabs: impl Iterator<Item = bool>, out: &mut Vec<u8>) {
    out.extend_from_slice(b"\x1b[3g");
    for (x, _) in tabs.enumerate().filter(|&(_, on)| on) {
        push_csi(out, &[x + 1], b'G');
        out.extend_from_slice(b"\x1bH");
    }
    out.push(b'\r');
}
