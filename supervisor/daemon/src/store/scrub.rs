//! Erasing forgotten data where it lies, so that the cost is that of what was forgotten, and no room is needed.
//!
//! sled never changes a leaf in place. It writes it to a free slot of a file in `db/slabs`, notes that in its index,
//! and leaves the old slot as it was. So all that was deleted is in slots that the index does not name.
//!
//! This runs on a thread of its own, and never calls sled. It reads while the store works, and takes a turn only for
//! a few writes at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::changes::Key;
use super::metadata::{Metadata, Position, Slot};
use super::{backup, damaged, disk};

/// sled has a file for each size of slot, and its index numbers them by size.
const SLABS: usize = 78;
const SLOTS_PER_TURN: usize = 64;

/// The right to change the store's files.
#[derive(Clone, Default)]
pub struct Turn(Arc<Mutex<()>>);

impl Turn {
    pub fn take(&self) -> MutexGuard<'_, ()> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub enum Failure {
    /// With `NotFound`, sled has compacted its index meanwhile, and another try will do.
    Database(io::Error),
    Backup(io::Error),
}

/// `marks` are the keys that asked for this, and they have been committed. Returns the bytes erased from the backup.
pub fn run(db: &Path, marks: &BTreeSet<Key>, turn: &Turn) -> Result<u64, Failure> {
    erase_free_slots(db, turn).map_err(Failure::Database)?;
    backup::erase_replaced(db, marks, turn).map_err(Failure::Backup)
}

/// The slots that were in use when the scrub began, and those that have been written since.
struct Used {
    metadata: Metadata,
    position: Position,
    slots: BTreeSet<Slot>,
}

impl Used {
    fn read(db: &Path, turn: &Turn) -> io::Result<Self> {
        let metadata = Metadata::of(db);
        let frames = {
            let _turn = turn.take();
            metadata.frames_since(None)?
        };
        let mut leaves = BTreeMap::new();
        frames.replay(|leaf, slot| _ = leaves.insert(leaf, slot))?;
        Ok(Self { metadata, position: frames.end, slots: leaves.into_values().flatten().collect() })
    }

    fn catch_up(&mut self) -> io::Result<()> {
        let frames = self.metadata.frames_since(Some(self.position))?;
        self.position = frames.end;
        frames.replay(|_, slot| self.slots.extend(slot))
    }
}

fn erase_free_slots(db: &Path, turn: &Turn) -> io::Result<()> {
    let mut used = Used::read(db, turn)?;
    let slabs = db.join("slabs");
    let names = fs::read_dir(&slabs)?.flatten().map(|entry| entry.file_name());
    let sizes: BTreeSet<u64> = names.filter_map(|name| name.to_str()?.parse().ok()).collect();
    // With a file more or less, the numbers in the index would mean other files.
    if sizes.len() != SLABS || sizes.contains(&0) {
        return Err(damaged("one of its files is missing"));
    }
    for (slab, size) in (0..).zip(sizes) {
        let file = File::options().read(true).write(true).open(slabs.join(size.to_string()))?;
        let mut stale = Vec::new();
        for index in 0..file.metadata()?.len().div_ceil(size) {
            if !used.slots.contains(&Slot { slab, index }) && has_data(&file, index * size, size)? {
                stale.push(index);
            }
        }
        for some in stale.chunks(SLOTS_PER_TURN) {
            let _turn = turn.take();
            used.catch_up()?;
            let is_free = |index: &u64| !used.slots.contains(&Slot { slab, index: *index });
            let free: Vec<u64> = some.iter().copied().filter(is_free).collect();
            for run in free.chunk_by(|a, b| a + 1 == *b) {
                disk::erase(&file, run[0] * size, run.len() as u64 * size)?;
            }
        }
        // An earlier scrub may have been killed before it synced.
        if file.metadata()?.len() > 0 {
            file.sync_all()?;
        }
    }
    Ok(())
}

fn has_data(file: &File, start: u64, length: u64) -> io::Result<bool> {
    let (mut buffer, mut at) = ([0; 4096], start);
    while at < start + length {
        let wanted = buffer.len().min((start + length - at) as usize);
        match file.read_at(&mut buffer[..wanted], at)? {
            0 => break,
            read if buffer[..read].iter().any(|&byte| byte != 0) => return Ok(true),
            read => at += read as u64,
        }
    }
    Ok(false)
}
