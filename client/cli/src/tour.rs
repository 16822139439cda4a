//! One terminal on its way from session to session.

use std::collections::HashMap;

use persist_client::{Client, OpenOptions, Opened, Rerun, link};
use persist_model::holder::{Attach, Destination, Switching};
use persist_model::supervisor::Start;
use persist_model::{FaultKind, Record, Result, SessionId, SessionName, State, Status};

use crate::console::{self, Outcome};
use crate::options::Creation;
use crate::{output, picker};

/// What the user asked for, beside the session's name.
#[derive(Default)]
pub struct Wish {
    pub read_only: bool,
    pub no_create: bool,
    pub max_lines: Option<u64>,
    /// The terminal shows an old state of the session.
    pub redraw: bool,
    pub creation: Creation,
}

/// A session that is ready to be attached to, or the status to exit with.
pub enum Ready {
    Session(Box<Record>),
    Not(u8),
}

#[derive(Default)]
pub struct Tour {
    /// How much of each session's scrollback the terminal has.
    painted_until: HashMap<SessionId, u64>,
    current: Option<SessionId>,
    previous: Option<SessionId>,
}

impl Tour {
    /// Shows a session, and those that the user switches to from there. Returns the status to exit with.
    pub async fn visit(&mut self, client: &Client, name: &SessionName, mut wish: Wish) -> Result<u8> {
        let mut record = match wish.open(client, name, false).await? {
            Ready::Session(record) => *record,
            Ready::Not(status) => return Ok(status),
        };
        loop {
            let in_tmux = client.tmux_session_of(&record).await;
            let (painted_until, to) = match self.show(client, &record, &wish).await? {
                Outcome::Switching(painted_until, to) => (painted_until, to),
                Outcome::Detached(painted_until) => {
                    self.painted_until.extend(painted_until.map(|line| (record.id, line)));
                    let name = client.find(record.id).await.map_or(record.name, |record| record.name);
                    client.notify(&format!("detached from '{name}'; `persist attach {name}` returns to it"));
                    return Ok(0);
                }
                Outcome::Signalled(signal) => return Ok(128 + signal.as_raw() as u8),
                // When a pane or a popup ends, the terminal goes on to the pane that is then active.
                Outcome::Ended(status) => match client.successor(in_tmux, &record).await {
                    Some(session) => {
                        (None, Some(Destination { session, read_only: wish.read_only, max_lines: None }))
                    }
                    None => return Ok(report_end(client, &record, &status).await),
                },
            };
            self.painted_until.extend(painted_until.map(|line| (record.id, line)));
            let mut next = Wish {
                no_create: true,
                read_only: wish.read_only,
                max_lines: wish.max_lines,
                ..Wish::default()
            };
            // If the other session cannot be shown, the terminal goes back to this one.
            match next.find(client, &record, to).await {
                Ok(Some(other)) => (record, wish) = (other, next),
                Ok(None) => wish.redraw = false,
                Err(fault) => {
                    output::error(&fault.message);
                    wish.redraw = false;
                }
            }
        }
    }

    async fn show(&mut self, client: &Client, record: &Record, wish: &Wish) -> Result<Outcome> {
        if self.current != Some(record.id) {
            self.previous = self.current.replace(record.id);
            link::tell_of_session(record.id);
        }
        if wish.redraw {
            self.painted_until.clear();
        }
        let config = client.usable_config();
        let options = Attach {
            painted_until: self.painted_until.get(&record.id).copied(),
            detach_key: config.detach_key,
            switching: Some(Switching { key: config.switch_key, previous: self.previous }),
            ..wish.attach_options(client)
        };
        console::attach(client, record, options).await
    }
}

/// Shows one session, with no way to another. Returns the status to exit with.
pub async fn show_only(client: &Client, record: &Record, wish: &Wish) -> Result<u8> {
    link::tell_of_session(record.id);
    let options =
        Attach { detach_key: client.quiet().usable_config().detach_key, ..wish.attach_options(client) };
    Ok(match console::attach(client, record, options).await? {
        Outcome::Detached(_) | Outcome::Switching(..) => 0,
        Outcome::Signalled(signal) => 128 + signal.as_raw() as u8,
        Outcome::Ended(status) => report_end(client, record, &status).await,
    })
}

impl Wish {
    fn attach_options(&self, client: &Client) -> Attach {
        let &Self { read_only, redraw, max_lines, .. } = self;
        Attach {
            size: console::size(),
            read_only,
            redraw,
            max_lines,
            links: client.links(),
            ..Attach::default()
        }
    }

    /// The session to go on to from `current`, if there is one.
    async fn find(
        &mut self,
        client: &Client,
        current: &Record,
        to: Option<Destination>,
    ) -> Result<Option<Record>> {
        let name = match to {
            Some(Destination { session, read_only, max_lines }) => {
                (self.read_only, self.max_lines) = (read_only, max_lines.or(self.max_lines));
                Some(client.find(session).await?.name)
            }
            None => picker::pick_over(client, &client.find(current.id).await?.name).await?,
        };
        let Some(name) = name else { return Ok(None) };
        Ok(match self.open(client, &name, false).await? {
            Ready::Session(record) => Some(*record),
            Ready::Not(_) => None,
        })
    }

    /// Creates, restores or joins. With `switching`, this process is inside a session, whose terminal is to be moved.
    pub async fn open(&mut self, client: &Client, name: &SessionName, switching: bool) -> Result<Ready> {
        let start =
            Start { size: console::size(), attaching: true, links: client.links(), ..Start::default() };
        let has_command = !self.creation.command.is_empty();
        let options =
            OpenOptions { no_create: self.no_create, read_only: self.read_only, has_command, switching };
        let new = || {
            if !has_command && !console::has_keyboard() {
                let advice = format!(
                    "there is no session '{name}', and no terminal for a new shell; `persist new {name}` makes one"
                );
                return Err(FaultKind::NotFound.because(advice));
            }
            self.creation.spec(client)
        };
        let check = |record: &_| self.creation.require_secrecy_of(record);
        let (mut record, opened) = client.open(name, options, start.clone(), new, check).await?;
        match opened {
            // Even if the new session has already ended, attaching shows its output and gives its status.
            Opened::Created => {}
            Opened::Joined => self.warn_of_options(&record, client, "is already running"),
            Opened::Restored => self.warn_of_options(&record, client, "already exists"),
            Opened::MayRerun | Opened::Ended => {
                // Inside a session, the text would become part of that one's.
                if !switching {
                    output::raw(&client.paint_ended(&record, &self.attach_options(client)).await?);
                }
                let rerun =
                    if opened == Opened::MayRerun { self.offer_rerun(&record, client).await? } else { None };
                let Some(rerun) = rerun else {
                    client.notify(&record.why_not_running());
                    let exited = record.status.state == State::Exited && !switching;
                    return Ok(Ready::Not(if exited {
                        exit_status(&record.status)
                    } else {
                        u8::from(!self.read_only)
                    }));
                };
                (record, self.redraw) = (rerun.start(client, start).await?, true);
            }
        }
        Ok(Ready::Session(Box::new(record)))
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

/// Returns the status to exit with.
async fn report_end(client: &Client, record: &Record, status: &Status) -> u8 {
    if status.state != State::Exited || status.exit.is_none_or(|exit| exit.code.is_none()) {
        let reason = status.reason.as_deref().unwrap_or_default();
        client.notify(&format!("session '{}' has ended: {} ({reason})", record.name, status.state));
    } else if is_forgotten(client, record).await {
        client.notify(&format!("session '{}' has ended, and its history went with it", record.name));
    }
    exit_status(status)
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
