//! `.persist.toml`. The comments on the fields are also the help that editors show, through the JSON Schema.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use persist_config::{quantity, toml_file};
use persist_model::{FaultKind, Limits, Restart, Result, SessionName};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use toml::Spanned;

use super::Declared;

/// The sessions of a project, which `persist up` starts.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "persist project file")]
struct File {
    #[serde(default)]
    #[schemars(with = "Vec<Session>")]
    session: Vec<Spanned<Session>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Session {
    /// The session is named after the project's folder and this.
    #[schemars(with = "String", pattern(r"^[^\x00-/:-@\[-^`{-\x7f][^\x00-,/:-@\[-^`{-\x7f]{0,63}$"))]
    name: Spanned<SessionName>,
    /// A line for /bin/sh, or a program and its arguments. Without it, your shell.
    command: Option<Command>,
    /// Relative to this file.
    #[schemars(with = "Option<PathBuf>")]
    #[serde(default)]
    cwd: Option<Spanned<PathBuf>>,
    /// Added to the environment of `persist up`.
    #[serde(default)]
    env: BTreeMap<String, Value>,
    /// When to launch the command again after it ends.
    #[serde(default, deserialize_with = "restart")]
    #[schemars(with = "String", extend("enum" = ["no", "on-failure", "always"]))]
    restart: Restart,
    /// Start at boot, with nobody logged in.
    #[serde(default)]
    boot: bool,
    /// A line for /bin/sh that replaces the command on every launch after the first.
    resume: Option<String>,
    /// How long its processes get to end by themselves when it is stopped, such as "2m". The default is 30 seconds.
    #[serde(default, deserialize_with = "stop_timeout")]
    #[schemars(with = "Option<Value>")]
    stop_timeout: Option<Duration>,
    /// The lines of scrollback to keep, besides the screen. The default is that of config.toml.
    #[serde(default, deserialize_with = "history_lines")]
    history_lines: Option<u64>,
    /// The most that the log of its output may take on disk, such as "1G". The default is that of config.toml.
    #[serde(default, deserialize_with = "log_size")]
    #[schemars(with = "Option<Value>")]
    log_size: Option<u64>,
    /// Such as "4G".
    #[serde(default, deserialize_with = "bytes")]
    #[schemars(with = "Option<Value>")]
    memory_max: Option<u64>,
    /// Such as "50%" of one CPU, or "200%" for two.
    #[serde(default, deserialize_with = "percent")]
    #[schemars(with = "Option<String>")]
    cpu_quota: Option<u64>,
    /// The most processes and threads.
    #[serde(default, deserialize_with = "count")]
    tasks_max: Option<u64>,
    /// The colour of its tab in an editor, such as "green".
    #[serde(alias = "colour")]
    color: Option<String>,
    /// The icon of its tab in an editor, such as "server".
    icon: Option<String>,
    /// An editor opens sessions of the same group side by side.
    group: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a command is a string or an array of strings")]
enum Command {
    Line(String),
    Words(Vec<String>),
}

#[derive(Deserialize, serde::Serialize, JsonSchema)]
#[serde(untagged, expecting = "a value is a string, a whole number or a boolean")]
enum Value {
    Text(String),
    Number(i64),
    Flag(bool),
}

fn restart<'de, D: Deserializer<'de>>(from: D) -> Result<Restart, D::Error> {
    quantity::written(from, str::parse)
}

fn stop_timeout<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
    quantity::written(from, quantity::stop_timeout).map(Some)
}

fn history_lines<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u64>, D::Error> {
    quantity::written(from, quantity::history_lines).map(Some)
}

fn log_size<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u64>, D::Error> {
    quantity::written(from, quantity::log_size).map(Some)
}

fn bytes<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u64>, D::Error> {
    quantity::written(from, |text| positive(quantity::bytes(text)?))
}

fn percent<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u64>, D::Error> {
    quantity::written(from, |text| positive(quantity::percent(text)?))
}

fn count<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u64>, D::Error> {
    quantity::written(from, |text| positive(quantity::count(text)?))
}

fn positive(limit: u64) -> Result<Option<u64>> {
    if limit > 0 {
        Ok(Some(limit))
    } else {
        Err(FaultKind::Invalid.because("a limit must be above 0; leave it out for none"))
    }
}

/// The JSON Schema of the project file.
pub fn schema() -> serde_json::Value {
    schemars::generate::SchemaSettings::draft07().into_generator().into_root_schema_for::<File>().to_value()
}

pub fn parse(path: &Path, text: &str) -> Result<Vec<Declared>> {
    let File { session } = toml_file::parse(path, text)?;
    let declare = |session: Spanned<Session>| {
        let offset = session.span().start;
        declared(session.into_inner()).map_err(|cause| toml_file::fault_at(path, text, offset, cause))
    };
    session.into_iter().map(declare).collect()
}

fn declared(session: Session) -> Result<Declared, String> {
    let Session {
        name,
        command,
        cwd,
        env,
        restart,
        boot,
        resume,
        stop_timeout,
        history_lines,
        log_size,
        memory_max,
        cpu_quota,
        tasks_max,
        color,
        icon,
        group,
    } = session;
    let (name_at, cwd_at) = (name.span().start, cwd.as_ref().map_or(0, |cwd| cwd.span().start));
    let name = name.into_inner();
    // A script saved with CRLF has a carriage return at the end of each of its lines.
    let unix = |script: String| script.replace("\r\n", "\n");
    let command = match command {
        None => Vec::new(),
        Some(Command::Line(line)) if !line.trim().is_empty() => {
            vec!["/bin/sh".to_owned(), "-c".to_owned(), unix(line)]
        }
        Some(Command::Words(words)) if !words.is_empty() => words,
        Some(_) => return Err(format!("the command of '{name}' is empty; leave it out for a shell")),
    };
    if let Some(bad) = env.keys().find(|key| key.is_empty() || key.contains(['=', '\0'])) {
        return Err(format!("{bad:?} cannot be the name of an environment variable"));
    }
    let text = |value| match value {
        Value::Text(text) => unix(text),
        Value::Number(number) => number.to_string(),
        Value::Flag(flag) => flag.to_string(),
    };
    Ok(Declared {
        name: name.to_string(),
        command,
        is_shell: false,
        cwd: cwd.map(Spanned::into_inner).unwrap_or_default(),
        env: env.into_iter().map(|(key, value)| (key, text(value))).collect(),
        restart,
        boot,
        resume: resume.map(unix),
        stop_timeout,
        history_lines,
        log_size,
        limits: Limits { memory_max, cpu_quota, tasks_max },
        color,
        icon,
        group,
        name_at,
        cwd_at,
    })
}
