//! When the holder points the session's links at the sockets of the newest terminal, and tells the shell of that terminal.

use persist_model::Variables;
use serde::{Deserialize, Serialize};

/// One request at a time, so that none pile up behind a file system that hangs.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct SocketForwarding {
    due: bool,
    in_flight: bool,
    /// Those of the terminal that the shell follows, or followed last.
    #[serde(default)]
    variables: Option<Variables>,
}

impl SocketForwarding {
    pub fn variables(&self) -> Option<&Variables> {
        self.variables.as_ref()
    }

    /// Returns whether they are new.
    pub fn set_variables(&mut self, variables: Option<Variables>) -> bool {
        std::mem::replace(&mut self.variables, variables) != self.variables
    }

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
