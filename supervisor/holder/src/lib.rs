//! The holder: one process per session, which owns its pty, screen and history and serves its clients.
//!
//! It runs on one thread, and sets no timer while nothing happens. [`session::Session`] is its state, and the
//! tasks around it are thin: `lifecycle` runs the program, `pump` moves bytes, `viewer` and `requests` serve
//! clients, `upkeep` notices changes and `reporter` tells the supervisor. The decisions are in modules with no
//! I/O: `outbox`, `keyboard`, `nonce`, `commands` and `policy`.

mod commands;
mod drive;
mod enclosure;
mod ending;
mod keyboard;
pub mod launcher;
mod lifecycle;
mod line_editor;
mod links;
mod nonce;
mod outbox;
mod policy;
mod program;
mod pty;
mod pump;
mod reporter;
mod requests;
mod session;
mod shell;
mod startup;
mod untouched;
mod upkeep;
mod viewer;
mod viewers;
mod watcher;

pub use lifecycle::hold;
