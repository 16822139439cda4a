//! What a session inherits from the process that asked for it: environment, directory, umask and limits.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use persist_model::holder::{NONCE_VAR, SHELL_AFTER_VAR};
use persist_model::{Launch, OsText, Rlimit, Secrets, Variables, looks_secret, names_outer_terminal};
use rustix::fs::{Access, Mode};
use rustix::process::{self, Resource};

use crate::login::Environment;
use crate::process::identity;
use crate::{SESSION_ID_VAR, SESSION_VAR, login, tty};

/// These describe the caller's service, editor tab, terminal size or log level, none of which is the session's.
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

/// Describes `command`, or the user's shell if it is empty, as this process would run it in `cwd` after a login.
pub fn capture(command: Vec<OsText>, cwd: &Path) -> Launch {
    let mut env = environment();
    if !login::is_logged_in() {
        if command.is_empty() && login::wants_login_shell() {
            return login_shell(cwd);
        }
        login::add_profile(&mut env);
    }
    describe(command, cwd, env)
}

/// The user's shell, told to read the profile itself.
pub fn login_shell(cwd: &Path) -> Launch {
    let mut launch = describe(Vec::new(), cwd, environment());
    launch.command.push("-l".into());
    launch
}

fn environment() -> Environment {
    crate::daemon::environment().map(|(name, value)| (name.into(), value.into())).collect()
}

fn describe(command: Vec<OsText>, cwd: &Path, mut env: Environment) -> Launch {
    leave_terminal(&mut env);
    env.retain(|name, _| !FOREIGN.iter().any(|foreign| **name == **foreign));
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
    let mut launch = Launch {
        command,
        plain_shell,
        cwd,
        env: env.into(),
        unstored,
        umask,
        rlimits,
        terminal: tty::own_settings(),
        ..Launch::default()
    };
    ensure_term(&mut launch.env);
    launch
}

/// Drops the variables that name our window or pane. Those that name our terminal's device get [`tty::OWN_DEVICE`].
fn leave_terminal(env: &mut Environment) {
    let (device, is_in_screen) = (tty::own_path(), env.contains_key(&"STY".into()));
    env.retain(|name, value| {
        let is_device = value.path().starts_with("/dev");
        if Some(value.path()) == device.as_deref() || (is_device && names_outer_terminal(name)) {
            *value = tty::OWN_DEVICE.into();
            return true;
        }
        // These are plain words, which a user's own program may have another use for.
        **name == *"TTY" || (**name == *"WINDOW" && !is_in_screen) || !names_outer_terminal(name)
    });
}

/// This process's own values for the variables that may be secrets of a session.
pub fn secrets(of: &Launch) -> Secrets {
    let wanted = std::env::vars_os().map(|(name, value)| (OsText(name), OsText(value)));
    let mut found: Environment =
        wanted.filter(|(name, value)| of.unstored.contains(name) || looks_secret(name, value)).collect();
    for name in of.missing_secrets() {
        found.extend(login::var(name).map(|value| (name.clone(), value.into())));
    }
    Secrets(found)
}

/// A caller with no terminal, such as cron or an agent, still makes a session that has one.
fn ensure_term(env: &mut Environment) {
    if env.get(&"TERM".into()).is_none_or(|term| term.is_empty() || **term == *"dumb") {
        env.insert("TERM".into(), "xterm-256color".into());
    }
}

/// What describes this process's terminal and login.
pub fn terminal_variables() -> Variables {
    let mut variables = Variables::followed(environment());
    ensure_term(&mut variables.0);
    variables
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

/// Where a shell starts: here, or if our directory is gone or shut, in one that has taken its name, or else at home.
pub fn usable_dir() -> PathBuf {
    let places = [current_dir().ok(), std::env::var_os("PWD").map(PathBuf::from), std::env::home_dir()];
    let is_usable = |place: &PathBuf| {
        place.is_absolute() && place.is_dir() && rustix::fs::access(place, Access::EXEC_OK).is_ok()
    };
    places.into_iter().flatten().find(is_usable).unwrap_or_else(|| "/".into())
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
