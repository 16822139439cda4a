//! One connection to the holder, and the terminal that it may have lent.
//!
//! A client hands over its terminal's descriptors, so keys and output take one hop fewer than through it.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use persist_model::holder::{Report, Request, Response};
use persist_model::{Context, FaultKind, Result, TerminalSettings};
use persist_session::{ClientId, Input, Instant};
use persist_system::tty;
use persist_wire::Hello;
use persist_wire::frame::{Decoder, MAX_FRAME};
use rustix::event::PollFlags;
use serde::{Deserialize, Serialize};

use crate::channel::Channel;
use crate::fd::Fd;
use crate::pty::write_some;

/// What the next message from the peer is.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Expecting {
    Hello {
        until: Instant,
    },
    Request,
    /// It is waiting for our response.
    Nothing,
    /// This stays after a detach, since a control may cross the last response.
    Control,
    Receipt,
}

#[derive(Serialize, Deserialize)]
struct LentTerminal {
    input: Fd,
    output: Fd,
    /// Its modes before the client made it raw, and after.
    cooked: Option<[u32; 4]>,
    raw: Option<[u32; 4]>,
}

#[derive(Serialize, Deserialize)]
pub struct Client {
    channel: Channel,
    pid: Option<u32>,
    expecting: Expecting,
    hung_up: bool,
    terminal: Option<LentTerminal>,
    /// The program whose pty this supervisor has been given.
    keeps_pty_of: Option<u32>,
}

impl Client {
    pub fn accepted(socket: Fd, now: Instant) -> Result<Self> {
        let peer =
            rustix::net::sockopt::socket_peercred(&socket).context("cannot identify a socket's peer")?;
        persist_wire::socket::check_owner(peer.uid.as_raw())?;
        let mut channel = Channel::new(socket, Decoder::default());
        channel.queue(&Hello::ours(), None)?;
        let expecting = Expecting::Hello { until: now + Hello::TIMEOUT };
        Ok(Self { pid: Some(peer.pid.as_raw_pid() as u32), expecting, ..Self::supervisor(channel) })
    }

    /// The connection on which the session was claimed.
    pub fn supervisor(channel: Channel) -> Self {
        Self {
            channel,
            pid: None,
            expecting: Expecting::Receipt,
            hung_up: false,
            terminal: None,
            keeps_pty_of: None,
        }
    }

    pub fn pid(&self) -> Option<u32> {
        self.pid
    }

    pub fn deadline(&self) -> Option<Instant> {
        if let Expecting::Hello { until } = self.expecting { Some(until) } else { None }
    }

    /// The connection, and what to poll it for.
    pub fn interest(&self) -> (BorrowedFd<'_>, PollFlags) {
        let mut flags = PollFlags::RDHUP;
        flags.set(PollFlags::IN, !self.has_request_in_progress());
        flags.set(PollFlags::OUT, self.channel.has_unsent());
        (self.channel.as_fd(), flags)
    }

    /// One request at a time, so that a client that never reads cannot make us queue without end.
    fn has_request_in_progress(&self) -> bool {
        self.expecting == Expecting::Nothing
            || (self.expecting == Expecting::Request && self.channel.has_unsent())
    }

    pub fn fill(&mut self) {
        self.hung_up |= self.channel.fill().is_err();
    }

    /// Sends what fits, and returns the next thing that the peer has said. An error ends the connection.
    pub fn poll(&mut self, client: ClientId, now: Instant) -> Result<Option<Input<'static>>> {
        self.hung_up |= self.channel.flush().is_err();
        let input = match self.expecting {
            Expecting::Control => {
                self.channel.next_or_unknown(MAX_FRAME)?.map(|control| Input::Control { client, control })
            }
            Expecting::Receipt => {
                self.channel.next(MAX_FRAME)?.map(|receipt| Input::Receipt { client, receipt })
            }
            // A caller that has given up must not have its input typed.
            _ if self.hung_up || self.has_request_in_progress() => None,
            Expecting::Hello { until } => match self.channel.next::<Hello>(Hello::MAX_BYTES)? {
                Some(hello) => {
                    hello.check()?;
                    persist_system::log::adopt(hello.log.as_deref());
                    self.expecting = Expecting::Request;
                    return self.poll(client, now);
                }
                None if now >= until => return Err(FaultKind::Timeout.because("it sent no hello")),
                None => None,
            },
            Expecting::Request | Expecting::Nothing => self.next_request(client)?,
        };
        if input.is_none() && self.hung_up {
            return Err(FaultKind::Disconnected.because("it hung up"));
        }
        Ok(input)
    }

    fn next_request(&mut self, client: ClientId) -> Result<Option<Input<'static>>> {
        let Some(request) = self.channel.next_or_unknown(MAX_FRAME)? else { return Ok(None) };
        tracing::debug!("{client:?} asks: {}", persist_wire::variant_name(&request));
        self.expecting = Expecting::Nothing;
        if let Request::Attach(options) = &request {
            self.expecting = Expecting::Control;
            if let Err(fault) = self.borrow_terminal(options.cooked) {
                return self.respond(&Response::Fault { fault }).map(|()| None);
            }
        }
        Ok(Some(Input::Request { client, pid: self.pid, request }))
    }

    fn borrow_terminal(&mut self, cooked: Option<[u32; 4]>) -> Result<()> {
        let [input, output] =
            self.channel.take_fds().ok_or_else(|| FaultKind::Invalid.because("no terminal came"))?;
        // The client says that they are non-blocking, but one that was not would freeze the session.
        for fd in [&input, &output] {
            rustix::io::ioctl_fionbio(fd, true).context("cannot use the terminal")?;
        }
        self.terminal = Some(LentTerminal { raw: tty::modes(&input), input, output, cooked });
        Ok(())
    }

    pub fn respond(&mut self, response: &Response) -> Result<()> {
        match response {
            Response::Attached => {}
            Response::Linked { .. } => self.expecting = Expecting::Receipt,
            _ if self.expecting == Expecting::Control => self.terminal = None,
            _ => self.expecting = Expecting::Request,
        }
        self.channel.queue(response, None)
    }

    /// `pty` is the master of the running program with that pid, if the supervisor is to keep it.
    pub fn report(&mut self, mut report: Report, pty: Option<(u32, BorrowedFd<'_>)>) -> Result<()> {
        let new = pty.filter(|(pid, _)| {
            Some(*pid) == report.status.pid && self.keeps_pty_of.replace(*pid) != Some(*pid)
        });
        let fd = new.and_then(|(_, master)| master.try_clone_to_owned().ok()).map(Fd::new);
        report.pty = fd.is_some();
        self.channel.queue(&report, fd)?;
        // It must be on its way before any reply that follows it.
        self.flush();
        Ok(())
    }

    /// Sends what fits, and returns whether there is more for a peer that is still there.
    pub fn flush(&mut self) -> bool {
        self.channel.flush().is_ok() && self.channel.has_unsent()
    }

    /// The terminal's input and output.
    pub fn terminal(&self) -> Option<[BorrowedFd<'_>; 2]> {
        self.terminal.as_ref().map(|terminal| [terminal.input.as_fd(), terminal.output.as_fd()])
    }

    /// The terminal as it was before the client made it raw. `None` if the client relays through pipes.
    pub fn terminal_settings(&self) -> Option<TerminalSettings> {
        let LentTerminal { input, output, cooked, .. } = self.terminal.as_ref()?;
        let now = tty::settings(input).or_else(|| tty::settings(output))?;
        Some(TerminalSettings { modes: cooked.unwrap_or(now.modes), ..now })
    }

    pub fn write_to_terminal(&self, bytes: &[u8]) -> io::Result<usize> {
        self.terminal.as_ref().map_or(Ok(0), |terminal| write_some(&terminal.output, bytes))
    }

    /// A client that was killed cannot put its terminal right, so we do, unless its shell has already set new modes.
    pub fn restore_terminal(self) {
        let Some(LentTerminal { input, output, cooked, raw }) = self.terminal else { return };
        let modes = cooked
            .filter(|_| tty::modes(&input) == raw)
            .map_or(Ok(()), |modes| tty::set_modes(&input, modes));
        if let Err(error) = modes.and(write_some(&output, persist_screen::RESET)) {
            tracing::debug!("cannot reset a lost client's terminal: {error}");
        }
    }
}
