//! The requests that change sessions. Each returns once its change is made; the caller commits it.

use std::fs;
use std::time::Duration;

use persist_protocol::supervisor::{Change, Prune, Start, Summary};
use persist_protocol::{
    Connection, EventKind, FaultKind, Record, Result, Saved, SessionId, SessionName, Spec, State, Survivors,
    Timestamp, holder, looks_secret,
};
use persist_system::process::{self, Process};
use rustix::process::Signal;
use tokio::sync::OwnedMutexGuard;
use tokio::time::{Instant, sleep, timeout};

use crate::holders::socket_of;
use crate::registry::{Entry, Stage};
use crate::service::Supervisor;

const START_TIMEOUT: Duration = Duration::from_secs(30);
/// Well over the time that a holder gives its program.
const HOLDER_TIMEOUT: Duration = Duration::from_secs(12);
const MAX_SESSIONS: usize = 2000;

impl Supervisor {
    /// Waits for its turn to change the session, and for any start to settle.
    async fn lock(&self, id: SessionId) -> Result<OwnedMutexGuard<()>> {
        let lock = self.registry().get(id)?.lock.clone();
        let turn = lock.lock_owned().await;
        self.settled(id).await.map(|_| turn)
    }

    /// The record, once no start is under way.
    pub async fn settled(&self, id: SessionId) -> Result<Record> {
        let settled = self.until(|| match self.registry().get(id) {
            Ok(entry) => (entry.stage == Stage::Settled).then(|| Ok(entry.record.clone())),
            Err(fault) => Some(Err(fault)),
        });
        let late =
            |_| FaultKind::Failed.because("the session's holder did not start in time; see `persist logs`");
        timeout(START_TIMEOUT, settled).await.map_err(late)?
    }

    /// The record, but not as it is between the two halves of a restart.
    pub async fn find(&self, id: SessionId) -> Result<Record> {
        let record = self.settled(id).await?;
        if record.status.state.is_live() {
            Ok(record)
        } else {
            self.lock(id).await.and_then(|_| self.record(id))
        }
    }

    fn record(&self, id: SessionId) -> Result<Record> {
        Ok(self.registry().get(id)?.record.clone())
    }

    pub async fn create(&self, name: SessionName, spec: Spec, boot: bool, start: Start) -> Result<SessionId> {
        self.launchers.check_limits(self.launchers.current, spec.limits).await?;
        if boot {
            self.launchers.check_boot().await?;
        }
        let record = Record::new(name.clone(), spec);
        let id = record.id;
        let _turn = {
            let mut registry = self.registry();
            registry.require_free(&name, None)?;
            if registry.entries().count() >= MAX_SESSIONS {
                return Err(FaultKind::Busy
                    .because("there are 2000 sessions, which is the limit; run `persist prune`"));
            }
            registry.take_in(record);
            registry.update(id, Some(EventKind::Created), |_| {})?;
            registry.get(id)?.lock.clone().try_lock_owned()
        };
        // Not waited for, but ahead of the holder: one that outlived us must not find its name unknown.
        drop(self.commit());
        let started = self.launch(id, start).await;
        let declared = started.and_then(|()| if boot { self.launchers.declare(&name, true) } else { Ok(()) });
        self.store_secrets_for_boot(id);
        if declared.is_err() {
            _ = self.halt(id, false).await;
            self.forget(id);
        }
        declared.map(|()| id)
    }

    pub async fn start(&self, id: SessionId, start: Start) -> Result<()> {
        let _turn = self.lock(id).await?;
        let record = self.record(id)?;
        if record.status.state.is_live() {
            return Ok(());
        }
        self.launchers.check_limits(self.launchers.current, record.spec.limits).await?;
        self.launch(id, start).await
    }

    pub async fn restart(&self, id: SessionId, start: Start) -> Result<()> {
        let _turn = self.lock(id).await?;
        self.launchers.check_limits(self.launchers.current, self.record(id)?.spec.limits).await?;
        self.halt(id, true).await?;
        self.launch(id, start).await
    }

    /// A session that starts at boot has no caller to take its secrets from.
    pub fn store_secrets_for_boot(&self, id: SessionId) {
        let mut registry = self.registry();
        let Ok(Entry { record: Record { name, spec, .. }, .. }) = registry.get(id) else { return };
        if spec.launch.unstored.len() > spec.launch.missing_secrets().count()
            && self.launchers.is_declared(name)
        {
            _ = registry.update(id, None, |record| record.spec.launch.store_secrets());
        }
    }

    async fn launch(&self, id: SessionId, mut start: Start) -> Result<()> {
        let before = self.record(id)?.for_disk().spec.launch;
        self.registry().update(id, None, |Record { spec, .. }| match start.launch.clone() {
            Some(launch) => spec.launch = *launch,
            None => spec.launch.renew_secrets(std::mem::take(&mut start.secrets)),
        })?;
        self.store_secrets_for_boot(id);
        let stored = self.record(id)?.for_disk().spec.launch.env;
        if before.env.iter().any(|(name, value)| looks_secret(name, value) && stored.get(name) != Some(value))
        {
            self.registry().changes.scrub();
        }
        let name = {
            let mut registry = self.registry();
            let entry = registry.get(id)?;
            (entry.stage, entry.failure) = (Stage::Launching(start), None);
            entry.record.name.clone()
        };
        let outcome = async {
            self.launchers.launch(&name).await?;
            self.settled(id).await
        };
        let outcome = outcome.await.map(drop);
        let mut registry = self.registry();
        // It may be gone already, if it was a shell that its user left at once.
        let Ok(entry) = registry.get(id) else { return Ok(()) };
        entry.stage = Stage::Settled;
        self.changed.notify_waiters();
        outcome.and(entry.failure.take().map_or(Ok(()), Err))
    }

    pub async fn stop(&self, id: SessionId) -> Result<()> {
        let _turn = self.lock(id).await?;
        self.halt(id, false).await
    }

    /// Ends the holder and every process of the session.
    async fn halt(&self, id: SessionId, restarting: bool) -> Result<()> {
        let record = self.record(id)?;
        if record.status.state.is_live() {
            let hurry = self.registry().get(id)?.hurry;
            let told = self.tell(id, &holder::Request::Stop { restarting, hurry }).await;
            // It may have left its report in the inbox, or ended by itself meanwhile.
            let ended =
                self.until(|| (!self.record(id).is_ok_and(|now| now.status.state.is_live())).then_some(()));
            let patience = if told.is_ok() { HOLDER_TIMEOUT } else { Duration::ZERO };
            if timeout(patience, ended).await.is_err() {
                self.force(id).await?;
            }
        }
        self.launchers.retire(&record).await;
        self.sweep(&record).await;
        Ok(())
    }

    /// Ends what the session's runs left behind, and notes what survives that.
    pub async fn sweep(&self, record: &Record) {
        let timeout = |awaited| {
            let mut registry = self.registry();
            let Ok(entry) = registry.get(record.id) else { return Duration::ZERO };
            entry.awaited = awaited;
            record.spec.stop_timeout.min(if entry.hurry { Spec::KILL_TIMEOUT } else { Duration::MAX })
        };
        let survivors = self.launchers.sweep(record, timeout).await;
        _ = self.registry().get(record.id).map(|entry| entry.awaited.clear());
        _ = self.registry().update(record.id, None, |Record { status, .. }| {
            let Survivors { spared, unkillable } = &mut status.survivors;
            [spared, unkillable]
                .into_iter()
                .for_each(|all| all.retain(|one| Process::find(one.pid).is_some()));
            status.survivors.add(survivors);
        });
    }

    /// For a holder that does not answer.
    async fn force(&self, id: SessionId) -> Result<()> {
        let record = self.record(id)?;
        tracing::warn!("{}: its holder does not answer, and is killed", record.name);
        self.registry().get(id)?.link += 1;
        if let Some(pid) =
            Connection::dial(&socket_of(&record)).await.ok().and_then(|holder| holder.peer_pid())
        {
            // Retiring first keeps systemd from taking the kill for a crash.
            _ = timeout(Duration::from_millis(200), self.launchers.retire(&record)).await;
            process::signal(pid, Signal::KILL);
        }
        _ = fs::remove_file(socket_of(&record));
        self.registry().update(id, Some(EventKind::Stopped), |Record { status, .. }| {
            (status.state, status.pid, status.scope, status.exit) = (State::Stopped, None, None, None);
            (status.reason, status.ended) =
                (Some(persist_protocol::HOLDER_KILLED.to_owned()), Some(Timestamp::now()));
        })
    }

    /// Makes a request of the session's holder, if it has one. One that systemd is replacing is waited for.
    async fn tell(&self, id: SessionId, request: &holder::Request) -> Result<()> {
        let deadline = Instant::now() + HOLDER_TIMEOUT;
        let silent = || FaultKind::Busy.because("the session's holder does not answer; see `persist logs`");
        while Instant::now() < deadline {
            let record = self.record(id)?;
            if !record.status.state.is_live() {
                return Ok(());
            }
            let call =
                async { holder::call(&mut Connection::open(&socket_of(&record)).await?, request).await };
            let stopping = matches!(request, holder::Request::Stop { hurry: false, .. });
            let deadline = deadline + if stopping { record.spec.stop_timeout } else { Duration::ZERO };
            match tokio::time::timeout_at(deadline, call).await.map_err(|_| silent())? {
                Err(fault) if fault.kind == FaultKind::Disconnected => sleep(Duration::from_millis(20)).await,
                answer => return answer.map(drop),
            }
        }
        Err(silent())
    }

    pub async fn kill(&self, id: SessionId) -> Result<Record> {
        self.registry().get(id)?.hurry = true;
        let under_way = self.registry().get(id)?.lock.try_lock().is_err();
        if under_way && self.settled(id).await.is_ok() {
            _ = self.tell(id, &holder::Request::Stop { restarting: false, hurry: true }).await;
        }
        let _turn = self.lock(id).await?;
        let before = self.record(id)?;
        self.remove(&before).await
    }

    async fn remove(&self, record: &Record) -> Result<Record> {
        // First, so that whatever happens next it does not come back at boot.
        self.launchers.declare(&record.name, false)?;
        record.instance().map_or(Ok(()), |instance| self.launchers.declare(instance, false))?;
        self.halt(record.id, false).await?;
        Ok(self.forget(record.id).unwrap_or_else(|| record.clone()))
    }

    pub fn forget(&self, id: SessionId) -> Option<Record> {
        _ = fs::remove_file(self.inbox_file(id));
        _ = fs::remove_dir_all(self.paths.notes(id));
        self.paths.runtimes().iter().for_each(|runtime| _ = fs::remove_dir_all(runtime.session_files(id)));
        self.registry().forget(id)
    }

    pub async fn rename(&self, id: SessionId, to: SessionName) -> Result<()> {
        let _turn = self.lock(id).await?;
        let Record { name: from, mut spec, .. } = self.record(id)?;
        if from == to {
            return Ok(());
        }
        self.registry().require_free(&to, Some(id))?;
        spec.auto_named = false;
        // The holder uses the name only in messages, so the rename stands even if it does not hear of it.
        _ = self.tell(id, &holder::Request::Update { name: to.clone(), spec: Box::new(spec) }).await;
        // Again, for another session may have taken it meanwhile.
        self.registry().require_free(&to, Some(id))?;
        if self.launchers.is_declared(&from) {
            self.launchers.declare(&to, true)?;
            self.launchers.declare(&from, false)?;
        }
        self.registry().update(id, Some(EventKind::Renamed { from }), |record| {
            (record.name, record.spec.auto_named) = (to.clone(), false);
            if let Some(place) = record.place.as_mut().filter(|_| !record.status.state.is_live()) {
                place.instance = to.clone();
            }
        })
    }

    pub async fn set(&self, id: SessionId, change: Change) -> Result<()> {
        let _turn = self.lock(id).await?;
        let Record { name, mut spec, place, status, .. } = self.record(id)?;
        let before = spec.clone();
        change.apply(&mut spec);
        if spec.limits != before.limits {
            let running = place.filter(|_| status.state.is_live()).map(|place| place.launcher);
            self.launchers.check_limits(running.unwrap_or(self.launchers.current), spec.limits).await?;
        }
        if change.boot == Some(true) {
            self.launchers.check_boot().await?;
        }
        if spec != before {
            self.tell(id, &holder::Request::Update { name: name.clone(), spec: Box::new(spec.clone()) })
                .await?;
        }
        self.registry().update(id, Some(EventKind::Changed), |record| record.spec = spec)?;
        change.boot.map_or(Ok(()), |boot| self.launchers.declare(&name, boot))?;
        self.store_secrets_for_boot(id);
        Ok(())
    }

    pub async fn clear(&self, id: SessionId) -> Result<()> {
        let _turn = self.lock(id).await?;
        self.tell(id, &holder::Request::Clear).await?;
        // A holder that was kept waiting may have left a copy of its last report.
        _ = fs::remove_file(self.inbox_file(id));
        // A holder has sent what replaces the old text, unless the disk is full.
        if !self.record(id)?.status.state.is_live() || self.store_fault().is_some() {
            let kept = self.text(id).await?.unwrap_or_default().without_text();
            let mut registry = self.registry();
            registry.get(id)?.in_memory = None;
            registry.changes.checkpoint(id, Saved { full: true, ..kept });
        }
        let mut registry = self.registry();
        registry.changes.scrub();
        registry.update(id, Some(EventKind::Cleared), |record| record.status.title = None)
    }

    /// Returns what was, or with `dry_run` would be, removed.
    pub async fn prune(&self, rules: Prune) -> Result<Vec<Summary>> {
        let mut pruned = Vec::new();
        for candidate in
            self.summaries(false).await.0.into_iter().filter(|summary| is_prunable(summary, rules))
        {
            let id = candidate.record.id;
            let Ok(_turn) = self.lock(id).await else { continue };
            // Somebody may have started it, or attached, since the list was made.
            let Some(summary) = self.describe(id, false).await.ok().filter(|now| is_prunable(now, rules))
            else {
                continue;
            };
            if !rules.dry_run {
                // Not a sweep: what an ended session left under nohup was meant to live on.
                self.tell(id, &holder::Request::Stop { restarting: false, hurry: true }).await?;
                self.forget(id);
            }
            pruned.push(summary);
        }
        Ok(pruned)
    }
}

fn is_prunable(Summary { record, live, boot, .. }: &Summary, rules: Prune) -> bool {
    let idle_tab =
        |live: &holder::Live| live.clients.is_empty() && !live.busy && live.active_command.is_none();
    let finished = match record.status.state {
        State::Exited | State::Stopped => true,
        State::Interrupted => rules.interrupted,
        State::Running => record.spec.auto_named && live.as_ref().is_some_and(idle_tab),
        State::Restarting => false,
    };
    let last = record.status.ended.unwrap_or_default().max(record.status.last_activity);
    let chosen = rules.only.is_none_or(|id| id == record.id) && last.elapsed() >= rules.older_than;
    chosen && finished && !boot && !record.spec.is_declared()
}
