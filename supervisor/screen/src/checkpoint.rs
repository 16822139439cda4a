//! The stored form of a terminal.
//!
//! The state is MessagePack with named fields, sealed like a block of history. Its screens and modes are the
//! bytes that repaint them, so the emulator can change without changing the format. A new field needs a default.

use persist_history::{Index, Ledger, RestoreError, Tail, TextPosition, seal, unseal};
use serde::{Deserialize, Serialize};

use crate::Size;
use crate::profile::Profile;
use crate::script::SavedScripts;
use crate::window::Window;

#[derive(Serialize, Deserialize)]
pub struct State {
    pub size: Size,
    #[serde(with = "serde_bytes")]
    pub paint: Vec<u8>,
    pub window: Window,
    /// The newest lines of the log.
    pub tail: Tail,
    /// Format 1 has none.
    #[serde(default)]
    pub index: Option<Index>,
    /// Counts the session's checkpoints, so that the later of two is known.
    #[serde(default)]
    pub sequence: u64,
    pub ledger: Ledger,
    pub frontier: TextPosition,
    #[serde(default)]
    pub relayouts: u64,
    #[serde(default)]
    pub scripts: Vec<SavedScripts>,
    #[serde(default)]
    pub profile: Profile,
    /// Of the screen on show.
    #[serde(default)]
    pub has_images: bool,
}

impl State {
    pub fn encode(&self) -> Vec<u8> {
        seal(&rmp_serde::to_vec_named(self).expect("the state is plain data"))
    }

    pub fn decode(stored: &[u8]) -> Result<Self, RestoreError> {
        rmp_serde::from_slice(&unseal(stored)?).map_err(|_| RestoreError::Damaged)
    }
}
