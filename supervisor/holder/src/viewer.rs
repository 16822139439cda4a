//! One attached client, from its repaint until the holder lets go of its terminal.
//!
//! The client hands over its terminal's descriptors, so keys and output take one hop fewer than through it.

use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;

use persist_protocol::holder::{Attach, Control, EDITOR_VAR, NONCE_VAR, Parting, Response};
use persist_protocol::{Connection, Context, EventKind, FaultKind, Result, Timestamp};
use persist_system::{memory, tty};
use tokio::io::Interest;
use tokio::time::Instant;

use crate::keyboard::Keyboard;
use crate::nonce::Exchange;
use crate::pty::{self, Room};
use crate::session::{Holder, Session};
use crate::viewers::ViewerId;

const MAX_CLIENTS: u32 = 128;

/// Serves an `Attach`, and returns its last response.
pub async fn serve(holder: &Holder, connection: &mut Connection, terms: Attach) -> Result<Response> {
    let [input, output] =
        connection.take_fds::<2>().ok_or_else(|| FaultKind::Invalid.because("no terminal came"))?;
    // The client says that they are, but one that blocked would freeze the session.
    for fd in [&input, &output] {
        rustix::io::ioctl_fionbio(fd, true).context("cannot use the terminal")?;
    }
    let input = persist_system::readable(input).context("cannot use the terminal")?;
    if holder.session().viewers.count() >= MAX_CLIENTS {
        return Err(FaultKind::Busy.because("the session has its limit of 128 clients; see `persist detach`"));
    }
    let (cooked, raw) = (terms.cooked, tty::modes(&input));
    connection.send(&Response::Attached).await?;
    let mut keyboard = Keyboard::new(terms.detach_key);
    let id = arrive(&mut holder.session(), connection.peer_pid().unwrap_or(0), terms, output);
    let (output, wake) = {
        let mut session = holder.session();
        let viewer = session.viewers.get(id);
        (viewer.output.clone(), viewer.wake.clone())
    };
    let mut buffer = vec![0; 4096];
    let (mut room, mut client_gone) = (Room::default(), false);
    while let Some(Wants { read, write }) = wants(holder, id) {
        let leave = tokio::select! {
            got = input.async_io(Interest::READABLE, |fd| Ok(rustix::io::read(fd, &mut buffer[..])?)), if read => {
                room = Room::default();
                match got {
                    Ok(length @ 1..) => keys(&mut holder.session(), id, &mut keyboard, &buffer[..length]),
                    _ => true,
                }
            }
            ready = room.wait(&*output), if write => {
                ready.map(|()| catch_up(&mut holder.session(), id)).is_err()
            }
            control = connection.receive() => {
                client_gone = control.is_err();
                obey(&mut holder.session(), id, control.unwrap_or(Control::Detach))
            }
            () = holder.wake.changed.notified(), if !read => false,
            () = wake.notified() => false,
        };
        if leave {
            break;
        }
    }
    if client_gone {
        // Killed outright, it cannot put its terminal right, but we can, unless its shell has already set modes anew.
        _ = cooked.filter(|_| tty::modes(&input) == raw).map(|modes| tty::set_modes(&input, modes));
        _ = pty::write_some(&*output, persist_terminal::RESET);
    }
    let (why, release) = depart(&mut holder.session(), id);
    Ok(Response::Detached { why, release })
}

struct Wants {
    read: bool,
    write: bool,
}

/// What to wait for, or `None` if it is time to leave.
fn wants(holder: &Holder, id: ViewerId) -> Option<Wants> {
    let mut session = holder.session();
    let (read, over) = (session.has_input_room(), session.over.is_some());
    let viewer = session.viewers.get(id);
    (!viewer.leaving && !over)
        .then(|| Wants { read, write: !viewer.outbox.is_empty() || viewer.outbox.is_skipped() })
}

fn arrive(session: &mut Session, pid: u32, terms: Attach, output: OwnedFd) -> ViewerId {
    let redraw = terms.redraw;
    let nonces = session.record.spec.launch.var(NONCE_VAR).zip(terms.nonce.as_ref());
    let exchange = nonces.and_then(|(ours, theirs)| Exchange::new(ours.as_bytes(), theirs.as_bytes()));
    let id = session.viewers.add(pid, terms, output);
    session.viewers.get(id).exchange = exchange;
    session.fit(session.viewers.size());
    let repaint = if redraw { session.terminal.redraw() } else { session.terminal.repaint() };
    session.viewers.get(id).paint(repaint, session.record.status.size, Instant::now());
    clients_changed(session, EventKind::Attached { clients: session.viewers.count() });
    id
}

fn depart(session: &mut Session, id: ViewerId) -> (Parting, Vec<u8>) {
    let outbox = session.viewers.remove(id).outbox;
    let mut release = if outbox.is_skipped() { session.terminal.redraw() } else { outbox.into_rest() };
    release.extend(session.terminal.release());
    if session.over.is_none() {
        session.fit(session.viewers.size());
        clients_changed(session, EventKind::Detached { clients: session.viewers.count() });
    }
    memory::release();
    (session.over.clone().unwrap_or(Parting::Detached), release)
}

fn clients_changed(session: &mut Session, event: EventKind) {
    session.record.status.detached = (session.viewers.count() == 0).then(Timestamp::now);
    session.links.follow(session.viewers.links());
    session.raise(event);
    session.publish_status();
    session.touch();
}

/// Returns whether the detach key was among them.
fn keys(session: &mut Session, id: ViewerId, keyboard: &mut Keyboard, bytes: &[u8]) -> bool {
    let keys = keyboard.read(bytes);
    if !session.viewers.get(id).terms.read_only {
        if !keys.typed.is_empty() {
            session.last_keystroke = Some(Instant::now());
            session.viewers.mark_used(id);
            session.fit(session.viewers.size());
        }
        // An editor's sockets come and go under a tab that stays, as at a reload.
        if keys.typed.ends_with(b"\r") && session.viewers.get(id).terms.links.contains_key(EDITOR_VAR) {
            session.links.follow(session.viewers.links());
        }
        session.input(&keys.bytes, &keys.typed);
    }
    keys.detach
}

fn catch_up(session: &mut Session, id: ViewerId) {
    if session.viewers.get(id).outbox.is_skipped() {
        let redraw = session.terminal.redraw();
        session.viewers.get(id).paint(redraw, session.record.status.size, Instant::now());
    }
    session.viewers.get(id).flush(Instant::now());
    session.wake.changed.notify_waiters();
}

/// Returns whether the client asked to leave.
fn obey(session: &mut Session, id: ViewerId, control: Control) -> bool {
    if let Control::Resize { size } = control {
        session.viewers.get(id).terms.size = Some(size);
        session.viewers.mark_used(id);
        session.fit(session.viewers.size());
    }
    control == Control::Detach
}
