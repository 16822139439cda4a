//! Frames: a four-byte big-endian length, then MessagePack with named fields.

use std::io;

use persist_model::{Context, FaultKind, Message, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Room for a checkpoint of the largest history that can be configured.
pub const MAX_FRAME: usize = 256 << 20;
const HEADER: usize = 4;
/// A longer message is measured first, and then encoded again.
const USUAL_ROOM: usize = 1 << 20;

/// The body of a frame. Stored records are encoded the same way.
pub fn to_bytes(value: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec_named(value).expect("protocol types always serialize")
}

pub fn from_bytes<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let mut reader = rmp_serde::Deserializer::from_read_ref(bytes);
    reader.set_max_depth(32);
    // The decoder's own message may quote the data, which may be a secret.
    T::deserialize(&mut reader).map_err(|_| FaultKind::Invalid.because("malformed message"))
}

pub(crate) fn message_from<T: Message>(body: &[u8]) -> T {
    from_bytes(body).ok().filter(T::is_understood).unwrap_or(T::UNKNOWN)
}

/// For a file: the body, and then its CRC-32.
pub fn to_checked_bytes(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = to_bytes(value);
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

/// Also takes a body that nothing follows, as the files of the first release are.
pub fn from_checked_bytes<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    match bytes.split_last_chunk() {
        Some((body, sum)) if crc32fast::hash(body) == u32::from_le_bytes(*sum) => from_bytes(body),
        _ if from_bytes::<T>(&bytes[..bytes.len().saturating_sub(1)]).is_err() => from_bytes(bytes),
        _ => Err(FaultKind::Invalid.because("wrong checksum")),
    }
}

pub fn encode(message: &impl Serialize) -> Result<Vec<u8>> {
    let write = |frame, room| {
        let mut draft = Draft { frame, length: 0, room };
        rmp_serde::encode::write_named(&mut draft, message).context("cannot encode a message").map(|()| draft)
    };
    let Draft { mut frame, length, room } = write(vec![0; HEADER], USUAL_ROOM)?;
    // A buffer that grew by doubling would leave behind as much again as a checkpoint takes.
    if length > room {
        frame.truncate(HEADER);
        frame.reserve_exact(within(length, MAX_FRAME)?);
        frame = write(frame, length)?.frame;
    }
    frame[..HEADER].copy_from_slice(&(length as u32).to_be_bytes());
    Ok(frame)
}

/// Counts all that is written to it, and keeps it while there is room.
struct Draft {
    frame: Vec<u8>,
    length: usize,
    room: usize,
}

impl io::Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.length += bytes.len();
        if self.length <= self.room {
            self.frame.extend_from_slice(bytes);
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn within(length: usize, limit: usize) -> Result<usize> {
    if length > limit {
        return Err(
            FaultKind::Invalid.because(format!("a message of {length} bytes is over the limit of {limit}"))
        );
    }
    Ok(length)
}

/// Cuts a byte stream into messages. It holds only bytes that really arrived, whatever a header claims.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Decoder {
    #[serde(with = "serde_bytes")]
    buffer: Vec<u8>,
}

impl Decoder {
    pub fn push(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    /// The next message, if all of it is here. A frame longer than `limit` is refused at its header.
    pub fn next<T: DeserializeOwned>(&mut self, limit: usize) -> Result<Option<T>> {
        self.next_with(limit, from_bytes)?.transpose()
    }

    /// Like [`Self::next`], but a frame that cannot be understood is `T::UNKNOWN`, and the stream goes on.
    pub fn next_or_unknown<T: Message>(&mut self, limit: usize) -> Result<Option<T>> {
        self.next_with(limit, message_from)
    }

    pub(crate) fn next_with<T>(
        &mut self,
        limit: usize,
        decode: impl FnOnce(&[u8]) -> T,
    ) -> Result<Option<T>> {
        let Some((header, rest)) = self.buffer.split_first_chunk::<HEADER>() else { return Ok(None) };
        let length = within(u32::from_be_bytes(*header) as usize, limit)?;
        let Some((body, rest)) = rest.split_at_checked(length) else { return Ok(None) };
        let message = decode(body);
        // A fresh buffer, so that one big frame does not stay resident.
        self.buffer = rest.to_vec();
        Ok(Some(message))
    }
}
