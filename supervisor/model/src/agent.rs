//! What an agent or a script in a session is doing, and how to bring an agent back.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Fault, FaultKind, OsText, Timestamp, UnknownName};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentState {
    Idle,
    Working,
    /// It cannot go on until somebody answers.
    Blocked,
    Done,
    Error,
    /// It is an agent, but it gives no sign of its state.
    #[default]
    #[serde(rename = "unknown")]
    Silent,
    #[serde(untagged)]
    Unknown(UnknownName),
}

impl AgentState {
    /// Those that can be reported and waited for.
    pub const ALL: [Self; 5] = [Self::Idle, Self::Working, Self::Blocked, Self::Done, Self::Error];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Idle => "idle",
            Self::Working => "working",
            Self::Blocked => "blocked",
            Self::Done => "done",
            Self::Error => "error",
            Self::Silent | Self::Unknown(_) => "unknown",
        }
    }

    /// Whether it tells how some work ended, which stays true after the program has gone.
    pub fn is_outcome(self) -> bool {
        matches!(self, Self::Done | Self::Error)
    }
}

impl FromStr for AgentState {
    type Err = Fault;

    fn from_str(text: &str) -> Result<Self, Fault> {
        Self::ALL.into_iter().find(|state| state.as_str().eq_ignore_ascii_case(text.trim())).ok_or_else(
            || {
                FaultKind::Invalid
                    .because(format!("{text:?} is not a state: use idle, working, blocked, done or error"))
            },
        )
    }
}

impl fmt::Display for AgentState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// What is known of the agent, or the script, that a session is running.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Agent {
    pub name: String,
    pub state: AgentState,
    /// Why it is blocked: permission, question or auth.
    pub kind: Option<String>,
    pub message: Option<String>,
    /// The id of the question that is showing. Any input uses it up.
    pub question: Option<String>,
    /// Whether that question takes a yes or a no.
    pub answerable: bool,
    /// In percent.
    pub progress: Option<u8>,
    pub conversation: Option<String>,
    pub since: Timestamp,
    /// The signal that the state came from.
    pub source: String,
    /// Somebody has attached or typed since the state began.
    pub seen: bool,
}

impl Agent {
    pub const PERMISSION: &str = "permission";
    pub const QUESTION: &str = "question";
    pub const AUTH: &str = "auth";

    pub fn asks_permission(&self) -> bool {
        self.state == AgentState::Blocked && self.kind.as_deref() == Some(Self::PERMISSION)
    }

    /// Without what a program printed, which no event may hold.
    pub fn without_text(&self) -> Self {
        Self { message: None, ..self.clone() }
    }
}

/// One record of the program status protocol, OSC 7501.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProgramStatus {
    pub state: AgentState,
    pub app: Option<String>,
    pub kind: Option<String>,
    pub progress: Option<u8>,
    pub title: Option<String>,
    pub message: Option<String>,
}

impl ProgramStatus {
    pub const MAX_MESSAGE: usize = 2048;

    /// Whether `text` can be an `app`, a `kind` or a part of a record's id.
    pub fn is_name(text: &str) -> bool {
        (1..=32).contains(&text.len())
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.+-".contains(&byte))
    }
}

/// What `persist report` tells a holder.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentReport {
    pub status: Option<ProgramStatus>,
    /// Withdraws all that has been reported.
    pub clear: bool,
    pub conversation: Option<String>,
    /// That conversation has had no turn yet.
    pub is_new: bool,
}

/// An agent that was running, with all that it takes to start it again.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentRun {
    /// Its name in the catalogue.
    pub agent: String,
    pub origin: Origin,
    /// Those of its arguments that hold for any conversation.
    pub options: Vec<String>,
    /// Where it was started.
    pub cwd: OsText,
    /// The worktree that it made for itself, and in which its conversation is.
    pub worktree: Option<OsText>,
    /// The folder of its settings and transcripts.
    pub home: OsText,
    pub conversation: Option<String>,
    /// That conversation has had a turn, or may have had.
    pub prompted: bool,
    /// So has this or an earlier one, so the prompt in the command must not be sent again.
    pub used: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Origin {
    /// By the session's own command, which was this.
    Declared { command: Vec<OsText> },
    /// At the session's shell. `start` is the line up to the agent's arguments.
    Typed { start: String },
    #[default]
    #[serde(other)]
    Unknown,
}

/// A conversation that ran in a session.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    pub agent: String,
    pub id: String,
    pub home: OsText,
}

impl AgentRun {
    pub fn current(&self) -> Option<Conversation> {
        Some(Conversation {
            agent: self.agent.clone(),
            id: self.conversation.clone()?,
            home: self.home.clone(),
        })
    }
}
