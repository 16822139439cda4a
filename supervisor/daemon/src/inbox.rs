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
const SET_ASIDE: &str = "report.unreadable-";

pub fn file(paths: &Paths, id: SessionId) -> PathBuf {
    paths.inbox().join(id.to_string())
}

/// Removes the session's report, also if it was set aside.
pub fn remove(paths: &Paths, id: SessionId) {
    [file(paths, id), set_aside(paths, id)].iter().for_each(|file| trace::remove(file));
}

fn set_aside(paths: &Paths, id: SessionId) -> PathBuf {
    paths.state().join(format!("{SET_ASIDE}{id}"))
}

/// A line for each report that was set aside.
pub fn notices(paths: &Paths) -> impl Iterator<Item = String> + use<> {
    let files = fs::read_dir(paths.state()).into_iter().flatten().flatten();
    files.filter(|file| file.file_name().to_string_lossy().starts_with(SET_ASIDE)).map(|file| {
        format!(
            "a session's last report was unreadable, so its exit status and last output are missing; \
             remove {} to dismiss this",
            file.path().display()
        )
    })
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

/// A file that makes no sense is set aside.
pub fn read(paths: &Paths, id: SessionId) -> Option<FinalReport> {
    let file = Some(file(paths, id)).filter(|file| file.exists())?;
    let bytes = fs::read(&file).or_debug("reading the inbox")?;
    // The decoder's error may quote the file, so it is not logged.
    let Ok(words) = frame::from_checked_bytes(&bytes) else {
        tracing::warn!("{} is unreadable, and is set aside", file.display());
        fs::rename(&file, set_aside(paths, id)).or_debug("setting a report aside");
        return None;
    };
    Some(words)
}
