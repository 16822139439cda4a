//! Notifications: telling a phone, or a command, when a session wants its user.
//!
//! The supervisor runs [`serve`] as a process of its own while they are on, so no server can delay it. That follows
//! the events, which `watcher` makes notices of. Each channel has an `outbox` for those, and `message` words the ones
//! that are still true when their turn comes.

mod buttons;
mod command;
mod message;
mod ntfy;
mod outbox;
mod service;
mod watcher;

pub use ntfy::{new_phone, send_test};
pub use service::serve;

/// 122 random bits, as 32 hexadecimal digits.
fn secret() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}
