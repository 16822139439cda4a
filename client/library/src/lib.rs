//! The library behind every front end: the command line, MCP, the tmux emulation and the web page.
//!
//! A [`Client`] finds or starts the supervisor, asks it about sessions, and talks to their holders directly. The
//! types in [`info`] are the JSON that users see, and so a public contract.

mod attach;
mod client;
mod drive;
mod editor;
mod events;
pub mod info;
pub mod phrase;
pub mod project;
mod read;
pub mod remote;
mod sessions;
mod setup;
mod wait;
mod workspace;

pub use attach::Farewell;
pub use client::{Client, View};
pub use drive::{RunOptions, command_line};
pub use events::EventStream;
pub use read::{DEFAULT_LINES, DEFAULT_MAX_BYTES, Format};
pub use sessions::Snapshot;
pub use wait::Condition;
pub use workspace::workspace_of;
