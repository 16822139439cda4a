//! What is known of every session. Anyone may read an [`Entry`], and only its [`Slot`] can change it. Each change
//! to a record is also noted for the store and the event log.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, Shared, ready};
use persist_model::holder::{Live, RaisedEvent};
use persist_model::supervisor::Target;
use persist_model::{
    Checkpoint, Event, EventKind, Fault, FaultKind, NamedProcess, Record, Result, SessionId, SessionName,
    Status, Timestamp,
};
use tokio::sync::watch;
use tokio::task::spawn_local;
use tokio::time::timeout;

use crate::event_log::EventLog;
use crate::holder::HolderProcess;
use crate::store::{Changes, Store};

/// How long a holder may take from being asked for to its first report.
pub const START_TIMEOUT: Duration = Duration::from_secs(30);

/// Resolves when all changes up to some point have been dealt with. An error says why they are not on disk.
pub type Commit = Shared<LocalBoxFuture<'static, Result<()>>>;

#[derive(Clone)]
pub struct Entry {
    pub record: Record,
    pub progress: Progress,
    /// The text of an ended `--no-history` session, which lasts as long as this supervisor.
    in_memory: Option<Rc<Checkpoint>>,
}

/// What a session's task tells readers besides the record. None of it is stored.
#[derive(Clone, Default)]
pub struct Progress {
    pub holder: Option<HolderProcess>,
    /// What the holder pushed last. `None` if it pushes nothing, or if its link is down.
    pub facts: Option<Live>,
    /// The leftovers that a stop is waiting for.
    pub awaited: Vec<NamedProcess>,
    /// A holder is on its way, so the record is about to change.
    pub starting: bool,
    /// A command is being carried out.
    pub changing: bool,
}

impl Entry {
    /// Whether anything of the session runs, or is about to.
    pub fn is_active(&self) -> bool {
        self.record.status.state.is_live() || self.progress.starting
    }

    pub fn has_text_in_memory(&self) -> bool {
        self.in_memory.is_some()
    }
}

pub struct Registry {
    store: Store,
    entries: RefCell<BTreeMap<SessionId, watch::Receiver<Entry>>>,
    log: RefCell<EventLog>,
    /// For the next commit.
    changes: RefCell<Changes>,
    last_commit: RefCell<Commit>,
    /// Why the last commit failed, if it did.
    store_fault: RefCell<Option<Fault>>,
    /// Why the stored sessions are missing, if they are.
    load_fault: RefCell<Option<Fault>>,
    /// Marked after each commit, and when a start begins or ends.
    changed: watch::Sender<()>,
}

impl Registry {
    pub fn new(store: Store) -> Rc<Self> {
        Rc::new(Self {
            store,
            entries: RefCell::default(),
            log: RefCell::default(),
            changes: RefCell::default(),
            last_commit: RefCell::new(no_commit()),
            store_fault: RefCell::default(),
            load_fault: RefCell::default(),
            changed: watch::Sender::new(()),
        })
    }

    /// Reads the stored sessions and events into an empty registry.
    pub async fn load(self: &Rc<Self>) -> Result<Vec<Slot>> {
        let stored =
            async { Ok::<_, Fault>((self.store.records().await?, self.store.events().await?)) }.await;
        self.load_fault.replace(stored.as_ref().err().cloned());
        let (records, events) = stored?;
        self.log.replace(EventLog::new(events));
        let slots = records.into_iter().map(|record| self.insert(record)).collect();
        self.changes.take();
        Ok(slots)
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Adds a record. If its name was given out to another session while the record was missing from the store, it gets a suffix.
    pub fn insert(self: &Rc<Self>, mut record: Record) -> Slot {
        if self.owner_of(&record.name).is_some() {
            record.name = record.name.with_suffix(record.id);
        }
        self.changes.borrow_mut().record(&record);
        let (id, progress) = (record.id, Progress { starting: true, ..Progress::default() });
        let (entry, reader) = watch::channel(Entry { record, progress, in_memory: None });
        self.entries.borrow_mut().insert(id, reader);
        Slot { registry: self.clone(), id, entry, is_behind: Cell::new(false) }
    }

    pub fn count(&self) -> usize {
        self.entries.borrow().len()
    }

    /// What `pick` takes from each entry.
    pub fn select<T>(&self, mut pick: impl FnMut(&Entry) -> Option<T>) -> Vec<T> {
        self.entries.borrow().values().filter_map(|entry| pick(&entry.borrow())).collect()
    }

    pub fn any(&self, holds: impl Fn(&Entry) -> bool) -> bool {
        self.entries.borrow().values().any(|entry| holds(&entry.borrow()))
    }

    fn reader(&self, id: SessionId) -> Result<watch::Receiver<Entry>> {
        self.entries.borrow().get(&id).cloned().ok_or_else(removed)
    }

    pub fn get(&self, id: SessionId) -> Result<Entry> {
        Ok(self.reader(id)?.borrow().clone())
    }

    pub fn resolve(&self, target: &Target) -> Result<SessionId> {
        match target {
            Target::Id(id) => self.reader(*id).map(|_| *id),
            Target::Name(name) => self
                .select(|Entry { record, .. }| (record.name == *name).then_some(record.id))
                .pop()
                .ok_or_else(|| FaultKind::NotFound.because(format!("there is no session '{name}'"))),
        }
    }

    /// The session that has `name`, or whose unit still has it.
    pub fn owner_of(&self, name: &SessionName) -> Option<Record> {
        let owns = |record: &Record| record.name == *name || record.instance() == Some(name);
        self.select(|Entry { record, .. }| owns(record).then(|| record.clone())).into_iter().next()
    }

    pub fn require_free(&self, name: &SessionName, except: Option<SessionId>) -> Result<()> {
        match self.owner_of(name).filter(|owner| Some(owner.id) != except) {
            None => Ok(()),
            Some(owner) if owner.name == *name => Err(FaultKind::Exists.because(format!(
                "session '{name}' already exists; `persist attach {name}` joins it, `persist kill {name}` removes it"
            ))),
            Some(Record { name: owner, .. }) => Err(FaultKind::Invalid.because(format!(
                "'{name}' is still the unit of session '{owner}'; choose another name, or `persist restart {owner}` first"
            ))),
        }
    }

    /// The entry, once no start is under way.
    pub async fn settled(&self, id: SessionId) -> Result<Entry> {
        let settled = self.entry_when(id, |entry| !entry.progress.starting);
        timeout(START_TIMEOUT, settled).await.map_err(|_| late_start())?
    }

    /// Like `settled`, but for an ended session it also waits for the commands under way, since one may be a restart.
    pub async fn steady(&self, id: SessionId) -> Result<Entry> {
        self.entry_when(id, |entry| entry.record.status.state.is_live() || !entry.progress.changing).await?;
        self.settled(id).await
    }

    async fn entry_when(&self, id: SessionId, holds: impl FnMut(&Entry) -> bool) -> Result<Entry> {
        self.reader(id)?.wait_for(holds).await.map_err(|_| removed())?;
        self.get(id)
    }

    /// Waits until `holds` is true. It is asked again after each commit, and when a start begins or ends.
    pub async fn until(&self, mut holds: impl FnMut() -> bool) {
        self.changed.subscribe().wait_for(|()| holds()).await.expect("the registry has the sender");
    }

    /// Marked whenever `until` would ask again.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// Adds something that belongs to no session to the next commit.
    pub fn change_store(&self, change: impl FnOnce(&mut Changes)) {
        change(&mut self.changes.borrow_mut());
    }

    /// Logs an event that concerns a session, and leaves its record as it is.
    pub fn log_for(&self, id: SessionId, what: EventKind) {
        if let Ok(entry) = self.reader(id) {
            self.log(&entry.borrow().record, Timestamp::now(), what);
        }
    }

    /// Sends the changes to the store now, whether or not the result is awaited.
    pub fn commit(self: &Rc<Self>) -> Commit {
        let (registry, cursor, stored) =
            (self.clone(), self.cursor(), self.store.commit(self.changes.take()));
        let commit = async move {
            let outcome = stored.await;
            registry.store_fault.replace(outcome.clone().err());
            registry.log.borrow_mut().mark_committed(cursor);
            registry.changed.send_replace(());
            outcome
        };
        let commit = commit.boxed_local().shared();
        *self.last_commit.borrow_mut() = commit.clone();
        spawn_local(commit.clone().map(drop));
        commit
    }

    /// Like `commit`, but does not wake the store if nothing has changed.
    pub fn commit_if_changed(self: &Rc<Self>) -> Commit {
        let unchanged = self.changes.borrow().is_empty();
        if unchanged { self.last_commit.borrow().clone() } else { self.commit() }
    }

    /// Commits and waits. A failure stays in `store_fault`, from where it reaches clients as a warning.
    pub async fn flush(self: &Rc<Self>) {
        if let Err(fault) = self.commit().await {
            tracing::debug!("not saved: {fault}");
        }
    }

    pub fn load_fault(&self) -> Option<Fault> {
        self.load_fault.borrow().clone()
    }

    pub fn store_fault(&self) -> Option<Fault> {
        self.store_fault.borrow().clone()
    }

    pub async fn text(self: &Rc<Self>, id: SessionId) -> Result<Option<Checkpoint>> {
        let Entry { record, in_memory, .. } = self.get(id)?;
        if in_memory.is_some() || record.place.is_none() {
            return Ok(in_memory.map(Rc::unwrap_or_clone));
        }
        let saved = self.store.text(id).await;
        // If the read came upon damage, the commit reports that, which has the store recovered.
        self.flush().await;
        saved
    }

    /// Takes another machine's events, unless there are some already. Returns whether it did.
    pub fn continue_events_from(&self, events: Vec<Event>) -> bool {
        self.log.borrow_mut().continue_from(events, &mut self.changes.borrow_mut())
    }

    /// The cursor of the last event.
    pub fn cursor(&self) -> u64 {
        self.log.borrow().last()
    }

    /// The events after `since`. With `wait` there is at least one.
    pub async fn events(self: &Rc<Self>, since: u64, wait: bool) -> Vec<Event> {
        if wait {
            self.until(|| !self.log.borrow().since(since).is_empty()).await;
        } else {
            // A change that a caller has seen may still be on its way to the disk.
            self.flush().await;
        }
        self.log.borrow().since(since)
    }

    fn log(&self, record: &Record, time: Timestamp, what: EventKind) {
        self.log.borrow_mut().append(record, time, what, &mut self.changes.borrow_mut());
    }
}

pub fn no_commit() -> Commit {
    ready(Ok(())).boxed_local().shared()
}

pub fn removed() -> Fault {
    FaultKind::NotFound.because("the session has been removed")
}

pub fn late_start() -> Fault {
    FaultKind::Failed.because("the session's holder did not start in time; see `persist logs`")
}

/// The right to change one entry. Once the entry is removed it can still be read, but nothing more is stored.
pub struct Slot {
    registry: Rc<Registry>,
    id: SessionId,
    entry: watch::Sender<Entry>,
    /// The stored record lacks a change that was not worth a commit of its own.
    is_behind: Cell<bool>,
}

impl Slot {
    pub fn id(&self) -> SessionId {
        self.id
    }

    pub fn name(&self) -> SessionName {
        self.entry.borrow().record.name.clone()
    }

    pub fn is_live(&self) -> bool {
        self.entry.borrow().record.status.state.is_live()
    }

    pub fn record(&self) -> Record {
        self.entry.borrow().record.clone()
    }

    pub fn entry(&self) -> Entry {
        self.entry.borrow().clone()
    }

    pub fn is_removed(&self) -> bool {
        !self.registry.entries.borrow().contains_key(&self.id)
    }

    pub fn publish(&self, change: impl FnOnce(&mut Progress)) {
        let was_starting = self.entry.borrow().progress.starting;
        self.entry.send_modify(|entry| change(&mut entry.progress));
        if self.entry.borrow().progress.starting != was_starting {
            self.registry.changed.send_replace(());
        }
    }

    /// Changes the record, and stores it if its stored form is different.
    pub fn update(&self, change: impl FnOnce(&mut Record)) {
        let before = self.entry.borrow().record.for_disk();
        self.entry.send_modify(|entry| change(&mut entry.record));
        if self.entry.borrow().record.for_disk() != before {
            self.is_behind.set(true);
            self.catch_up();
        }
    }

    fn catch_up(&self) {
        if self.is_behind.take() && !self.is_removed() {
            self.registry.changes.borrow_mut().record(&self.entry.borrow().record);
        }
    }

    /// Logs an event of the supervisor's own.
    pub fn log(&self, what: EventKind) {
        self.log_at(Timestamp::now(), what);
    }

    fn log_at(&self, time: Timestamp, what: EventKind) {
        self.catch_up();
        if !self.is_removed() {
            self.registry.log(&self.entry.borrow().record, time, what);
        }
    }

    fn store(&self, change: impl FnOnce(&mut Changes)) {
        self.catch_up();
        if !self.is_removed() {
            change(&mut self.registry.changes.borrow_mut());
        }
    }

    /// Takes what a holder has reported. An event that is in the log already is skipped.
    pub fn apply(&self, status: Status, events: Vec<RaisedEvent>, saved: Option<Checkpoint>) {
        self.note_volatile(&status);
        let mut last_event = self.entry.borrow().record.last_event;
        for event in events {
            if event.number > last_event {
                last_event = event.number;
                self.log_at(event.time, event.what);
            }
        }
        self.update(|record| (record.status, record.last_event) = (status, last_event));
        let Some(saved) = saved else { return };
        if self.entry.borrow().record.spec.history.on_disk {
            self.store(|changes| changes.checkpoint(self.id, saved));
        } else {
            self.store(|changes| changes.checkpoint(self.id, saved.without_text()));
            self.entry
                .send_modify(|entry| entry.in_memory = (!saved.screen.is_empty()).then(|| saved.into()));
        }
    }

    /// Takes the facts that a busy program changes every second. They are stored with the session's next other change.
    fn note_volatile(&self, Status { last_activity, title, foreground, agent, .. }: &Status) {
        self.entry.send_modify(|Entry { record, .. }| {
            let before = record.for_disk();
            let known = &mut record.status;
            (known.last_activity, known.title, known.foreground, known.agent) =
                (*last_activity, title.clone(), foreground.clone(), agent.clone());
            self.is_behind.update(|is_behind| is_behind || record.for_disk() != before);
        });
    }

    /// Replaces all of the session's text, in the store and in memory.
    pub fn replace_text(&self, saved: Checkpoint) {
        self.entry.send_modify(|entry| entry.in_memory = None);
        self.store(|changes| changes.checkpoint(self.id, Checkpoint { full: true, ..saved }));
    }

    /// Has what was deleted of the session erased from the store's files.
    pub fn scrub(&self) {
        self.store(|changes| changes.scrub(self.id));
    }

    pub fn remove(&self) {
        self.store(|changes| changes.forget(self.id));
        self.log(EventKind::Removed);
        self.registry.entries.borrow_mut().remove(&self.id);
    }
}

#[cfg(test)]
mod tests {
    use persist_model::State;

    use super::*;

    #[test]
    fn volatile_facts_are_stored_only_along_with_something_else() {
        let others: [fn(&Slot); 4] = [
            |slot| slot.apply(slot.record().status, Vec::new(), Some(Checkpoint::default())),
            |slot| {
                slot.apply(
                    Status { used: !slot.record().status.used, ..slot.record().status },
                    Vec::new(),
                    None,
                )
            },
            |slot| slot.log(EventKind::Changed),
            Slot::scrub,
        ];
        let registry = Registry::new(Store::unopened());
        let slot = registry.insert(crate::testing::shell(State::Running));
        for (second, other) in (1..).zip(others) {
            registry.changes.take();
            let (last_activity, text) = (Timestamp(second), Some(second.to_string()));
            let status =
                Status { last_activity, title: text.clone(), foreground: text, ..slot.record().status };

            slot.apply(status.clone(), Vec::new(), None);
            assert!(registry.changes.borrow().is_empty() && slot.record().status == status);

            other(&slot);
            let mut expected = Changes::default();
            expected.record(&slot.record());
            let stored = registry.changes.take().put;
            assert!(expected.put.iter().all(|(key, value)| stored.get(key) == Some(value)), "{second}");
        }
    }
}
