//! `persist config`.

use std::time::Duration;

use clap::{Args, Subcommand};
use persist_client::Client;
use persist_model::{Context, FaultKind, Result};
use serde_json::{Value, json};

use crate::output::{self, Output};

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Config {
    /// Print only where config.toml is, or would be
    #[arg(long)]
    path: bool,
    /// Print the JSON Schema of the project file, for an editor's completion
    #[arg(long, conflicts_with = "path")]
    schema: bool,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Print the value of a setting, such as log_size or notify.away_after
    Get { key: String },
    /// Change a setting in config.toml, keeping the file's comments
    Set {
        key: String,
        /// Without quotes. A list has commas between its items
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
}

impl Config {
    pub fn run(self, client: &Client, output: Output) -> Result<()> {
        let path = client.folders().config_file().display().to_string();
        if let Some(Action::Get { key }) = &self.action {
            output.show(&setting(&client.config()?, key)?, |value| format!("{}\n", unquoted(value)));
        } else if let Some(Action::Set { key, value }) = &self.action {
            setting(&Default::default(), key)?;
            client.configure(key, value)?;
            output.show(&setting(&client.usable_config(), key)?, |_| String::new());
        } else if self.schema {
            output::raw(schema()?.as_bytes());
        } else if self.path {
            output.show(&json!({ "path": path }), |_| format!("{path}\n"));
        } else {
            let settings = settings(&client.config()?);
            // These values are written alike in JSON and in TOML.
            let lines =
                settings.as_object().into_iter().flatten().map(|(key, value)| format!("{key} = {value}\n"));
            output.show(&settings, |_| format!("# {path}\n{}", lines.collect::<String>()));
        }
        Ok(())
    }
}

fn settings(config: &persist_client::Config) -> Value {
    json!({
        "detach_key": config.detach_key.map_or("none".to_owned(), |key| key.to_string()),
        "switch_key": config.switch_key.map_or("none".to_owned(), |key| key.to_string()),
        "history_lines": config.history_lines,
        "history_bytes": config.history_bytes,
        "log_size": config.log_size,
        "log_total": config.log_total,
        "enter_delay": format!("{}ms", config.enter_delay.as_millis()),
        "hosts": config.hosts.iter().map(|host| host.as_str()).collect::<Vec<_>>(),
        "notify.command": config.notify.command.as_deref().unwrap_or_default(),
        "notify.away_after": duration(config.notify.away_after),
        "notify.long_command": duration(config.notify.long_command),
        "notify.daily_limit": config.notify.daily_limit,
    })
}

fn duration(duration: Duration) -> String {
    match duration.subsec_millis() {
        0 => format!("{}s", duration.as_secs()),
        _ => format!("{}ms", duration.as_millis()),
    }
}

fn setting(config: &persist_client::Config, key: &str) -> Result<Value> {
    let all = settings(config);
    all.get(key).cloned().ok_or_else(|| {
        let keys: Vec<&str> = all.as_object().into_iter().flatten().map(|(key, _)| key.as_str()).collect();
        FaultKind::NotFound.because(format!("there is no setting '{key}'; there are {}", keys.join(", ")))
    })
}

/// As `set` takes it.
fn unquoted(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(unquoted).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}

pub fn schema() -> Result<String> {
    let text = serde_json::to_string_pretty(&persist_client::project::schema());
    Ok(text.context("cannot write the schema")? + "\n")
}
