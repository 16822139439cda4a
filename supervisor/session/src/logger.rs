//! Decides when the lines that have left the screen, and the screen itself, go to the log's files.

use std::time::Duration;

use persist_history::Times;
use persist_model::History;
use persist_screen::Terminal;
use serde::{Deserialize, Serialize};

use crate::time::{Instant, earliest};

/// How far the files may be behind. Each write costs the disk a page or two, however little has changed.
const PERIOD: Duration = Duration::from_millis(1500);
const RETRY: Duration = Duration::from_secs(10);
/// Fewer bytes of lines than this compress badly, and are saved with the screen until there are more.
const MIN_BATCH: usize = 4 << 10;
/// A flood does not wait for the period.
const FLOOD_BATCH: usize = 512 << 10;
const MAX_BATCH: usize = 2 << 20;
/// With this much unwritten, the program waits for the disk, as it would if it wrote the file itself.
const MAX_WAITING: usize = 8 << 20;
/// After this long the disk is taken to have hung, and the program goes on. The oldest lines may then be lost.
const PATIENCE: Duration = Duration::from_secs(5);

/// One job for the holder, which answers with [`crate::Input::LogWritten`].
#[derive(Default)]
pub struct LogWrite {
    /// Delete the whole log, and write nothing.
    pub wipes: bool,
    /// The number of the first of the records.
    pub first: u64,
    pub records: Vec<u8>,
    pub times: Times,
    pub screen: Option<Vec<u8>>,
    /// All that has been written so far must then survive a power cut.
    pub flushes: bool,
    /// The limit on the log's size.
    pub size: u64,
}

#[derive(Clone, Copy)]
struct Job {
    since: Instant,
    end: u64,
    wipes: bool,
    flushes: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Logger {
    /// The lines before this one are in the files.
    written: u64,
    /// Some of those would not survive a power cut yet.
    is_unflushed: bool,
    /// The lines before this one came from the store, which must keep them until the files safely have them.
    inherited: u64,
    due: Option<Instant>,
    wants_wipe: bool,
    is_failing: bool,
    #[serde(skip)]
    job: Option<Job>,
    #[serde(skip)]
    is_blocking: bool,
}

impl Logger {
    /// `written` is the end of the log's files.
    pub fn new(written: u64, terminal: &Terminal) -> Self {
        Self { written, inherited: terminal.history().log_end(), ..Self::default() }
    }

    pub fn note_change(&mut self, now: Instant) {
        self.due = earliest([self.due, Some(now + PERIOD)]);
    }

    pub fn write_now(&mut self, now: Instant) {
        self.due = Some(now);
    }

    /// Call when the terminal has forgotten its lines.
    pub fn wipe(&mut self, terminal: &Terminal) {
        let end = terminal.history().log_end();
        (self.wants_wipe, self.is_failing, self.written, self.inherited) = (true, false, end, 0);
        self.job.iter_mut().for_each(|job| job.end = end);
    }

    pub fn is_wiping(&self) -> bool {
        self.wants_wipe || self.job.is_some_and(|job| job.wipes)
    }

    pub fn has_failed_to_wipe(&self) -> bool {
        self.wants_wipe && self.is_failing && self.job.is_none()
    }

    /// The job to begin now, if any. Once the session `has_ended`, the store takes the last few lines.
    pub fn poll(
        &mut self,
        terminal: &mut Terminal,
        history: History,
        has_ended: bool,
        now: Instant,
    ) -> Option<LogWrite> {
        let waiting = terminal.history().recent().bytes();
        let is_patient = |job: Job| now < job.since + PATIENCE;
        self.is_blocking = waiting >= MAX_WAITING && !self.is_failing && self.job.is_some_and(is_patient);
        if !history.on_disk {
            (self.due, self.wants_wipe) = (None, false);
        }
        if self.job.is_some() || !history.on_disk {
            return None;
        }
        let is_due =
            self.due.take_if(|due| has_ended || *due <= now).is_some() && !(has_ended && self.is_failing);
        if self.wants_wipe && (is_due || !self.is_failing) {
            self.wants_wipe = false;
            self.job = Some(Job { since: now, end: self.written, wipes: true, flushes: false });
            self.due = self.due.or(is_due.then_some(now));
            return Some(LogWrite { wipes: true, ..LogWrite::default() });
        }
        let is_urgent = waiting >= FLOOD_BATCH && !self.is_failing;
        let flushes = match has_ended {
            true => !self.is_settled(terminal),
            false => is_due || is_urgent && self.written < self.inherited,
        };
        if !flushes && !is_due && !is_urgent {
            return None;
        }
        // At the end the screen is only a second copy, which is not worth waiting for the disk.
        let has_screen = flushes || is_due;
        if has_screen {
            terminal.end();
        }
        let lines = terminal.history();
        let (mut batch, mut records) = lines.recent().copy(self.written, MAX_BATCH);
        if records.len() <= MIN_BATCH && batch.end == lines.log_end() {
            (batch, records) = (batch.start..batch.start, Vec::new());
        }
        let (times, rest) = (lines.times().of(batch.clone()), batch.end.max(lines.start_of_snapshot()));
        self.job = Some(Job { since: now, end: batch.end, wipes: false, flushes });
        let screen = has_screen.then(|| terminal.checkpoint(Some(rest)).screen);
        Some(LogWrite {
            wipes: false,
            first: batch.start,
            records,
            times,
            screen,
            flushes,
            size: history.log_size,
        })
    }

    pub fn finish(&mut self, succeeded: bool, terminal: &mut Terminal, now: Instant) {
        let Some(job) = self.job.take() else { return };
        // A wipe that was asked for during this job has yet to be tried.
        (self.is_failing, self.is_blocking) = (!succeeded && !self.wants_wipe, false);
        if !succeeded {
            self.wants_wipe |= job.wipes;
            self.due.get_or_insert(now + RETRY);
            return;
        }
        self.is_unflushed = !job.flushes && (self.is_unflushed || job.end > self.written);
        self.written = job.end;
        if self.is_unflushed {
            self.note_change(now);
        }
        terminal.drop_recent_before(self.written);
    }

    /// Whether the files are as complete as they can be made, but for lines that are too few for a batch.
    fn is_settled(&self, terminal: &mut Terminal) -> bool {
        let is_complete = self.written >= terminal.history_mut().recent().start_of_newest(MIN_BATCH);
        self.job.is_none() && (self.is_failing || is_complete && !self.is_unflushed && !self.wants_wipe)
    }

    pub fn is_idle(&self) -> bool {
        self.job.is_none()
    }

    /// The first line that a checkpoint for the store must have. With `is_last`, no write to the log will follow.
    pub fn start_of_checkpoint(&self, terminal: &mut Terminal, history: History, is_last: bool) -> u64 {
        let lines = terminal.history_mut();
        let newest = lines.start_of_snapshot();
        if is_last || self.is_failing || self.written < self.inherited {
            newest.min(self.written.max(lines.log_end().saturating_sub(history.lines.max(1000))))
        } else {
            newest
        }
    }

    /// Whether the program must wait for the disk.
    pub fn is_blocking(&self) -> bool {
        self.is_blocking
    }

    pub fn deadline(&self) -> Option<Instant> {
        let patience = self.job.filter(|_| self.is_blocking).map(|job| job.since + PATIENCE);
        earliest([self.due.filter(|_| self.job.is_none()), patience])
    }
}
