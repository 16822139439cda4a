//! Counters of the unified cgroup hierarchy. On cgroup v1 there are none.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use persist_model::holder::Usage;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Cgroup(PathBuf);

/// A cgroup that is held open, since it is removed as soon as systemd-oomd has emptied it.
pub struct OomdWatch(fs::File);

impl OomdWatch {
    /// systemd-oomd sets this attribute before it kills. The kernel counts no such kill.
    pub fn has_killed(&self) -> bool {
        rustix::fs::fgetxattr(&self.0, "user.oomd_ooms", &mut [0_u8; 32]).is_ok()
    }
}

impl Cgroup {
    pub fn at(path: &str) -> Self {
        Self(format!("/sys/fs/cgroup{path}").into())
    }

    pub fn of(pid: u32) -> Option<Self> {
        let all = fs::read_to_string(format!("/proc/{pid}/cgroup")).ok()?;
        all.lines().find_map(|line| line.strip_prefix("0::")).map(Self::at)
    }

    /// Whether this is a login's own scope, which logind may empty at logout.
    pub fn is_login(&self) -> bool {
        self.0.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"session-"))
    }

    /// The system service that this is, or lies in.
    pub fn system_service(&self) -> Option<&str> {
        let below = self.0.to_str()?.split_once("/system.slice/")?.1;
        below.split('/').find(|unit| unit.ends_with(".service"))
    }

    pub fn watch_oomd(&self) -> Option<OomdWatch> {
        fs::File::open(&self.0).ok().map(OomdWatch)
    }

    pub fn parent(&self) -> Option<Self> {
        self.0.parent().map(|parent| Self(parent.into()))
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.0.join(file)).unwrap_or_default()
    }

    fn counter(&self, file: &str, name: &str) -> Option<u64> {
        self.read(file).lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok())
    }

    pub fn controllers(&self) -> Vec<String> {
        self.read("cgroup.controllers").split_whitespace().map(str::to_owned).collect()
    }

    pub fn processes(&self) -> Vec<u32> {
        self.read("cgroup.procs").lines().filter_map(|pid| pid.parse().ok()).collect()
    }

    /// Processes killed for want of memory, here or below.
    pub fn oom_kills(&self) -> Option<u64> {
        self.counter("memory.events", "oom_kill")
    }

    pub fn usage(&self) -> Option<Usage> {
        Some(Usage {
            memory_bytes: self.read("memory.current").trim().parse().ok()?,
            cpu: Duration::from_micros(self.counter("cpu.stat", "usage_usec")?),
            tasks: self.read("pids.current").trim().parse().ok()?,
        })
    }
}
