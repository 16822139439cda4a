//! One run of ssh on the user's terminal. It reads the keyboard itself, and its output passes through us.

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use persist_client::os;
use persist_client::remote::SSH_FAILED;
use persist_model::{Context, Result, SessionId};
use rustix::process::Signal;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr, ChildStdout, Command};
use tokio::time::sleep;

use super::ending::Ending;
use super::{connecting, heartbeat};
use crate::console::Signals;
use crate::output;

const CHUNK: usize = 64 << 10;

pub struct Ssh {
    child: Child,
    stdout: ChildStdout,
    stderr: ChildStderr,
    heartbeat: heartbeat::Filter,
    /// When the first output after the first heartbeat came.
    painted: Option<Instant>,
    reconnecting: bool,
}

impl Ssh {
    pub fn spawn(ssh: std::process::Command) -> Result<Self> {
        let mut ssh = Command::from(ssh);
        let mut child =
            ssh.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().context("cannot run ssh")?;
        let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).expect("both are pipes");
        let heartbeat = heartbeat::Filter::default();
        Ok(Self { child, stdout, stderr, heartbeat, painted: None, reconnecting: false })
    }

    pub fn reconnecting(self) -> Self {
        Self { reconnecting: true, ..self }
    }

    /// Sets `session` if the terminal has moved to one.
    pub async fn finish(mut self, signals: &mut Signals, session: &mut Option<SessionId>) -> Result<Ending> {
        let (ending, signalled) = tokio::select! {
            ending = self.relay() => (ending.context("cannot relay ssh's output"), false),
            signal = signals.next() => (Ok(Ending::Exited(128 + signal.as_raw() as u8)), true),
        };
        *session = self.heartbeat.session().or(*session);
        if let Some(pid) = self.child.id() {
            // A proxy that is still connecting would outlive ssh.
            let proxies = os::descendants(pid);
            // Not SIGKILL: ssh must give the terminal back.
            os::signal(pid, Signal::TERM);
            if matches!(ending, Ok(Ending::Unreachable)) {
                proxies.iter().for_each(|proxy| os::signal(proxy.pid, Signal::TERM));
            }
            // ssh may be blocked on a pipe that we no longer read.
            drop((self.stdout, self.stderr));
            _ = self.child.wait().await;
        }
        if signalled && self.painted.is_some() {
            output::raw(os::TERMINAL_RESET);
        }
        ending
    }

    /// Shows the output until ssh ends, or should be ended.
    async fn relay(&mut self) -> io::Result<Ending> {
        let (mut output, mut messages) = (vec![0; CHUNK], vec![0; CHUNK]);
        let pid = self.child.id().unwrap_or_default();
        let mut unreachable = std::pin::pin!(connecting::until_unreachable(pid));
        let status = loop {
            let connected = self.heartbeat.is_beating();
            tokio::select! {
                biased;
                Ok(length @ 1..) = self.stderr.read(&mut messages) => show_messages(&messages[..length]),
                Ok(length @ 1..) = self.stdout.read(&mut output) => self.show(&output[..length]).await?,
                status = self.child.wait() => break status?,
                () = sleep(heartbeat::SILENCE), if connected => return Ok(Ending::Lost),
                () = &mut unreachable, if self.reconnecting && !connected => {
                    return Ok(Ending::Unreachable);
                }
            }
        };
        while let Some(rest) = read_now(&self.stdout, &mut output) {
            self.show(rest).await?;
        }
        read_now(&self.stderr, &mut messages).map(show_messages);
        let status = status.code().unwrap_or(128 + status.signal().unwrap_or(0));
        // A reconnection that ends as soon as it is made was ended by the session, whose own status is 255.
        let at_once =
            self.reconnecting && self.painted.is_some_and(|since| since.elapsed() < Duration::from_secs(1));
        Ok(match (status, self.heartbeat.is_beating()) {
            (SSH_FAILED, false) => Ending::NotConnected,
            (SSH_FAILED, true) if !at_once => Ending::Lost,
            _ => Ending::Exited(status as u8),
        })
    }

    async fn show(&mut self, bytes: &[u8]) -> io::Result<()> {
        let bytes = self.heartbeat.strip(bytes);
        if self.heartbeat.is_beating() && !bytes.is_empty() {
            self.painted.get_or_insert_with(Instant::now);
        }
        let mut terminal = tokio::io::stdout();
        terminal.write_all(&bytes).await?;
        terminal.flush().await
    }
}

/// What a pipe holds now. Its end may never come, since a shared connection or a proxy can keep it open.
fn read_now(pipe: impl AsFd, buffer: &mut [u8]) -> Option<&[u8]> {
    let length = rustix::io::read(pipe, &mut *buffer).ok()?;
    (length > 0).then(|| &buffer[..length])
}

/// Leaves out the line that ssh prints after every command. A lower `LogLevel` would hide the login banner too.
fn show_messages(bytes: &[u8]) {
    for line in bytes.split_inclusive(|&byte| byte == b'\n') {
        let routine = (line.starts_with(b"Connection to ") || line.starts_with(b"Shared connection to "))
            && line.trim_ascii_end().ends_with(b" closed.");
        if !routine {
            _ = io::stderr().write_all(line);
        }
    }
}
