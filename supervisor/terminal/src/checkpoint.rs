//! The stored form of a terminal.
//!
//! The state and each block are sealed alike: a version byte, LZ4 data, and a CRC-32 of both. The state
//! is MessagePack with named fields. Its screens and modes are the bytes that repaint them, so the
//! emulator can change without changing the format.

use serde::{Deserialize, Serialize};

use crate::Size;
use crate::history::Tail;
use crate::text::{Ledger, Place};
use crate::window::Window;

const VERSION: u8 = 1;

/// What has changed in a terminal, ready to be stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    /// Replaces the state of the checkpoint before.
    pub state: Vec<u8>,
    /// Blocks with a lower number are to be deleted.
    pub first_block: u64,
    /// New blocks of history, by number. A block never changes.
    pub blocks: Vec<(u64, Vec<u8>)>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RestoreError {
    #[error("the saved screen is damaged")]
    Damaged,
    #[error("the saved screen has format {0}, from a newer persist; upgrade to read it")]
    Newer(u8),
}

#[derive(Serialize, Deserialize)]
pub struct State {
    pub size: Size,
    #[serde(with = "serde_bytes")]
    pub paint: Vec<u8>,
    pub window: Window,
    pub tail: Tail,
    pub ledger: Ledger,
    pub frontier: Place,
    #[serde(default)]
    pub relayouts: u64,
}

impl State {
    pub fn encode(&self) -> Vec<u8> {
        seal(&rmp_serde::to_vec_named(self).expect("the state is plain data"))
    }

    pub fn decode(stored: &[u8]) -> Result<Self, RestoreError> {
        rmp_serde::from_slice(&unseal(stored)?).map_err(|_| RestoreError::Damaged)
    }
}

pub fn seal(contents: &[u8]) -> Vec<u8> {
    let packed = lz4_flex::block::compress_prepend_size(contents);
    let mut stored = Vec::with_capacity(packed.len() + 5);
    stored.push(VERSION);
    stored.extend_from_slice(&packed);
    stored.extend_from_slice(&crc32fast::hash(&stored).to_le_bytes());
    stored
}

pub fn unseal(stored: &[u8]) -> Result<Vec<u8>, RestoreError> {
    let (body, checksum) = stored.split_last_chunk().ok_or(RestoreError::Damaged)?;
    match body {
        _ if crc32fast::hash(body).to_le_bytes() != *checksum => Err(RestoreError::Damaged),
        [VERSION, packed @ ..] => {
            lz4_flex::block::decompress_size_prepended(packed).map_err(|_| RestoreError::Damaged)
        }
        [version, ..] => Err(RestoreError::Newer(*version)),
        [] => Err(RestoreError::Damaged),
    }
}
