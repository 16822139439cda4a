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
use persist_history::width::Doubt;

use style_table::StyleTable;
use vt::{Glyph, Slot, Vt};
pub use vt::{new_vt100, vt100_stand_in};

use crate::Size;
use crate::script::Script;

const MAX_MARKS: usize = 32;
const MAX_TABS: usize = 256;
const MAX_MARK_BYTES: usize = 16 * 1024;

/// What is kept about a row beside its cells.
#[derive(Clone, Default)]
struct RowMeta {
    wrapped: bool,
    marks: Vec<Mark>,
    /// The cells from here on are plain blanks.
    used: usize,
    may_have_wide: bool,
    /// It has had a character of disputed width since it was last blank.
    is_disputed: bool,
    script: Option<Box<Script>>,
    /// The cells from here on are left over from before the cursor was sent back up. They show, but are not text.
    leftovers: Option<usize>,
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

    /// The row as it shows.
    pub fn row(&self, y: usize) -> Row {
        self.row_up_to(self.meta[y].used, y)
    }

    /// The row without leftovers.
    pub fn fresh_row(&self, y: usize) -> Row {
        self.row_up_to(self.fresh_end(y), y)
    }

    fn fresh_end(&self, y: usize) -> usize {
        self.meta[y].leftovers.unwrap_or(usize::MAX).min(self.meta[y].used)
    }

    fn row_up_to(&self, end: usize, y: usize) -> Row {
        let meta = &self.meta[y];
        let mut cells: Vec<_> = (0..end).map(|x| self.cell(x, y)).collect();
        while cells.pop_if(|cell| *cell == Cell::default()).is_some() {}
        let script = meta.script.as_ref().filter(|_| !meta.wrapped && !self.is_wrapped(y + 1));
        let marks = script
            .map(|script| Mark::of_script(script.bytes()))
            .into_iter()
            .chain(meta.marks.iter().cloned());
        Row { cells, wrapped: meta.wrapped, marks: marks.collect() }
    }

    #[inline]
    pub fn is_disputed(&self, y: usize) -> bool {
        self.meta[y].is_disputed
    }

    pub fn script(&mut self, y: usize) -> &mut Option<Box<Script>> {
        &mut self.meta[y].script
    }

    pub fn restore_script(&mut self, y: usize, bytes: Vec<u8>) {
        self.meta[y].script = Script::verified(bytes, &self.row(y), self.cols).map(Box::new);
        self.meta[y].is_disputed |= self.meta[y].script.is_some();
    }

    pub fn is_blank_from(&self, x: usize, y: usize) -> bool {
        (x..self.meta[y].used).all(|x| self.cell(x, y) == Cell::default())
    }

    /// Whether the row's text, or a tab after it, ends at `x`.
    pub fn ends_at(&self, x: usize, y: usize) -> bool {
        let meta = &self.meta[y];
        x == meta.used || x > meta.used && meta.marks.iter().any(|mark| mark.is_tab() && mark.col == x)
    }

    /// Whether the row shows any character but spaces.
    pub fn has_text(&self, y: usize) -> bool {
        self.has_text_before(self.meta[y].used, y)
    }

    pub fn has_fresh_text(&self, y: usize) -> bool {
        self.has_text_before(self.fresh_end(y), y)
    }

    fn has_text_before(&self, end: usize, y: usize) -> bool {
        (0..end).any(|x| self.cell(x, y).content.first().is_some_and(|ch| ch != ' '))
    }

    /// Takes what the row has from `x` on for leftovers.
    pub fn mark_leftovers(&mut self, x: usize, y: usize) {
        let meta = &mut self.meta[y];
        meta.leftovers = Some(meta.leftovers.map_or(x, |from| from.min(x)));
        meta.marks.retain(|mark| mark.col < x);
    }

    /// Blanks the leftovers before `end`, since what is fresh must be in one piece.
    fn drop_leftovers(&mut self, end: usize, y: usize) {
        if let Some(from) = self.meta[y].leftovers.take() {
            // A tab that has passed over them stays.
            let marks = std::mem::take(&mut self.meta[y].marks);
            self.erase(from..end, y, Color::Default);
            self.meta[y].marks = marks;
            self.meta[y].leftovers = Some(from.max(end)).filter(|&from| from < self.meta[y].used);
        }
    }

    /// Notes a tab that has passed over these columns, unless they have text.
    pub fn add_tab(&mut self, columns: Range<usize>, y: usize) {
        if (columns.start..columns.end.min(self.fresh_end(y))).all(|x| self.cell(x, y).is_blank()) {
            self.drop_tabs_after(columns.start, y);
            self.add_mark(columns.end, y, Mark::TAB);
        }
    }

    #[inline]
    fn drop_tabs_after(&mut self, x: usize, y: usize) {
        let marks = &mut self.meta[y].marks;
        if marks.last().is_some_and(|last| last.col > x) {
            marks.retain(|mark| mark.col <= x || !mark.is_tab());
        }
    }

    /// Whether the row is known to be as on a new screen.
    pub fn is_untouched(&self, y: usize) -> bool {
        let meta = &self.meta[y];
        meta.used == 0 && !meta.is_disputed && !meta.wrapped && meta.marks.is_empty()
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
        self.drop_tabs_after(x, y);
        let (marks, new) = (&mut self.meta[y].marks, Mark { col: x, body: body.to_owned() });
        if new.is_tab() {
            if marks.len() < MAX_TABS {
                marks.insert(marks.partition_point(|mark| mark.col <= x), new);
            }
            return;
        }
        marks.iter_mut().for_each(|mark| mark.col = mark.col.min(x));
        marks.push(new);
        loop {
            let mut prompt_marks = (0..marks.len()).filter(|&index| !marks[index].is_tab());
            let bytes: usize = prompt_marks.clone().map(|index| marks[index].body.len()).sum();
            if prompt_marks.clone().count() <= MAX_MARKS && bytes <= MAX_MARK_BYTES {
                return;
            }
            // A prompt that redraws itself repeats its marks, and those are the ones to lose.
            let repeated = prompt_marks.clone().find(|&index| marks[index + 1..].contains(&marks[index]));
            marks.remove(repeated.or(prompt_marks.next()).unwrap_or(0));
        }
    }

    pub fn clear_marks(&mut self, y: usize) {
        self.meta[y].marks.clear();
    }

    /// Writes narrow characters that fit in the row, and need no stand-in.
    pub fn write(&mut self, x: usize, y: usize, text: impl ExactSizeIterator<Item = char>, style: &Style) {
        self.print(x, y, text.map(Glyph::Char), &Content::Blank, style);
    }

    /// Writes one character or cluster that fits in the row.
    pub fn put(&mut self, x: usize, y: usize, content: Content, style: &Style) {
        let columns = content.columns(self.cols);
        self.meta[y].is_disputed |= content.doubt() == Doubt::Disputed;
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
        for mark in &row.marks {
            match mark.script() {
                Some(bytes) => self.restore_script(y, bytes),
                None => self.add_mark(mark.col.min(self.cols), y, &mark.body),
            }
        }
        self.meta[y].wrapped = row.wrapped;
    }

    pub fn erase(&mut self, columns: Range<usize>, y: usize, background: Color) {
        self.drop_tabs_after(columns.start, y);
        if columns.start == 0 && columns.end >= self.cols {
            (self.meta[y].is_disputed, self.meta[y].script) = (false, None);
        }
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
        self.drop_leftovers(self.cols, y);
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
        self.drop_leftovers(self.cols, y);
        self.drop_tabs_after(x, y);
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
        self.drop_leftovers(x + glyphs.len(), y);
        self.drop_tabs_after(x, y);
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
