//! `persistd exec-shell FOLDER [-l] SHELL [OPTION...]`: what a session's shell runs for an `exec` of another shell.
//!
//! It becomes that shell, with the hooks in FOLDER. Where they cannot be had, it becomes the shell as it was asked for.

use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use persist_model::{Launch, OsText};
use rustix::process::{getpid, getsid};

use crate::{hooks, terminal_file};

pub fn main() -> ExitCode {
    let mut words = std::env::args_os().skip(2).map(OsText).peekable();
    let folder = words.next().unwrap_or_default();
    let is_login = words.next_if(|word| **word == *"-l").is_some();
    let env: BTreeMap<_, _> =
        std::env::vars_os().map(|(name, value)| (OsText(name), OsText(value))).collect();
    let mut launch = Launch { command: words.collect(), env: env.into(), ..Launch::default() };
    if launch.command.is_empty() {
        return ExitCode::from(2);
    }
    launch.command.extend(is_login.then(|| "-l".into()));
    // A subshell's `exec` starts a shell inside the session's own, whose marks would confuse that one's.
    if getsid(None) == Ok(getpid()) && terminal_file::mark_given(folder.path()).is_ok() {
        hooks::divert(&mut launch, folder.path());
    }
    let mut command = Command::new(&*launch.command[0]);
    command.args(launch.command[1..].iter().map(|word| &**word));
    let error = command.envs(launch.env.iter().map(|(name, value)| (&**name, &**value))).exec();
    eprintln!("exec: {}: {error}", launch.command[0]);
    ExitCode::from(127)
}
