//! tmux's servers: sessions of windows of panes, where each pane is a persist session.
//!
//! The supervisor stores these, and takes out the panes that end. The tmux emulation makes every other change, and
//! any front end may read them.

mod cell;
mod excerpt;
mod notice;
mod tree;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

pub use self::cell::{Axis, Cell, Content, Rect};
pub use self::excerpt::Focus;
pub use self::notice::Notice;
pub use self::tree::Place;
use crate::supervisor::Summary;
use crate::{SessionId, Size, Timestamp};

/// The tag that marks a persist session as made for a pane. Its value is the pane's id.
pub const PANE_TAG: &str = "tmux.pane";

/// The number in `$1`, `@1` or `%1`.
pub type Id = u32;
/// Only those that have been set. Hooks are options too.
pub type Options = BTreeMap<String, Value>;
pub type Environment = BTreeMap<String, Variable>;

/// Some servers, with the persist sessions behind their panes and popups.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Layouts {
    pub servers: Vec<Server>,
    pub sessions: Vec<Summary>,
    /// Differs after any change to a server, and after a pane's program has started or ended.
    pub version: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Server {
    /// Random. It is the key in the store.
    pub id: u64,
    /// The path that names the server. Nothing listens there.
    pub socket: String,
    pub pid: u32,
    pub started: Timestamp,
    pub next: Counters,
    pub sessions: BTreeMap<Id, Session>,
    pub windows: BTreeMap<Id, Window>,
    pub panes: BTreeMap<Id, Pane>,
    pub marked_pane: Option<Id>,
    pub server_options: Options,
    pub session_options: Options,
    pub window_options: Options,
    pub environment: Environment,
    pub config_files: Vec<String>,
    /// Oldest first.
    pub buffers: Vec<Buffer>,
    /// By table, and then by key.
    pub bindings: BTreeMap<String, BTreeMap<String, Binding>>,
    pub clients: Vec<Client>,
    pub channels: BTreeMap<String, Channel>,
    /// The call that is starting the server, which lasts that long even without a session.
    pub starter: Option<ProcessId>,
    /// What has happened between calls and has a hook, which the next call runs.
    pub pending: Vec<Notice>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counters {
    pub session: Id,
    pub window: Id,
    pub pane: Id,
    pub buffer: Id,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    pub name: String,
    /// The sessions of a group have the same windows.
    pub group: Option<String>,
    pub created: Timestamp,
    pub attached: Option<Timestamp>,
    pub directory: String,
    /// Of new windows.
    pub size: Size,
    /// By index.
    pub links: BTreeMap<u32, Link>,
    /// Terminals show this in place of the active pane.
    pub popup: Option<SessionId>,
    pub options: Options,
    pub environment: Environment,
}

/// A window's place in a session. A window may have several.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub window: Id,
    /// The session's active window has the highest, and one that was never selected has 0.
    pub selected: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Window {
    /// Without one it is called after its active pane's program.
    pub name: Option<String>,
    /// In the order of their indexes.
    pub panes: Vec<Id>,
    /// The panes that have been selected, the active one last.
    pub selected: Vec<Id>,
    pub layout: Cell,
    /// The active pane fills the window.
    pub zoomed: bool,
    /// The name of the preset layout that was chosen last.
    pub preset: Option<String>,
    /// What `select-layout -o` goes back to.
    pub previous_layout: Option<Cell>,
    pub options: Options,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pane {
    pub session: SessionId,
    /// As tmux was given it.
    #[serde(default)]
    pub command: Vec<String>,
    /// The persist session was there first, so it keeps its name and label, and its history when it ends.
    #[serde(default)]
    pub adopted: bool,
    pub title: Option<Title>,
    /// The run whose end `remain-on-exit` has excused, whatever becomes of that option.
    pub remains_after: Option<u32>,
    #[serde(default)]
    pub input_off: bool,
    /// The mode that tmux would show, such as `copy-mode`.
    pub mode: Option<String>,
    /// The process that runs `pipe-pane`'s command.
    pub pipe: Option<ProcessId>,
    #[serde(default)]
    pub options: Options,
}

impl Pane {
    pub fn new(session: SessionId, command: Vec<String>) -> Self {
        let (adopted, title, remains_after, input_off, mode, pipe, options) = Default::default();
        Self { session, command, adopted, title, remains_after, input_off, mode, pipe, options }
    }

    /// The newer of the title that tmux was given and `own`, which the program has set.
    pub fn title<'a>(&'a self, own: Option<&'a str>) -> Option<&'a str> {
        let given = self.title.as_ref().filter(|title| own.is_none() || title.covers == digest(own));
        given.map(|title| title.text.as_str()).or(own)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Title {
    pub text: String,
    /// A digest of the program's own title at the time. That is output, which must not outlive `persist clear`.
    covers: u32,
}

impl Title {
    pub fn new(text: String, own: Option<&str>) -> Self {
        Self { text, covers: digest(own) }
    }
}

fn digest(text: Option<&str>) -> u32 {
    text.unwrap_or_default().bytes().fold(0, |sum, byte| sum.wrapping_mul(31).wrapping_add(byte.into()))
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Value {
    Text(String),
    Array(BTreeMap<u32, String>),
}

impl Value {
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Array(_) => None,
        }
    }

    /// A text counts as an array of one.
    pub fn into_array(self) -> BTreeMap<u32, String> {
        match self {
            Self::Text(text) => [(0, text)].into(),
            Self::Array(items) => items,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Variable {
    /// `None` keeps the variable out of new panes.
    pub value: Option<String>,
    /// Only formats see it.
    pub hidden: bool,
}

impl From<Option<String>> for Variable {
    fn from(value: Option<String>) -> Self {
        Self { value, hidden: false }
    }
}

/// A paste buffer. Its bytes may be many, so they travel and are stored apart, as [`Contents`].
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Buffer {
    pub name: String,
    /// It was given no name, so it is the default for a paste, and newer ones push it out.
    pub automatic: bool,
    pub created: Timestamp,
    /// Random, and new whenever the bytes change.
    pub contents: u64,
    pub size: usize,
    /// The first of the bytes.
    pub sample: String,
}

pub type Contents = BTreeMap<u64, ByteBuf>;

impl Buffer {
    pub fn new(name: String, automatic: bool, bytes: &[u8]) -> Self {
        let sample = String::from_utf8_lossy(&bytes[..bytes.len().min(200)]).into_owned();
        let (created, contents) = (Timestamp::now(), fastrand::u64(..));
        Self { name, automatic, created, contents, size: bytes.len(), sample }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Binding {
    pub command: String,
    pub note: Option<String>,
    pub repeats: bool,
}

/// A call of `tmux` that stays attached to a session.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Client {
    pub process: ProcessId,
    /// Its terminal's path, or `client-PID`.
    pub name: String,
    pub terminal_type: String,
    pub session: Id,
    pub last_session: Option<Id>,
    pub created: Timestamp,
    /// `None` for a control client that has given none.
    pub size: Option<Size>,
    /// By tmux's names, such as `control-mode` and `read-only`.
    pub flags: Vec<String>,
    /// What `display-message` would have shown it, oldest first.
    pub messages: Vec<(Timestamp, String)>,
}

impl Client {
    pub fn has_flag(&self, flag: &str) -> bool {
        self.flags.iter().any(|other| other == flag)
    }
}

/// What `wait-for` waits on.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Channel {
    /// It was signalled while nobody waited.
    pub signalled: bool,
    pub waiters: Vec<ProcessId>,
    pub locked: bool,
    /// Those that wait for the lock, the next one first.
    pub lockers: Vec<ProcessId>,
}

/// A pid, with the start time that tells its process from a later one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProcessId {
    pub pid: u32,
    pub started: Duration,
}
