//! The store, as the rest of the supervisor sees it: commit changes, read them back.

mod backup;
mod changes;
mod database;
mod disk;
pub mod foreign;
mod metadata;
mod salvage;
mod scrub;
mod watchdog;
mod worker;

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::mpsc;

pub use changes::Changes;
use changes::{Entries, Key};
use persist_model::layout::Server;
use persist_model::{Checkpoint, Context, Event, Fault, Launcher, Record, Result, SessionId};
use persist_system::Paths;
use persist_wire::frame;
use serde::de::DeserializeOwned;
use tokio::sync::{oneshot, watch};
use worker::{Job, Worker};

/// What the supervisor's environment must be for sled. It runs the machine-wide `sync` at every open if it can find
/// it, and otherwise starts a thread for each core.
pub const ENVIRONMENT: [(&str, &str); 2] = [("PATH", "/dev/null"), ("RAYON_NUM_THREADS", "1")];

const GONE: &str = "the store's thread has stopped";

pub struct Store {
    jobs: mpsc::Sender<Job>,
    /// Why what was forgotten cannot be erased, if so.
    scrub_fault: watch::Receiver<Option<Fault>>,
    /// The store was rebuilt from a damaged one at this start, so it may lack any part of any history.
    pub was_damaged: bool,
}

impl Store {
    /// Fails only for a store from a newer version. One that cannot be written to yet fails each commit instead.
    pub async fn open(paths: &Paths, launcher: Launcher) -> Result<Self> {
        let (jobs, queue) = mpsc::channel();
        let (opened, outcome) = oneshot::channel();
        let (scrub_faults, scrub_fault) = watch::channel(None);
        let (paths, own) = (paths.clone(), jobs.clone());
        let work = move || match Worker::open(paths, launcher, scrub_faults) {
            Ok(worker) => {
                _ = opened.send(Ok(worker.was_damaged));
                worker.run(queue, &own);
            }
            Err(fault) => _ = opened.send(Err(fault)),
        };
        std::thread::Builder::new().name("store".to_owned()).spawn(work).context("cannot start a thread")?;
        outcome.await.context(GONE)?.map(|was_damaged| Self { jobs, scrub_fault, was_damaged })
    }

    #[cfg(test)]
    pub fn unopened() -> Self {
        Self { jobs: mpsc::channel().0, scrub_fault: watch::channel(None).1, was_damaged: false }
    }

    /// Resolves when sled will never answer again, having marked the store for the next supervisor to recover.
    pub async fn stalled(paths: &Paths) {
        watchdog::stalled().await;
        tracing::error!("the store has stopped answering");
        salvage::note_damage(paths, salvage::STALLED);
    }

    pub fn warnings(&self, paths: &Paths) -> Vec<String> {
        let unscrubbed = self.scrub_fault.borrow().clone().map(|cause| {
            let store = paths.store();
            format!(
                "what was killed or cleared stays in {} until it can be erased ({cause})",
                store.display()
            )
        });
        unscrubbed.into_iter().chain(salvage::notices(paths)).collect()
    }

    /// Queued at once, so commits apply in the order of these calls. An error says why it is not on disk.
    pub fn commit(&self, changes: Changes) -> impl Future<Output = Result<()>> + use<> {
        let (done, outcome) = oneshot::channel();
        _ = self.jobs.send(Job::Commit(changes, done));
        async { outcome.await.context(GONE)? }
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

    pub async fn records(&self) -> Result<Vec<Record>> {
        Ok(decode(&self.read(changes::all_of(changes::RECORD)).await?, "session"))
    }

    pub async fn servers(&self) -> Result<Vec<Server>> {
        Ok(decode(&self.read(changes::all_of(changes::SERVER)).await?, "tmux server"))
    }

    pub async fn spent_panes(&self) -> Result<BTreeSet<SessionId>> {
        Ok(decode(&self.read(changes::all_of(changes::SPENT)).await?, "pane").into_iter().collect())
    }

    pub async fn buffer(&self, contents: u64) -> Result<Vec<u8>> {
        Ok(self.read(changes::buffer(contents)).await?.into_values().flatten().collect())
    }

    pub async fn events(&self) -> Result<Vec<Event>> {
        Ok(decode_events(&self.read(changes::all_of(changes::EVENTS)).await?))
    }

    /// Whether the session's older lines are in the store, as format 1 had them.
    pub async fn has_blocks(&self, id: SessionId) -> Result<bool> {
        Ok(!self.read(changes::blocks_of(id)).await?.is_empty())
    }

    pub async fn text(&self, id: SessionId) -> Result<Option<Checkpoint>> {
        Ok(changes::saved_from(self.read(changes::text_of(id)).await?))
    }
}

fn decode<T: DeserializeOwned>(entries: &Entries, what: &str) -> Vec<T> {
    let decode = |bytes| {
        frame::from_bytes(bytes).inspect_err(|_| tracing::error!("a stored {what} is unreadable")).ok()
    };
    entries.values().filter_map(|bytes| decode(&bytes[..])).collect()
}

fn decode_events(pages: &Entries) -> Vec<Event> {
    pages.values().flat_map(|page| frame::from_bytes::<Vec<Event>>(page).unwrap_or_default()).collect()
}

fn damaged(cause: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, cause)
}

fn is_damage(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::UnexpectedEof)
}
