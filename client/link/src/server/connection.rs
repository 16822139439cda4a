//! The server's side of one connection.

use std::time::Instant;

use persist_model::{FaultKind, Result};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};

use crate::backlog::Backlog;
use crate::compression::Compressor;
use crate::frames::{Reader, Writer};
use crate::message::{Down, MAX_OUTPUT, Opening, Up};
use crate::pace::Pace;

/// A piece is shown only when all of it has arrived, so on a thin link it must be small.
pub const PIECE: usize = 4 << 10;

pub struct Connection {
    reader: Reader<OwnedReadHalf>,
    writer: Writer<OwnedWriteHalf>,
    compressor: Compressor,
    pace: Pace,
    has_told_status: bool,
}

impl Connection {
    pub async fn open(stream: UnixStream) -> Result<(Opening, Self)> {
        let (read, write) = stream.into_split();
        let (mut reader, writer) = (Reader::new(read), Writer::new(write));
        let opening = reader.next().await?;
        let (compressor, pace) = (Compressor::new(), Pace::new());
        Ok((opening, Self { reader, writer, compressor, pace, has_told_status: false }))
    }

    pub fn push(&mut self, message: &Down) {
        self.writer.push(message);
    }

    pub async fn finish(&mut self, message: &impl serde::Serialize) -> Result<()> {
        self.writer.send(message).await
    }

    /// Sends what the pace allows, and after the last of it the command's status. Returns whether it could take more.
    pub fn send_output(&mut self, output: &mut Backlog, status: Option<u8>) -> bool {
        while self.pace.has_room()
            && let Some(plain) = output.take(PIECE)
        {
            let piece = self.compressor.compress(&plain);
            self.pace.note_sent(output.sent(), plain.len(), piece.len(), Instant::now());
            self.push(&Down::Output(piece.into()));
        }
        if let Some(status) = status.filter(|_| !output.has_unsent() && !self.has_told_status) {
            self.has_told_status = true;
            self.push(&Down::Exited(status));
        }
        self.pace.has_room()
    }

    pub fn note_shown(&mut self, position: u64) {
        self.pace.note_shown(position, Instant::now());
    }

    /// Writes what is queued meanwhile.
    pub async fn next(&mut self) -> Result<Up> {
        if self.writer.queued() > 2 * MAX_OUTPUT {
            return Err(FaultKind::Disconnected.because("the client asks and does not read"));
        }
        // What the client said last is read even if it no longer listens.
        tokio::select! {
            biased;
            _ = self.writer.flush() => self.reader.next().await,
            message = self.reader.next() => message,
        }
    }
}
