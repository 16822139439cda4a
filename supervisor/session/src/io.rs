//! All that goes into a session, and all that comes out.

use std::time::Duration;

use jiff::tz::TimeZone;
use persist_agents::Sighting;
use persist_model::holder::{
    Control, FinalReport, OfferedSockets, Receipt, Report, Request, Response, Usage,
};
use persist_model::{Exit, Limits, NamedProcess, OsText, Record, Result, Size, Survivors, Variables};
use serde::{Deserialize, Serialize};

use crate::{AgentErrand, LogWrite};

/// A connection to the holder. The holder never uses a number twice.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ClientId(pub u64);

impl ClientId {
    /// The owner of a request that the session makes of itself.
    pub(crate) const NOBODY: Self = Self(u64::MAX);
}

/// It has no `Debug`, so that keystrokes and output cannot reach a log.
pub enum Input<'a> {
    /// `written` says how much of it the holder has already given to the [`crate::Session::direct_viewer`].
    PtyOutput {
        bytes: &'a [u8],
        written: Option<(ClientId, usize)>,
    },
    /// The pty took this much of [`crate::Session::pty_input`].
    PtyWrote(usize),
    ViewerInput {
        client: ClientId,
        bytes: &'a [u8],
    },
    /// The viewer's terminal took this much of [`crate::Session::viewer_output`].
    ViewerWrote {
        client: ClientId,
        count: usize,
    },
    Request {
        client: ClientId,
        pid: Option<u32>,
        request: Request,
    },
    Control {
        client: ClientId,
        control: Control,
    },
    Receipt {
        client: ClientId,
        receipt: Receipt,
    },
    ClientGone(ClientId),
    /// The holder got SIGTERM.
    Terminate,
    /// The program has ended, and what it printed has been passed on.
    Exited(Exit),
    /// The kernel has killed this many more processes for want of memory.
    OutOfMemory(u64),
    /// One of those given to [`Effect::WatchProcesses`] has ended.
    WatchedProcessEnded,
    /// The processes that [`Effect::EndProcesses`] is waiting for.
    Awaiting(Vec<NamedProcess>),
    /// A deadline may have come.
    Timer,

    // The rest each answer one effect.
    Launched(Result<Launched>),
    ProcessesEnded(Survivors),
    Probed(Probe),
    Host(HostState),
    LimitsChanged {
        client: ClientId,
        outcome: Result<()>,
    },
    SocketsForwarded,
    /// `reachable` is false if there is no supervisor, and none may be started.
    SupervisorCalled {
        reachable: bool,
    },
    ReportLeft,
    LogWritten {
        succeeded: bool,
    },
}

pub enum Effect {
    Reply {
        client: ClientId,
        response: Box<Response>,
    },
    Disconnect(ClientId),
    SendReport {
        client: ClientId,
        report: Box<Report>,
    },
    /// Write the final report to the inbox, since no supervisor has confirmed it.
    LeaveReport(Box<FinalReport>),
    /// Have a supervisor run and link to us. None can be started during a shutdown.
    CallSupervisor {
        shutting_down: bool,
    },
    /// `fresh_login` says that the record's environment is that of a login which is still there.
    Launch {
        record: Box<Record>,
        fresh_login: bool,
        /// Those of the terminal that the run is for, if there is one.
        variables: Option<Variables>,
        /// The shell's commands in earlier runs.
        history: Vec<String>,
    },
    Resize(Size),
    /// Send the foreground program SIGWINCH.
    AskRedraw,
    ClosePty,
    /// While that is under way, this only changes the timeout.
    EndProcesses {
        timeout: Duration,
    },
    Probe {
        usage: bool,
        errand: AgentErrand,
    },
    /// Replaces the processes that are watched.
    WatchProcesses(Vec<u32>),
    AskHost,
    ChangeLimits {
        client: ClientId,
        from: Limits,
        to: Limits,
    },
    /// Point the session's links at the sockets of these clients, which come newest first, and offer the shell these variables.
    Forward {
        sockets: Vec<OfferedSockets>,
        variables: Option<Variables>,
    },
    WriteLog(Box<LogWrite>),
    Notify(Notice),
    /// A burst is over, so freed memory can go back to the system.
    ReleaseMemory,
    /// The last effect. An error means that the program never ran.
    Exit(Result<()>),
}

/// For the service manager.
#[derive(Debug, Clone, PartialEq)]
pub enum Notice {
    Ready,
    Stopping { within: Duration },
    Status(String),
}

#[derive(Debug, Clone)]
pub struct Launched {
    pub pid: u32,
    pub scope: Option<String>,
    pub cwd: OsText,
    pub program: String,
    /// What the shell's hooks sign their marks with, if it is a shell that has them.
    pub mark_token: Option<String>,
    /// For the line that is printed between two runs.
    pub time_zone: TimeZone,
    pub resumption: Option<Resumption>,
}

/// What is done about the agent that the last run had.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Resumption {
    pub notice: String,
    /// The line for the shell, and whether to enter it, or only to type it.
    pub line: Option<(String, bool)>,
}

/// What the kernel says of the program at one moment.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Probe {
    /// A foreground process has taken all input and waits for more, and no output is on its way to us.
    pub blocked: bool,
    /// That process is a shell, and not a program that one of its key bindings has started.
    pub shell_reads: bool,
    /// The shell with our hooks has become another program, through `exec`.
    pub shell_replaced: bool,
    pub foreground: Option<String>,
    pub cwd: Option<OsText>,
    /// The processes besides the program itself, those in the foreground first.
    pub others: Vec<u32>,
    pub usage: Option<Usage>,
    #[serde(default)]
    pub agent: Option<Box<Sighting>>,
    /// The kernel collects the pty's input into lines.
    #[serde(default)]
    pub reads_lines: bool,
    #[serde(default)]
    pub echoes: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct HostState {
    /// Whether the user manager is going down. `None` if there is none, or it does not answer.
    pub shutting_down: Option<bool>,
    /// The holder's unit is in the first half of `systemctl restart`.
    pub restarting: bool,
}
