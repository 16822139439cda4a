//! Dividing a window as tmux does: splitting, moving borders, and the preset layouts. No I/O.

use persist_model::layout::{Axis, Cell, Content, Id, Rect};

pub const PRESETS: [&str; 7] = [
    "even-horizontal",
    "even-vertical",
    "main-horizontal",
    "main-horizontal-mirrored",
    "main-vertical",
    "main-vertical-mirrored",
    "tiled",
];

#[derive(Clone, Copy)]
pub struct Split {
    pub axis: Axis,
    /// Of the new pane. Without one it gets half.
    pub length: Option<u32>,
    pub before: bool,
    /// It goes along the whole of the window's edge.
    pub full: bool,
}

fn contains(cell: &Cell, pane: Id) -> bool {
    match &cell.content {
        Content::Pane(own) => *own == pane,
        Content::Split(_, cells) => cells.iter().any(|cell| contains(cell, pane)),
    }
}

/// Puts `new` beside `pane`. `None` if there is no room.
pub fn split(cell: &mut Cell, pane: Id, new: Id, how: Split) -> Option<()> {
    let axis = how.axis;
    if let Content::Split(along, cells) = &mut cell.content
        && !how.full
    {
        let at = cells.iter().position(|cell| contains(cell, pane))?;
        let joins_row = *along == axis && cells[at].content == Content::Pane(pane);
        split(&mut cells[at], pane, new, how)?;
        if joins_row && let Content::Split(_, halves) = cells[at].content.clone() {
            cells.splice(at..=at, halves);
        }
        return Some(());
    }
    let whole = cell.length(axis);
    let most = whole.checked_sub(2).filter(|&most| most > 0)?;
    let second = match how.length {
        None => whole.div_ceil(2) - 1,
        Some(length) if how.before => (whole - 1).saturating_sub(length),
        Some(length) => length,
    };
    let second = second.clamp(1, most);
    let (kept, given) = if how.before { (second, whole - 1 - second) } else { (whole - 1 - second, second) };
    if kept < cell.least(axis) {
        return None;
    }
    scale(cell, axis, kept);
    let mut added = Cell { content: Content::Pane(new), ..*cell };
    *added.length_mut(axis) = given;
    let mut cells = match &cell.content {
        Content::Split(along, cells) if *along == axis => cells.clone(),
        _ => vec![cell.clone()],
    };
    cells.insert(if how.before { 0 } else { cells.len() }, added);
    *cell = Cell::joined(axis, cells);
    Some(())
}

/// Resizes a cell and keeps the proportions of its parts.
fn scale(cell: &mut Cell, axis: Axis, length: u32) {
    let before = std::mem::replace(cell.length_mut(axis), length);
    let Content::Split(along, cells) = &mut cell.content else { return };
    let mut left = length;
    for at in 0..cells.len() {
        let needed: u32 = cells[at + 1..].iter().map(|cell| cell.least(axis) + 1).sum();
        let share = match needed {
            _ if *along != axis => length,
            0 => left,
            _ => (cells[at].length(axis) * length / before).clamp(cells[at].least(axis), left - needed),
        };
        scale(&mut cells[at], axis, share);
        left = left.saturating_sub(share + 1);
    }
}

/// The innermost row along `axis` that has the pane, and where in that row it is.
fn row_of(cell: &mut Cell, pane: Id, axis: Axis) -> Option<(&mut Vec<Cell>, usize)> {
    let Content::Split(along, cells) = &mut cell.content else { return None };
    let at = cells.iter().position(|cell| contains(cell, pane))?;
    if row_of(&mut cells[at], pane, axis).is_some() {
        return row_of(&mut cells[at], pane, axis);
    }
    (*along == axis).then_some((cells, at))
}

/// Moves the border after a pane by `distance`, or the one before it if it is the last.
pub fn move_border(layout: &mut Cell, pane: Id, axis: Axis, distance: i64) {
    let Some((cells, at)) = row_of(layout, pane, axis) else { return };
    let at = at.min(cells.len() - 2);
    let (taker, givers): (usize, Vec<usize>) = match distance > 0 {
        true => (at, (at + 1..cells.len()).chain((0..at).rev()).collect()),
        false => (at + 1, (0..=at).rev().collect()),
    };
    let mut needed = distance.unsigned_abs().min(u32::MAX.into()) as u32;
    for giver in givers {
        let (had, has) = (cells[giver].length(axis), cells[taker].length(axis));
        cells[giver].resize(axis, had.saturating_sub(needed));
        let given = had - cells[giver].length(axis);
        cells[taker].resize(axis, has + given);
        needed -= given;
    }
}

pub fn resize_pane(layout: &mut Cell, pane: Id, axis: Axis, length: u32) {
    let Some((cells, at)) = row_of(layout, pane, axis) else { return };
    let growth = i64::from(length) - i64::from(cells[at].length(axis));
    let distance = if at + 1 == cells.len() { -growth } else { growth };
    move_border(layout, pane, axis, distance);
}

/// Evens out the innermost row around the pane that is uneven. Returns whether there was one.
pub fn spread(cell: &mut Cell, pane: Id, status: StatusLine) -> bool {
    let (whole, outer) = (cell.clone(), status);
    let Content::Split(axis, cells) = &mut cell.content else { return false };
    let Some(at) = cells.iter().position(|cell| contains(cell, pane)) else { return false };
    let status = if *axis == Axis::X { status } else { status.within(at, cells.len()) };
    if spread(&mut cells[at], pane, status) {
        return true;
    }
    let lengths =
        shares(whole.length(*axis), cells.len(), if *axis == Axis::Y { outer } else { StatusLine::None });
    if cells.iter().zip(&lengths).all(|(cell, &length)| cell.least(*axis) <= length)
        && lengths.iter().sum::<u32>() + cells.len() as u32 - 1 == whole.length(*axis)
    {
        cells.iter_mut().zip(lengths).for_each(|(cell, length)| cell.resize(*axis, length));
    }
    *cell != whole
}

/// The edge of a cell at which `pane-border-status` takes a row.
#[derive(Clone, Copy, PartialEq)]
pub enum StatusLine {
    None,
    Top,
    Bottom,
}

impl StatusLine {
    /// For the one at `at` of `count` cells above each other.
    fn within(self, at: usize, count: usize) -> Self {
        if (self == Self::Top && at == 0) || (self == Self::Bottom && at + 1 == count) {
            self
        } else {
            Self::None
        }
    }
}

/// Even lengths for `count` cells and their borders. The first ones get what is left over.
fn shares(whole: u32, count: usize, status: StatusLine) -> Vec<u32> {
    let room =
        (whole + 1).saturating_sub(count as u32 + u32::from(status != StatusLine::None)).max(count as u32);
    let share = |at: usize| {
        room / count as u32
            + u32::from((at as u32) < room % count as u32)
            + u32::from(status.within(at, count) != StatusLine::None)
    };
    (0..count).map(share).collect()
}

/// A window that is to get a preset layout.
pub struct Preset<'a> {
    pub panes: &'a [Id],
    pub room: &'a Cell,
    pub status: StatusLine,
}

impl Preset<'_> {
    fn cell(pane: Id, axis: Axis, along: u32, across: u32) -> Cell {
        let (width, height) = if axis == Axis::X { (along, across) } else { (across, along) };
        Cell { width, height, content: Content::Pane(pane) }
    }

    fn row(&self, panes: &[Id], axis: Axis, across: u32) -> Cell {
        let status = if axis == Axis::Y { self.status } else { StatusLine::None };
        let lengths = shares(self.room.length(axis), panes.len(), status);
        Cell::joined(
            axis,
            panes.iter().zip(lengths).map(|(&pane, along)| Self::cell(pane, axis, along, across)).collect(),
        )
    }

    pub fn even(&self, axis: Axis) -> Cell {
        self.row(self.panes, axis, self.room.length(axis.other()))
    }

    /// The first pane is `main` long, or as much longer as leaves `other` for the rest. An `other` of 0 is unset.
    pub fn main(&self, axis: Axis, main: u32, other: u32, mirrored: bool) -> Cell {
        let room = self.room.length(axis).saturating_sub(1).max(2);
        let main = if other > 0 { main.max(room.saturating_sub(other)) } else { main }.clamp(1, room - 1);
        let first = Self::cell(self.panes[0], axis, main, 1);
        let rest = self.row(&self.panes[1..], axis.other(), room - main);
        Cell::joined(axis, if mirrored { vec![rest, first] } else { vec![first, rest] })
    }

    /// A `most_columns` of 0 is no limit.
    pub fn tiled(&self, most_columns: usize) -> Cell {
        let (mut rows, mut columns) = (1, 1);
        while rows * columns < self.panes.len() {
            rows += 1;
            columns += usize::from(rows * columns < self.panes.len() && columns != most_columns);
        }
        let share = |whole: u32, count: usize| ((whole + 1) / count as u32).saturating_sub(1).max(1);
        let (width, height) = (share(self.room.width, columns), share(self.room.height, rows));
        let fill = |axis: Axis, mut cells: Vec<Cell>| {
            let used: u32 = cells.iter().rev().skip(1).map(|cell| cell.length(axis) + 1).sum();
            let rest = self.room.length(axis).saturating_sub(used);
            cells.last_mut().into_iter().for_each(|last| last.resize(axis, rest));
            Cell::joined(axis, cells)
        };
        let row = |panes: &[Id]| {
            fill(Axis::X, panes.iter().map(|&pane| Self::cell(pane, Axis::X, width, height)).collect())
        };
        fill(Axis::Y, self.panes.chunks(columns).map(row).collect())
    }
}

/// The panes that touch one side of `pane`, or the far edge of the window if it has no neighbour there.
pub fn neighbours(layout: &Cell, pane: Id, axis: Axis, forwards: bool) -> Vec<Id> {
    let span = |rect: Rect, axis| match axis {
        Axis::X => (rect.left, rect.left + rect.width + 1),
        Axis::Y => (rect.top, rect.top + rect.height + 1),
    };
    let (rects, whole) = (layout.rects(), layout.length(axis) + 1);
    let own = rects.iter().find(|(id, _)| *id == pane).map(|(_, rect)| *rect).unwrap_or_default();
    let touches = |&(id, rect): &(Id, Rect)| {
        let (first, second) = if forwards { (own, rect) } else { (rect, own) };
        let ((from, to), (own_from, own_to)) = (span(rect, axis.other()), span(own, axis.other()));
        id != pane
            && span(first, axis).1 % whole == span(second, axis).0
            && from < own_to
            && own_from + 1 < to
    };
    rects.iter().copied().filter(touches).map(|(id, _)| id).collect()
}
