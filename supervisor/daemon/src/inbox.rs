//! The files in which holders leave their last reports when they cannot reach a supervisor.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use persist_model::SessionId;
use persist_model::holder::FinalReport;
use persist_system::Paths;
use persist_wire::frame;

use crate::trace::{self, OrDebug};

/// A draft that is being written is much younger than this. An older one was left by a power cut.
const ABANDONED: Duration = Duration::from_secs(60);

pub fn file(paths: &Paths, id: SessionId) -> PathBuf {
    paths.inbox().join(id.to_string())
}

/// The sessions that have a file. Abandoned drafts are removed.
pub fn scan(paths: &Paths) -> Vec<SessionId> {
    let is_old = |modified: SystemTime| modified.elapsed().is_ok_and(|age| age > ABANDONED);
    let mut ids = Vec::new();
    for file in fs::read_dir(paths.inbox()).into_iter().flatten().flatten() {
        match file.file_name().to_str().and_then(|name| name.parse().ok()) {
            Some(id) => ids.push(id),
            None if file.metadata().and_then(|meta| meta.modified()).is_ok_and(is_old) => {
                trace::remove(&file.path());
            }
            None => {}
        }
    }
    ids
}

/// A file that makes no sense is removed.
pub fn read(paths: &Paths, id: SessionId) -> Option<FinalReport> {
    let file = Some(file(paths, id)).filter(|file| file.exists())?;
    let bytes = fs::read(&file).or_debug("reading the inbox")?;
    // The decoder's error may quote the file, so it is not logged.
    let Ok(words) = frame::from_bytes(&bytes) else {
        tracing::warn!("{} is unreadable, and is removed", file.display());
        trace::remove(&file);
        return None;
    };
    Some(words)
}
