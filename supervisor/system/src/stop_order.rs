//! The order in which a session's processes are asked to end, so that none cuts another short.
//!
//! SIGTERM for all at once is not enough on a terminal. When the session's leader exits, the kernel hangs up the
//! foreground job, and an interactive shell that is hung up does the same to all its jobs. So whatever stands
//! above a process that is saving its work goes after it.

use std::collections::{BTreeMap, BTreeSet};

use rustix::process::Signal;

use crate::process::Process;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Terminate,
    /// For an interactive shell with no job left.
    HangUp,
    /// Not yet. It is stopped meanwhile, or it would go on to its next command when its child ends.
    Suspend,
    /// Not yet, and it must go on running: it carries another's input or output.
    Wait,
}

/// What to do now with each of `processes`. `pipe` gives the pipe that a process has as a descriptor.
pub fn plan(processes: &[Process], pipe: impl Fn(&Process, u32) -> Option<u64>) -> Vec<Action> {
    let by_pid: BTreeMap<u32, &Process> = processes.iter().map(|process| (process.pid, process)).collect();
    // The limit is for a loop, which reused ids could make of a listing that is not atomic.
    let ancestors = |process: &Process| -> Vec<u32> {
        let chain = std::iter::successors(by_pid.get(&process.parent), |above| by_pid.get(&above.parent));
        chain.take(processes.len()).map(|above| above.pid).collect()
    };
    let (mut above_saver, mut above_shell, mut outputs) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    for process in processes {
        if process.is_interactive_shell() {
            above_shell.extend(ancestors(process));
        } else if process.catches(Signal::TERM) {
            above_saver.extend(ancestors(process));
            above_saver.extend(Some(process.session).filter(|&leader| leader != process.pid));
            outputs.extend([1, 2].into_iter().filter_map(|fd| pipe(process, fd)));
        }
    }
    // `job | grep x | tee log`: each reader ends by itself at the end of its input.
    let mut readers = BTreeSet::new();
    let reads = |process: &Process, outputs: &BTreeSet<u64>| {
        !outputs.is_empty()
            && !process.catches(Signal::TERM)
            && pipe(process, 0).is_some_and(|input| outputs.contains(&input))
    };
    while let Some(reader) =
        processes.iter().find(|next| !readers.contains(&next.pid) && reads(next, &outputs))
    {
        readers.insert(reader.pid);
        outputs.extend(pipe(reader, 1));
    }
    let has_job = |shell: &Process| {
        let above = ancestors(shell);
        let shares_terminal = |other: &Process| {
            other.session == shell.session && !other.is_interactive_shell() && !above.contains(&other.pid)
        };
        processes.iter().any(|other| other.parent == shell.pid || shares_terminal(other))
    };
    let action = |process: &Process| {
        let is_plain_wrapper = process.is_shell() || !process.catches(Signal::TERM);
        match process.pid {
            _ if process.is_interactive_shell() && has_job(process) => Action::Suspend,
            _ if process.is_interactive_shell() => Action::HangUp,
            pid if readers.contains(&pid) || above_shell.contains(&pid) && !process.is_shell() => {
                Action::Wait
            }
            pid if is_plain_wrapper && (above_saver.contains(&pid) || above_shell.contains(&pid)) => {
                Action::Suspend
            }
            _ => Action::Terminate,
        }
    };
    processes.iter().map(action).collect()
}

#[cfg(test)]
mod tests {
    use super::Action::*;
    use super::*;
    use crate::process::mask;

    /// A chain of processes, each the child of the one before. `-bash` is interactive, and `saver` catches SIGTERM.
    fn chain(names: &str) -> Vec<Process> {
        let process = |(pid, name): (u32, &str)| Process {
            pid,
            name: name.trim_start_matches('-').to_owned(),
            parent: pid - 1,
            group: pid,
            session: 2,
            ignored_signals: if name.starts_with('-') { mask(Signal::TTOU) } else { 0 },
            caught_signals: if name == "saver" { mask(Signal::TERM) } else { 0 },
            ..Process::default()
        };
        (2..).zip(names.split(' ')).map(process).collect()
    }

    #[test]
    fn what_stands_above_a_saving_process_goes_after_it() {
        let cases: [(&str, &[Action]); 6] = [
            ("-bash", &[HangUp]),
            ("-bash -zsh", &[Suspend, HangUp]),
            ("-bash sh saver", &[Suspend, Suspend, Terminate]),
            ("sh sleep", &[Terminate, Terminate]),
            ("saver saver", &[Terminate, Terminate]),
            ("script -bash saver", &[Wait, Suspend, Terminate]),
        ];
        for (names, expected) in cases {
            assert_eq!(plan(&chain(names), |_, _| None), expected, "{names}");
        }
    }

    #[test]
    fn the_readers_of_a_saving_process_are_left_to_finish() {
        let pipe = |process: &Process, fd| (fd < 2).then_some(u64::from(process.pid + fd));
        assert_eq!(plan(&chain("saver grep tee"), pipe), [Terminate, Wait, Wait]);
    }
}
