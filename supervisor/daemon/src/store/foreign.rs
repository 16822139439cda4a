//! Reading another machine id's store. This process reads only its backup, since sled may hang on its files.

use std::fs;
use std::time::SystemTime;

use persist_model::layout::{self, Server};
use persist_model::{Checkpoint, Context, Event, FaultKind, Record, Result, SessionId};
use persist_system::Paths;

use super::changes::{self, Entries};
use super::database::{CURRENT, OpenError};
use super::{Store, backup, decode, decode_events, salvage};

/// Opens and closes the store as its own supervisor would, so that it is in today's format and has a whole backup.
/// This is all that its process does, and the caller holds the store's lock.
pub async fn mend(paths: Paths) -> Result<()> {
    let (theirs, (done, outcome)) = (paths.clone(), tokio::sync::oneshot::channel());
    std::thread::spawn(move || done.send(salvage::open(&theirs).map(|(database, _)| database.close())));
    let cause = tokio::select! {
        outcome = outcome => match outcome.context("cannot open the store")? {
            Ok(()) => return Ok(()),
            Err(OpenError::Newer(_)) => "it was written by a newer persist".to_owned(),
            Err(OpenError::Unreadable(cause)) => cause,
            Err(OpenError::Unavailable(error)) => error.to_string(),
        },
        () = Store::stalled(&paths) => salvage::STALLED.to_owned(),
    };
    Err(FaultKind::Failed.because(cause))
}

/// When it was last opened or written to.
pub fn last_used(paths: &Paths) -> Option<SystemTime> {
    let files = fs::read_dir(paths.store().join(CURRENT).join("metadata")).ok()?.flatten();
    files.filter_map(|file| file.metadata().and_then(|meta| meta.modified()).ok()).max()
}

pub struct Contents(Entries);

impl Contents {
    /// Without `text`, only the records.
    pub async fn read(paths: &Paths, text: bool) -> Result<Self> {
        let (db, doing) = (paths.store().join(CURRENT), format!("cannot read {}", paths.store().display()));
        let range = if text { changes::everything() } else { changes::all_of(changes::RECORD) };
        let entries =
            tokio::task::spawn_blocking(move || backup::entries(&db, range)).await.context(&doing)?;
        entries.map(Self).context(doing)
    }

    pub fn take_records(&mut self) -> Vec<Record> {
        decode(&self.0.extract_if(changes::all_of(changes::RECORD), |_, _| true).collect(), "session")
    }

    /// Each tmux server, with the bytes of its buffers.
    pub fn take_servers(&mut self) -> Vec<(Server, layout::Contents)> {
        let servers = decode(
            &self.0.extract_if(changes::all_of(changes::SERVER), |_, _| true).collect(),
            "tmux server",
        );
        let with_contents = |server: Server| {
            let bytes = |contents| Some((contents, self.0.remove(&changes::buffer(contents).start)?));
            let contents = server.buffers.iter().map(|buffer| buffer.contents).filter_map(bytes).collect();
            (server, contents)
        };
        servers.into_iter().map(with_contents).collect()
    }

    pub fn take_events(&mut self) -> Vec<Event> {
        decode_events(&self.0.extract_if(changes::all_of(changes::EVENTS), |_, _| true).collect())
    }

    pub fn take_text(&mut self, id: SessionId) -> Option<Checkpoint> {
        changes::saved_from(self.0.extract_if(changes::text_of(id), |_, _| true).collect())
    }
}
