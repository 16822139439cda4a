//! The history as numbered lines of text.

mod cursor;
mod ledger;
mod line;
mod page;
mod reader;

pub use cursor::{Cursor, ParseCursorError, TextPosition};
pub use ledger::Ledger;
pub use line::{Format, Line, Prefix, Spacing};
pub use page::{KeepEnd, KeepStart};
pub use reader::{Live, Reader, Text};
