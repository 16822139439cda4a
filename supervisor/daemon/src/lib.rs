//! The supervisor: the registry of sessions, their checkpoints and the event log.
//!
//! It is the only process that opens the store, and no terminal's bytes pass through it. It can die or be
//! replaced at any moment: the next one reads the store, and links to the holders that are still there.

mod adoption;
mod control;
mod event_log;
mod holders;
mod launcher;
mod post;
mod queries;
mod registry;
mod requests;
mod service;
mod store;
mod tabs;

pub use service::serve;
pub use store::ENVIRONMENT;
