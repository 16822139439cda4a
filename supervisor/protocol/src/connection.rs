//! Unix sockets that carry frames and file descriptors between processes of one user.

use std::fs::{self, File, Permissions};
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncWriteExt, Interest};
use tokio::net::{UnixListener, UnixStream};
use tokio::time::{sleep, timeout};

use crate::frame::{self, Decoder, MAX_FRAME};
use crate::{Context, Fault, FaultKind, Result};

const MAX_HELLO: usize = 4096;
const MAX_FDS: usize = 2;
/// How long either side waits for the other's hello.
const HELLO_TIMEOUT: Duration = Duration::from_secs(10);

/// The first frame in each direction.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hello {
    /// The range of protocol versions that the sender speaks.
    pub min: u32,
    pub max: u32,
    /// The sender's release.
    pub version: String,
}

impl Hello {
    pub fn ours() -> Self {
        Self { min: 1, max: 1, version: env!("CARGO_PKG_VERSION").to_owned() }
    }
}

#[derive(Debug)]
pub struct Connection {
    stream: UnixStream,
    decoder: Decoder,
    fds: Vec<OwnedFd>,
    peer_pid: Option<u32>,
    peer_version: String,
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
        let connect = async {
            let address = Address::of(socket)?;
            UnixStream::connect(&address.path).await
        };
        // Only these mean that nobody is there, the last that they left just now. A full backlog is a live, slow peer.
        let absent =
            [io::ErrorKind::ConnectionRefused, io::ErrorKind::NotFound, io::ErrorKind::ConnectionReset];
        match connect.await {
            Ok(stream) => Self::of_owner(stream),
            Err(error) if absent.contains(&error.kind()) => Err(disconnected(error)),
            Err(error) => Err(error).context(format!("cannot connect to {}", socket.display())),
        }
    }

    fn of_owner(stream: UnixStream) -> Result<Self> {
        let peer = stream.peer_cred().context("cannot identify a socket's peer")?;
        if peer.uid() != rustix::process::getuid().as_raw() {
            return Err(FaultKind::Failed.because("the other end of the socket belongs to another user"));
        }
        let peer_pid = peer.pid().and_then(|pid| pid.try_into().ok());
        Ok(Self {
            stream,
            decoder: Decoder::default(),
            fds: Vec::new(),
            peer_pid,
            peer_version: String::new(),
        })
    }

    pub async fn greet(&mut self) -> Result<()> {
        let ours = Hello::ours();
        self.send(&ours).await?;
        let silent = |_| FaultKind::Busy.because("persistd is not answering; see `persist doctor`");
        let theirs: Hello =
            timeout(HELLO_TIMEOUT, self.receive_within(MAX_HELLO)).await.map_err(silent)??;
        if theirs.min > ours.max || theirs.max < ours.min {
            return Err(FaultKind::Unsupported.because(format!(
                "persist {} cannot talk to persistd {}; use the matching persist",
                ours.version, theirs.version
            )));
        }
        self.peer_version = theirs.version;
        Ok(())
    }

    pub fn peer_pid(&self) -> Option<u32> {
        self.peer_pid
    }

    pub fn peer_version(&self) -> &str {
        &self.peer_version
    }

    pub async fn send(&mut self, message: &impl Serialize) -> Result<()> {
        let frame = frame::encode(message)?;
        self.stream.write_all(&frame).await.map_err(disconnected)
    }

    /// Sends `message` with descriptors, which the peer gets from [`Self::take_fds`].
    pub async fn send_with(
        &mut self,
        message: &impl Serialize,
        fds: [BorrowedFd<'_>; MAX_FDS],
    ) -> Result<()> {
        let frame = frame::encode(message)?;
        let send = || {
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FDS))];
            let mut control = SendAncillaryBuffer::new(&mut space);
            control.push(SendAncillaryMessage::ScmRights(&fds));
            Ok(rustix::net::sendmsg(
                &self.stream,
                &[IoSlice::new(&frame)],
                &mut control,
                SendFlags::NOSIGNAL,
            )?)
        };
        let sent = self.stream.async_io(Interest::WRITABLE, send).await.map_err(disconnected)?;
        self.stream.write_all(&frame[sent..]).await.map_err(disconnected)
    }

    /// The next message. Safe to cancel.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.receive_within(MAX_FRAME).await
    }

    async fn receive_within<T: DeserializeOwned>(&mut self, limit: usize) -> Result<T> {
        loop {
            if let Some(message) = self.decoder.next(limit)? {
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
        let receive = || {
            let mut bytes = [0; 16 << 10];
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FDS))];
            let mut control = RecvAncillaryBuffer::new(&mut space);
            let slices = &mut [IoSliceMut::new(&mut bytes)];
            let length = rustix::net::recvmsg(&*stream, slices, &mut control, RecvFlags::CMSG_CLOEXEC)?.bytes;
            for message in control.drain() {
                if let RecvAncillaryMessage::ScmRights(received) = message {
                    *fds = received.collect();
                }
            }
            decoder.push(&bytes[..length]);
            if length == 0 { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(()) }
        };
        stream.async_io(Interest::READABLE, receive).await.map_err(disconnected)
    }

    pub fn take_fds(&mut self) -> Option<[OwnedFd; MAX_FDS]> {
        std::mem::take(&mut self.fds).try_into().ok()
    }
}

/// A socket's path, short enough for the kernel however deep the runtime folder is.
struct Address {
    path: PathBuf,
    _folder: Option<File>,
}

impl Address {
    fn of(socket: &Path) -> io::Result<Self> {
        const MAX_PATH: usize = 107;
        let Some((folder, name)) =
            socket.parent().zip(socket.file_name()).filter(|_| socket.as_os_str().len() > MAX_PATH)
        else {
            return Ok(Self { path: socket.to_owned(), _folder: None });
        };
        let folder = File::open(folder)?;
        Ok(Self {
            path: Path::new(&format!("/proc/self/fd/{}", folder.as_raw_fd())).join(name),
            _folder: Some(folder),
        })
    }
}

fn disconnected(error: io::Error) -> Fault {
    FaultKind::Disconnected.because(format!("lost the connection to persistd ({error}); try again"))
}

#[derive(Debug)]
pub struct Listener(pub UnixListener);

impl Listener {
    /// Listens at `socket`, replacing it only if it is stale.
    pub async fn bind(socket: &Path) -> Result<Self> {
        let doing = format!("cannot listen at {}", socket.display());
        match Connection::dial(socket).await {
            Err(fault) if fault.kind == FaultKind::Disconnected => _ = fs::remove_file(socket),
            Err(fault) => return Err(fault),
            Ok(_) => return Err(FaultKind::Exists.because(format!("{doing}: it is in use"))),
        }
        let listener =
            Address::of(socket).and_then(|address| UnixListener::bind(&address.path)).context(&doing)?;
        fs::set_permissions(socket, Permissions::from_mode(0o600)).context(&doing)?;
        Ok(Self(listener))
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
