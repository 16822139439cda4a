//! `persist read`.

use std::io::IsTerminal;

use clap::Args;
use persist_client::info::ReadInfo;
use persist_client::{Client, DEFAULT_LINES};
use persist_model::Result;
use persist_model::holder::{Select, Text};

use crate::options::{Existing, TextOptions};
use crate::output::{self, Output};

#[derive(Args)]
pub struct Read {
    #[command(flatten)]
    session: Existing,
    /// The last N lines [default: 200]
    #[arg(long, short = 'n', value_name = "N", conflicts_with_all = ["screen", "command", "since"])]
    lines: Option<usize>,
    /// The screen as it is now
    #[arg(long, conflicts_with_all = ["command", "since", "follow"])]
    screen: bool,
    /// The output of one command of the session's shell
    #[arg(long, value_name = "ID", conflicts_with = "follow")]
    command: Option<String>,
    /// What came after a cursor from --json; 0 is the start
    #[arg(long, value_name = "CURSOR")]
    since: Option<String>,
    /// Go on printing until the session ends
    #[arg(long, short)]
    follow: bool,
    #[command(flatten)]
    text: TextOptions,
}

impl Read {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let record = self.session.find(client).await?;
        let select = match (self.command, self.since) {
            (Some(id), since) => Select::Command { id, since },
            (None, Some(cursor)) => Select::Since { cursor },
            (None, None) if self.screen => Select::Screen,
            (None, None) => Select::Last { lines: self.lines.unwrap_or(DEFAULT_LINES) },
        };
        let mut text = client.read(&record, select, self.text.format()).await?;
        print(client, output, &text);
        if !self.follow && !output.json {
            end_line(&text.text);
            if text.truncated {
                client
                    .notify("cut at the limit on bytes; raise --max-bytes, or page with --json and --since");
            }
        }
        while self.follow && client.await_output(&record, &text).await? {
            text = client.read(&record, Select::Since { cursor: text.cursor }, self.text.format()).await?;
            if !text.text.is_empty() || text.gap {
                print(client, output, &text);
            }
        }
        Ok(())
    }
}

fn print(client: &Client, output: Output, text: &Text) {
    if output.json {
        return output::json(&ReadInfo::from(text.clone()));
    }
    if text.gap {
        client.notify("some output before this is gone");
    }
    output::raw(text.text.as_bytes());
}

/// Keeps the user's prompt off an unfinished last line. A script gets the text as it is.
pub fn end_line(text: &str) {
    if !text.is_empty() && !text.ends_with('\n') && std::io::stdout().is_terminal() {
        output::raw(b"\n");
    }
}
