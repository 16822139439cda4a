//! `persist attach` and `persist switch`. Inside a session, both move the terminal that shows it.

use std::io::{self, IsTerminal};

use clap::Args;
use persist_client::{Client, OwnTerminal};
use persist_model::holder::Destination;
use persist_model::{FaultKind, Result, SessionId, SessionName};

use crate::options::Creation;
use crate::tour::{self, Ready, Tour, Wish};
use crate::{console, picker};

#[derive(Args)]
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
    /// Paint at most N lines of scrollback above the screen
    #[arg(long, short = 'n', value_name = "N")]
    lines: Option<u64>,
    /// The terminal was showing this session when its link was lost
    #[arg(long, hide = true)]
    reconnect: bool,
    /// By then it had been switched to this one
    #[arg(long, hide = true, value_name = "ID", requires = "reconnect")]
    switched_to: Option<SessionId>,
    #[command(flatten)]
    creation: Creation,
}

impl Attach {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let Self { mut session, read_only, no_create, lines, reconnect, switched_to, creation } = self;
        let creation = if reconnect { Creation::default() } else { creation };
        if let Some(id) = switched_to {
            session = Some(client.find(id).await?.name);
        }
        if session.is_none() && (creation != Creation::default() || client.records().await?.is_empty()) {
            return Err(FaultKind::Invalid.because("a new session needs a name, as in `persist attach dev`"));
        }
        if session.is_none() {
            session = picker::pick(client, None).await?;
        }
        let Some(name) = session else { return Ok(0) };
        let wish = Wish {
            read_only,
            no_create: no_create || reconnect,
            max_lines: lines,
            redraw: reconnect,
            creation,
        };
        open(client, &mut Tour::default(), &name, wish).await
    }

    /// A guest makes and starts nothing, and has no picker, whose keys act on sessions.
    pub async fn run_as_guest(self, client: &Client, read_only: bool) -> Result<u8> {
        let record = match (self.session, &client.records().await?[..]) {
            (Some(name), _) => client.find(&name).await?,
            (None, [only]) => only.clone(),
            (None, _) => return Err(FaultKind::Invalid.because("name a session; `list` shows them")),
        };
        let read_only = read_only || self.read_only;
        let wish = Wish { read_only, max_lines: self.lines, redraw: self.reconnect, ..Wish::default() };
        tour::show_only(client, &record, &wish).await
    }
}

/// Shows the session in this terminal, in place of any that this process is inside.
pub async fn open(client: &Client, tour: &mut Tour, name: &SessionName, wish: Wish) -> Result<u8> {
    // With its input or output redirected, a command is to be run, and not looked at.
    let is_watched = console::has_keyboard() && io::stdout().is_terminal();
    if is_watched && let Some(enclosing) = client.enclosing_session().await {
        match client.own_terminal(&enclosing).await {
            Ok(terminal) => return switch(client, &terminal, name, wish).await,
            Err(fault) if fault.kind != FaultKind::Unsupported => return Err(fault),
            Err(_) if enclosing.name == *name => {}
            Err(_) => client.notify(&format!("showing '{name}' inside '{}'", enclosing.name)),
        }
    }
    tour.visit(client, name, wish).await
}

async fn switch(client: &Client, terminal: &OwnTerminal, name: &SessionName, mut wish: Wish) -> Result<u8> {
    let record = match wish.open(client, name, true).await? {
        Ready::Session(record) => record,
        Ready::Not(status) => return Ok(status),
    };
    if record.id == terminal.session.id {
        return Err(FaultKind::Invalid.because(format!("this terminal is already inside session '{name}'")));
    }
    let to = Destination { session: record.id, read_only: wish.read_only, max_lines: wish.max_lines };
    client.switch(terminal, to).await.map(|()| 0)
}

#[derive(Args)]
pub struct Switch {
    /// The session, or - for the one before [default: choose from a list]
    #[arg(value_name = "NAME", value_parser = target)]
    session: Option<Target>,
}

#[derive(Clone)]
enum Target {
    Named(SessionName),
    Previous,
}

fn target(text: &str) -> Result<Target> {
    if text == "-" { Ok(Target::Previous) } else { text.parse().map(Target::Named) }
}

impl Switch {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let terminal = match client.enclosing_session().await {
            Some(enclosing) => Some(client.own_terminal(&enclosing).await?),
            None if console::has_keyboard() => None,
            None => return Err(FaultKind::Invalid.because("there is no terminal to switch")),
        };
        let name = match (self.session, &terminal) {
            (Some(Target::Named(name)), _) => Some(name),
            (Some(Target::Previous), Some(OwnTerminal { previous: Some(id), .. })) => {
                Some(client.find(*id).await?.name)
            }
            (Some(Target::Previous), _) => {
                return Err(FaultKind::NotFound.because("this terminal has shown no other session"));
            }
            (None, Some(terminal)) => picker::pick_over(client, &terminal.session.name).await?,
            (None, None) => picker::pick(client, None).await?,
        };
        let wish = Wish { no_create: true, ..Wish::default() };
        match (name, terminal) {
            (None, _) => Ok(0),
            (Some(name), Some(terminal)) => switch(client, &terminal, &name, wish).await,
            (Some(name), None) => Tour::default().visit(client, &name, wish).await,
        }
    }
}
