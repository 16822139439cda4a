//! `persist config`.

use clap::Args;
use persist_client::Client;
use persist_model::{Context, Result};
use serde_json::json;

use crate::output::{self, Output};

#[derive(Args)]
pub struct Config {
    /// Print only where config.toml is, or would be
    #[arg(long)]
    path: bool,
    /// Print the JSON Schema of the project file, for an editor's completion
    #[arg(long, conflicts_with = "path")]
    schema: bool,
}

impl Config {
    pub fn run(self, client: &Client, output: Output) -> Result<()> {
        let path = client.folders().config_file().display().to_string();
        if self.schema {
            let schema = serde_json::to_string_pretty(&persist_client::project::schema())
                .context("cannot write the schema")?;
            output::raw(format!("{schema}\n").as_bytes());
        } else if self.path {
            output.show(&json!({ "path": path }), |_| format!("{path}\n"));
        } else {
            let config = client.config()?;
            let settings = json!({
                "detach_key": config.detach_key.map_or("none".to_owned(), |key| key.to_string()),
                "switch_key": config.switch_key.map_or("none".to_owned(), |key| key.to_string()),
                "history_lines": config.history_lines,
                "history_bytes": config.history_bytes,
                "log_size": config.log_size,
                "log_total": config.log_total,
                "enter_delay": format!("{}ms", config.enter_delay.as_millis()),
                "hosts": config.hosts.iter().map(|host| host.as_str()).collect::<Vec<_>>(),
            });
            // These values are written alike in JSON and in TOML.
            let lines =
                settings.as_object().into_iter().flatten().map(|(key, value)| format!("{key} = {value}\n"));
            output.show(&settings, |_| format!("# {path}\n{}", lines.collect::<String>()));
        }
        Ok(())
    }
}
