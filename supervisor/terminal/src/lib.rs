//! What a session has printed: its screen, its history, and how to paint them again.
//!
//! Bytes go through `parser` to `emulator`, which follows xterm.js and keeps its cells in vt100
//! (`grid`). Rows that scroll off become lines in `history`; `flood` takes plain lines there directly.
//! `paint` turns the state back into bytes, `text` reads it, and `checkpoint` stores it.
//! There is no I/O here, and no clock.

mod charset;
mod checkpoint;
mod effect;
mod emulator;
mod flood;
mod grid;
mod history;
mod modes;
mod paint;
mod params;
mod parser;
mod row;
mod screen;
mod size;
mod style;
mod terminal;
mod text;
mod width;
mod width_table;
mod window;

pub use checkpoint::{Checkpoint, RestoreError};
pub use effect::Effect;
pub use history::Limits;
pub use modes::Modes;
pub use paint::{RESET, Viewport, notice};
pub use size::Size;
pub use terminal::Terminal;
pub use text::{Cursor, ParseCursorError, Select, Text};
