//! `persist attach`: create, restore or join.

use clap::Args;
use persist_client::{Client, OpenOptions, Opened, Rerun};
use persist_model::supervisor::Start;
use persist_model::{FaultKind, Record, Result, SessionName, State, Status, holder};

use crate::console::{self, Outcome};
use crate::options::Creation;
use crate::{output, picker};

#[derive(Args, Default)]
pub struct Attach {
    /// The session [default: choose from a list]
    #[arg(value_name = "NAME")]
    session: Option<SessionName>,
    /// Watch without typing, and without creating, starting or resizing anything
    #[arg(long, short)]
    read_only: bool,
    /// Fail if there is no such session
    #[arg(long)]
    no_create: bool,
    /// The terminal was showing this session when its link was lost
    #[arg(long, hide = true)]
    reconnect: bool,
    #[command(flatten)]
    creation: Creation,
}

impl Attach {
    /// Joins a session that exists.
    pub fn to(name: SessionName) -> Self {
        Self { session: Some(name), no_create: true, ..Self::default() }
    }

    pub async fn run(mut self, client: &Client) -> Result<u8> {
        if self.reconnect {
            (self.no_create, self.creation) = (true, Creation::default());
        }
        match self.session.clone() {
            Some(name) => self.join(&name, client).await,
            None if self.creation != Creation::default() || client.records().await?.is_empty() => {
                Err(FaultKind::Invalid.because("a new session needs a name, as in `persist attach dev`"))
            }
            None => match picker::pick(client, None).await? {
                Some(name) => self.join(&name, client).await,
                None => Ok(0),
            },
        }
    }

    async fn join(&self, name: &SessionName, client: &Client) -> Result<u8> {
        let start =
            Start { size: console::size(), attaching: true, links: client.links(), ..Start::default() };
        let options = OpenOptions {
            no_create: self.no_create,
            read_only: self.read_only,
            has_command: !self.creation.command.is_empty(),
        };
        let (new, check) =
            (|| self.creation.spec(client), |record: &_| self.creation.require_secrecy_of(record));
        let (mut record, opened) = client.open(name, options, start.clone(), new, check).await?;
        let mut options = holder::Attach {
            read_only: self.read_only,
            redraw: self.reconnect,
            detach_key: client.usable_config().detach_key,
            links: client.links(),
            ..holder::Attach::default()
        };
        match opened {
            // Even if the new session has already ended, attaching shows its output and gives its status.
            Opened::Created => {}
            Opened::Joined => self.warn_of_options(&record, client, "is already running"),
            Opened::Restored => self.warn_of_options(&record, client, "already exists"),
            Opened::MayRerun | Opened::Ended => {
                output::raw(&client.paint_ended(&record, console::size(), self.reconnect).await?);
                let rerun =
                    if opened == Opened::MayRerun { self.offer_rerun(&record, client).await? } else { None };
                let Some(rerun) = rerun else {
                    client.notify(&record.why_not_running());
                    let exited = record.status.state == State::Exited;
                    return Ok(if exited { exit_status(&record.status) } else { u8::from(!self.read_only) });
                };
                (record, options.redraw) = (rerun.start(client, start).await?, true);
            }
        }
        Ok(match console::attach(client, &record, options).await? {
            Outcome::Detached => {
                let name = client.find(record.id).await.map_or(record.name, |record| record.name);
                client.notify(&format!("detached from '{name}'; `persist attach {name}` returns to it"));
                0
            }
            Outcome::Signalled(signal) => 128 + signal.as_raw() as u8,
            Outcome::Ended(status) => {
                if status.state != State::Exited || status.exit.is_none_or(|exit| exit.code.is_none()) {
                    let reason = status.reason.as_deref().unwrap_or_default();
                    client
                        .notify(&format!("session '{}' has ended: {} ({reason})", record.name, status.state));
                } else if is_forgotten(client, &record).await {
                    client.notify(&format!(
                        "session '{}' has ended, and its history went with it",
                        record.name
                    ));
                }
                exit_status(&status)
            }
        })
    }

    fn warn_of_options(&self, record: &Record, client: &Client, why: &str) {
        if self.creation != Creation::default() {
            client.notify(&format!("'{}' {why}, so the options for a new session do not apply", record.name));
        }
    }

    /// `None` if the user declines. A command that was given replaces the recorded one, with all its options.
    async fn offer_rerun<'a>(&self, record: &'a Record, client: &Client) -> Result<Option<Rerun<'a>>> {
        let replacement = if self.creation.command.is_empty() {
            self.warn_of_options(record, client, "already exists");
            None
        } else {
            Some((self.creation.spec(client)?.0.launch, self.creation.settings.change()?))
        };
        let rerun = Rerun::new(record, replacement);
        Ok(console::confirm(&rerun.question()).await.then_some(rerun))
    }
}

/// Only the supervisor knows, since it keeps a shell that starts at boot.
async fn is_forgotten(client: &Client, record: &Record) -> bool {
    record.spec.launch.plain_shell
        && client.find(record.id).await.is_err_and(|fault| fault.kind == FaultKind::NotFound)
}

/// The command's own status. One that cannot be known is a failure, not a success.
pub fn exit_status(status: &Status) -> u8 {
    status.exit.and_then(|exit| exit.status()).map_or(1, |code| code as u8)
}
