//! The requests that only look.

use std::time::Duration;

use futures_util::future::join_all;
use persist_protocol::supervisor::{Health, Summary};
use persist_protocol::{Connection, Event, Hello, Record, Result, Saved, SessionId, holder};
use tokio::time::timeout;

use crate::holders::socket_of;
use crate::registry::{Entry, Stage};
use crate::service::Supervisor;

/// A holder that takes longer is shown as it last reported. In a list it keeps the others waiting, so it gets less.
const PATIENCE: Duration = Duration::from_secs(5);
const PATIENCE_IN_LIST: Duration = Duration::from_secs(2);

impl Supervisor {
    pub fn summary(&self, record: Record) -> Summary {
        let boot = self.launchers.is_declared(&record.name);
        let awaited = self.registry().get(record.id).map(|entry| entry.awaited.clone()).unwrap_or_default();
        Summary { record, live: None, silent: false, boot, awaited, unsaved: self.store_fault().is_some() }
    }

    /// Adds what only the holder knows. The state stays the registry's, so that it agrees with the event log.
    async fn inspect(&self, record: Record, usage: bool, patience: Duration) -> Summary {
        let mut summary = self.summary(record);
        let known = &mut summary.record;
        if known.status.state.is_live() {
            let socket = socket_of(known);
            let ask = async {
                holder::call(&mut Connection::open(&socket).await?, &holder::Request::Inspect { usage }).await
            };
            if let Ok(Ok(holder::Response::Inspected { status, live })) = timeout(patience, ask).await {
                if status.state == known.status.state {
                    known.status = status;
                }
                summary.awaited.extend(live.awaited.clone());
                summary.live = Some(*live);
            } else {
                // It may just have ended.
                summary.silent =
                    self.registry().get(known.id).is_ok_and(|now| now.record.status.state.is_live());
            }
        }
        summary
    }

    pub async fn describe(&self, id: SessionId, usage: bool) -> Result<Summary> {
        Ok(self.inspect(without_environment(self.settled(id).await?), usage, PATIENCE).await)
    }

    /// Every session by name, and the event cursor at which their states are true.
    pub fn records(&self) -> (Vec<Record>, u64) {
        let registry = self.registry();
        let exists = |entry: &&Entry| entry.record.status.runs > 0 || entry.stage == Stage::Settled;
        let mut records: Vec<Record> = registry
            .entries()
            .filter(exists)
            .map(|entry| without_environment(entry.record.clone()))
            .collect();
        records.sort_by(|a, b| a.name.cmp(&b.name));
        (records, registry.log.last())
    }

    pub async fn summaries(&self, usage: bool) -> (Vec<Summary>, u64) {
        let (records, cursor) = self.records();
        let summaries = records.into_iter().map(|record| self.inspect(record, usage, PATIENCE_IN_LIST));
        (join_all(summaries).await, cursor)
    }

    pub fn live_records(&self) -> Vec<Record> {
        self.registry()
            .entries()
            .map(|entry| &entry.record)
            .filter(|r| r.status.state.is_live())
            .cloned()
            .collect()
    }

    pub async fn text(&self, id: SessionId) -> Result<Option<Saved>> {
        let (in_memory, is_new) = {
            let mut registry = self.registry();
            let entry = registry.get(id)?;
            (entry.in_memory.clone(), entry.record.place.is_none())
        };
        if in_memory.is_some() || is_new {
            return Ok(in_memory);
        }
        let saved = self.store.text(id).await;
        // If the read came upon damage, the commit reports that, which has the store recovered.
        self.commit().await;
        saved
    }

    /// The next events and the cursor after them.
    pub async fn events(&self, since: u64, wait: bool) -> (Vec<Event>, u64) {
        if !wait {
            // A change that a caller has seen may still be on its way to the disk.
            self.commit().await;
        }
        let events = self
            .until(|| Some(self.registry().log.since(since)).filter(|events| !wait || !events.is_empty()))
            .await;
        let cursor = events.last().map_or(since, |event| event.cursor);
        (events, cursor)
    }

    pub fn warnings(&self) -> Vec<String> {
        let unsaved = self.store_fault().map(|cause| {
            let state = self.paths.state();
            format!(
                "not saved to disk, so a reboot would undo changes ({cause}); see that {} is writable and has room",
                state.display()
            )
        });
        unsaved.into_iter().chain(self.store.warnings(&self.paths)).collect()
    }

    pub fn health(&self) -> Health {
        Health {
            pid: std::process::id(),
            version: Hello::ours().version,
            launcher: self.launchers.current,
            store_fault: self.store_fault(),
            warnings: self.warnings(),
        }
    }
}

fn without_environment(mut record: Record) -> Record {
    let launch = &mut record.spec.launch;
    // So that a caller can still tell which secrets are missing.
    launch.unstored = launch.missing_secrets().cloned().collect();
    launch.env.clear();
    record
}
