//! `persist commands`.

use std::io::Write;
use std::path::Path;

use anstyle::Style;
use clap::Args;
use jiff::tz::TimeZone;
use persist_client::info::{CommandInfo, ListedCommand};
use persist_client::{Client, phrase};
use persist_model::{Context, Result, SessionName};

use crate::output::{self, BAD, BOLD, DIM, GOOD, NOTABLE, Output};
use crate::pager::Pager;
use crate::table::Table;

#[derive(Args)]
#[command(after_help = "The last 1000 commands of each session are kept. \
                        `persist read NAME --command ID` gives what one printed.")]
pub struct CommandList {
    /// Only this session's
    #[arg(value_name = "NAME")]
    session: Option<SessionName>,
    /// Only the last N
    #[arg(long, short = 'n', value_name = "N")]
    last: Option<usize>,
}

impl CommandList {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let only = match &self.session {
            Some(name) => Some(client.find(name).await?),
            None => None,
        };
        let commands = client.list_commands(only, self.last.unwrap_or(usize::MAX)).await?;
        if output.json {
            output::json(&commands);
        } else if commands.is_empty() {
            client.notify("no commands; those run in a session's bash, zsh or fish are listed");
        } else {
            let (text, mut out) = (output::styled(table(&commands, client.folders().home())), Pager::new());
            out.write_all(text.as_bytes()).context("cannot write the output")?;
            out.finish();
        }
        Ok(())
    }
}

fn table(commands: &[ListedCommand], home: &Path) -> String {
    let (mut table, zone) = (Table::default(), TimeZone::system());
    let known = |text: Option<String>| text.map_or(("-".to_owned(), DIM), |text| (text, Style::new()));
    table.row(
        ["SESSION", "ID", "STARTED", "DIRECTORY", "STATUS", "DURATION", "COMMAND"].map(|name| (name, DIM)),
    );
    for ListedCommand { session, command, duration, .. } in commands {
        table.row([
            (session.clone(), BOLD),
            (command.id.clone(), DIM),
            known(local_time(&command.started, &zone)),
            known(command.cwd.as_ref().map(|cwd| phrase::short_path(cwd, home))),
            status(command),
            known(duration.map(length_of_time)),
            known(command.line.clone()),
        ]);
    }
    table.render()
}

fn local_time(time: &str, zone: &TimeZone) -> Option<String> {
    let local = time.parse::<jiff::Timestamp>().ok()?.to_zoned_datetime(zone.clone());
    jiff::fmt::strtime::format("%F %T", &local).ok()
}

fn status(command: &CommandInfo) -> (String, Style) {
    match command.exit_code {
        Some(code) => (code.to_string(), if code == 0 { Style::new() } else { BAD }),
        None if command.finished.is_none() && command.error.is_none() => ("running".to_owned(), GOOD),
        None => ("unknown".to_owned(), NOTABLE),
    }
}

fn length_of_time(seconds: f64) -> String {
    match seconds as u64 {
        0 => format!("{:.0}ms", seconds * 1000.0),
        1..60 => format!("{seconds:.1}s"),
        whole @ 60..3600 => format!("{}m{:02}s", whole / 60, whole % 60),
        whole => format!("{}h{:02}m", whole / 3600, whole / 60 % 60),
    }
}
