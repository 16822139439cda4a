//! `persist run`.

use std::time::Duration;

use clap::Args;
use persist_client::{Client, RunOptions, command_line, quantity};
use persist_model::holder::{Select, Text};
use persist_model::{CUT_SHORT, FaultKind, Result};

use crate::options::{Existing, TextOptions};
use crate::output::{self, Output};

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    session: Existing,
    /// Your name for this run. Repeating it joins or returns the first, and never runs the line twice
    #[arg(long)]
    id: Option<String>,
    /// Stop waiting after this long, with status 124. The command goes on
    #[arg(long, value_name = "DURATION", value_parser = quantity::duration)]
    timeout: Option<Duration>,
    /// Fail if the shell is busy, instead of waiting for it
    #[arg(long)]
    no_wait: bool,
    #[command(flatten)]
    text: TextOptions,
    /// One argument is the line as it is; several are quoted as words
    #[arg(last = true, required = true, value_name = "CMDLINE")]
    words: Vec<String>,
}

impl Run {
    pub async fn run(self, client: &Client, output: Output) -> Result<u8> {
        let line = if let [line] = &self.words[..] { line.clone() } else { command_line(&self.words) };
        let options = RunOptions {
            id: self.id,
            timeout: self.timeout,
            refuse_if_busy: self.no_wait,
            format: self.text.format(),
        };
        let record = self.session.find(client).await?;
        let mut ran = client.run(&record, &line, options).await?;
        let (name, id) = (&self.session.session, &ran.command.id);
        if output.json {
            output::json(&ran);
        } else {
            output::raw(ran.output.as_bytes());
            if ran.truncated && !self.text.is_bounded(output) {
                let rest = Select::Command { id: id.clone(), since: Some(ran.cursor.clone()) };
                let print = |page: &Text| {
                    ran.gap |= page.gap;
                    output::raw(page.text.as_bytes());
                };
                ran.output = client.stream(&record, rest, self.text.format(), print).await?.text;
                ran.truncated = false;
            }
            super::read::end_line(&ran.output);
            if ran.gap {
                client.notify("some of the output is gone from the log");
            }
            if ran.truncated {
                client.notify(&format!(
                    "cut at the limit on bytes; `persist read {name} --command {id} --since {}` goes on",
                    ran.cursor
                ));
            }
        }
        match (ran.command.exit_code, ran.command.error) {
            (Some(code), _) => Ok(code as u8),
            _ if ran.timed_out => Err(FaultKind::Timeout
                .because(format!("timed out; it is still running, and `--id {id}` joins it"))),
            (None, cause) => Err(FaultKind::Failed.because(cause.unwrap_or_else(|| CUT_SHORT.to_owned()))),
        }
    }
}
