//! What the user asked a session to be.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Environment, Fault, FaultKind, OsText, Secrets, UnknownName, looks_secret};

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
    /// How long its processes get to end by themselves when it is stopped.
    #[serde(default = "Spec::default_stop_timeout")]
    pub stop_timeout: Duration,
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

    /// The most that `kill` waits, whatever the stop timeout.
    pub const KILL_TIMEOUT: Duration = Duration::from_secs(2);

    fn default_stop_timeout() -> Duration {
        Duration::from_secs(30)
    }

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
            stop_timeout: Self::default_stop_timeout(),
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
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub command: Vec<OsText>,
    /// The command is the user's shell, not a job: starting it again needs no consent.
    pub plain_shell: bool,
    pub cwd: OsText,
    pub env: Environment,
    /// The variables that the user gave by name, which are stored whatever they look like.
    #[serde(default)]
    pub given: BTreeSet<OsText>,
    /// The inherited secrets. Only these names are stored, and the values are kept in memory.
    #[serde(default)]
    pub unstored: BTreeSet<OsText>,
    pub umask: u32,
    pub rlimits: Vec<Rlimit>,
    /// `None` if the caller had no terminal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub terminal: Option<TerminalSettings>,
}

impl Launch {
    pub fn var(&self, name: &str) -> Option<&OsText> {
        self.env.get(&name.into())
    }

    pub fn set_var(&mut self, name: &str, value: impl Into<OsText>) {
        self.env.insert(name.into(), value.into());
    }

    pub fn remove_var(&mut self, name: &str) -> Option<OsText> {
        self.unstored.remove(&name.into());
        self.env.remove(&name.into())
    }

    /// Sets a variable that the user asked for, as with `--env`.
    pub fn give(&mut self, name: impl Into<OsText>, value: impl Into<OsText>) {
        let name = name.into();
        self.unstored.remove(&name);
        self.given.insert(name.clone());
        self.env.insert(name, value.into());
    }

    pub fn drop_unstored_secrets(&mut self) {
        if self.unstored.iter().any(|name| self.env.contains_key(name)) {
            self.env.retain(|name, _| !self.unstored.contains(name));
        }
    }

    /// Has the secrets that we know stored after all: at boot there is no caller to take them from.
    pub fn store_secrets(&mut self) {
        self.unstored.retain(|name| !self.env.contains_key(name));
    }

    /// The secrets whose values have gone with the memory that held them.
    pub fn missing_secrets(&self) -> impl Iterator<Item = &OsText> {
        self.unstored.iter().filter(|name| !self.env.contains_key(name))
    }

    /// Fills in missing secrets from another copy of this launch.
    pub fn recover_secrets(&mut self, other: &Self) {
        for (name, value) in other.env.iter().filter(|(name, _)| self.unstored.contains(name)) {
            self.env.entry(name.clone()).or_insert_with(|| value.clone());
        }
    }

    /// Takes a caller's value for each secret that was inherited, since a key may have been rotated.
    pub fn renew_secrets(&mut self, Secrets(theirs): Secrets) {
        for (name, value) in theirs {
            let is_secret = self.unstored.contains(&name)
                || self.env.get(&name).is_some_and(|old| looks_secret(&name, old));
            if is_secret && !self.given.contains(&name) {
                self.unstored.insert(name.clone());
                self.env.insert(name, value);
            }
        }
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

/// A terminal's line settings and size, as the kernel has them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TerminalSettings {
    /// The input, output, control and local flags.
    pub modes: [u32; 4],
    /// The special characters, such as erase and interrupt.
    pub characters: Vec<u8>,
    /// For input and for output.
    pub speeds: [u32; 2],
    pub size: Size,
    /// The width and height, which are 0 if the terminal does not say.
    pub pixels: [u16; 2],
}

impl TerminalSettings {
    /// The width and height of `size` in this terminal's font.
    pub fn pixels_of(&self, size: Size) -> [u16; 2] {
        let scale = |pixels: u16, from: u16, to: u16| {
            if from == to { pixels } else { pixels.checked_div(from).unwrap_or(0).saturating_mul(to) }
        };
        [scale(self.pixels[0], self.size.cols, size.cols), scale(self.pixels[1], self.size.rows, size.rows)]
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

    /// The width and height of a cell that we claim when no terminal has said.
    pub const CELL_PIXELS: [u16; 2] = [8, 16];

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
    /// It relaunches nothing.
    #[serde(untagged)]
    Unknown(UnknownName),
}

impl Restart {
    pub const ALL: [Self; 3] = [Self::No, Self::OnFailure, Self::Always];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::No => "no",
            Self::OnFailure => "on-failure",
            Self::Always => "always",
            Self::Unknown(_) => "unknown",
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
    /// The most bytes that the session's log may take on disk.
    #[serde(default = "History::default_log_size")]
    pub log_size: u64,
}

impl History {
    pub fn default_log_size() -> u64 {
        256 << 20
    }
}
