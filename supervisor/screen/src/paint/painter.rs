//! Paints rows one below the other, and keeps track of the terminal's cursor and pen.
//!
//! The terminal may give a character more or fewer columns than we do. So text is left to flow and wrap as it first did,
//! and after such a character the painter moves only by distances. To find a place in that text, it prints the text again.

use persist_history::params::{push_csi, push_osc};
use persist_history::row::{Mark, Row, Run};
use persist_history::style::{Color, Style};
use persist_history::width::Doubt;

use crate::grid::Grid;
use crate::modes::{AUTOWRAP, write_private};
use crate::screen::Screen;
use crate::script::{Script, step};

pub struct Painter<'a> {
    pub out: &'a mut Vec<u8>,
    pub cols: usize,
    rows: usize,
    reader: Reader,
    pen: Style,
    x: usize,
    /// Of the text that the cursor has passed since it was last sent to a column.
    doubt: Doubt,
    address: Address,
    /// If the cursor is on a row that is painted, the background of that row's last cell.
    row_end: Option<Color>,
    /// The row of the screen that was painted last, while the cursor is still in it.
    last_row: Option<usize>,
    /// How long the output was when it last ended with a character.
    text_end: Option<usize>,
    has_default_tabs: bool,
    /// The terminal has a row for each of the primary screen's already.
    has_room: bool,
    /// How many of the next rows the terminal has already.
    rows_to_skip: usize,
    /// What the terminal has of the row after those, with its cursor at the end.
    row_begun: Option<Row>,
}

/// Who the bytes are for.
#[derive(Clone, Copy, PartialEq)]
pub enum Reader {
    Terminal,
    /// Our own emulator, which has our widths.
    Model,
    /// The same, but it is told of tabs, and not of leftovers.
    Checkpoint,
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
            reader: Reader::Terminal,
            pen: Style::default(),
            x: 0,
            doubt: Doubt::None,
            address: Address::Relative(y),
            row_end: None,
            last_row: None,
            text_end: None,
            has_default_tabs: screen.has_default_tabs(),
            has_room: false,
            rows_to_skip: 0,
            row_begun: None,
        }
    }

    pub fn read_by(self, reader: Reader) -> Self {
        Self { reader, ..self }
    }

    /// Paints a screen below what is painted. `wraps` says whether its program has left autowrap on.
    pub fn screen(&mut self, screen: &Screen, wraps: bool) {
        self.screen_with_pause(screen, wraps, |_, _| {});
    }

    /// The same, but if the cursor's line has text of uncertain width, `pause` is called just before that line, with its
    /// first row. It may move the cursor among the rows above.
    pub fn screen_with_pause(
        &mut self,
        screen: &Screen,
        wraps: bool,
        mut pause: impl FnMut(&mut Self, usize),
    ) {
        let row = if self.reader == Reader::Checkpoint { Grid::fresh_row } else { Grid::row };
        let rows: Vec<_> = (0..screen.rows).map(|y| row(&screen.grid, y)).collect();
        if self.reader != Reader::Terminal || rows.iter().all(|row| row.doubt() == Doubt::None) {
            return rows.iter().for_each(|row| self.row(row));
        }
        // The text may take more rows than it does here, so it is painted into a space that is made first.
        let height = rows.iter().rposition(|row| *row != Row::default()).unwrap_or(0).max(screen.y) + 1;
        let is_addressed = matches!(self.address, Address::Absolute(_));
        let (mut has_room, mut last) = (self.has_room || is_addressed || height == rows.len(), 0);
        let line = (0..=screen.y).rfind(|&y| !rows[y].wrapped).unwrap_or(0);
        let must_pause = !is_addressed && rows[line..=screen.y].iter().any(|row| row.doubt() != Doubt::None);
        for (y, row) in rows.iter().enumerate() {
            if y == line && y > 0 && must_pause && self.row_end.is_some() {
                self.address = Address::Relative(y - 1);
                pause(self, y);
                self.go_to(0, y - 1);
            }
            if !row.wrapped && !self.is_skipping() {
                if y >= height && has_room {
                    break;
                }
                if is_addressed && y > 0 && rows[y - 1].doubt() != Doubt::None {
                    self.start_row(y);
                } else if !std::mem::replace(&mut has_room, true) {
                    self.make_room(rows.len() - 1 - y);
                }
            }
            // A row that overflows must not scroll a full-screen program's screen.
            let is_alone = !row.wrapped && !screen.grid.is_wrapped(y + 1);
            let must_fit =
                is_alone && row.doubt() != Doubt::None && (!wraps || is_addressed && y + 1 == rows.len());
            must_fit.then(|| write_private(AUTOWRAP, false, self.out));
            self.row(row);
            must_fit.then(|| write_private(AUTOWRAP, true, self.out));
            last = y;
        }
        if !is_addressed {
            self.address = Address::Relative(last);
        }
        self.last_row = Some(last);
    }

    /// Makes sure of `count` rows below the next one.
    fn make_room(&mut self, count: usize) {
        self.end_line();
        self.out.extend(b"\n".repeat(count));
        move_vertically(count, 0, self.out);
    }

    /// Goes to a row of a screen that is addressed, and erases what the row above may have spilt into it.
    fn start_row(&mut self, y: usize) {
        self.row_end = None;
        self.set_pen(&Style::default());
        self.go_to(0, y);
        self.out.extend_from_slice(b"\x1b[K");
    }

    pub fn skip_rows(&mut self, count: usize) {
        self.rows_to_skip += count;
    }

    /// The terminal has this much of the first row that is not skipped, and its cursor is just after that.
    pub fn continue_row(&mut self, begun: Row, has_room: bool) {
        (self.row_begun, self.has_room) = (Some(begun), has_room);
    }

    /// The terminal's cursor is where text has left it, at what is column `x` of row `y` for us.
    pub fn begin_after_text(&mut self, x: usize, y: usize) {
        (self.x, self.doubt, self.last_row, self.text_end) =
            (x, Doubt::Disputed, Some(y), Some(self.out.len()));
    }

    pub fn has_just_printed(&self) -> bool {
        self.text_end == Some(self.out.len())
    }

    pub fn is_skipping(&self) -> bool {
        self.rows_to_skip > 0 || self.row_begun.is_some()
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
        (self.x, self.doubt, self.row_end) = (0, Doubt::None, None);
        self.address_from(0);
    }

    pub fn address_from(&mut self, top: usize) {
        (self.address, self.last_row) = (Address::Absolute(top), None);
    }

    pub fn set_pen(&mut self, style: &Style) {
        self.pen.change_to(style, self.out);
    }

    /// Adds bytes that paint whole lines by themselves.
    pub fn lines(&mut self, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.end_line();
            self.out.extend_from_slice(bytes);
        }
    }

    pub fn row(&mut self, row: &Row) {
        if self.rows_to_skip > 0 {
            self.rows_to_skip -= 1;
            return;
        }
        let (mut from, mut marks_to_skip, mut is_filled) = (0, 0, false);
        match (self.row_begun.take(), self.row_end) {
            (Some(begun), _) => {
                (from, marks_to_skip) = (begun.cells.len(), begun.without_own_marks().marks.len());
                (self.x, self.doubt) = (from, Doubt::Disputed);
            }
            (None, Some(background)) if row.wrapped => is_filled = self.wrap_into(row, background),
            (None, _) => {
                self.end_line();
                if let Some(script) = self.script_of(row) {
                    return self.play(script, row);
                }
            }
        }
        let end = row.cells.len().max(row.marks.last().map_or(0, |mark| mark.col));
        row.visit(if is_filled { self.cols } else { end }, |x, run| match run {
            Run::Mark(Mark::TAB) if self.reader != Reader::Checkpoint => self.tab_to(x),
            Run::Mark(body) if Mark::is_script_body(body) => {}
            Run::Mark(_) if marks_to_skip > 0 => marks_to_skip -= 1,
            Run::Mark(body) => {
                self.advance_to(x, row);
                push_osc(self.out, &[body]);
            }
            _ if x < from => {}
            Run::Text(cell) => {
                self.advance_to(x, row);
                cell.write(&mut self.pen, self.out);
                self.x += cell.content.columns(self.cols);
                self.text_end = Some(self.out.len());
                if self.reader == Reader::Terminal {
                    self.doubt = self.doubt.max(cell.content.doubt());
                }
            }
            Run::Blanks(_, Color::Default) if !is_filled => {}
            Run::Blanks(count, background) => {
                self.advance_to(x, row);
                self.erase(count, background);
            }
        });
        self.row_end = Some(row.background(self.cols - 1));
    }

    fn script_of(&self, row: &Row) -> Option<Script> {
        Script::verified(row.script().filter(|_| self.reader == Reader::Terminal)?, row, self.cols)
    }

    fn play(&mut self, script: Script, row: &Row) {
        for mark in row.marks.iter().filter(|mark| !mark.is_tab() && !mark.is_script()) {
            self.go_to_column(mark.col);
            push_osc(self.out, &[&mark.body]);
        }
        self.go_to_column(0);
        self.set_pen(&Style::default());
        self.out.extend_from_slice(script.bytes());
        self.text_end = script.has_just_printed.then_some(self.out.len());
        (self.pen, self.x, self.doubt) = (script.pen, script.x, Doubt::Disputed);
        self.row_end = Some(row.background(self.cols - 1));
    }

    /// Sends a tab that ended at `x` as one, since where it ends can depend on the terminal.
    fn tab_to(&mut self, x: usize) {
        let is_next_stop = self.has_default_tabs && x < self.cols && x == (self.x + 1).next_multiple_of(8);
        if self.reader == Reader::Terminal && is_next_stop {
            self.out.push(b'\t');
            self.x = x;
        }
    }

    pub fn end_line(&mut self) {
        if self.row_end.take().is_some() {
            self.set_pen(&Style::default());
            self.out.extend_from_slice(b"\r\n");
            (self.x, self.doubt) = (0, Doubt::None);
        }
    }

    /// Reaches the start of `row` by wrapping, which is the only way to make it continue the row above.
    /// Returns whether that may fill the row with a colour, so that all its blanks must be erased.
    fn wrap_into(&mut self, row: &Row, background_above: Color) -> bool {
        let (is_full, is_sure) = (self.x == self.cols, self.doubt == Doubt::None);
        let starts_with_mark = row
            .marks
            .iter()
            .any(|mark| mark.col == 0 && (self.reader == Reader::Checkpoint || !mark.is_tab()));
        let starts_with_text = starts_with_character(row) && !(starts_with_mark && is_sure);
        if starts_with_text && (is_full || row.starts_wide() && row.background(0) == background_above) {
            if !is_full {
                self.advance_to(self.cols - 1, row);
            }
            // The first character wraps by itself. But if that scrolls, its background fills the row.
            self.x = 0;
            return row.background(0) != Color::Default;
        }
        self.set_pen(&Style::default());
        if is_full {
            self.out.extend_from_slice(if is_sure || self.cols == 1 {
                b" \r\x1b[X"
            } else {
                b" \x1b[D\x1b[X"
            });
            self.x = 0;
            return false;
        }
        self.go_to_column(self.cols - 1);
        self.out.extend_from_slice(b"  \r\x1b[X");
        self.x = 0;
        if self.rows > 1 {
            self.out.extend_from_slice(b"\x1b[A");
            self.go_to_column(self.cols - 1);
            self.erase(1, background_above);
            self.out.extend_from_slice(b"\x1b[B\r");
            self.x = 0;
        }
        false
    }

    fn erase(&mut self, count: usize, background: Color) {
        self.set_pen(&Style::erased(background));
        if self.doubt != Doubt::None && self.x > 0 && self.x + count == self.cols {
            self.out.extend_from_slice(b"\x1b[K");
        } else {
            push_csi(self.out, &[count], b'X');
        }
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
        let is_checkpoint = self.reader == Reader::Checkpoint;
        for mark in row.marks.iter().filter(|mark| is_checkpoint && mark.is_tab() && mark.col > x) {
            push_osc(self.out, &[&mark.body]);
        }
    }

    pub fn set_tabs(&mut self, tabs: impl Iterator<Item = bool>) {
        write_tabs(tabs, self.out);
        (self.x, self.doubt, self.last_row, self.has_default_tabs) = (0, Doubt::None, None, false);
    }

    pub fn go_to(&mut self, x: usize, y: usize) {
        match &mut self.address {
            Address::Absolute(top) => push_csi(self.out, &[y.saturating_sub(*top) + 1, x + 1], b'H'),
            Address::Relative(current) => {
                move_vertically(std::mem::replace(current, y), y, self.out);
                push_csi(self.out, &[x + 1], b'G');
            }
        }
        (self.x, self.doubt, self.last_row) = (x, Doubt::None, None);
    }

    /// Goes to where the terminal has column `x` of the text in row `y`. Returns false if that is simply the
    /// column, or cannot be reached so. With `must_print`, the character before the place is the last thing sent.
    pub fn go_to_text(&mut self, screen: &Screen, (x, y): (usize, usize), must_print: bool) -> bool {
        let rows = if self.reader == Reader::Terminal { rows_flowing_into(screen, y) } else { Vec::new() };
        let Some((row, above)) = rows.split_last() else { return false };
        let is_scripted = self.script_of(row).is_some();
        if !is_scripted
            && row.doubt_in(0..x) == Doubt::None
            && above.iter().all(|row| row.doubt() == Doubt::None)
        {
            return false;
        }
        let is_near = match must_print {
            true => self.x == x && self.has_just_printed(),
            false if is_scripted || self.x == x => true,
            false => self.x < self.cols && row.doubt_in(x.min(self.x)..x.max(self.x)) == Doubt::None,
        };
        if !(is_near && self.last_row == Some(y) && self.doubt != Doubt::None) {
            // Printing cannot end at the start of a row.
            if x == 0 && !is_scripted {
                return false;
            }
            self.print_again(rows, is_scripted, (x, y));
        }
        self.step_to(x);
        self.x == x && (!must_print || self.has_just_printed())
    }

    /// The same for the saved cursor. A script says nothing of where that was, so the cells are printed instead.
    pub fn go_to_saved_text(&mut self, screen: &Screen) -> bool {
        let (x, y) = (screen.saved.x, screen.saved.y);
        let row = screen.grid.row(y);
        if self.script_of(&row).is_none() {
            return self.go_to_text(screen, (x, y), false);
        }
        // The cursor's own row is painted once more afterwards, which mends whatever this prints over.
        let can_print = y == screen.y && screen.follows_text && row.doubt_in(0..x) != Doubt::None;
        if can_print {
            self.print_again(vec![row], false, (x, y));
            self.step_to(x);
            self.last_row = None;
        }
        can_print
    }

    /// Prints `rows`, of which the last is row `y`, over themselves as far as column `x`, or a script to its end.
    fn print_again(&mut self, rows: Vec<Row>, is_scripted: bool, (x, y): (usize, usize)) {
        let first = y + 1 - rows.len();
        self.go_to(0, first);
        self.row_end = None;
        if is_scripted {
            self.erase(self.cols, Color::Default);
        }
        for (mut row, at) in rows.into_iter().zip(first..) {
            row.marks.retain(|mark| if is_scripted { mark.is_script() } else { mark.is_tab() });
            if at == y && !is_scripted {
                row.cells.truncate(x);
                row.marks.retain(|mark| mark.col <= x);
            }
            // The row is not new, so no colour can fill it.
            if at > first {
                self.advance_to(self.x.max(self.cols - 1), &row);
                (self.x, self.row_end, row.wrapped) = (0, None, false);
            }
            self.row(&row);
        }
        if let Address::Relative(current) = &mut self.address {
            *current = y;
        }
        self.last_row = Some(y);
    }

    /// Moves along `row`. A gap after line drawing is usually a jump to a column, as for the side of a box.
    fn advance_to(&mut self, x: usize, row: &Row) {
        if self.doubt == Doubt::Disputed || self.doubt == Doubt::Ambiguous && row.wrapped {
            self.step_to(x);
        } else if x != self.x {
            self.go_to_column(x);
        }
    }

    fn step_to(&mut self, x: usize) {
        if x != self.x {
            step(self.x, x, self.cols, self.out);
            self.x = x.min(self.cols - 1);
        }
    }

    fn go_to_column(&mut self, x: usize) {
        if x != self.x || self.doubt != Doubt::None {
            (self.x, self.doubt) = (x.min(self.cols - 1), Doubt::None);
            push_csi(self.out, &[self.x + 1], b'G');
        }
    }
}

/// Whether its first cell is one that wraps by itself.
fn starts_with_character(row: &Row) -> bool {
    !row.is_blank_at(0) && !row.cells[0].content.is_lone_mark()
}

/// Row `y`, after those above it whose text runs into it with no help.
fn rows_flowing_into(screen: &Screen, y: usize) -> Vec<Row> {
    let mut rows = vec![screen.grid.row(y)];
    // Wrapping at the end of a region would scroll it.
    for above in (0..y).rev().take_while(|_| !screen.has_region()) {
        let (above, row) = (screen.grid.row(above), &rows[0]);
        let is_padded = row.starts_wide() && above.background(screen.cols - 1) == row.background(0);
        let is_full = !above.is_blank_at(screen.cols - 1);
        if !(row.wrapped && starts_with_character(row) && (is_full || is_padded)) {
            break;
        }
        rows.insert(0, above);
    }
    rows
}

/// A script that draws the row as it is in our cells.
pub fn script_of(screen: &Screen, row: Row) -> Script {
    let mut bytes = Vec::new();
    let mut painter = Painter::new(screen, &mut bytes).read_by(Reader::Model);
    painter.row(&Row { marks: Vec::new(), ..row });
    let Painter { pen, x, .. } = painter;
    Script::new(bytes, pen, x)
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
