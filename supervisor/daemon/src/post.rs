//! Being the one supervisor: its lock, its socket, and handing both to a fresh process.

use std::fs::{self, File, TryLockError};
use std::future::pending;
use std::mem::ManuallyDrop;
use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::os::unix::fs::{MetadataExt, symlink};
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use persist_protocol::supervisor::{self, Request};
use persist_protocol::{
    Connection, Context, FaultKind, Launcher, Listener, Paths, Result, RuntimeDir, private_dir,
};
use persist_system::daemon;
use rustix::fs::inotify;
use rustix::io::FdFlags;
use tokio::io::Interest;
use tokio::time::{Instant, sleep};

pub struct Post {
    pub listener: Listener,
    launcher: Launcher,
    runtime: RuntimeDir,
    /// Where our binary was when we started.
    program: PathBuf,
    umask: u32,
    /// Held until the process ends, since the store's thread may be writing until then.
    _lock: ManuallyDrop<File>,
}

impl Post {
    /// `None` if another supervisor has the post. A `direct` one gives it up to the unit.
    pub async fn take(paths: &Paths, launcher: Launcher, umask: u32) -> Result<Option<Self>> {
        let runtime = paths.runtime(launcher);
        runtime.create()?;
        // On a full disk there may be no state folder yet, and then there is no store to protect either.
        _ = private_dir(&paths.state_home.join("persist")).and_then(|()| private_dir(&paths.state()));
        let open = |folder: &Path| File::options().append(true).create(true).open(folder.join("lock"));
        let lock = open(&paths.state()).or_else(|_| open(&runtime.0)).context("cannot create a lock file")?;
        if !acquire(&lock, paths, launcher).await? {
            return Ok(None);
        }
        let listener = match launcher {
            Launcher::Systemd => activated()?,
            Launcher::Direct => Listener::bind(&runtime.supervisor_socket()).await?,
        };
        _ = fs::write(runtime.0.join("supervisor.pid"), format!("{}\n", std::process::id()));
        if fs::read_link(paths.runtime_link()).ok().as_ref() != Some(&runtime.0) {
            _ = fs::remove_file(paths.runtime_link());
            _ = symlink(&runtime.0, paths.runtime_link());
        }
        let program = daemon::installed().unwrap_or_else(|_| daemon::OURSELVES.into());
        Ok(Some(Self { listener, launcher, runtime, program, umask, _lock: ManuallyDrop::new(lock) }))
    }

    /// Whether another binary has been installed over ours.
    pub fn is_outdated(&self) -> bool {
        identity(&self.program)
            .is_some_and(|installed| Some(installed) != identity(daemon::OURSELVES.as_ref()))
    }

    /// Becomes a new supervisor, without closing the database, which may be unable to. Returns only on failure.
    pub fn start_afresh(&self) {
        let program = if self.is_outdated() { &self.program } else { Path::new(daemon::OURSELVES) };
        tracing::info!("supervisor starting afresh");
        // systemd's socket is still descriptor 3, and we are still the process that it was meant for.
        let flags = if self.launcher == Launcher::Systemd { FdFlags::empty() } else { FdFlags::CLOEXEC };
        _ = rustix::io::fcntl_setfd(self.listener.0.as_fd(), flags);
        let private = rustix::process::umask(self.umask.into());
        let mut command = Command::new(program);
        command.arg0("persistd").args(std::env::args_os().skip(1)).env_clear().envs(daemon::environment());
        let error = command.exec();
        rustix::process::umask(private);
        tracing::error!("cannot run {}: {error}", program.display());
    }

    /// Resolves when our socket has been deleted, so that nobody can reach us any more.
    pub async fn evicted(&self) {
        let socket = self.runtime.supervisor_socket();
        let ours = identity(&socket);
        let watch = async {
            let events = inotify::init(inotify::CreateFlags::NONBLOCK | inotify::CreateFlags::CLOEXEC)?;
            inotify::add_watch(&events, &self.runtime.0, inotify::WatchFlags::DELETE)?;
            let events = persist_system::readable(events)?;
            while ours.is_some() && identity(&socket) == ours {
                events.async_io(Interest::READABLE, |fd| Ok(rustix::io::read(fd, &mut [0; 1024])?)).await?;
            }
            std::io::Result::Ok(())
        };
        if watch.await.is_err() && socket.exists() {
            pending().await
        }
    }
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    fs::metadata(path).ok().map(|meta| (meta.dev(), meta.ino()))
}

async fn acquire(lock: &File, paths: &Paths, launcher: Launcher) -> Result<bool> {
    let deadline = Instant::now() + Duration::from_secs(10);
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
                    _ = async {
                        supervisor::call(&mut Connection::open(&socket).await?, &Request::Yield).await
                    }
                    .await;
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
