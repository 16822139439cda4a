//! The user's terminal, lent to a session and put right again however that ends.

use std::future::{pending, poll_fn};
use std::io::{self, IsTerminal, PipeWriter, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::task::Poll;
use std::time::Duration;

use persist_client::{AttachOutcome, Client, os, phrase};
use persist_model::holder::{Attach, Control, Destination, DetachReason};
use persist_model::{Context, Record, Result, Size, Status};
use rustix::fs::{Mode, OFlags};
use rustix::process::Signal;
use rustix::termios::{self, OptionalActions, Termios};
use tokio::signal::unix::{self, SignalKind};
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::timeout;

/// After a signal, how long a holder or a terminal that does not respond may keep us.
const GRACE: Duration = Duration::from_secs(1);

pub enum Outcome {
    /// With how much of the scrollback the terminal has.
    Detached(Option<u64>),
    /// The same, and where the terminal is to go. With no destination, the user is to choose.
    Switching(Option<u64>, Option<Destination>),
    Signalled(Signal),
    Ended(Box<Status>),
}

/// The terminal's size, if there is a terminal and it has one.
pub fn size() -> Option<Size> {
    let size = termios::tcgetwinsize(io::stdout()).or_else(|_| termios::tcgetwinsize(io::stdin())).ok()?;
    (size.ws_col > 0 && size.ws_row > 0).then(|| Size { cols: size.ws_col, rows: size.ws_row }.clamped())
}

pub fn has_keyboard() -> bool {
    io::stdin().is_terminal()
}

/// Asks a question on the terminal. Only a yes is one, and without a terminal nobody is asked.
pub async fn confirm(question: &str) -> bool {
    if !io::stdin().is_terminal() {
        return false;
    }
    // What was typed ahead was not an answer to this.
    _ = termios::tcflush(io::stdin(), termios::QueueSelector::IFlush);
    _ = write!(io::stderr(), "{} [y/N] ", phrase::printable(question));
    let answer = spawn_blocking(|| io::stdin().lines().next()?.ok()).await.ok().flatten();
    answer.is_some_and(|answer| ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}

/// Attaches this process's terminal, or whatever stands in for it, with the size filled into `options`.
pub async fn attach(client: &Client, record: &Record, options: Attach) -> Result<Outcome> {
    attach_reading(client, record, options, None).await
}

/// Like [`attach`], but the session gets its input from `source`, if there is one.
pub async fn attach_reading(
    client: &Client,
    record: &Record,
    options: Attach,
    source: Option<OwnedFd>,
) -> Result<Outcome> {
    attach_until(client, record, options, source, pending()).await
}

/// Like [`attach_reading`], but also detaches when `leave` resolves.
pub async fn attach_until(
    client: &Client,
    record: &Record,
    options: Attach,
    source: Option<OwnedFd>,
    leave: impl Future<Output = ()>,
) -> Result<Outcome> {
    let doing = "cannot use this terminal";
    let mut signals = Signals::new().context(doing)?;
    let mut resized = unix::signal(SignalKind::window_change()).context(doing)?;
    let mute = !(io::stdin().is_terminal() && io::stdout().is_terminal());
    let variables = (!mute).then(|| client.terminal_variables());
    let options =
        Attach { size: size(), mute, variables, cooked: os::terminal_modes(io::stdin()), ..options };
    let _raw = RawMode::enter().context(doing)?;
    let (input, mut input_relay) = source.map_or_else(input, |source| Ok((source, None))).context(doing)?;
    let (output, output_relay) = output().context(doing)?;

    let (control, mut controls) = mpsc::unbounded_channel();
    let mut signalled = None;
    let steer = async {
        let (mut _open, mut leave) = (None, std::pin::pin!(leave));
        loop {
            tokio::select! {
                signal = signals.next() => break signalled = Some(signal),
                () = &mut leave => break,
                _ = resized.recv() => drop(size().map(|size| control.send(Control::Resize { size }))),
                // When the input ends, we detach from a shell, but stay attached to a command until it exits.
                writer = joined(&mut input_relay) => _open = writer.filter(|_| !record.spec.launch.plain_shell),
            }
        }
        _ = control.send(Control::Detach);
        tokio::time::sleep(GRACE).await;
    };
    let attached = tokio::select! {
        attached = client.attach(record, options, [input.as_fd(), output.as_fd()], &mut controls) => Some(attached),
        () = steer => None,
    };
    drop(output);

    let (outcome, release) = match attached {
        Some(Ok(AttachOutcome { why, release, painted_until })) => {
            let outcome = match why {
                DetachReason::Ended { status } => Outcome::Ended(status),
                DetachReason::Switching { to } => Outcome::Switching(painted_until, to),
                _ => Outcome::Detached(painted_until),
            };
            (Ok(outcome), release)
        }
        Some(Err(fault)) => (Err(fault), os::TERMINAL_RESET.into()),
        None => (Ok(Outcome::Detached(None)), os::TERMINAL_RESET.into()),
    };
    let put_right = async {
        if let Some(relay) = output_relay {
            _ = relay.await;
        }
        // The terminal may be gone, which is no failure of ours.
        _ = spawn_blocking(move || io::stdout().write_all(&release).and_then(|()| io::stdout().flush()))
            .await;
    };
    tokio::select! {
        _ = timeout(if signalled.is_some() { GRACE } else { Duration::MAX }, put_right) => {}
        signal = signals.next() => signalled = Some(signal),
    }
    signalled.map_or(outcome, |signal| Ok(Outcome::Signalled(signal)))
}

async fn joined<T>(task: &mut Option<JoinHandle<T>>) -> Option<T> {
    let Some(handle) = task else { return pending().await };
    let value = handle.await.ok();
    *task = None;
    value
}

/// The terminal opened anew, so that the holder can make it non-blocking without doing so to our shell.
pub fn reopen(stream: impl AsFd + IsTerminal, access: OFlags) -> Option<OwnedFd> {
    let path = stream.is_terminal().then(|| format!("/proc/self/fd/{}", stream.as_fd().as_raw_fd()))?;
    rustix::fs::open(path, access | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty()).ok()
}

/// What the holder is to read. A pipe, a file or another user's terminal (after `su`) needs a relay.
fn input() -> io::Result<(OwnedFd, Option<JoinHandle<PipeWriter>>)> {
    if let Some(terminal) = reopen(io::stdin(), OFlags::RDONLY) {
        return Ok((terminal, None));
    }
    let (reader, mut writer) = io::pipe()?;
    let relay = spawn_blocking(move || {
        _ = io::copy(&mut io::stdin(), &mut writer);
        writer
    });
    Ok((reader.into(), Some(relay)))
}

/// What the holder is to write, likewise.
fn output() -> io::Result<(OwnedFd, Option<JoinHandle<()>>)> {
    if let Some(terminal) = reopen(io::stdout(), OFlags::WRONLY) {
        return Ok((terminal, None));
    }
    let (mut reader, writer) = io::pipe()?;
    // Not through `Stdout`, which would hold back a line until it ends.
    let mut stdout = std::fs::File::from(io::stdout().as_fd().try_clone_to_owned()?);
    Ok((writer.into(), Some(spawn_blocking(move || _ = io::copy(&mut reader, &mut stdout)))))
}

pub struct RawMode(Option<Termios>);

impl RawMode {
    pub fn enter() -> io::Result<Self> {
        let Ok(before) = termios::tcgetattr(io::stdin()) else { return Ok(Self(None)) };
        let mut raw = before.clone();
        raw.make_raw();
        termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
        Ok(Self(Some(before)))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        _ = self.0.as_ref().map(|before| termios::tcsetattr(io::stdin(), OptionalActions::Now, before));
    }
}

/// The signals that detach. Among them is the one to suspend: the holder would go on taking the shell's keys.
pub struct Signals(Vec<(Signal, unix::Signal)>);

impl Signals {
    pub fn new() -> io::Result<Self> {
        let listen = |signal: Signal| Ok((signal, unix::signal(SignalKind::from_raw(signal.as_raw()))?));
        [Signal::HUP, Signal::INT, Signal::QUIT, Signal::TERM, Signal::TSTP]
            .into_iter()
            .map(listen)
            .collect::<io::Result<_>>()
            .map(Self)
    }

    pub async fn next(&mut self) -> Signal {
        poll_fn(|cx| {
            let arrived = self
                .0
                .iter_mut()
                .find_map(|(signal, stream)| stream.poll_recv(cx).is_ready().then_some(*signal));
            arrived.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}
