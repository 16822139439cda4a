//! `persist logs`.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use clap::Args;
use persist_client::Client;
use persist_client::phrase::printable;
use persist_protocol::{Context, FaultKind, Launcher, Result, SessionName};
use persist_system::Manager;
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
    /// Works with no supervisor, which is when the log is most wanted.
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let found = match &self.session {
            Some(name) => client.find(name).await.ok(),
            None => None,
        };
        let (place, name) =
            found.map_or((None, self.session.clone()), |record| (record.place, Some(record.name)));
        let journal = match &place {
            Some(place) => place.launcher == Launcher::Systemd,
            None => {
                Manager::of_this_home(&client.paths).await.is_ok()
                    && client.paths.runtime(Launcher::Systemd).supervisor_socket().exists()
            }
        };
        if journal {
            self.journal(place.map(|place| place.instance).or(name), output)
        } else {
            self.file(client, name, output)
        }
    }

    fn journal(&self, instance: Option<SessionName>, output: Output) -> Result<()> {
        let units = instance.map_or_else(
            || vec!["persistd.service".to_owned(), "persist@*.service".to_owned()],
            |name| vec![name.unit()],
        );
        let mut journalctl = Command::new("journalctl");
        journalctl.args(["--no-pager", "--quiet", "--lines", &self.lines.to_string()]);
        journalctl.args(units.iter().flat_map(|unit| ["--user-unit", unit]));
        journalctl.args(self.follow.then_some("--follow")).args(output.json.then_some("--output=json"));
        Err(journalctl.exec()).context("cannot run journalctl")
    }

    fn file(&self, client: &Client, name: Option<SessionName>, output: Output) -> Result<()> {
        let path = client.paths.log_file();
        let text = match std::fs::read(&path) {
            Err(_) if !path.exists() => {
                return Err(FaultKind::NotFound
                    .because("there is no log yet; `persist attach NAME` starts a session"));
            }
            read => read.context(format!("cannot read {}", path.display()))?,
        };
        // A line is a time, a level, and a message that begins with the session's name if it is about one.
        let wanted = |line: &str| {
            name.as_ref().is_none_or(|name| line.split_whitespace().nth(2) == Some(&format!("{name}:")))
        };
        let print = |line: &str| output.show(&json!({ "line": line }), |_| printable(line) + "\n");
        let logged = String::from_utf8_lossy(&text);
        let lines: Vec<&str> = logged.lines().filter(|line| wanted(line)).collect();
        lines[lines.len().saturating_sub(self.lines)..].iter().for_each(|line| print(line));
        if lines.is_empty() && !self.follow {
            output::notice("nothing has been logged about that");
        }
        if self.follow {
            let mut tail = Command::new("tail");
            tail.args([
                "-F",
                &format!("--bytes=+{}", text.len() + 1),
                &format!("--pid={}", std::process::id()),
            ])
            .arg(&path);
            let mut tail =
                tail.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().context("cannot run tail")?;
            let more = tail
                .stdout
                .take()
                .into_iter()
                .flat_map(|stdout| BufReader::new(stdout).lines().map_while(Result::ok));
            more.filter(|line| wanted(line)).for_each(|line| print(&line));
            tail.wait().context("cannot run tail")?;
        }
        Ok(())
    }
}
