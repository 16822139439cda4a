//! The options that several commands share.
//!
//! The structs have plain comments: clap would make a doc comment the description of each command that has them.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use clap::builder::{OsStringValueParser, PossibleValuesParser, TypedValueParser};
use persist_client::{Client, DEFAULT_MAX_BYTES, Format, quantity};
use persist_model::supervisor::Change;
use persist_model::{Context, FaultKind, Limits, OsText, Record, Restart, Result, SessionName, Size, Spec};

use crate::output::Output;

// The name of a session that exists.
#[derive(Args)]
pub struct Existing {
    /// The session
    #[arg(value_name = "NAME")]
    pub session: SessionName,
}

impl Existing {
    pub async fn find(&self, client: &Client) -> Result<Record> {
        client.find(&self.session).await
    }
}

// What can be chosen for a new session, and changed later.
#[derive(Args, Default, PartialEq)]
pub struct Settings {
    /// Free text to show beside the name
    #[arg(long, value_name = "TEXT")]
    label: Option<String>,
    /// The folder that the session belongs to [default: the editor's, the project's or the git root]
    #[arg(long, value_name = "DIR")]
    workspace: Option<OsString>,
    /// Launch the command again when it ends
    #[arg(long, value_name = "WHEN", ignore_case = true, value_parser = policy())]
    restart: Option<Restart>,
    /// The command line for every launch after the first, such as 'claude --continue'
    #[arg(long, value_name = "CMDLINE")]
    resume: Option<String>,
    /// How long its processes get to end by themselves when it is stopped [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = quantity::stop_timeout)]
    stop_timeout: Option<Duration>,
    /// The lines of scrollback to keep, besides the screen [default: 10000]
    #[arg(long, value_name = "N", value_parser = quantity::history_lines)]
    history_lines: Option<u64>,
    /// The most that the log of its output may take on disk, from 64K up [default: 256M]
    #[arg(long, value_name = "SIZE", value_parser = quantity::log_size)]
    log_size: Option<u64>,
    /// Limit memory, such as 4G, or 'none'
    #[arg(long, value_name = "SIZE", value_parser = |text: &str| limit(text, quantity::bytes))]
    memory_max: Option<u64>,
    /// Limit CPU time, such as 50% of one CPU or 200% for two, or 'none'
    #[arg(long, value_name = "PERCENT", value_parser = |text: &str| limit(text, quantity::percent))]
    cpu_quota: Option<u64>,
    /// Limit the number of processes and threads, or 'none'
    #[arg(long, value_name = "N", value_parser = |text: &str| limit(text, quantity::count))]
    tasks_max: Option<u64>,
    /// Start at boot, with nobody logged in
    #[arg(long)]
    boot: bool,
    /// Hide the session from MCP and the web page
    #[arg(long)]
    private: bool,
}

fn policy() -> impl TypedValueParser<Value = Restart> {
    PossibleValuesParser::new(Restart::ALL.map(Restart::as_str)).try_map(|name| name.parse())
}

/// To a [`Change`], zero is no limit.
fn limit(text: &str, parse: fn(&str) -> Result<u64>) -> Result<u64> {
    if text.eq_ignore_ascii_case("none") {
        return Ok(0);
    }
    Some(parse(text)?)
        .filter(|&limit| limit > 0)
        .ok_or_else(|| FaultKind::Invalid.because("give a limit above 0, or 'none'"))
}

impl Settings {
    pub fn change(&self) -> Result<Change> {
        let resolve = |folder: &OsString| {
            let path = if folder.is_empty() { Ok(PathBuf::new()) } else { std::fs::canonicalize(folder) };
            path.map(|path| path.to_string_lossy().into_owned())
                .context(format!("cannot use {} as a workspace", folder.display()))
        };
        Ok(Change {
            label: self.label.clone(),
            workspace: self.workspace.as_ref().map(resolve).transpose()?,
            restart: self.restart,
            resume: self.resume.clone(),
            limits: Limits {
                memory_max: self.memory_max,
                cpu_quota: self.cpu_quota,
                tasks_max: self.tasks_max,
            },
            stop_timeout: self.stop_timeout,
            history_lines: self.history_lines,
            log_size: self.log_size,
            private: self.private.then_some(true),
            boot: self.boot.then_some(true),
            ..Change::default()
        })
    }
}

// All that describes a new session.
#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Session options")]
pub struct Creation {
    /// The directory to start in [default: this one]
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Add to the environment, which is otherwise this terminal's
    #[arg(long, value_name = "K=V", value_parser = OsStringValueParser::new().try_map(assignment))]
    env: Vec<(OsText, OsText)>,
    /// The size until a terminal attaches [default: this terminal's, or 80x24]
    #[arg(long, value_name = "COLSxROWS")]
    size: Option<Size>,
    /// Never write the session's output or typed commands to disk
    #[arg(long, conflicts_with = "log_size")]
    no_history: bool,
    #[command(flatten)]
    pub settings: Settings,
    /// The command [default: your shell]
    #[arg(last = true, value_name = "CMD", help_heading = None)]
    pub command: Vec<OsString>,
}

fn assignment(word: OsString) -> Result<(OsText, OsText)> {
    let mut parts = word.as_bytes().splitn(2, |&byte| byte == b'=').map(std::ffi::OsStr::from_bytes);
    match (parts.next(), parts.next()) {
        (Some(name), Some(value)) if !name.is_empty() => Ok((name.into(), value.into())),
        _ => Err(FaultKind::Invalid.because("write it as NAME=VALUE")),
    }
}

impl Creation {
    /// The spec, and whether the session starts at boot.
    pub fn spec(&self, client: &Client) -> Result<(Spec, bool)> {
        let mut spec = client.spec(self.command.iter().map(OsText::from).collect(), self.cwd.as_deref())?;
        self.env.iter().cloned().for_each(|(name, value)| spec.launch.give(name, value));
        spec.size = self.size.or_else(crate::console::size).unwrap_or_default();
        spec.history.on_disk = !self.no_history;
        self.settings.change()?.apply(&mut spec);
        Ok((spec, self.settings.boot))
    }

    /// Refuses a session that would not keep a secret as these options ask.
    pub fn require_secrecy_of(&self, Record { name, spec, .. }: &Record) -> Result<()> {
        let lack = if self.no_history && spec.history.on_disk {
            format!("writes its history to disk; choose another name, or `persist kill {name}` first")
        } else if self.settings.private && !spec.private {
            format!("is not private; `persist set {name} --private` makes it so")
        } else {
            return Ok(());
        };
        Err(FaultKind::Exists.because(format!("session '{name}' already exists, and {lack}")))
    }
}

// How a session's text is given.
#[derive(Args)]
pub struct TextOptions {
    /// Keep colours and attributes
    #[arg(long)]
    ansi: bool,
    /// The most text to give, up to 64M [default: all of it, or 1M with --json]
    #[arg(long, value_name = "SIZE", value_parser = quantity::bytes)]
    max_bytes: Option<u64>,
}

impl TextOptions {
    pub fn format(&self) -> Format {
        Format {
            ansi: self.ansi,
            max_bytes: self.max_bytes.map_or(DEFAULT_MAX_BYTES, |bytes| bytes as usize),
            ..Format::default()
        }
    }

    /// Whether the text is to be cut at the limit on bytes. Otherwise all of it is printed.
    pub fn is_bounded(&self, output: Output) -> bool {
        output.json || self.max_bytes.is_some()
    }
}
