//! The task that owns one session.
//!
//! `owner` reads the mailbox and carries out commands, one at a time. While a command waits, `tracker` goes on
//! following the session's holder, whose reports `link` carries. The decisions are in `lifecycle` and `rules`, which
//! do no I/O and read no clock.

mod lifecycle;
mod link;
mod message;
mod owner;
mod rules;
mod tracker;

pub use message::{Claim, Command, Mailbox};
pub use owner::start;
pub use rules::may_be_prunable;
