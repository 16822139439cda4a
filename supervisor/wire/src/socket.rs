//! Unix sockets as plain descriptors, for use with or without an async runtime. All are non-blocking.

use std::fs::{self, File, Permissions};
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use persist_model::{Context, Fault, FaultKind, Result};
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketAddrUnix, SocketFlags, SocketType,
};

use crate::frame::Decoder;

/// The most descriptors that one message carries.
pub const MAX_FDS: usize = 2;

/// Connects without blocking. [`FaultKind::Disconnected`] means that nobody listens there.
pub fn connect(socket: &Path) -> Result<UnixStream> {
    let connect = || -> io::Result<UnixStream> {
        let address = Address::of(socket)?;
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let stream = rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
        rustix::net::connect(&stream, &SocketAddrUnix::new(&address.path)?)?;
        Ok(stream.into())
    };
    // Only these errors mean that nobody is there. A full backlog is a live, slow peer.
    let absent = [io::ErrorKind::ConnectionRefused, io::ErrorKind::NotFound, io::ErrorKind::ConnectionReset];
    match connect() {
        Err(error) if absent.contains(&error.kind()) => Err(disconnected(error)),
        other => other.context(format!("cannot connect to {}", socket.display())),
    }
}

/// Listens at `socket`, replacing it only if it is stale.
pub fn bind(socket: &Path) -> Result<UnixListener> {
    let doing = format!("cannot listen at {}", socket.display());
    match connect(socket) {
        Err(fault) if fault.kind == FaultKind::Disconnected => _ = fs::remove_file(socket),
        Err(fault) => return Err(fault),
        Ok(_) => return Err(FaultKind::Exists.because(format!("{doing}: it is in use"))),
    }
    let listener =
        Address::of(socket).and_then(|address| UnixListener::bind(&address.path)).context(&doing)?;
    fs::set_permissions(socket, Permissions::from_mode(0o600)).context(&doing)?;
    listener.set_nonblocking(true).context(&doing)?;
    Ok(listener)
}

/// Refuses a peer that belongs to another user.
pub fn check_owner(peer_uid: u32) -> Result<()> {
    if peer_uid != rustix::process::getuid().as_raw() {
        return Err(FaultKind::Failed.because("the other end of the socket belongs to another user"));
    }
    Ok(())
}

/// Writes what fits of `bytes`, and says how much that was. If it succeeds, all of `fds` went with it.
pub fn send(socket: impl AsFd, bytes: &[u8], fds: &[BorrowedFd<'_>]) -> io::Result<usize> {
    assert!(fds.len() <= MAX_FDS, "too many descriptors for one message");
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FDS))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !fds.is_empty() {
        control.push(SendAncillaryMessage::ScmRights(fds));
    }
    Ok(rustix::net::sendmsg(socket, &[IoSlice::new(bytes)], &mut control, SendFlags::NOSIGNAL)?)
}

/// Reads once into `decoder`. Descriptors that came replace `fds`. A hang-up is `UnexpectedEof`.
pub fn receive(socket: impl AsFd, decoder: &mut Decoder, fds: &mut Vec<OwnedFd>) -> io::Result<()> {
    let mut bytes = [0; 16 << 10];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FDS))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let slices = &mut [IoSliceMut::new(&mut bytes)];
    let length = rustix::net::recvmsg(socket, slices, &mut control, RecvFlags::CMSG_CLOEXEC)?.bytes;
    for message in control.drain() {
        if let RecvAncillaryMessage::ScmRights(received) = message {
            *fds = received.collect();
        }
    }
    decoder.push(&bytes[..length]);
    if length == 0 { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(()) }
}

/// The fault for an error of [`send`] or [`receive`].
pub fn disconnected(error: io::Error) -> Fault {
    FaultKind::Disconnected
        .because(format!("lost the connection to persistd ({error}); try again"))
        .caused_by(error)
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
