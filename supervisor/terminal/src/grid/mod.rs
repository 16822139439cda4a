//! The cells of one screen.
//!
//! vt100 keeps them (see `vt`), but is slow to print, and most of what is printed is soon printed over or
//! scrolled off. So a row's changes collect in a draft, which goes to vt100 when somebody looks.
//!
//! A character that vt100 would drop, panic on or measure differently is in the cell's look (see `looks`),
//! and the cell holds a stand-in of the right width.

mod looks;
mod vt;

use std::iter::repeat_n;
use std::ops::Range;

use looks::Looks;
use vt::{Glyph, Slot, Vt};
pub use vt::{new_vt100, vt100_stand_in};

use crate::Size;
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
    /// The cells that have changed, by column.
    draft: Vec<Option<Slot>>,
}

pub struct Grid {
    vt: Vt,
    notes: Vec<Notes>,
    looks: Looks,
    cols: usize,
}

impl Grid {
    pub fn new(size: Size) -> Self {
        let notes = vec![Notes::default(); size.rows.into()];
        Self { vt: Vt::new(size), notes, looks: Looks::default(), cols: size.cols.into() }
    }

    pub fn cell(&self, x: usize, y: usize) -> Cell {
        let Slot { glyph, look } = self.slot(x, y);
        let mut cell = self.looks.get(look).clone();
        match glyph {
            Glyph::Spacer => cell = Cell { content: Content::Spacer, ..Cell::default() },
            Glyph::Char(ch) if cell.is_blank() => cell.content = Content::Char(ch),
            Glyph::Char(_) | Glyph::Blank => {}
        }
        cell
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
        self.print(x, y, text.iter().map(|&byte| Glyph::Char(byte.into())), &Content::Blank, style);
    }

    /// Writes one character or cluster that fits in the row.
    pub fn put(&mut self, x: usize, y: usize, content: Content, style: &Style) {
        let columns = content.columns(self.cols);
        let (ch, content) = match vt100_stand_in(&content, columns) {
            Some(stand_in) => (stand_in, content),
            None => (content.first().unwrap_or(' '), Content::Blank),
        };
        self.print(x, y, [Glyph::Char(ch), Glyph::Spacer].into_iter().take(columns), &content, style);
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
        let blanks = repeat_n(Glyph::Blank, end - columns.start);
        self.print(columns.start, y, blanks, &Content::Blank, &Style::erased(background));
        if background == Color::Default && end == used {
            self.notes[y].used = columns.start;
        }
    }

    /// Shifts the cells from `x` on to the right.
    pub fn insert(&mut self, x: usize, y: usize, count: usize, background: Color) {
        let count = count.min(self.cols - x);
        self.split(x, y, background);
        self.split(self.cols - count, y, background);
        self.commit_row(y);
        self.vt.insert(x, y, count);
        self.notes[y].used = self.cols.min(self.notes[y].used + count);
        self.erase(x..x + count, y, background);
    }

    /// Shifts the cells after `x` to the left.
    pub fn delete(&mut self, x: usize, y: usize, count: usize, background: Color) {
        let count = count.min(self.cols - x);
        self.split(x, y, background);
        self.split(x + count, y, background);
        self.commit_row(y);
        self.vt.delete(x, y, count);
        self.erase(self.cols - count..self.cols, y, background);
    }

    pub fn scroll_up(&mut self, rows: Range<usize>, count: usize, background: Color) {
        let count = count.min(rows.len());
        self.vt.scroll_up(&rows, count);
        self.notes[rows.clone()].rotate_left(count);
        self.renew(rows.end - count..rows.end, background);
    }

    pub fn scroll_down(&mut self, rows: Range<usize>, count: usize, background: Color) {
        let count = count.min(rows.len());
        self.vt.scroll_down(&rows, count);
        self.notes[rows.clone()].rotate_right(count);
        self.renew(rows.start..rows.start + count, background);
    }

    /// Gives vt100 all drafts.
    pub fn commit(&mut self) {
        (0..self.notes.len()).for_each(|y| self.commit_row(y));
    }

    fn commit_row(&mut self, y: usize) {
        self.vt.write(y, &std::mem::take(&mut self.notes[y].draft));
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
        if self.notes[y].may_have_wide && self.slot(x, y).glyph == Glyph::Spacer {
            let look = self.look(&Content::Blank, &Style::erased(background));
            self.draft(x - 1, y, repeat_n(Glyph::Blank, 2), look);
        }
    }

    /// `content` is what the glyphs stand in for, if anything.
    fn print(
        &mut self,
        x: usize,
        y: usize,
        glyphs: impl ExactSizeIterator<Item = Glyph>,
        content: &Content,
        style: &Style,
    ) {
        self.split(x, y, style.background);
        self.split(x + glyphs.len(), y, style.background);
        let look = self.look(content, style);
        self.draft(x, y, glyphs, look);
    }

    fn draft(&mut self, x: usize, y: usize, glyphs: impl ExactSizeIterator<Item = Glyph>, look: u32) {
        let Notes { used, draft, .. } = &mut self.notes[y];
        *used = (x + glyphs.len()).max(*used);
        draft.resize(self.cols, None);
        draft[x..].iter_mut().zip(glyphs).for_each(|(slot, glyph)| *slot = Some(Slot { glyph, look }));
    }

    fn slot(&self, x: usize, y: usize) -> Slot {
        self.notes[y].draft.get(x).copied().flatten().unwrap_or_else(|| self.vt.slot(x, y))
    }

    fn look(&mut self, content: &Content, style: &Style) -> u32 {
        if self.looks.is_sweep_due() {
            let places = self.notes.iter().zip(0..).flat_map(|(row, y)| (0..row.used).map(move |x| (x, y)));
            let in_use: Vec<u32> = places.map(|(x, y)| self.slot(x, y).look).collect();
            self.looks.sweep(&in_use);
        }
        self.looks.number(content, style)
    }
}
