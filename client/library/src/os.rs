//! What front ends need of the system for their own process, terminal and files. Nothing here reaches a session.

use persist_model::SessionId;
pub use persist_screen::RESET as TERMINAL_RESET;
pub use persist_system::daemon::beside_us;
pub use persist_system::inherit::{current_dir, shell, usable_dir};
pub use persist_system::process::{connecting_sockets, descendants, shell_status, signal};
pub use persist_system::tty::{modes as terminal_modes, window as terminal_window};
pub use persist_system::{Stream, block_on, private_dir, readable, write_private};
pub use persist_wire::socket::{bind as listen_at, connect as connect_to};

/// The session that this process runs in, if it does.
pub fn own_session() -> Option<SessionId> {
    std::env::var(persist_system::SESSION_ID_VAR).ok()?.parse().ok()
}
