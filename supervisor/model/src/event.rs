//! The event log's entries. They never hold output, input or command lines.

use serde::{Deserialize, Serialize};

use crate::{Agent, SessionId, SessionName, Timestamp, UnknownName, UnknownValue};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// Grows by one with each event.
    pub cursor: u64,
    pub time: Timestamp,
    /// `None` on a resync that concerns every session.
    pub session: Option<SessionName>,
    /// The session's id. Events that older versions stored have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<SessionId>,
    /// With `private`, lets a scoped reader filter events of sessions that are gone.
    pub workspace: String,
    pub private: bool,
    pub what: EventKind,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum EventKind {
    Created,
    Started {
        pid: u32,
    },
    Attached {
        clients: u32,
    },
    Detached {
        clients: u32,
    },
    Renamed {
        from: SessionName,
    },
    /// A setting changed: label, workspace, policy, limits or start at boot.
    Changed,
    Cleared,
    CommandStarted {
        id: String,
    },
    CommandFinished {
        id: String,
        exit_code: Option<i32>,
    },
    WaitingForInput {
        reason: WaitReason,
    },
    /// No longer waiting for input.
    Resumed,
    /// An agent has come or gone, or its state, question or conversation is another. It has no message.
    Agent {
        agent: Option<Box<Agent>>,
    },
    InputSent {
        by: String,
        pid: Option<u32>,
    },
    OutOfMemory,
    Exited {
        exit_code: Option<i32>,
        signal: Option<i32>,
        reason: String,
    },
    Restarted {
        pid: u32,
        restarts: u32,
    },
    Stopped,
    Interrupted,
    Removed,
    /// The tmux window whose active pane this session is has changed: its panes, their places, titles or colours.
    Layout {
        window: String,
    },
    /// Events are missing here: take a new snapshot.
    Resync,
    #[serde(untagged)]
    Unknown(UnknownValue),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitReason {
    /// The foreground program is reading the terminal.
    Blocked,
    /// It rang the bell or sent a notification.
    Attention,
    #[serde(untagged)]
    Unknown(UnknownName),
}

impl WaitReason {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Blocked => "blocked",
            Self::Attention => "attention",
            Self::Unknown(_) => "unknown",
        }
    }
}
