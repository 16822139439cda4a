//! A holder as a process: finding it, telling whether it lives, and calling it.

use std::collections::BTreeSet;
use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use persist_model::holder::{Request, Response};
use persist_model::{Fault, FaultKind, Record, SessionId};
use persist_system::process::{self, Process};
use persist_system::{Paths, RuntimeDir};
use persist_wire::{Connection, call_holder, socket};
use rustix::process::Signal;
use tokio::time::{Instant, sleep};

use crate::trace::OrDebug;

/// How long a holder gets to make its socket again.
const SOCKET_WAIT: Duration = Duration::from_secs(1);
/// How often a process is looked at, where the kernel cannot say when it ends.
const EXIT_POLL: Duration = Duration::from_millis(100);

#[derive(Debug, Clone, PartialEq)]
pub struct HolderProcess {
    socket: PathBuf,
    /// The pid, and the start time that tells it from a later process with that pid. `None` for a holder in another
    /// pid namespace, of which only the socket can be seen.
    identity: Option<(u32, Duration)>,
}

#[derive(Debug)]
pub enum CallError {
    /// The holder has exited, or it hung up.
    Disconnected,
    /// The holder lives, but its socket was deleted and it has not made another.
    NoSocket,
    Failed(Fault),
}

impl HolderProcess {
    /// The holder at the other end of `connection`, which listens or will listen at `socket`. `None` if it has exited.
    pub fn peer_of(connection: &Connection, socket: &Path) -> Option<Self> {
        let identity = match connection.peer_pid().filter(|&pid| pid != 0) {
            Some(pid) => Some((pid, Process::find(pid)?.started)),
            None => None,
        };
        Some(Self { socket: socket.to_owned(), identity })
    }

    /// The holder that made `socket`, if it still runs, whether or not the socket's file is there.
    pub async fn at(socket: &Path) -> Option<Self> {
        let refused = match Connection::dial(socket).await {
            Ok(connection) => return Self::peer_of(&connection, socket),
            Err(fault) => fault.kind == FaultKind::Disconnected,
        };
        // The kernel remembers the name of a deleted socket, and the name has the session's random id in it. So a
        // process that has reused the pid, in this boot or another, is never taken for the holder.
        let (_, pid) = RuntimeDir::parse_holder_socket(socket)?;
        let listens = |process: &Process| {
            process.listening_sockets().iter().any(|bound| bound.file_name() == socket.file_name())
        };
        let process = Process::find(pid).filter(listens);
        let identity = process.map(|process| (pid, process.started));
        (identity.is_some() || !refused).then(|| Self { socket: socket.to_owned(), identity })
    }

    /// The holder that `record` names, if it still runs.
    pub async fn of(record: &Record) -> Option<Self> {
        Self::at(record.place.as_ref()?.socket.path()).await
    }

    /// The sockets of all holders of this instance, with those whose files were deleted, and perhaps stale ones.
    pub fn sockets(paths: &Paths) -> Vec<(SessionId, PathBuf)> {
        let folders: Vec<PathBuf> = paths.runtimes().iter().map(RuntimeDir::sessions).collect();
        let files = folders.iter().flat_map(fs::read_dir).flatten().flatten().map(|file| file.path());
        let is_ours = |socket: &PathBuf| folders.iter().any(|folder| socket.parent() == Some(folder));
        let all: BTreeSet<PathBuf> = files.chain(process::all_listening_sockets()).filter(is_ours).collect();
        all.into_iter()
            .filter_map(|socket| Some((RuntimeDir::parse_holder_socket(&socket)?.0, socket)))
            .collect()
    }

    pub fn socket(&self) -> &Path {
        &self.socket
    }

    fn process(&self) -> Option<Process> {
        let (pid, started) = self.identity?;
        Process::find(pid).filter(|process| process.started == started)
    }

    pub fn has_exited(&self) -> bool {
        match self.identity {
            Some(_) => self.process().is_none(),
            None => socket::connect(&self.socket).is_err_and(|fault| fault.kind == FaultKind::Disconnected),
        }
    }

    /// Resolves when the holder has exited.
    pub async fn exit(&self) {
        let handle = self.identity.and_then(|(pid, _)| process::watch(pid).or_debug("watching a holder"));
        // The pid is checked after it was opened, so the handle is not for a process that reused it.
        if let Some(handle) = handle.filter(|_| !self.has_exited()) {
            handle.readable().await.or_debug("waiting for a holder's exit");
        }
        while !self.has_exited() {
            sleep(EXIT_POLL).await;
        }
    }

    pub fn signal(&self, signal: Signal) {
        if let Some(process) = self.process() {
            tracing::debug!("sending {signal:?} to holder {}", process.pid);
            process::signal(process.pid, signal);
        }
    }

    /// Asks the holder to make its socket again, if that has been deleted.
    pub fn restore_socket(&self) {
        if !self.socket.exists() {
            self.signal(Signal::HUP);
        }
    }

    pub async fn connect(&self) -> Result<Connection, CallError> {
        let start = Instant::now();
        loop {
            match Connection::dial(&self.socket).await.map_err(CallError::from) {
                Ok(mut connection) => return Ok(connection.greet().await.map(|()| connection)?),
                Err(CallError::Disconnected) if !self.has_exited() => {}
                Err(error) => return Err(error),
            }
            if start.elapsed() > SOCKET_WAIT {
                return Err(CallError::NoSocket);
            }
            self.restore_socket();
            sleep(Duration::from_millis(5).max(start.elapsed() / 2)).await;
        }
    }

    pub async fn call(&self, request: &Request) -> Result<Response, CallError> {
        Ok(call_holder(&mut self.connect().await?, request).await?)
    }

    /// Opens the connection that carries the holder's reports, and gets its copy of the record.
    pub async fn link(&self, history_lost: bool) -> Result<(Connection, Record), CallError> {
        let mut connection = self.connect().await?;
        match call_holder(&mut connection, &Request::Link { history_lost }).await? {
            Response::Linked { record } => Ok((connection, *record)),
            other => Err(other.unexpected().into()),
        }
    }
}

impl CallError {
    pub fn timed_out() -> Self {
        Self::Failed(Self::Disconnected.into())
    }
}

impl From<Fault> for CallError {
    fn from(fault: Fault) -> Self {
        if fault.kind == FaultKind::Disconnected { Self::Disconnected } else { Self::Failed(fault) }
    }
}

impl From<CallError> for Fault {
    fn from(error: CallError) -> Self {
        match error {
            CallError::Disconnected => {
                FaultKind::Busy.because("the session's holder does not answer; see `persist logs`")
            }
            CallError::NoSocket => FaultKind::Busy.because(
                "the session's socket was deleted, and its holder makes no other; restart the session",
            ),
            CallError::Failed(fault) => fault,
        }
    }
}

impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Disconnected => f.write_str("disconnected"),
            Self::NoSocket => f.write_str("no socket"),
            Self::Failed(fault) => fault.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::process::Command;

    use super::*;

    #[test]
    fn a_process_that_has_reused_a_holders_pid_is_neither_found_nor_signalled() {
        let folder = tempfile::tempdir().unwrap();
        let mut stranger = Command::new("sleep").arg("60").spawn().unwrap();
        let (pid, started) = (stranger.id(), Process::find(stranger.id()).unwrap().started);
        let socket = RuntimeDir(folder.path().to_owned()).holder_socket(SessionId(1), pid);
        let identity = Some((pid, started - Duration::from_millis(10)));
        let holder = HolderProcess { socket: socket.clone(), identity };

        let found = persist_system::block_on(async { Ok(HolderProcess::at(&socket).await) }).unwrap();
        let has_exited = holder.has_exited();
        holder.signal(Signal::TERM);

        stranger.kill().unwrap();
        let ended_by = stranger.wait().unwrap().signal();
        assert_eq!((found, has_exited, ended_by), (None, true, Some(Signal::KILL.as_raw())));
    }
}
