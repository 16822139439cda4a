//! Breaks records into rows of any width.

use std::mem;

use super::record::{self, Piece};
use crate::row::{Cell, Content, Mark, Row};
use crate::style::{Color, Style};
use crate::width::width;

pub struct Layout {
    cols: usize,
    row: Row,
}

impl Layout {
    pub fn new(cols: usize) -> Self {
        Self { cols, row: Row::default() }
    }

    pub fn rows(records: &[u8], cols: usize) -> Vec<Row> {
        let mut rows = Vec::new();
        let mut layout = Self::new(cols);
        record::split(records).for_each(|record| layout.push(record, &mut |row| rows.push(row)));
        rows
    }

    /// Whether the last record left its line unfinished.
    pub fn is_open(&self) -> bool {
        !self.row.cells.is_empty()
    }

    pub fn push(&mut self, record: &[u8], sink: &mut impl FnMut(Row)) {
        record::decode(record, |piece| match piece {
            Piece::Text(text, style) => self.text(text, style, sink),
            Piece::Blanks(count, background) => {
                (0..count).for_each(|_| self.put(Cell::blank(background), sink))
            }
            Piece::Fill(background) => self.row.cells.resize(self.cols, Cell::blank(background)),
            Piece::Mark(body) => self.mark(body),
            Piece::Tab => self.mark(Mark::TAB),
        });
        if !record::is_continued(record) {
            sink(mem::take(&mut self.row));
        }
    }

    fn mark(&mut self, body: &str) {
        self.row.marks.push(Mark { col: self.row.cells.len(), body: body.to_owned() });
    }

    /// Goes on to the next row, padding this one.
    pub fn wrap(&mut self, background: Color, sink: &mut impl FnMut(Row)) {
        self.row.cells.resize(self.cols, Cell::blank(background));
        sink(mem::replace(&mut self.row, Row { wrapped: true, ..Row::default() }));
    }

    fn text(&mut self, text: &str, style: &Style, sink: &mut impl FnMut(Row)) {
        let mut chars = text.chars().peekable();
        while let Some(ch) = chars.next() {
            let mut content = Content::Char(ch);
            while let Some(mark) = chars.next_if(|&next| width(next) == 0 && width(ch) > 0) {
                content.combine(mark);
            }
            self.put(Cell { content, style: style.clone() }, sink);
        }
    }

    fn put(&mut self, cell: Cell, sink: &mut impl FnMut(Row)) {
        let columns = cell.content.columns(self.cols);
        if self.row.cells.len() + columns > self.cols {
            self.wrap(cell.style.background, sink);
        }
        self.row.cells.push(cell);
        if columns == 2 {
            self.row.cells.push(Cell { content: Content::Spacer, ..Cell::default() });
        }
    }
}
