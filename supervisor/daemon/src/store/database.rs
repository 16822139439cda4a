//! The sled database on disk: opening, writing and building it.
//!
//! ```text
//! store/FORMAT       the version of everything stored
//! store/db/          sled's files
//! store/db/backup    the last good copy
//! store/db.new/      a database that is being built
//! store/db.old/      a whole database, which is used if there is no `db`
//! ```

use std::cell::Cell;
use std::fs;
use std::io::{self, ErrorKind};
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use persist_system::write_private;

use super::backup::Backup;
use super::changes::{self, Changes, Entries, Key};
use super::disk::{self, RESERVE, require_room};
use super::metadata::Metadata;
use super::watchdog::{Work, watched};
use super::{damaged, is_damage};

pub const FORMAT: u32 = 2;
pub const CURRENT: &str = "db";
const NEW: &str = "db.new";
const OLD: &str = "db.old";
/// sled takes a foreign folder for an empty database. One that lacks this key is not ours, or not whole.
const SENTINEL: &[u8] = b"persist";

const WORTH_REOPENING: u64 = 1 << 20;
const MUST_REOPEN: u64 = 4 << 20;
/// What sled keeps for a commit besides its values.
const COMMIT_OVERHEAD: u64 = 2 << 10;
const BACKUP_RETRY: Duration = Duration::from_secs(60);

/// Small leaves, since a leaf is rewritten whole and values are kilobytes.
type Db = sled::Db<4>;
type Entry = io::Result<(Key, Vec<u8>)>;

pub enum OpenError {
    Newer(u32),
    /// The files are there and make no sense.
    Unreadable(String),
    /// The disk is full or failing, which says nothing about the files.
    Unavailable(io::Error),
}

impl From<io::Error> for OpenError {
    fn from(error: io::Error) -> Self {
        use ErrorKind::{InvalidInput, IsADirectory, NotADirectory, NotFound, Unsupported};
        if is_damage(&error)
            || matches!(error.kind(), InvalidInput | Unsupported | NotADirectory | IsADirectory | NotFound)
        {
            Self::Unreadable(error.to_string())
        } else {
            Self::Unavailable(error)
        }
    }
}

pub struct Database {
    folder: PathBuf,
    /// Dropping flushes, and after a failed write a flush hangs. So it is dropped only by `close`.
    db: ManuallyDrop<Db>,
    /// `None` while there is no room for one.
    backup: Option<Backup>,
    backup_retry: Instant,
    /// Bytes read and written since it was opened, nearly all of which sled's cache still holds.
    cached: Cell<u64>,
}

impl Database {
    /// Checks the format, and finishes or undoes what a crash cut short, so that there is a database to open.
    pub fn prepare(folder: &Path) -> Result<(), OpenError> {
        let (current, old) = (folder.join(CURRENT), folder.join(OLD));
        match fs::read(folder.join("FORMAT")).map(|text| String::from_utf8_lossy(&text).trim().parse()) {
            Ok(Ok(FORMAT)) => {}
            Ok(Ok(1)) => raise_format(folder)?,
            Ok(Ok(version)) if version > FORMAT => return Err(OpenError::Newer(version)),
            Ok(_) => return Err(OpenError::Unreadable("its FORMAT file is damaged".to_owned())),
            Err(error) if error.kind() == ErrorKind::NotFound && !current.exists() => write_format(folder)?,
            Err(error) => return Err(error.into()),
        }
        if !current.exists() && old.exists() {
            fs::rename(&old, &current)?;
        }
        remove_drafts(folder)?;
        if !current.exists() {
            build(folder, std::iter::empty())?;
            fs::rename(folder.join(NEW), &current)?;
            disk::sync(folder)?;
        }
        Ok(())
    }

    pub fn open(folder: &Path) -> io::Result<Self> {
        let backup = Backup::open(&folder.join(CURRENT))
            .inspect_err(|error| tracing::debug!("the store's backup is to be written anew: {error}"));
        // An open writes the index anew, and sled must not run out of room. The backup serves reads meanwhile.
        if backup.is_ok() {
            require_room_to_open(folder)?;
        }
        Self::open_with(folder, backup.ok(), Self::check)
    }

    fn open_with(
        folder: &Path,
        backup: Option<Backup>,
        check: fn(&Self) -> io::Result<()>,
    ) -> io::Result<Self> {
        let mut database = Self::open_unchecked(folder, backup)?;
        match check(&database).and_then(|()| database.back_up(&Changes::default())) {
            Ok(()) => Ok(database),
            Err(error) => {
                database.close();
                Err(error)
            }
        }
    }

    /// Checks only sled's index, and writes no backup.
    pub fn open_unchecked(folder: &Path, backup: Option<Backup>) -> io::Result<Self> {
        let path = folder.join(CURRENT);
        let reached = backup.as_ref().map(Backup::position);
        let position = guarded(Work::Open, || Metadata::of(&path).prepare(reached))?;
        // The backup is behind if a crash came between the two writes of a commit.
        let backup = backup.filter(|backup| backup.position() == position);
        let db = open_sled(&path)?;
        Ok(Self { folder: folder.to_owned(), db, backup, backup_retry: Instant::now(), cached: Cell::new(0) })
    }

    /// Histories are too big to read at every start, so damage to one is found when it is used.
    fn check(&self) -> io::Result<()> {
        if !guarded(Work::Read, || self.db.contains_key(SENTINEL))? {
            return Err(damaged("its contents are missing"));
        }
        let mut entries =
            [changes::RECORD, changes::EVENTS].into_iter().flat_map(|kind| self.scan(changes::all_of(kind)));
        entries.try_for_each(|entry| entry.map(drop))
    }

    /// Whether reopening would give back enough memory to be worth it, and the disk has room for that. It takes more
    /// to be worth keeping commits waiting.
    pub fn is_bloated(&self, is_idle: bool) -> bool {
        self.cached.get() > if is_idle { WORTH_REOPENING } else { MUST_REOPEN }
            && require_room_to_open(&self.folder).is_ok()
    }

    /// The only way to empty sled's cache, which overshoots its limit by megabytes and stays so.
    pub fn reopen(mut self) -> io::Result<Self> {
        let (folder, backup) = (self.folder.clone(), self.backup.take());
        self.close();
        // What the open itself has read is not counted, or it would trigger the next reopening.
        Self::open_with(&folder, backup, |_| Ok(())).inspect(|database| database.cached.set(0))
    }

    pub fn read(&self, range: Range<Key>) -> io::Result<Entries> {
        let mut entries = Entries::new();
        self.read_into(range, &mut entries).map(|()| entries)
    }

    /// After an error, `entries` has those that came before it.
    pub fn read_into(&self, range: Range<Key>, entries: &mut Entries) -> io::Result<()> {
        self.scan(range).try_for_each(|entry| entry.map(|(key, value)| _ = entries.insert(key, value.into())))
    }

    /// Given the end of a range, sled would still read every leaf after it, which may be all of the store.
    fn scan(&self, range: Range<Key>) -> impl Iterator<Item = Entry> {
        let mut entries = self.db.range(&range.start[..]..);
        std::iter::from_fn(move || guarded(Work::Read, || entries.next().transpose()).transpose())
            .map(|entry| entry.map(|(key, value)| (key.to_vec(), value.to_vec())))
            .take_while(move |entry| !entry.as_ref().is_ok_and(|(key, _)| *key >= range.end))
            .inspect(|entry| self.cached.update(|cached| cached + value_size(entry)))
    }

    /// Applies `changes` atomically, and returns when they would survive a power cut.
    pub fn write(&mut self, changes: &Changes) -> io::Result<()> {
        let bytes = changes.bytes();
        require_room(&self.folder, 3 * bytes)?;
        let cached = self.cached.get();
        let deleted = changes.deleted.iter().flat_map(|range| self.scan(range.clone()));
        let deleted: Vec<Key> = deleted.map(|entry| Ok(entry?.0)).collect::<io::Result<_>>()?;
        let mut batch = sled::Batch::default();
        changes.put.iter().for_each(|(key, value)| batch.insert(&key[..], &value[..]));
        self.cached.update(|cached| cached + bytes + COMMIT_OVERHEAD);
        guarded(Work::Write { bytes: self.cached.get() - cached }, || {
            // A batch would keep the leaves that it empties. Nothing is written before the flush, which is atomic.
            deleted.iter().try_for_each(|key| self.db.remove(key).map(drop))?;
            self.db.apply_batch(batch)?;
            self.db.flush()
        })?;
        self.back_up(changes)
    }

    /// Brings the backup up to date with a commit. If it cannot be, the database goes without one.
    fn back_up(&mut self, changes: &Changes) -> io::Result<()> {
        let path = self.folder.join(CURRENT);
        let position = Metadata::of(&path).position()?;
        if let Some(Err(error)) = self.backup.as_mut().map(|backup| backup.append(changes, position)) {
            tracing::warn!("cannot add to the store's backup: {error}");
            self.discard_backup()?;
        }
        if self.backup.is_some() || Instant::now() < self.backup_retry {
            return Ok(());
        }
        let created = disk::size(&path.join("slabs"))
            .and_then(|size| require_room(&path, size + RESERVE))
            .and_then(|()| Backup::create(&path, self.scan(changes::everything()), position));
        match created {
            Ok(backup) => self.backup = Some(backup),
            Err(error) if is_damage(&error) => return Err(error),
            Err(error) => {
                tracing::warn!("the store has no backup for now: {error}");
                self.backup_retry = Instant::now() + BACKUP_RETRY;
                self.discard_backup()?;
            }
        }
        Ok(())
    }

    pub fn backup(&mut self) -> Option<&mut Backup> {
        self.backup.as_mut()
    }

    /// The next commit writes a new one.
    pub fn discard_backup(&mut self) -> io::Result<()> {
        self.backup = None;
        Backup::remove(&self.folder.join(CURRENT))
    }

    /// Only for a database on which no write has failed.
    pub fn close(self) {
        drop(ManuallyDrop::into_inner(self.db));
    }
}

fn require_room_to_open(folder: &Path) -> io::Result<()> {
    require_room(folder, disk::size(&folder.join(CURRENT).join("metadata")).unwrap_or(0))
}

fn value_size(entry: &Entry) -> u64 {
    entry.as_ref().map_or(0, |(_, value)| value.len() as u64)
}

pub fn write_format(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    write_private(&folder.join("FORMAT"), format!("{FORMAT}\n").as_bytes())
}

/// The entries of format 1 are valid in this one, but an older persist would miss the logs. The number is overwritten
/// in place, which needs no room on the disk.
fn raise_format(folder: &Path) -> io::Result<()> {
    let mut file = fs::File::options().write(true).open(folder.join("FORMAT"))?;
    io::Write::write_all(&mut file, format!("{FORMAT}\n").as_bytes())?;
    file.sync_data()
}

fn open_sled(path: &Path) -> io::Result<ManuallyDrop<Db>> {
    let config = sled::Config::new()
        .path(path)
        .cache_capacity_bytes(256 << 10)
        .flush_every_ms(None)
        .zstd_compression_level(1);
    // Otherwise a flush moves other leaves, and after a damaged one the next flush hangs, even within an open.
    let config = sled::Config { target_heap_file_fill_ratio: 0.0, ..config };
    // The supervisor before us lets go of its lock a moment before it lets go of sled's.
    for _ in 0..100 {
        match guarded(Work::Open, || config.open()) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                std::thread::sleep(Duration::from_millis(20))
            }
            opened => return opened.map(ManuallyDrop::new),
        }
    }
    Err(io::Error::new(ErrorKind::WouldBlock, "another process has it open"))
}

/// The room that building a database of `bytes` takes. sled rounds a leaf's size up, by a half at most.
pub fn room_to_build(bytes: u64) -> u64 {
    bytes + bytes / 2 + RESERVE
}

/// Builds `db.new`, or leaves nothing of it.
pub fn build(folder: &Path, entries: impl Iterator<Item = Entry>) -> io::Result<()> {
    let path = folder.join(NEW);
    disk::remove(&path)?;
    require_room(folder, 0)?;
    let built = open_sled(&path).and_then(|db| {
        let mut is_closable = true;
        let filled = fill(folder, entries, |batch, bytes| {
            let flushed = guarded(Work::Write { bytes }, || db.apply_batch(batch).and_then(|()| db.flush()));
            is_closable = flushed.is_ok();
            flushed.map(drop)
        });
        if is_closable {
            drop(ManuallyDrop::into_inner(db));
        }
        filled
    });
    // sled syncs what it writes, but not the files and folders that it creates.
    built.and_then(|()| disk::sync_tree(&path)).inspect_err(|_| {
        if let Err(error) = disk::truncate_tree(&path).and(disk::remove(&path)) {
            tracing::warn!("cannot remove {}: {error}", path.display());
        }
    })
}

/// Hands `entries` to `write` in batches, each of which fits in memory and on the disk.
fn fill(
    folder: &Path,
    entries: impl Iterator<Item = Entry>,
    mut write: impl FnMut(sled::Batch, u64) -> io::Result<()>,
) -> io::Result<()> {
    let kept =
        entries.filter(|entry| !entry.as_ref().is_ok_and(|(key, _)| changes::scrub_marks().contains(key)));
    let mut entries = kept.chain([Ok((SENTINEL.to_vec(), Vec::new()))]).peekable();
    while entries.peek().is_some() {
        let (mut batch, mut bytes) = (sled::Batch::default(), 0);
        while let Some(entry) = entries.next_if(|_| bytes < RESERVE) {
            bytes += value_size(&entry);
            let (key, value) = entry?;
            batch.insert(key, value);
        }
        require_room(folder, 2 * bytes)?;
        write(batch, bytes)?;
    }
    Ok(())
}

/// Puts `db.new` in the place of the database, which is deleted, or with `aside` moved there.
pub fn replace(folder: &Path, aside: Option<&Path>) -> io::Result<()> {
    let [current, new, old] = [CURRENT, NEW, OLD].map(|name| folder.join(name));
    // At every step, either `db` or `db.old` is whole.
    disk::remove(&old)?;
    fs::rename(&new, &old)?;
    disk::sync(folder)?;
    if current.exists() {
        fs::rename(&current, aside.unwrap_or(&new))?;
    }
    fs::rename(&old, &current)?;
    disk::sync(folder)?;
    remove_drafts(folder)
}

fn remove_drafts(folder: &Path) -> io::Result<()> {
    [NEW, OLD].iter().try_for_each(|name| disk::remove(&folder.join(name)))
}

/// sled answers some kinds of damage with a panic or not at all, and begins its errors with places in its own source.
fn guarded<T>(work: Work, call: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let outcome = watched(work, || catch_unwind(AssertUnwindSafe(call)));
    let outcome = outcome.unwrap_or_else(|_| Err(damaged("it is damaged")));
    outcome.map_err(|error| match error.to_string().rsplit_once(" -> ") {
        Some((_, cause)) => io::Error::new(error.kind(), cause),
        None => error,
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    fn leaves(folder: &Path) -> usize {
        let mut leaves = BTreeMap::new();
        let frames = Metadata::of(&folder.join(CURRENT)).frames_since(None).unwrap();
        frames.replay(|leaf, slot| _ = leaves.insert(leaf, slot)).unwrap();
        leaves.into_values().flatten().count()
    }

    /// Each list of keys moves on, as a session's commands do.
    #[test]
    fn deleted_entries_leave_no_leaves_behind() {
        let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
        let folder = folder.path();
        assert!(Database::prepare(folder).is_ok());
        let mut database = Database::open(folder).unwrap();
        let (mut expected, mut ends) = (database.read(changes::everything()).unwrap(), [0_u64; 4]);
        for round in 1..=200 {
            let list = random.usize(..ends.len());
            let key = |number: u64| [&[b'w' + list as u8][..], &number.to_be_bytes()].concat();
            let (start, kept) = (ends[list], random.u64(..20));
            ends[list] += random.u64(..20);
            let put =
                (start..ends[list]).map(|number| (key(number), vec![round; random.usize(..2000)].into()));
            let changes =
                Changes { deleted: vec![key(0)..key(start.saturating_sub(kept))], put: put.collect() };
            database.write(&changes).unwrap();
            changes.lay_over(changes::everything(), &mut expected);
            if round % 50 == 0 {
                database = database.reopen().unwrap();
            }
            assert!(database.read(changes::everything()).unwrap() == expected, "in round {round}");
        }
        assert!(leaves(folder) <= expected.len(), "{} leaves for {} entries", leaves(folder), expected.len());
        database.close();
    }
}
