//! Unix sockets that carry frames and file descriptors between processes of one user.

use std::collections::VecDeque;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::Path;
use std::time::Duration;

use persist_model::{Context, FaultKind, Message, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncWriteExt, Interest};
use tokio::net::{UnixListener, UnixStream};
use tokio::time::{sleep, timeout};

use crate::Hello;
use crate::frame::{self, Decoder, MAX_FRAME};
use crate::socket::{self, disconnected};

#[derive(Debug)]
pub struct Connection {
    stream: UnixStream,
    decoder: Decoder,
    /// The descriptors of up to two messages: one read may end a message and begin the next.
    fds: VecDeque<Vec<OwnedFd>>,
    peer_pid: Option<u32>,
    peer_version: String,
    peer_log: Option<String>,
}

impl Connection {
    /// Connects and exchanges hellos. [`FaultKind::Disconnected`] means that nothing was asked of anybody.
    pub async fn open(socket: &Path) -> Result<Self> {
        let mut connection = Self::dial(socket).await?;
        connection.greet().await?;
        Ok(connection)
    }

    /// Connects without waiting for the peer to say anything. [`Self::greet`] comes next.
    pub async fn dial(socket: &Path) -> Result<Self> {
        Self::of_owner(UnixStream::from_std(socket::connect(socket)?).context("cannot watch a socket")?)
    }

    fn of_owner(stream: UnixStream) -> Result<Self> {
        let peer = stream.peer_cred().context("cannot identify a socket's peer")?;
        socket::check_owner(peer.uid())?;
        let peer_pid = peer.pid().and_then(|pid| pid.try_into().ok());
        Ok(Self {
            stream,
            decoder: Decoder::default(),
            fds: VecDeque::new(),
            peer_pid,
            peer_version: String::new(),
            peer_log: None,
        })
    }

    pub async fn greet(&mut self) -> Result<()> {
        self.send(&Hello::ours()).await?;
        let silent = |_| FaultKind::Busy.because("persistd is not answering; see `persist doctor`");
        let theirs: Hello =
            timeout(Hello::TIMEOUT, self.receive_with(|decoder| decoder.next(Hello::MAX_BYTES)))
                .await
                .map_err(silent)??;
        theirs.check()?;
        (self.peer_version, self.peer_log) = (theirs.version, theirs.log);
        Ok(())
    }

    pub fn peer_pid(&self) -> Option<u32> {
        self.peer_pid
    }

    pub fn peer_version(&self) -> &str {
        &self.peer_version
    }

    /// See [`Hello::log`].
    pub fn peer_log(&self) -> Option<&str> {
        self.peer_log.as_deref()
    }

    pub async fn send(&mut self, message: &impl Serialize) -> Result<()> {
        let frame = frame::encode(message)?;
        self.stream.write_all(&frame).await.map_err(disconnected)
    }

    /// Sends `message` with up to two descriptors, which the peer gets from [`Self::take_fds`].
    pub async fn send_with(&mut self, message: &impl Serialize, fds: &[BorrowedFd<'_>]) -> Result<()> {
        let frame = frame::encode(message)?;
        let send = || socket::send(&self.stream, &frame, fds);
        let sent = self.stream.async_io(Interest::WRITABLE, send).await.map_err(disconnected)?;
        self.stream.write_all(&frame[sent..]).await.map_err(disconnected)
    }

    /// The next message. Safe to cancel.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.receive_with(|decoder| decoder.next(MAX_FRAME)).await
    }

    /// Like [`Self::receive`], but a frame that cannot be understood is `T::UNKNOWN`, and the connection stays usable.
    pub async fn receive_or_unknown<T: Message>(&mut self) -> Result<T> {
        self.receive_with(|decoder| decoder.next_or_unknown(MAX_FRAME)).await
    }

    pub(crate) async fn receive_with<T>(
        &mut self,
        next: impl Fn(&mut Decoder) -> Result<Option<T>>,
    ) -> Result<T> {
        loop {
            if let Some(message) = next(&mut self.decoder)? {
                return Ok(message);
            }
            self.fill().await?;
        }
    }

    /// Resolves when the peer hangs up, or speaks while it should be waiting for an answer.
    pub async fn abandoned(&mut self) {
        _ = self.fill().await;
    }

    async fn fill(&mut self) -> Result<()> {
        let Self { stream, decoder, fds, .. } = self;
        let mut received = Vec::new();
        let receive = || socket::receive(&*stream, decoder, &mut received);
        stream.async_io(Interest::READABLE, receive).await.map_err(disconnected)?;
        if !received.is_empty() {
            fds.drain(..fds.len().saturating_sub(1));
            fds.push_back(received);
        }
        Ok(())
    }

    /// The socket and what has been read from it, for use without a runtime.
    pub fn into_parts(self) -> Result<(OwnedFd, Decoder)> {
        Ok((self.stream.into_std().context("cannot release a socket")?.into(), self.decoder))
    }

    /// The descriptors of the oldest message whose own have not been taken, if there were exactly `N`.
    pub fn take_fds<const N: usize>(&mut self) -> Option<[OwnedFd; N]> {
        self.fds.pop_front()?.try_into().ok()
    }
}

#[derive(Debug)]
pub struct Listener(pub UnixListener);

impl Listener {
    /// Listens at `socket`, replacing it only if it is stale.
    pub async fn bind(socket: &Path) -> Result<Self> {
        UnixListener::from_std(socket::bind(socket)?).map(Self).context("cannot watch a socket")
    }

    /// The next connection from this same user, not yet greeted.
    pub async fn accept(&self) -> Connection {
        loop {
            match self.0.accept().await.map(|(stream, _)| Connection::of_owner(stream)) {
                Ok(Ok(connection)) => return connection,
                Ok(Err(_)) => {}
                // Out of descriptors. The connection stays queued, so retrying at once would spin.
                Err(_) => sleep(Duration::from_millis(100)).await,
            }
        }
    }
}
