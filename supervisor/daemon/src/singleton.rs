//! Being the only supervisor: its lock and its socket.

use std::fs::{self, File, TryLockError};
use std::future::pending;
use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::time::Duration;

use persist_model::supervisor::Request;
use persist_model::{Context, FaultKind, Launcher, Result};
use persist_system::process::identity;
use persist_system::{Paths, RuntimeDir, private_dir};
use persist_wire::{Connection, Listener, call_supervisor};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::time::{Instant, sleep};

use crate::trace::{self, OrDebug};

/// How long another supervisor may take to give up the lock.
const LOCK_TIMEOUT: Duration = Duration::from_secs(10);
/// How often the socket's file is looked at, where inotify cannot be used.
const SOCKET_POLL: Duration = Duration::from_secs(2);

pub struct SingletonGuard {
    paths: Paths,
    runtime: RuntimeDir,
    /// The socket that systemd passed to us. Its file may have been deleted since systemd made it.
    activated: Option<Listener>,
    /// Held until the process ends, since the store's thread may be writing until then.
    _lock: ManuallyDrop<File>,
}

impl SingletonGuard {
    /// `None` if there is another supervisor. A `direct` one gives way to the unit.
    pub async fn acquire(paths: &Paths, launcher: Launcher) -> Result<Option<Self>> {
        let runtime = paths.runtime(launcher);
        runtime.create()?;
        // On a full disk there may be no state folder yet, and then there is no store to protect either.
        private_dir(&paths.state_home.join("persist"))
            .and_then(|()| private_dir(&paths.state()))
            .or_debug("making the state folder");
        let open = |path| File::options().append(true).create(true).open(path);
        let lock = open(paths.lock())
            .or_else(|_| open(runtime.0.join("lock")))
            .context("cannot create a lock file")?;
        if !take_lock(&lock, paths, launcher).await? {
            return Ok(None);
        }
        let activated = (launcher == Launcher::Systemd).then(activated).transpose()?;
        Ok(Some(Self { paths: paths.clone(), runtime, activated, _lock: ManuallyDrop::new(lock) }))
    }

    pub fn activated_socket(&self) -> Option<BorrowedFd<'_>> {
        self.activated.as_ref().map(|listener| listener.0.as_fd())
    }

    /// Makes the runtime folder and the socket, where they are missing.
    pub async fn listen(&self) -> Result<Socket<'_>> {
        let Self { paths, runtime, activated, .. } = self;
        runtime.create()?;
        let path = runtime.supervisor_socket();
        let own = match Listener::bind(&path).await {
            // The path still leads to systemd's socket.
            Err(fault) if fault.kind == FaultKind::Exists && activated.is_some() => None,
            bound => Some(bound?),
        };
        let identity = identity(&path);
        fs::write(runtime.0.join("supervisor.pid"), format!("{}\n", std::process::id()))
            .or_debug("writing our pid");
        if fs::read_link(paths.runtime_link()).ok().as_ref() != Some(&runtime.0) {
            trace::remove(&paths.runtime_link());
            symlink(&runtime.0, paths.runtime_link()).or_debug("linking to the runtime folder");
        }
        let deletions = watch_deletions(&runtime.0).or_debug("watching the runtime folder");
        Ok(Socket { guard: self, own, identity, deletions })
    }
}

pub struct Socket<'a> {
    guard: &'a SingletonGuard,
    own: Option<Listener>,
    identity: Option<(u64, u64)>,
    deletions: Option<AsyncFd<OwnedFd>>,
}

impl Socket<'_> {
    pub async fn accept(&self) -> Connection {
        let accept = async |listener: &Option<Listener>| match listener {
            Some(listener) => listener.accept().await,
            None => pending().await,
        };
        tokio::select! {
            connection = accept(&self.own) => connection,
            connection = accept(&self.guard.activated) => connection,
        }
    }

    /// Resolves when the socket's file has been deleted, so that nobody can reach us any more.
    pub async fn removed(&self) {
        let path = self.guard.runtime.supervisor_socket();
        while self.identity.is_some() && identity(&path) == self.identity {
            let read = |fd: &OwnedFd| Ok(rustix::io::read(fd, &mut [0; 1024])?);
            let woken = match &self.deletions {
                Some(events) => events.async_io(Interest::READABLE, read).await.or_debug("reading inotify"),
                None => None,
            };
            if woken.is_none() {
                sleep(SOCKET_POLL).await;
            }
        }
    }
}

fn watch_deletions(folder: &Path) -> io::Result<AsyncFd<OwnedFd>> {
    let events = inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC)?;
    inotify::add_watch(&events, folder, WatchFlags::DELETE | WatchFlags::MOVED_FROM | WatchFlags::MOVE_SELF)?;
    persist_system::readable(events)
}

async fn take_lock(lock: &File, paths: &Paths, launcher: Launcher) -> Result<bool> {
    let deadline = Instant::now() + LOCK_TIMEOUT;
    while Instant::now() < deadline {
        match lock.try_lock() {
            Ok(()) => return Ok(true),
            Err(TryLockError::Error(error)) => return Err(error).context("cannot lock the state folder"),
            Err(TryLockError::WouldBlock) => {}
        }
        let own = paths.runtime(launcher);
        for runtime in paths.runtimes() {
            let socket = runtime.supervisor_socket();
            match launcher {
                Launcher::Direct if Connection::dial(&socket).await.is_ok() => return Ok(false),
                Launcher::Systemd if runtime != own => {
                    let ask = async {
                        call_supervisor(&mut Connection::open(&socket).await?, &Request::Yield).await
                    };
                    ask.await.or_debug("asking the other supervisor to yield");
                }
                _ => {}
            }
        }
        sleep(Duration::from_millis(10)).await;
    }
    Err(FaultKind::Busy
        .because(format!("another supervisor that cannot be reached holds {}", paths.state().display())))
}

fn activated() -> Result<Listener> {
    let doing = "cannot take systemd's socket";
    let fd = sd_notify::listen_fds()
        .context(doing)?
        .next()
        .ok_or("there is none; start persistd.socket")
        .context(doing)?;
    #[allow(unsafe_code)]
    // SAFETY: systemd passed this descriptor to us, and this is the one place that takes it.
    let listener = UnixListener::from(unsafe { OwnedFd::from_raw_fd(fd) });
    listener.set_nonblocking(true).context(doing)?;
    tokio::net::UnixListener::from_std(listener).map(Listener).context(doing)
}
