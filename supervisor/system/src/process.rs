//! Processes, as `/proc` shows them. Any of them may vanish between two looks.

use std::fs;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use persist_protocol::holder::Usage;
use rustix::process::{Pid, PidfdFlags, Signal};
use tokio::io::unix::AsyncFd;

/// The name by which persist's own daemons are known, and spared.
pub const DAEMON: &str = "persistd";

#[derive(Debug, Clone)]
pub struct Process {
    pub pid: u32,
    pub name: String,
    pub parent: u32,
    pub group: u32,
    /// The device number of its controlling terminal, or 0.
    pub terminal: u64,
    pub sleeping: bool,
    /// How long after boot it started.
    pub started: Duration,
    usage: Usage,
}

impl Process {
    /// `None` if it has ended, even if it has not been reaped.
    pub fn find(pid: u32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let (head, tail) = stat.rsplit_once(") ")?;
        let fields: Vec<&str> = tail.split(' ').collect();
        // Numbered as in proc_pid_stat(5).
        let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
        let time = |ticks: u64| Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second());
        let ticks = (14..=17).filter_map(field).sum::<u64>();
        let usage = Usage {
            memory_bytes: field(24)? * rustix::param::page_size() as u64,
            cpu: time(ticks),
            tasks: field(20)?,
        };
        // A process whose main thread alone has exited also shows as a zombie.
        let ended = fields[0] == "X" || (fields[0] == "Z" && usage.tasks <= 1);
        let name = head.split_once('(')?.1.to_owned();
        let (parent, group, terminal) = (field(4)? as u32, field(5)? as u32, field(7).unwrap_or(0));
        let (sleeping, started) = (fields[0] == "S", time(field(22)?));
        (!ended).then_some(Self { pid, name, parent, group, terminal, sleeping, started, usage })
    }

    pub fn cwd(&self) -> Option<PathBuf> {
        fs::read_link(format!("/proc/{}/cwd", self.pid)).ok().filter(|path| !path.ends_with(" (deleted)"))
    }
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
        for thread in numbered(format!("/proc/{parent}/task")) {
            let children =
                fs::read_to_string(format!("/proc/{parent}/task/{thread}/children")).unwrap_or_default();
            let children = children.split_whitespace().filter_map(|pid| Process::find(pid.parse().ok()?));
            for child in children.filter(|child| child.name != DAEMON) {
                parents.push(child.pid);
                found.push(child);
            }
        }
    }
    found
}

/// The processes that were started with `entry` (`NAME=value`) in their environment.
pub fn marked(entry: &str) -> Vec<u32> {
    let has_mark = |pid: &u32| {
        let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        environment.split(|&byte| byte == 0).any(|found| found == entry.as_bytes())
    };
    numbered("/proc").filter(has_mark).collect()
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
