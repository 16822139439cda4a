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

use persist_protocol::{Context, FaultKind, Launcher, Paths, Result, RuntimeDir, frame, write_private};
use persist_system::memory;
use tokio::sync::oneshot::Sender;

use super::changes::{self, Changes, Entries, Key};
use super::database::{Database, FORMAT, OpenError, RESERVE};
use super::salvage;

/// Lets a run of kills share one rebuild.
const SCRUB_DELAY: Duration = Duration::from_millis(500);
const SCRUB_RETRY: Duration = Duration::from_secs(10);
/// Longer than the time between a busy session's checkpoints.
const IDLE: Duration = Duration::from_millis(1500);

pub enum Job {
    /// Answered with the reason, if the changes are not on disk.
    Commit(Changes, Sender<Option<String>>),
    Read(Range<Key>, Sender<Result<Entries>>),
    /// Whether a fresh supervisor would be able to save.
    HasRoom(Sender<bool>),
}

pub struct Worker {
    paths: Paths,
    runtime: RuntimeDir,
    database: Option<Database>,
    unsaved: Changes,
    fault: Option<String>,
    scrub_at: Option<Instant>,
    /// The store that was there has just been set aside.
    pub was_damaged: bool,
}

impl Worker {
    /// Fails only for a store that must not be touched.
    pub fn open(paths: Paths, launcher: Launcher) -> Result<Self> {
        let (database, salvaged, fault) = match salvage::open(&paths) {
            Ok((database, salvaged)) => (Some(database), salvaged, None),
            Err(OpenError::Unavailable(error)) => (None, None, Some(error.to_string())),
            Err(OpenError::Unreadable(cause)) => (None, None, Some(cause)),
            Err(OpenError::Newer(version)) => {
                return Err(FaultKind::Unsupported.because(format!(
                    "{} was written by a newer persist (format {version}, and this one reads {FORMAT}); upgrade persist",
                    paths.store().display()
                )));
            }
        };
        let scrub_at = database.as_ref().filter(|database| database.needs_scrub()).map(|_| Instant::now());
        let (was_damaged, mut unsaved) = (salvaged.is_some(), salvaged.unwrap_or_default());
        for bytes in paths.runtimes().iter().filter_map(|runtime| fs::read(carried(runtime)).ok()) {
            unsaved.append(frame::from_bytes(&bytes).unwrap_or_default());
        }
        let mut worker =
            Self { runtime: paths.runtime(launcher), paths, database, unsaved, fault, scrub_at, was_damaged };
        worker.flush();
        if worker.fault.is_none() {
            worker.paths.runtimes().iter().for_each(|runtime| _ = fs::remove_file(carried(runtime)));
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
                Err(RecvTimeoutError::Timeout) => self.renew(Database::reopen),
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
                Job::HasRoom(done) => _ = done.send(self.probe().is_ok()),
            }
        }
        if !waiting.is_empty() {
            self.flush();
        }
        waiting.into_iter().for_each(|done| _ = done.send(self.fault.clone()));
    }

    fn flush(&mut self) {
        if self.unsaved.is_empty() {
            return;
        }
        match self
            .database
            .as_ref()
            .filter(|_| self.fault.is_none())
            .map(|database| database.write(&self.unsaved))
        {
            Some(Ok(())) => {
                if std::mem::take(&mut self.unsaved).put.contains_key(changes::SCRUB) {
                    self.scrub_at.get_or_insert(Instant::now() + SCRUB_DELAY);
                }
                return;
            }
            Some(Err(error)) => self.fail(&error),
            None => {}
        }
        _ = self.carry();
    }

    fn fail(&mut self, error: &io::Error) {
        tracing::error!("cannot save to {}: {error}", self.paths.store().display());
        salvage::note_damage(&self.paths, error);
        self.fault = Some(error.to_string());
    }

    fn carry(&self) -> io::Result<()> {
        write_private(&carried(&self.runtime), &frame::to_bytes(&self.unsaved))
    }

    fn read(&mut self, range: Range<Key>) -> Result<Entries> {
        let doing = format!("cannot read {}", self.paths.store().display());
        let replaced = self.unsaved.deleted.contains(&range);
        let mut entries = match &self.database {
            // sled refuses everything after a failed read too.
            Some(database) if !replaced => {
                database.read(range.clone()).inspect_err(|error| self.fail(error)).context(doing)?
            }
            None if !replaced && self.paths.store().join("db").exists() => {
                return Err(self.fault.clone().unwrap_or_default()).context(doing);
            }
            _ => Entries::new(),
        };
        self.unsaved.lay_over(range, &mut entries);
        Ok(entries)
    }

    /// Really writes, since a quota or a failing disk shows in no figure.
    fn probe(&self) -> io::Result<()> {
        let probe = self.paths.state().join("probe");
        fs::create_dir_all(self.paths.state())?;
        write_private(&probe, &vec![0xa5; (2 * RESERVE + 2 * self.unsaved.bytes()) as usize])?;
        fs::remove_file(probe)?;
        self.carry()
    }

    fn scrub(&mut self) {
        self.scrub_at = None;
        if let Some(Err(error)) = self.database.as_ref().map(Database::copy) {
            tracing::warn!("cannot rebuild the store yet: {error}");
            self.scrub_at = Some(Instant::now() + SCRUB_RETRY);
            if salvage::note_damage(&self.paths, &error) {
                self.fail(&error);
            }
            return;
        }
        self.renew(Database::replace_with_copy);
    }

    fn renew(&mut self, how: fn(Database) -> io::Result<Database>) {
        match self.database.take().map(how).transpose() {
            Ok(renewed) => self.database = renewed,
            Err(error) => self.fail(&error),
        }
    }
}

fn carried(runtime: &RuntimeDir) -> PathBuf {
    runtime.0.join("unsaved")
}
