//! All that is remembered of a session, apart from its text.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::holder::NONCE_VAR;
use crate::{
    Agent, AgentRun, Conversation, Origin, OsText, SessionId, SessionName, Size, Spec, Timestamp, UnknownName,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub id: SessionId,
    pub name: SessionName,
    pub spec: Spec,
    pub created: Timestamp,
    /// Where the latest holder runs or ran.
    pub place: Option<HolderAddress>,
    pub status: Status,
    /// The last of the holder's events that is in the log, so that none is taken twice.
    pub last_event: u64,
}

impl Record {
    pub fn new(name: SessionName, spec: Spec) -> Self {
        let created = Timestamp::now();
        let status = Status {
            cwd: spec.launch.cwd.clone(),
            size: spec.size,
            last_activity: created,
            ..Status::default()
        };
        Self { id: SessionId::random(), name, spec, created, place: None, status, last_event: 0 }
    }

    /// An editor's shell that nobody has used, and that is therefore not worth keeping.
    pub fn is_untouched(&self) -> bool {
        self.spec.auto_named && !self.status.used
    }

    /// Whether output may have come after the last checkpoint, because no holder lived to report the end.
    pub fn may_have_unsaved_output(&self) -> bool {
        self.status.state.is_live()
            || matches!(self.status.reason.as_deref(), Some(HOLDER_LOST | HOLDER_KILLED))
    }

    /// For an error about a session that has no program to talk to.
    pub fn why_not_running(&self) -> String {
        let Self { name, status: Status { state, reason, .. }, .. } = self;
        let reason = reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
        match state {
            State::Running | State::Restarting => {
                format!("session '{name}' is restarting{reason}; try again shortly")
            }
            State::Unknown(_) => format!("session '{name}' is in a state that only a newer persist knows"),
            _ => {
                format!("session '{name}' has ended: {state}{reason}; `persist start {name}` starts it again")
            }
        }
    }

    /// The record as it may be written to disk. `--no-history` keeps output and typed lines off it,
    /// and inherited secrets stay in memory.
    pub fn for_disk(&self) -> Self {
        let mut record = self.clone();
        record.spec.launch.drop_unstored_secrets();
        if !self.spec.history.on_disk {
            record.status.forget_text();
            record.status.agent_run.take_if(|run| matches!(run.origin, Origin::Typed { .. }));
        }
        record
    }

    /// What the shell signs the marks of an editor's integration with, even if no editor made the session.
    pub fn editor_nonce(&self) -> Option<OsText> {
        self.spec.launch.var(NONCE_VAR).cloned().or_else(|| self.status.mark_token.clone().map(OsText::from))
    }

    /// The name in the holder's unit. After a rename it is the old one until the next start.
    pub fn instance(&self) -> Option<&SessionName> {
        self.place.as_ref().filter(|place| place.launcher == Launcher::Systemd).map(|place| &place.instance)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct HolderAddress {
    pub launcher: Launcher,
    pub instance: SessionName,
    pub socket: OsText,
    pub holder_pid: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Launcher {
    Systemd,
    Direct,
    #[serde(untagged)]
    Unknown(UnknownName),
}

impl Launcher {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Systemd => "systemd",
            Self::Direct => "direct",
            Self::Unknown(_) => "unknown",
        }
    }
}

/// The reason of a session whose holder went without a last report. It is stored, so it must not change.
pub const HOLDER_LOST: &str = "power loss or a lost holder";
/// Likewise, for a holder that was killed because it did not answer a request to stop.
pub const HOLDER_KILLED: &str = "by request, killing a holder that did not answer";

/// What the holder last said of its session.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, remote = "Self")]
pub struct Status {
    pub state: State,
    pub pid: Option<u32>,
    pub scope: Option<String>,
    /// Launches that succeeded, ever.
    pub runs: u32,
    /// Relaunches by policy since the session was last started.
    pub restarts: u32,
    /// How the last run ended.
    pub exit: Option<Exit>,
    /// Why it ended or restarted, in words.
    pub reason: Option<String>,
    pub oom_kills: u64,
    pub started: Option<Timestamp>,
    pub ended: Option<Timestamp>,
    pub last_activity: Timestamp,
    pub size: Size,
    pub cwd: OsText,
    pub title: Option<String>,
    /// The name of the program in the foreground.
    pub foreground: Option<String>,
    /// Somebody has typed in it, or sent it something, ever.
    pub used: bool,
    /// When the last client left, unless another has come since.
    pub detached: Option<Timestamp>,
    /// The cursor at which the current or last run's output begins, unless that is the very start.
    pub run_start: Option<String>,
    /// What the hooks of the running shell sign their marks with. `None` if it has no hooks.
    pub mark_token: Option<String>,
    /// What the last stop left running.
    pub survivors: Survivors,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<Box<Agent>>,
    /// The agent to bring back at the next launch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_run: Option<Box<AgentRun>>,
    /// Oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conversations: Vec<Conversation>,
}

impl Status {
    /// Forgets all that a program printed, or that leads to it.
    pub fn forget_text(&mut self) {
        (self.title, self.conversations) = (None, Vec::new());
        self.agent.iter_mut().for_each(|agent| agent.message = None);
    }
}

impl Serialize for Status {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for Status {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut status = Self::deserialize(deserializer)?;
        if let State::Unknown(unknown) = &mut status.state {
            unknown.has_ended = status.ended.is_some();
        }
        Ok(status)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Survivors {
    /// Daemons that serve clients outside the session.
    pub spared: Vec<NamedProcess>,
    /// Those that no signal of ours ends, such as root's.
    pub unkillable: Vec<NamedProcess>,
}

impl Survivors {
    pub fn add(&mut self, more: Self) {
        for (known, more) in [(&mut self.spared, more.spared), (&mut self.unkillable, more.unkillable)] {
            known.extend(more);
            known.sort();
            known.dedup();
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct NamedProcess {
    pub pid: u32,
    pub name: String,
}

impl fmt::Display for NamedProcess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (pid {})", self.name, self.pid)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Running,
    /// Waiting out a back-off.
    Restarting,
    /// Ended by itself.
    Exited,
    /// Ended by request.
    Stopped,
    /// Ended by shutdown, power loss or a lost holder.
    #[default]
    Interrupted,
    #[serde(untagged)]
    Unknown(UnknownState),
}

/// A newer version's state. It counts as live unless its [`Status`] says when it ended, so that nothing runs twice.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct UnknownState {
    name: UnknownName,
    #[serde(skip)]
    has_ended: bool,
}

impl State {
    /// Whether a holder is there to talk to.
    pub fn is_live(self) -> bool {
        matches!(
            self,
            Self::Running | Self::Restarting | Self::Unknown(UnknownState { has_ended: false, .. })
        )
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Restarting => "restarting",
            Self::Exited => "exited",
            Self::Stopped => "stopped",
            Self::Interrupted => "interrupted",
            Self::Unknown(_) => "unknown",
        }
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// How a process ended. Neither field is set if it was not the holder's child, as after a holder's crash.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exit {
    pub code: Option<i32>,
    pub signal: Option<i32>,
}

impl Exit {
    /// The status as a shell would give it: the code, or 128 plus the signal.
    pub fn status(self) -> Option<i32> {
        self.code.or(self.signal.map(|signal| 128 + signal))
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.code, self.signal) {
            (Some(code), _) => write!(f, "exit code {code}"),
            (None, Some(signal)) => write!(f, "killed by signal {signal}"),
            (None, None) => f.write_str("exit status unknown"),
        }
    }
}
