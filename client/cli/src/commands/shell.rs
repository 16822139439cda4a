//! `persist shell`: an editor's terminal tab.

use std::ffi::OsString;
use std::future::pending;
use std::os::unix::process::CommandExt;
use std::time::Duration;

use clap::Args;
use persist_client::editor::{Extensions, Window, tab};
use persist_client::{Client, Rerun, os, phrase};
use persist_model::layout::PANE_TAG;
use persist_model::supervisor::{Start, Tab, Wanted};
use persist_model::{Context, Fault, FaultKind, OsText, Record, Result, SessionName, State, holder};
use rustix::process::Signal;
use tokio::net::unix::pipe;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{sleep, timeout};

use crate::console::{self, Outcome, RawMode};
use crate::output;
use crate::tab_input::{Origin, TabInput};
use crate::tour::exit_status;

/// How long a blank tab may wait for the supervisor.
const SUPERVISOR_TIMEOUT: Duration = Duration::from_secs(20);
/// A command is announced before it runs, and may take a while to become its final program.
const FIRST_LOOK: Duration = Duration::from_millis(150);
const LATER_LOOKS: [Duration; 3] = [Duration::from_secs(1), Duration::from_secs(3), Duration::from_secs(10)];
/// The editor looks at a tab's process five times a second, if it is not busy.
const TITLE_SHOWN: Duration = Duration::from_secs(2);
/// When a window closes, its extensions end within this time of its tabs.
const CLOSING: Duration = Duration::from_secs(1);

#[derive(Args)]
pub struct Shell {
    /// Show this session, given by name or id
    #[arg(long, value_name = "NAME")]
    session: Option<SessionName>,
    /// Exit at once if another terminal has the session, or it is gone
    #[arg(long, requires = "session")]
    if_detached: bool,
    /// Start a new shell if that session is gone
    #[arg(long, requires = "session", conflicts_with = "if_detached")]
    or_new: bool,
    /// Run a line in a plain shell, for tools that take the profile for one
    #[arg(short = 'c', value_name = "LINE", hide = true)]
    line: Option<OsString>,
    /// The shell and its options [default: your shell]
    #[arg(last = true, value_name = "SHELL")]
    shell: Vec<OsString>,
}

impl Shell {
    pub async fn run(self, client: &Client) -> Result<u8> {
        if self.line.is_some() {
            return self.become_plain_shell();
        }
        if self.session.is_some() && !self.shell.is_empty() && !self.or_new {
            return Err(FaultKind::Invalid.because("a shell goes with --session only if --or-new does too"));
        }
        let window = Window::of_this_tab();
        let shown = match self.serve(client, &window).await {
            Err(Fault { kind: FaultKind::Exists | FaultKind::NotFound, .. }) if self.if_detached => Ok(0),
            shown => shown,
        };
        shown.or_else(|fault| {
            output::error(&fault.message);
            output::notice("this is a plain shell, which ends with its tab");
            self.become_plain_shell()
        })
    }

    /// Shows a session until the tab should close.
    async fn serve(&self, client: &Client, window: &Window) -> Result<u8> {
        let mut input = TabInput::new(window);
        let mut by_program = false;
        loop {
            let late =
                |_| Err(FaultKind::Timeout.because("the supervisor does not answer; see `persist doctor`"));
            let opening = timeout(SUPERVISOR_TIMEOUT, self.open(client, window, input.as_mut(), by_program));
            let (record, origin) = opening.await.unwrap_or_else(late)?;
            match show(client, record.clone(), origin, input.as_mut()).await? {
                Left::Ended(status) => return Ok(status),
                Left::Detached => {
                    // The shell may have gone with its tab, and there is no terminal left to tell.
                    _ = timeout(SUPERVISOR_TIMEOUT, note_closing(&client.quiet(), window, &record)).await;
                    return Ok(0);
                }
                Left::GiveBack => {
                    client.tag_tab(&record, Some(Tab::RETURNED)).await?;
                    by_program = true;
                }
            }
        }
    }

    async fn open(
        &self,
        client: &Client,
        window: &Window,
        input: Option<&mut TabInput<'_>>,
        by_program: bool,
    ) -> Result<(Record, Origin)> {
        // Raw mode keeps an extension's early line from being echoed, and its Ctrl-C from ending us.
        let _raw = input.is_some().then(RawMode::enter);
        client.prepare().await?;
        let Some(name) = &self.session else {
            return self.take(client, window, Wanted::Any, input, by_program).await;
        };
        let named = async {
            let id = match (client.find(name).await, name.as_str().parse()) {
                (Err(_), Ok(id)) if name.as_str().len() == 12 => id,
                (found, _) => found?.id,
            };
            let wanted = if self.if_detached { Wanted::IfDetached(id) } else { Wanted::This(id) };
            self.take(client, window, wanted, None, by_program).await
        };
        match named.await {
            Err(Fault { kind: FaultKind::NotFound, .. }) if self.or_new => {
                self.take(client, window, Wanted::Any, None, by_program).await
            }
            taken => taken,
        }
    }

    async fn take(
        &self,
        client: &Client,
        window: &Window,
        wanted: Wanted,
        input: Option<&mut TabInput<'_>>,
        by_program: bool,
    ) -> Result<(Record, Origin)> {
        let mut tab = tab::describe(window, wanted);
        tab.by_program |= by_program;
        let (before, identity) = (client.records().await?, tab.identity.clone());
        let is_own = |record: &Record| identity.is_some() && record.spec.tab == identity;
        let may_adopt = wanted == Wanted::Any && !tab.by_program && !before.iter().any(is_own);
        // The terminal is asked only if need be: VS Code takes its answer for typing, and then no longer relaunches
        // the tab when an extension changes the environment.
        if let Some(input) =
            input.filter(|_| may_adopt && window.is_editor() && before.iter().any(may_be_orphan))
        {
            tab.by_program = input.is_programs().await;
        }
        tab.never_adopts = self.or_new;
        let record =
            client.open_tab(tab, self.shell.iter().map(OsText::from).collect(), start(client)).await?;
        let was = before.iter().find(|was| was.id == record.id);
        let origin = Origin {
            adopted: wanted == Wanted::Any && was.is_some_and(|was| !is_own(was)),
            fresh: was.is_none_or(|was| !was.status.used || !was.status.state.is_live())
                && record.spec.resume.is_none(),
        };
        Ok((record, origin))
    }

    /// Returns only if it cannot.
    fn become_plain_shell(&self) -> Result<u8> {
        let line = self.line.iter().flat_map(|line| ["-c".into(), line.clone()]);
        let line: Vec<OsString> = line.collect();
        if let Some((shell, options)) = self.shell.split_first() {
            _ = std::process::Command::new(shell).args(options).args(&line).exec();
        }
        Err(std::process::Command::new(os::shell()).args(&line).exec()).context("cannot start your shell")
    }
}

/// `vscode.env.shell` is the profile's program without its arguments, so extensions run `persist -ilc LINE`. Returns
/// unless that is what this is.
pub fn stand_in_for_shell(arguments: &[OsString]) -> Result<()> {
    let flags = |word: &OsString| {
        let letters = word.to_str()?.replace("--login", "-l").strip_prefix('-')?.to_owned();
        letters.chars().all(|letter| "ilc".contains(letter)).then_some(letters)
    };
    if !arguments.iter().map_while(flags).any(|letters| letters.contains('c')) {
        return Ok(());
    }
    Err(std::process::Command::new(os::shell()).args(arguments).exec()).context("cannot start your shell")
}

fn start(client: &Client) -> Start {
    Start { size: console::size(), attaching: true, links: client.links(), ..Start::default() }
}

/// A first sifting. The supervisor decides which shell a tab adopts.
fn may_be_orphan(record: &Record) -> bool {
    let Record { spec, status, .. } = record;
    spec.adoptable
        && !record.is_untouched()
        && (status.detached.is_some() || status.state == State::Interrupted)
        && spec.tags.get(Tab::TAG).is_none_or(|tag| tag == Tab::RETURNED)
        && tab::workspace().is_none_or(|folder| folder.as_os_str() == spec.workspace.as_str())
}

/// Killing a tab and losing its window are the same hang-up, but after the first the window is still there.
async fn note_closing(client: &Client, window: &Window, record: &Record) -> Result<()> {
    if !window.is_editor() || !record.spec.adoptable {
        return Ok(());
    }
    sleep(CLOSING / 5).await;
    if !window.has_terminal_host() {
        return Ok(());
    }
    sleep(CLOSING).await;
    if window.has_terminal_host() && window.extensions() == Extensions::NotRunning {
        return Ok(());
    }
    let now = client.describe(record).await?;
    if now.live.is_some_and(|live| live.clients.is_empty()) && !now.record.spec.tags.contains_key(Tab::TAG) {
        client.tag_tab(record, Some(Tab::CLOSED)).await?;
    }
    Ok(())
}

/// Why the tab no longer shows its session.
enum Left {
    /// With the status that the tab exits with.
    Ended(u8),
    Detached,
    /// The tab has turned out to be a program's, and must not keep the shell that it adopted.
    GiveBack,
}

/// A job that ends stays in view, since the tab is all its terminal.
async fn show(
    client: &Client,
    mut record: Record,
    origin: Origin,
    mut input: Option<&mut TabInput<'_>>,
) -> Result<Left> {
    let (is_shell, is_pane) = (record.spec.launch.plain_shell, record.spec.tags.contains_key(PANE_TAG));
    record = client.restore_for_tab(record, start(client)).await?;
    loop {
        let was_live = record.status.state.is_live();
        let status = match attach(client, &record, origin, input.as_deref_mut()).await? {
            Some(Outcome::Ended(status)) => status,
            Some(_) => return Ok(Left::Detached),
            None => return Ok(Left::GiveBack),
        };
        // A tmux pane may be about to be respawned, so its window says when it is over.
        let goes_with_pane = is_pane && was_live;
        if !goes_with_pane && (is_shell || (was_live && status.state == State::Stopped)) {
            // Any other status makes the editor raise an error.
            return Ok(Left::Ended(if status.state == State::Exited { exit_status(&status) } else { 0 }));
        }
        record = Record { status: *status, ..client.find(record.id).await.unwrap_or(record) };
        let Some(input) = input.as_deref_mut() else { return Ok(Left::Ended(0)) };
        // The question has a short line to itself, because a pane that narrows cuts off the cursor's line.
        output::raw(format!("{}\n", phrase::printable(&ending(&record))).as_bytes());
        let quiet = client.quiet();
        let next = tokio::select! {
            yes = input.confirm("Run it again?") => match yes {
                true => Some(Rerun::new(&record, None).start(client, start(client)).await?),
                false => None,
            },
            Ok(next) = next_run(&quiet, &record, goes_with_pane) => next,
        };
        let Some(next) = next else { return Ok(Left::Ended(0)) };
        record = next;
    }
}

fn ending(Record { name, status, .. }: &Record) -> String {
    let reason = status.reason.as_deref().unwrap_or("reason unknown");
    match status.state {
        State::Exited if exit_status(status) == 0 => format!("{name} has finished."),
        State::Exited => format!("{name} failed: {reason}."),
        State::Stopped => format!("{name} was stopped."),
        _ => format!("{name} was interrupted: {reason}."),
    }
}

/// Waits until somebody else starts the session that has ended. `None` if they remove it, or its pane has gone.
async fn next_run(client: &Client, ended: &Record, is_pane: bool) -> Result<Option<Record>> {
    let mut events = client.events(None, Some(ended.name.clone()));
    loop {
        match client.find(ended.id).await {
            Ok(now) if now.status.state.is_live() || now.status.started != ended.status.started => {
                return Ok(Some(now));
            }
            Err(Fault { kind: FaultKind::NotFound, .. }) => return Ok(None),
            Ok(now) if is_pane && client.tmux_session_of(&now).await.is_none() => return Ok(None),
            _ => events.next(true).await?,
        };
    }
}

/// `None` if the tab let go of the session in order to give it back.
async fn attach(
    client: &Client,
    record: &Record,
    origin: Origin,
    input: Option<&mut TabInput<'_>>,
) -> Result<Option<Outcome>> {
    // A revived tab already shows its old buffer. And the detach key is for a `persist attach` inside the tab.
    let options =
        holder::Attach { redraw: true, links: client.links(), nonce: tab::nonce(), ..Default::default() };
    let doing = "cannot use this terminal";
    let (sender, receiver) = pipe::pipe().context(doing)?;
    let source = input.is_some().then(|| receiver.into_nonblocking_fd()).transpose().context(doing)?;
    let mut gives_back = false;
    // The holder detaches us when the relay ends and closes the pipe.
    let relay = async {
        if let Some(input) = input {
            gives_back = input.relay(&client.quiet(), record, origin, sender).await.is_ok();
        }
        pending().await
    };
    let outcome = tokio::select! {
        outcome = console::attach_reading(client, record, options, source) => outcome?,
        Ok(never) = mirror(client.quiet(), record) => match never {},
        never = relay => never,
    };
    Ok(Some(outcome).filter(|outcome| !(gives_back && matches!(outcome, Outcome::Detached(_)))))
}

/// Takes on the name and directory of the session's foreground program, which the editor looks for in its tab's.
async fn mirror(client: Client, record: &Record) -> Result<std::convert::Infallible> {
    let mut events = client.events(None, Some(record.name.clone()));
    let mut asked =
        signal(SignalKind::from_raw(Signal::CONT.as_raw())).context("cannot listen for signals")?;
    let mut title = record.status.foreground.clone();
    title.as_deref().and_then(tab::set_title);
    loop {
        sleep(FIRST_LOOK).await;
        for pause in LATER_LOOKS.into_iter().chain([Duration::MAX]) {
            if let Ok(session) = client.status(record).await {
                _ = std::env::set_current_dir(&session.cwd);
                title = session.foreground.or(title);
                title.as_deref().and_then(tab::set_title);
            }
            tokio::select! {
                news = events.next(true) => drop(news?),
                // The extension asks after a reload. The editor notices only a change, and shows no slash.
                _ = asked.recv() => {
                    title.as_deref().and_then(|title| tab::set_title(&format!("/{title}")));
                    sleep(TITLE_SHOWN).await;
                }
                () = sleep(pause) => continue,
            }
            break;
        }
    }
}
