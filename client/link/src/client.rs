//! The near end of a link: what has been typed and what has arrived, across connections.

use std::future::pending;

use persist_model::{FaultKind, Result, SessionId};
use tokio::process::{ChildStdin, ChildStdout};

use crate::backlog::Backlog;
use crate::compression::Expander;
use crate::frames::{CHUNK, Reader, Writer};
use crate::message::{Down, GREETING, Hello, LinkId, MAX_INPUT, MAX_OUTPUT, Start, Up};

pub enum News {
    /// What the other machine's login printed.
    Greeted(Vec<u8>),
    Connected,
    Output(Vec<u8>),
    /// Only that the other end is there.
    Alive,
    Exited(u8),
    /// The link cannot go on, and so many bytes of input may not have arrived.
    Gone {
        doubtful: usize,
    },
    /// The connection has ended.
    Closed,
}

pub struct Client {
    id: LinkId,
    /// Until the server has answered.
    start: Option<Start>,
    input: Backlog,
    received: u64,
    session: Option<SessionId>,
    connection: Option<Connection>,
}

struct Connection {
    reader: Reader<ChildStdout>,
    writer: Writer<ChildStdin>,
    /// What has come so far, until the greeting has.
    preamble: Option<Vec<u8>>,
    is_welcome: bool,
    expander: Expander,
    /// How much output the server has been told is shown.
    shown: u64,
}

impl Client {
    pub fn new(start: Start) -> Self {
        let (id, input) = Default::default();
        Self { id, start: Some(start), input, received: 0, session: None, connection: None }
    }

    /// A link to take the place of one that has gone. It gets the input that is known not to have arrived.
    pub fn restart(&mut self, start: Start) {
        self.input.renumber();
        (self.start, self.received) = (Some(start), 0);
        self.greet();
    }

    /// The session that the terminal shows, if it has shown one.
    pub fn session(&self) -> Option<SessionId> {
        self.session
    }

    /// Takes the pipes of a new `persist link`.
    pub fn connect(&mut self, input: ChildStdin, output: ChildStdout) {
        let (reader, writer, expander) = (Reader::new(output), Writer::new(input), Expander::new());
        let preamble = Some(Vec::new());
        self.connection =
            Some(Connection { reader, writer, preamble, is_welcome: false, expander, shown: 0 });
        self.greet();
    }

    fn greet(&mut self) {
        if self.start.is_some() {
            // If an earlier try did start a server, we have seen and typed nothing there.
            self.id = uuid::Uuid::new_v4().into_bytes();
        }
        if let Some(connection) = &mut self.connection {
            connection.shown = self.received;
            connection.writer.push(&Hello {
                id: self.id,
                start: self.start.clone(),
                received: self.received,
            });
        }
    }

    pub fn disconnect(&mut self) {
        self.connection = None;
    }

    pub fn is_connected(&self) -> bool {
        self.connection.as_ref().is_some_and(|connection| connection.is_welcome)
    }

    /// How much more input it can keep.
    pub fn room(&self) -> usize {
        MAX_INPUT - self.input.len()
    }

    pub fn type_in(&mut self, bytes: &[u8]) {
        self.input.push(bytes);
    }

    /// Whether some input has not even left this machine.
    pub fn has_unsent_input(&self) -> bool {
        self.input.has_unsent()
    }

    pub fn resize(&mut self, window: [u16; 4]) {
        self.say(&Up::Window(window));
    }

    pub fn ping(&mut self) {
        self.say(&Up::Ping);
    }

    /// Acknowledges all output but the last `unshown` bytes.
    pub fn acknowledge(&mut self, unshown: usize) -> Result<()> {
        if unshown > 4 * MAX_OUTPUT {
            return Err(FaultKind::Invalid.because("the other machine sends more than it may"));
        }
        let shown = self.received.saturating_sub(unshown as u64);
        if let Some(connection) = self.connection.as_mut().filter(|connection| shown > connection.shown) {
            connection.shown = shown;
            self.say(&Up::Shown(shown));
        }
        Ok(())
    }

    fn say(&mut self, message: &Up) {
        if let Some(connection) = self.connection.as_mut().filter(|connection| connection.is_welcome) {
            connection.writer.push(message);
        }
    }

    /// Ends the command, if the server can be reached.
    pub async fn end(&mut self) {
        self.say(&Up::End);
        if let Some(mut connection) = self.connection.take() {
            _ = connection.writer.flush().await;
            // The bridge ends when the server does, and must not find its output closed before it has passed that on.
            drop(connection.writer);
            while connection.is_welcome && connection.reader.next::<Down>().await.is_ok() {}
        }
    }

    /// Sends what is queued meanwhile. It may be cancelled.
    pub async fn next(&mut self) -> Result<News> {
        let Some(connection) = &mut self.connection else { return pending().await };
        while connection.is_welcome
            && let Some(bytes) = self.input.take(CHUNK)
        {
            connection.writer.push(&Up::Input(bytes.into()));
        }
        let Connection { reader, writer, preamble, .. } = connection;
        let read = async {
            let Some(skipped) = preamble else { return reader.next().await.map(Ok) };
            reader.skip_past(GREETING, skipped).await.map(|()| Err(preamble.take().unwrap_or_default()))
        };
        let write = async {
            // A connection that takes nothing may still have something to say.
            _ = writer.flush().await;
            pending().await
        };
        let message = tokio::select! {
            biased;
            never = write => never,
            message = read => message,
        };
        Ok(match message {
            Ok(Err(preamble)) => News::Greeted(preamble),
            Ok(Ok(Down::Welcome { taken })) => {
                self.input.resume_at(taken);
                (connection.is_welcome, self.start) = (true, None);
                News::Connected
            }
            Ok(Ok(Down::Output(piece))) => {
                let bytes = connection.expander.expand(&piece)?;
                self.received += bytes.len() as u64;
                News::Output(bytes)
            }
            Ok(Ok(Down::Status { taken, session })) => {
                self.input.acknowledge(taken);
                self.session = session.or(self.session);
                News::Alive
            }
            Ok(Ok(Down::Exited(status))) => News::Exited(status),
            Ok(Ok(Down::Gone { taken: Some(taken) })) => {
                self.input.resume_at(taken);
                News::Gone { doubtful: 0 }
            }
            Ok(Ok(Down::Gone { taken: None })) => {
                News::Gone { doubtful: std::mem::take(&mut self.input).len() }
            }
            Err(fault) if fault.kind == FaultKind::Disconnected => {
                self.connection = None;
                News::Closed
            }
            Err(fault) => return Err(fault),
        })
    }
}
