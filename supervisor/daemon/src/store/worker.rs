//! The one thread that touches sled, which can deadlock if there are more.
//!
//! After a failed write it touches sled no more. Changes then collect in memory, with a copy in the runtime folder,
//! until a fresh supervisor finds room for them.

use std::fs;
use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use persist_model::{Context, Fault, FaultKind, Launcher, Result};
use persist_system::memory;
use persist_system::{Paths, RuntimeDir, write_private};
use persist_wire::frame;
use tokio::sync::oneshot::Sender;
use tokio::sync::watch;

use super::changes::{self, Changes, Entries, Key};
use super::database::{CURRENT, Database, FORMAT, OpenError, room_to_build};
use super::disk::{self, RESERVE};
use super::{backup, is_damage, salvage};

/// Lets a run of kills share one rebuild.
const SCRUB_DELAY: Duration = Duration::from_millis(500);
const SCRUB_RETRY: Duration = Duration::from_secs(10);
/// Longer than the time between a busy session's checkpoints.
const IDLE: Duration = Duration::from_millis(1500);

pub enum Job {
    Commit(Changes, Sender<Result<()>>),
    Read(Range<Key>, Sender<Result<Entries>>),
    /// Whether a fresh supervisor would be able to save.
    HasRoom(Sender<bool>),
}

pub struct Worker {
    paths: Paths,
    runtime: RuntimeDir,
    database: Option<Database>,
    unsaved: Changes,
    /// Why nothing more is written to the database.
    fault: Option<Fault>,
    scrub_at: Option<Instant>,
    /// The size of what a rebuild would keep, from the last attempt. Finding it out reads the whole database.
    kept_bytes: Option<u64>,
    /// Doubles after each rebuild that fails midway, since sled may then keep its files open for good.
    scrub_retry: Duration,
    scrub_fault: watch::Sender<Option<Fault>>,
    /// The store that was there has just been replaced.
    pub was_damaged: bool,
}

impl Worker {
    /// Fails only for a store that must not be touched.
    pub fn open(paths: Paths, launcher: Launcher, scrub_fault: watch::Sender<Option<Fault>>) -> Result<Self> {
        let (database, was_damaged, fault) = match salvage::open(&paths) {
            Ok((database, was_damaged)) => (Some(database), was_damaged, None),
            Err(OpenError::Unavailable(error)) => (None, false, Some(failed(error))),
            Err(OpenError::Unreadable(cause)) => (None, false, Some(failed(cause))),
            Err(OpenError::Newer(version)) => {
                return Err(FaultKind::Unsupported.because(format!(
                    "{} was written by a newer persist (format {version}, and this one reads {FORMAT}); upgrade persist",
                    paths.store().display()
                )));
            }
        };
        let scrub_at = database.as_ref().filter(|database| database.needs_scrub()).map(|_| Instant::now());
        let mut unsaved = Changes::default();
        for bytes in paths.runtimes().iter().filter_map(|runtime| fs::read(unsaved_file(runtime)).ok()) {
            unsaved.append(frame::from_bytes(&bytes).unwrap_or_default());
        }
        let mut worker = Self {
            runtime: paths.runtime(launcher),
            paths,
            database,
            unsaved,
            fault,
            scrub_at,
            kept_bytes: None,
            scrub_retry: SCRUB_RETRY,
            scrub_fault,
            was_damaged,
        };
        worker.flush();
        if worker.fault.is_none() {
            worker.paths.runtimes().iter().for_each(|runtime| _ = fs::remove_file(unsaved_file(runtime)));
        }
        Ok(worker)
    }

    pub fn run(mut self, jobs: Receiver<Job>) {
        loop {
            let first = match self.scrub_at.filter(|_| self.fault.is_none()) {
                Some(due) if due <= Instant::now() => Err(RecvTimeoutError::Timeout),
                Some(due) => jobs.recv_timeout(due - Instant::now()),
                None if self.fault.is_none() && self.database.as_ref().is_some_and(Database::is_bloated) => {
                    jobs.recv_timeout(IDLE)
                }
                None => jobs.recv().map_err(Into::into),
            };
            match first {
                Ok(first) => self.work([first].into_iter().chain(jobs.try_iter())),
                Err(RecvTimeoutError::Timeout) if self.scrub_at.is_some() => self.scrub(),
                Err(RecvTimeoutError::Timeout) => self.replace_database(Database::reopen),
                Err(RecvTimeoutError::Disconnected) => return,
            }
            memory::release();
        }
    }

    /// Commits that arrive together share one flush.
    fn work(&mut self, jobs: impl Iterator<Item = Job>) {
        let mut waiting = Vec::new();
        for job in jobs {
            match job {
                Job::Commit(changes, done) => {
                    self.unsaved.append(changes);
                    waiting.push(done);
                }
                Job::Read(range, done) => _ = done.send(self.read(range)),
                Job::HasRoom(done) => _ = done.send(self.check_room().is_ok()),
            }
        }
        if !waiting.is_empty() {
            self.flush();
        }
        waiting.into_iter().for_each(|done| _ = done.send(self.fault.clone().map_or(Ok(()), Err)));
    }

    fn flush(&mut self) {
        if self.unsaved.is_empty() {
            return;
        }
        match self
            .database
            .as_mut()
            .filter(|_| self.fault.is_none())
            .map(|database| database.write(&self.unsaved))
        {
            Some(Ok(())) => {
                if std::mem::take(&mut self.unsaved).put.contains_key(changes::SCRUB) {
                    let due = Instant::now() + SCRUB_DELAY;
                    // With less to keep, a rebuild that was waiting for room may fit.
                    if self.kept_bytes.take().is_some() || self.scrub_at.is_none() {
                        self.scrub_at = Some(due);
                    }
                }
                return;
            }
            Some(Err(error)) => self.fail(&error),
            None => {}
        }
        _ = self.write_unsaved_file();
    }

    fn fail(&mut self, error: &io::Error) {
        tracing::error!("cannot save to {}: {error}", self.paths.store().display());
        if is_damage(error) {
            salvage::note_damage(&self.paths, &error.to_string());
        }
        self.fault = Some(failed(error));
    }

    /// Keeps the unsaved changes in the runtime folder, for the next supervisor.
    fn write_unsaved_file(&self) -> io::Result<()> {
        write_private(&unsaved_file(&self.runtime), &frame::to_bytes(&self.unsaved))
    }

    fn read(&mut self, range: Range<Key>) -> Result<Entries> {
        let mut entries = if self.unsaved.deleted.contains(&range) {
            Entries::new()
        } else {
            self.read_stored(range.clone())
                .context(format!("cannot read {}", self.paths.store().display()))?
        };
        self.unsaved.lay_over(range, &mut entries);
        Ok(entries)
    }

    fn read_stored(&mut self, range: Range<Key>) -> io::Result<Entries> {
        let path = self.paths.store().join(CURRENT);
        let error = match self.database.as_ref().map(|database| database.read(range.clone())) {
            Some(Ok(entries)) => return Ok(entries),
            // sled refuses everything after a failed read too.
            Some(Err(error)) => {
                self.fail(&error);
                error
            }
            None if path.exists() => {
                io::Error::other(self.fault.as_ref().map(Fault::to_string).unwrap_or_default())
            }
            None => return Ok(Entries::new()),
        };
        backup::entries(&path, range).map_err(|_| error)
    }

    /// Writes a real file, since the free space that `statvfs` gives ignores quotas and failing disks.
    fn check_room(&self) -> io::Result<()> {
        let probe = self.paths.state().join("probe");
        fs::create_dir_all(self.paths.state())?;
        write_private(&probe, &vec![0xa5; (2 * RESERVE + 3 * self.unsaved.bytes()) as usize])?;
        fs::remove_file(probe)?;
        salvage::require_room(&self.paths)?;
        self.write_unsaved_file()
    }

    fn scrub(&mut self) {
        self.scrub_at = None;
        let copied = self.copy();
        self.scrub_fault.send_replace(copied.as_ref().err().map(failed));
        match copied {
            Ok(()) => {
                (self.kept_bytes, self.scrub_retry) = (None, SCRUB_RETRY);
                self.replace_database(Database::replace_with_copy);
            }
            Err(error) if is_damage(&error) => self.fail(&error),
            Err(error) => {
                tracing::warn!("cannot rebuild the store yet: {error}");
                self.scrub_at = Some(Instant::now() + self.scrub_retry);
            }
        }
    }

    /// Writes nothing unless all of the copy will fit.
    fn copy(&mut self) -> io::Result<()> {
        let Some(database) = &self.database else { return Ok(()) };
        let kept = self.kept_bytes.map_or_else(|| database.kept_bytes(), Ok)?;
        self.kept_bytes = Some(kept);
        disk::require_quota(&self.paths.store(), room_to_build(kept))?;
        database.copy().inspect_err(|_| self.scrub_retry *= 2)
    }

    fn replace_database(&mut self, how: fn(Database) -> io::Result<Database>) {
        match self.database.take().map(how).transpose() {
            Ok(renewed) => self.database = renewed,
            Err(error) => self.fail(&error),
        }
    }
}

fn failed(cause: impl ToString) -> Fault {
    FaultKind::Failed.because(cause.to_string())
}

fn unsaved_file(runtime: &RuntimeDir) -> PathBuf {
    runtime.0.join("unsaved")
}
