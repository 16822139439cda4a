//! The one error type. It crosses the wire, so it is a kind to branch on and a sentence to show.

use std::error::Error;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub type Result<T, E = Fault> = std::result::Result<T, E>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Fault {
    pub kind: FaultKind,
    /// The cause and the next step, for a person.
    pub message: String,
    /// The error behind it, which `message` already describes. It does not cross the wire.
    #[serde(skip)]
    source: Option<Arc<dyn Error + Send + Sync>>,
}

impl Fault {
    pub fn caused_by(self, source: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self { source: Some(source.into().into()), ..self }
    }

    /// The nearest error of type `E` behind this one, for a caller that branches on it.
    pub fn cause_of_type<E: Error + 'static>(&self) -> Option<&E> {
        std::iter::successors(self.source(), |&error| error.source()).find_map(|error| error.downcast_ref())
    }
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
        Fault { kind: self, message: message.into(), source: None }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// The source is left out, since its debug form may quote the data that it failed on.
impl fmt::Debug for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.kind, self.message)
    }
}

impl PartialEq for Fault {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind && self.message == other.message
    }
}

impl Eq for Fault {}

impl Error for Fault {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.source.as_deref().map(|source| source as _)
    }
}

/// Turns any error into a [`Fault`] that says what was being done, and keeps the error as its source.
///
/// A fault keeps its kind. Any other error is `Failed`: a missing file, say, is not a missing session.
pub trait Context<T> {
    fn context(self, doing: impl fmt::Display) -> Result<T>;
}

impl<T, E: Into<Box<dyn Error + Send + Sync>>> Context<T> for Result<T, E> {
    fn context(self, doing: impl fmt::Display) -> Result<T> {
        self.map_err(|error| {
            let error = error.into();
            let kind = error.downcast_ref::<Fault>().map_or(FaultKind::Failed, |fault| fault.kind);
            kind.because(format!("{doing}: {error}")).caused_by(error)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::io;

    use super::*;

    #[test]
    fn context_keeps_the_kind_and_the_source() {
        let busy = FaultKind::Busy.because("try later").caused_by(io::Error::from(io::ErrorKind::WouldBlock));
        let fault = Err::<(), _>(busy).context("cannot lock").unwrap_err();
        assert_eq!(fault, FaultKind::Busy.because("cannot lock: try later"));
        assert_eq!(fault.cause_of_type::<io::Error>().map(io::Error::kind), Some(io::ErrorKind::WouldBlock));
    }
}
