//! `persist attach`: create, restore or join.

use clap::Args;
use persist_client::{Client, command_line};
use persist_protocol::supervisor::{Change, Start};
use persist_protocol::{FaultKind, Launch, Record, Result, SessionName, State, Status, holder};

use crate::console::{self, Outcome};
use crate::options::Creation;
use crate::output;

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
            None => match super::top::pick(client, None).await? {
                Some(name) => self.join(&name, client).await,
                None => Ok(0),
            },
        }
    }

    async fn join(&self, name: &SessionName, client: &Client) -> Result<u8> {
        let start =
            Start { size: console::size(), attaching: true, links: client.links(), ..Start::default() };
        let (mut record, created) = self.find_or_create(name, client, start.clone()).await?;
        let mut terms = holder::Attach {
            read_only: self.read_only,
            redraw: self.reconnect,
            detach_key: client.usable_config().detach_key,
            links: client.links(),
            ..holder::Attach::default()
        };
        if !created {
            self.creation.require_secrecy_of(&record)?;
        }
        if created {
            // Even if it has already ended, this shows its output and gives its status.
        } else if record.status.state.is_live() {
            client.refuse_loop(&record).await?;
            self.warn_of_options(&record, client, "is already running");
        } else if record.spec.launch.plain_shell && self.creation.command.is_empty() && !self.read_only {
            self.warn_of_options(&record, client, "already exists");
            record = client.start(&record, start).await?.record;
        } else {
            output::raw(&client.paint_ended(&record, console::size(), self.reconnect).await?);
            let Some(restarted) = self.run_again(&record, client, start).await? else {
                client.notify(&record.why_not_running());
                let exited = record.status.state == State::Exited;
                return Ok(if exited { exit_status(&record.status) } else { u8::from(!self.read_only) });
            };
            (record, terms.redraw) = (restarted, true);
        }
        Ok(match console::attach(client, &record, terms).await? {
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
                }
                exit_status(&status)
            }
        })
    }

    /// The session, and whether it is new.
    async fn find_or_create(
        &self,
        name: &SessionName,
        client: &Client,
        start: Start,
    ) -> Result<(Record, bool)> {
        match client.find(name).await {
            Err(fault) if fault.kind == FaultKind::NotFound && !self.no_create && !self.read_only => {}
            found => return found.map(|record| (record, false)),
        }
        let (spec, boot) = self.creation.spec(client)?;
        match client.create(name.clone(), spec, boot, start).await {
            // Another terminal was quicker.
            Err(fault) if fault.kind == FaultKind::Exists => Ok((client.find(name).await?, false)),
            created => Ok((created?.record, true)),
        }
    }

    fn warn_of_options(&self, record: &Record, client: &Client, why: &str) {
        if self.creation != Creation::default() {
            client.notify(&format!("'{}' {why}, so the options for a new session do not apply", record.name));
        }
    }

    /// Asks before a command is run again. One that finished by itself is only shown, unless a command was given,
    /// which then takes its place with all its options.
    async fn run_again(&self, record: &Record, client: &Client, start: Start) -> Result<Option<Record>> {
        let (name, state) = (&record.name, record.status.state);
        if self.read_only || (state == State::Exited && self.creation.command.is_empty()) {
            return Ok(None);
        }
        let given = (!self.creation.command.is_empty()).then(|| self.creation.spec(client)).transpose()?;
        let launch = given.map(|(spec, _)| Box::new(spec.launch));
        let line = |launch: &Launch| {
            command_line(&launch.command.iter().map(ToString::to_string).collect::<Vec<_>>())
        };
        let (mut change, mut later_resume) = (self.creation.settings.change()?, None);
        let question = match &launch {
            Some(new) if new.command != record.spec.launch.command => {
                // A resume command would run instead of the new one, so it is set only afterwards.
                later_resume = change.resume.replace(String::new());
                format!("Run `{}` in place of `{}`?", line(new), line(&record.spec.launch))
            }
            _ => {
                let resume = launch.as_ref().and(change.resume.clone()).or(record.spec.resume.clone());
                format!("Run `{}` again?", resume.unwrap_or_else(|| line(&record.spec.launch)))
            }
        };
        if launch.is_none() {
            self.warn_of_options(record, client, "already exists");
        }
        if !console::confirm(&format!("Session '{name}' is {state}. {question}")).await {
            return Ok(None);
        }
        if launch.is_some() {
            client.set(record, change).await?;
        }
        let started = client.start(record, Start { launch, ..start }).await?.record;
        if later_resume.is_some() {
            client.set(record, Change { resume: later_resume, ..Change::default() }).await?;
        }
        Ok(Some(started))
    }
}

/// The command's own status. One that cannot be known is a failure, not a success.
pub fn exit_status(status: &Status) -> u8 {
    status.exit.and_then(|exit| exit.status()).map_or(1, |code| code as u8)
}
