//! Signals as a descriptor. They are blocked, so one that comes during an upgrade waits for the new binary.

use std::os::fd::{AsFd, BorrowedFd};

use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use persist_model::{Context, Result};

/// A timer on a process's CPU clock has run out. It is a signal that does nothing where it is not handled.
pub const CPU_USED: Signal = Signal::SIGURG;

const HANDLED: [Signal; 5] = [Signal::SIGHUP, Signal::SIGCHLD, Signal::SIGPIPE, Signal::SIGTERM, CPU_USED];

pub struct Signals(SignalFd);

/// Call it before any thread starts. SIGTERM still ends the process, which so far has nothing to save.
pub fn block_all_but_terminate() -> Result<()> {
    SigSet::from_iter(HANDLED).thread_block().context("cannot block signals")?;
    SigSet::from(Signal::SIGTERM).thread_unblock().context("cannot unblock a signal")
}

/// Before `exec`, since a program inherits its mask.
pub fn unblock_all() -> Result<()> {
    SigSet::empty().thread_set_mask().context("cannot unblock signals")
}

impl Signals {
    pub fn new() -> Result<Self> {
        let handled = SigSet::from_iter(HANDLED);
        let fd = handled
            .thread_block()
            .and_then(|()| SignalFd::with_flags(&handled, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC));
        fd.map(Self).context("cannot handle signals")
    }

    pub fn take(&mut self) -> Vec<Signal> {
        self.0.by_ref().filter_map(|info| Signal::try_from(info.ssi_signo as i32).ok()).collect()
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
