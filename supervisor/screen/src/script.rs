//! The output that drew a row, kept where the cells cannot say what another terminal would have made of it.
//!
//! Text that only flows from left to right can be printed again from its cells, and takes whatever room the terminal
//! gives it. But after a character of disputed width, a jump to a column lands on other text than it does here. A
//! program that takes 👩‍💻 for two columns goes on in the third, and prints over what is the second half of it in our
//! cells. So from the first such edit on, the row keeps its edits, and a repaint makes them again.

use persist_history::params::push_csi;
use persist_history::row::{Cell, Content, Row};
use persist_history::style::Style;
use serde::{Deserialize, Serialize};

use crate::emulator::Emulator;
use crate::parser::{Parser, Token};
use crate::{Limits, Size};

/// After this many bytes of edits, a script begins again from the row's cells.
const MAX_EDITS: usize = 2048;

/// It is played on an empty row, from the first column and with the default pen.
#[derive(Clone)]
pub struct Script {
    bytes: Vec<u8>,
    limit: usize,
    /// The pen and the column that it ends with.
    pub pen: Style,
    pub x: usize,
    /// It ends by printing a character.
    pub has_just_printed: bool,
}

/// What a checkpoint keeps of a screen beside the bytes that paint it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedScripts {
    pub rows: Vec<(usize, serde_bytes::ByteBuf)>,
    /// Of the row that has just scrolled off.
    pub above: Option<serde_bytes::ByteBuf>,
    /// Of the cursor, and of the saved one.
    pub follows_text: (bool, bool),
}

impl Script {
    /// `bytes` paint the row as it is, and leave this pen and column.
    pub fn new(bytes: Vec<u8>, pen: Style, x: usize) -> Self {
        Self { limit: bytes.len() + MAX_EDITS, bytes, pen, x, has_just_printed: false }
    }

    /// Accepts `bytes` only if they do nothing but draw `row`. So an edit that no script records, or a change of
    /// size, only makes the repaint fall back on the cells.
    pub fn verified(bytes: Vec<u8>, row: &Row, cols: usize) -> Option<Self> {
        let mut model = Emulator::new(Size { cols: cols as u16, rows: 2 }, Limits::ZERO, 0);
        let (mut parser, mut at) = (Parser::default(), 0);
        while let Some((token, span)) = parser.next(&bytes, &mut at) {
            let is_drawing = match &token {
                Token::Ascii(_) | Token::Boxes(_) | Token::Char(_) => true,
                Token::Csi(csi) => csi.prefix.is_none() && b"@CDGKPXmq".contains(&csi.action),
                Token::Osc(body) => body.starts_with("8;"),
                _ => false,
            };
            is_drawing.then(|| model.perform(token, span))?;
        }
        let Emulator { screen, pen, just_printed, .. } = model;
        (parser.is_idle() && screen.y == 0 && screen.grid.row(0).cells == row.cells)
            .then(|| Self { has_just_printed: just_printed, ..Self::new(bytes, pen, screen.x) })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn is_full(&self) -> bool {
        self.bytes.len() > self.limit
    }

    /// Moves by a distance if the cursor `follows_text`, and else to the column.
    pub fn go_to(&mut self, x: usize, follows_text: bool, cols: usize) {
        if follows_text {
            step(self.x, x, cols, &mut self.bytes);
        } else {
            push_csi(&mut self.bytes, &[x + 1], b'G');
        }
        self.x = x;
    }

    /// `text` takes `columns`, one for each character.
    pub fn print_narrow(&mut self, text: &[u8], style: &Style, columns: usize) {
        self.pen.change_to(style, &mut self.bytes);
        self.bytes.extend_from_slice(text);
        self.x += columns;
    }

    pub fn print(&mut self, content: &Content, style: &Style, columns: usize) {
        let cell = Cell { content: content.clone(), style: style.clone() };
        cell.write(&mut self.pen, &mut self.bytes);
        self.x += columns;
    }

    /// Adds to the character that was just printed.
    pub fn combine(&mut self, mark: char) {
        Content::Char(mark).write(&mut self.bytes);
    }

    /// A control sequence that erases, inserts or deletes at the cursor.
    pub fn edit(&mut self, parameter: usize, action: u8, style: &Style) {
        self.pen.change_to(style, &mut self.bytes);
        push_csi(&mut self.bytes, &[parameter], action);
    }

    /// Adds another script, which prints over the row from its first column.
    pub fn overprint(&mut self, other: Self) {
        self.go_to(0, false, 0);
        self.pen.change_to(&Style::default(), &mut self.bytes);
        self.bytes.extend(other.bytes);
        (self.pen, self.x) = (other.pen, other.x);
    }
}

/// Moves along a row by a distance, which is right whatever room the text before the cursor has taken.
pub fn step(from: usize, to: usize, cols: usize, out: &mut Vec<u8>) {
    // While a wrap is pending, moves count from the last column.
    let start = from.min(cols - 1);
    match to.min(cols - 1) {
        _ if from == to => {}
        to if to == start && from == cols => push_csi(out, &[cols], b'G'),
        to if to == start => {}
        to => push_csi(out, &[to.abs_diff(start)], if to < start { b'D' } else { b'C' }),
    }
}
