//! The library behind every front end: the command line, MCP, the tmux emulation and the web page.
//!
//! A [`Client`] finds or starts the supervisor, asks it about sessions, and talks to their holders directly. The
//! types in [`info`] are the JSON that users see, and so a public contract.
//!
//! Front ends depend on this crate and on `persist-model`, and on nothing lower.

pub mod agent_setup;
pub mod agents;
mod attach;
mod attention;
mod client;
mod commands;
pub mod conversation;
mod drive;
pub mod editor;
mod events;
mod folders;
pub mod host;
pub mod info;
pub mod layout;
pub mod log;
mod machines;
pub mod notifications;
mod open;
mod optional_unit;
pub mod os;
pub mod pairing;
pub mod phrase;
pub mod project;
mod quoting;
mod read;
mod reconnect;
pub mod remote;
pub mod search;
mod sessions;
mod setup;
mod switch;
mod tap;
mod tmux_link;
mod wait;
mod workspace;

pub use attach::AttachOutcome;
pub use attention::Attention;
pub use client::{Client, View};
pub use drive::RunOptions;
pub use events::EventStream;
pub use folders::Folders;
pub use open::{OpenOptions, Opened, Rerun};
pub use optional_unit::OptionalUnit;
pub use persist_config::{Config, quantity};
pub use persist_link as link;
pub use persist_wire::Backoff;
pub use quoting::command_line;
pub use read::{DEFAULT_LINES, DEFAULT_MAX_BYTES, Format};
pub use sessions::Snapshot;
pub use switch::OwnTerminal;
pub use tmux_link::is_offered_pane;
pub use wait::Condition;
pub use workspace::workspace_of;
