//! `persist list`.

use std::path::Path;
use std::time::Duration;

use anstyle::Style;
use clap::Args;
use persist_client::info::SessionInfo;
use persist_client::{Attention, Client, Snapshot, phrase};
use persist_model::Result;
use serde::Serialize;

use crate::output::{self, BAD, BOLD, DIM, Output};
use crate::table::Table;

#[derive(Args, Default)]
pub struct List {
    /// Also ask the hosts in config.toml and those that have been joined, and mark those that do not answer
    #[arg(long)]
    pub all_hosts: bool,
    /// Print the list again, as a line of JSON, whenever an event has changed it
    #[arg(long, short, conflicts_with = "all_hosts")]
    follow: bool,
}

/// A line of `--all-hosts`. This machine has no `host`.
#[derive(Serialize)]
#[serde(untagged)]
enum Listed {
    Session {
        host: Option<String>,
        #[serde(flatten)]
        session: Box<SessionInfo>,
    },
    Unreachable {
        host: String,
        state: &'static str,
        reason: String,
    },
}

impl Listed {
    fn session(&self) -> Option<&SessionInfo> {
        match self {
            Self::Session { session, .. } => Some(session),
            Self::Unreachable { .. } => None,
        }
    }
}

impl List {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        if self.follow {
            return follow(client).await;
        }
        let (own, others) = tokio::join!(client.list(false), async {
            if self.all_hosts { client.list_hosts().await } else { Vec::new() }
        });
        let own = own?.sessions;
        if own.is_empty() {
            for (found, fix) in client.hidden_sessions().await {
                client.notify(&format!("{found}; {fix}"));
            }
        }
        if output.json && !self.all_hosts {
            output::json(&own);
            return Ok(());
        }
        if self.all_hosts && others.is_empty() {
            client.notify(&format!(
                "no other hosts; add `hosts = [\"NAME\"]` to {}",
                client.folders().config_file().display()
            ));
        }
        let on = |host: Option<&str>, session| Listed::Session {
            host: host.map(str::to_owned),
            session: Box::new(session),
        };
        let mut listed: Vec<Listed> = own.into_iter().map(|session| on(None, session)).collect();
        for (host, answer) in others {
            match answer {
                Ok(sessions) => {
                    listed.extend(sessions.into_iter().map(|session| on(Some(host.as_str()), session)))
                }
                Err(fault) => listed.push(Listed::Unreachable {
                    host: host.as_str().to_owned(),
                    state: "unreachable",
                    reason: fault.message,
                }),
            }
        }
        if listed.is_empty() && !output.json {
            client.notify("no sessions; `persist attach NAME` starts one");
        } else {
            if !output.json {
                listed.sort_by_key(|line| line.session().map_or(Attention::Ended, SessionInfo::attention));
            }
            output.show(&listed, |listed| table(listed, self.all_hosts, client.folders().home()));
        }
        Ok(())
    }
}

async fn follow(client: &Client) -> Result<()> {
    /// The least time between two lists, in which a burst of events makes one.
    const PAUSE: Duration = Duration::from_millis(100);
    let mut last = None;
    loop {
        let Snapshot { sessions, cursor } = client.list(false).await?;
        if last.as_ref() != Some(&sessions) {
            output::json(last.insert(sessions));
        }
        tokio::time::sleep(PAUSE).await;
        client.events(Some(cursor), None).next(true).await?;
    }
}

/// A label that only repeats the name is not worth a column.
fn label(session: &SessionInfo) -> Option<String> {
    session.label.clone().filter(|label| !session.name.ends_with(label))
}

fn table(listed: &[Listed], with_hosts: bool, home: &Path) -> String {
    let plain = Style::new();
    let optional: [(_, fn(&SessionInfo) -> _); 2] =
        [("LABEL", label), ("TITLE", |session| session.title.clone())];
    let is_used =
        |text: fn(&_) -> Option<_>| listed.iter().any(|line| line.session().and_then(text).is_some());
    let optional: Vec<_> = optional.into_iter().filter(|&(_, text)| is_used(text)).collect();
    let skip = usize::from(!with_hosts);
    let mut table = Table::with_elastic([4, 5, 7, 8].map(|column| column - skip))
        .and_expendable([6, 3].map(|column| column - skip));
    let headings = ["HOST", "NAME", "STATE", "CLIENTS", "COMMAND", "DIRECTORY", "ACTIVITY"].into_iter();
    table.row(
        headings.skip(skip).chain(optional.iter().map(|&(heading, _)| heading)).map(|heading| (heading, DIM)),
    );
    for line in listed {
        match line {
            Listed::Unreachable { host, state, reason } => {
                table.row([(&**host, plain), ("", plain), (state, BAD), ("", plain), (reason, DIM)])
            }
            Listed::Session { host, session } => {
                let cells = [
                    host.clone().map_or(("(here)".to_owned(), DIM), |host| (host, plain)),
                    (session.name.clone(), BOLD),
                    output::state(session),
                    (session.clients.to_string(), if session.clients == 0 { DIM } else { plain }),
                    (session.doing(), plain),
                    (
                        if host.is_none() {
                            phrase::short_path(&session.cwd, home)
                        } else {
                            session.cwd.clone()
                        },
                        plain,
                    ),
                    (phrase::ago(&session.last_activity), DIM),
                ];
                let more = optional.iter().map(|(_, text)| (text(session).unwrap_or_default(), plain));
                table.row(cells.into_iter().skip(skip).chain(more));
            }
        }
    }
    table.render()
}
