//! The holder's socket.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use persist_model::Result;
use persist_system::RuntimeDir;
use rustix::net::SocketFlags;
use serde::{Deserialize, Serialize};

use crate::fd::Fd;

#[derive(Serialize, Deserialize)]
pub struct Listener {
    socket: Fd,
    /// Keeps systemd-tmpfiles out of the folder.
    lock: Option<Fd>,
}

impl Listener {
    /// Makes the runtime folder too, in case it has been deleted.
    pub fn bind(runtime: &RuntimeDir, socket: &Path) -> Result<Self> {
        runtime.create()?;
        Ok(Self { socket: Fd::new(persist_wire::socket::bind(socket)?), lock: runtime.keep().map(Fd::new) })
    }

    pub fn accept(&self) -> io::Result<Option<Fd>> {
        match rustix::net::accept_with(&self.socket, SocketFlags::NONBLOCK | SocketFlags::CLOEXEC) {
            Err(rustix::io::Errno::AGAIN) => Ok(None),
            accepted => Ok(Some(Fd::new(accepted?))),
        }
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
