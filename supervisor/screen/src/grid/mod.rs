//! The cells of one screen.
//!
//! A vt100 screen serves as the array of cells (see `vt`). Writing to it is slow, and most text is soon
//! overwritten or scrolled off, so a row's changes collect in a draft until the screen is read.
//!
//! A character that vt100 would drop, panic on or measure differently is kept in the style table, and its cell
//! holds a stand-in of the right width.

mod style_table;
mod vt;

use std::iter::repeat_n;
use std::ops::Range;

use persist_history::row::{Cell, Content, Mark, Row};
use persist_history::style::{Color, Style};

use style_table::StyleTable;
use vt::{Glyph, Slot, Vt};
pub use vt::{new_vt100, vt100_stand_in};

use crate::Size;

const MAX_MARKS: usize = 32;
const MAX_MARK_BYTES: usize = 16 * 1024;

/// What is kept about a row beside its cells.
#[derive(Clone, Default)]
struct RowMeta {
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
    meta: Vec<RowMeta>,
    styles: StyleTable,
    cols: usize,
}

impl Grid {
    pub fn new(size: Size) -> Self {
        let meta = vec![RowMeta::default(); size.rows.into()];
        Self { vt: Vt::new(size), meta, styles: StyleTable::default(), cols: size.cols.into() }
    }

    pub fn cell(&self, x: usize, y: usize) -> Cell {
        let Slot { glyph, index } = self.slot(x, y);
        let mut cell = self.styles.get(index).clone();
        match glyph {
            Glyph::Spacer => cell = Cell { content: Content::Spacer, ..Cell::default() },
            Glyph::Char(ch) if cell.is_blank() => cell.content = Content::Char(ch),
            Glyph::Char(_) | Glyph::Blank => {}
        }
        cell
    }

    pub fn row(&self, y: usize) -> Row {
        let meta = &self.meta[y];
        let mut cells: Vec<_> = (0..meta.used).map(|x| self.cell(x, y)).collect();
        while cells.pop_if(|cell| *cell == Cell::default()).is_some() {}
        Row { cells, wrapped: meta.wrapped, marks: meta.marks.clone() }
    }

    /// Whether the row shows any character but spaces.
    pub fn has_text(&self, y: usize) -> bool {
        (0..self.meta[y].used).any(|x| self.cell(x, y).content.first().is_some_and(|ch| ch != ' '))
    }

    /// Whether the row is known to be as on a new screen.
    pub fn is_untouched(&self, y: usize) -> bool {
        let meta = &self.meta[y];
        meta.used == 0 && !meta.wrapped && meta.marks.is_empty()
    }

    pub fn is_wrapped(&self, y: usize) -> bool {
        self.meta.get(y).is_some_and(|meta| meta.wrapped)
    }

    pub fn set_wrapped(&mut self, y: usize, wrapped: bool) {
        if let Some(meta) = self.meta.get_mut(y) {
            meta.wrapped = wrapped;
        }
    }

    pub fn add_mark(&mut self, x: usize, y: usize, body: &str) {
        let marks = &mut self.meta[y].marks;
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
        self.meta[y].marks.clear();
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
        self.meta[y].may_have_wide |= columns == 2;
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
        self.meta[y].wrapped = row.wrapped;
    }

    pub fn erase(&mut self, columns: Range<usize>, y: usize, background: Color) {
        let used = self.meta[y].used;
        let end = columns.end.min(if background == Color::Default { used } else { self.cols });
        if columns.start >= end {
            return;
        }
        let blanks = repeat_n(Glyph::Blank, end - columns.start);
        self.print(columns.start, y, blanks, &Content::Blank, &Style::erased(background));
        if background == Color::Default && end == used {
            self.meta[y].used = columns.start;
        }
    }

    /// Shifts the cells from `x` on to the right.
    pub fn insert(&mut self, x: usize, y: usize, count: usize, background: Color) {
        let count = count.min(self.cols - x);
        self.split(x, y, background);
        self.split(self.cols - count, y, background);
        self.commit_row(y);
        self.vt.insert(x, y, count);
        self.meta[y].used = self.cols.min(self.meta[y].used + count);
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
        self.meta[rows.clone()].rotate_left(count);
        self.renew(rows.end - count..rows.end, background);
    }

    pub fn scroll_down(&mut self, rows: Range<usize>, count: usize, background: Color) {
        let count = count.min(rows.len());
        self.vt.scroll_down(&rows, count);
        self.meta[rows.clone()].rotate_right(count);
        self.renew(rows.start..rows.start + count, background);
    }

    /// Gives vt100 all drafts.
    pub fn commit(&mut self) {
        (0..self.meta.len()).for_each(|y| self.commit_row(y));
    }

    fn commit_row(&mut self, y: usize) {
        self.vt.write(y, &std::mem::take(&mut self.meta[y].draft));
    }

    /// Takes in rows that vt100 has just blanked.
    fn renew(&mut self, rows: Range<usize>, background: Color) {
        for y in rows {
            self.meta[y] = RowMeta::default();
            self.erase(0..self.cols, y, background);
        }
    }

    /// Blanks the wide character, if any, that an edit starting or ending at `x` would cut in two.
    fn split(&mut self, x: usize, y: usize, background: Color) {
        if self.meta[y].may_have_wide && self.slot(x, y).glyph == Glyph::Spacer {
            let index = self.style_index(&Content::Blank, &Style::erased(background));
            self.draft(x - 1, y, repeat_n(Glyph::Blank, 2), index);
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
        let index = self.style_index(content, style);
        self.draft(x, y, glyphs, index);
    }

    fn draft(&mut self, x: usize, y: usize, glyphs: impl ExactSizeIterator<Item = Glyph>, index: u32) {
        let RowMeta { used, draft, .. } = &mut self.meta[y];
        *used = (x + glyphs.len()).max(*used);
        draft.resize(self.cols, None);
        draft[x..].iter_mut().zip(glyphs).for_each(|(slot, glyph)| *slot = Some(Slot { glyph, index }));
    }

    fn slot(&self, x: usize, y: usize) -> Slot {
        self.meta[y].draft.get(x).copied().flatten().unwrap_or_else(|| self.vt.slot(x, y))
    }

    fn style_index(&mut self, content: &Content, style: &Style) -> u32 {
        if self.styles.is_sweep_due() {
            let places = self.meta.iter().zip(0..).flat_map(|(row, y)| (0..row.used).map(move |x| (x, y)));
            let in_use: Vec<u32> = places.map(|(x, y)| self.slot(x, y).index).collect();
            self.styles.sweep(&in_use);
        }
        self.styles.number(content, style)
    }
}
