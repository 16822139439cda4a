//! One run of a session's program: its process, its pty and its enclosure.

use std::future::pending;
use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::rc::Rc;

use persist_protocol::{Context, Exit, Launch, Launcher, Paths, Record, Result};
use persist_system::blocked;
use persist_system::process::{self, Process};
use rustix::process::WaitOptions;
use sd_notify::NotifyState;
use tokio::signal::unix::{SignalKind, signal};

use crate::enclosure::Enclosure;
use crate::launcher::Waiting;
use crate::pty::{Pty, has_unread};

pub struct Program {
    pub pid: u32,
    pub pty: Rc<Pty>,
    pub enclosure: Enclosure,
    /// Held so that the pty stays open while the program has closed its own copies. A holder that took the
    /// program over from one that crashed has none, and is not its parent.
    slave: Option<OwnedFd>,
}

impl Program {
    pub async fn start(paths: &Paths, launcher: Launcher, record: &Record, launch: &Launch) -> Result<Self> {
        let (pty, slave) = Pty::open(record.status.size)?;
        let waiting = Waiting::spawn(&slave).context("cannot start a process")?;
        let pid = waiting.pid;
        let enclosure = Enclosure::create(paths, launcher, record, pid).await?;
        waiting.run(launch).await?;
        let program = Self { pid, pty: Rc::new(pty), enclosure, slave: Some(slave) };
        let parked = [NotifyState::FdStore, NotifyState::FdName(&program.parked_name())];
        if let Err(error) = sd_notify::notify_with_fds(&parked, &[program.pty.as_fd()]) {
            tracing::warn!("the session will not survive a crash of its holder: {error}");
        }
        Ok(program)
    }

    /// The name in systemd's descriptor store carries all that a successor needs, whatever the supervisor knows.
    fn parked_name(&self) -> String {
        format!("pty/{}/{}", self.pid, self.enclosure.scope.as_deref().unwrap_or_default())
    }

    /// The program that a crashed holder left running, if there is one.
    pub fn take_over(paths: &Paths) -> Option<Self> {
        sd_notify::listen_fds_with_names().ok()?.find_map(|(fd, name)| {
            let (pid, scope) = name.strip_prefix("pty/")?.split_once('/')?;
            let pid = pid.parse().ok()?;
            #[allow(unsafe_code)]
            // SAFETY: systemd passed this descriptor to us, and this is the one place that takes it.
            let pty = Pty::from_master(unsafe { OwnedFd::from_raw_fd(fd) }).ok()?;
            let enclosure = Enclosure::existing(paths, pid, Some(scope.to_owned()));
            Some(Self { pid, pty: Rc::new(pty), enclosure, slave: None })
        })
    }

    pub fn is_ours(&self) -> bool {
        self.slave.is_some()
    }

    /// The processes that the terminal's input goes to.
    pub fn foreground(&self) -> Vec<Process> {
        let group = self.pty.foreground();
        self.enclosure.processes().into_iter().filter(|process| Some(process.group) == group).collect()
    }

    /// The process to name as the one in the foreground.
    pub fn foreground_leader(&self) -> Option<Process> {
        self.pty.foreground().and_then(Process::find).or_else(|| self.foreground().into_iter().next())
    }

    /// Whether a foreground process has taken all input and waits for more, and we have seen all that it printed first.
    pub fn is_blocked(&self) -> bool {
        // Where the kernel will not say, a terminal set up for a password or for single keys is the best sign.
        let guess = |process: &Process| process.sleeping && !self.pty.echoes();
        let waits = |process: &Process| {
            blocked::on_terminal(process.pid, self.pty.path()).unwrap_or_else(|| guess(process))
        };
        // In this order, so that nothing can be on its way from one look to the next.
        !self.slave.as_ref().is_some_and(has_unread)
            && self.foreground().iter().any(waits)
            && !has_unread(&*self.pty)
    }

    /// Whether it is a shell that reads the terminal, and not a program that one of its key bindings has started.
    pub fn shell_reads(&self) -> bool {
        let is_shell = |process: &Process| process.pid == self.pid || process.is_shell();
        let may_read = |process: &Process| blocked::on_terminal(process.pid, self.pty.path()) != Some(false);
        self.foreground().iter().any(|process| is_shell(process) && may_read(process))
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        _ = sd_notify::notify(&[NotifyState::FdStoreRemove, NotifyState::FdName(&self.parked_name())]);
    }
}

/// Waits for our child `pid` to end, reaping the orphans that come to us meanwhile.
pub async fn child_exit(pid: u32) -> Exit {
    let Ok(mut child_ended) = signal(SignalKind::child()) else { return pending().await };
    loop {
        while let Ok(Some((ended, status))) = rustix::process::wait(WaitOptions::NOHANG) {
            if ended.as_raw_pid() as u32 == pid {
                return Exit { code: status.exit_status(), signal: status.terminating_signal() };
            }
        }
        child_ended.recv().await;
    }
}

/// For when there is no run to wait for. To a next run that checks its pid file, a zombie would still be alive.
pub fn reap_orphans() {
    while let Ok(Some(_)) = rustix::process::wait(WaitOptions::NOHANG) {}
}

/// Waits for a process that is not our child, whose status we therefore cannot know.
pub async fn stranger_exit(pid: u32) -> Exit {
    match process::watch(pid) {
        Ok(handle) => _ = handle.readable().await,
        // A kernel without pidfds: the pty closing will tell.
        Err(_) if Process::find(pid).is_some() => pending().await,
        Err(_) => {}
    }
    Exit::default()
}
