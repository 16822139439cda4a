//! The holder: one process per session, which owns its pty and serves its clients.
//!
//! Every decision is in `persist_session`. This crate is the loop around it (`event_loop`), the descriptors that the
//! loop polls, and the work that may block, which runs on short-lived threads (`jobs`).

mod agents;
mod channel;
mod client;
mod clock;
mod connections;
mod event_loop;
pub mod exec_helper;
pub mod exec_shell;
mod export_pipe;
mod fd;
mod finished;
mod forwarded_sockets;
mod hooks;
mod jobs;
mod launch;
mod line_settings;
mod listener;
mod log_files;
mod notifier;
mod poll;
mod probe;
mod process_scope;
mod program;
mod pty;
mod restore_script;
mod runner;
mod signals;
mod startup;
mod supervisor;
mod suspension;
mod terminal_file;
mod upgrade;
mod usage_meter;

pub use startup::{hold, rehearse};
