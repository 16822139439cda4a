//! Processes, as `/proc` shows them. Any of them may vanish between two looks.

use std::collections::{BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io;
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Duration;

use persist_model::Exit;
use persist_model::holder::Usage;
use procfs::FromRead;
use procfs::net::TcpState;
use procfs::process::{FDInfo, FDTarget, Stat};
use rustix::process::{Pid, PidfdFlags, Signal};
use tokio::io::unix::AsyncFd;

/// The name by which persist's own daemons are known, and spared.
pub const DAEMON: &str = "persistd";

const SHELLS: &[&str] = &["ash", "bash", "csh", "dash", "fish", "ksh", "mksh", "nu", "sh", "tcsh", "zsh"];

#[derive(Debug, Clone, Default)]
pub struct Process {
    pub pid: u32,
    pub name: String,
    pub parent: u32,
    pub group: u32,
    /// The leader of its session, in the kernel's sense of that word.
    pub session: u32,
    /// The device number of its controlling terminal, or 0.
    pub terminal: u64,
    pub sleeping: bool,
    /// By a signal, and not by a debugger.
    pub stopped: bool,
    /// How long after boot it started.
    pub started: Duration,
    /// The same in the kernel's ticks, as other programs note it.
    pub start_ticks: u64,
    /// Where in its memory its command line is.
    pub arguments: Option<Range<u64>>,
    pub(crate) ignored_signals: u64,
    pub(crate) caught_signals: u64,
    pub(crate) usage: Usage,
}

impl Process {
    /// `None` if it has ended, even if it has not been reaped.
    pub fn find(pid: u32) -> Option<Self> {
        let stat = Stat::from_file(format!("/proc/{pid}/stat")).ok()?;
        // A process whose main thread alone has exited also shows as a zombie.
        if stat.state == 'X' || (stat.state == 'Z' && stat.num_threads <= 1) {
            return None;
        }
        let time = |ticks: u64| Duration::from_millis(ticks * 1000 / procfs::ticks_per_second());
        let usage = Usage {
            memory_bytes: stat.rss * procfs::page_size(),
            cpu: time(stat.utime + stat.stime + (stat.cutime + stat.cstime) as u64),
            tasks: stat.num_threads as u64,
        };
        Some(Self {
            pid,
            parent: stat.ppid as u32,
            group: stat.pgrp as u32,
            session: stat.session as u32,
            terminal: u64::from(stat.tty_nr as u32),
            sleeping: stat.state == 'S',
            stopped: stat.state == 'T',
            started: time(stat.starttime),
            start_ticks: stat.starttime,
            arguments: stat.arg_start.zip(stat.arg_end).map(|(start, end)| start..end),
            ignored_signals: stat.sigignore,
            caught_signals: stat.sigcatch,
            name: stat.comm,
            usage,
        })
    }

    /// Its directory, or where that was if it has been deleted.
    pub fn cwd(&self) -> Option<PathBuf> {
        let link = format!("/proc/{}/cwd", self.pid);
        let path = fs::read_link(&link).ok()?;
        // The kernel appends this, but a directory may also really have such a name.
        let Some(former) = path.as_os_str().as_bytes().strip_suffix(b" (deleted)") else { return Some(path) };
        let is_real = identity(&path).is_some_and(|named| Some(named) == identity(link.as_ref()));
        Some(if is_real { path.clone() } else { OsStr::from_bytes(former).into() })
    }

    /// `None` unless it is all text.
    pub fn command_line(&self) -> Option<Vec<String>> {
        let line = fs::read_to_string(format!("/proc/{}/cmdline", self.pid)).ok()?;
        Some(line.trim_end_matches('\0').split('\0').map(str::to_owned).collect())
    }

    /// As it was when the process started.
    pub fn environment(&self) -> HashMap<OsString, OsString> {
        open(self.pid).and_then(|process| process.environ()).unwrap_or_default()
    }

    pub fn is_shell(&self) -> bool {
        SHELLS.contains(&self.name.as_str())
    }

    /// Whether it is a shell with job control. One that we do not know by name shows by ignoring SIGTERM too.
    pub fn is_interactive_shell(&self) -> bool {
        self.group == self.pid
            && self.ignores(Signal::TTOU)
            && (self.is_shell() || self.ignores(Signal::TERM))
    }

    pub fn ignores(&self, signal: Signal) -> bool {
        self.ignored_signals & mask(signal) != 0
    }

    pub fn catches(&self, signal: Signal) -> bool {
        self.caught_signals & mask(signal) != 0
    }

    /// False for another user's, such as root's after `sudo`.
    pub fn may_be_signalled(&self) -> bool {
        handle(self.pid)
            .is_ok_and(|pid| rustix::process::test_kill_process(pid) != Err(rustix::io::Errno::PERM))
    }

    /// The inode of the pipe that it has as descriptor `fd`, if that is one.
    pub fn pipe(&self, fd: u32) -> Option<u64> {
        let target = fs::read_link(format!("/proc/{}/fd/{fd}", self.pid)).ok()?;
        if let Ok(FDTarget::Pipe(inode)) = target.to_str()?.parse() { Some(inode) } else { None }
    }

    /// The inodes of its sockets.
    pub fn sockets(&self) -> Vec<u64> {
        let files = open(self.pid).and_then(|process| process.fd());
        let socket =
            |file: FDInfo| if let FDTarget::Socket(inode) = file.target { Some(inode) } else { None };
        files.into_iter().flatten().flatten().filter_map(socket).collect()
    }

    /// The paths at which it began to listen, even if they have been deleted since.
    pub fn listening_sockets(&self) -> Vec<PathBuf> {
        let own = self.sockets();
        listeners(self.pid)
            .into_iter()
            .filter(|(inode, _)| own.contains(inode))
            .map(|(_, path)| path)
            .collect()
    }
}

/// Like [`Process::listening_sockets`], for every process in our network namespace.
pub fn all_listening_sockets() -> Vec<PathBuf> {
    listeners("self").into_iter().map(|(_, path)| path).collect()
}

/// The inode and path of each listening Unix socket. procfs's own parser cuts a path at its first space.
fn listeners(process: impl std::fmt::Display) -> Vec<(u64, PathBuf)> {
    const LISTENING: &[u8] = b"00010000";
    let parse = |mut line: &[u8]| {
        let mut fields = [&b""[..]; 7];
        for field in &mut fields {
            let end = line.iter().position(|&byte| byte == b' ')?;
            (*field, line) = (&line[..end], line[end..].trim_ascii_start());
        }
        let inode = str::from_utf8(fields[6]).ok()?.parse().ok()?;
        (fields[3] == LISTENING).then(|| (inode, OsStr::from_bytes(line).into()))
    };
    let table = fs::read(format!("/proc/{process}/net/unix")).unwrap_or_default();
    table.split(|&byte| byte == b'\n').filter_map(parse).collect()
}

pub(crate) fn open(pid: u32) -> procfs::ProcResult<procfs::process::Process> {
    procfs::process::Process::new(pid as i32)
}

/// From version 250, systemd marks a user's services for an out-of-memory kill ahead of the manager itself.
/// This takes the manager's own score, which is as low as a user may go. A score that the user chose is kept.
pub fn drop_oom_penalty() {
    const PENALTY: i16 = 100;
    let (ours, parent) = (open(std::process::id()), open(std::os::unix::process::parent_id()));
    if let (Ok(ours), Ok(managers)) = (ours, parent.and_then(|manager| manager.oom_score_adj()))
        && ours.oom_score_adj().is_ok_and(|score| score == managers + PENALTY)
        && let Err(error) = ours.set_oom_score_adj(managers)
    {
        tracing::debug!("cannot lower the out-of-memory score: {error}");
    }
}

/// All the groups of a process.
pub fn groups(pid: u32) -> Option<Vec<u32>> {
    let status = open(pid).ok()?.status().ok()?;
    Some(status.groups.into_iter().chain([status.rgid, status.egid]).collect())
}

/// The inodes of the process's TCP sockets that are in the state SYN-SENT.
pub fn connecting_sockets(pid: u32) -> Vec<u64> {
    let own = Process::find(pid).map(|process| process.sockets()).unwrap_or_default();
    let tables = open(pid).into_iter().flat_map(|process| [process.tcp(), process.tcp6()]);
    let connecting = tables.flatten().flatten().filter(|socket| socket.state == TcpState::SynSent);
    connecting.map(|socket| socket.inode).filter(|inode| own.contains(inode)).collect()
}

pub(crate) fn mask(signal: Signal) -> u64 {
    1 << (signal.as_raw() - 1)
}

/// What tells one file from another, whatever its name.
pub fn identity(path: &Path) -> Option<(u64, u64)> {
    fs::metadata(path).ok().map(|meta| (meta.dev(), meta.ino()))
}

/// The entries of a `/proc` folder that are numbers.
pub fn numbered(folder: impl AsRef<Path>) -> impl Iterator<Item = u32> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// Everything below `root`, but for persist's own daemons and what is below them.
pub fn descendants(root: u32) -> Vec<Process> {
    let mut found = Vec::new();
    let mut parents = vec![root];
    while let Some(parent) = parents.pop() {
        for thread in open(parent).and_then(|process| process.tasks()).into_iter().flatten().flatten() {
            let children = thread.children().unwrap_or_default().into_iter().filter_map(Process::find);
            for child in children.filter(|child| child.name != DAEMON) {
                parents.push(child.pid);
                found.push(child);
            }
        }
    }
    found
}

/// The processes that were started with `entry` (`NAME=value`) in their environment, besides `others`.
pub fn marked(entry: &str, others: &BTreeSet<u32>) -> Vec<u32> {
    let has_mark = |pid: &u32| {
        let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        environment.split(|&byte| byte == 0).any(|found| found == entry.as_bytes())
    };
    numbered("/proc").filter(|pid| !others.contains(pid)).filter(has_mark).collect()
}

/// The value that a process was started with.
pub fn variable(pid: u32, name: &str) -> Option<std::ffi::OsString> {
    open(pid).ok()?.environ().ok()?.remove(OsStr::new(name))
}

/// The sum over `processes`, with their resident memory.
pub fn usage(processes: &[Process]) -> Usage {
    processes.iter().fold(Usage::default(), |sum, Process { usage, .. }| Usage {
        memory_bytes: sum.memory_bytes + usage.memory_bytes,
        cpu: sum.cpu + usage.cpu,
        tasks: sum.tasks + usage.tasks,
    })
}

fn handle(pid: u32) -> io::Result<Pid> {
    pid.try_into().ok().and_then(Pid::from_raw).ok_or_else(|| io::ErrorKind::InvalidInput.into())
}

/// Signals a process, if it is still there.
pub fn signal(pid: u32, signal: Signal) {
    _ = handle(pid).map(|pid| rustix::process::kill_process(pid, signal));
}

/// Becomes readable when a process ends, whoever its parent is.
pub fn watch(pid: u32) -> io::Result<AsyncFd<OwnedFd>> {
    crate::readable(rustix::process::pidfd_open(handle(pid)?, PidfdFlags::empty())?)
}

/// As a shell gives it: the code, or 128 plus the signal.
pub fn shell_status(status: ExitStatus) -> u8 {
    Exit { code: status.code(), signal: status.signal() }.status().unwrap_or(1) as u8
}
