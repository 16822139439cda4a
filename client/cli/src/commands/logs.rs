//! `persist logs`.

use std::os::unix::process::CommandExt;
use std::process::Command;

use clap::Args;
use persist_client::Client;
use persist_client::log::{Log, LogFile};
use persist_client::phrase::printable;
use persist_model::{Context, Result, SessionName};
use serde_json::json;

use crate::output::{self, Output};

#[derive(Args)]
#[command(after_help = "These are starts, ends and errors. `persist read` gives what a session printed.")]
pub struct Logs {
    /// Only this session's, even if it has been removed
    #[arg(value_name = "NAME")]
    session: Option<SessionName>,
    /// How many of the last lines
    #[arg(long, short = 'n', value_name = "N", default_value_t = 200)]
    lines: usize,
    /// Go on printing as things happen
    #[arg(long, short)]
    follow: bool,
}

impl Logs {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        match client.log(self.session.clone()).await? {
            Log::Journal(units) => self.journal(&units, output),
            Log::File(file) => self.file(file, output),
        }
    }

    fn journal(&self, units: &[String], output: Output) -> Result<()> {
        let mut journalctl = Command::new("journalctl");
        journalctl.args(["--no-pager", "--quiet", "--lines", &self.lines.to_string()]);
        journalctl.args(units.iter().flat_map(|unit| ["--user-unit", unit]));
        journalctl.args(self.follow.then_some("--follow")).args(output.json.then_some("--output=json"));
        Err(journalctl.exec()).context("cannot run journalctl")
    }

    fn file(&self, mut file: LogFile, output: Output) -> Result<()> {
        let print = |line: &String| output.show(&json!({ "line": line }), |_| printable(line) + "\n");
        let lines = file.read()?;
        lines[lines.len().saturating_sub(self.lines)..].iter().for_each(print);
        if !self.follow {
            if lines.is_empty() {
                output::notice("nothing has been logged about that");
            }
            return Ok(());
        }
        loop {
            file.wait()?;
            file.read()?.iter().for_each(print);
        }
    }
}
