//! The master side of a session's pseudo-terminal.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use persist_protocol::{Context, Result, Size};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::{Mode, OFlags};
use rustix::termios::{self, InputModes, LocalModes, OptionalActions, Winsize};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

pub struct Pty {
    master: AsyncFd<OwnedFd>,
    path: PathBuf,
}

impl Pty {
    /// A new pty, and its slave side.
    pub fn open(size: Size) -> Result<(Self, OwnedFd)> {
        let doing = "cannot open a pseudo-terminal";
        let wanted = portable_pty::PtySize { cols: size.cols, rows: size.rows, ..Default::default() };
        let pair = portable_pty::native_pty_system().openpty(wanted).context(doing)?;
        // Not the crate's writer, which types a newline and end-of-file when it is dropped.
        let raw = pair.master.as_raw_fd().ok_or("no descriptor").context(doing)?;
        #[allow(unsafe_code)]
        // SAFETY: `pair` keeps the descriptor open for as long as it is borrowed.
        let master = unsafe { BorrowedFd::borrow_raw(raw) }.try_clone_to_owned().context(doing)?;
        let pty = Self::from_master(master).context(doing)?;
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let slave = rustix::fs::open(&pty.path, flags, Mode::empty()).context(doing)?;
        let mut modes = termios::tcgetattr(&slave).context(doing)?;
        modes.input_modes |= InputModes::IUTF8;
        termios::tcsetattr(&slave, OptionalActions::Now, &modes).context(doing)?;
        Ok((pty, slave))
    }

    pub fn from_master(master: OwnedFd) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&master, true)?;
        let path = rustix::pty::ptsname(&master, Vec::new())?.to_string_lossy().into_owned().into();
        Ok(Self { master: persist_system::readable(master)?, path })
    }

    /// The slave's path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub async fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        self.master.async_io(Interest::READABLE, |_| self.try_read(buffer)).await
    }

    pub fn try_read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(rustix::io::read(&self.master, buffer)?)
    }

    pub fn resize(&self, size: Size) {
        _ = termios::tcsetwinsize(
            self,
            Winsize { ws_col: size.cols, ws_row: size.rows, ws_xpixel: 0, ws_ypixel: 0 },
        );
    }

    /// The foreground process group.
    pub fn foreground(&self) -> Option<u32> {
        termios::tcgetpgrp(self).ok().map(|group| group.as_raw_pid() as u32)
    }

    fn has(&self, mode: LocalModes) -> bool {
        termios::tcgetattr(self).is_ok_and(|modes| modes.local_modes.contains(mode))
    }

    /// Whether the kernel collects input into lines, rather than a program reading each key.
    pub fn is_line_buffered(&self) -> bool {
        self.has(LocalModes::ICANON)
    }

    pub fn echoes(&self) -> bool {
        self.has(LocalModes::ECHO)
    }
}

impl AsFd for Pty {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.master.as_fd()
    }
}

/// For either side of a pty. Asking also makes the kernel deliver what it has been putting off.
pub fn has_unread(side: impl AsFd) -> bool {
    let ready = rustix::event::poll(&mut [PollFd::new(&side, PollFlags::IN)], Some(&Timespec::default()));
    ready.is_ok_and(|ready| ready > 0)
}

/// Writes what fits without blocking, and returns how much that was.
pub fn write_some(fd: impl AsFd, bytes: &[u8]) -> io::Result<usize> {
    match rustix::io::write(fd, bytes) {
        Err(rustix::io::Errno::AGAIN | rustix::io::Errno::INTR) => Ok(0),
        written => Ok(written?),
    }
}

/// Waits for room to write. Reset it when a burst is over: while it is in use, each keystroke wakes us once more.
#[derive(Default)]
pub struct Room(Option<AsyncFd<OwnedFd>>);

impl Room {
    /// The caller must then write until it is done or the descriptor is full, since only a change wakes this again.
    pub async fn wait(&mut self, fd: impl AsFd) -> io::Result<()> {
        let copy = match &self.0 {
            Some(copy) => copy,
            None => self.0.insert(persist_system::writable(fd.as_fd().try_clone_to_owned()?)?),
        };
        let mut ready = copy.writable().await?;
        if ready.ready().is_write_closed() {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        ready.clear_ready();
        Ok(())
    }
}
