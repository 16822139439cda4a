//! sled's index on disk, which is checked and prepared before sled may open it.
//!
//! `db/metadata` has `snapshot_N`, and then `log_N+1` and so on, each a run of frames. A commit appends one frame.
//! sled stops reading a log at the first bad frame without a word, and then serves old data or spins.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::{damaged, disk};

const SNAPSHOT: &str = "snapshot_";
const LOG: &str = "log_";

/// The end of the newest log. Every commit, and every open, moves it forward.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub log: u64,
    pub length: u64,
}

/// Where a leaf is: in which of the files of `db/slabs`, counted from the smallest size, and where in that.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot {
    pub slab: u8,
    pub index: u64,
}

/// A stretch of the index, as it is on disk.
pub struct Frames {
    bytes: Vec<u8>,
    pub end: Position,
}

impl Frames {
    /// Visits each change in order: a leaf's number, and where it is from then on.
    pub fn replay(&self, mut visit: impl FnMut(u64, Option<Slot>)) -> io::Result<()> {
        let mut frames = &self.bytes[..];
        while !frames.is_empty() {
            let rest = split_frame(frames).ok_or_else(|| damaged("its index is damaged"))?;
            let contents = &frames[8..frames.len() - rest.len() - 4];
            let mut changes = BufReader::new(zstd::Decoder::with_buffer(contents)?);
            while !changes.fill_buf()?.is_empty() {
                let mut numbers = [[0; 8]; 4];
                changes.read_exact(numbers.as_flattened_mut())?;
                let [leaf, _tree, location, key_length] = numbers.map(u64::from_le_bytes);
                io::copy(&mut changes.by_ref().take(key_length), &mut io::sink())?;
                let slab = ((location >> 56) as u8).checked_sub(1);
                visit(leaf, slab.map(|slab| Slot { slab, index: location & (u64::MAX >> 8) }));
            }
            frames = rest;
        }
        Ok(())
    }
}

pub struct Metadata(PathBuf);

impl Metadata {
    pub fn of(db: &Path) -> Self {
        Self(db.join("metadata"))
    }

    fn path(&self, kind: &str, number: u64) -> PathBuf {
        self.0.join(format!("{kind}{number:016x}"))
    }

    fn numbers(&self, kind: &str) -> io::Result<BTreeSet<u64>> {
        let mut numbers = BTreeSet::new();
        for entry in fs::read_dir(&self.0)? {
            let name = entry?.file_name();
            let digits = name.to_str().and_then(|name| name.strip_prefix(kind));
            numbers.extend(digits.and_then(|digits| u64::from_str_radix(digits, 16).ok()));
        }
        Ok(numbers)
    }

    /// Where an open database is.
    pub fn position(&self) -> io::Result<Position> {
        let log = self.numbers(LOG)?.pop_last().ok_or_else(|| damaged("its index has no log"))?;
        Ok(Position { log, length: fs::metadata(self.path(LOG, log))?.len() })
    }

    /// The index of an open database after `from`, or all of it. No commit may be under way. Fails with `NotFound` if
    /// sled has compacted that part.
    pub fn frames_since(&self, from: Option<Position>) -> io::Result<Frames> {
        let (mut bytes, from) = match from {
            Some(from) => (Vec::new(), from),
            None => {
                let snapshot = self.numbers(SNAPSHOT)?.pop_last().ok_or(io::ErrorKind::NotFound)?;
                (fs::read(self.path(SNAPSHOT, snapshot))?, Position { log: snapshot + 1, length: 0 })
            }
        };
        let end = self.position()?;
        if end < from {
            return Err(damaged("the end of its index is missing"));
        }
        for log in from.log..=end.log {
            let mut file = File::open(self.path(LOG, log))?;
            file.seek(SeekFrom::Start(if log == from.log { from.length } else { 0 }))?;
            file.read_to_end(&mut bytes)?;
        }
        Ok(Frames { bytes, end })
    }

    /// Makes a closed database safe to open, and returns where it is. Fails if the index is damaged, or ends before
    /// `reached`, where the last commit is known to have left it.
    pub fn prepare(&self, reached: Option<Position>) -> io::Result<Position> {
        let mut snapshots = self.numbers(SNAPSHOT)?;
        let snapshot = snapshots.pop_last().ok_or_else(|| damaged("its index is missing"))?;
        if split_frame(&fs::read(self.path(SNAPSHOT, snapshot))?).is_none() {
            return Err(damaged("its index is damaged"));
        }
        let mut position = Position { log: snapshot + 1, length: 0 };
        let mut rest = Vec::new();
        for (expected, &log) in (position.log..).zip(self.numbers(LOG)?.range(position.log..)) {
            if log != expected || !rest.is_empty() {
                return Err(damaged("part of its index is missing"));
            }
            let bytes = fs::read(self.path(LOG, log))?;
            rest = std::iter::successors(Some(&bytes[..]), |rest| split_frame(rest))
                .last()
                .unwrap_or_default()
                .into();
            position = Position { log, length: (bytes.len() - rest.len()) as u64 };
        }
        if reached.map_or(!is_torn(&rest), |reached| position < reached) {
            return Err(damaged("the end of its index is missing or damaged"));
        }
        // With no log after the snapshot, sled would write the snapshot again and then delete it as the old one.
        let log = File::options().append(true).create(true).open(self.path(LOG, position.log))?;
        log.set_len(position.length)?;
        disk::sync(&self.0)?;
        // sled means to remove these, but looks for them in the working directory.
        snapshots.into_iter().try_for_each(|stale| fs::remove_file(self.path(SNAPSHOT, stale)))?;
        Ok(position)
    }
}

/// A frame is six bytes of length, two of their checksum, the contents, and a checksum of all that.
fn frame_size(bytes: &[u8]) -> Option<usize> {
    let header = u64::from_le_bytes(*bytes.first_chunk()?);
    let is_intact = crc32fast::hash(&bytes[..6]) as u16 == (header >> 48) as u16;
    usize::try_from((header & 0xffff_ffff_ffff) + 12).ok().filter(|_| is_intact)
}

/// What follows the first frame, if that is intact.
fn split_frame(bytes: &[u8]) -> Option<&[u8]> {
    let (frame, rest) = bytes.split_at_checked(frame_size(bytes)?)?;
    let (body, checksum) = frame.split_last_chunk()?;
    (crc32fast::hash(body) ^ 0xaf == u32::from_le_bytes(*checksum)).then_some(rest)
}

/// Whether the bytes after a log's last frame look like a write that was cut short, and not like damage.
fn is_torn(rest: &[u8]) -> bool {
    rest.len() < 8
        || rest.iter().all(|&byte| byte == 0)
        || frame_size(rest).is_some_and(|size| size > rest.len())
}
