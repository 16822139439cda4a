//! One session as a state machine, with no I/O and no clock.
//!
//! The holder gives [`Session::handle`] each [`Input`] with the time, carries out the [`Effect`]s from
//! [`Session::poll_effect`], writes the bytes that wait for the pty and the viewers, and comes back at
//! [`Session::next_deadline`] at the latest. A [`Snapshot`] carries all of it into another binary.

mod checkpoint;
mod console;
mod io;
mod lifecycle;
mod logger;
mod relay;
mod reports;
mod requests;
mod restart_policy;
mod runs;
mod session;
mod shell;
mod sockets;
mod status;
mod time;
mod viewers;

pub use console::AgentErrand;
pub use io::{ClientId, Effect, HostState, Input, Launched, Notice, Probe, Resumption};
pub use logger::LogWrite;
pub use runs::Recovered;
pub use session::{Restored, Session, Snapshot};
pub use shell::exports::{Export, Exports, SavedExports};
pub use time::{Instant, Now};
