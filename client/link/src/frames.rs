//! The wire's frames on any byte stream. Every wait here may be cancelled, and loses nothing.

use std::collections::VecDeque;

use persist_model::{FaultKind, Result};
use persist_wire::frame::{self, Decoder};
use persist_wire::socket::disconnected;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

/// The most data that one frame carries.
pub const CHUNK: usize = 32 << 10;
/// Room for a command line.
const MAX_FRAME: usize = 2 << 20;

pub struct Reader<R> {
    stream: R,
    decoder: Decoder,
    buffer: Box<[u8]>,
}

impl<R: AsyncRead + Unpin> Reader<R> {
    pub fn new(stream: R) -> Self {
        Self { stream, decoder: Decoder::default(), buffer: vec![0; CHUNK].into() }
    }

    /// The end of the stream is [`FaultKind::Disconnected`].
    pub async fn next<T: DeserializeOwned>(&mut self) -> Result<T> {
        loop {
            if let Some(message) = self.decoder.next(MAX_FRAME)? {
                return Ok(message);
            }
            let length = self.fill().await?;
            self.decoder.push(&self.buffer[..length]);
        }
    }

    /// Adds what comes before `mark` to `skipped`. The frames begin after the mark.
    pub async fn skip_past(&mut self, mark: &[u8], skipped: &mut Vec<u8>) -> Result<()> {
        while skipped.len() < MAX_FRAME {
            let length = self.fill().await?;
            skipped.extend(&self.buffer[..length]);
            if let Some(at) = memchr::memmem::find(skipped, mark) {
                self.decoder.push(&skipped[at + mark.len()..]);
                skipped.truncate(at);
                return Ok(());
            }
        }
        Err(FaultKind::Invalid.because("the other machine's login does not stop printing"))
    }

    async fn fill(&mut self) -> Result<usize> {
        match self.stream.read(&mut self.buffer).await.map_err(disconnected)? {
            0 => Err(FaultKind::Disconnected.because("the connection has ended")),
            length => Ok(length),
        }
    }
}

pub struct Writer<W> {
    stream: W,
    queue: VecDeque<u8>,
}

impl<W: AsyncWrite + Unpin> Writer<W> {
    pub fn new(stream: W) -> Self {
        Self { stream, queue: VecDeque::new() }
    }

    pub fn push(&mut self, message: &impl Serialize) {
        self.queue.extend(frame::encode(message).expect("our messages are far below the limit"));
    }

    pub fn queued(&self) -> usize {
        self.queue.len()
    }

    pub async fn flush(&mut self) -> Result<()> {
        while !self.queue.is_empty() {
            let length = self.stream.write(self.queue.as_slices().0).await.map_err(disconnected)?;
            self.queue.drain(..length);
        }
        self.stream.flush().await.map_err(disconnected)
    }

    pub async fn send(&mut self, message: &impl Serialize) -> Result<()> {
        self.push(message);
        self.flush().await
    }

    pub fn into_inner(self) -> W {
        self.stream
    }
}
