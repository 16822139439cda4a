//! Ending every process of a session, however it is held together.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use persist_model::{NamedProcess, SessionId, Survivors};
use rustix::process::Signal;
use tokio::time::{Instant, sleep};

use crate::process::{self, Process};
use crate::stop_order::{self, Action};
use crate::{Manager, SESSION_ID_VAR, shared_daemon};

/// How long SIGHUP, and then SIGKILL, get to act. A process that is stuck on a dead mount may outlast any wait.
const LAST_WAIT: Duration = Duration::from_secs(1);
/// How long an idle shell gets after its hang-up, in case it ignores that.
const SHELL_WAIT: Duration = Duration::from_secs(2);
const FIRST_POLL: Duration = Duration::from_millis(2);
const LONGEST_POLL: Duration = Duration::from_millis(200);

pub enum Group<'a> {
    Scope(&'a Manager, &'a str),
    /// Everything below this process, which is a subreaper.
    Descendants,
    /// What a `direct` session left running after its holder went, found by the environment that it inherited.
    /// Reading that takes time, so the processes that are known to be other sessions' are passed over.
    Leftovers {
        id: SessionId,
        others: &'a BTreeSet<u32>,
    },
}

impl Group<'_> {
    /// Asks every process to end, and kills those that are left when the time is up. `leader` is the one that has
    /// the terminal. `timeout` is told what is being waited for, and says how long that may take in all.
    pub async fn end(
        &self,
        leader: Option<u32>,
        mut timeout: impl FnMut(Vec<NamedProcess>) -> Duration,
    ) -> Survivors {
        let first = self.members().await;
        if first.is_empty() {
            return Survivors::default();
        }
        let shared = shared_daemon::find(&first, leader);
        let spared = outermost(first.iter().filter(|process| shared.contains(&process.session)));
        let mut ending = Ending { group: self, spared: shared, signalled: BTreeMap::new() };
        ending.ask(&mut timeout).await;
        ending.insist(Signal::HUP).await;
        let unkillable = outermost(ending.insist(Signal::KILL).await.iter());
        Survivors { spared, unkillable }
    }

    async fn members(&self) -> Vec<Process> {
        let pids = match self {
            Self::Scope(manager, scope) => manager.processes(scope).await,
            Self::Descendants => return process::descendants(std::process::id()),
            Self::Leftovers { id, others } => process::marked(&format!("{SESSION_ID_VAR}={id}"), others),
        };
        pids.into_iter().filter_map(Process::find).collect()
    }
}

struct Ending<'a> {
    group: &'a Group<'a>,
    /// The kernel sessions of shared daemons, and of what those have started.
    spared: BTreeSet<u32>,
    /// What was last done to each process, and when.
    signalled: BTreeMap<u32, (Action, Instant)>,
}

impl Ending<'_> {
    async fn remaining(&mut self) -> Vec<Process> {
        let mut rest = self.group.members().await;
        loop {
            let gone: BTreeSet<u32> = rest
                .extract_if(.., |process| self.spared.contains(&process.session))
                .map(|process| process.pid)
                .collect();
            if gone.is_empty() {
                return rest;
            }
            self.spared
                .extend(rest.iter().filter(|child| gone.contains(&child.parent)).map(|child| child.session));
        }
    }

    /// Gives each process its polite signal, in the order that [`stop_order`] sets.
    async fn ask(&mut self, timeout: &mut impl FnMut(Vec<NamedProcess>) -> Duration) {
        let start = Instant::now();
        // Shells first, so that none starts a command between the listing and the signals.
        for shell in self.remaining().await.iter().filter(|process| process.is_shell()) {
            self.act(shell, Action::Suspend);
        }
        let mut original = None;
        loop {
            let mut processes = self.remaining().await;
            processes.retain(Process::may_be_signalled);
            let pids: BTreeSet<u32> = processes.iter().map(|process| process.pid).collect();
            let original = original.get_or_insert_with(|| pids.clone());
            let mut awaited = Vec::new();
            // Children before parents, so that no shell sees its child stopped.
            for (process, action) in processes.iter().zip(stop_order::plan(&processes, Process::pipe)).rev() {
                // What a process starts on its way out is part of saving its work.
                let is_helper = !original.contains(&process.pid) && pids.contains(&process.parent);
                if !is_helper || action == Action::HangUp {
                    self.act(process, action);
                }
                if self.signalled.get(&process.pid).is_some_and(|(done, _)| *done == Action::Terminate) {
                    awaited.push(process);
                }
            }
            if processes.is_empty() || start.elapsed() >= timeout(outermost(awaited.into_iter())) {
                return;
            }
            // Most stops are of one process, which ends at once.
            let pause = (start.elapsed() / 8).clamp(FIRST_POLL, LONGEST_POLL);
            match process::watch(processes[0].pid).ok().filter(|_| processes.len() == 1) {
                Some(end) => _ = tokio::time::timeout(pause, end.readable()).await,
                None => sleep(pause).await,
            }
        }
    }

    fn act(&mut self, process: &Process, action: Action) {
        let signals: &[Signal] = match (self.signalled.get(&process.pid), action) {
            (Some((Action::HangUp, when)), Action::HangUp) if when.elapsed() > SHELL_WAIT => &[Signal::KILL],
            (Some((Action::HangUp, _)), _) => return,
            (_, Action::HangUp) => &[Signal::HUP, Signal::CONT],
            (Some((done, _)), _) if *done == action || *done == Action::Terminate => return,
            (_, Action::Terminate) => &[Signal::TERM, Signal::CONT],
            (_, Action::Suspend) => &[Signal::STOP],
            (_, Action::Wait) => &[Signal::CONT],
        };
        tracing::debug!("{action:?}: {} (pid {})", process.name, process.pid);
        signals.iter().for_each(|&signal| process::signal(process.pid, signal));
        self.signalled.insert(process.pid, (action, Instant::now()));
    }

    /// Sends `signal` to whatever is left, new processes too. Returns those that outlast it.
    async fn insist(&mut self, signal: Signal) -> Vec<Process> {
        let (mut first_signal, mut told) = (None, BTreeSet::new());
        loop {
            let processes = self.remaining().await;
            for process in processes.iter().filter(|process| told.insert(process.pid)) {
                [signal, Signal::CONT].into_iter().for_each(|signal| process::signal(process.pid, signal));
            }
            if processes.is_empty() || first_signal.get_or_insert_with(Instant::now).elapsed() > LAST_WAIT {
                return processes;
            }
            sleep(FIRST_POLL * 2).await;
        }
    }
}

/// Names the processes whose parents are not among them, which is how a person thinks of a job.
fn outermost<'a>(processes: impl Iterator<Item = &'a Process> + Clone) -> Vec<NamedProcess> {
    let pids: BTreeSet<u32> = processes.clone().map(|process| process.pid).collect();
    let tops = processes.filter(|process| !pids.contains(&process.parent));
    tops.map(|process| NamedProcess { pid: process.pid, name: process.name.clone() }).collect()
}
