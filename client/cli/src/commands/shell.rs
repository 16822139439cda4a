//! `persist shell`: an editor's terminal tab.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::time::Duration;

use clap::Args;
use persist_client::Client;
use persist_editor::tab;
use persist_protocol::supervisor::{Start, Wanted};
use persist_protocol::{Context, Fault, FaultKind, OsText, Record, Result, SessionName, State, holder};
use persist_system::inherit;
use tokio::time::{sleep, timeout};

use super::attach::exit_status;
use crate::console::{self, Outcome};
use crate::output;

/// How long a blank tab may wait for the supervisor.
const PATIENCE: Duration = Duration::from_secs(20);
/// A command is announced before it runs, and may take a while to become its final program.
const FIRST_LOOK: Duration = Duration::from_millis(150);
const LATER_LOOKS: [Duration; 3] = [Duration::from_secs(1), Duration::from_secs(3), Duration::from_secs(10)];

#[derive(Args)]
pub struct Shell {
    /// Show this session, given by name or id
    #[arg(long, value_name = "NAME")]
    session: Option<SessionName>,
    /// Exit at once if another terminal has the session, or it is gone
    #[arg(long, requires = "session")]
    if_detached: bool,
    /// Run a line in a plain shell, for tools that take the profile for one
    #[arg(short = 'c', value_name = "LINE", hide = true)]
    line: Option<OsString>,
    /// The shell and its options [default: your shell]
    #[arg(last = true, value_name = "SHELL", conflicts_with = "session")]
    shell: Vec<OsString>,
}

impl Shell {
    pub async fn run(self, client: &Client) -> Result<u8> {
        if self.line.is_some() {
            return self.become_plain_shell();
        }
        let late =
            |_| Err(FaultKind::Timeout.because("the supervisor does not answer; see `persist doctor`"));
        let shown = match timeout(PATIENCE, self.open(client)).await.unwrap_or_else(late) {
            Ok(record) => show(client, record).await,
            Err(Fault { kind: FaultKind::Exists | FaultKind::NotFound, .. }) if self.if_detached => Ok(0),
            Err(fault) => Err(fault),
        };
        shown.or_else(|fault| {
            output::error(&fault.message);
            output::notice("this is a plain shell, which ends with its tab");
            self.become_plain_shell()
        })
    }

    async fn open(&self, client: &Client) -> Result<Record> {
        let wanted = match &self.session {
            None => Wanted::Any,
            Some(name) => {
                let id = match (client.find(name).await, name.as_str().parse()) {
                    (Err(_), Ok(id)) if name.as_str().len() == 12 => id,
                    (found, _) => found?.id,
                };
                if self.if_detached { Wanted::IfDetached(id) } else { Wanted::This(id) }
            }
        };
        client.open_tab(wanted, self.shell.iter().map(OsText::from).collect(), start(client)).await
    }

    /// Returns only if it cannot.
    fn become_plain_shell(&self) -> Result<u8> {
        let line = self.line.iter().flat_map(|line| ["-c".into(), line.clone()]);
        let line: Vec<OsString> = line.collect();
        if let Some((shell, options)) = self.shell.split_first() {
            _ = std::process::Command::new(shell).args(options).args(&line).exec();
        }
        Err(std::process::Command::new(inherit::shell()).args(&line).exec())
            .context("cannot start your shell")
    }
}

fn start(client: &Client) -> Start {
    Start { size: console::size(), attaching: true, links: client.links(), ..Start::default() }
}

/// Shows the session until the tab should close. A job that ends stays in view, since the tab is all its terminal.
async fn show(client: &Client, mut record: Record) -> Result<u8> {
    let is_shell = record.spec.launch.plain_shell;
    let mut wants_start = is_shell && !record.spec.adoptable;
    loop {
        if wants_start && !record.status.state.is_live() {
            record = client.start(&record, start(client)).await?.record;
        }
        // A revived tab already shows its old buffer. And the detach key is for a `persist attach` inside the tab.
        let terms =
            holder::Attach { redraw: true, links: client.links(), nonce: tab::nonce(), ..Default::default() };
        let was_live = record.status.state.is_live();
        let outcome = tokio::select! {
            outcome = console::attach(client, &record, terms) => outcome?,
            Ok(never) = mirror(client.quiet(), &record) => match never {},
        };
        let Outcome::Ended(status) = outcome else { return Ok(0) };
        if is_shell || (was_live && status.state == State::Stopped) {
            // Any other status makes the editor raise an error.
            return Ok(if status.state == State::Exited { exit_status(&status) } else { 0 });
        }
        record.status = *status;
        let (state, reason) = (record.status.state, record.status.reason.as_deref().unwrap_or_default());
        let question = format!("Session '{}' is {state} ({reason}). Run it again?", record.name);
        wants_start = console::confirm(&question).await;
        if !wants_start {
            return Ok(0);
        }
    }
}

/// Takes on the name and directory of the session's foreground program, which the editor looks for in its tab's.
async fn mirror(client: Client, record: &Record) -> Result<std::convert::Infallible> {
    let mut events = client.events(None, Some(record.name.clone()));
    record.status.foreground.as_deref().and_then(tab::set_title);
    loop {
        sleep(FIRST_LOOK).await;
        for pause in LATER_LOOKS.into_iter().chain([Duration::MAX]) {
            if let Ok(session) = client.status(record).await {
                _ = std::env::set_current_dir(&session.cwd);
                session.foreground.as_deref().and_then(tab::set_title);
            }
            if let Ok(news) = timeout(pause, events.next(true)).await {
                news?;
                break;
            }
        }
    }
}
