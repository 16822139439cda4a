//! Asking the kernel what the program is doing. Reading another process's /proc can block, so a job does it.

use std::path::PathBuf;

use persist_agents::conversation;
use persist_model::OsText;
use persist_session::{AgentErrand, Probe};
use persist_system::blocked;
use persist_system::process::{self, Process, identity};

use crate::process_scope::{OomKills, ProcessScope};
use crate::pty::{Pty, has_unread};
use crate::suspension::{self, StoppedBy};
use crate::{agents, hooks};

pub struct Findings {
    pub probe: Probe,
    pub oom_kills: OomKills,
    pub stop: Option<StoppedBy>,
}

/// `shown` is the directory as the shell spelled it at its last prompt.
pub fn probe(
    pty: &Pty,
    scope: &ProcessScope,
    is_hooked: bool,
    shown: Option<OsText>,
    usage: bool,
    errand: &AgentErrand,
) -> Findings {
    errand.flush.iter().for_each(conversation::flush);
    // The input is looked at before the processes and the output after them, so that nothing can slip between.
    let has_input = pty.open_slave().is_ok_and(has_unread);
    let (leader, group, processes) = (scope.leader(), pty.foreground(), scope.processes());
    let (foreground, background): (Vec<_>, Vec<_>) =
        processes.iter().partition(|process| Some(process.group) == group);
    // Where the kernel will not say, a terminal set up for a password or for single keys is the best sign.
    let reads = |process: &&&Process| {
        blocked::on_terminal(process.pid, pty.path()).unwrap_or_else(|| process.sleeping && !pty.echoes())
    };
    let readers: Vec<_> = foreground.iter().filter(reads).collect();
    let in_front =
        group.and_then(Process::find).or_else(|| foreground.first().map(|&process| process.clone()));
    // A shell inside the session's own has the directory that the user thinks of as current.
    let shell = in_front.clone().filter(Process::is_shell).or_else(|| Process::find(leader));
    let probe = Probe {
        blocked: !has_input && !readers.is_empty() && !has_unread(pty),
        shell_reads: readers.iter().any(|process| process.pid == leader || process.is_shell()),
        shell_replaced: is_hooked && hooks::is_replaced(leader),
        cwd: shell.and_then(|process| process.cwd()).map(|real| spell(real, shown, in_front.as_ref())),
        foreground: in_front.map(|process| process.name),
        others: foreground
            .iter()
            .chain(&background)
            .map(|process| process.pid)
            .filter(|&pid| pid != leader)
            .collect(),
        agent: agents::sight(&foreground, errand.turn.as_ref()).map(Box::new),
        reads_lines: pty.is_line_buffered(),
        echoes: pty.echoes(),
        usage: usage.then(|| scope.usage(&processes)),
    };
    Findings { probe, oom_kills: scope.read_oom_kills(), stop: suspension::find_stop(&processes, leader) }
}

/// The directory with its links unresolved. After `cd there && make`, only the program in front has that spelling.
fn spell(real: PathBuf, shown: Option<OsText>, in_front: Option<&Process>) -> OsText {
    let is_same = |it: &OsText| {
        it.path() == real
            || (it.path().is_absolute() && identity(it.path()).is_some_and(|it| Some(it) == identity(&real)))
    };
    let inherited = || process::variable(in_front?.pid, "PWD").map(OsText).filter(is_same);
    shown.filter(is_same).or_else(inherited).unwrap_or_else(|| real.into())
}
