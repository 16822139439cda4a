//! What persist asks of Linux and systemd: processes, cgroups, units, logind and the journal.
//!
//! Nothing here knows how a session behaves. The holder, the supervisor and the client all use it.

pub mod blocked;
mod bus;
pub mod cgroup;
pub mod daemon;
mod group;
pub mod inherit;
pub mod log;
mod login;
mod logind;
mod manager;
pub mod memory;
mod paths;
mod private_socket;
pub mod process;
mod reactor;
mod service_state;
mod shared_daemon;
mod stop_order;
pub mod tty;
mod unit_files;

pub use group::Group;
pub use logind::Logind;
pub use manager::Manager;
pub use paths::{Paths, RuntimeDir, private_dir, write_private};
pub use reactor::{Stream, block_on, readable};
pub use service_state::ServiceState;
pub use unit_files::{GATEWAY_UNIT, UnitFiles, WEB_UNIT};

/// Every process of a session inherits this variable, which holds the session's id.
pub const SESSION_ID_VAR: &str = "PERSIST_SESSION_ID";
/// The session's name when it was launched.
pub const SESSION_VAR: &str = "PERSIST_SESSION";
