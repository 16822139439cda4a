//! The pipe through which a shell's hooks report its exports. Among them are secrets, so they cannot go to a file, nor
//! over the pty, whose bytes reach every viewer.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use persist_session::Exports;
use rustix::fs::{CWD, Mode, OFlags};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use crate::fd::Fd;
use crate::pty::read_some;

#[derive(Default, Serialize, Deserialize)]
pub struct ExportPipe {
    pipe: Option<Fd>,
    exports: Exports,
}

impl ExportPipe {
    pub fn new(folder: &Path, exports: Exports) -> Self {
        let mut this = Self { pipe: None, exports };
        this.reopen(folder);
        this
    }

    /// Makes the pipe if it is missing. Without one, the hooks report nothing.
    pub fn reopen(&mut self, folder: &Path) {
        let open = || {
            persist_system::private_dir(folder).map_err(io::Error::other)?;
            let path = folder.join("exports.pipe");
            rustix::fs::mkfifoat(CWD, &path, Mode::RUSR | Mode::WUSR)
                .or_else(|error| if error == Errno::EXIST { Ok(()) } else { Err(error) })?;
            // As a writer too, so that the pipe does not end whenever the shell closes it.
            io::Result::Ok(rustix::fs::open(
                path,
                OFlags::RDWR | OFlags::NONBLOCK | OFlags::CLOEXEC,
                Mode::empty(),
            )?)
        };
        self.pipe = open()
            .inspect_err(|error| tracing::warn!("cannot follow the shell's exports: {error}"))
            .ok()
            .map(Fd::new);
    }

    pub fn fd(&self) -> Option<BorrowedFd<'_>> {
        self.pipe.as_ref().map(Fd::as_fd)
    }

    pub fn read(&mut self, buffer: &mut [u8]) {
        let length = self.pipe.as_ref().and_then(|pipe| read_some(pipe, buffer).ok());
        self.exports.feed(&buffer[..length.unwrap_or(0)]);
    }

    pub fn exports(&mut self) -> &mut Exports {
        &mut self.exports
    }
}
