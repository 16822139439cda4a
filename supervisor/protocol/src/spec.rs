//! What the user asked a session to be.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Fault, FaultKind, OsText};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    pub launch: Launch,
    pub size: Size,
    pub workspace: String,
    pub label: Option<String>,
    pub restart: Restart,
    /// A shell command line that replaces the command on every launch after the first.
    pub resume: Option<String>,
    pub limits: Limits,
    pub history: History,
    /// Hidden from MCP and the web page.
    pub private: bool,
    /// persist chose the name, for an editor's tab, so `prune` may take the shell when it is idle.
    pub auto_named: bool,
    /// An editor's tab made this shell, so a later tab may adopt it.
    #[serde(default)]
    pub adoptable: bool,
    /// The identity of the editor's tab that had it last.
    #[serde(default)]
    pub tab: Option<String>,
    /// Notes that front ends keep with a session, such as a tab's colour. They are shown by `--json`.
    pub tags: BTreeMap<String, String>,
}

impl Spec {
    /// The tag that holds the root of the project whose file declares the session.
    pub const PROJECT_TAG: &str = "project";

    /// Whether a project file or a restart policy says that the session is meant to run.
    pub fn is_declared(&self) -> bool {
        self.restart != Restart::No || self.tags.contains_key(Self::PROJECT_TAG)
    }

    /// With the defaults for everything else.
    pub fn new(launch: Launch, history: History) -> Self {
        Self {
            workspace: launch.cwd.to_string(),
            launch,
            size: Size::default(),
            label: None,
            restart: Restart::No,
            resume: None,
            limits: Limits::default(),
            history,
            private: false,
            auto_named: false,
            adoptable: false,
            tab: None,
            tags: BTreeMap::new(),
        }
    }
}

/// A program, and all that it inherits from the terminal that asked for it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub command: Vec<OsText>,
    /// The command is the user's shell, not a job: starting it again needs no consent.
    pub plain_shell: bool,
    pub cwd: OsText,
    pub env: BTreeMap<OsText, OsText>,
    pub umask: u32,
    pub rlimits: Vec<Rlimit>,
}

impl Launch {
    pub fn var(&self, name: &str) -> Option<&OsText> {
        self.env.get(&name.into())
    }

    pub fn set_var(&mut self, name: &str, value: impl Into<OsText>) {
        self.env.insert(name.into(), value.into());
    }

    pub fn remove_var(&mut self, name: &str) -> Option<OsText> {
        self.env.remove(&name.into())
    }

    /// The program's name without its folder or arguments: all that a log may say of a command.
    pub fn program(&self) -> String {
        let name = self.command.first().and_then(|program| program.path().file_name());
        name.unwrap_or_default().to_string_lossy().into_owned()
    }
}

/// Arguments and environment values are secrets, so not even debug output shows them.
impl fmt::Debug for Launch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Launch").field("program", &self.program()).finish_non_exhaustive()
    }
}

/// One resource limit, numbered as the kernel numbers it. `None` is unlimited.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rlimit {
    pub resource: u32,
    pub soft: Option<u64>,
    pub hard: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    pub cols: u16,
    pub rows: u16,
}

impl Size {
    pub const MAX: u16 = 1000;

    /// The nearest size that a session can have.
    pub fn clamped(self) -> Self {
        Self { cols: self.cols.clamp(1, Self::MAX), rows: self.rows.clamp(1, Self::MAX) }
    }
}

impl Default for Size {
    fn default() -> Self {
        Self { cols: 80, rows: 24 }
    }
}

impl FromStr for Size {
    type Err = Fault;

    fn from_str(text: &str) -> Result<Self, Fault> {
        let parse =
            |(cols, rows): (&str, &str)| Some(Self { cols: cols.parse().ok()?, rows: rows.parse().ok()? });
        let size = text.split_once(['x', 'X']).and_then(parse).filter(|size| *size == size.clamped());
        size.ok_or_else(|| FaultKind::Invalid.because("a size is COLSxROWS, from 1x1 to 1000x1000"))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.cols, self.rows)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Restart {
    #[default]
    No,
    OnFailure,
    Always,
}

impl Restart {
    pub const ALL: [Self; 3] = [Self::No, Self::OnFailure, Self::Always];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::No => "no",
            Self::OnFailure => "on-failure",
            Self::Always => "always",
        }
    }
}

impl FromStr for Restart {
    type Err = Fault;

    fn from_str(text: &str) -> Result<Self, Fault> {
        Self::ALL.into_iter().find(|policy| policy.as_str().eq_ignore_ascii_case(text.trim())).ok_or_else(
            || {
                FaultKind::Invalid
                    .because(format!("{text:?} is not a restart policy: use no, on-failure or always"))
            },
        )
    }
}

/// Limits on the session's scope. `None` is unlimited.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    pub memory_max: Option<u64>,
    /// In percent of one CPU.
    pub cpu_quota: Option<u64>,
    pub tasks_max: Option<u64>,
}

impl Limits {
    /// The cgroup controller and the option behind each limit that is set.
    pub fn controllers(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let all = [
            self.memory_max.map(|_| ("memory", "--memory-max")),
            self.cpu_quota.map(|_| ("cpu", "--cpu-quota")),
            self.tasks_max.map(|_| ("pids", "--tasks-max")),
        ];
        all.into_iter().flatten()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct History {
    pub lines: u64,
    pub bytes: u64,
    /// False for `--no-history`.
    pub on_disk: bool,
}
