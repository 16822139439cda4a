//! A session's terminal and commands, put together from its checkpoint and its log, and read or searched.
//!
//! A holder reads its live terminal and a client a copy of it, or an ended session's checkpoint, so all read alike.

mod limits;
mod migrate;
mod read;
mod restore;
mod search;

pub use limits::{apply_limits, needs_log_to_paint, scrollback_limits};
pub use migrate::move_to_log;
pub use read::{Query, command_in};
pub use restore::Transcript;
pub use search::{Found, NumberedLine, Pattern, Search};
