//! What persist's processes agree on: names, stored records and messages. Nothing here does I/O.
//!
//! Holders outlive upgrades and records outlive everything, so the types here only ever grow. A new field has a
//! default, and no name is reused. A variant that a reader does not know is handled in one of three ways:
//!
//! - In a request, a response or a control, it makes the whole [`Message`] unknown.
//! - In what is stored, it is kept as it came: see [`UnknownName`] and [`UnknownValue`].
//! - Where the reader must go on (`Cause`, `DetachReason`, `FaultKind`), it is the variant that assumes least.

mod agent;
mod checkpoint;
mod environment;
mod event;
mod fault;
pub mod holder;
mod key;
pub mod layout;
mod name;
mod os_text;
mod record;
mod secrets;
mod spec;
pub mod supervisor;
mod terminal_vars;
mod time;
mod unknown;

pub use agent::{Agent, AgentReport, AgentRun, AgentState, Conversation, Origin, ProgramStatus};
pub use checkpoint::{Block, CUT_SHORT, Checkpoint, CommandRecord};
pub use environment::Environment;
pub use event::{Event, EventKind, WaitReason};
pub use fault::{Context, Fault, FaultKind, Result};
pub use key::{Key, KeyCode, KeyModes};
pub use name::{Host, SessionId, SessionName};
pub use os_text::OsText;
pub use record::{
    Exit, HOLDER_KILLED, HOLDER_LOST, HolderAddress, Launcher, NamedProcess, Record, State, Status,
    Survivors, UnknownState,
};
pub use secrets::{Secrets, looks_secret};
pub use spec::{History, Launch, Limits, Restart, Rlimit, Size, Spec, TerminalSettings};
pub use terminal_vars::{
    Variables, editor_script_folders, follows_terminal, is_restorable, names_outer_terminal,
};
pub use time::Timestamp;
pub use unknown::{Message, UnknownName, UnknownValue};
