//! The one error type. It crosses the wire, so it is a kind to branch on and a sentence to show.

use std::fmt;

use serde::{Deserialize, Serialize};

pub type Result<T, E = Fault> = std::result::Result<T, E>;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    pub kind: FaultKind,
    /// The cause and the next step, for a person.
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FaultKind {
    NotFound,
    Exists,
    /// The session is not running, or ended during the request.
    Ended,
    Busy,
    Timeout,
    /// This host, or this peer's version, cannot do it.
    Unsupported,
    Invalid,
    /// The peer is not there, or went away.
    Disconnected,
    #[serde(other)]
    Failed,
}

impl FaultKind {
    pub fn because(self, message: impl Into<String>) -> Fault {
        Fault { kind: self, message: message.into() }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Fault {}

/// Turns any error into a [`Fault`] that says what was being done.
pub trait Context<T> {
    fn context(self, doing: impl fmt::Display) -> Result<T>;
}

impl<T, E: fmt::Display> Context<T> for Result<T, E> {
    fn context(self, doing: impl fmt::Display) -> Result<T> {
        self.map_err(|error| FaultKind::Failed.because(format!("{doing}: {error}")))
    }
}
