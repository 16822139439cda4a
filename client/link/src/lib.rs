//! A link: a command on another machine's pty, which outlives each connection to it.
//!
//! Its `server` keeps the pty and the output that has not been acknowledged, and its [`Client`] keeps such input. Both
//! count bytes, so a new connection goes on exactly where the last one ended. A connection is any pair of pipes to
//! `persist link` on that machine, which is the `bridge` to the server's socket. Front ends reach this crate through
//! the library.

mod backlog;
pub mod bridge;
mod client;
mod compression;
pub mod frames;
mod message;
mod mirror;
mod pace;
pub mod server;
mod sockets;

pub use client::{Client, News};
pub use message::Start;
pub use mirror::Mirror;
pub use sockets::{Sockets, tell_of_session};
