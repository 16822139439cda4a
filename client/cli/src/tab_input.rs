//! The input of an editor's tab, on its way to the session.
//!
//! Extensions take a tab that has just opened for a fresh shell, and type into it. What they send is kept from a
//! program that was already running there, and it gives away a terminal that they opened for themselves.

use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::time::Duration;

use persist_client::Client;
use persist_client::editor::input::{self, CTRL_C, Input};
use persist_client::editor::{Extensions, Window};
use persist_model::Record;
use persist_model::supervisor::Tab;
use rustix::fs::OFlags;
use rustix::termios;
use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncWriteExt, Interest};
use tokio::net::unix::pipe;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::console;

/// How soon after a tab or its window opens an extension sends a line. VS Code first waits up to 5 s for a prompt.
const OPENING: Duration = Duration::from_secs(10);
/// The same for an activation, since the Python extension first searches for environments.
const SETTLING: Duration = Duration::from_secs(60);
/// VS Code leaves this long between its Ctrl-C and the line.
const INTERRUPT_GAP: Duration = Duration::from_millis(100);
/// How long a Ctrl-C waits to see whether a line follows, allowing for a slow link.
const INTERRUPT_HOLD: Duration = Duration::from_millis(700);
/// The pieces of one line come closer together than this.
const PIECE_GAP: Duration = Duration::from_millis(25);
const MAX_LINE: usize = 64 << 10;
/// A tab that the user opened is on the screen within this time.
const SHOWING: Duration = Duration::from_secs(1);
/// A window that is busy or out of reach does not keep its tab waiting for longer.
const ANSWERING: Duration = Duration::from_secs(2);

/// How the tab came by its session.
#[derive(Clone, Copy)]
pub struct Origin {
    /// It is a shell that another tab left, which nobody asked for by name.
    pub adopted: bool,
    /// The shell has just started, or has never been used.
    pub fresh: bool,
}

pub struct TabInput<'a> {
    window: &'a Window,
    terminal: AsyncFd<OwnedFd>,
    /// persist's extension sends this signal to a terminal that another extension opened.
    opened_by_extension: Signal,
    /// Read from the terminal, and not yet dealt with.
    unread: Vec<u8>,
    /// What was kept from an adopted shell, for the new shell that may take its place.
    activations: Vec<u8>,
    /// A line that is let through if it comes again.
    refused: Vec<u8>,
    last_key: Option<Instant>,
    /// When a line was last let through. More may follow for the program that it starts.
    last_line: Option<Instant>,
    /// The tab is taken for a program's only until somebody types in it.
    suspected: bool,
}

impl<'a> TabInput<'a> {
    /// `None` if standard input is not a terminal that we can open.
    pub fn new(window: &'a Window) -> Option<Self> {
        Some(Self {
            window,
            terminal: persist_client::os::readable(console::reopen(io::stdin(), OFlags::RDONLY)?).ok()?,
            opened_by_extension: signal(SignalKind::from_raw(rustix::process::Signal::URG.as_raw())).ok()?,
            unread: Vec::new(),
            activations: Vec::new(),
            refused: Vec::new(),
            last_key: None,
            last_line: None,
            suspected: false,
        })
    }

    /// Whether the terminal is hidden, or a command is already waiting in it. The terminal must be raw.
    pub async fn is_programs(&mut self) -> bool {
        let start = Instant::now();
        loop {
            let shown = timeout(ANSWERING, self.ask_if_shown()).await;
            let mut waiting = &self.unread[..];
            while let Some(length) = input::leading_activation(waiting) {
                waiting = &waiting[length..];
            }
            if matches!(Input::classify(waiting), Input::Line | Input::Selection) {
                return true;
            }
            if !matches!(shown, Ok(Ok(false))) {
                return false;
            }
            if start.elapsed() > SHOWING {
                // It may also be a tab that the editor revived behind another.
                self.suspected = true;
                return true;
            }
            sleep(SHOWING / 10).await;
        }
    }

    async fn ask_if_shown(&mut self) -> io::Result<bool> {
        write_to_terminal(input::SHOWN_QUERY)?;
        loop {
            read(&self.terminal, &mut self.unread).await?;
            if let Some(shown) = input::take_shown_answer(&mut self.unread) {
                return Ok(shown);
            }
        }
    }

    /// Asks until the answer is a yes, a no or Enter, since an extension may send a line too. The terminal must not be
    /// raw. Unlike [`console::confirm`], this can be abandoned without taking the next line that is typed.
    pub async fn confirm(&mut self, question: &str) -> bool {
        // What was typed ahead was not an answer to this.
        self.unread.clear();
        _ = termios::tcflush(&self.terminal, termios::QueueSelector::IFlush);
        loop {
            let mut line = Vec::new();
            let asked = write_to_terminal(format!("{question} [y/N] ").as_bytes());
            if asked.and(read(&self.terminal, &mut line).await).is_err() {
                return false;
            }
            match &line.trim_ascii().to_ascii_lowercase()[..] {
                b"y" | b"yes" => return true,
                b"" | b"n" | b"no" => return false,
                _ => {}
            }
        }
    }

    /// Passes input on to `session`. Returns `Ok` if the tab must give back the shell that it adopted, and an error
    /// when the terminal has closed.
    pub async fn relay(
        &mut self,
        client: &Client,
        record: &Record,
        origin: Origin,
        mut session: pipe::Sender,
    ) -> io::Result<()> {
        let attached = Instant::now();
        let mut is_programs = record.spec.tags.get(Tab::TAG).is_some_and(|tag| tag == Tab::PROGRAM);
        loop {
            if self.unread.is_empty() {
                tokio::select! {
                    read = read(&self.terminal, &mut self.unread) => read?,
                    _ = self.opened_by_extension.recv(), if self.last_key.is_none() => {
                        self.suspected = false;
                        if origin.adopted {
                            self.unread = std::mem::take(&mut self.activations);
                            return Ok(());
                        }
                        is_programs = client.tag_tab(record, Some(Tab::PROGRAM)).await.is_ok();
                        continue;
                    }
                }
            }
            let bytes = self.next(attached).await?;
            let kind = Input::classify(&bytes);
            let is_command = matches!(kind, Input::Line | Input::Selection);
            if is_command && self.last_key.is_none() && self.window.is_editor() {
                let is_prompt = attached.elapsed() < OPENING;
                if origin.adopted && is_prompt {
                    self.unread
                        .splice(..0, self.activations.drain(..).chain(input::without_interrupts(&bytes)));
                    return Ok(());
                }
                if origin.fresh && !origin.adopted && !is_programs {
                    is_programs = client.tag_tab(record, Some(Tab::PROGRAM)).await.is_ok();
                    self.suspected = !is_prompt;
                }
            }
            if matches!(kind, Input::Keys | Input::Interrupt) {
                self.last_key = Some(Instant::now());
                if std::mem::take(&mut self.suspected) {
                    is_programs = client.tag_tab(record, None).await.is_err();
                }
            }
            let is_owners = is_programs && is_command;
            if !is_owners
                && self.is_stray(kind, &bytes, attached)
                && !self.is_harmless(client, record, origin, kind).await
            {
                self.refuse(kind, bytes, origin)?;
                continue;
            }
            if is_command {
                self.last_line = Some(Instant::now());
            }
            // What was held back is spaced out again: a program may miss what comes right after a Ctrl-C.
            let mut rest = &bytes[..];
            while let [CTRL_C, after @ ..] = rest {
                session.write_all(&[CTRL_C]).await?;
                if !after.is_empty() {
                    sleep(INTERRUPT_GAP).await;
                }
                rest = after;
            }
            session.write_all(rest).await?;
        }
    }

    /// The next piece of input. A Ctrl-C comes together with the line that follows it, if one does.
    async fn next(&mut self, attached: Instant) -> io::Result<Vec<u8>> {
        let deadline = Instant::now() + INTERRUPT_HOLD;
        while Input::classify(&self.unread) == Input::Interrupt && self.is_settling(attached) {
            let Ok(more) = timeout_at(deadline, read(&self.terminal, &mut self.unread)).await else { break };
            more?;
        }
        while input::may_continue(&self.unread) && self.unread.len() < MAX_LINE {
            let Ok(more) = timeout(PIECE_GAP, read(&self.terminal, &mut self.unread)).await else { break };
            more?;
        }
        let length = input::leading_activation(&self.unread).unwrap_or(self.unread.len());
        Ok(self.unread.drain(..length).collect())
    }

    /// Where a reload cannot be seen, there may just have been one.
    fn is_settling(&self, attached: Instant) -> bool {
        attached.elapsed() < SETTLING
            || !matches!(self.window.extensions(), Extensions::RunningFor(_))
            || self.window.since_any_opened().is_some_and(|age| age < SETTLING)
    }

    /// Whether this is what an extension sends because the tab has opened, rather than because the user asked.
    fn is_stray(&self, kind: Input, bytes: &[u8], attached: Instant) -> bool {
        match kind {
            Input::Activation => self.is_settling(attached),
            Input::Line if self.window.is_editor() && input::without_interrupts(bytes) != self.refused => {
                let age = attached.elapsed().min(match self.window.extensions() {
                    Extensions::NotRunning => Duration::ZERO,
                    _ => self.window.since_any_opened().unwrap_or(Duration::MAX),
                });
                age < OPENING && self.last_key.max(self.last_line).is_none_or(|used| used.elapsed() > age)
            }
            _ => false,
        }
    }

    /// Whether the shell itself would read the line. An old shell has been activated, and may hold a half-typed line.
    async fn is_harmless(&self, client: &Client, record: &Record, origin: Origin, kind: Input) -> bool {
        let Ok(now) = client.describe(record).await else { return false };
        let (Record { spec, status, .. }, Some(live)) = (now.record, now.live) else { return false };
        let is_activating = |line: &String| input::is_activation(line.as_bytes());
        // A shell that is starting runs the programs of its start-up files, and then reads what was typed ahead.
        let is_starting = origin.fresh && self.last_key.is_none();
        let has_terminal = match &live.active_command {
            Some(command) => command.line.as_ref().is_some_and(is_activating),
            None => is_starting || status.foreground == Some(spec.launch.program()),
        };
        spec.launch.plain_shell && has_terminal && (origin.fresh || kind != Input::Activation)
    }

    fn refuse(&mut self, kind: Input, bytes: Vec<u8>, origin: Origin) -> io::Result<()> {
        if kind == Input::Activation {
            if origin.adopted && self.activations.len() < MAX_LINE {
                self.activations.extend(input::without_interrupts(&bytes));
            }
            return Ok(());
        }
        self.refused = input::without_interrupts(&bytes);
        write_to_terminal(b"\r\npersist: a line that came as this tab opened was kept from the running program. If it was yours, send it again.\r\n")
    }
}

/// Adds what the terminal sends next to `bytes`.
async fn read(terminal: &AsyncFd<OwnedFd>, bytes: &mut Vec<u8>) -> io::Result<()> {
    let mut buffer = [0; 4096];
    let length =
        terminal.async_io(Interest::READABLE, |fd| Ok(rustix::io::read(fd, &mut buffer[..])?)).await?;
    bytes.extend(&buffer[..length]);
    if length == 0 { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(()) }
}

fn write_to_terminal(bytes: &[u8]) -> io::Result<()> {
    io::stdout().write_all(bytes).and_then(|()| io::stdout().flush())
}
