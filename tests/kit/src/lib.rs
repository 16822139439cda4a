//! What the end-to-end tests stand on. It knows persist only as a user does: by its command line.
//!
//! - [`Instance`] is a persist of its own in a scratch folder, with the direct launcher.
//! - [`host`] has real Debian systems, in a container or under qemu, reached over ssh.
//! - [`agents`] has what the real agent CLIs need to run offline.
//! - [`network`] has instances in network namespaces of their own, with a relay between them.
//! - [`Persist`] runs the `persist` command in either place.
//! - [`Terminal`] is a person's terminal: a pty and an emulator.
//!
//! Everything here panics when it fails, showing what it saw, and every wait has a deadline.

pub mod agents;
pub mod host;
mod instance;
mod mark;
pub mod network;
mod persist;
pub mod process;
mod run;
mod terminal;
mod wait;

pub use instance::Instance;
pub use mark::{MARKS, find_stored, print_mark};
pub use persist::Persist;
pub use run::{Outcome, Run};
pub use terminal::{Terminal, pty};
pub use wait::{PATIENCE, eventually, eventually_some};

/// Bash's prompt, in an [`Instance`] and on the test hosts.
pub const PROMPT: &str = "test>";

/// The default detach key, Ctrl-\.
pub const DETACH: &str = "\x1c";

/// Asserts that a text contains each of some others.
#[macro_export]
macro_rules! assert_contains {
    ($text:expr, $($part:expr),+ $(,)?) => {{
        let text = &$text;
        for part in [$(&$part[..]),+] {
            assert!(text.contains(part), "{part:?} is not in:\n{text}");
        }
    }};
}
