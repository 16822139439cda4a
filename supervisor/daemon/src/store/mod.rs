//! The store, as the rest of the supervisor sees it: commit changes, read them back.

mod changes;
mod database;
mod salvage;
mod worker;

use std::ops::Range;
use std::sync::mpsc;

pub use changes::Changes;
use changes::{Entries, Key};
use persist_protocol::{Context, Event, Launcher, Paths, Record, Result, Saved, SessionId, frame};
pub use salvage::set_aside_notices;
use tokio::sync::oneshot;
use worker::{Job, Worker};

const GONE: &str = "the store's thread has stopped";

pub struct Store {
    jobs: mpsc::Sender<Job>,
    /// It replaces one that was set aside, so it may lack any part of any history.
    pub has_holes: bool,
}

impl Store {
    /// Fails only for a store from a newer version. One that cannot be written to yet fails each commit instead.
    pub async fn open(paths: &Paths, launcher: Launcher) -> Result<Self> {
        let (jobs, queue) = mpsc::channel();
        let (opened, outcome) = oneshot::channel();
        let paths = paths.clone();
        let work = move || match Worker::open(paths, launcher) {
            Ok(worker) => {
                _ = opened.send(Ok(worker.was_damaged));
                worker.run(queue);
            }
            Err(fault) => _ = opened.send(Err(fault)),
        };
        std::thread::Builder::new().name("store".to_owned()).spawn(work).context("cannot start a thread")?;
        outcome.await.context(GONE)?.map(|has_holes| Self { jobs, has_holes })
    }

    /// Queued at once, so commits apply in the order of these calls. Resolves to why it is not on disk, if so.
    pub fn commit(&self, changes: Changes) -> impl Future<Output = Option<String>> + use<> {
        let (done, outcome) = oneshot::channel();
        _ = self.jobs.send(Job::Commit(changes, done));
        async { outcome.await.unwrap_or_else(|_| Some(GONE.to_owned())) }
    }

    pub async fn has_room(&self) -> bool {
        let (done, outcome) = oneshot::channel();
        _ = self.jobs.send(Job::HasRoom(done));
        outcome.await.unwrap_or(true)
    }

    async fn read(&self, range: Range<Key>) -> Result<Entries> {
        let (done, outcome) = oneshot::channel();
        _ = self.jobs.send(Job::Read(range, done));
        outcome.await.context(GONE)?
    }

    /// A record that makes no sense is left out, and stays in the store.
    pub async fn records(&self) -> Result<Vec<Record>> {
        let entries = self.read(changes::all_of(changes::RECORD)).await?;
        let decode = |bytes| {
            frame::from_bytes(bytes).inspect_err(|_| tracing::error!("a stored session is unreadable")).ok()
        };
        Ok(entries.values().filter_map(|bytes| decode(&bytes[..])).collect())
    }

    pub async fn events(&self) -> Result<Vec<Event>> {
        let pages = self.read(changes::all_of(changes::EVENTS)).await?;
        Ok(pages
            .values()
            .flat_map(|page| frame::from_bytes::<Vec<Event>>(page).unwrap_or_default())
            .collect())
    }

    pub async fn text(&self, id: SessionId) -> Result<Option<Saved>> {
        changes::saved_from(self.read(changes::text_of(id)).await?)
    }
}
