//! One run of a session's program: its process and its pty.

use std::os::fd::{AsFd, BorrowedFd};

use persist_model::Exit;
use persist_system::process::Process;
use rustix::process::{Pid, PidfdFlags, WaitId, WaitIdOptions, WaitOptions};
use serde::{Deserialize, Serialize};

use crate::fd::Fd;
use crate::pty::{Pty, read_some};

/// We hold the slave, so that the pty stays open while the program has closed its own copies.
#[derive(Serialize, Deserialize)]
enum Parentage {
    Child {
        slave: Fd,
    },
    /// A holder that crashed started it, so we cannot learn its exit status. Old kernels have no pidfd, and
    /// there the pty's closing has to tell us that it has ended.
    Recovered {
        pidfd: Option<Fd>,
        slave: Option<Fd>,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Program {
    pid: u32,
    pty: Pty,
    parentage: Parentage,
    is_pty_closed: bool,
    has_exited: bool,
}

impl Program {
    pub fn child(pid: u32, pty: Pty, slave: Fd) -> Self {
        Self { pid, pty, parentage: Parentage::Child { slave }, is_pty_closed: false, has_exited: false }
    }

    pub fn recovered(pid: u32, pty: Pty) -> Self {
        let pidfd = watch(pid).ok();
        let slave = pidfd.as_ref().and_then(|_| pty.open_slave().ok()).map(Fd::new);
        let parentage = Parentage::Recovered { pidfd, slave };
        Self { pid, pty, parentage, is_pty_closed: false, has_exited: false }
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    pub fn pty(&self) -> &Pty {
        &self.pty
    }

    /// The pty, unless there is nothing more to read from it.
    pub fn open_pty(&self) -> Option<BorrowedFd<'_>> {
        (!self.is_pty_closed).then(|| self.pty.as_fd())
    }

    /// Becomes readable when a recovered program ends.
    pub fn pidfd(&self) -> Option<BorrowedFd<'_>> {
        let Parentage::Recovered { pidfd, .. } = &self.parentage else { return None };
        pidfd.as_ref().filter(|_| !self.has_exited).map(Fd::as_fd)
    }

    pub fn has_exited(&self) -> bool {
        self.has_exited
    }

    /// Returns how much was read, which is 0 if there is nothing now.
    pub fn read(&mut self, buffer: &mut [u8]) -> usize {
        read_some(&self.pty, buffer).inspect_err(|_| self.is_pty_closed = true).unwrap_or(0)
    }

    /// Whether a signal has stopped it since the last call. Only a parent is told.
    pub fn take_stop(&self) -> bool {
        let wait =
            |pid| rustix::process::waitid(WaitId::Pid(pid), WaitIdOptions::STOPPED | WaitIdOptions::NOHANG);
        matches!(Pid::from_raw(self.pid as i32).map(wait), Some(Ok(Some(_))))
    }

    /// How it ended, the first time that this finds that it has. `reaped` are children of ours that have ended.
    pub fn take_exit(&mut self, reaped: &[(u32, Exit)]) -> Option<Exit> {
        let exit = match self.parentage {
            _ if self.has_exited => None,
            Parentage::Child { .. } => reaped.iter().find(|(pid, _)| *pid == self.pid).map(|(_, exit)| *exit),
            Parentage::Recovered { .. } => {
                (self.is_pty_closed || Process::find(self.pid).is_none()).then(Exit::default)
            }
        };
        self.has_exited |= exit.is_some();
        exit
    }
}

/// Collects the children that have ended, orphans too: to a run that checks a pid file, a zombie is still alive.
pub fn reap() -> Vec<(u32, Exit)> {
    // A job waits for its own children, and the standard library panics if one has been taken from it.
    let options = WaitOptions::NOHANG | WaitOptions::from_bits_retain(libc::__WNOTHREAD as u32);
    let ended = std::iter::from_fn(|| rustix::process::wait(options).ok().flatten());
    let exit = |status: rustix::process::WaitStatus| Exit {
        code: status.exit_status(),
        signal: status.terminating_signal(),
    };
    ended.map(|(pid, status)| (pid.as_raw_pid() as u32, exit(status))).collect()
}

/// A descriptor that becomes readable when a process ends, whoever its parent is.
pub fn watch(pid: u32) -> rustix::io::Result<Fd> {
    let pid = Pid::from_raw(pid as i32).ok_or(rustix::io::Errno::INVAL)?;
    rustix::process::pidfd_open(pid, PidfdFlags::empty()).map(Fd::new)
}
