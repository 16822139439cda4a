//! The first frame in each direction.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use persist_model::{FaultKind, Result};
use serde::{Deserialize, Serialize};

static LOG: Mutex<Option<String>> = Mutex::new(None);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hello {
    /// The range of protocol versions that the sender speaks.
    pub min: u32,
    pub max: u32,
    /// The sender's release.
    pub version: String,
    /// The log filter that the peer is to take on. This is how `PERSIST_LOG` reaches daemons that systemd starts,
    /// and those that are already running.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log: Option<String>,
}

impl Hello {
    /// The longest frame that is accepted from a peer that has not said hello yet.
    pub const MAX_BYTES: usize = 4096;
    /// How long either side waits for the other's hello.
    pub const TIMEOUT: Duration = Duration::from_secs(10);

    pub fn ours() -> Self {
        let log = LOG.lock().unwrap_or_else(PoisonError::into_inner).clone();
        Self { min: 1, max: 1, version: env!("CARGO_PKG_VERSION").to_owned(), log }
    }

    /// Puts `filter` in every later hello of this process.
    pub fn ask_for_log(filter: &str) {
        *LOG.lock().unwrap_or_else(PoisonError::into_inner) = Some(filter.to_owned());
    }

    /// Refuses a peer that shares no protocol version with us.
    pub fn check(&self) -> Result<()> {
        let ours = Self::ours();
        if self.min > ours.max || self.max < ours.min {
            return Err(FaultKind::Unsupported.because(format!(
                "persist {} cannot talk to persistd {}; use the matching persist",
                ours.version, self.version
            )));
        }
        Ok(())
    }
}
