//! The size of a terminal.

use serde::{Deserialize, Serialize};

/// Columns and rows, each from 1 to [`Size::MAX`]. A terminal clamps what is outside that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    pub cols: u16,
    pub rows: u16,
}

impl Size {
    pub const MAX: u16 = 1000;

    pub(crate) fn clamped(self) -> Self {
        Self { cols: self.cols.clamp(1, Self::MAX), rows: self.rows.clamp(1, Self::MAX) }
    }
}
