//! What a session inherits from the process that asked for it: environment, directory, umask and limits.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use persist_model::holder::{NONCE_VAR, SHELL_AFTER_VAR};
use persist_model::{Launch, OsText, Rlimit, Secrets, looks_secret};
use rustix::fs::Mode;
use rustix::process::{self, Resource};

use crate::process::identity;
use crate::{SESSION_ID_VAR, SESSION_VAR};

/// These describe the caller's service, multiplexer, editor tab, terminal size or log level, none of which is the session's.
const FOREIGN: &[&str] = &[
    "NOTIFY_SOCKET",
    "LISTEN_FDS",
    "LISTEN_PID",
    "LISTEN_FDNAMES",
    "LISTEN_PIDFDID",
    "INVOCATION_ID",
    "JOURNAL_STREAM",
    "MANAGERPID",
    "MANAGERPIDFDID",
    "SYSTEMD_EXEC_PID",
    "MAINPID",
    "WATCHDOG_PID",
    "WATCHDOG_USEC",
    "FDSTORE",
    "MEMORY_PRESSURE_WATCH",
    "MEMORY_PRESSURE_WRITE",
    "TMUX",
    "TMUX_PANE",
    "STY",
    "VSCODE_INJECTION",
    "VSCODE_SHELL_INTEGRATION",
    NONCE_VAR,
    SHELL_AFTER_VAR,
    "COLUMNS",
    "LINES",
    "_",
    SESSION_VAR,
    SESSION_ID_VAR,
    crate::log::FILTER_VAR,
];

const RESOURCES: [Resource; 16] = {
    use Resource::*;
    [
        Cpu, Fsize, Data, Stack, Core, Rss, Nproc, Nofile, Memlock, As, Locks, Sigpending, Msgqueue, Nice,
        Rtprio, Rttime,
    ]
};

/// Describes `command`, or the user's shell if it is empty, as this process would run it in `cwd`.
pub fn capture(command: Vec<OsText>, cwd: &Path) -> Launch {
    let ours =
        crate::daemon::environment().filter(|(name, _)| !FOREIGN.iter().any(|foreign| name == foreign));
    let env: BTreeMap<OsText, OsText> = ours.map(|(name, value)| (name.into(), value.into())).collect();
    let rlimit = |resource| {
        let limit = process::getrlimit(resource);
        Rlimit { resource: resource as u32, soft: limit.current, hard: limit.maximum }
    };
    let plain_shell = command.is_empty();
    let command = if plain_shell { vec![shell().into()] } else { command };
    let rlimits = RESOURCES.map(rlimit).into();
    let unstored =
        env.iter().filter(|(name, value)| looks_secret(name, value)).map(|(name, _)| name.clone()).collect();
    let (cwd, umask) = (cwd.into(), umask());
    let mut launch = Launch { command, plain_shell, cwd, env, unstored, umask, rlimits, ..Launch::default() };
    // A caller with no terminal, such as cron or an agent, still makes a session that has one.
    if launch.var("TERM").is_none_or(|term| term.is_empty() || **term == *"dumb") {
        launch.set_var("TERM", "xterm-256color");
    }
    launch
}

/// This process's own values for the variables that may be secrets of a session.
pub fn secrets(of: &Launch) -> Secrets {
    let wanted = std::env::vars_os().map(|(name, value)| (OsText(name), OsText(value)));
    Secrets(wanted.filter(|(name, value)| of.unstored.contains(name) || looks_secret(name, value)).collect())
}

/// Takes on a launch's umask and limits, as far as our own hard limits allow.
pub fn adopt(launch: &Launch) {
    process::umask(Mode::from_raw_mode(launch.umask));
    for resource in RESOURCES {
        let Some(wanted) = launch.rlimits.iter().find(|limit| limit.resource == resource as u32) else {
            continue;
        };
        let ceiling = process::getrlimit(resource).maximum;
        let capped = |limit: Option<u64>| limit.into_iter().chain(ceiling).min();
        _ = process::setrlimit(
            resource,
            process::Rlimit { current: capped(wanted.soft), maximum: capped(wanted.hard) },
        );
    }
}

/// Raises our soft limit on open files to the hard one. A `launch` gets the usual limit back with
/// [`usual_open_files`], since programs that use `select` break above it.
pub fn allow_all_open_files() {
    let limit = process::getrlimit(Resource::Nofile);
    _ = process::setrlimit(Resource::Nofile, process::Rlimit { current: limit.maximum, ..limit });
}

pub fn usual_open_files(launch: &mut Launch) {
    for limit in launch.rlimits.iter_mut().filter(|limit| limit.resource == Resource::Nofile as u32) {
        limit.soft = limit.soft.into_iter().chain([libc::FD_SETSIZE as u64]).min();
    }
}

/// The working directory as the user's shell spells it, links unresolved.
pub fn current_dir() -> std::io::Result<PathBuf> {
    let real = std::env::current_dir()?;
    let spelled = std::env::var_os("PWD").map(PathBuf::from);
    Ok(spelled.filter(|path| path.is_absolute() && identity(path) == identity(&real)).unwrap_or(real))
}

/// `$SHELL`, else the account's shell.
pub fn shell() -> PathBuf {
    let named = std::env::var_os("SHELL").filter(|shell| !shell.is_empty());
    named
        .unwrap_or_else(|| OsStr::new(&portable_pty::CommandBuilder::new_default_prog().get_shell()).into())
        .into()
}

/// Read, not set and put back: another thread may be creating a file.
fn umask() -> u32 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask =
        status.lines().find_map(|line| u32::from_str_radix(line.strip_prefix("Umask:")?.trim(), 8).ok());
    mask.unwrap_or(0o022)
}
