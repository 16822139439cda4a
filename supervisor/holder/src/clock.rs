//! The time, for the session and for the loop.

use nix::time::ClockId;
use persist_model::Timestamp;
use persist_session::{Instant, Now};

pub fn instant() -> Instant {
    Instant(ClockId::CLOCK_MONOTONIC.now().expect("Linux has a monotonic clock").into())
}

pub fn now() -> Now {
    Now { instant: instant(), wall: Timestamp::now() }
}
