//! The tools' arguments and results. The comments on the fields are what the model reads.

use std::collections::BTreeMap;
use std::time::Duration;

use persist_client::info::{EventInfo, ListedCommand, SessionInfo, WaitInfo};
use persist_client::{Format, quantity};
use persist_model::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Within the minute after which clients usually give up on a call.
const DEFAULT_TIMEOUT: f64 = 45.0;
/// A model's context is small.
pub const DEFAULT_MAX_BYTES: usize = 32 << 10;

pub fn seconds(seconds: f64) -> Result<Duration> {
    quantity::duration(&seconds.to_string())
}

pub fn timeout(given: Option<f64>) -> Result<Option<Duration>> {
    seconds(given.unwrap_or(DEFAULT_TIMEOUT)).map(Some)
}

pub fn format(ansi: bool, max_bytes: Option<usize>) -> Format {
    Format { ansi, max_bytes: max_bytes.unwrap_or(DEFAULT_MAX_BYTES), ..Format::default() }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Named {
    /// The session's name.
    pub name: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Create {
    /// 1 to 64 letters, digits, _ - and .
    pub name: String,
    /// A line for /bin/sh, or a program and its arguments. Leave it out for the user's shell, in which `run` works.
    pub command: Option<Command>,
    /// The directory to start in. By default, the project's.
    pub cwd: Option<String>,
    /// Variables to add to this server's environment.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// Free text that the user sees beside the name.
    pub label: Option<String>,
    /// When to launch the command again after it ends.
    #[schemars(extend("enum" = ["no", "on-failure", "always", null]))]
    pub restart: Option<String>,
    /// COLSxROWS. By default 120x40.
    pub size: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum Command {
    Line(String),
    Words(Vec<String>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Send {
    /// The session's name.
    pub name: String,
    /// Literal text. Key names are not interpreted: use `keys` for those.
    pub text: String,
    /// Press Enter afterwards.
    #[serde(default)]
    pub enter: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Answer {
    /// The session's name.
    pub name: String,
    /// True allows this one thing, and false refuses it.
    pub yes: bool,
    /// `agent.question` from the status that you read. If another question is showing by now, this fails.
    pub question: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Conversation {
    /// The session's name.
    pub name: String,
    /// One of the session's `conversations`. By default the latest.
    pub id: Option<String>,
    /// The most text to return, from the end. By default 32768.
    pub max_bytes: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Keys {
    /// The session's name.
    pub name: String,
    /// In order: a character, Enter, Tab, Escape, Backspace, Space, Up, Down, Left, Right, Home, End, PageUp,
    /// PageDown, Delete or F1 to F12, with C- (Ctrl), M- (Alt) or S- (Shift) in front.
    pub keys: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Read {
    /// The session's name.
    pub name: String,
    /// The last N lines. With no other choice, the last 200.
    pub lines: Option<usize>,
    /// The screen as it is now: the way to see a full-screen program.
    #[serde(default)]
    pub screen: bool,
    /// What came after this cursor, from an earlier result. "0" is the start.
    pub since: Option<String>,
    /// The output of the command with this id. With `since`, the rest of it.
    pub command: Option<String>,
    /// Keep colours, as escape sequences.
    #[serde(default)]
    pub ansi: bool,
    /// The most text to return. By default 32768.
    pub max_bytes: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Run {
    /// The session's name.
    pub name: String,
    /// The command line, as a person would type it at that shell.
    pub command: String,
    /// Your name for this run. Calling again with it joins or returns the first, and never runs the line twice.
    pub id: Option<String>,
    /// Seconds to wait, by default 45. After that the command goes on, and `timed_out` is true.
    pub timeout: Option<f64>,
    /// The most output to return. By default 32768.
    pub max_bytes: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Wait {
    /// The session's name.
    pub name: String,
    /// exit: its command ends. match: its output matches `pattern`, as it may have already. idle: it is quiet for
    /// `idle_seconds`. prompt: its shell is at a prompt. input: its agent has stopped working, or another program
    /// is blocked on the terminal or wants attention. state: its agent is in one of `states`.
    pub until: Until,
    /// A regular expression, for `match`. ^ and $ match at each line.
    pub pattern: Option<String>,
    /// For `state`: any of idle, working, blocked, done and error. A state from before your `send` does not count.
    #[serde(default)]
    pub states: Vec<String>,
    /// For `idle`. By default 2.
    pub idle_seconds: Option<f64>,
    /// Count only output after this cursor.
    pub since: Option<String>,
    /// Seconds to wait, by default 45.
    pub timeout: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum Until {
    Exit,
    Match,
    Idle,
    Prompt,
    Input,
    State,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Events {
    /// The `cursor` of an earlier `events` or `list`. By default, the oldest event kept.
    pub since: Option<u64>,
    /// Only this session's.
    pub name: Option<String>,
    /// Seconds to wait if there are none yet. By default it returns at once.
    pub timeout: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Commands {
    /// Only this session's.
    pub name: Option<String>,
    /// How many of the newest to return. By default 50, and never more than fit in 32768 bytes.
    pub last: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub struct CommandList {
    /// Oldest first.
    pub commands: Vec<ListedCommand>,
    /// Older ones were left out.
    pub truncated: bool,
}

impl CommandList {
    /// The `last` of `commands`, as far as they fit.
    pub fn newest(mut commands: Vec<ListedCommand>, last: usize) -> Self {
        let mut bytes = 0;
        let fits = |command: &&ListedCommand| {
            bytes += serde_json::to_string(command).expect("results always serialize").len();
            bytes <= DEFAULT_MAX_BYTES
        };
        let older = commands.len() - commands.iter().rev().take(last).take_while(fits).count();
        Self { commands: commands.split_off(older), truncated: older > 0 }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Listed {
    pub sessions: Vec<SessionInfo>,
    /// The event cursor at which this list is true.
    pub cursor: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct Sent {
    /// Where the output was before the input. Give it as `since` to get the answer.
    pub cursor: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Waited {
    /// It did not happen in time. Nothing else is set.
    pub timed_out: bool,
    #[serde(flatten)]
    pub happened: Option<WaitInfo>,
}

#[derive(Serialize, JsonSchema)]
pub struct Happened {
    /// In order. One of type "resync" means that some are gone: call `list`.
    pub events: Vec<EventInfo>,
    /// The `since` of the next call.
    pub cursor: u64,
}
