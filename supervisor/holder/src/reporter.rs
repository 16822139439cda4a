//! The holder's side of the supervisor: claiming the session, reporting, and coping when it is away.

use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use persist_protocol::holder::{LastWords, RaisedEvent, Receipt, Report};
use persist_protocol::supervisor::{self, Assignment, Request, Response};
use persist_protocol::{
    Connection, EventKind, Fault, FaultKind, Launcher, Paths, Result, Saved, SessionName, Timestamp, frame,
    private_dir, write_private,
};
use persist_system::daemon;
use sd_notify::NotifyState;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};

use crate::session::{Holder, Session, Stop};

/// Events kept while the supervisor is away.
const MAX_EVENTS: usize = 4096;

/// What the supervisor has not yet confirmed.
#[derive(Debug, Default)]
pub struct Unreported {
    events: VecDeque<RaisedEvent>,
    last_event: u64,
    asked: u64,
    received: u64,
    end_received: bool,
    /// Something has happened since the last tick.
    pub active: bool,
    pub checkpoint_due: bool,
    /// The store may lack an earlier checkpoint, so changes alone would leave holes.
    pub full_due: bool,
    /// The disk is full or failing. The supervisor links anew when that is over.
    store_down: bool,
    /// There is no supervisor, and none can be started.
    pub unreachable: bool,
    pub failure: Option<Fault>,
    pub forget: bool,
}

impl Unreported {
    pub fn after(last_event: u64) -> Self {
        Self { last_event, ..Self::default() }
    }

    pub fn push(&mut self, what: EventKind) {
        if self.events.len() >= MAX_EVENTS {
            self.events.pop_front();
            self.events[0].what = EventKind::Resync;
        }
        self.last_event += 1;
        self.events.push_back(RaisedEvent { number: self.last_event, time: Timestamp::now(), what });
    }

    pub fn ticket(&mut self) -> u64 {
        self.asked += 1;
        self.asked
    }

    pub fn is_received(&self, ticket: u64) -> bool {
        self.received >= ticket
    }
}

impl Session {
    fn next_report(&mut self) -> Report {
        let saved = std::mem::take(&mut self.unreported.checkpoint_due).then(|| self.checkpoint()).flatten();
        let Unreported { events, failure, forget, .. } = &self.unreported;
        let (status, events) = (self.record.status.clone(), events.iter().cloned().collect());
        Report { status, events, saved, failure: failure.clone(), forget: *forget, ..Report::default() }
    }

    fn checkpoint(&mut self) -> Option<Saved> {
        // What cannot go to disk still goes to the supervisor's memory at the end, so that it can be read.
        let is_live = self.record.status.state.is_live();
        if self.unreported.forget || (self.unreported.store_down && is_live) {
            return None;
        }
        let full = std::mem::take(&mut self.unreported.full_due) || !is_live;
        let (first_command, commands) = self.commands.checkpoint(full);
        let saved = if is_live && !self.record.spec.history.on_disk {
            Saved { first_command, commands, ..Saved::default() }.without_text()
        } else {
            Saved { first_command, commands, ..persist_transcript::checkpoint(&mut self.terminal, full) }
        };
        (!saved.screen.is_empty() || !saved.commands.is_empty()).then_some(saved)
    }

    /// Whether the session has ended, and a supervisor has confirmed that it knows.
    pub fn has_reported_end(&self) -> bool {
        self.unreported.end_received
    }

    /// A new supervisor has linked to us.
    pub fn relink(&mut self, history_lost: bool) {
        self.unreported.full_due |= history_lost || std::mem::take(&mut self.unreported.store_down);
        self.save();
    }
}

/// Asks the supervisor what to hold. With a shell's life at stake (`patient`), no answer is final.
pub async fn claim(
    paths: &Paths,
    instance: SessionName,
    launcher: Launcher,
    patient: bool,
) -> Result<(Connection, Assignment)> {
    let request = Request::Claim { instance, launcher };
    let attempt = async || {
        let absent = || FaultKind::Disconnected.because("there is no supervisor; run `persist setup`");
        let mut link = daemon::find_supervisor(paths).await?.ok_or_else(absent)?;
        match supervisor::call(&mut link, &request).await? {
            Response::Assigned(assignment) => Ok((link, *assignment)),
            other => Err(other.unexpected()),
        }
    };
    let start = Instant::now();
    loop {
        match attempt().await {
            Err(fault)
                if patient || (fault.kind == FaultKind::Disconnected && start.elapsed().as_secs() < 10) =>
            {
                _ = sd_notify::notify(&[
                    NotifyState::ExtendTimeoutUsec(60_000_000),
                    NotifyState::Status(&fault.message),
                ]);
                sleep((start.elapsed() / 2).clamp(Duration::from_millis(20), Duration::from_secs(10))).await;
            }
            outcome => return outcome,
        }
    }
}

/// Sends each report that is asked for, over the newest of `links`.
pub async fn run(holder: Rc<Holder>, first: Connection, mut links: mpsc::Receiver<Connection>) {
    let mut link = Some(first);
    loop {
        let work = async {
            match &mut link {
                Some(link) => report_over(&holder, link).await,
                None => call_supervisor(&holder).await,
            }
        };
        link = tokio::select! {
            () = work => None,
            newer = links.recv() => newer,
        };
    }
}

async fn due(holder: &Holder) -> u64 {
    loop {
        let (asked, received) = {
            let session = holder.session();
            (session.unreported.asked, session.unreported.received)
        };
        if asked > received {
            return asked;
        }
        holder.wake.reporter.notified().await;
    }
}

/// Returns when the link breaks.
async fn report_over(holder: &Holder, link: &mut Connection) {
    loop {
        let ticket = due(holder).await;
        let report = holder.session().next_report();
        let mut in_flight = InFlight { holder, has_checkpoint: report.saved.is_some() };
        let receipt = async {
            link.send(&report).await?;
            link.receive().await
        };
        let Ok(Receipt { stored }) = receipt.await else { return };
        in_flight.has_checkpoint = false;
        let unreported = &mut holder.session().unreported;
        let covered = report.events.last().map_or(0, |event| event.number);
        unreported.events.retain(|event| event.number > covered);
        unreported.store_down |= !stored;
        unreported.received = ticket;
        unreported.end_received = !report.status.state.is_live();
        holder.wake.changed.notify_waiters();
    }
}

/// A checkpoint that got no receipt may or may not have been stored, so the next link gets a full one.
struct InFlight<'a> {
    holder: &'a Holder,
    has_checkpoint: bool,
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        if self.has_checkpoint {
            let unreported = &mut self.holder.session().unreported;
            (unreported.checkpoint_due, unreported.full_due) = (true, true);
        }
    }
}

/// Sees to it that a supervisor runs and knows of us, once there is something to report. It then links to us.
async fn call_supervisor(holder: &Holder) {
    due(holder).await;
    let mut pause = Duration::from_millis(100);
    loop {
        let (signalled, socket) = {
            let session = holder.session();
            (
                session.stop == Some(Stop::Signalled),
                session.record.place.as_ref().map(|place| place.socket.clone()),
            )
        };
        // Nothing can start during a shutdown, and nothing should if our runtime folder has been removed.
        if let Some(socket) = socket.filter(|socket| !signalled && socket.path().exists()) {
            let found = match holder.launcher {
                Launcher::Systemd => daemon::find_supervisor(&holder.paths).await,
                Launcher::Direct => daemon::supervisor(&holder.paths).await.map(Some),
            };
            if let Ok(Some(mut connection)) = found {
                _ = supervisor::call(&mut connection, &Request::Relink { socket }).await;
            }
        } else {
            holder.session().unreported.unreachable = true;
            holder.wake.changed.notify_waiters();
        }
        sleep(pause).await;
        pause = Duration::from_secs(60).min(pause * 2);
    }
}

/// Leaves the last report in a file, for the next supervisor to take in.
pub fn leave_in_inbox(holder: &Holder) {
    let mut session = holder.session();
    session.save();
    let mut report = session.next_report();
    if !session.record.spec.history.on_disk {
        report.saved = report.saved.as_ref().map(Saved::without_text);
    }
    let record = session.record.for_disk();
    report.status = record.status.clone();
    let words = frame::to_bytes(&LastWords { record, report });
    let inbox = holder.paths.inbox();
    let doing =
        |error: &dyn std::fmt::Display| tracing::error!("{}: cannot save: {error}", session.record.name);
    if holder.paths.state().exists() && private_dir(&inbox).inspect_err(|fault| doing(fault)).is_ok() {
        _ = write_private(&inbox.join(session.record.id.to_string()), &words)
            .inspect_err(|error| doing(error));
    }
}
