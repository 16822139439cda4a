//! The lines that a session has printed, and cursors into them. There is no emulator here, no I/O and no clock.
//!
//! A line is stored as a [`record`], and a [`LineBuffer`] keeps records in compressed blocks. [`History`] decides
//! which go to the scrollback and which to the log. [`Joiner`] makes records from rows of cells, and [`Layout`] breaks
//! them into rows of any width. [`Reader`] reads them as text from a [`Cursor`], which the [`Ledger`] corrects for
//! what has happened to the text since.

mod history;
mod lines;
pub mod params;
pub mod row;
mod seal;
pub mod style;
mod text;
mod times;
pub mod width;
mod width_table;

pub use history::{Archive, History, Index, Saved, Span, Visitor};
pub use lines::{Joiner, Layout, Limits, LineBuffer, Tail, record};
pub use seal::{RestoreError, seal, unseal};
pub use text::{
    Cursor, Format, KeepEnd, KeepStart, Ledger, Line, Live, ParseCursorError, Prefix, Reader, Spacing, Text,
    TextPosition,
};
pub use times::Times;
