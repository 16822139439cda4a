//! How persist's processes exchange messages: frames and descriptors, over Unix sockets of one user.

mod call;
mod connection;
pub mod frame;
mod hello;
pub mod socket;

pub use call::{call_holder, call_supervisor};
pub use connection::{Connection, Listener};
pub use hello::Hello;
