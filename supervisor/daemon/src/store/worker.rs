//! The one thread that touches sled, which can deadlock if there are more.
//!
//! After a failed write it touches sled no more. Changes then collect in memory, with a copy in the runtime folder,
//! until a fresh supervisor finds room for them.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use persist_model::{Context, Fault, FaultKind, Launcher, Result};
use persist_system::memory;
use persist_system::{Paths, RuntimeDir, write_private};
use persist_wire::frame;
use tokio::sync::oneshot::Sender;
use tokio::sync::watch;

use super::backup::{Backup, Compacted};
use super::changes::{self, Changes, Entries, Key};
use super::database::{CURRENT, Database, FORMAT, OpenError};
use super::disk::RESERVE;
use super::scrub::{self, Failure, Turn};
use super::{backup, is_damage, salvage};

/// Lets a run of kills share one scrub.
const SCRUB_DELAY: Duration = Duration::from_millis(500);
const SCRUB_RETRY: Duration = Duration::from_secs(10);
/// Longer than the time between a busy session's checkpoints.
const IDLE: Duration = Duration::from_millis(1500);
const COMPACTION_RETRY: Duration = Duration::from_secs(60);
/// The name of the thread that scrubs, or compacts the backup.
pub const HELPER: &str = "store-helper";

pub enum Job {
    Commit(Changes, Sender<Result<()>>),
    Read(Range<Key>, Sender<Result<Entries>>),
    /// Whether a fresh supervisor would be able to save.
    HasRoom(Sender<bool>),
    /// The scrub for these marks has ended.
    Scrubbed(BTreeSet<Key>, Result<u64, Failure>),
    Compacted(io::Result<Compacted>),
}

pub struct Worker {
    paths: Paths,
    runtime: RuntimeDir,
    database: Option<Database>,
    unsaved: Changes,
    /// Why nothing more is written to the database.
    fault: Option<Fault>,
    turn: Turn,
    /// The committed marks that no scrub has taken up.
    marks: BTreeSet<Key>,
    scrub_at: Option<Instant>,
    compaction_retry: Instant,
    has_helper: bool,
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
        // Committing the marks again resumes a scrub that was cut short, and has the backup note how far it must reach.
        let marks = database.as_ref().and_then(|database| database.read(changes::scrub_marks()).ok());
        let mut unsaved = Changes { put: marks.unwrap_or_default(), ..Changes::default() };
        for bytes in paths.runtimes().iter().filter_map(|runtime| fs::read(unsaved_file(runtime)).ok()) {
            unsaved.append(frame::from_bytes(&bytes).unwrap_or_default());
        }
        let mut worker = Self {
            runtime: paths.runtime(launcher),
            paths,
            database,
            unsaved,
            fault,
            turn: Turn::default(),
            marks: BTreeSet::new(),
            scrub_at: None,
            compaction_retry: Instant::now(),
            has_helper: false,
            scrub_fault,
            was_damaged,
        };
        worker.flush();
        if worker.fault.is_none() {
            worker.paths.runtimes().iter().for_each(|runtime| _ = fs::remove_file(unsaved_file(runtime)));
        }
        Ok(worker)
    }

    /// `own` leads to `jobs`, for the helper's answer.
    pub fn run(mut self, jobs: Receiver<Job>, own: &mpsc::Sender<Job>) {
        let (turn, mut release_at) = (self.turn.clone(), Some(Instant::now()));
        loop {
            if release_at.take_if(|due| *due <= Instant::now()).is_some() {
                memory::release();
            }
            let scrub_at = self.scrub_at.filter(|_| self.fault.is_none() && !self.has_helper);
            let first = match scrub_at {
                Some(due) if due <= Instant::now() => Err(RecvTimeoutError::Timeout),
                Some(due) => jobs.recv_timeout(due - Instant::now()),
                None if self.is_bloated(true) || release_at.is_some() => jobs.recv_timeout(IDLE),
                None => jobs.recv().map_err(Into::into),
            };
            let _turn = turn.take();
            match first {
                Ok(first) => self.work([first].into_iter().chain(jobs.try_iter())),
                Err(RecvTimeoutError::Timeout) if scrub_at.is_some() => self.start_scrub(own),
                Err(RecvTimeoutError::Timeout) if self.is_bloated(true) => self.reopen(),
                Err(RecvTimeoutError::Timeout) => continue,
                Err(RecvTimeoutError::Disconnected) => return,
            }
            if self.is_bloated(false) {
                self.reopen();
            }
            self.start_compaction(own);
            release_at.get_or_insert(Instant::now() + IDLE);
        }
    }

    /// Never during a scrub, which would have to begin again.
    fn is_bloated(&self, is_idle: bool) -> bool {
        let is_bloated = |database: &Database| database.is_bloated(is_idle);
        self.fault.is_none() && !self.has_helper && self.database.as_ref().is_some_and(is_bloated)
    }

    fn reopen(&mut self) {
        match self.database.take().map(Database::reopen).transpose() {
            Ok(reopened) => self.database = reopened,
            Err(error) => self.fail(&error),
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
                Job::Scrubbed(marks, outcome) => self.scrubbed(marks, outcome),
                Job::Compacted(outcome) => self.compacted(outcome),
            }
        }
        if !waiting.is_empty() || self.fault.is_none() {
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
                for mark in std::mem::take(&mut self.unsaved).scrub_marks() {
                    self.marks.insert(mark.clone());
                    self.scrub_at.get_or_insert(Instant::now() + SCRUB_DELAY);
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

    fn backup(&mut self) -> Option<&mut Backup> {
        self.database.as_mut()?.backup()
    }

    fn start_helper(
        &mut self,
        jobs: &mpsc::Sender<Job>,
        work: impl FnOnce(&Path) -> Job + Send + 'static,
    ) -> io::Result<()> {
        let (db, jobs) = (self.paths.store().join(CURRENT), jobs.clone());
        std::thread::Builder::new().name(HELPER.to_owned()).spawn(move || _ = jobs.send(work(&db)))?;
        self.has_helper = true;
        Ok(())
    }

    fn start_compaction(&mut self, jobs: &mpsc::Sender<Job>) {
        if self.fault.is_none()
            && !self.has_helper
            && self.compaction_retry <= Instant::now()
            && let Some(end) =
                self.backup().filter(|backup| backup.is_bloated()).map(|backup| backup.length())
            && let Err(error) = self.start_helper(jobs, move |db| Job::Compacted(backup::compact(db, end)))
        {
            self.compacted(Err(error));
        }
    }

    fn compacted(&mut self, outcome: io::Result<Compacted>) {
        self.has_helper = false;
        let db = self.paths.store().join(CURRENT);
        let switch = |compacted| self.backup().map_or(Ok(()), |backup| backup.switch_to(&db, compacted));
        let Err(error) = outcome.and_then(switch) else { return };
        tracing::warn!("cannot compact the store's backup: {error}");
        self.compaction_retry = Instant::now() + COMPACTION_RETRY;
        if is_damage(&error)
            && let Some(Err(error)) = self.database.as_mut().map(Database::discard_backup)
        {
            self.fail(&error);
        }
    }

    fn start_scrub(&mut self, jobs: &mpsc::Sender<Job>) {
        self.scrub_at = None;
        let (marks, turn) = (std::mem::take(&mut self.marks), self.turn.clone());
        let taken = marks.clone();
        let work = move |db: &Path| Job::Scrubbed(taken.clone(), scrub::run(db, &taken, &turn));
        if let Err(error) = self.start_helper(jobs, work) {
            self.scrubbed(marks, Err(Failure::Database(error)));
        }
    }

    fn scrubbed(&mut self, marks: BTreeSet<Key>, outcome: Result<u64, Failure>) {
        self.has_helper = false;
        let outcome = match outcome {
            Ok(erased) => {
                self.backup().into_iter().for_each(|backup| backup.note_erased(erased));
                Ok(())
            }
            Err(Failure::Database(error)) => Err(error),
            Err(Failure::Backup(error)) => {
                tracing::warn!("cannot erase from the store's backup, so it is written anew: {error}");
                self.database.as_mut().map_or(Err(error), Database::discard_backup)
            }
        };
        let Err(error) = outcome else {
            // A session that was marked again meanwhile has more to erase.
            for mark in marks.difference(&self.marks) {
                if !self.unsaved.put.contains_key(mark) {
                    self.unsaved.unmark(mark);
                }
            }
            self.scrub_fault.send_replace(None);
            return;
        };
        self.marks.extend(marks);
        if is_damage(&error) {
            self.fail(&error);
        } else if error.kind() == ErrorKind::NotFound && self.paths.store().exists() {
            self.scrub_at = Some(Instant::now() + SCRUB_DELAY);
        } else {
            tracing::warn!("cannot erase from the store yet: {error}");
            self.scrub_fault.send_replace(Some(failed(error)));
            self.scrub_at = Some(Instant::now() + SCRUB_RETRY);
        }
    }
}

fn failed(cause: impl ToString) -> Fault {
    FaultKind::Failed.because(cause.to_string())
}

fn unsaved_file(runtime: &RuntimeDir) -> PathBuf {
    runtime.0.join("unsaved")
}
