//! A session's task: its mailbox, and the commands that change it. The caller commits what a command has changed.

use std::collections::VecDeque;
use std::future::pending;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use persist_model::holder::Request;
use persist_model::supervisor::{Change, Prune, Start, Summary, Tab, Wanted};
use persist_model::{EventKind, Record, Result, SessionName, Spec, Survivors, Timestamp, looks_secret};
use persist_system::process::Process;
use rustix::process::Signal;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::message::{Command, Mailbox, Message, Outcome};
use super::rules;
use super::tracker::{Event, Tracker};
use crate::holder::{CallError, HolderProcess};
use crate::registry::{Entry, START_TIMEOUT, Slot, late_start, removed};
use crate::services::Services;
use crate::summaries::{self, Facts};
use crate::trace::{self, OrDebug};
use crate::{inbox, logs};

/// How long a holder may take to answer, besides the time that it gives its program to stop.
const HOLDER_TIMEOUT: Duration = Duration::from_secs(12);
/// How many holders in a row may crash during one stop before the next is killed.
const STOP_ATTEMPTS: usize = 3;
const CALL_RETRY: Duration = Duration::from_millis(20);

/// Returns the session's mailbox, and the task to run, which ends when the session is removed.
pub fn start(services: Rc<Services>, slot: Slot) -> (Mailbox, impl Future<Output = ()>) {
    let (slot, (sender, mailbox)) = (Rc::new(slot), Mailbox::new());
    let tracker = Tracker::new(services.clone(), slot.clone());
    let owner = Owner { services, slot, tracker, mailbox, commands: VecDeque::new() };
    (sender, owner.run())
}

struct Owner {
    services: Rc<Services>,
    slot: Rc<Slot>,
    tracker: Tracker,
    mailbox: mpsc::UnboundedReceiver<Message>,
    commands: VecDeque<(Box<Command>, oneshot::Sender<Outcome>)>,
}

enum Input {
    Message(Message),
    Tracker(Event),
}

impl Owner {
    /// The futures are boxed so that the task of an idle session stays small.
    async fn run(mut self) {
        while !self.slot.is_removed() {
            if self.tracker.take_needs_sweep() {
                // `systemctl stop` also ends what earlier runs left.
                let _busy = self.services.busy.token();
                Box::pin(self.sweep()).await;
            } else if let Some((command, reply)) = self.commands.pop_front() {
                let name = command.name();
                tracing::debug!("{}: {name} begins", self.slot.name());
                self.slot.publish(|progress| progress.changing = true);
                let outcome = Box::pin(self.execute(*command)).await;
                self.slot.publish(|progress| progress.changing = !self.commands.is_empty());
                self.tracker.publish();
                let failure = outcome.as_ref().err().map(|fault| fault.kind);
                tracing::debug!("{}: {name} ends, with failure {failure:?}", self.slot.name());
                if reply.send(outcome).is_err() {
                    tracing::debug!("{}: nobody waited for {name}", self.slot.name());
                }
            } else {
                Box::pin(self.tracker.answer_claims(true)).await;
                let input = self.next().await;
                Box::pin(self.handle(input)).await;
            }
        }
    }

    /// Safe to cancel.
    async fn next(&mut self) -> Input {
        tokio::select! {
            // A command must see the reports that came before it.
            biased;
            event = self.tracker.next() => Input::Tracker(event),
            Some(message) = self.mailbox.recv() => Input::Message(message),
        }
    }

    async fn handle(&mut self, input: Input) {
        match input {
            Input::Tracker(event) => self.tracker.handle(event).await,
            Input::Message(Message::Claim(claim)) => self.tracker.queue_claim(claim),
            Input::Message(Message::Found(holder)) => self.tracker.found(holder),
            Input::Message(Message::Command(command, reply)) => {
                if matches!(*command, Command::Kill) {
                    self.tracker.set_doomed(true);
                }
                self.commands.push_back((command, reply));
            }
        }
    }

    /// Waits for `work`, and meanwhile follows the holder and reads the mailbox. `None` if `done` came true first.
    /// Every wait of a command goes through here.
    async fn serve<T>(
        &mut self,
        work: impl Future<Output = T>,
        done: impl Fn(&Tracker) -> bool,
    ) -> Option<T> {
        let mut work = pin!(work);
        loop {
            self.tracker.answer_claims(false).await;
            if done(&self.tracker) {
                return None;
            }
            tokio::select! {
                output = &mut work => return Some(output),
                input = self.next() => self.handle(input).await,
            }
        }
    }

    async fn wait_for<T>(&mut self, work: impl Future<Output = T>) -> T {
        self.serve(work, |_| false).await.expect("only the work ends this wait")
    }

    /// Returns whether `done` came true before `limit` resolved.
    async fn wait_until(&mut self, limit: impl Future<Output = ()>, done: impl Fn(&Tracker) -> bool) -> bool {
        self.serve(limit, done).await.is_none()
    }

    async fn wait_for_start(&mut self) -> Result<()> {
        let started = self.wait_until(sleep(START_TIMEOUT), |tracker| !tracker.is_starting()).await;
        started.then_some(()).ok_or_else(late_start)
    }

    async fn execute(&mut self, command: Command) -> Outcome {
        // A stop must work on a holder that never finishes starting.
        if !matches!(command, Command::Stop | Command::Kill) {
            self.wait_for_start().await?;
        }
        if self.slot.is_removed() {
            return Err(removed());
        }
        match command {
            Command::Resume(holder) => self.resume(holder).await,
            Command::Create { boot, start } => self.create(boot, start).await?,
            Command::Start(_) if !self.tracker.is_vacant() => {}
            Command::Start(start) => {
                self.check_limits().await?;
                self.launch(start).await?;
            }
            Command::Restart(start) => {
                self.check_limits().await?;
                self.stop(true).await;
                self.launch(start).await?;
            }
            Command::Stop => self.stop(false).await,
            Command::Kill => return self.kill().await.map(Some),
            Command::Rename(to) => self.rename(to).await?,
            Command::Set(change) => self.set(change).await?,
            Command::Clear => self.clear().await?,
            Command::Prune(rules) => return self.prune(rules).await,
            Command::AssignTab(tab) => self.assign_tab(tab).await,
        }
        Ok(None)
    }

    async fn resume(&mut self, holder: Option<HolderProcess>) {
        self.tracker.resume(holder).await;
        // Claims wait meanwhile, so no holder writes to the log.
        if self.tracker.is_vacant()
            && let Err(fault) = logs::migrate(&self.services, &self.slot).await
        {
            tracing::warn!("{}: its history stays in the store for now: {fault}", self.slot.name());
        }
    }

    async fn check_limits(&mut self) -> Result<()> {
        let backend = &self.services.clone().backend;
        self.wait_for(backend.check_limits(backend.launcher(), self.slot.record().spec.limits)).await
    }

    async fn create(&mut self, boot: bool, start: Start) -> Result<()> {
        let mut outcome = self.launch(start).await;
        if boot && outcome.is_ok() {
            outcome = self.services.backend.declare(&self.slot.name(), true);
            self.tracker.store_secrets_for_boot();
        }
        if outcome.is_err() {
            self.stop(false).await;
            self.tracker.forget();
        }
        outcome
    }

    async fn launch(&mut self, mut start: Start) -> Result<()> {
        if self.tracker.is_doomed() || self.slot.is_removed() {
            return Err(removed());
        }
        // A running holder that we did not know of may have been found while the command waited.
        if !self.tracker.is_vacant() {
            return self.wait_for_start().await;
        }
        let before = self.slot.record().for_disk().spec.launch.env;
        self.slot.update(|Record { spec, .. }| match start.launch.clone() {
            Some(launch) => spec.launch = *launch,
            None => spec.launch.renew_secrets(std::mem::take(&mut start.secrets)),
        });
        self.tracker.store_secrets_for_boot();
        let stored = self.slot.record().for_disk().spec.launch.env;
        if before.iter().any(|(name, value)| looks_secret(name, value) && stored.get(name) != Some(value)) {
            self.slot.scrub();
        }
        // Queue the commit before starting the holder, so that the next supervisor knows the session if we crash.
        drop(self.services.registry.commit_if_changed());
        self.tracker.expect_holder(start);
        let (services, name) = (self.services.clone(), self.slot.name());
        let mut outcome = self.wait_for(services.backend.launch(&name)).await;
        if outcome.is_ok() {
            outcome = self.wait_for_start().await;
        }
        outcome.and(self.tracker.finish_launch())
    }

    /// Ends the holder and every process of the session.
    async fn stop(&mut self, restarting: bool) {
        for _ in 0..STOP_ATTEMPTS {
            if self.tracker.is_vacant() || !self.stop_holder(restarting).await {
                break;
            }
        }
        if !self.tracker.is_vacant() {
            self.kill_holder().await;
        }
        let (services, record) = (self.services.clone(), self.slot.record());
        self.wait_for(services.backend.stop_unit(&record)).await;
        self.sweep().await;
    }

    /// Returns whether the holder has gone. If it crashed, it may have a successor.
    async fn stop_holder(&mut self, restarting: bool) -> bool {
        let can_be_asked = |tracker: &Tracker| tracker.is_vacant() || tracker.started_holder().is_some();
        self.wait_until(sleep(HOLDER_TIMEOUT), can_be_asked).await;
        let Some(holder) = self.tracker.started_holder().cloned() else { return self.tracker.is_vacant() };
        let (hurry, allowed) =
            (self.tracker.watch_doom(), self.slot.record().spec.stop_timeout + HOLDER_TIMEOUT);
        let has_gone = |tracker: &Tracker| tracker.holder() != Some(&holder);
        match self.wait_for(ask_to_stop(&holder, restarting, allowed, hurry.clone())).await {
            // Its last report may still be on the link, or in the inbox.
            Ok(()) => self.wait_until(sleep(HOLDER_TIMEOUT), has_gone).await,
            // A holder that hangs up and lives on is asked again.
            Err(CallError::Disconnected) => {
                self.wait_until(sleep(Duration::from_secs(1)), has_gone).await;
                true
            }
            Err(CallError::NoSocket) => {
                self.tracker.terminate();
                let hurried = async {
                    hurried(hurry).await;
                    sleep(Spec::KILL_TIMEOUT).await;
                };
                self.wait_until(async { timeout(allowed, hurried).await.unwrap_or(()) }, has_gone).await
            }
            Err(CallError::Failed(fault)) => {
                tracing::debug!("{}: asking its holder to stop: {fault}", self.slot.name());
                false
            }
        }
    }

    async fn kill_holder(&mut self) {
        let (services, record) = (self.services.clone(), self.slot.record());
        tracing::warn!("{}: its holder does not answer, and is killed", record.name);
        if let Some(holder) = self.tracker.abandon() {
            // Stopping the unit first keeps systemd from taking the kill for a crash.
            timeout(Duration::from_millis(200), services.backend.stop_unit(&record))
                .await
                .or_debug("stopping a unit");
            holder.signal(Signal::KILL);
            trace::remove(holder.socket());
        }
        // A holder can freeze after it has reported the session's end, and that exit status stands.
        if self.slot.is_live() {
            self.slot.update(|record| rules::mark_stopped(&mut record.status, Timestamp::now()));
            self.slot.log(EventKind::Stopped);
        }
    }

    /// Ends what the session's runs left behind, and notes what survives that.
    async fn sweep(&mut self) {
        self.tracker.take_needs_sweep();
        let (services, slot, hurry) = (self.services.clone(), self.slot.clone(), self.tracker.watch_doom());
        let record = slot.record();
        let allowed = |awaited| {
            slot.publish(|progress| progress.awaited = awaited);
            record.spec.stop_timeout.min(if *hurry.borrow() { Spec::KILL_TIMEOUT } else { Duration::MAX })
        };
        let others = services.registry.select(|Entry { record: other, progress, .. }| {
            let is_followed = other.id != record.id && progress.facts.is_some();
            Some([other.status.pid?, other.place.as_ref()?.holder_pid]).filter(|_| is_followed)
        });
        let others = others.into_iter().flatten().collect();
        let survivors = self.wait_for(services.backend.sweep(&record, &others, allowed)).await;
        slot.publish(|progress| progress.awaited.clear());
        slot.update(|Record { status, .. }| {
            let Survivors { spared, unkillable } = &mut status.survivors;
            for known in [spared, unkillable] {
                known.retain(|survivor| Process::find(survivor.pid).is_some());
            }
            status.survivors.add(survivors);
        });
    }

    async fn kill(&mut self) -> Result<Summary> {
        self.tracker.set_doomed(true);
        let record = self.slot.record();
        // This comes first, so that whatever happens next the session does not come back at boot.
        let mut names = [&record.name].into_iter().chain(record.instance());
        if let Err(fault) = names.try_for_each(|name| self.services.backend.declare(name, false)) {
            self.tracker.set_doomed(false);
            return Err(fault);
        }
        self.stop(false).await;
        // A large log takes a while to delete, and other sessions need not wait for that.
        let removed = logs::remove(&self.services.paths, record.id).await;
        self.tracker.forget();
        removed?;
        Ok(summaries::plain(&self.services, self.slot.entry()))
    }

    /// Makes a request of the session's holder, if it has one. One that is being replaced is waited for.
    async fn call_holder(&mut self, request: &Request) -> Result<()> {
        let deadline = Instant::now() + HOLDER_TIMEOUT;
        while !self.tracker.is_vacant() && Instant::now() < deadline {
            if let Some(holder) = self.tracker.started_holder().cloned() {
                match self.wait_for(timeout_at(deadline, holder.call(request))).await {
                    Ok(Err(CallError::Disconnected)) | Err(_) => {}
                    Ok(answer) => return Ok(answer.map(drop)?),
                }
            }
            self.wait_for(sleep(CALL_RETRY)).await;
        }
        if self.tracker.is_vacant() { Ok(()) } else { Err(CallError::timed_out().into()) }
    }

    async fn update_holder(&mut self, name: &SessionName, spec: &Spec) -> Result<()> {
        self.call_holder(&Request::Update { name: name.clone(), spec: Box::new(spec.clone()) }).await
    }

    async fn rename(&mut self, to: SessionName) -> Result<()> {
        let Services { registry, backend, .. } = &*self.services.clone();
        let Record { id, name: from, mut spec, .. } = self.slot.record();
        if from == to {
            return Ok(());
        }
        registry.require_free(&to, Some(id))?;
        spec.auto_named = false;
        // The holder uses the name only in messages, so the rename stands even if it does not hear of it.
        self.update_holder(&to, &spec).await.or_debug(format_args!("{from}: telling its holder of a rename"));
        // Another session may have taken the name meanwhile.
        registry.require_free(&to, Some(id))?;
        if backend.is_declared(&from) {
            backend.declare(&to, true)?;
            backend.declare(&from, false)?;
        }
        self.slot.update(|record| {
            (record.name, record.spec.auto_named) = (to.clone(), false);
            if let Some(place) = record.place.as_mut().filter(|_| !record.status.state.is_live()) {
                place.instance = to;
            }
        });
        self.slot.log(EventKind::Renamed { from });
        Ok(())
    }

    async fn set(&mut self, change: Change) -> Result<()> {
        let backend = &self.services.clone().backend;
        let Record { name, spec: before, place, status, .. } = self.slot.record();
        let mut spec = before.clone();
        change.apply(&mut spec);
        if spec.limits != before.limits {
            let running = place.filter(|_| status.state.is_live()).map(|place| place.launcher);
            self.wait_for(backend.check_limits(running.unwrap_or(backend.launcher()), spec.limits)).await?;
        }
        if change.boot == Some(true) {
            self.wait_for(backend.check_boot()).await?;
        }
        if spec != before {
            self.update_holder(&name, &spec).await?;
        }
        self.slot.update(|record| change.apply(&mut record.spec));
        self.slot.log(EventKind::Changed);
        if self.tracker.is_vacant() && spec.history.log_size < before.history.log_size {
            logs::trim(&self.services.paths, self.slot.id(), spec.history.log_size).await?;
        }
        change.boot.map_or(Ok(()), |boot| backend.declare(&name, boot))?;
        self.tracker.store_secrets_for_boot();
        Ok(())
    }

    async fn assign_tab(&mut self, tab: Tab) {
        let before = self.slot.record().spec;
        self.slot.update(|Record { spec, .. }| {
            spec.tab = tab.identity;
            // A program's terminal that the editor revives is still the program's.
            spec.tags
                .retain(|key, value| key != Tab::TAG || (value == Tab::PROGRAM && tab.wanted == Wanted::Any));
        });
        let Record { name, spec, .. } = self.slot.record();
        if spec != before {
            // The holder's copy matters only if the store is lost.
            self.update_holder(&name, &spec)
                .await
                .or_debug(format_args!("{name}: telling its holder of a tab"));
        }
    }

    async fn clear(&mut self) -> Result<()> {
        let Services { paths, registry, .. } = &*self.services.clone();
        self.call_holder(&Request::Clear).await?;
        // A holder whose last receipt came late may have left a copy of its last report in the inbox.
        inbox::remove(paths, self.slot.id());
        if self.tracker.is_vacant() {
            logs::remove(paths, self.slot.id()).await?;
        }
        // A running holder has already sent an empty checkpoint, unless the disk is full.
        if !self.slot.is_live() || registry.store_fault().is_some() {
            let saved = registry.text(self.slot.id()).await?;
            self.slot.replace_text(saved.unwrap_or_default().without_text());
        }
        self.slot.scrub();
        self.slot.update(|record| record.status.forget_text());
        self.slot.log(EventKind::Cleared);
        Ok(())
    }

    async fn prune(&mut self, rules: Prune) -> Outcome {
        let (services, id) = (self.services.clone(), self.slot.id());
        let summary =
            self.wait_for(summaries::describe(&services, id, Facts::Asked { usage: false })).await?;
        if !rules::is_prunable(&summary, rules, Timestamp::now()) {
            return Ok(None);
        }
        if !rules.dry_run {
            // There is no sweep: what an ended session left under nohup was meant to live on.
            self.call_holder(&Request::Stop { restarting: false, hurry: true }).await?;
            self.tracker.forget();
        }
        Ok(Some(summary))
    }
}

/// Resolves once a `kill` is waiting.
async fn hurried(mut hurry: watch::Receiver<bool>) {
    if hurry.wait_for(|&hurry| hurry).await.is_err() {
        pending().await
    }
}

/// Returns when the holder has ended its program. A `kill` makes it ask again, in a hurry.
async fn ask_to_stop(
    holder: &HolderProcess,
    restarting: bool,
    allowed: Duration,
    hurry: watch::Receiver<bool>,
) -> Result<(), CallError> {
    let ask = async |restarting, hurry, limit| {
        let request = Request::Stop { restarting, hurry };
        timeout(limit, holder.call(&request)).await.map_err(|_| CallError::timed_out())?.map(drop)
    };
    tokio::select! {
        biased;
        () = hurried(hurry) => ask(false, true, HOLDER_TIMEOUT).await,
        answer = ask(restarting, false, allowed) => answer,
    }
}
