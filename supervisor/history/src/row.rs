//! A row of cells as a value, on its way between the grid, the history and a terminal.

use std::ops::Range;
use std::sync::Arc;

use crate::style::{Color, Style};
use crate::width::{Doubt, doubt, width};

/// The most bytes of combining characters on one cell.
const MAX_COMBINING: usize = 96;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Content {
    /// Never written, or erased. Not the same as a space.
    #[default]
    Blank,
    Char(char),
    /// A character and those that combine with it.
    Cluster(Arc<String>),
    /// The right half of a wide character.
    Spacer,
}

impl Content {
    #[inline]
    pub fn first(&self) -> Option<char> {
        match self {
            Self::Char(ch) => Some(*ch),
            Self::Cluster(text) => text.chars().next(),
            Self::Blank | Self::Spacer => None,
        }
    }

    /// A combining character that had nothing to combine with, and got a cell of its own.
    #[inline]
    pub fn is_lone_mark(&self) -> bool {
        self.first().is_some_and(|ch| width(ch) == 0)
    }

    #[inline]
    pub fn is_wide(&self) -> bool {
        self.first().is_some_and(|ch| width(ch) == 2)
    }

    #[inline]
    pub fn doubt(&self) -> Doubt {
        match self {
            Self::Char(ch) => doubt(*ch),
            Self::Cluster(text) => text.chars().map(doubt).max().unwrap_or_default(),
            Self::Blank | Self::Spacer => Doubt::None,
        }
    }

    /// The columns it takes in a row of `cols`.
    #[inline]
    pub fn columns(&self, cols: usize) -> usize {
        if self.is_wide() { cols.min(2) } else { 1 }
    }

    pub fn combine(&mut self, mark: char) {
        match self {
            Self::Char(ch) => *self = Self::Cluster(Arc::new([*ch, mark].iter().collect())),
            Self::Cluster(text) if text.len() < MAX_COMBINING => Arc::make_mut(text).push(mark),
            _ => {}
        }
    }

    #[inline]
    pub fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Char(ch) if ch.is_ascii() => out.push(*ch as u8),
            Self::Char(ch) => out.extend_from_slice(ch.encode_utf8(&mut [0; 4]).as_bytes()),
            Self::Cluster(text) => out.extend_from_slice(text.as_bytes()),
            Self::Blank | Self::Spacer => {}
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cell {
    pub content: Content,
    pub style: Style,
}

impl Cell {
    #[inline]
    pub fn blank(background: Color) -> Self {
        Self { content: Content::Blank, style: Style::erased(background) }
    }

    #[inline]
    pub fn is_blank(&self) -> bool {
        self.content == Content::Blank
    }

    /// Appends the cell's text for a terminal whose pen is `pen`.
    #[inline]
    pub fn write(&self, pen: &mut Style, out: &mut Vec<u8>) {
        if self.content.is_lone_mark() {
            // Any sequence keeps it from joining the character before it.
            pen.change_to(&Style::default(), out);
            out.extend_from_slice(b"\x1b[m");
        }
        pen.change_to(&self.style, out);
        self.content.write(out);
    }
}

/// A shell's prompt mark: the body of its OSC, and the column it came at. Or the column at which a tab ended,
/// or the row's script.
#[derive(Clone, Debug, PartialEq)]
pub struct Mark {
    pub col: usize,
    pub body: String,
}

impl Mark {
    /// The body of a tab's mark. Only a checkpoint writes it out, as an OSC of persist's own.
    pub const TAB: &str = "7691";

    #[inline]
    pub fn is_tab(&self) -> bool {
        self.body == Self::TAB
    }

    const SCRIPT: &str = "7692;";

    /// Carries the output that drew a row. Its controls are escaped with DEL, which no text has.
    pub fn of_script(output: &[u8]) -> Self {
        let escaped = String::from_utf8_lossy(output).replace('\x1b', "\x7f").replace('\x07', "\x7fa");
        Self { col: 0, body: Self::SCRIPT.to_owned() + &escaped }
    }

    pub fn is_script(&self) -> bool {
        Self::is_script_body(&self.body)
    }

    pub fn is_script_body(body: &str) -> bool {
        body.starts_with(Self::SCRIPT)
    }

    pub fn script(&self) -> Option<Vec<u8>> {
        Some(
            self.body
                .strip_prefix(Self::SCRIPT)?
                .replace("\x7fa", "\x07")
                .replace('\x7f', "\x1b")
                .into_bytes(),
        )
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row {
    /// One for each column. Those left out at the end are blank.
    pub cells: Vec<Cell>,
    /// Continues the row above it.
    pub wrapped: bool,
    /// In order of arrival and of column.
    pub marks: Vec<Mark>,
}

/// A stretch of a row.
pub enum Run<'a> {
    Mark(&'a str),
    Text(&'a Cell),
    Blanks(usize, Color),
}

impl Row {
    #[inline]
    pub fn background(&self, col: usize) -> Color {
        self.cells.get(col).map_or(Color::Default, |cell| cell.style.background)
    }

    #[inline]
    pub fn is_blank_at(&self, col: usize) -> bool {
        self.cells.get(col).is_none_or(Cell::is_blank)
    }

    /// The column after the last character or prompt mark.
    pub fn extent(&self) -> usize {
        let text = self.cells.iter().rposition(|cell| !cell.is_blank()).map_or(0, |col| col + 1);
        text.max(self.marks.iter().rfind(|mark| !mark.is_tab()).map_or(0, |mark| mark.col))
    }

    /// The row as a terminal has it.
    pub fn without_own_marks(mut self) -> Self {
        self.marks.retain(|mark| !mark.is_tab() && !mark.is_script());
        self
    }

    pub fn doubt(&self) -> Doubt {
        self.doubt_in(0..self.cells.len())
    }

    pub fn doubt_in(&self, columns: Range<usize>) -> Doubt {
        let cells = self.cells.iter().take(columns.end).skip(columns.start);
        cells.map(|cell| cell.content.doubt()).max().unwrap_or_default()
    }

    pub fn script(&self) -> Option<Vec<u8>> {
        self.marks.iter().find_map(Mark::script)
    }

    pub fn starts_wide(&self) -> bool {
        self.cells.get(1).is_some_and(|cell| cell.content == Content::Spacer)
    }

    /// Visits the columns before `end`, and all marks, from left to right.
    pub fn visit(&self, end: usize, mut visit: impl FnMut(usize, Run)) {
        let mut marks = self.marks.iter().peekable();
        let mut col = 0;
        while col < end {
            while let Some(mark) = marks.next_if(|mark| mark.col <= col) {
                visit(col, Run::Mark(&mark.body));
            }
            let mut length = 1;
            if self.is_blank_at(col) {
                let background = self.background(col);
                let limit = marks.peek().map_or(end, |mark| mark.col.min(end));
                let same = |&col: &usize| self.is_blank_at(col) && self.background(col) == background;
                length = (col..limit).take_while(same).count();
                visit(col, Run::Blanks(length, background));
            } else {
                length +=
                    usize::from(self.cells.get(col + 1).is_some_and(|cell| cell.content == Content::Spacer));
                visit(col, Run::Text(&self.cells[col]));
            }
            col += length;
        }
        marks.for_each(|mark| visit(end, Run::Mark(&mark.body)));
    }
}
