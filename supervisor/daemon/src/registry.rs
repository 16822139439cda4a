//! The sessions that the supervisor knows. Each change here is also noted for the store and the event log.

use std::collections::BTreeMap;
use std::sync::Arc;

use persist_protocol::holder::Report;
use persist_protocol::supervisor::{Start, Target};
use persist_protocol::{
    EventKind, Fault, FaultKind, HOLDER_LOST, NamedProcess, Record, Result, Saved, SessionId, SessionName,
    State, Timestamp,
};
use tokio::sync::Mutex;

use crate::event_log::EventLog;
use crate::store::Changes;

pub struct Entry {
    pub record: Record,
    pub stage: Stage,
    /// Why the last start failed.
    pub failure: Option<Fault>,
    /// Counts the links to its holders, so that one that was replaced knows to keep quiet.
    pub link: u64,
    /// The text of an ended `--no-history` session, which lasts as long as this supervisor.
    pub in_memory: Option<Saved>,
    /// `kill` is waiting, so whatever is being stopped gets little time.
    pub hurry: bool,
    /// The leftovers that a stop is waiting for.
    pub awaited: Vec<NamedProcess>,
    /// Held through a start, stop or kill.
    pub lock: Arc<Mutex<()>>,
}

#[derive(Debug, Default, PartialEq)]
pub enum Stage {
    #[default]
    Settled,
    /// A holder has been asked for.
    Launching(Start),
    /// It has come, and has yet to say how the launch went.
    Claimed,
}

#[derive(Default)]
pub struct Registry {
    entries: BTreeMap<SessionId, Entry>,
    pub log: EventLog,
    /// For the next commit.
    pub changes: Changes,
}

impl Registry {
    pub fn new(records: Vec<Record>, log: EventLog) -> Self {
        let mut registry = Self { log, ..Self::default() };
        records.into_iter().for_each(|record| registry.take_in(record));
        registry.changes = Changes::default();
        registry
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values()
    }

    pub fn get(&mut self, id: SessionId) -> Result<&mut Entry> {
        self.entries.get_mut(&id).ok_or_else(|| FaultKind::NotFound.because("the session has been removed"))
    }

    pub fn resolve(&mut self, target: &Target) -> Result<SessionId> {
        match target {
            Target::Id(id) => self.get(*id).map(|_| *id),
            Target::Name(name) => {
                let found =
                    self.entries().find(|entry| entry.record.name == *name).map(|entry| entry.record.id);
                found.ok_or_else(|| FaultKind::NotFound.because(format!("there is no session '{name}'")))
            }
        }
    }

    /// The session that has `name`, or whose unit still has it.
    pub fn owner_of(&self, name: &SessionName) -> Option<&Record> {
        self.entries()
            .map(|entry| &entry.record)
            .find(|record| record.name == *name || record.instance() == Some(name))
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

    /// Adds a record. If its name was given out while the record was out of our sight, it gets another.
    pub fn take_in(&mut self, mut record: Record) {
        if self.owner_of(&record.name).is_some() {
            record.name = record.name.with_suffix(record.id);
        }
        self.changes.record(&record);
        let entry = Entry {
            record,
            stage: Stage::Settled,
            failure: None,
            link: 0,
            in_memory: None,
            hurry: false,
            awaited: Vec::new(),
            lock: Arc::default(),
        };
        self.entries.insert(entry.record.id, entry);
    }

    /// Changes a record, and logs `event` for it.
    pub fn update(
        &mut self,
        id: SessionId,
        event: Option<EventKind>,
        change: impl FnOnce(&mut Record),
    ) -> Result<()> {
        self.get(id)?;
        if let Some(Entry { record, .. }) = self.entries.get_mut(&id) {
            change(record);
            self.changes.record(record);
            event
                .into_iter()
                .for_each(|what| self.log.append(record, Timestamp::now(), what, &mut self.changes));
        }
        Ok(())
    }

    pub fn forget(&mut self, id: SessionId) -> Option<Record> {
        let record = self.entries.remove(&id)?.record;
        self.changes.forget(id);
        self.log.append(&record, Timestamp::now(), EventKind::Removed, &mut self.changes);
        Some(record)
    }

    /// For a session whose holder went without a word.
    pub fn interrupt(&mut self, id: SessionId) {
        _ = self.update(id, Some(EventKind::Interrupted), |Record { status, .. }| {
            (status.state, status.pid, status.scope, status.exit) = (State::Interrupted, None, None, None);
            (status.reason, status.ended) = (Some(HOLDER_LOST.to_owned()), Some(status.last_activity));
        });
    }

    pub fn apply(&mut self, id: SessionId, report: Report) {
        let Some(entry) = self.entries.get_mut(&id) else { return };
        let record = &mut entry.record;
        let unchanged = record.status == report.status && report.events.is_empty();
        record.status = report.status;
        for event in report.events {
            if event.number > record.last_event {
                record.last_event = event.number;
                self.log.append(record, event.time, event.what, &mut self.changes);
            }
        }
        match report.saved {
            Some(saved) if record.spec.history.on_disk => self.changes.checkpoint(id, saved),
            Some(saved) => {
                self.changes.checkpoint(id, saved.without_text());
                entry.in_memory = Some(saved).filter(|saved| !saved.screen.is_empty());
            }
            None => {}
        }
        if !unchanged {
            self.changes.record(record);
        }
        entry.failure = report.failure;
    }
}
