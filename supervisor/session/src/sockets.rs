//! When the holder points the session's links at the sockets of the newest terminal.

use serde::{Deserialize, Serialize};

/// One request at a time, so that none pile up behind a file system that hangs.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct SocketForwarding {
    due: bool,
    in_flight: bool,
}

impl SocketForwarding {
    /// Returns whether it will be done at once, so that input can afford to wait for it.
    pub fn request(&mut self) -> bool {
        self.due = true;
        !self.in_flight
    }

    pub fn poll_begin(&mut self) -> bool {
        let begins = self.due && !self.in_flight;
        if begins {
            (self.due, self.in_flight) = (false, true);
        }
        begins
    }

    /// Returns whether the links are now up to date.
    pub fn finish(&mut self) -> bool {
        self.in_flight = false;
        !self.due
    }
}
