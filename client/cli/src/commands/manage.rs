//! The commands that make or change a session. They print nothing on success, or with `--json` the session.

use std::time::Duration;

use clap::Args;
use futures_util::future::join_all;
use persist_client::info::SessionInfo;
use persist_client::{Client, quantity};
use persist_model::supervisor::{self, Change, Start};
use persist_model::{FaultKind, Record, Result, SessionName, State};

use crate::options::{Creation, Existing, Settings};
use crate::output::{self, Output};

fn done(output: Output, session: impl Into<SessionInfo>) -> Result<()> {
    output.show(&session.into(), |_| String::new());
    Ok(())
}

#[derive(Args)]
pub struct New {
    /// 1 to 64 letters, digits, _ - and .
    name: SessionName,
    #[command(flatten)]
    creation: Creation,
}

impl New {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let (spec, boot) = self.creation.spec(client)?;
        done(output, client.create(self.name, spec, boot, Start::default()).await?)
    }
}

#[derive(Args)]
pub struct StartSeveral {
    /// The sessions
    #[arg(value_name = "NAME", required_unless_present = "all")]
    sessions: Vec<SessionName>,
    /// Every session that a shutdown or a crash interrupted
    #[arg(long, conflicts_with = "sessions")]
    all: bool,
}

impl StartSeveral {
    /// In the order given, since a later one may need an earlier one. One that fails does not hold back the rest.
    pub async fn run(mut self, client: &Client, output: Output) -> Result<u8> {
        if self.all {
            let mut records = client.records().await?;
            records.retain(|record| record.status.state == State::Interrupted);
            self.sessions = records.into_iter().map(|record| record.name).collect();
            if self.sessions.is_empty() {
                client.notify("no session is interrupted");
            }
        }
        let mut status = 0;
        for name in &self.sessions {
            let start = Start { links: client.links(), ..Start::default() };
            match async { done(output, client.start(&client.find(name).await?, start).await?) }.await {
                Ok(()) if self.all => client.notify(&format!("started '{name}'")),
                Ok(()) => {}
                Err(fault) if !self.all && self.sessions.len() == 1 => return Err(fault),
                Err(fault) => {
                    output::error(&format!("{name}: {fault}"));
                    status = 1;
                }
            }
        }
        Ok(status)
    }
}

pub async fn restart(session: Existing, client: &Client, output: Output) -> Result<()> {
    let start = Start { links: client.links(), ..Start::default() };
    done(output, client.restart(&session.find(client).await?, start).await?)
}

pub async fn declare(session: Existing, boot: bool, client: &Client, output: Output) -> Result<()> {
    done(
        output,
        client.set(&session.find(client).await?, Change { boot: Some(boot), ..Change::default() }).await?,
    )
}

#[derive(Args)]
pub struct Clear {
    #[command(flatten)]
    session: Existing,
    /// Clear only what a terminal shows, as its own Clear does, and keep the log
    #[arg(long)]
    screen: bool,
}

impl Clear {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let record = self.session.find(client).await?;
        done(
            output,
            if self.screen { client.clear_screen(&record).await? } else { client.clear(&record).await? },
        )
    }
}

#[derive(Args)]
pub struct Several {
    /// The sessions
    #[arg(value_name = "NAME", required = true)]
    sessions: Vec<SessionName>,
}

impl Several {
    /// One that fails does not spare the rest.
    pub async fn each(
        self,
        client: &Client,
        output: Output,
        act: impl AsyncFn(&Record) -> Result<SessionInfo>,
    ) -> Result<u8> {
        let mut status = 0;
        // All at once, since each may take its whole stop timeout.
        let outcomes =
            join_all(self.sessions.iter().map(async |name| act(&client.find_at_once(name).await?).await));
        for outcome in outcomes.await {
            if let Err(fault) = outcome.and_then(|session| done(output, session)) {
                output::error(&fault.message);
                status = 1;
            }
        }
        Ok(status)
    }
}

#[derive(Args)]
pub struct Detach {
    /// The session [default: the one that this runs in]
    #[arg(value_name = "NAME")]
    session: Option<SessionName>,
}

impl Detach {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let inside = persist_client::os::own_session();
        let record = match (self.session, inside) {
            (Some(name), _) => client.find(&name).await?,
            (None, Some(id)) => client.find(id).await?,
            (None, None) => {
                return Err(FaultKind::Invalid
                    .because("this is not inside a session; say which: `persist detach NAME`"));
            }
        };
        done(output, client.detach(&record).await?)
    }
}

#[derive(Args)]
pub struct Rename {
    #[command(flatten)]
    session: Existing,
    /// The new name
    #[arg(value_name = "NEW_NAME")]
    to: SessionName,
}

impl Rename {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        done(output, client.rename(&self.session.find(client).await?, self.to).await?)
    }
}

#[derive(Args)]
#[command(after_help = "An empty --label, --workspace or --resume removes it.")]
pub struct Set {
    #[command(flatten)]
    session: Existing,
    #[command(flatten)]
    settings: Settings,
    /// Show the session to MCP and the web page again
    #[arg(long, conflicts_with = "private")]
    no_private: bool,
}

impl Set {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let mut change = self.settings.change()?;
        change.private = change.private.or(self.no_private.then_some(false));
        if change == Change::default() {
            return Err(FaultKind::Invalid.because("nothing to change; see `persist set --help`"));
        }
        done(output, client.set(&self.session.find(client).await?, change).await?)
    }
}

#[derive(Args)]
pub struct Prune {
    /// Only this session
    #[arg(value_name = "NAME")]
    session: Option<SessionName>,
    /// Only those that have been quiet for this long, such as 2h or 7d
    #[arg(long, value_name = "DURATION", value_parser = quantity::duration)]
    older_than: Option<Duration>,
    /// Also those that a shutdown or a crash interrupted
    #[arg(long)]
    interrupted: bool,
    /// Say what would be removed, and remove nothing
    #[arg(long, short = 'n')]
    dry_run: bool,
}

impl Prune {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let Self { session, older_than, interrupted, dry_run } = self;
        let only = match &session {
            Some(name) => Some(client.find(name).await?.id),
            None => None,
        };
        let older_than = older_than.unwrap_or_default();
        let pruned = client.prune(supervisor::Prune { older_than, interrupted, dry_run, only }).await?;
        if let Some(name) = session.filter(|_| pruned.is_empty()) {
            client.notify(&format!("'{name}' is one that prune spares (see `persist prune --help`); `persist kill {name}` removes it"));
        }
        let verb = if dry_run { "would remove" } else { "removed" };
        output.show(&pruned, |all| {
            all.iter().map(|session| format!("{verb} {} ({})\n", session.name, session.state)).collect()
        });
        Ok(())
    }
}
