//! One command on another machine's terminal, kept going through every loss of the connection.

use std::ffi::OsString;
use std::future::pending;
use std::time::Duration;

use persist_client::link::{self, News, Start};
use persist_client::remote::{NOT_INSTALLED, Route, UNREACHABLE};
use persist_client::{Backoff, Client};
use persist_model::{Context, Key, Result};
use rustix::process::Signal;
use tokio::time::{Instant, sleep_until, timeout};

use super::connecting::ConnectTimeout;
use super::terminal::{self, Terminal};
use super::transport::{self, Transport};
use crate::console::Signals;
use crate::output;

const PING: Duration = Duration::from_secs(1);
/// How many pings may go unanswered. A new login costs more than a new stream does, and may need a person.
const SSH_PINGS: u32 = 6;
const PAIRED_PINGS: u32 = 3;
/// The dialer of a paired host takes its time over each try.
const SSH_RETRIES: Backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(5));
const PAIRED_RETRIES: Backoff = Backoff::new(Duration::from_millis(50), Duration::from_millis(250));
/// How long a dead link or a stalled terminal may keep us at the end.
const GRACE: Duration = Duration::from_secs(1);
/// What ssh says when it would have asked somebody.
const WANTS_PERSON: [&str; 2] = ["Permission denied", "Host key verification failed"];
/// clap's status for a command line that it does not know.
const USAGE: u8 = 2;

#[derive(Clone, Copy, PartialEq)]
enum Login {
    First,
    /// Nothing may prompt, so the keyboard stays ours, and what is typed is kept for the other machine.
    Unattended,
    Attended,
}

enum Ending {
    /// The command has ended by itself, and has put the terminal right.
    Exited(u8),
    /// The user has given up, or the terminal has gone.
    Left(Signal),
    /// The transport ended before the other machine had answered.
    Failed {
        status: u8,
        said: Vec<String>,
    },
    Lost,
    /// The far end of the link has gone, and its command cannot be run again.
    Gone,
}

pub enum Visited {
    Ended(u8),
    NotInstalled,
    TooOld,
}

pub struct Visit {
    route: Route,
    arguments: Vec<OsString>,
    /// Where the subcommand is in the arguments, if it is `attach`.
    attach_at: Option<usize>,
    start: Start,
    link: link::Client,
    terminal: Terminal,
    transport: Option<Transport>,
    has_connected: bool,
    leaving_keys: Vec<Key>,
}

impl Visit {
    pub fn new(
        client: &Client,
        route: Route,
        arguments: Vec<OsString>,
        attach_at: Option<usize>,
    ) -> Result<Self> {
        let start = Start::new(arguments.clone(), attach_at.is_some());
        let leaving_keys =
            ["C-c".parse()?].into_iter().chain(client.quiet().usable_config().detach_key).collect();
        let (link, terminal) = (link::Client::new(start.clone()), Terminal::open()?);
        Ok(Self {
            route,
            arguments,
            attach_at,
            start,
            link,
            terminal,
            transport: None,
            has_connected: false,
            leaving_keys,
        })
    }

    pub async fn run(mut self) -> Result<Visited> {
        let mut signals = Signals::new().context("cannot handle signals")?;
        let ending = tokio::select! {
            ending = self.stay() => ending,
            signal = signals.next() => Ok(Ending::Left(signal)),
        };
        let is_clean = matches!(ending, Ok(Ending::Exited(_)));
        let put_right = async {
            if is_clean || !self.has_connected {
                self.terminal.finish().await;
            } else {
                _ = timeout(GRACE, self.terminal.release()).await;
            }
        };
        tokio::select! {
            _ = async { tokio::join!(put_right, timeout(GRACE, self.link.end())) } => {}
            _ = signals.next() => {}
        }
        self.hang_up(false).await;
        let host = self.route.host.as_str();
        if !is_clean && self.link.has_unsent_input() {
            output::error(&format!("what you typed last did not reach {host}"));
        }
        match ending? {
            Ending::Exited(status) => Ok(Visited::Ended(status)),
            Ending::Left(signal) => Ok(Visited::Ended(128 + signal.as_raw() as u8)),
            Ending::Failed { status: USAGE, .. } => Ok(Visited::TooOld),
            Ending::Failed { status: NOT_INSTALLED, .. } if !self.has_connected => Ok(Visited::NotInstalled),
            Ending::Failed { status, said } => {
                said.iter().for_each(|line| eprintln!("{}", output::printable_lines(line)));
                Ok(Visited::Ended(status))
            }
            Ending::Lost | Ending::Gone => {
                output::error(&format!("lost the link to {host}, and the command there has gone"));
                Ok(Visited::Ended(UNREACHABLE))
            }
        }
    }

    /// Returns when there is no way to go on.
    async fn stay(&mut self) -> Result<Ending> {
        let fresh_retries = if self.route.is_ssh() { SSH_RETRIES } else { PAIRED_RETRIES };
        let (mut login, mut limit, mut retries) =
            (Login::First, ConnectTimeout::Proxied, fresh_retries.clone());
        loop {
            let began = Instant::now();
            let ending = self.connect(login, limit).await?;
            let pause = match ending {
                Ending::Failed { .. } if !self.has_connected => return Ok(ending),
                Ending::Failed { status: UNREACHABLE, said } => {
                    let is_wanted =
                        said.iter().any(|line| WANTS_PERSON.iter().any(|sign| line.contains(sign)));
                    let is_attended = is_wanted && login == Login::Unattended && self.route.is_ssh();
                    login = if is_attended { Login::Attended } else { Login::Unattended };
                    limit = limit.after(began.elapsed());
                    retries.next().filter(|_| !is_attended)
                }
                Ending::Lost => {
                    self.announce("");
                    (login, retries) = (Login::Unattended, fresh_retries.clone());
                    if self.route.is_ssh() {
                        limit = ConnectTimeout::of(&self.route.host).await;
                    }
                    None
                }
                ending => return Ok(ending),
            };
            if let Some(ending) = self.pause(pause.unwrap_or_default()).await {
                return Ok(ending);
            }
        }
    }

    /// Starts a new link to the session that was showing.
    async fn attach_afresh(&mut self, doubtful: usize) -> Option<Ending> {
        let Some(at) = self.attach_at else { return Some(Ending::Gone) };
        if doubtful > 0 {
            let host = self.route.host.as_str();
            let text =
                format!("{host} is back, but what you typed last may not have arrived; Enter attaches again");
            self.terminal.release().await;
            output::error(&text);
            let line = tokio::task::spawn_blocking(|| std::io::stdin().read_line(&mut String::new())).await;
            if !matches!(line, Ok(Ok(1..))) {
                return Some(Ending::Left(Signal::HUP));
            }
        }
        let moved = self.link.session().map(|id| format!("--switched-to={id}").into());
        let (command, rest) = self.arguments.split_at(at + 1);
        let arguments = [command, &["--reconnect".into()], moved.as_slice(), rest].concat();
        self.link.restart(Start {
            arguments: arguments.into_iter().map(Into::into).collect(),
            ..self.start.clone()
        });
        None
    }

    fn announce(&mut self, cause: &str) {
        let host = self.route.host.as_str();
        let text = format!("lost the link to {host}; reconnecting (Ctrl-C gives up). {cause}");
        self.terminal.announce(text.trim_end(), self.link.session().is_some());
    }

    async fn pause(&mut self, length: Duration) -> Option<Ending> {
        let end = Instant::now() + length;
        loop {
            tokio::select! {
                biased;
                event = self.terminal.next(self.link.room()) => if let ending @ Some(_) = self.take(event) {
                    return ending;
                },
                () = sleep_until(end) => return None,
            }
        }
    }

    fn take(&mut self, event: terminal::Event) -> Option<Ending> {
        match event {
            terminal::Event::Typed(keys) => {
                if !self.link.is_connected()
                    && self.leaving_keys.iter().any(|&key| self.terminal.is_key(&keys, key))
                {
                    return Some(Ending::Left(Signal::INT));
                }
                self.link.type_in(&keys);
            }
            terminal::Event::Resized(window) => self.link.resize(window),
            terminal::Event::Wrote => {}
            terminal::Event::HungUp => return Some(Ending::Left(Signal::HUP)),
        }
        None
    }

    async fn hang_up(&mut self, proxies: bool) {
        self.link.disconnect();
        if let Some(transport) = self.transport.take() {
            transport.stop(proxies).await;
        }
    }

    /// One connection, from its login to its end.
    async fn connect(&mut self, login: Login, limit: ConnectTimeout) -> Result<Ending> {
        // A shared connection may be the very one that is dead.
        let again = ["-oControlPath=none", &limit.option(), "-oBatchMode=yes"];
        let options = match login {
            Login::First => Vec::new(),
            Login::Unattended => self.route.for_every_hop(&again).await,
            Login::Attended => {
                self.terminal.release().await;
                output::notice(&format!("lost the link to {}; logging in again", self.route.host.as_str()));
                self.route.for_every_hop(&again[..2]).await
            }
        };
        self.transport = Some(Transport::spawn(&self.route, &options, &mut self.link)?);
        let ending = self.converse(login).await?;
        if !matches!(ending, Ending::Exited(_) | Ending::Left(_)) {
            self.hang_up(true).await;
        }
        Ok(ending)
    }

    async fn converse(&mut self, login: Login) -> Result<Ending> {
        let patience = if self.route.is_ssh() { SSH_PINGS } else { PAIRED_PINGS };
        let (mut is_welcome, mut said, mut unanswered, mut next_ping) =
            (false, Vec::new(), 0, Instant::now());
        loop {
            self.link.acknowledge(self.terminal.unshown())?;
            let (room, is_impatient) = (self.link.room(), !is_welcome && login != Login::First);
            let transport = async {
                match &mut self.transport {
                    Some(transport) => transport.next(is_impatient).await,
                    None => pending().await,
                }
            };
            // The transport's end comes last, after all that it has passed on.
            tokio::select! {
                biased;
                event = self.terminal.next(room) => if let Some(ending) = self.take(event) {
                    return Ok(ending);
                },
                news = self.link.next() => {
                    unanswered = 0;
                    match news? {
                        News::Greeted(text) if login == Login::First => output::raw(&text),
                        News::Connected => {
                            (is_welcome, self.has_connected, next_ping) = (true, true, Instant::now() + PING);
                            self.terminal.resume()?;
                            self.link.resize(self.terminal.window());
                        }
                        News::Output(bytes) => self.terminal.show(&bytes),
                        News::Exited(status) => return Ok(Ending::Exited(status)),
                        News::Gone { doubtful } => if let Some(ending) = self.attach_afresh(doubtful).await {
                            return Ok(ending);
                        },
                        News::Closed if is_welcome => return Ok(Ending::Lost),
                        News::Greeted(_) | News::Alive | News::Closed => {}
                    }
                }
                () = sleep_until(next_ping), if is_welcome => {
                    if unanswered == patience {
                        return Ok(Ending::Lost);
                    }
                    self.link.ping();
                    (unanswered, next_ping) = (unanswered + 1, Instant::now() + PING);
                }
                event = transport => match event {
                    transport::Event::Said(_) if is_welcome => {}
                    transport::Event::Said(line) if login == Login::Unattended => {
                        if !line.is_empty() {
                            self.announce(line.trim_start_matches("persist: "));
                        }
                        said.push(line);
                    }
                    transport::Event::Said(line) => eprintln!("{}", output::printable_lines(&line)),
                    transport::Event::Ended(_) if is_welcome => return Ok(Ending::Lost),
                    transport::Event::Ended(status) => return Ok(Ending::Failed { status, said }),
                    transport::Event::Unreachable => return Ok(Ending::Failed { status: UNREACHABLE, said }),
                },
            }
        }
    }
}
