//! What `--json`, MCP and the web page show. These shapes are a public contract: see docs/automation.md.

use std::collections::BTreeMap;

use persist_model::holder::{Text, Waiting};
use persist_model::supervisor::Summary;
use persist_model::{Agent, AgentState, CommandRecord, Event, EventKind, Record, SessionName, State, Status};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::json;

/// A session. Times are RFC 3339, in UTC.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SessionInfo {
    pub name: String,
    /// Stays the same through a rename, and differs when a name is used again.
    pub id: String,
    /// running, restarting, exited, stopped or interrupted.
    #[schemars(with = "String")]
    pub state: State,
    pub pid: Option<u32>,
    /// How many terminals are attached.
    pub clients: usize,
    pub client_pids: Vec<u32>,
    pub cwd: String,
    pub command: Vec<String>,
    /// The command is the user's shell.
    pub shell: bool,
    /// The name of the program in the foreground, or of the last one.
    pub foreground: Option<String>,
    pub title: Option<String>,
    pub label: Option<String>,
    pub workspace: String,
    /// Of the last run: its exit code, or 128 plus the signal that killed it.
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    /// Why the last run ended.
    pub reason: Option<String>,
    /// Set while the program wants input.
    pub waiting: Option<WaitingInfo>,
    /// The agent that is running, or a script that reports its state or asks a question.
    pub agent: Option<AgentInfo>,
    /// The ids of the agents' conversations that have run in it, oldest first.
    pub conversations: Vec<String>,
    /// The command that the session's shell is running.
    pub active_command: Option<CommandInfo>,
    pub last_command: Option<CommandInfo>,
    /// Something besides the session's own process is running.
    pub busy: bool,
    /// no, on-failure or always.
    pub restart: String,
    pub restarts: u32,
    pub resume: Option<String>,
    pub boot: bool,
    /// How many seconds its processes get to end by themselves when it is stopped.
    pub stop_timeout: f64,
    /// The processes that the last stop left running: daemons that others use, and those that it could not end.
    pub left_running: Vec<u32>,
    pub limits: LimitsInfo,
    pub usage: Option<UsageInfo>,
    pub oom_kills: u64,
    pub size: SizeInfo,
    /// How many lines of scrollback a running session has now.
    pub history_lines: Option<usize>,
    /// How many it may have.
    pub history_limit: u64,
    /// The most bytes that its log may take on disk. Null if it has no log.
    pub log_size: Option<u64>,
    pub no_history: bool,
    pub private: bool,
    pub auto_named: bool,
    /// The disk is full or failing, so a reboot would lose what is new.
    pub unsaved: bool,
    pub tags: BTreeMap<String, String>,
    pub created: String,
    pub started: Option<String>,
    pub ended: Option<String>,
    pub last_activity: String,
    /// systemd or direct.
    pub launcher: Option<String>,
    pub unit: Option<String>,
    pub scope: Option<String>,
    pub holder_pid: Option<u32>,
    pub holder_version: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SizeInfo {
    pub cols: u16,
    pub rows: u16,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LimitsInfo {
    /// In bytes.
    pub memory_max: Option<u64>,
    /// In percent of one CPU.
    pub cpu_quota: Option<u64>,
    pub tasks_max: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UsageInfo {
    pub memory_bytes: u64,
    pub cpu_seconds: f64,
    pub tasks: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WaitingInfo {
    /// blocked (reading the terminal) or attention (a bell or a notification).
    pub reason: String,
    /// The notification's text.
    pub message: Option<String>,
    pub since: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AgentInfo {
    pub name: String,
    /// idle, working, blocked, done, error or unknown.
    #[schemars(with = "String")]
    pub state: AgentState,
    /// Why it is blocked: permission, question or auth.
    pub kind: Option<String>,
    pub message: Option<String>,
    /// The id of the question that is showing. It is new for each question, and null just after any input.
    pub question: Option<String>,
    /// `answer` can say yes or no to that question.
    pub answerable: bool,
    /// In percent.
    pub progress: Option<u8>,
    /// Null unless it is known for certain.
    pub conversation: Option<String>,
    /// When the state began.
    pub since: String,
    /// Where the state came from: osc7501, report, title, screen, prompt or process.
    pub source: String,
    /// Somebody has attached or typed since the state began.
    pub seen: bool,
}

impl AgentInfo {
    /// Of a session that has ended, only an outcome is still true.
    pub(crate) fn of(status: &Status) -> Option<Self> {
        let is_true = |agent: &&Agent| {
            status.state == State::Running || status.state == State::Exited && agent.state.is_outcome()
        };
        status.agent.as_deref().filter(is_true).cloned().map(Into::into)
    }
}

impl From<Agent> for AgentInfo {
    fn from(agent: Agent) -> Self {
        let Agent {
            name,
            state,
            kind,
            message,
            question,
            answerable,
            progress,
            conversation,
            since,
            source,
            seen,
        } = agent;
        let since = since.to_string();
        Self { name, state, kind, message, question, answerable, progress, conversation, since, source, seen }
    }
}

/// A command of the session's shell.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CommandInfo {
    pub id: String,
    pub line: Option<String>,
    /// The shell's directory when it began. Null if that is not known.
    pub cwd: Option<String>,
    /// Null until it finishes.
    pub exit_code: Option<i32>,
    pub started: String,
    pub finished: Option<String>,
    /// Why a finished command has no exit code.
    pub error: Option<String>,
}

/// A command, in a list of what was run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ListedCommand {
    pub session: String,
    pub session_id: String,
    #[serde(flatten)]
    pub command: CommandInfo,
    /// In seconds. Null unless it has an exit code.
    pub duration: Option<f64>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReadInfo {
    pub text: String,
    /// Read from here to get what comes after this text.
    pub cursor: String,
    /// The limit on bytes left something out.
    pub truncated: bool,
    /// Output between the cursor that was given and this text is gone.
    pub gap: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunInfo {
    #[serde(flatten)]
    pub command: CommandInfo,
    /// What the command printed, and nothing else.
    pub output: String,
    /// Where `output` ends.
    pub cursor: String,
    pub truncated: bool,
    /// Some of the output has left the history, or was erased.
    pub gap: bool,
    /// The command is still running. Run with the same id to join it again.
    pub timed_out: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WaitInfo {
    #[schemars(with = "String")]
    pub state: State,
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    /// Just after the match, or else the end of the output so far.
    pub cursor: String,
    /// The text that matched.
    #[serde(rename = "match")]
    pub matched: Option<String>,
    /// Some of the output to be searched was already gone.
    pub gap: bool,
    pub waiting: Option<WaitingInfo>,
    pub agent: Option<AgentInfo>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EventInfo {
    pub cursor: u64,
    pub time: String,
    pub session: Option<String>,
    /// The session's id, which stays the same through a rename. Events from older versions have none.
    pub session_id: Option<String>,
    /// `type`, and the fields of that type.
    #[serde(flatten)]
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    #[serde(serialize_with = "public_event")]
    pub what: EventKind,
}

/// An event has its agent in the same shape as a session has.
fn public_event<S: Serializer>(what: &EventKind, to: S) -> Result<S::Ok, S::Error> {
    let EventKind::Agent { agent } = what else { return what.serialize(to) };
    json!({ "type": "agent", "agent": agent.clone().map(|agent| AgentInfo::from(*agent)) }).serialize(to)
}

impl From<Summary> for SessionInfo {
    fn from(Summary { record, live, boot, unsaved, .. }: Summary) -> Self {
        let unit = record.instance().map(SessionName::unit);
        let Record { id, name, spec, created, place, status, .. } = record;
        let (history_lines, holder_version) =
            live.as_ref().map(|live| (live.history_lines, live.version.clone())).unzip();
        let live = live.unwrap_or_default();
        let limits = spec.limits;
        Self {
            name: name.to_string(),
            id: id.to_string(),
            state: status.state,
            agent: AgentInfo::of(&status),
            conversations: status.conversations.into_iter().map(|conversation| conversation.id).collect(),
            pid: status.pid,
            clients: live.clients.len(),
            client_pids: live.clients,
            cwd: status.cwd.to_string(),
            command: spec.launch.command.iter().map(ToString::to_string).collect(),
            shell: spec.launch.plain_shell,
            foreground: status.foreground,
            title: status.title,
            label: spec.label,
            workspace: spec.workspace,
            exit_code: status.exit.and_then(|exit| exit.status()),
            signal: status.exit.and_then(|exit| exit.signal),
            reason: status.reason,
            waiting: live.waiting.map(Into::into),
            active_command: live.active_command.map(Into::into),
            last_command: live.last_command.map(Into::into),
            busy: live.busy,
            restart: spec.restart.as_str().to_owned(),
            restarts: status.restarts,
            resume: spec.resume,
            boot,
            stop_timeout: spec.stop_timeout.as_secs_f64(),
            left_running: status
                .survivors
                .spared
                .iter()
                .chain(&status.survivors.unkillable)
                .map(|process| process.pid)
                .collect(),
            limits: LimitsInfo {
                memory_max: limits.memory_max,
                cpu_quota: limits.cpu_quota,
                tasks_max: limits.tasks_max,
            },
            usage: live.usage.map(|usage| UsageInfo {
                memory_bytes: usage.memory_bytes,
                cpu_seconds: usage.cpu.as_secs_f64(),
                tasks: usage.tasks,
            }),
            oom_kills: status.oom_kills,
            size: SizeInfo { cols: status.size.cols, rows: status.size.rows },
            history_lines,
            history_limit: spec.history.lines,
            log_size: spec.history.on_disk.then_some(spec.history.log_size),
            no_history: !spec.history.on_disk,
            private: spec.private,
            auto_named: spec.auto_named,
            unsaved,
            tags: spec.tags,
            created: created.to_string(),
            started: status.started.map(|time| time.to_string()),
            ended: status.ended.map(|time| time.to_string()),
            last_activity: status.last_activity.to_string(),
            launcher: place.as_ref().map(|place| place.launcher.as_str().to_owned()),
            unit,
            scope: status.scope,
            holder_pid: place.filter(|_| status.state.is_live()).map(|place| place.holder_pid),
            holder_version,
        }
    }
}

impl SessionInfo {
    /// What a list shows as the session's command: what its shell is running, or else what it is.
    pub fn doing(&self) -> String {
        let line = self.active_command.as_ref().and_then(|command| command.line.clone());
        let foreground = self.foreground.clone().filter(|_| self.shell || self.last_command.is_some());
        line.or(foreground).unwrap_or_else(|| match &self.command[..] {
            [shell, option, line] if option == "-c" && is_shell(shell) => line.clone(),
            words => crate::command_line(words),
        })
    }
}

/// To other programs, such as `grep` and `python3`, what follows `-c` is no command line.
fn is_shell(program: &str) -> bool {
    matches!(
        program.rsplit('/').next(),
        Some("sh" | "ash" | "bash" | "dash" | "fish" | "ksh" | "tcsh" | "zsh")
    )
}

impl From<Waiting> for WaitingInfo {
    fn from(Waiting { reason, message, since }: Waiting) -> Self {
        Self { reason: reason.as_str().to_owned(), message, since: since.to_string() }
    }
}

impl From<CommandRecord> for CommandInfo {
    fn from(
        CommandRecord { id, line, cwd, started, finished, exit_code, failure, .. }: CommandRecord,
    ) -> Self {
        Self {
            id,
            line,
            cwd: cwd.map(|cwd| cwd.to_string()),
            exit_code,
            started: started.to_string(),
            finished: finished.map(|time| time.to_string()),
            error: failure,
        }
    }
}

impl ListedCommand {
    pub(crate) fn new(session: &Record, command: CommandRecord) -> Self {
        // One with no exit code may have been closed long after its end, as at the next boot.
        let end = command.finished.filter(|_| command.exit_code.is_some());
        let millis = end.and_then(|end| end.0.checked_sub(command.started.0));
        Self {
            session: session.name.to_string(),
            session_id: session.id.to_string(),
            command: command.into(),
            duration: millis.map(|millis| millis as f64 / 1000.0),
        }
    }
}

impl From<Text> for ReadInfo {
    fn from(Text { text, cursor, truncated, gap, .. }: Text) -> Self {
        Self { text, cursor, truncated, gap }
    }
}

impl WaitInfo {
    pub(crate) fn new(status: &Status, cursor: String) -> Self {
        let exit = status.exit.unwrap_or_default();
        Self {
            state: status.state,
            exit_code: exit.status(),
            signal: exit.signal,
            cursor,
            matched: None,
            gap: false,
            waiting: None,
            agent: AgentInfo::of(status),
        }
    }
}

impl From<Event> for EventInfo {
    fn from(Event { cursor, time, session, id, what, .. }: Event) -> Self {
        Self {
            cursor,
            time: time.to_string(),
            session: session.map(|name| name.to_string()),
            session_id: id.map(|id| id.to_string()),
            what,
        }
    }
}
