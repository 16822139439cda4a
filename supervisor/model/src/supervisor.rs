//! What can be asked of the supervisor.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::holder::{Live, OfferedSockets};
use crate::layout::{Contents, Focus, Layouts, Server};
use crate::{
    Checkpoint, Event, Fault, FaultKind, Launch, Launcher, Limits, Message, NamedProcess, OsText, Record,
    Restart, Secrets, SessionId, SessionName, Size, Spec, Timestamp,
};

/// A connection carries one request and its [`Response`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Request {
    List {
        usage: bool,
    },
    /// Like `List`, without asking the holders anything.
    Records,
    Describe {
        session: Target,
        usage: bool,
    },
    /// Like `Describe`, without asking the holder anything.
    Find {
        session: Target,
        /// Without waiting for a start or a stop that is under way.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        at_once: bool,
    },
    /// The stored text of a session.
    Load {
        session: Target,
    },
    Create {
        name: SessionName,
        spec: Box<Spec>,
        boot: bool,
        start: Start,
    },
    /// Finds, restores or makes the session for an editor's tab. `spec` is the shell that the tab would make.
    OpenTab {
        tab: Tab,
        spec: Box<Spec>,
        start: Start,
    },
    Start {
        session: Target,
        start: Start,
    },
    Restart {
        session: Target,
        start: Start,
    },
    Stop {
        session: Target,
    },
    Kill {
        session: Target,
    },
    Rename {
        session: Target,
        to: SessionName,
    },
    Set {
        session: Target,
        change: Change,
    },
    Clear {
        session: Target,
    },
    Prune(Prune),
    /// Events after a cursor. With `wait`, answers only when there are some.
    Events {
        since: u64,
        wait: bool,
    },
    Health,
    /// Every tmux server. With `seen`, answers only when their version is another.
    Layouts {
        seen: Option<u64>,
    },
    /// The first of these tmux servers that exists. No server changes until the connection has carried a
    /// `SaveLayout`, or has closed.
    LeaseLayout {
        sockets: Vec<String>,
        /// An excerpt will do, which cannot be saved.
        focus: Option<Focus>,
    },
    /// `contents` has the bytes of the buffers that are new.
    SaveLayout {
        server: Box<Server>,
        contents: Contents,
    },
    LoadBuffer {
        contents: u64,
    },
    /// The other machine ids that have sessions in this home folder.
    Machines,
    /// Moves another machine id's sessions here. The answer lists them. With `force`, doubts do not stop it.
    TakeOver {
        machine: String,
        force: bool,
    },
    /// Asks the supervisor to exit, so that another can take over.
    Yield,
    /// A new holder asks what to hold. After `Assigned` the connection carries its reports.
    Claim {
        instance: SessionName,
        launcher: Launcher,
    },
    /// A holder that has no link asks for one. The last supervisor may have died before it stored the assignment.
    Relink {
        socket: OsText,
    },
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Response {
    Sessions(SessionList),
    /// A warning here says, for one, that a change is made but not on disk.
    Session {
        session: Box<Summary>,
        warnings: Vec<String>,
    },
    Loaded {
        saved: Option<Checkpoint>,
    },
    /// `cursor` is the one to ask with next.
    Events {
        events: Vec<Event>,
        cursor: u64,
    },
    Health(Health),
    Layouts(Layouts),
    Buffer {
        #[serde(with = "serde_bytes")]
        bytes: Vec<u8>,
    },
    Machines {
        machines: Vec<OtherMachine>,
    },
    Assigned(Box<Assignment>),
    Done,
    Fault {
        fault: Fault,
    },
    #[serde(other)]
    Unknown,
}

impl Message for Request {
    const UNKNOWN: Self = Self::Unknown;

    fn is_understood(&self) -> bool {
        match self {
            Self::Create { spec, .. } | Self::OpenTab { spec, .. } => {
                !matches!(spec.restart, Restart::Unknown(_))
            }
            Self::Set { change, .. } => !matches!(change.restart, Some(Restart::Unknown(_))),
            Self::Claim { launcher, .. } => !matches!(launcher, Launcher::Unknown(_)),
            _ => true,
        }
    }
}

impl Message for Response {
    const UNKNOWN: Self = Self::Unknown;
}

impl Response {
    /// For a caller that got a kind of response that it did not ask for.
    pub fn unexpected(self) -> Fault {
        FaultKind::Unsupported.because("the supervisor is another version of persist; see `persist doctor`")
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SessionList {
    pub sessions: Vec<Summary>,
    /// The last event that these sessions reflect.
    pub cursor: u64,
    pub warnings: Vec<String>,
}

/// A session by its name, or by the identity that follows it through a rename.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    Name(SessionName),
    Id(SessionId),
}

impl From<&SessionName> for Target {
    fn from(name: &SessionName) -> Self {
        Self::Name(name.clone())
    }
}

impl From<SessionId> for Target {
    fn from(id: SessionId) -> Self {
        Self::Id(id)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// Its environment, resource limits and terminal settings come only in answer to `Find`.
    pub record: Record,
    /// `None` if the session has ended, or its holder was not asked or did not answer.
    pub live: Option<Live>,
    /// The holder was asked, and did not answer in time.
    #[serde(default)]
    pub silent: bool,
    pub boot: bool,
    pub unsaved: bool,
    /// The processes that a stop is waiting for.
    #[serde(default)]
    pub awaited: Vec<NamedProcess>,
}

/// How to start a session this once.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Start {
    /// Replaces the recorded launch, for good.
    pub launch: Option<Box<Launch>>,
    pub size: Option<Size>,
    /// A client is about to attach, and should see the program's first bytes live.
    pub attaching: bool,
    pub links: OfferedSockets,
    /// What describes the caller's terminal and login. It replaces what the recorded launch has, for this run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variables: Option<crate::Variables>,
    pub secrets: Secrets,
}

/// An editor's terminal tab.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tab {
    /// The same when the editor revives or relaunches the tab.
    pub identity: Option<String>,
    /// The client that will attach.
    pub pid: u32,
    pub window_opened: Timestamp,
    pub wanted: Wanted,
    /// A program opened it for its own commands, so it adopts no shell.
    pub by_program: bool,
    /// Refused with `Invalid` if a shell would have to be made for it.
    pub only_existing: bool,
    /// It stands in for a shell that has gone, so it takes no other tab's.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub never_adopts: bool,
}

impl Tab {
    /// The tag that says, with one of the values below, whether a later tab may adopt the shell.
    pub const TAG: &str = "tab";
    /// No: its tab was closed while the window stayed.
    pub const CLOSED: &str = "closed";
    /// No: a program opened its tab.
    pub const PROGRAM: &str = "program";
    /// Yes, at once: a tab adopted it, turned out to be a program's, and gave it back.
    pub const RETURNED: &str = "returned";
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wanted {
    /// Its own shell, else an orphan of the workspace, else a new one.
    #[default]
    Any,
    This(SessionId),
    /// Refused with `Exists` if another terminal has it.
    IfDetached(SessionId),
}

/// Settings to change. `None` leaves one alone.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Change {
    /// Empty removes the label.
    pub label: Option<String>,
    /// Empty leaves the session in no workspace.
    pub workspace: Option<String>,
    pub restart: Option<Restart>,
    /// Empty removes it.
    pub resume: Option<String>,
    /// Zero lifts a limit.
    pub limits: Limits,
    pub stop_timeout: Option<Duration>,
    pub history_lines: Option<u64>,
    pub log_size: Option<u64>,
    pub private: Option<bool>,
    pub boot: Option<bool>,
    /// `None` removes a tag.
    pub tags: BTreeMap<String, Option<String>>,
}

impl Change {
    pub fn apply(&self, spec: &mut Spec) {
        let text = |new: &Option<String>, old: &mut Option<String>| {
            *old = new.clone().or(old.take()).filter(|text| !text.is_empty());
        };
        text(&self.label, &mut spec.label);
        text(&self.resume, &mut spec.resume);
        let limit = |new: Option<u64>, old: Option<u64>| new.or(old).filter(|&limit| limit > 0);
        spec.limits = Limits {
            memory_max: limit(self.limits.memory_max, spec.limits.memory_max),
            cpu_quota: limit(self.limits.cpu_quota, spec.limits.cpu_quota),
            tasks_max: limit(self.limits.tasks_max, spec.limits.tasks_max),
        };
        spec.workspace = self.workspace.clone().unwrap_or(std::mem::take(&mut spec.workspace));
        spec.restart = self.restart.unwrap_or(spec.restart);
        spec.stop_timeout = self.stop_timeout.unwrap_or(spec.stop_timeout);
        spec.history.lines = self.history_lines.unwrap_or(spec.history.lines);
        spec.history.log_size = self.log_size.unwrap_or(spec.history.log_size);
        spec.private = self.private.unwrap_or(spec.private);
        // A shell that is wanted at every boot is no throwaway.
        spec.auto_named &= self.boot != Some(true);
        for (key, value) in &self.tags {
            match value {
                Some(value) => spec.tags.insert(key.clone(), value.clone()),
                None => spec.tags.remove(key),
            };
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Prune {
    pub older_than: Duration,
    pub interrupted: bool,
    pub dry_run: bool,
    /// Spare every session but this one.
    pub only: Option<SessionId>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Health {
    pub pid: u32,
    pub version: String,
    pub launcher: Launcher,
    /// Why nothing is being saved, if so.
    pub store_fault: Option<String>,
    pub warnings: Vec<String>,
}

/// Another host that shares the home folder, or this one before its machine id changed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OtherMachine {
    pub id: String,
    /// `None` if they cannot be counted without opening its store.
    pub sessions: Option<usize>,
    /// It is in use, or has been since persist first ran here.
    pub is_active: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    pub record: Record,
    pub saved: Option<Checkpoint>,
    pub cause: Cause,
    pub start: Start,
    /// The message comes with the pty's master as a descriptor.
    #[serde(default)]
    pub pty: bool,
}

/// Why a holder was started, which decides what it does if there is nothing it can run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// Someone is waiting to hear that it started.
    Requested,
    /// It is declared to start at boot, so it keeps trying.
    Boot,
    /// The holder before crashed. Nobody asked for the command to run again.
    Recovery,
    /// Nothing says that the command is to run, so this is handled like `Recovery`.
    #[serde(other)]
    Unknown,
}
