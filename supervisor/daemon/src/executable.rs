//! The supervisor's own binary: noticing that another has been installed over it, and re-executing.

use std::cell::Cell;
use std::fs;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use persist_model::{Context, FaultKind, Result};
use persist_system::daemon::{self, OURSELVES};
use persist_system::process::DAEMON;
use rustix::io::{FdFlags, fcntl_setfd};
use tokio::time::timeout;

use crate::trace::OrDebug;

/// Clients wait while a new binary is tried, and give up after twice this time.
const TRIAL_TIMEOUT: Duration = Duration::from_secs(5);
/// A binary that could not run is tried again after this long, in case a library that it lacked has been installed.
const RETRY: Duration = Duration::from_secs(300);

/// What changes when a file is replaced, written to, or made executable.
#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    file: (u64, u64),
    size: u64,
    changed: (i64, i64),
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        let meta = fs::metadata(path).ok()?;
        Some(Self {
            file: (meta.dev(), meta.ino()),
            size: meta.len(),
            changed: (meta.ctime(), meta.ctime_nsec()),
        })
    }
}

/// An installed binary that is not ours, and has been seen to run.
pub struct Upgrade(Stamp);

pub struct Executable<'a> {
    /// Where our binary was when we started.
    installed: PathBuf,
    /// The last binary that could not run, and when it was tried.
    rejected: Cell<Option<(Stamp, Instant)>>,
    /// The umask that the process was started with.
    umask: u32,
    activated_socket: Option<BorrowedFd<'a>>,
}

impl<'a> Executable<'a> {
    /// The new process gets `activated_socket` under the same number, where it expects systemd's.
    pub fn new(umask: u32, activated_socket: Option<BorrowedFd<'a>>) -> Self {
        let installed =
            daemon::installed().or_debug("finding our binary").unwrap_or_else(|| OURSELVES.into());
        Self { installed, rejected: Cell::new(None), umask, activated_socket }
    }

    pub async fn find_upgrade(&self) -> Option<Upgrade> {
        let (new, ours) = (Stamp::of(&self.installed)?, Stamp::of(OURSELVES.as_ref())?);
        let is_rejected =
            self.rejected.get().is_some_and(|(stamp, when)| stamp == new && when.elapsed() < RETRY);
        if new.file == ours.file || is_rejected {
            return None;
        }
        match self.try_installed().await {
            Ok(()) => return Some(Upgrade(new)),
            Err(fault) => self.reject(new, fault),
        }
        None
    }

    async fn try_installed(&self) -> Result<()> {
        let mut command = tokio::process::Command::from(command(&self.installed));
        let trial = command.arg("--version").stdin(Stdio::null()).kill_on_drop(true).output();
        let output = timeout(TRIAL_TIMEOUT, trial).await.context("--version")?.context("--version")?;
        if output.status.success() && output.stdout.starts_with(format!("{DAEMON} ").as_bytes()) {
            return Ok(());
        }
        let said = String::from_utf8_lossy(&output.stderr);
        let said = said.lines().next().unwrap_or_default().escape_debug();
        Err(FaultKind::Failed.because(format!("--version gave no version ({}) {said}", output.status)))
    }

    fn reject(&self, stamp: Stamp, cause: impl std::fmt::Display) {
        tracing::error!("cannot run {}, so the old supervisor goes on: {cause}", self.installed.display());
        self.rejected.set(Some((stamp, Instant::now())));
    }

    /// Returns only if the binary has changed again, or cannot be executed after all.
    pub fn upgrade(&self, Upgrade(stamp): Upgrade) {
        if Stamp::of(&self.installed) == Some(stamp) {
            self.reject(stamp, self.exec(&self.installed));
        }
    }

    /// Runs our own binary again. Returns only on failure.
    pub fn reexec(&self) {
        tracing::error!("cannot re-execute: {}", self.exec(OURSELVES.as_ref()));
    }

    /// The database is not closed first, since it may be unable to close.
    fn exec(&self, program: &Path) -> std::io::Error {
        tracing::info!("supervisor re-executing");
        persist_system::log::flush();
        let set_flags =
            |flags| self.activated_socket.map(|fd| fcntl_setfd(fd, flags).or_debug("passing our socket"));
        set_flags(FdFlags::empty());
        let private = rustix::process::umask(self.umask.into());
        let error = command(program).args(std::env::args_os().skip(1)).exec();
        rustix::process::umask(private);
        set_flags(FdFlags::CLOEXEC);
        error
    }
}

fn command(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.arg0(DAEMON).env_clear().envs(daemon::environment());
    command
}
