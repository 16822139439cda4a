//! The last good copy of the database, in a file that can be read without sled.
//!
//! It begins with every entry, and each commit is appended. It lies in the database's folder, so a rebuild
//! deletes the forgotten data in both at once.
//!
//! The first eight bytes are its length after the last commit that forgot something. A shorter file is refused.
//!
//! Then come frames. A frame is a header and the [`Changes`]. The header is five little-endian `u64`: the size and the CRC-32 of the
//! changes, the [`Position`] of sled's index after them, and the CRC-32 of those four. The position is zero until the
//! first entries are complete.

use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use persist_wire::frame;

use super::changes::{Changes, Entries, Key, SCRUB};
use super::metadata::Position;
use super::{damaged, disk};

const FILE: &str = "backup";
const DRAFT: &str = "backup.new";
const DAMAGED: &str = "its backup is damaged";
const MIN_LENGTH_BYTES: usize = 8;
const HEADER: usize = 5 * 8;
/// Bounds the memory that writing and reading the first entries takes.
const FRAME_BYTES: usize = 128 << 10;

pub struct Backup {
    file: File,
    extent: Extent,
}

struct Extent {
    position: Position,
    length: u64,
    /// The length when it was last written whole.
    base: u64,
}

impl Backup {
    /// Checks all of it, so that damage is found while the backup can still be written anew from the database.
    pub fn open(db: &Path) -> io::Result<Self> {
        let extent = read(db, |_| Ok(()))?;
        let file = File::options().write(true).open(db.join(FILE))?;
        file.set_len(extent.length)?;
        Ok(Self { file, extent })
    }

    /// Replaces the backup, whole or not at all.
    pub fn create(
        db: &Path,
        entries: impl Iterator<Item = io::Result<(Key, Vec<u8>)>>,
        position: Position,
    ) -> io::Result<Self> {
        let draft = db.join(DRAFT);
        let write = || {
            let mut backup = Self { file: File::create(&draft)?, extent: Extent::EMPTY };
            let (mut changes, mut bytes) = (Changes::default(), 0);
            for entry in entries {
                let (key, value) = entry?;
                bytes += value.len();
                changes.put.insert(key, value.into());
                if bytes > FRAME_BYTES {
                    backup.write_frame(&std::mem::take(&mut changes), Position::default())?;
                    bytes = 0;
                }
            }
            backup.append(&changes, position)?;
            fs::rename(&draft, db.join(FILE))?;
            disk::sync(db).map(|()| backup)
        };
        write().inspect_err(|_| _ = fs::remove_file(&draft))
    }

    /// For a backup that has missed a commit, and so might bring back what was forgotten.
    pub fn remove(db: &Path) -> io::Result<()> {
        disk::remove(&db.join(FILE))?;
        disk::sync(db)
    }

    pub fn position(&self) -> Position {
        self.extent.position
    }

    /// Whether more than half of it has been appended, and is likely to be out of date.
    pub fn is_bloated(&self) -> bool {
        self.extent.length > 2 * self.extent.base + FRAME_BYTES as u64
    }

    pub fn append(&mut self, changes: &Changes, position: Position) -> io::Result<()> {
        self.write_frame(changes, position)?;
        self.file.sync_data()?;
        if changes.put.contains_key(SCRUB) {
            self.file.write_all_at(&self.extent.length.to_le_bytes(), 0)?;
            self.file.sync_data()?;
        }
        Ok(())
    }

    fn write_frame(&mut self, changes: &Changes, position: Position) -> io::Result<()> {
        let contents = frame::to_bytes(changes);
        let numbers =
            [contents.len() as u64, checksum(&contents), position.log, position.length].map(u64::to_le_bytes);
        let numbers = numbers.as_flattened();
        let frame = [numbers, &checksum(numbers).to_le_bytes(), &contents].concat();
        self.file.write_all_at(&frame, self.extent.length)?;
        self.extent.add(contents.len(), position);
        Ok(())
    }
}

impl Extent {
    const EMPTY: Self =
        Self { position: Position { log: 0, length: 0 }, length: MIN_LENGTH_BYTES as u64, base: 0 };

    fn add(&mut self, contents: usize, position: Position) {
        self.length += (HEADER + contents) as u64;
        if self.position == Position::default() {
            self.base = self.length;
        }
        self.position = position;
    }
}

/// The entries in `range`, as the last commit left them.
pub fn entries(db: &Path, range: Range<Key>) -> io::Result<Entries> {
    let mut entries = Entries::new();
    read(db, |contents| {
        let changes: Changes = frame::from_bytes(contents).map_err(|_| damaged(DAMAGED))?;
        changes.lay_over(range.clone(), &mut entries);
        Ok(())
    })?;
    Ok(entries)
}

fn checksum(bytes: &[u8]) -> u64 {
    crc32fast::hash(bytes).into()
}

/// Visits each frame's contents. A last frame that was cut short was never acknowledged, and is left out.
fn read(db: &Path, mut visit: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<Extent> {
    let path = db.join(FILE);
    if !fs::metadata(&path)?.is_file() {
        return Err(damaged(DAMAGED));
    }
    let mut file = BufReader::new(File::open(path)?);
    let mut min_length = [0; MIN_LENGTH_BYTES];
    file.read_exact(&mut min_length)?;
    let (mut extent, mut header, mut contents) = (Extent::EMPTY, [0; HEADER], Vec::new());
    loop {
        match file.read_exact(&mut header) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => break,
            outcome => outcome?,
        }
        let [size, of_contents, log, length, of_header] =
            std::array::from_fn(|index| u64::from_le_bytes(header.as_chunks().0[index]));
        if of_header != checksum(&header[..HEADER - 8]) {
            return Err(damaged(DAMAGED));
        }
        contents.clear();
        if (file.by_ref().take(size).read_to_end(&mut contents)? as u64) < size {
            break;
        }
        if of_contents != checksum(&contents) {
            return Err(damaged(DAMAGED));
        }
        visit(&contents)?;
        extent.add(contents.len(), Position { log, length });
    }
    if extent.position == Position::default() || extent.length < u64::from_le_bytes(min_length) {
        return Err(damaged(DAMAGED));
    }
    Ok(extent)
}
