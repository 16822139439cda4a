//! The supervisor's side of its holders: assigning them, taking their reports, and finding or losing them.

use std::fs;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::join_all;
use persist_protocol::holder::{self, LastWords, Receipt, Report};
use persist_protocol::supervisor::{Assignment, Cause, Response, Start};
use persist_protocol::{
    Config, Connection, EventKind, FaultKind, Launcher, Place, Record, Result, SessionId, SessionName, Spec,
    State, frame,
};
use persist_system::inherit;
use tokio::task::spawn_local;
use tokio::time::{sleep, timeout};

use crate::registry::Stage;
use crate::service::Supervisor;

/// How long systemd gets to replace a holder that crashed.
const COMEBACK: Duration = Duration::from_secs(8);

impl Supervisor {
    /// Gives a new holder its session, and from then on takes its reports.
    pub async fn claim(self: &Rc<Self>, mut link: Connection, instance: SessionName, launcher: Launcher) {
        let pid = link.peer_pid().unwrap_or(0);
        match self.assign(instance, launcher, pid).await {
            Ok(assignment) => {
                let id = assignment.record.id;
                _ = link.send(&Response::Assigned(Box::new(assignment))).await;
                spawn_local(self.clone().attend(id, Some(link)));
            }
            Err(fault) => _ = link.send(&Response::Fault { fault }).await,
        }
    }

    async fn assign(&self, instance: SessionName, launcher: Launcher, holder_pid: u32) -> Result<Assignment> {
        let known = self.registry().owner_of(&instance).map(|record| record.id);
        let id = match known {
            Some(id) => id,
            None => self.create_login_shell(&instance, launcher)?,
        };
        // After `systemctl restart`, the sweep for the stop must not take the new run.
        self.until(|| (!self.sweeping.borrow().contains(&id)).then_some(())).await;
        let record = self.registry().get(id)?.record.clone();
        if record.status.state.is_live() && !is_gone(&record).await {
            return Err(FaultKind::Exists.because(format!("session '{}' is already running", record.name)));
        }
        self.take_inbox(id);
        let crashed = self.registry().get(id)?.record.status.state.is_live() && may_come_back(&record);
        let stage = std::mem::replace(&mut self.registry().get(id)?.stage, Stage::Claimed);
        let (cause, start) = match stage {
            _ if crashed => (Cause::Recovery, Start::default()),
            Stage::Launching(start) => (Cause::Requested, start),
            _ if self.launchers.is_declared(&record.name) => (Cause::Boot, Start::default()),
            _ => (Cause::Requested, Start::default()),
        };
        self.registry().get(id)?.link += 1;
        // Starting without the history would overwrite it. With a shell's life at stake, that is the lesser loss.
        let saved = match self.text(id).await {
            Err(fault) if !crashed => {
                self.settle(id, Some(fault.clone()));
                return Err(fault);
            }
            saved => saved.unwrap_or_default(),
        };
        remove_socket(&record);
        let socket = self.paths.runtime(launcher).holder_socket(id, holder_pid).into();
        let mut registry = self.registry();
        registry.update(id, None, |record| {
            record.place = Some(Place { launcher, instance, socket, holder_pid })
        })?;
        Ok(Assignment { record: registry.get(id)?.record.clone(), saved, cause, start, pty: false })
    }

    /// What `systemctl start` of an unknown name gives.
    fn create_login_shell(&self, name: &SessionName, launcher: Launcher) -> Result<SessionId> {
        // Only a definite "no such session" will do: a store that could not be read may well have it.
        if let Some(fault) = &self.unread {
            return Err(fault.clone());
        }
        if launcher == Launcher::Direct {
            return Err(FaultKind::NotFound.because(format!("there is no session '{name}'")));
        }
        let mut launch = inherit::capture(Vec::new(), &self.paths.home);
        launch.command.push("-l".into());
        launch.umask = self.umask;
        inherit::usual_open_files(&mut launch);
        let history = Config::load(&self.paths)?.history();
        let record = Record::new(name.clone(), Spec::new(launch, history));
        let (id, mut registry) = (record.id, self.registry());
        registry.take_in(record);
        registry.update(id, Some(EventKind::Created), |_| {}).map(|()| id)
    }

    /// Ends a start, well or badly, for whoever waits on it.
    fn settle(&self, id: SessionId, failure: Option<persist_protocol::Fault>) {
        if let Ok(entry) = self.registry().get(id) {
            (entry.stage, entry.failure) = (Stage::Settled, failure.or(entry.failure.take()));
        }
        self.changed.notify_waiters();
    }

    /// Takes a holder's reports for as long as it lives, linking again if need be.
    async fn attend(self: Rc<Self>, id: SessionId, mut link: Option<Connection>) -> Result<()> {
        let number = self.registry().get(id)?.link;
        let is_current = || self.registry().get(id).is_ok_and(|entry| entry.link == number);
        loop {
            if let Some(mut link) = link.take() {
                while let Ok(report) = link.receive::<Report>().await {
                    let ended = !report.status.state.is_live();
                    let stored = is_current() && self.take_report(id, report).await;
                    _ = link.send(&Receipt { stored }).await;
                    if ended {
                        return Ok(());
                    }
                }
            }
            let record = self.registry().get(id)?.record.clone();
            if !is_current() {
                return Ok(());
            }
            if is_gone(&record).await {
                if record.status.state.is_live() && may_come_back(&record) && !self.inbox_file(id).exists() {
                    _ = timeout(COMEBACK, self.until(|| (!is_current()).then_some(()))).await;
                }
                if is_current() {
                    self.lose(&record);
                    self.commit().await;
                }
                return Ok(());
            }
            match self.link_to(socket_of(&record), self.store.has_holes).await {
                Ok((linked, theirs)) => {
                    self.registry().get(id)?.record.spec.launch.recover_secrets(&theirs.spec.launch);
                    link = Some(linked);
                }
                Err(_) => sleep(Duration::from_millis(100)).await,
            }
        }
    }

    /// Returns whether it is on disk.
    async fn take_report(self: &Rc<Self>, id: SessionId, report: Report) -> bool {
        let (state, forget) = (report.status.state, report.forget);
        let Ok(name) = self.registry().get(id).map(|entry| entry.record.name.clone()) else { return false };
        let starting = self.registry().get(id).is_ok_and(|entry| entry.stage == Stage::Claimed);
        self.registry().apply(id, report);
        self.store_secrets_for_boot(id);
        if forget && !self.launchers.is_declared(&name) {
            self.forget(id);
        }
        let stored = self.commit().await.is_none();
        if starting {
            self.settle(id, None);
        }
        // `systemctl stop` ends what earlier runs left too. Our own stop holds the lock, and does it itself.
        if state == State::Stopped
            && let Ok(entry) = self.registry().get(id)
            && entry.lock.try_lock().is_ok()
        {
            let (supervisor, record) = (self.clone(), entry.record.clone());
            self.sweeping.borrow_mut().insert(id);
            spawn_local(async move {
                supervisor.sweep(&record).await;
                supervisor.sweeping.borrow_mut().remove(&id);
                supervisor.changed.notify_waiters();
            });
        }
        stored
    }

    /// Settles the record of a session whose holder is gone.
    fn lose(&self, record: &Record) {
        remove_socket(record);
        self.take_inbox(record.id);
        let mut registry = self.registry();
        let Ok(entry) = registry.get(record.id) else { return };
        let starting = entry.stage == Stage::Claimed;
        if entry.record.status.state.is_live() {
            tracing::warn!("{}: interrupted: its holder is gone", record.name);
            registry.interrupt(record.id);
        }
        drop(registry);
        if starting {
            self.settle(
                record.id,
                Some(FaultKind::Failed.because("the session's holder died; see `persist logs`")),
            );
        }
    }

    async fn link_to(&self, socket: PathBuf, history_lost: bool) -> Result<(Connection, Record)> {
        let mut link = Connection::open(&socket).await?;
        match holder::call(&mut link, &holder::Request::Link { history_lost }).await? {
            holder::Response::Linked { record } => Ok((link, *record)),
            other => Err(other.unexpected()),
        }
    }

    /// Finds out, at start-up, what became of every session while there was no supervisor.
    pub async fn find_holders(self: &Rc<Self>) {
        let left = fs::read_dir(self.paths.inbox()).into_iter().flatten().flatten();
        for file in left {
            match file.file_name().to_str().and_then(|name| name.parse().ok()) {
                Some(id) => self.take_inbox(id),
                // A draft that a power cut left. One that is being written is much younger.
                None if file.metadata().and_then(|meta| meta.modified()).is_ok_and(is_old) => {
                    _ = fs::remove_file(file.path())
                }
                None => {}
            }
        }
        let live: Vec<Record> = self.live_records();
        let known: Vec<PathBuf> = live.iter().map(socket_of).collect();
        for record in live {
            if is_gone(&record).await && !may_come_back(&record) {
                self.lose(&record);
            } else {
                spawn_local(self.clone().attend(record.id, None));
            }
        }
        // Holders that the store does not know to be running: it was lost, or its last write was.
        let files =
            self.paths.runtimes().into_iter().flat_map(|runtime| fs::read_dir(runtime.sessions())).flatten();
        let sockets = files
            .flatten()
            .map(|file| file.path())
            .filter(|path| path.extension().is_some_and(|e| e == "sock"));
        let strays = sockets
            .filter(|socket| !known.contains(socket))
            .map(|socket| spawn_local(self.clone().adopt(socket)));
        // A frozen one must not keep everyone waiting.
        _ = timeout(Duration::from_secs(1), join_all(strays)).await;
        self.commit().await;
    }

    /// Links to a holder that started too late for `find_holders`. A known one is already being linked to.
    pub fn relink(self: &Rc<Self>, socket: PathBuf) {
        if !self.live_records().iter().any(|record| socket_of(record) == socket) {
            spawn_local(self.clone().adopt(socket));
        }
    }

    async fn adopt(self: Rc<Self>, socket: PathBuf) -> Result<()> {
        let (link, record) = self.link_to(socket, true).await?;
        let id = record.id;
        let mut registry = self.registry();
        if registry.get(id).is_err() {
            registry.take_in(Record { last_event: 0, ..record.clone() });
        }
        registry.update(id, None, |known| (known.place, known.status) = (record.place, record.status))?;
        registry.get(id)?.link += 1;
        spawn_local(self.clone().attend(id, Some(link)));
        Ok(())
    }

    pub fn inbox_file(&self, id: SessionId) -> PathBuf {
        self.paths.inbox().join(id.to_string())
    }

    /// Takes in the last words of a holder that could not reach us. The file goes once they are stored.
    fn take_inbox(&self, id: SessionId) {
        let file = self.inbox_file(id);
        let Ok(bytes) = fs::read(&file) else { return };
        let mut registry = self.registry();
        if let Ok(LastWords { record, report }) = frame::from_bytes(&bytes) {
            match registry.get(id).map(|entry| entry.record.clone()) {
                // From a holder that has since had a successor.
                Ok(known)
                    if known.status.runs > report.status.runs || known.last_event > last_number(&report) => {}
                Ok(_) => registry.apply(id, report),
                Err(_) if report.forget => {}
                Err(_) => {
                    registry.take_in(record);
                    registry.apply(id, report);
                }
            }
        }
        let stored = self.store.commit(std::mem::take(&mut registry.changes));
        spawn_local(async move {
            if stored.await.is_none() {
                _ = fs::remove_file(file);
            }
        });
    }
}

fn last_number(report: &Report) -> u64 {
    report.events.last().map_or(u64::MAX, |event| event.number)
}

fn is_old(modified: std::time::SystemTime) -> bool {
    modified.elapsed().is_ok_and(|age| age.as_secs() > 60)
}

pub fn socket_of(record: &Record) -> PathBuf {
    record.place.as_ref().map(|place| place.socket.path().to_owned()).unwrap_or_default()
}

/// Only a refused connection means gone. A holder that is slow to answer is alive.
async fn is_gone(record: &Record) -> bool {
    record.place.is_none()
        || Connection::dial(&socket_of(record)).await.is_err_and(|f| f.kind == FaultKind::Disconnected)
}

/// A dead holder's socket is still there only if the user manager has not stopped since, so that it will restart it.
fn may_come_back(record: &Record) -> bool {
    record.instance().is_some() && socket_of(record).exists()
}

fn remove_socket(record: &Record) {
    _ = fs::remove_file(socket_of(record));
}
