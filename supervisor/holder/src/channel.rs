//! A connection that never blocks, and whose state can go into a snapshot.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use persist_model::{Message, Result};
use persist_wire::frame::{self, Decoder};
use persist_wire::socket;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::fd::Fd;

/// How many reads one connection gets before the others have their turn.
const READS: usize = 64;

#[derive(Serialize, Deserialize)]
pub struct Channel {
    socket: Fd,
    decoder: Decoder,
    received_fds: Vec<Fd>,
    #[serde(with = "serde_bytes")]
    unsent: Vec<u8>,
    /// How much of `unsent` has in fact gone.
    sent: usize,
    unsent_fd: Option<Fd>,
}

impl Channel {
    pub fn new(socket: Fd, decoder: Decoder) -> Self {
        Self { socket, decoder, received_fds: Vec::new(), unsent: Vec::new(), sent: 0, unsent_fd: None }
    }

    /// Reads what has arrived. An error means that nothing more will.
    pub fn fill(&mut self) -> io::Result<()> {
        for _ in 0..READS {
            let mut fds = Vec::new();
            match socket::receive(&self.socket, &mut self.decoder, &mut fds) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                received => received?,
            }
            if !fds.is_empty() {
                self.received_fds = fds.into_iter().map(Fd::new).collect();
            }
        }
        Ok(())
    }

    pub fn next<T: DeserializeOwned>(&mut self, limit: usize) -> Result<Option<T>> {
        self.decoder.next(limit)
    }

    pub fn next_or_unknown<T: Message>(&mut self, limit: usize) -> Result<Option<T>> {
        self.decoder.next_or_unknown(limit)
    }

    pub fn take_fds(&mut self) -> Option<[Fd; 2]> {
        std::mem::take(&mut self.received_fds).try_into().ok()
    }

    pub fn queue(&mut self, message: &impl Serialize, fd: Option<Fd>) -> Result<()> {
        let frame = frame::encode(message)?;
        if self.unsent.is_empty() {
            self.unsent = frame;
        } else {
            self.unsent.extend(frame);
        }
        self.unsent_fd = fd.or(self.unsent_fd.take());
        Ok(())
    }

    pub fn has_unsent(&self) -> bool {
        !self.unsent.is_empty()
    }

    /// Sends what fits.
    pub fn flush(&mut self) -> io::Result<()> {
        while self.sent < self.unsent.len() {
            let fd = self.unsent_fd.as_ref().map(Fd::as_fd);
            match socket::send(&self.socket, &self.unsent[self.sent..], fd.as_slice()) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(()),
                sent => self.sent += sent?,
            }
            self.unsent_fd = None;
        }
        (self.unsent, self.sent) = (Vec::new(), 0);
        Ok(())
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
