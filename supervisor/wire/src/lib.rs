//! How persist's processes exchange messages: frames and descriptors, over Unix sockets of one user.

mod backoff;
mod call;
mod connection;
pub mod frame;
mod hello;
pub mod socket;

pub use backoff::Backoff;
pub use call::{Answer, call_holder, call_supervisor, call_supervisor_for, variant_name};
pub use connection::{Connection, Listener};
pub use hello::Hello;
