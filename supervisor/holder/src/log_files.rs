//! The session's log: read once at the start, and written by one job at a time.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use persist_config::Config;
use persist_history::{Archive, Span};
use persist_log::{Log, Quota, Writer};
use persist_model::{Checkpoint, Record, Result, SessionId};
use persist_session::{Input, LogWrite, Restored};
use persist_system::Paths;
use persist_transcript::Transcript;

use crate::finished::Finished;
use crate::jobs::Jobs;

/// How long a setting from `config.toml` is used before the file is read again.
const CONFIG_LIFE: Duration = Duration::from_secs(1);

fn open(paths: &Paths, record: &Record) -> Option<Log> {
    let log = record.spec.history.on_disk.then(|| Log::open(&paths.session_log(record.id)))?;
    log.inspect_err(|error| tracing::warn!("{}: cannot read its log: {error}", record.name)).ok()
}

pub fn restore(paths: &Paths, record: &Record, saved: Option<Checkpoint>) -> Restored {
    let log = open(paths, record);
    Restored { logged: log.as_ref().map_or(0, Log::end), transcript: Transcript::stored(record, saved, log) }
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
}

impl LogFiles {
    pub fn start(mut self, paths: Arc<Paths>, id: SessionId, write: LogWrite, jobs: &mut Jobs<Finished>) {
        jobs.start(move |_| {
            let outcome = self.write(&paths, id, write);
            if let (Err(error), false) = (&outcome, self.is_failing) {
                tracing::warn!("cannot write to {}: {error}", paths.session_log(id).display());
            }
            self.is_failing = outcome.is_err();
            Finished::Log(Box::new(self), Box::new(Input::LogWritten { succeeded: outcome.is_ok() }))
        });
    }

    fn write(&mut self, paths: &Paths, id: SessionId, write: LogWrite) -> io::Result<()> {
        let LogWrite { wipes, first, records, times, screen, flushes, size } = write;
        let (folder, writer) = (paths.session_log(id), self.writer.take());
        if wipes {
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
        screen.map_or(Ok(()), |screen| writer.write_screen(&screen, flushes))?;
        self.writer = Some(writer);
        Ok(())
    }
}
