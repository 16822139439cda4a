//! Asking the kernel what the program is doing. Reading another process's /proc can block, so a job does it.

use persist_session::Probe;
use persist_system::blocked;
use persist_system::process::Process;

use crate::hooks;
use crate::process_scope::{OomKills, ProcessScope};
use crate::pty::{Pty, has_unread};
use crate::suspension::{self, StoppedBy};

pub struct Findings {
    pub probe: Probe,
    pub oom_kills: OomKills,
    pub stop: Option<StoppedBy>,
}

pub fn probe(pty: &Pty, scope: &ProcessScope, is_hooked: bool, usage: bool) -> Findings {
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
        foreground: in_front.map(|process| process.name),
        cwd: shell.and_then(|process| process.cwd()).map(Into::into),
        others: foreground
            .iter()
            .chain(&background)
            .map(|process| process.pid)
            .filter(|&pid| pid != leader)
            .collect(),
        usage: usage.then(|| scope.usage(&processes)),
    };
    Findings { probe, oom_kills: scope.read_oom_kills(), stop: suspension::find_stop(&processes, leader) }
}
