//! The sled database on disk: opening, writing and rebuilding it.
//!
//! ```text
//! store/FORMAT    the version of everything stored
//! store/db/       sled's files
//! ```

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use persist_protocol::write_private;
use sled::InlineArray;

use super::changes::{Changes, Entries, Key, SCRUB};

pub const FORMAT: u32 = 1;
/// sled takes a damaged log for an empty database. One that lacks this key is not ours, or not whole.
const SENTINEL: &[u8] = b"persist";
/// sled cannot go on after running out of room, so writing stops this far short of it.
pub const RESERVE: u64 = 1 << 20;

const WORTH_REOPENING: u64 = 1 << 20;

/// Small leaves, since a leaf is rewritten whole and values are kilobytes.
type Db = sled::Db<4>;

pub enum OpenError {
    Newer(u32),
    /// The files are there and make no sense.
    Unreadable(String),
    /// The disk is full or failing, which says nothing about the files.
    Unavailable(io::Error),
}

impl From<io::Error> for OpenError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::InvalidData
            | ErrorKind::InvalidInput
            | ErrorKind::UnexpectedEof
            | ErrorKind::Unsupported => Self::Unreadable(error.to_string()),
            ErrorKind::NotADirectory | ErrorKind::IsADirectory | ErrorKind::NotFound => {
                Self::Unreadable(error.to_string())
            }
            _ => Self::Unavailable(error),
        }
    }
}

pub struct Database {
    folder: PathBuf,
    /// Dropping flushes, and after a failed write a flush hangs. So it is dropped only by `close`.
    db: ManuallyDrop<Db>,
    /// Bytes read and written since it was opened, nearly all of which sled's cache still holds.
    cached: Cell<u64>,
}

impl Database {
    pub fn open(folder: &Path) -> Result<Self, OpenError> {
        let (current, old) = (folder.join("db"), folder.join("db.old"));
        match fs::read(folder.join("FORMAT")).map(|text| String::from_utf8_lossy(&text).trim().parse()) {
            Ok(Ok(FORMAT)) => {}
            Ok(Ok(version)) if version > FORMAT => return Err(OpenError::Newer(version)),
            Ok(_) => return Err(OpenError::Unreadable("its FORMAT file is damaged".to_owned())),
            Err(error) if error.kind() == ErrorKind::NotFound && !current.exists() => {
                fs::create_dir_all(folder)?;
                write_private(&folder.join("FORMAT"), format!("{FORMAT}\n").as_bytes())?;
            }
            Err(error) => return Err(error.into()),
        }
        // A rebuild was cut short between its two renames.
        if !current.exists() && old.exists() {
            fs::rename(&old, &current)?;
        }
        remove_drafts(folder)?;
        if !current.exists() {
            let draft = folder.join("db.new");
            build(&draft, std::iter::empty())?;
            fs::rename(draft, &current)?;
            File::open(folder)?.sync_all()?;
        }
        Ok(Self::at(folder.to_owned())?)
    }

    /// Fails for a database that opened, but as an empty one.
    pub fn check_whole(&self) -> io::Result<()> {
        let missing = || io::Error::new(ErrorKind::InvalidData, "its contents are missing");
        guarded(|| self.db.contains_key(SENTINEL))?.then_some(()).ok_or_else(missing)
    }

    fn at(folder: PathBuf) -> io::Result<Self> {
        Ok(Self { db: open_sled(&folder.join("db"))?, folder, cached: Cell::new(0) })
    }

    /// Whether reopening would give back enough memory to be worth it, and the disk has room for that.
    pub fn is_bloated(&self) -> bool {
        self.cached.get() > WORTH_REOPENING && require_room(&self.folder, RESERVE).is_ok()
    }

    /// The only way to empty sled's cache, which overshoots its limit by megabytes and stays so.
    pub fn reopen(self) -> io::Result<Self> {
        let folder = self.folder.clone();
        self.close();
        Self::at(folder)
    }

    pub fn read(&self, range: Range<Key>) -> io::Result<Entries> {
        let mut entries = Entries::new();
        self.read_into(range, &mut entries).map(|()| entries)
    }

    /// After an error, `entries` has those that came before it.
    pub fn read_into(&self, range: Range<Key>, entries: &mut Entries) -> io::Result<()> {
        guarded(|| {
            for entry in self.scan(&range) {
                let (key, value) = entry?;
                self.cached.update(|cached| cached + value.len() as u64);
                entries.insert(key.to_vec(), value.to_vec().into());
            }
            Ok(())
        })
    }

    /// Given the end of a range, sled would still read every leaf after it, which may be all of the store.
    fn scan(&self, range: &Range<Key>) -> impl Iterator<Item = io::Result<(InlineArray, InlineArray)>> {
        let is_past = |(key, _): &(InlineArray, InlineArray)| key[..] >= range.end[..];
        self.db.range(&range.start[..]..).take_while(move |entry| !entry.as_ref().is_ok_and(is_past))
    }

    pub fn needs_scrub(&self) -> bool {
        guarded(|| self.db.contains_key(SCRUB)).unwrap_or(false)
    }

    /// Applies `changes` atomically, and returns when they would survive a power cut.
    pub fn write(&self, changes: &Changes) -> io::Result<()> {
        require_room(&self.folder, 2 * changes.bytes())?;
        self.cached.update(|cached| cached + changes.bytes());
        guarded(|| {
            let mut batch = sled::Batch::default();
            for entry in changes.deleted.iter().flat_map(|range| self.scan(range)) {
                batch.remove(entry?.0);
            }
            changes.put.iter().for_each(|(key, value)| batch.insert(&key[..], &value[..]));
            self.db.apply_batch(batch)?;
            self.db.flush().map(drop)
        })
    }

    /// Copies what is kept into `db.new`. The database itself is untouched, whatever happens.
    pub fn copy(&self) -> io::Result<()> {
        remove_drafts(&self.folder)?;
        let kept = self.db.iter().filter(|entry| !entry.as_ref().is_ok_and(|(key, _)| *key == SCRUB));
        let entries = kept.map(|entry| entry.map(|(key, value)| (key.to_vec(), value.to_vec())));
        build(&self.folder.join("db.new"), entries).inspect_err(|_| _ = remove_drafts(&self.folder))
    }

    /// Puts the copy in the database's place.
    pub fn replace_with_copy(self) -> io::Result<Self> {
        let folder = self.folder.clone();
        self.close();
        fs::rename(folder.join("db"), folder.join("db.old"))?;
        fs::rename(folder.join("db.new"), folder.join("db"))?;
        File::open(&folder)?.sync_all()?;
        remove_drafts(&folder)?;
        Self::at(folder)
    }

    /// Only for a database on which no write has failed.
    pub fn close(self) {
        drop(ManuallyDrop::into_inner(self.db));
    }
}

fn open_sled(path: &Path) -> io::Result<ManuallyDrop<Db>> {
    let config = sled::Config::new()
        .path(path)
        .cache_capacity_bytes(256 << 10)
        .flush_every_ms(None)
        .zstd_compression_level(1);
    // The supervisor before us lets go of its lock a moment before it lets go of sled's.
    for _ in 0..100 {
        match guarded(|| config.open()) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                std::thread::sleep(Duration::from_millis(20))
            }
            opened => return opened.map(ManuallyDrop::new),
        }
    }
    Err(io::Error::new(ErrorKind::WouldBlock, "another process has it open"))
}

fn build(path: &Path, entries: impl Iterator<Item = io::Result<(Key, Vec<u8>)>>) -> io::Result<()> {
    let parent = path.parent().unwrap_or(path);
    require_room(parent, 0)?;
    let db = open_sled(path)?;
    guarded(|| {
        let mut unflushed = 0;
        for entry in entries.chain([Ok((SENTINEL.to_vec(), Vec::new()))]) {
            let (key, value) = entry?;
            unflushed += value.len() as u64;
            db.insert(key, value)?;
            // Until it is flushed, all of it is in memory.
            if unflushed > RESERVE {
                require_room(parent, 2 * std::mem::take(&mut unflushed))?;
                db.flush()?;
            }
        }
        db.flush()
    })?;
    drop(ManuallyDrop::into_inner(db));
    sync_tree(path)
}

/// sled syncs what it writes, but not the files and folders that it creates.
fn sync_tree(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| sync_tree(&entry?.path()))?;
    }
    File::open(path)?.sync_all()
}

fn remove_drafts(folder: &Path) -> io::Result<()> {
    let drafts = ["db.new", "db.old"].map(|name| folder.join(name));
    drafts.iter().filter(|draft| draft.exists()).try_for_each(fs::remove_dir_all)
}

fn require_room(folder: &Path, bytes: u64) -> io::Result<()> {
    let disk = rustix::fs::statvfs(folder)?;
    let free = if rustix::process::geteuid().is_root() { disk.f_bfree } else { disk.f_bavail };
    // Some file systems give no figures at all.
    if disk.f_blocks > 0 && free.saturating_mul(disk.f_frsize) < bytes + RESERVE {
        return Err(io::Error::new(ErrorKind::StorageFull, "the disk is full"));
    }
    Ok(())
}

/// sled answers some kinds of damage with a panic, and begins its errors with places in its own source.
fn guarded<T>(work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let outcome = catch_unwind(AssertUnwindSafe(work));
    let outcome = outcome.unwrap_or_else(|_| Err(io::Error::new(ErrorKind::InvalidData, "it is damaged")));
    outcome.map_err(|error| match error.to_string().rsplit_once(" -> ") {
        Some((_, cause)) => io::Error::new(error.kind(), cause),
        None => error,
    })
}
