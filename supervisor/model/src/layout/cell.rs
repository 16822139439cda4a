//! How a window is divided among its panes, with a border of one column or row between neighbours.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Id;
use crate::{Fault, FaultKind, Size};

const MAX_DEPTH: usize = 500;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Axis {
    /// Widths, and cells that lie side by side.
    X,
    /// Heights, and cells that lie one above the other.
    Y,
}

impl Axis {
    pub const BOTH: [Self; 2] = [Self::X, Self::Y];

    pub fn other(self) -> Self {
        if self == Self::X { Self::Y } else { Self::X }
    }
}

/// In characters, from the window's top left corner.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Rect {
    pub left: u32,
    pub top: u32,
    pub width: u32,
    pub height: u32,
}

impl Rect {
    /// The nearest size that a pty can have.
    pub fn size(self) -> Size {
        let side = |length: u32| length.min(Size::MAX.into()) as u16;
        Size { cols: side(self.width), rows: side(self.height) }.clamped()
    }
}

/// A part of a window. It is written and stored as tmux writes a layout, since the wire limits nesting.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Cell {
    pub width: u32,
    pub height: u32,
    pub content: Content,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Content {
    Pane(Id),
    Split(Axis, Vec<Cell>),
}

impl Default for Cell {
    fn default() -> Self {
        Self::pane(0, Size::default())
    }
}

impl Cell {
    pub fn pane(pane: Id, size: Size) -> Self {
        Self { width: size.cols.into(), height: size.rows.into(), content: Content::Pane(pane) }
    }

    /// The cells one after the other, each stretched across the axis to match the largest. One stays as it is.
    pub fn joined(axis: Axis, mut cells: Vec<Self>) -> Self {
        if cells.len() == 1 {
            return cells.remove(0);
        }
        let across = cells.iter().map(|cell| cell.length(axis.other())).max().unwrap_or(1);
        cells.iter_mut().for_each(|cell| cell.resize(axis.other(), across));
        let along = cells.iter().map(|cell| cell.length(axis) + 1).sum::<u32>().saturating_sub(1);
        let (width, height) = if axis == Axis::X { (along, across) } else { (across, along) };
        Self { width, height, content: Content::Split(axis, cells) }
    }

    pub fn length(&self, axis: Axis) -> u32 {
        if axis == Axis::X { self.width } else { self.height }
    }

    pub fn length_mut(&mut self, axis: Axis) -> &mut u32 {
        if axis == Axis::X { &mut self.width } else { &mut self.height }
    }

    /// The shortest that it can be made.
    pub fn least(&self, axis: Axis) -> u32 {
        match &self.content {
            Content::Pane(_) => 1,
            Content::Split(along, cells) if *along == axis => {
                cells.iter().map(|cell| cell.least(axis) + 1).sum::<u32>() - 1
            }
            Content::Split(_, cells) => cells.iter().map(|cell| cell.least(axis)).max().unwrap_or(1),
        }
    }

    /// Comes as near to `length` as it can. Its parts give or take one character each, in turn.
    pub fn resize(&mut self, axis: Axis, length: u32) {
        let (length, mut now) = (length.max(self.least(axis)), self.length(axis));
        *self.length_mut(axis) = length;
        let Content::Split(along, cells) = &mut self.content else { return };
        if *along != axis {
            return cells.iter_mut().for_each(|cell| cell.resize(axis, length));
        }
        for at in (0..cells.len()).cycle() {
            let (cell, own) = (&cells[at], cells[at].length(axis));
            let wanted = match now.cmp(&length) {
                std::cmp::Ordering::Equal => break,
                std::cmp::Ordering::Less => own + 1,
                std::cmp::Ordering::Greater => (own - 1).max(cell.least(axis)),
            };
            cells[at].resize(axis, wanted);
            now = now + wanted - own;
        }
    }

    pub fn resize_to(&mut self, size: Size) {
        self.resize(Axis::X, size.cols.into());
        self.resize(Axis::Y, size.rows.into());
    }

    /// Gives a pane's room to the neighbour before it, or else the one after. The only pane stays.
    pub fn remove(&mut self, pane: Id) {
        let Content::Split(axis, cells) = &mut self.content else { return };
        let Some(at) = cells.iter().position(|cell| cell.content == Content::Pane(pane)) else {
            return cells.iter_mut().for_each(|cell| cell.remove(pane));
        };
        let freed = cells.remove(at).length(*axis) + 1;
        let heir = &mut cells[at.saturating_sub(1)];
        heir.resize(*axis, heir.length(*axis) + freed);
        if cells.len() == 1 {
            *self = cells.remove(0);
        }
    }

    /// Each pane with its room, from left to right and from top to bottom.
    pub fn rects(&self) -> Vec<(Id, Rect)> {
        let mut rects = Vec::new();
        self.collect(0, 0, &mut rects);
        rects
    }

    fn collect(&self, left: u32, top: u32, rects: &mut Vec<(Id, Rect)>) {
        if let Content::Pane(pane) = self.content {
            rects.push((pane, Rect { left, top, width: self.width, height: self.height }));
        }
        self.parts(left, top).for_each(|(cell, left, top)| cell.collect(left, top, rects));
    }

    /// The cells directly within this one, each with its corner.
    fn parts(&self, left: u32, top: u32) -> impl Iterator<Item = (&Self, u32, u32)> {
        let (axis, cells) = match &self.content {
            Content::Pane(_) => (Axis::X, &[][..]),
            Content::Split(axis, cells) => (*axis, &cells[..]),
        };
        cells.iter().scan(0, move |next, cell| {
            let offset = std::mem::replace(next, *next + cell.length(axis) + 1);
            Some(if axis == Axis::X { (cell, left + offset, top) } else { (cell, left, top + offset) })
        })
    }

    /// Puts another pane in the room of each, in the order of [`Self::rects`].
    pub fn replace_panes(&mut self, replace: &mut impl FnMut(Id) -> Id) {
        match &mut self.content {
            Content::Pane(pane) => *pane = replace(*pane),
            Content::Split(_, cells) => cells.iter_mut().for_each(|cell| cell.replace_panes(replace)),
        }
    }

    fn describe(&self, left: u32, top: u32) -> String {
        let parts: Vec<_> = self.parts(left, top).map(|(cell, left, top)| cell.describe(left, top)).collect();
        let content = match self.content {
            Content::Pane(pane) => format!(",{pane}"),
            Content::Split(Axis::X, _) => format!("{{{}}}", parts.join(",")),
            Content::Split(Axis::Y, _) => format!("[{}]", parts.join(",")),
        };
        format!("{}x{},{left},{top}{content}", self.width, self.height)
    }

    /// Takes one cell from the front of `text`. Its parts must fill it exactly.
    fn parse(text: &mut &str, depth: usize) -> Option<Self> {
        let side = |length: u32| (1..=u16::MAX.into()).contains(&length).then_some(length);
        let (width, height) = (side(number(text, "")?)?, side(number(text, "x")?)?);
        let _corner = (number(text, ",")?, number(text, ",")?);
        let (axis, mut separator, end) = match text.chars().next() {
            Some('{') => (Axis::X, '{', '}'),
            Some('[') => (Axis::Y, '[', ']'),
            _ => {
                // The id may be left out, and then the number is the next cell's width.
                let mut rest = *text;
                let pane =
                    number(&mut rest, ",").filter(|_| !rest.starts_with('x')).inspect(|_| *text = rest);
                return Some(Self { width, height, content: Content::Pane(pane.unwrap_or(0)) });
            }
        };
        let mut cells = Vec::new();
        while let Some(rest) = text.strip_prefix(separator).filter(|_| depth < MAX_DEPTH) {
            (*text, separator) = (rest, ',');
            cells.push(Self::parse(text, depth + 1)?);
        }
        *text = text.strip_prefix(end)?;
        let is_even =
            cells.windows(2).all(|pair| pair[0].length(axis.other()) == pair[1].length(axis.other()));
        let cell = Self::joined(axis, cells);
        // Old versions of tmux wrote a wrong size for the whole window.
        (is_even && (depth == 0 || (cell.width, cell.height) == (width, height))).then_some(cell)
    }
}

fn number(text: &mut &str, prefix: &str) -> Option<u32> {
    let rest = text.strip_prefix(prefix)?;
    let (digits, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
    digits.parse().ok().inspect(|_| *text = rest)
}

fn checksum(text: &str) -> u16 {
    text.bytes().fold(0, |sum: u16, byte| sum.rotate_right(1).wrapping_add(byte.into()))
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = self.describe(0, 0);
        write!(f, "{:04x},{text}", checksum(&text))
    }
}

impl FromStr for Cell {
    type Err = Fault;

    fn from_str(text: &str) -> Result<Self, Fault> {
        let parse = |(sum, mut rest): (&str, &str)| {
            let is_whole = u16::from_str_radix(sum, 16).ok()? == checksum(rest);
            Self::parse(&mut rest, 0).filter(|_| is_whole && rest.is_empty())
        };
        text.split_once(',').and_then(parse).ok_or_else(|| FaultKind::Invalid.because("invalid layout"))
    }
}

impl From<Cell> for String {
    fn from(cell: Cell) -> Self {
        cell.to_string()
    }
}

impl TryFrom<String> for Cell {
    type Error = Fault;

    fn try_from(text: String) -> Result<Self, Fault> {
        text.parse()
    }
}
