//! A vt100 screen used as an array of cells. It never sees the program's output.
//!
//! It is given only what it does as xterm.js does: printing within a row, erasing, inserting, deleting and
//! scrolling, each at an absolute place. Its cells lack most attributes, so their foreground colour carries
//! an index into the style table.

use std::num::NonZeroU16;
use std::ops::Range;

use persist_history::params::push_csi;
use persist_history::row::Content;
use unicode_width::UnicodeWidthChar;

use crate::Size;

/// All that a vt100 cell can hold.
#[derive(Clone, Copy, Default)]
pub struct Slot {
    pub glyph: Glyph,
    pub index: u32,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Glyph {
    #[default]
    Blank,
    Char(char),
    /// The right half of a wide character.
    Spacer,
}

/// What vt100 is given in place of content that it would drop, measure differently or panic on (U+FE0F).
#[inline]
pub fn vt100_stand_in(content: &Content, columns: usize) -> Option<char> {
    match *content {
        Content::Char(ch) if ch != '\u{fffd}' && ch.width() == Some(columns) => None,
        _ => Some(if columns == 2 { '？' } else { '?' }),
    }
}

pub fn new_vt100(cols: usize, rows: usize) -> vt100::Parser {
    let positive = |count| NonZeroU16::new(count as u16).unwrap_or(NonZeroU16::MIN);
    vt100::Parser::new(positive(rows), positive(cols), 0)
}

pub struct Vt {
    parser: vt100::Parser,
    /// The index of the style that it is printing with.
    pen: u32,
    region: Range<usize>,
    /// Commands not yet given to it.
    commands: Vec<u8>,
}

impl Vt {
    pub fn new(size: Size) -> Self {
        let parser = new_vt100(size.cols.into(), size.rows.into());
        Self { parser, pen: 0, region: 0..size.rows.into(), commands: Vec::new() }
    }

    pub fn slot(&self, x: usize, y: usize) -> Slot {
        let Some(cell) = self.parser.screen().cell(y as u16, x as u16) else { return Slot::default() };
        if cell.is_wide_continuation() {
            return Slot { glyph: Glyph::Spacer, index: 0 };
        }
        let index = match cell.fgcolor() {
            vt100::Color::Rgb(high, middle, low) => u32::from_be_bytes([0, high, middle, low]),
            _ => 0,
        };
        Slot { glyph: cell.contents().chars().next().map_or(Glyph::Blank, Glyph::Char), index }
    }

    /// Overwrites the cells of a row for which there is a slot. They must cover both halves of any wide character.
    pub fn write(&mut self, y: usize, slots: &[Option<Slot>]) {
        let kind = |slot: &Option<Slot>| slot.map(|slot| (slot.index, slot.glyph == Glyph::Blank));
        let mut x = 0;
        for run in slots.chunk_by(|a, b| kind(a) == kind(b)) {
            if let Some((index, blank)) = kind(&run[0]) {
                self.select(index);
                self.go_to(x, y);
                if blank {
                    push_csi(&mut self.commands, &[run.len()], b'X');
                }
                for slot in run.iter().flatten() {
                    if let Glyph::Char(ch) = slot.glyph {
                        self.commands.extend_from_slice(ch.encode_utf8(&mut [0; 4]).as_bytes());
                    }
                }
                self.run();
            }
            x += run.len();
        }
    }

    pub fn insert(&mut self, x: usize, y: usize, count: usize) {
        self.edit(x, y, count, b'@');
    }

    pub fn delete(&mut self, x: usize, y: usize, count: usize) {
        self.edit(x, y, count, b'P');
    }

    pub fn scroll_up(&mut self, rows: &Range<usize>, count: usize) {
        self.scroll(rows, count, b'S');
    }

    pub fn scroll_down(&mut self, rows: &Range<usize>, count: usize) {
        self.scroll(rows, count, b'T');
    }

    fn scroll(&mut self, rows: &Range<usize>, count: usize, action: u8) {
        if count == rows.len() {
            // This also covers a region of one row, which vt100 does not have.
            self.select(0);
            return rows.clone().for_each(|y| self.edit(0, y, 2, b'K'));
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

    fn select(&mut self, index: u32) {
        if index != std::mem::replace(&mut self.pen, index) {
            match index.to_be_bytes().map(usize::from) {
                [0, 0, 0, 0] => push_csi(&mut self.commands, &[], b'm'),
                [_, high, middle, low] => push_csi(&mut self.commands, &[38, 2, high, middle, low], b'm'),
            }
        }
    }

    fn edit(&mut self, x: usize, y: usize, param: usize, action: u8) {
        self.go_to(x, y);
        push_csi(&mut self.commands, &[param], action);
        self.run();
    }

    fn go_to(&mut self, x: usize, y: usize) {
        if self.parser.screen().cursor_position() != (y as u16, x as u16) {
            push_csi(&mut self.commands, &[y + 1, x + 1], b'H');
        }
    }

    fn run(&mut self) {
        self.parser.process(&self.commands);
        self.commands.clear();
    }
}
