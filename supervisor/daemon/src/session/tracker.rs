//! Following a session's holder: assigning it, taking its reports, and replacing or losing it.

use std::collections::VecDeque;
use std::future::pending;
use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::time::Instant;

use persist_model::holder::{FinalReport, Report};
use persist_model::supervisor::{Assignment, Cause, Start};
use persist_model::{EventKind, Fault, FaultKind, HolderAddress, Launcher, Record, Result, State};
use rustix::process::Signal;
use tokio::sync::watch;
use tokio::task::spawn_local;
use tokio::time::sleep_until;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::lifecycle::{Action, Admission, Claimant, Input, Lifecycle, Phase, Rescue};
use super::link::{self, Handover, Link};
use super::message::Claim;
use super::rules;
use crate::holder::HolderProcess;
use crate::inbox;
use crate::registry::{Slot, no_commit};
use crate::services::Services;
use crate::trace::{self, OrDebug};

pub enum Event {
    Link(link::Event),
    Timer,
}

pub struct Tracker {
    services: Rc<Services>,
    slot: Rc<Slot>,
    lifecycle: Lifecycle,
    /// There is one exactly while there is a holder.
    link: Option<Link>,
    claims: VecDeque<Claim>,
    /// For the holder that has been asked for.
    start: Start,
    /// Why the last start failed.
    failure: Option<Fault>,
    /// Under `direct`, a copy of the running program's pty, so that a crash of the holder does not hang it up.
    pty: Option<Rc<OwnedFd>>,
    /// While ours may be the only copy of the pty, the supervisor must not re-execute.
    recovery: Option<TaskTrackerToken>,
    wake_at: Option<Instant>,
    /// The holder was stopped with SIGTERM, which it may take for a shutdown.
    terminated: bool,
    /// The session was stopped, and what its earlier runs left has not been ended yet.
    needs_sweep: bool,
    /// True while a `kill` is waiting or under way, so that whatever is being stopped gets little time.
    doom: watch::Sender<bool>,
}

impl Tracker {
    pub fn new(services: Rc<Services>, slot: Rc<Slot>) -> Self {
        Self {
            services,
            slot,
            lifecycle: Lifecycle::default(),
            link: None,
            claims: VecDeque::new(),
            start: Start::default(),
            failure: None,
            pty: None,
            recovery: None,
            wake_at: None,
            terminated: false,
            needs_sweep: false,
            doom: watch::Sender::new(false),
        }
    }

    pub fn holder(&self) -> Option<&HolderProcess> {
        self.link.as_ref().map(Link::holder)
    }

    pub fn is_vacant(&self) -> bool {
        self.lifecycle.phase() == Phase::Vacant
    }

    pub fn is_starting(&self) -> bool {
        self.lifecycle.is_starting()
    }

    /// The holder, once it has started.
    pub fn started_holder(&self) -> Option<&HolderProcess> {
        self.holder().filter(|_| !self.is_starting())
    }

    pub fn take_needs_sweep(&mut self) -> bool {
        std::mem::take(&mut self.needs_sweep)
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Event {
        match (&mut self.link, self.wake_at) {
            (Some(link), _) => Event::Link(link.next().await),
            (None, Some(time)) => {
                sleep_until(time.into()).await;
                Event::Timer
            }
            (None, None) => pending().await,
        }
    }

    pub async fn handle(&mut self, event: Event) {
        match event {
            Event::Link(link::Event::Linked(theirs)) => self.slot.update(|record| {
                record.spec.launch.recover_secrets(&theirs.spec.launch);
                record.place = theirs.place;
            }),
            Event::Link(link::Event::Report { report, pty, receipt }) => {
                self.take_report(*report, pty);
                // The kill's own commit follows at once, and deletes what this one would store.
                let commit =
                    if self.is_doomed() { no_commit() } else { self.services.registry.commit_if_changed() };
                if receipt.send(commit).is_err() {
                    tracing::debug!("{}: a report's link broke before its receipt", self.slot.name());
                }
            }
            Event::Link(link::Event::Broken) => self.step(Input::LinkBroken),
            Event::Link(link::Event::Exited) => self.holder_exited().await,
            Event::Timer => {
                let record = self.slot.record();
                let successor_expected =
                    record.instance().is_none() || self.services.backend.will_restart(&record).await;
                self.step(Input::Timer { successor_expected });
            }
        }
    }

    /// Makes a transition, and brings everything that depends on the phase into line with it.
    fn step(&mut self, input: Input) {
        let (now, before) = (Instant::now(), self.lifecycle.phase());
        let action = self.lifecycle.step(now, input);
        let phase = self.lifecycle.phase();
        if phase != before || action.is_some() {
            tracing::debug!("{}: {before:?} -> {phase:?}, on {input:?}", self.slot.name());
        }
        if matches!(phase, Phase::Vacant | Phase::Recovering { .. }) {
            (self.link, self.terminated) = (None, false);
        }
        if phase == Phase::Vacant {
            (self.pty, self.start) = (None, Start::default());
        }
        let sole_copy = self.pty.is_some() && matches!(phase, Phase::Recovering { .. } | Phase::Starting);
        self.recovery = sole_copy.then(|| self.services.busy.token());
        self.wake_at = self.lifecycle.wake_at(now);
        self.publish();
        match action {
            Some(Action::StartSuccessor) => self.start_successor(),
            Some(Action::MarkHolderLost) => self.mark_holder_lost(),
            None => {}
        }
    }

    pub fn publish(&self) {
        self.slot.publish(|progress| {
            (progress.holder, progress.starting) = (self.holder().cloned(), self.is_starting());
            progress.facts.take_if(|_| self.lifecycle.phase() != Phase::Linked);
        });
    }

    /// Finds out what became of the session while there was no supervisor.
    pub async fn resume(&mut self, holder: Option<HolderProcess>) {
        self.take_inbox();
        match holder {
            Some(holder) => self.found(holder),
            None if self.slot.is_live() => self.holder_exited().await,
            None => {}
        }
    }

    /// Links to a holder that was already running, unless the session has one.
    pub fn found(&mut self, holder: HolderProcess) {
        if !self.lifecycle.accepts_found_holder() {
            return;
        }
        let live = self.slot.is_live();
        let expected =
            live && self.slot.record().place.is_some_and(|place| place.socket.path() == holder.socket());
        let history_lost = !expected || self.services.registry.store().was_damaged;
        self.link = Some(Link::open(holder, None, history_lost));
        self.step(Input::Found { live });
    }

    /// Notes that a holder is being started, which is to get `start`.
    pub fn expect_holder(&mut self, start: Start) {
        (self.start, self.failure) = (start, None);
        self.step(Input::Launch);
    }

    /// Ends the wait for the holder from `expect_holder`, and returns how its first launch went.
    pub fn finish_launch(&mut self) -> Result<()> {
        if self.lifecycle.phase() == Phase::Launching {
            self.step(Input::GaveUp);
        }
        self.failure.take().map_or(Ok(()), Err)
    }

    /// Stops a holder that cannot be called.
    pub fn terminate(&mut self) {
        self.terminated = true;
        self.holder().inspect(|holder| holder.signal(Signal::TERM));
    }

    /// Stops following the holder, and returns it.
    pub fn abandon(&mut self) -> Option<HolderProcess> {
        let holder = self.holder().cloned();
        self.step(Input::GaveUp);
        holder
    }

    /// Once the session is doomed, a crash of the holder ends the program.
    pub fn set_doomed(&mut self, is_doomed: bool) {
        self.doom.send_replace(is_doomed);
        self.pty.take_if(|_| is_doomed);
    }

    pub fn is_doomed(&self) -> bool {
        *self.doom.borrow()
    }

    pub fn watch_doom(&self) -> watch::Receiver<bool> {
        self.doom.subscribe()
    }

    pub fn queue_claim(&mut self, claim: Claim) {
        self.claims.push_back(claim);
    }

    /// Answers the claims that need not wait. `idle` says that no command is under way or waiting.
    pub async fn answer_claims(&mut self, idle: bool) {
        while !self.claims.is_empty() && !self.slot.is_removed() {
            let exited = self.holder().is_some_and(HolderProcess::has_exited);
            let admission = self.lifecycle.admit(idle && !self.needs_sweep, exited);
            let Some(claim) = self.claims.pop_front_if(|_| admission != Admission::Wait) else { return };
            if admission == Admission::Accept {
                self.assign(claim).await;
            } else {
                let name = self.slot.name();
                claim.refuse(FaultKind::Exists.because(format!("session '{name}' is already running"))).await;
            }
            self.publish();
        }
    }

    async fn assign(&mut self, claim: Claim) {
        let Services { paths, backend, registry, .. } = &*self.services.clone();
        let (id, launcher, holder_pid) =
            (self.slot.id(), claim.launcher, claim.connection.peer_pid().unwrap_or(0));
        let socket = paths.runtime(launcher).holder_socket(id, holder_pid);
        let Some(holder) = HolderProcess::peer_of(&claim.connection, &socket) else {
            return tracing::debug!("{}: holder {holder_pid} exited while its claim waited", claim.instance);
        };
        self.take_inbox();
        let Record { name, status, place, .. } = self.slot.record();
        let auto_restarted = match (launcher, self.lifecycle.phase()) {
            (Launcher::Direct, _) | (_, Phase::Launching) => None,
            _ => backend.was_auto_restarted(&claim.instance).await,
        };
        let claimant = Claimant { launcher, auto_restarted, declared: backend.is_declared(&name) };
        let Some(cause) = self.lifecycle.cause(claimant, &status) else {
            return claim
                .refuse(FaultKind::Invalid.because(format!("nobody has asked to start '{name}'")))
                .await;
        };
        tracing::debug!("{name}: holder {holder_pid} claims it, for {cause:?}");
        if cause != Cause::Recovery && status.state.is_live() {
            self.step(Input::Timer { successor_expected: false });
        }
        let saved = match registry.text(id).await {
            Ok(saved) => saved,
            // Starting without the history overwrites it, which is a smaller loss than the running shell.
            Err(fault) if cause == Cause::Recovery => {
                Err(fault).or_debug(format_args!("{name}: reading history"))
            }
            Err(fault) => {
                self.failure = Some(fault.clone());
                self.step(Input::GaveUp);
                return claim.refuse(fault).await;
            }
        };
        place.inspect(|old| trace::remove(old.socket.path()));
        let place = HolderAddress { launcher, instance: claim.instance, socket: socket.into(), holder_pid };
        self.slot.update(|record| record.place = Some(place));
        let (start, pty) = (std::mem::take(&mut self.start), self.pty.clone());
        let assignment = Assignment { record: self.slot.record(), saved, cause, start, pty: pty.is_some() };
        let handover = Handover { connection: claim.connection, assignment, pty };
        self.link = Some(Link::open(holder, Some(handover), registry.store().was_damaged));
        self.step(Input::Claimed);
    }

    fn take_report(&mut self, mut report: Report, pty: Option<OwnedFd>) {
        if self.terminated {
            rules::relabel_as_stopped(&mut report);
        }
        let Report { status, events, saved, failure, forget, live: facts, .. } = report;
        let (state, before) = (status.state, self.slot.record());
        let same_program = status.pid == before.status.pid;
        let keeps_pty = status.pid.is_some() && before.instance().is_none() && !self.is_doomed();
        self.pty = pty.map(Rc::new).or(self.pty.take().filter(|_| same_program)).filter(|_| keeps_pty);
        if self.is_starting() {
            self.failure = failure;
        }
        self.slot.apply(status, events, saved);
        self.slot.publish(|progress| progress.facts = facts);
        self.store_secrets_for_boot();
        self.needs_sweep |= state == State::Stopped;
        self.step(Input::Reported { live: state.is_live() });
        if forget && rules::may_forget(&self.slot.record(), self.services.backend.is_declared(&before.name)) {
            self.forget();
        } else if forget {
            tracing::debug!("{}: kept, though its holder asked to forget it", before.name);
        }
    }

    /// Takes the last report of a holder that could not reach us. The file is removed once that is stored.
    fn take_inbox(&mut self) {
        let Services { paths, registry, .. } = &*self.services;
        let Some(FinalReport { mut report, .. }) = inbox::read(paths, self.slot.id()) else { return };
        if self.terminated {
            rules::relabel_as_stopped(&mut report);
        }
        if !rules::is_superseded(&report, &self.slot.record()) {
            tracing::debug!("{}: a report from the inbox says {}", self.slot.name(), report.status.state);
            self.failure = report.failure;
            self.slot.apply(report.status, report.events, report.saved);
        }
        let (stored, file) = (registry.commit(), inbox::file(paths, self.slot.id()));
        spawn_local(async move {
            if stored.await.or_debug("storing a report from the inbox").is_some() {
                trace::remove(&file);
            }
        });
    }

    async fn holder_exited(&mut self) {
        self.take_inbox();
        let record = self.slot.record();
        record.place.as_ref().inspect(|place| trace::remove(place.socket.path()));
        if !record.status.state.is_live() {
            let died = || FaultKind::Failed.because("the session's holder died; see `persist logs`");
            self.failure.get_or_insert_with(died);
            return self.step(Input::GaveUp);
        }
        let rescue = if self.pty.is_some() {
            Rescue::Pty
        } else if self.services.backend.will_restart(&record).await {
            Rescue::Systemd
        } else {
            Rescue::Nothing
        };
        self.step(Input::Crashed(rescue));
    }

    fn start_successor(&mut self) {
        let name = self.slot.name();
        tracing::warn!("{name}: its holder crashed, and another takes over");
        if let Err(fault) = self.services.backend.spawn_direct_holder(&name) {
            tracing::error!("{name}: {fault}");
            self.step(Input::Timer { successor_expected: false });
        }
    }

    fn mark_holder_lost(&mut self) {
        if self.slot.is_live() {
            tracing::warn!("{}: interrupted: its holder is gone", self.slot.name());
            let alive = self.services.heartbeat.last_known_alive();
            self.slot.update(|record| rules::mark_interrupted(&mut record.status, alive));
            self.slot.log(EventKind::Interrupted);
            drop(self.services.registry.commit());
        }
    }

    /// A session that starts at boot has no caller to take its secrets from.
    pub fn store_secrets_for_boot(&self) {
        let Record { name, spec, .. } = self.slot.record();
        let has_unstored = spec.launch.unstored.len() > spec.launch.missing_secrets().count();
        if has_unstored && self.services.backend.is_declared(&name) {
            self.slot.update(|record| record.spec.launch.store_secrets());
        }
    }

    /// Removes the session and its files.
    pub fn forget(&mut self) {
        let (paths, id) = (&self.services.paths, self.slot.id());
        tracing::debug!("{}: removed", self.slot.name());
        let session_files = paths.runtimes().into_iter().map(|runtime| runtime.session_files(id));
        session_files.chain([paths.notes(id), paths.session_log(id)]).for_each(|path| trace::remove(&path));
        inbox::remove(paths, id);
        self.slot.remove();
        self.step(Input::GaveUp);
    }
}
