//! Finding the supervisor, and starting persistd where no service manager does.

#![allow(unsafe_code)]

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use persist_model::{Context, Fault, FaultKind, Launcher, Result};
use persist_wire::{Backoff, Connection};

use crate::{Manager, Paths};

use crate::process::{self, DAEMON};

/// This very program, even if the file has since been replaced or removed.
pub const OURSELVES: &str = "/proc/self/exe";

pub const SOCKET_UNIT: &str = "persistd.socket";
pub const SERVICE_UNIT: &str = "persistd.service";

/// How long a supervisor may take to appear.
const START_TIMEOUT: Duration = Duration::from_secs(15);

static ORIGINAL_ENVIRONMENT: OnceLock<Vec<(OsString, OsString)>> = OnceLock::new();

/// Sets variables for the libraries in this process, and for nothing that it starts: see [`environment`].
///
/// # Panics
/// If the process has started a thread.
pub fn override_environment(variables: &[(&str, &str)]) {
    assert!(
        process::numbered("/proc/self/task").count() <= 1,
        "the environment is set before any thread starts"
    );
    ORIGINAL_ENVIRONMENT.get_or_init(|| std::env::vars_os().collect());
    for (name, value) in variables {
        // SAFETY: there is no other thread that could be reading the environment.
        unsafe { std::env::set_var(name, value) };
    }
}

/// The environment to pass on to other programs.
pub fn environment() -> impl Iterator<Item = (OsString, OsString)> {
    ORIGINAL_ENVIRONMENT.get().cloned().unwrap_or_else(|| std::env::vars_os().collect()).into_iter()
}

/// The supervisor, if one is running or systemd starts one on demand.
pub async fn find_supervisor(paths: &Paths) -> Result<Option<Connection>> {
    for runtime in paths.runtimes() {
        // A supervisor that is being replaced hangs up before its hello, and the next try reaches its successor.
        for _ in 0..3 {
            let mut connection = match Connection::dial(&runtime.supervisor_socket()).await {
                Err(fault) if fault.kind == FaultKind::Disconnected => break,
                dialled => dialled?,
            };
            match connection.greet().await {
                Err(fault) if fault.kind == FaultKind::Disconnected => {}
                greeted => return greeted.map(|()| Some(connection)),
            }
        }
    }
    Ok(None)
}

/// The supervisor, started as a `direct` one if there is none.
pub async fn supervisor(paths: &Paths) -> Result<Connection> {
    let start = Instant::now();
    let mut retries = Backoff::new(Duration::from_millis(1), Duration::from_millis(16));
    let mut next_spawn = Duration::ZERO;
    while start.elapsed() < START_TIMEOUT {
        if let Some(connection) = find_supervisor(paths).await? {
            return Ok(connection);
        }
        // Spawning is repeated, since a new supervisor exits if one that is shutting down still has the lock.
        if start.elapsed() >= next_spawn {
            let waited = !next_spawn.is_zero();
            if !repair_socket_unit(paths, waited).await {
                paths.runtime(Launcher::Direct).create()?;
                spawn(&installed()?, &["serve", "--direct"], paths)?;
            }
            next_spawn += Duration::from_secs(2);
        }
        retries.wait().await;
    }
    Err(FaultKind::Failed
        .because(format!("the supervisor did not start; see {}", paths.log_file().display())))
}

/// Has systemd listen again if its socket's file was deleted. Returns whether the unit's supervisor is to be
/// expected. One that is running makes the socket again by itself, so it is restarted only once we have `waited`.
///
/// It is boxed so that D-Bus is compiled here, and not again in every crate that makes a request.
fn repair_socket_unit(paths: &Paths, waited: bool) -> BoxFuture<'_, bool> {
    let repair = async move {
        let manager = Manager::of_this_home(paths).await?;
        let active = manager.active_units("persistd.*").await?;
        let is_active = |unit| active.iter().any(|name| name == unit);
        if !is_active(SOCKET_UNIT) {
            return Ok(false);
        }
        if is_active(SERVICE_UNIT) && !waited {
            return Ok(true);
        }
        // If the socket works, either it has just been repaired or the unit's supervisor cannot start.
        if Connection::dial(&paths.runtime(Launcher::Systemd).supervisor_socket()).await.is_ok() {
            return Ok(!waited);
        }
        manager.restart(SOCKET_UNIT).await.map(|()| true)
    };
    let note = |fault: &Fault| tracing::debug!("looking at {SOCKET_UNIT}: {fault}");
    Box::pin(async move { repair.await.inspect_err(note).unwrap_or(false) })
}

/// The persistd that is installed beside the running program.
pub fn installed() -> Result<PathBuf> {
    beside_us(DAEMON)
}

/// Another of persist's programs.
pub fn beside_us(name: &str) -> Result<PathBuf> {
    let program = std::env::current_exe().context("cannot find the running program")?.with_file_name(name);
    if !program.exists() {
        let message =
            format!("{} is missing; install persist again, with all its programs", program.display());
        return Err(FaultKind::Failed.because(message));
    }
    Ok(program)
}

/// Runs `program` detached, with nothing of the caller's but `paths`.
pub fn spawn(program: &Path, arguments: &[&str], paths: &Paths) -> Result<()> {
    let kept = ["PATH", "SHELL", "LANG", "TZ", "USER", "LOGNAME", "SSL_CERT_FILE", crate::log::FILTER_VAR];
    let name = program.file_name().filter(|_| program != Path::new(OURSELVES)).unwrap_or(DAEMON.as_ref());
    let mut command = Command::new(program);
    command.arg0(name).args(arguments).current_dir("/").env_clear().envs(paths.environment());
    command.envs(environment().filter(|(name, _)| kept.iter().any(|kept| name == kept)));
    command.stdin(Stdio::null());
    detach(command)
}

/// Runs a command as nobody's child, in a session of its own, with no output.
pub fn detach(mut command: Command) -> Result<()> {
    let inherited: Vec<u32> = process::numbered("/proc/self/fd").filter(|&fd| fd > 2).collect();
    command.stdout(Stdio::null()).stderr(Stdio::null());
    // SAFETY: the closure makes only async-signal-safe calls, and does not allocate.
    unsafe {
        command.pre_exec(move || {
            // A pipe that the caller inherited would otherwise never reach its end.
            for &fd in &inherited {
                libc::fcntl(fd as i32, libc::F_SETFD, libc::FD_CLOEXEC);
            }
            // A holder blocks the signals that it handles.
            nix::sys::signal::SigSet::empty().thread_set_mask()?;
            libc::setsid();
            match libc::fork() {
                -1 => Err(io::Error::last_os_error()),
                0 => Ok(()),
                _ => libc::_exit(0),
            }
        });
    }
    command.status().map(drop).context(format!("cannot run {}", command.get_program().display()))
}
