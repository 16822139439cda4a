//! What can be asked of a holder, and what it tells the supervisor.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    AgentReport, AgentState, Checkpoint, CommandRecord, EventKind, Fault, FaultKind, Key, Message,
    NamedProcess, OsText, Record, SessionId, SessionName, Size, Spec, Status, Timestamp, WaitReason,
};

/// The most text that one `Send` may carry.
pub const MAX_SEND: usize = 16 << 20;
/// The most text that one `Read` may ask for.
pub const MAX_READ: usize = 64 << 20;

/// Each request gets one [`Response`], and then the connection is free for the next.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Request {
    Inspect {
        usage: bool,
    },
    /// Comes with the terminal's input and output descriptors, both non-blocking. The holder uses them
    /// directly until it answers `Detached`. From here on the client sends only [`Control`] messages.
    Attach(Attach),
    /// Detaches every client.
    Detach,
    /// Asks which terminal typed the command that is running, in order to move it.
    FindTerminal,
    /// Detaches that terminal, and tells its client where to attach.
    Switch {
        terminal: u64,
        to: Destination,
    },
    Read {
        select: Select,
        ansi: bool,
        max_bytes: usize,
        /// The client can read the log's files. If the text lies there, the answer is `Copied`.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        reads_log: bool,
    },
    /// Asks for a copy of the terminal and the commands, for a client to read or search with the log's files.
    Copy,
    Send {
        input: Vec<Input>,
        by: String,
        enter_delay: Duration,
        /// Input with an id that the holder has seen is not typed again.
        #[serde(default)]
        id: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reply: Option<Reply>,
    },
    /// Types a line into the shell and answers when it has finished.
    Run {
        id: Option<String>,
        line: String,
        by: String,
        if_busy: IfBusy,
    },
    Wait {
        until: Until,
    },
    /// Answers the question that is showing, if it has this id or none is given. The response is `Sent`.
    Answer {
        yes: bool,
        question: Option<String>,
        by: String,
    },
    Report(AgentReport),
    /// Holds until a client attaches, types or resizes.
    Resize {
        size: Size,
    },
    /// Forgets the lines above the screen.
    ClearScrollback,
    /// The same, and the screen too but for the cursor's line, as a terminal's own Clear does.
    ClearScreen,
    /// The commands of the shell that are remembered, oldest first.
    Commands,
    /// The rest are the supervisor's. After this one the connection carries [`Report`]s.
    Link {
        history_lost: bool,
    },
    Update {
        name: SessionName,
        spec: Box<Spec>,
    },
    Clear,
    /// With `restarting`, clients are told to come back.
    Stop {
        restarting: bool,
        /// For `kill`, which waits no longer than [`Spec::KILL_TIMEOUT`], even for a stop that is under way.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        hurry: bool,
    },
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Response {
    Done,
    Inspected {
        status: Status,
        live: Box<Live>,
    },
    Attached,
    /// `previous` is the session that it showed before this one.
    Terminal {
        terminal: u64,
        previous: Option<SessionId>,
    },
    /// The holder has let go of the terminal. `release` is the output still owed to it, and undoes the session's modes.
    Detached {
        why: DetachReason,
        #[serde(with = "serde_bytes")]
        release: Vec<u8>,
        /// The terminal's scrollback has the session's up to this line of it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        painted_until: Option<u64>,
    },
    Text(Text),
    /// `generation` is that of a [`Text`].
    Copied {
        saved: Box<Checkpoint>,
        generation: u64,
    },
    /// `cursor` is the end of the text before the input.
    Sent {
        cursor: String,
    },
    Ran(CommandRecord),
    Commands {
        commands: Vec<CommandRecord>,
    },
    /// What a `Wait` waited for has happened. `cursor` is the end of the text then.
    Happened {
        status: Status,
        cursor: String,
        waiting: Option<Waiting>,
    },
    Linked {
        record: Box<Record>,
    },
    Fault {
        fault: Fault,
    },
    #[serde(other)]
    Unknown,
}

impl Message for Request {
    const UNKNOWN: Self = Self::Unknown;
}

impl Message for Response {
    const UNKNOWN: Self = Self::Unknown;
}

impl Response {
    /// For a caller that got a kind of response that it did not ask for.
    pub fn unexpected(self) -> Fault {
        match self {
            Self::Fault { fault } => fault,
            _ => FaultKind::Unsupported.because("the session runs another version of persist; restart it"),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Attach {
    /// `None` leaves the session's size alone.
    pub size: Option<Size>,
    pub read_only: bool,
    /// The terminal already shows this session, so it is cleared before the repaint.
    pub redraw: bool,
    /// The far end is not a terminal that answers queries.
    pub mute: bool,
    /// The terminal takes the session's size. Each repaint begins with a [`size_mark`], and a resize brings one.
    pub follow_size: bool,
    pub detach_key: Option<Key>,
    /// What the session's stable links should lead to while this is the newest client.
    pub links: OfferedSockets,
    /// What describes this terminal and its login, for the session's shell. `None` leaves the shell as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variables: Option<crate::Variables>,
    /// The editor's tab gets this in place of the session's own [`NONCE_VAR`]. It is never stored.
    pub nonce: Option<OsText>,
    /// The terminal's input, output, control and local flags before the client made it raw.
    pub cooked: Option<[u32; 4]>,
    /// The terminal has the scrollback up to this line of it already.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub painted_until: Option<u64>,
    /// Paint no more lines of scrollback than this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_lines: Option<u64>,
    /// `None` if the client cannot move its terminal to another session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub switching: Option<Switching>,
    /// The far end wants only the output from now on. It is painted nothing, and does not count as a client.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub tap: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Switching {
    /// Opens the picker.
    pub key: Option<Key>,
    /// The session that the terminal showed before this one.
    pub previous: Option<SessionId>,
}

/// Where a terminal is to go, and how it is to attach there.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Destination {
    pub session: SessionId,
    pub read_only: bool,
    pub max_lines: Option<u64>,
}

/// Tells a terminal that follows the session's size what that is. It goes with the output, to stay in order with it,
/// and it first cancels any unfinished sequence.
pub fn size_mark(Size { cols, rows }: Size) -> Vec<u8> {
    format!("\x18\x1b]7690;{cols};{rows}\x07").into_bytes()
}

/// Paths that die with a login, such as the ssh agent's socket, by the name of the link that stands for each.
pub type OfferedSockets = BTreeMap<String, OsText>;

/// The secret with which an editor's shell integration signs its marks.
pub const NONCE_VAR: &str = "VSCODE_NONCE";

/// The editor's install folder, which an upgrade replaces. Whatever lies under it is reached through its link too.
pub const EDITOR_VAR: &str = "PERSIST_EDITOR";
/// A script for the session's shell to read after all its other start-up files.
pub const SHELL_AFTER_VAR: &str = "PERSIST_SHELL_AFTER";

/// Variables that in a session name the link of the same name, instead of the path that they were given.
pub const LINKED_VARS: &[&str] =
    &["SSH_AUTH_SOCK", "VSCODE_IPC_HOOK_CLI", "VSCODE_GIT_IPC_HANDLE", "VSCODE_GIT_ASKPASS_NODE", EDITOR_VAR];
/// How the name begins of a symbolic link that `--host` moves to the ssh agent of each new login.
pub const AGENT_LINK_PREFIX: &str = "persist-agent-";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Control {
    Resize {
        size: Size,
    },
    Detach,
    /// The user is looking at the terminal, and so has seen the agent's state.
    Seen,
    #[serde(other)]
    Unknown,
}

impl Message for Control {
    const UNKNOWN: Self = Self::Unknown;
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum DetachReason {
    Ended {
        status: Box<Status>,
    },
    /// `persist restart`: a new holder is coming.
    Restarting,
    /// The key, `persist detach`, or the terminal closing.
    Detached,
    /// The session's screen has been erased from the terminal, which is to go on to another. With no destination,
    /// the user is to choose one.
    Switching {
        to: Option<Destination>,
    },
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Select {
    Last {
        lines: usize,
    },
    Screen,
    Since {
        cursor: String,
    },
    /// A command's output, from its start or from a cursor within it.
    Command {
        id: String,
        since: Option<String>,
    },
    /// Physical rows, inclusive: 0 is the top of the screen, and history is negative.
    Rows {
        start: i64,
        end: i64,
        join: bool,
    },
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Text {
    pub text: String,
    pub cursor: String,
    pub truncated: bool,
    pub gap: bool,
    /// A full-screen program has the alternate screen, which cursors do not cover.
    pub alternate_screen: bool,
    /// For [`Until::Output`]. `None` if the session has ended, so that no more will come.
    pub generation: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Input {
    /// Pasted, if the program asked for bracketed paste.
    Text {
        text: String,
    },
    /// Written as it is.
    Raw {
        #[serde(with = "serde_bytes")]
        bytes: Vec<u8>,
    },
    Key {
        key: Key,
    },
}

/// Marks input as a person's reply to what they saw. A line of it is typed as they would type it: a full-screen program
/// gets keys and not a paste, and a program that acts on the first key gets neither the rest nor the Enter.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    /// Nothing is typed unless the question with this id still stands.
    pub question: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IfBusy {
    Wait,
    Refuse,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Until {
    Exit,
    Idle {
        quiet: Duration,
    },
    Prompt,
    Input,
    /// The agent is in one of these states, and has been heard from since the last `Send` or `Answer`.
    State {
        states: Vec<AgentState>,
    },
    /// Anything printed since the read that gave this generation.
    Output {
        generation: u64,
    },
}

/// What only a running holder knows.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Live {
    /// The process of each attached client.
    pub clients: Vec<u32>,
    pub waiting: Option<Waiting>,
    pub active_command: Option<CommandRecord>,
    pub last_command: Option<CommandRecord>,
    /// Something besides the session's own process is running.
    pub busy: bool,
    pub history_lines: usize,
    /// The cursor's column and row, from 0.
    pub cursor: (u16, u16),
    pub alternate_screen: bool,
    pub usage: Option<Usage>,
    /// How long ago a person typed, while a terminal is attached. Like `usage`, it is given only when asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub typed_ago: Option<Duration>,
    /// Given only when the holder is asked, since programs change these all the time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub modes: Option<TerminalModes>,
    /// The processes that a stop is waiting for.
    pub awaited: Vec<NamedProcess>,
    pub version: String,
}

/// What the program has set its terminal to. Rows and columns count from 0.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TerminalModes {
    /// The numbers of the private modes that are on.
    pub private: Vec<u16>,
    pub insert: bool,
    /// As DECSCUSR numbers it.
    pub cursor_shape: u16,
    pub modify_other_keys: u8,
    /// The first and the last row that scroll.
    pub region: (u16, u16),
    pub tabs: Vec<u16>,
    /// The column and row that the cursor goes back to, while the alternate screen is shown.
    pub primary_cursor: Option<(u16, u16)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Waiting {
    pub reason: WaitReason,
    pub message: Option<String>,
    pub since: Timestamp,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub memory_bytes: u64,
    pub cpu: Duration,
    pub tasks: u64,
}

/// From holder to supervisor, each answered by a [`Receipt`].
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub status: Status,
    /// Repeated until a receipt covers them.
    pub events: Vec<RaisedEvent>,
    pub saved: Option<Checkpoint>,
    /// The program could not be started, and whoever asked for it should hear why.
    pub failure: Option<Fault>,
    /// The session has ended in one of the ways that leave nothing behind.
    pub forget: bool,
    /// `None` from a holder that does not push these facts, and has to be asked with `Inspect`.
    pub live: Option<Live>,
    /// The message comes with the pty's master as a descriptor.
    pub pty: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RaisedEvent {
    pub number: u64,
    pub time: Timestamp,
    pub what: EventKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    /// False if the disk is full or failing. The next checkpoint to be stored must then be a full one.
    pub stored: bool,
}

/// The file that a holder leaves in the inbox when it ends with no supervisor to report to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FinalReport {
    pub record: Record,
    pub report: Report,
}
