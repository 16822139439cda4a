//! What a login's profile gives, for callers that never read it: ssh with a command, cron, or an MCP client.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, parent_id};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use persist_model::OsText;
use rustix::process::{Pid, Signal};

use crate::process::{self, Process};
use crate::{SESSION_ID_VAR, daemon, inherit};

pub(crate) type Environment = BTreeMap<OsText, OsText>;

/// A profile that takes longer than this is done without.
const TIMEOUT: Duration = Duration::from_secs(5);
/// This separates what the profile itself prints from the variables.
const MARK: &str = "persist-login-environment";
/// Under these, the profile has been read though no shell may be above us.
const LOGGED_IN: [&str; 4] = [SESSION_ID_VAR, "TMUX", "STY", "XDG_CURRENT_DESKTOP"];
/// These describe the shell that read the profile.
const SHELLS_OWN: [&str; 3] = ["SHLVL", "PWD", "OLDPWD"];

/// Whether our environment comes from a shell, a desktop or an editor that has read the profile.
pub(crate) fn is_logged_in() -> bool {
    let is_sign =
        |name: &OsStr| LOGGED_IN.iter().any(|sign| name == *sign) || name.as_bytes().starts_with(b"VSCODE_");
    if env::vars_os().any(|(name, _)| is_sign(&name))
        || env::var_os("TERM_PROGRAM").is_some_and(|it| it == "vscode")
    {
        return true;
    }
    let home = env::var_os("HOME");
    let shares_home = |process: &Process| {
        let theirs = process::open(process.pid).and_then(|process| process.environ());
        theirs.is_ok_and(|theirs| theirs.get(OsStr::new("HOME")) == home.as_ref())
    };
    // Without SHLVL, a program between us and a shell further up has cut the environment.
    let depth = if env::var_os("SHLVL").is_some() { usize::MAX } else { 1 };
    let ancestors = std::iter::successors(Process::find(parent_id()), |child| Process::find(child.parent));
    ancestors
        .take(depth)
        .take_while(shares_home)
        .any(|above| above.is_interactive_shell() || is_login_shell(&above))
}

fn is_login_shell(shell: &Process) -> bool {
    let words = process::open(shell.pid).and_then(|process| process.cmdline()).unwrap_or_default();
    let Some((name, rest)) = words.split_first().filter(|_| shell.is_shell()) else { return false };
    let mut options = rest.iter().take_while(|word| word.starts_with('-'));
    name.starts_with('-')
        || options.any(|word| word == "--login" || (!word.starts_with("--") && word.contains('l')))
}

/// Whether ssh ran us in place of a login shell. A profile may replace `PATH`, as Debian's does, so a script that
/// has chosen its own gets [`add_profile`] instead.
pub(crate) fn wants_login_shell() -> bool {
    let is_path_bare = || env::var_os("PATH").is_none_or(|path| env::split_paths(&path).all(is_standard));
    is_over_ssh() && (env::var_os("SSH_TTY").is_some() || is_path_bare())
}

pub(crate) fn is_over_ssh() -> bool {
    ["SSH_CONNECTION", "SSH_CLIENT", "SSH_TTY"].iter().any(|name| env::var_os(name).is_some())
}

fn is_standard(folder: impl AsRef<Path>) -> bool {
    let parent = folder.as_ref().parent().and_then(Path::to_str);
    parent.is_some_and(|parent| ["/", "/usr", "/usr/local", "/snap"].contains(&parent))
}

/// Adds what a login would have to `ours`, whose own values stay.
pub(crate) fn add_profile(ours: &mut Environment) {
    let folders = |of: &Environment| {
        of.get(&"PATH".into()).map_or(Vec::new(), |path| env::split_paths(&**path).collect())
    };
    let path = env::join_paths(merge_paths(folders(ours), folders(profile())));
    ours.extend(path.ok().filter(|path| !path.is_empty()).map(|path| ("PATH".into(), path.into())));
    for (name, value) in profile() {
        ours.entry(name.clone()).or_insert_with(|| value.clone());
    }
    // PAM gives a login the system's language, and a client that cuts the environment takes it away again.
    if !is_over_ssh() && !["LANG", "LC_ALL", "LC_CTYPE"].iter().any(|&name| ours.contains_key(&name.into())) {
        ours.insert("LANG".into(), system_language().as_str().into());
    }
}

/// Our folders keep their order. The profile's go just before or just after the system's own, as it has them.
fn merge_paths(mut ours: Vec<PathBuf>, mut logins: Vec<PathBuf>) -> Vec<PathBuf> {
    let first_standard = |path: &[PathBuf]| path.iter().position(is_standard).unwrap_or(path.len());
    let mut behind = logins.split_off(first_standard(&logins));
    for added in [&mut logins, &mut behind] {
        added.retain(|folder| !ours.contains(folder));
    }
    let mut standard = ours.split_off(first_standard(&ours));
    let last = standard.split_off(standard.iter().rposition(is_standard).map_or(0, |at| at + 1));
    [ours, logins, standard, behind, last].concat()
}

fn system_language() -> String {
    let settings = ["/etc/locale.conf", "/etc/default/locale"].into_iter().flat_map(fs::read_to_string);
    let settings = settings.collect::<Vec<_>>().join("\n");
    let language = settings.lines().find_map(|line| line.strip_prefix("LANG="));
    language.unwrap_or("C.UTF-8").trim_matches(['"', '\'']).to_owned()
}

/// Our own value of a variable, or else the one that the profile gives it.
pub(crate) fn var(name: &OsStr) -> Option<OsString> {
    let exported = || profile().get(&name.into()).map(|value| value.0.clone());
    env::var_os(name).or_else(|| (!is_logged_in()).then(exported)?)
}

/// The environment of a login shell, or nothing if that cannot be had.
fn profile() -> &'static Environment {
    static PROFILE: OnceLock<Environment> = OnceLock::new();
    PROFILE.get_or_init(|| {
        let printed = ask_shell().inspect_err(|error| tracing::debug!("cannot read the profile: {error}"));
        let printed = printed.unwrap_or_default();
        let entries =
            printed.split(|&byte| byte == 0).skip_while(|entry| !entry.ends_with(MARK.as_bytes())).skip(1);
        let pairs = entries.filter_map(|entry| {
            let (name, value) = entry.split_at(entry.iter().position(|&byte| byte == b'=')?);
            let name = OsStr::from_bytes(name);
            SHELLS_OWN
                .iter()
                .all(|own| name != *own)
                .then(|| (name.into(), OsStr::from_bytes(&value[1..]).into()))
        });
        pairs.collect()
    })
}

#[allow(unsafe_code)]
fn ask_shell() -> io::Result<Vec<u8>> {
    // Not a pipe, which an agent that the profile starts would keep open.
    let mut printed = File::from(rustix::fs::memfd_create("profile", rustix::fs::MemfdFlags::CLOEXEC)?);
    let mut command = Command::new(inherit::shell());
    command.args(["-l", "-c", &format!("printf '{MARK}\\0'; exec /usr/bin/env -0")]);
    // A profile that runs persist must not have it read the profile again.
    command.env_clear().envs(daemon::environment()).env(SESSION_ID_VAR, "").env(crate::SESSION_VAR, "login");
    command.current_dir(env::home_dir().unwrap_or_else(|| "/".into()));
    command.stdin(Stdio::null()).stdout(printed.try_clone()?).stderr(Stdio::null());
    // SAFETY: setsid is async-signal-safe. It keeps the profile from asking questions on our terminal.
    let mut shell = unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) }.spawn()?;
    let start = Instant::now();
    while shell.try_wait()?.is_none() {
        if start.elapsed() > TIMEOUT {
            rustix::process::kill_process_group(Pid::from_child(&shell), Signal::KILL)?;
            shell.wait()?;
            return Err(io::ErrorKind::TimedOut.into());
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    let mut bytes = Vec::new();
    printed.rewind().and_then(|()| printed.read_to_end(&mut bytes)).map(|_| bytes)
}
