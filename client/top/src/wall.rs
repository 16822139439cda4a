//! How several screens share the view.

use std::ops::Range;

use persist_client::layout::{PaneInfo, WindowInfo};
use ratatui::layout::Constraint::Fill;
use ratatui::layout::{Layout, Rect, Size};

/// Sessions that do not fit in tiles of this size are on other pages.
const SMALLEST_TILE: Size = Size::new(40, 7);
/// The columns for each row of a usual screen.
const ASPECT: usize = 4;

pub struct Wall {
    area: Rect,
    count: usize,
    columns: usize,
    rows: usize,
}

impl Wall {
    /// Chooses the grid whose tiles hold the largest screens of the usual shape.
    pub fn new(area: Rect, count: usize) -> Self {
        let most = |room: u16, least: u16| usize::from(room / least).max(1);
        let (most_columns, most_rows) =
            (most(area.width, SMALLEST_TILE.width), most(area.height, SMALLEST_TILE.height));
        let grids = (1..=most_columns).map(|columns| (columns, count.div_ceil(columns).max(1)));
        let scale = |&(columns, rows): &(usize, usize)| {
            (usize::from(area.width) / columns).min(ASPECT * usize::from(area.height) / rows)
        };
        let best = grids.filter(|&(_, rows)| rows <= most_rows).rev().max_by_key(scale);
        let (columns, rows) = best.unwrap_or((most_columns, most_rows));
        Self { area, count, columns, rows }
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The sessions that are on show with the one at `position`.
    pub fn page(&self, position: usize) -> Range<usize> {
        let size = self.columns * self.rows;
        let first = position / size * size;
        first..self.count.min(first + size)
    }

    pub fn tiles(&self) -> Vec<Rect> {
        let rows = Layout::vertical(vec![Fill(1); self.rows]).split(self.area);
        rows.iter()
            .flat_map(|&row| Layout::horizontal(vec![Fill(1); self.columns]).split(row).to_vec())
            .collect()
    }
}

/// A pane's share of `area`, which stands for the whole of its tmux window. It includes the borders after the pane.
pub fn pane_tile(area: Rect, window: &WindowInfo, pane: &PaneInfo) -> Rect {
    let scale = |at: u32, whole: u32, room: u16| (at * u32::from(room) / (whole + 1)).min(room.into()) as u16;
    let (x, y) = (|at| scale(at, window.width, area.width), |at| scale(at, window.height, area.height));
    let (left, top) = (x(pane.left), y(pane.top));
    Rect::new(
        area.x + left,
        area.y + top,
        x(pane.left + pane.width + 1) - left,
        y(pane.top + pane.height + 1) - top,
    )
}
