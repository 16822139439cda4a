//! The cells of one screen, kept in vt100. No other module knows that crate.
//!
//! vt100 is given only what it does as xterm.js does: printing within a row, erasing, inserting,
//! deleting and scrolling, each at an absolute place. Its cells lack most attributes, so their
//! foreground colour carries the number of a look (see `looks`). A character that it would drop, panic
//! on or measure differently is in the look too, and the cell holds a stand-in of the right width.

use std::num::NonZeroU16;
use std::ops::Range;

use unicode_width::UnicodeWidthChar;

use crate::Size;
use crate::looks::Looks;
use crate::params::push_csi;
use crate::row::{Cell, Content, Mark, Row};
use crate::style::{Color, Style};

const MAX_MARKS: usize = 32;
const MAX_MARK_BYTES: usize = 16 * 1024;

/// What vt100 does not know about a row.
#[derive(Clone, Default)]
struct Notes {
    wrapped: bool,
    marks: Vec<Mark>,
    /// The cells from here on are plain blanks.
    used: usize,
    may_have_wide: bool,
}

pub struct Grid {
    vt: vt100::Parser,
    notes: Vec<Notes>,
    looks: Looks,
    cols: usize,
    /// The look that vt100 is printing with.
    pen: Cell,
    /// vt100's scroll region.
    region: Range<usize>,
    /// Commands not yet given to vt100.
    commands: Vec<u8>,
}

impl Grid {
    pub fn new(size: Size) -> Self {
        let positive = |count| NonZeroU16::new(count).unwrap_or(NonZeroU16::MIN);
        Self {
            vt: vt100::Parser::new(positive(size.rows), positive(size.cols), 0),
            notes: vec![Notes::default(); size.rows.into()],
            looks: Looks::default(),
            cols: size.cols.into(),
            pen: Cell::default(),
            region: 0..size.rows.into(),
            commands: Vec::new(),
        }
    }

    pub fn cell(&self, x: usize, y: usize) -> Cell {
        let Some(cell) = self.vt_cell(x, y) else { return Cell::default() };
        if cell.is_wide_continuation() {
            return Cell { content: Content::Spacer, ..Cell::default() };
        }
        let mut look = self.looks.get(look_number(cell)).clone();
        if look.is_blank() && cell.has_contents() {
            look.content = cell.contents().chars().next().map_or(Content::Blank, Content::Char);
        }
        look
    }

    pub fn row(&self, y: usize) -> Row {
        let notes = &self.notes[y];
        let mut cells: Vec<_> = (0..notes.used).map(|x| self.cell(x, y)).collect();
        while cells.pop_if(|cell| *cell == Cell::default()).is_some() {}
        Row { cells, wrapped: notes.wrapped, marks: notes.marks.clone() }
    }

    /// Whether the row shows any character but spaces.
    pub fn has_text(&self, y: usize) -> bool {
        (0..self.notes[y].used).any(|x| self.cell(x, y).content.first().is_some_and(|ch| ch != ' '))
    }

    /// Whether the row is known to be as on a new screen.
    pub fn is_untouched(&self, y: usize) -> bool {
        let notes = &self.notes[y];
        notes.used == 0 && !notes.wrapped && notes.marks.is_empty()
    }

    pub fn is_wrapped(&self, y: usize) -> bool {
        self.notes.get(y).is_some_and(|notes| notes.wrapped)
    }

    pub fn set_wrapped(&mut self, y: usize, wrapped: bool) {
        if let Some(notes) = self.notes.get_mut(y) {
            notes.wrapped = wrapped;
        }
    }

    pub fn add_mark(&mut self, x: usize, y: usize, body: &str) {
        let marks = &mut self.notes[y].marks;
        marks.iter_mut().for_each(|mark| mark.col = mark.col.min(x));
        marks.push(Mark { col: x, body: body.to_owned() });
        let bytes = |marks: &[Mark]| marks.iter().map(|mark| mark.body.len()).sum::<usize>();
        while marks.len() > MAX_MARKS || bytes(marks) > MAX_MARK_BYTES {
            // A prompt that redraws itself repeats its marks, and those are the ones to lose.
            let repeated = (0..marks.len()).find(|&index| marks[index + 1..].contains(&marks[index]));
            marks.remove(repeated.unwrap_or(0));
        }
    }

    pub fn clear_marks(&mut self, y: usize) {
        self.notes[y].marks.clear();
    }

    /// Writes printable ASCII that fits in the row.
    pub fn write(&mut self, x: usize, y: usize, text: &[u8], style: &Style) {
        self.print(x..x + text.len(), y, text, Cell { content: Content::Blank, style: style.clone() });
    }

    /// Writes one character or cluster that fits in the row.
    pub fn put(&mut self, x: usize, y: usize, content: Content, style: &Style) {
        let columns = content.columns(self.cols);
        let (ch, content) = match content {
            Content::Char(ch) if ch != '\u{fffd}' && ch.width() == Some(columns) => (ch, Content::Blank),
            content => (if columns == 2 { '？' } else { '?' }, content),
        };
        let look = Cell { content, style: style.clone() };
        self.print(x..x + columns, y, ch.encode_utf8(&mut [0; 4]).as_bytes(), look);
        self.notes[y].may_have_wide |= columns == 2;
    }

    /// Fills an untouched row, cutting off what does not fit.
    pub fn put_row(&mut self, y: usize, row: &Row) {
        for (x, cell) in row.cells.iter().enumerate().take(self.cols) {
            match cell.content {
                Content::Blank => self.erase(x..x + 1, y, cell.style.background),
                Content::Spacer => {}
                _ if x + cell.content.columns(self.cols) > self.cols => {}
                _ => self.put(x, y, cell.content.clone(), &cell.style),
            }
        }
        row.marks.iter().for_each(|mark| self.add_mark(mark.col.min(self.cols), y, &mark.body));
        self.notes[y].wrapped = row.wrapped;
    }

    pub fn erase(&mut self, columns: Range<usize>, y: usize, background: Color) {
        let used = self.notes[y].used;
        let end = columns.end.min(if background == Color::Default { used } else { self.cols });
        if columns.start >= end {
            return;
        }
        self.split(columns.start, y, background);
        self.split(end, y, background);
        self.blank(columns.start..end, y, background);
        if background == Color::Default && end == used {
            self.notes[y].used = columns.start;
        }
    }

    /// Shifts the cells from `x` on to the right.
    pub fn insert(&mut self, x: usize, y: usize, count: usize, background: Color) {
        let count = count.min(self.cols - x);
        self.split(x, y, background);
        self.split(self.cols - count, y, background);
        self.command_at(x, y, count, b'@');
        self.notes[y].used = self.cols.min(self.notes[y].used + count);
        self.erase(x..x + count, y, background);
    }

    /// Shifts the cells after `x` to the left.
    pub fn delete(&mut self, x: usize, y: usize, count: usize, background: Color) {
        let count = count.min(self.cols - x);
        self.split(x, y, background);
        self.split(x + count, y, background);
        self.command_at(x, y, count, b'P');
        self.erase(self.cols - count..self.cols, y, background);
    }

    pub fn scroll_up(&mut self, rows: Range<usize>, count: usize, background: Color) {
        let count = count.min(rows.len());
        self.scroll(&rows, count, b'S');
        self.notes[rows.clone()].rotate_left(count);
        self.renew(rows.end - count..rows.end, background);
    }

    pub fn scroll_down(&mut self, rows: Range<usize>, count: usize, background: Color) {
        let count = count.min(rows.len());
        self.scroll(&rows, count, b'T');
        self.notes[rows.clone()].rotate_right(count);
        self.renew(rows.start..rows.start + count, background);
    }

    fn scroll(&mut self, rows: &Range<usize>, count: usize, action: u8) {
        if count == rows.len() {
            // This also covers a region of one row, which vt100 does not have.
            return rows.clone().for_each(|y| self.erase(0..self.cols, y, Color::Default));
        }
        if self.region != *rows {
            push_csi(&mut self.commands, &[rows.start + 1, rows.end], b'r');
            self.region = rows.clone();
        }
        if count > 0 {
            push_csi(&mut self.commands, &[count], action);
        }
        self.run();
    }

    /// Takes in rows that vt100 has just blanked.
    fn renew(&mut self, rows: Range<usize>, background: Color) {
        for y in rows {
            self.notes[y] = Notes::default();
            self.erase(0..self.cols, y, background);
        }
    }

    /// Blanks the wide character, if any, that an edit starting or ending at `x` would cut in two.
    fn split(&mut self, x: usize, y: usize, background: Color) {
        if self.notes[y].may_have_wide && self.vt_cell(x, y).is_some_and(vt100::Cell::is_wide_continuation) {
            self.blank(x - 1..x + 1, y, background);
        }
    }

    fn blank(&mut self, columns: Range<usize>, y: usize, background: Color) {
        self.select(Cell::blank(background));
        self.command_at(columns.start, y, columns.len(), b'X');
        self.notes[y].used = self.notes[y].used.max(columns.end);
    }

    fn print(&mut self, columns: Range<usize>, y: usize, text: &[u8], look: Cell) {
        self.split(columns.start, y, look.style.background);
        self.split(columns.end, y, look.style.background);
        self.select(look);
        self.go_to(columns.start, y);
        self.commands.extend_from_slice(text);
        self.run();
        self.notes[y].used = self.notes[y].used.max(columns.end);
    }

    fn select(&mut self, look: Cell) {
        if look == self.pen {
            return;
        }
        if self.looks.is_sweep_due() {
            let screen = self.vt.screen();
            let places =
                self.notes.iter().zip(0..).flat_map(|(row, y)| (0..row.used as u16).map(move |x| (y, x)));
            let cells = places.filter_map(|(y, x)| screen.cell(y, x));
            self.looks.sweep(cells.filter(|cell| !cell.is_wide_continuation()).map(look_number));
        }
        match self.looks.number(&look).to_be_bytes().map(usize::from) {
            [0, 0, 0, 0] => push_csi(&mut self.commands, &[], b'm'),
            [_, high, middle, low] => push_csi(&mut self.commands, &[38, 2, high, middle, low], b'm'),
        }
        self.pen = look;
    }

    fn command_at(&mut self, x: usize, y: usize, count: usize, action: u8) {
        self.go_to(x, y);
        push_csi(&mut self.commands, &[count], action);
        self.run();
    }

    fn go_to(&mut self, x: usize, y: usize) {
        if self.vt.screen().cursor_position() != (y as u16, x as u16) {
            push_csi(&mut self.commands, &[y + 1, x + 1], b'H');
        }
    }

    fn run(&mut self) {
        self.vt.process(&self.commands);
        self.commands.clear();
    }

    fn vt_cell(&self, x: usize, y: usize) -> Option<&vt100::Cell> {
        self.vt.screen().cell(y as u16, x as u16)
    }
}

fn look_number(cell: &vt100::Cell) -> u32 {
    match cell.fgcolor() {
        vt100::Color::Rgb(high, middle, low) => u32::from_be_bytes([0, high, middle, low]),
        _ => 0,
    }
}
