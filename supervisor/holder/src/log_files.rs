//! The session's log: read once at the start, and written by one job at a time.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use persist_config::Config;
use persist_history::{Archive, Span};
use persist_log::{Log, Quota, Writer};
use persist_model::{Checkpoint, Context, Record, Result, SessionId};
use persist_session::{Input, LogWrite, Restored, SavedExports};
use persist_system::{Paths, write_private};
use persist_transcript::Transcript;
use persist_wire::frame;

use crate::finished::Finished;
use crate::jobs::{Jobs, or_log};

/// How long a setting from `config.toml` is used before the file is read again.
const CONFIG_LIFE: Duration = Duration::from_secs(1);

/// It is in the log's folder, so it goes whenever the log does.
const EXPORTS: &str = "exports";

fn open(paths: &Paths, record: &Record) -> Option<Log> {
    let log = record.spec.history.on_disk.then(|| Log::open(&paths.session_log(record.id)))?;
    log.inspect_err(|error| tracing::warn!("{}: cannot read its log: {error}", record.name)).ok()
}

pub fn restore(paths: &Paths, record: &Record, saved: Option<Checkpoint>) -> Restored {
    let log = open(paths, record);
    Restored { logged: log.as_ref().map_or(0, Log::end), transcript: Transcript::stored(record, saved, log) }
}

/// What the session's last shell had exported.
pub fn exports(paths: &Paths, record: &Record) -> SavedExports {
    let Ok(bytes) = std::fs::read(paths.session_log(record.id).join(EXPORTS)) else {
        return SavedExports::new();
    };
    or_log(frame::from_checked_bytes(&bytes).context(format!("{}: cannot read its exports", record.name)))
}

/// For an upgrade.
pub fn copy(paths: &Paths, record: &Record, saved: Checkpoint) -> Result<Transcript> {
    Transcript::copied(record, saved, open(paths, record))
}

/// The job has this while it runs.
#[derive(Default)]
pub struct LogFiles {
    writer: Option<Writer>,
    /// The limit on all logs together, and when it was read.
    total: Option<(u64, Instant)>,
    is_failing: bool,
    /// What their file has, if we wrote it.
    exports: Option<SavedExports>,
}

impl LogFiles {
    pub fn start(
        mut self,
        paths: Arc<Paths>,
        id: SessionId,
        write: LogWrite,
        exports: Option<SavedExports>,
        jobs: &mut Jobs<Finished>,
    ) {
        jobs.start(move |_| {
            let outcome = self.write(&paths, id, write, exports);
            if let (Err(error), false) = (&outcome, self.is_failing) {
                tracing::warn!("cannot write to {}: {error}", paths.session_log(id).display());
            }
            self.is_failing = outcome.is_err();
            Finished::Log(Box::new(self), Box::new(Input::LogWritten { succeeded: outcome.is_ok() }))
        });
    }

    fn write(
        &mut self,
        paths: &Paths,
        id: SessionId,
        write: LogWrite,
        exports: Option<SavedExports>,
    ) -> io::Result<()> {
        let LogWrite { wipes, first, records, times, screen, flushes, size } = write;
        let (folder, writer) = (paths.session_log(id), self.writer.take());
        if wipes {
            self.exports = None;
            return Writer::remove(&folder);
        }
        if records.is_empty() && screen.is_none() {
            return Ok(());
        }
        // Whoever has deleted the whole state folder does not want it back.
        paths.state().metadata()?;
        let mut writer = writer.map_or_else(|| Writer::open(&folder), Ok)?;
        self.total.take_if(|(_, read)| read.elapsed() > CONFIG_LIFE);
        let (total, _) =
            *self.total.get_or_insert_with(|| (Config::load_valid_parts(paths).log_total, Instant::now()));
        writer.append(Span { first, bytes: &records, times: &times }, Quota { size, total })?;
        let saved = exports.map_or(Ok(()), |exports| self.write_exports(&folder.join(EXPORTS), exports));
        screen.map_or(Ok(()), |screen| writer.write_screen(&screen, flushes))?;
        self.writer = Some(writer);
        saved
    }

    fn write_exports(&mut self, file: &Path, exports: SavedExports) -> io::Result<()> {
        if self.exports.as_ref() != Some(&exports) && (!exports.is_empty() || file.exists()) {
            write_private(file, &frame::to_checked_bytes(&exports))?;
        }
        self.exports = Some(exports);
        Ok(())
    }
}
