//! `persist read`.

use std::io::{IsTerminal, Write};

use clap::Args;
use persist_client::conversation::{self, MessageInfo};
use persist_client::info::ReadInfo;
use persist_client::{Client, DEFAULT_LINES, Format};
use persist_model::holder::{Select, Text};
use persist_model::{Conversation, Record, Result};

use crate::options::{Existing, TextOptions};
use crate::output::{self, Output};
use crate::pager::Pager;

#[derive(Args)]
pub struct Read {
    #[command(flatten)]
    session: Existing,
    /// The last N lines [default: 200]
    #[arg(long, short = 'n', value_name = "N", conflicts_with_all = ["screen", "command", "since"])]
    lines: Option<usize>,
    /// Everything in the log, with what programs have erased from the screen
    #[arg(long, short, conflicts_with_all = ["lines", "screen", "command", "since"])]
    all: bool,
    /// Begin each line with the time at which it was printed
    #[arg(long, short, conflicts_with = "screen")]
    timestamps: bool,
    /// The screen as it is now
    #[arg(long, conflicts_with_all = ["command", "since", "follow"])]
    screen: bool,
    /// The output of one command of the session's shell
    #[arg(long, value_name = "ID", conflicts_with = "follow")]
    command: Option<String>,
    /// What came after a cursor from --json; 0 is the start
    #[arg(long, value_name = "CURSOR")]
    since: Option<String>,
    /// What an agent and its user said, from the agent's transcript [default: the latest conversation]
    #[arg(long, value_name = "ID", conflicts_with_all = ["lines", "all", "screen", "command", "since", "follow"])]
    conversation: Option<Option<String>>,
    /// Go on printing until the session ends
    #[arg(long, short)]
    follow: bool,
    #[command(flatten)]
    text: TextOptions,
}

impl Read {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let record = self.session.find(client).await?;
        if let Some(id) = &self.conversation {
            return self.print_conversation(conversation::find(&record, id.as_deref()).await?, output);
        }
        let select = match (self.command, self.since) {
            (Some(id), since) => Select::Command { id, since },
            (None, Some(cursor)) => Select::Since { cursor },
            (None, None) if self.all => Select::Since { cursor: "0".to_owned() },
            (None, None) if self.screen => Select::Screen,
            (None, None) => Select::Last { lines: self.lines.unwrap_or(DEFAULT_LINES) },
        };
        let mut printer = Printer {
            out: if self.follow || output.json { Pager::direct() } else { Pager::new() },
            format: Format { timestamps: self.timestamps, ..self.text.format() },
            is_bounded: self.text.is_bounded(output),
            json: output.json,
            is_first: true,
        };
        let mut text = printer.print(client, &record, select).await?;
        while self.follow && client.await_output(&record, &text).await? {
            text = printer.print(client, &record, Select::Since { cursor: text.cursor }).await?;
        }
        printer.out.finish();
        if !self.follow && !output.json {
            end_line(&text.text);
            if text.truncated {
                client.notify("cut at the limit on bytes; raise --max-bytes, or leave it out");
            }
        }
        Ok(())
    }

    fn print_conversation(&self, conversation: Conversation, output: Output) -> Result<()> {
        let messages: Box<dyn Iterator<Item = MessageInfo>> = if self.text.is_bounded(output) {
            let newest = conversation::read(conversation, self.text.format().max_bytes)?;
            if output.json {
                output::json(&newest);
                return Ok(());
            }
            Box::new(newest.messages.into_iter())
        } else {
            Box::new(conversation::messages(&conversation)?)
        };
        let mut out = Pager::new();
        for MessageInfo { role, time, text } in messages {
            let time = time.filter(|_| self.timestamps).map(|time| time + " ").unwrap_or_default();
            _ = writeln!(out, "{time}{role}: {}\n", text.replace('\n', "\n  "));
        }
        out.finish();
        Ok(())
    }
}

struct Printer {
    out: Pager,
    format: Format,
    is_bounded: bool,
    json: bool,
    is_first: bool,
}

impl Printer {
    /// Returns the last page.
    async fn print(&mut self, client: &Client, record: &Record, select: Select) -> Result<Text> {
        if !self.is_bounded {
            return client.stream(record, select, self.format, |page| self.print_page(client, page)).await;
        }
        client.read(record, select, self.format).await.inspect(|page| self.print_page(client, page))
    }

    fn print_page(&mut self, client: &Client, page: &Text) {
        let is_first = std::mem::take(&mut self.is_first);
        if self.json {
            if is_first || !page.text.is_empty() || page.gap {
                output::json(&ReadInfo::from(page.clone()));
            }
            return;
        }
        if page.gap {
            client.notify("some of this output is gone");
        }
        // A pager's failures end the process.
        _ = self.out.write_all(page.text.as_bytes()).and_then(|()| self.out.flush());
    }
}

/// Keeps the user's prompt off an unfinished last line. A script gets the text as it is.
pub fn end_line(text: &str) {
    if !text.is_empty() && !text.ends_with('\n') && std::io::stdout().is_terminal() {
        output::raw(b"\n");
    }
}
