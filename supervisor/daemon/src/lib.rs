//! The supervisor: the registry of sessions, their checkpoints and the event log.
//!
//! It is the only process that opens the store, and no terminal's bytes pass through it. It can die or be
//! replaced at any moment: the next one reads the store, and links to the holders that are still there.
//!
//! Each session has one task, in `session`, and only that task changes it. Everything else reads what the task
//! publishes in the registry, or sends it a message.

mod adoption;
mod backend;
mod event_log;
mod executable;
mod heartbeat;
mod holder;
mod inbox;
mod layouts;
mod logs;
mod machines;
mod notifier;
mod registry;
mod requests;
mod service;
mod services;
mod session;
mod sessions;
mod singleton;
mod store;
mod summaries;
mod tabs;
mod takeover;
#[cfg(test)]
mod testing;
mod trace;

pub use service::serve;
pub use store::ENVIRONMENT;
pub use store::foreign::mend;
