//! The master side of a session's pseudo-terminal.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use persist_model::{Context, Result, Size, TerminalSettings};
use persist_system::tty;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::{Mode, OFlags};
use rustix::process::{Signal, kill_process_group};
use rustix::termios::{self, InputModes, LocalModes, OptionalActions, Winsize};
use serde::{Deserialize, Serialize};

use crate::fd::Fd;

#[derive(Serialize, Deserialize)]
pub struct Pty {
    master: Fd,
    path: PathBuf,
}

impl Pty {
    /// A new pty, and its slave side.
    pub fn open(size: Size, like: Option<&TerminalSettings>) -> Result<(Self, OwnedFd)> {
        let doing = "cannot open a pseudo-terminal";
        let wanted = portable_pty::PtySize { cols: size.cols, rows: size.rows, ..Default::default() };
        let pair = portable_pty::native_pty_system().openpty(wanted).context(doing)?;
        // Not the crate's writer, which types a newline and end-of-file when it is dropped.
        let raw = pair.master.as_raw_fd().ok_or("no descriptor").context(doing)?;
        #[allow(unsafe_code)]
        // SAFETY: `pair` keeps the descriptor open for as long as it is borrowed.
        let master = unsafe { BorrowedFd::borrow_raw(raw) }.try_clone_to_owned().context(doing)?;
        let pty = Self::from_master(Fd::new(master)).context(doing)?;
        let slave = pty.open_slave().context(doing)?;
        let mut modes = termios::tcgetattr(&slave).context(doing)?;
        modes.input_modes |= InputModes::IUTF8;
        termios::tcsetattr(&slave, OptionalActions::Now, &modes).context(doing)?;
        if let Some((fresh, like)) = tty::settings(&slave).zip(like) {
            tty::follow(&slave, &fresh, like).context(doing)?;
        }
        pty.resize(size, pixels(size, like));
        Ok((pty, slave))
    }

    pub fn from_master(master: Fd) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&master, true)?;
        let path = rustix::pty::ptsname(&master, Vec::new())?.to_string_lossy().into_owned().into();
        Ok(Self { master, path })
    }

    pub fn try_clone(&self) -> io::Result<Self> {
        Ok(Self { master: self.master.try_clone()?, path: self.path.clone() })
    }

    pub fn open_slave(&self) -> io::Result<OwnedFd> {
        Ok(rustix::fs::open(&self.path, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?)
    }

    /// The slave's path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn resize(&self, size: Size, [ws_xpixel, ws_ypixel]: [u16; 2]) {
        let size = Winsize { ws_col: size.cols, ws_row: size.rows, ws_xpixel, ws_ypixel };
        if let Err(error) = termios::tcsetwinsize(self, size) {
            tracing::debug!("cannot resize the pty: {error}");
        }
    }

    /// The kernel sends SIGWINCH only if the size changes.
    pub fn ask_redraw(&self) {
        if let Err(error) =
            termios::tcgetpgrp(self).and_then(|group| kill_process_group(group, Signal::WINCH))
        {
            tracing::debug!("cannot ask the program to redraw: {error}");
        }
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

/// The width and height of a pty of `size` that is like a terminal, or like none.
pub fn pixels(size: Size, like: Option<&TerminalSettings>) -> [u16; 2] {
    let [width, height] = Size::CELL_PIXELS;
    like.map_or([size.cols.saturating_mul(width), size.rows.saturating_mul(height)], |like| {
        like.pixels_of(size)
    })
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

/// Reads what is there without blocking, and returns how much that was. The end of the input is an error.
pub fn read_some(fd: impl AsFd, buffer: &mut [u8]) -> io::Result<usize> {
    match rustix::io::read(fd, buffer) {
        Err(rustix::io::Errno::AGAIN | rustix::io::Errno::INTR) => Ok(0),
        Ok(0) => Err(io::ErrorKind::UnexpectedEof.into()),
        read => Ok(read?),
    }
}
