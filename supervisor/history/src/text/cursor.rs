//! A position in a session's text that a reader can come back to.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A line's number, and a byte offset in its plain text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TextPosition {
    pub line: u64,
    pub offset: usize,
}

impl TextPosition {
    pub fn start_of(line: u64) -> Self {
        Self { line, offset: 0 }
    }
}

/// A position in the session's text. Its string form is opaque, and needs no quoting in a shell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Cursor {
    /// Tells the terminal that issued it from those that it was restored from.
    pub(super) epoch: u64,
    /// How many edits of the text had been noted by then.
    pub(super) revision: u64,
    pub(crate) position: TextPosition,
    /// The checksum of the line up to the position.
    pub(super) checksum: u32,
}

impl Cursor {
    /// Before everything, in any session.
    pub const START: Self =
        Self { epoch: 0, revision: 0, position: TextPosition { line: 0, offset: 0 }, checksum: 0 };

    /// Where the cursor was when it was issued.
    pub fn position(self) -> TextPosition {
        self.position
    }

    /// Blanks at its end are not in the checksum, so that stays right.
    pub fn moved_back_over_blanks(mut self, count: usize) -> Self {
        self.position.offset = self.position.offset.saturating_sub(count);
        self
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { epoch, revision, position: TextPosition { line, offset }, checksum } = self;
        if *self == Self::START {
            return f.write_str("0");
        }
        write!(f, "{epoch:x}-{revision:x}-{line:x}-{offset:x}-{checksum:x}")
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("not a cursor: use 0 for the start, or the cursor that an earlier read returned")]
pub struct ParseCursorError;

impl FromStr for Cursor {
    type Err = ParseCursorError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let fields: Result<Vec<_>, _> = text.split('-').map(|field| u64::from_str_radix(field, 16)).collect();
        let narrow = |field| u32::try_from(field).map_err(|_| ParseCursorError);
        match fields.as_deref() {
            Ok([0]) => Ok(Self::START),
            Ok(&[epoch, revision, line, offset, checksum]) => {
                let position = TextPosition { line, offset: narrow(offset)? as usize };
                Ok(Self { epoch, revision, position, checksum: narrow(checksum)? })
            }
            _ => Err(ParseCursorError),
        }
    }
}

impl From<Cursor> for String {
    fn from(cursor: Cursor) -> Self {
        cursor.to_string()
    }
}

impl TryFrom<String> for Cursor {
    type Error = ParseCursorError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}
