//! A session's terminal: persist's own emulator, and how to paint its state again.
//!
//! Bytes go through `parser` to `emulator`, which follows xterm.js and keeps its cells in `grid`. Rows that
//! scroll off become lines in the history (`persist_history`); `flood` takes plain lines there directly.
//! `paint` turns the state back into bytes, `text` reads it, and `checkpoint` stores it.
//! There is no I/O here, and no clock.

mod charset;
mod checkpoint;
mod effect;
mod emulator;
mod flood;
mod grid;
mod modes;
mod paint;
mod parser;
mod profile;
mod program_status;
mod screen;
mod script;
mod terminal;
mod text;
mod window;

pub use effect::Effect;
pub use modes::Modes;
pub use paint::{RESET, Repaint, Viewport, notice};
pub use persist_history::{Cursor, Format, Limits, RestoreError, Spacing, Text};
pub use persist_model::Size;
pub use program_status::StatusRecords;
pub use terminal::Terminal;
pub use text::Select;
