//! The lines that a session has printed, and cursors into them. There is no emulator here, no I/O and no clock.
//!
//! A line is stored as a [`record`], and [`History`] keeps records in compressed blocks. [`Joiner`] makes records
//! from rows of cells, and [`Layout`] breaks them into rows of any width. [`Reader`] reads them as text from a
//! [`Cursor`], which the [`Ledger`] corrects for what has happened to the text since.

mod lines;
pub mod params;
pub mod row;
mod seal;
pub mod style;
mod text;
pub mod width;
mod width_table;

pub use lines::{History, Joiner, Layout, Limits, Tail, record};
pub use seal::{RestoreError, seal, unseal};
pub use text::{Cursor, KeepEnd, KeepStart, Ledger, Line, ParseCursorError, Reader, Text, TextPosition};
