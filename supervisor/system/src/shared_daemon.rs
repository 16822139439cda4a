//! Daemons that one session started and others use, such as an ssh master or Codex's app server.

use std::collections::{BTreeMap, BTreeSet};

use procfs::net::{TcpNetEntry, TcpState, UnixNetEntry, UnixState};
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};

use crate::process::Process;

/// The kernel sessions among `processes` that have detached from the terminal and serve a client outside them.
/// `leader` is the process that had the terminal, if it is known.
pub fn find(processes: &[Process], leader: Option<u32>) -> BTreeSet<u32> {
    let is_detached = |process: &&Process| process.terminal == 0 && Some(process.session) != leader;
    let mut detached = BTreeMap::<u32, BTreeSet<u64>>::new();
    for process in processes.iter().filter(is_detached) {
        detached.entry(process.session).or_default().extend(process.sockets());
    }
    detached.retain(|_, sockets| !sockets.is_empty());
    if detached.is_empty() {
        return BTreeSet::new();
    }
    let inside: BTreeSet<u64> = processes.iter().flat_map(Process::sockets).collect();
    let unix = procfs::net::unix().unwrap_or_default();
    let tcp: Vec<_> = [procfs::net::tcp(), procfs::net::tcp6()].into_iter().flatten().flatten().collect();
    detached.retain(|_, own| serves_unix(own, &unix, &inside) || serves_tcp(own, &tcp, &inside));
    detached.into_keys().collect()
}

/// An accepted connection has the path of the socket that it was accepted on.
fn serves_unix(own: &BTreeSet<u64>, all: &[UnixNetEntry], inside: &BTreeSet<u64>) -> bool {
    let named = all.iter().filter(|socket| socket.path.is_some() && own.contains(&socket.inode));
    let (connected, listening): (Vec<_>, Vec<_>) =
        named.partition(|socket| socket.state == UnixState::CONNECTED);
    let is_accepted = |socket: &&UnixNetEntry| listening.iter().any(|listener| listener.path == socket.path);
    // If the kernel will not say who the client is, it may be outside.
    let is_outside = |socket: &UnixNetEntry| {
        unix_peer(socket.inode).is_none_or(|peer| peer != 0 && !inside.contains(&peer))
    };
    connected.into_iter().filter(is_accepted).any(is_outside)
}

fn serves_tcp(own: &BTreeSet<u64>, all: &[TcpNetEntry], inside: &BTreeSet<u64>) -> bool {
    let ours = |state| all.iter().filter(move |socket| socket.state == state && own.contains(&socket.inode));
    let ports: BTreeSet<u16> = ours(TcpState::Listen).map(|socket| socket.local_address.port()).collect();
    let ends = |socket: &TcpNetEntry| {
        [socket.local_address, socket.remote_address].map(|end| (end.ip().to_canonical(), end.port()))
    };
    let from_inside: BTreeSet<_> =
        all.iter().filter(|socket| inside.contains(&socket.inode)).map(ends).collect();
    ours(TcpState::Established)
        .map(ends)
        .any(|[local, remote]| ports.contains(&local.1) && !from_inside.contains(&[remote, local]))
}

/// The inode at the other end of a Unix socket, or 0 if that has closed. See sock_diag(7).
fn unix_peer(inode: u64) -> Option<u64> {
    const SOCK_DIAG_BY_FAMILY: u16 = 20;
    const UDIAG_SHOW_PEER: u32 = 4;
    const UNIX_DIAG_PEER: u16 = 2;
    let request = [
        &40_u32.to_ne_bytes()[..],
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &(libc::NLM_F_REQUEST as u16).to_ne_bytes(),
        // The sequence number and the sender, then the family, the protocol and padding.
        &[0; 8],
        &[libc::AF_UNIX as u8, 0, 0, 0],
        // Sockets in any state.
        &[0xff; 4],
        &(inode as u32).to_ne_bytes(),
        &UDIAG_SHOW_PEER.to_ne_bytes(),
        // No cookie.
        &[0xff; 8],
    ];
    let (family, protocol) = (AddressFamily::NETLINK, Some(netlink::SOCK_DIAG));
    let socket = rustix::net::socket_with(family, SocketType::RAW, SocketFlags::CLOEXEC, protocol).ok()?;
    rustix::net::send(&socket, &request.concat(), SendFlags::empty()).ok()?;
    let mut reply = [0; 256];
    rustix::net::recv(&socket, &mut reply, RecvFlags::DONTWAIT).ok()?;
    // Two headers of 16 bytes, and then attributes, of which the peer is the first.
    let peer = u32::from_ne_bytes(*reply[36..].first_chunk()?);
    let has_peer = reply[34..36] == UNIX_DIAG_PEER.to_ne_bytes();
    (reply[4..6] == SOCK_DIAG_BY_FAMILY.to_ne_bytes()).then_some(if has_peer { peer.into() } else { 0 })
}
