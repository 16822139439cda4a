//! The wire, and what older and newer versions make of it.

mod framing;
mod frozen;
mod samples;
mod unknown;
