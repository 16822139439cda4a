//! The last good copy of the database, in a file that can be read without sled.
//!
//! It begins with every entry, and each commit is appended. Values that were forgotten are overwritten with zeros.
//!
//! The first eight bytes are its length after the last commit that forgot something. A shorter file is refused.
//!
//! Then come frames. A frame is a header and the [`Changes`]. The header is five little-endian `u64`: the size and the CRC-32 of the
//! changes, the [`Position`] of sled's index after them, and the CRC-32 of those four. The position is zero until the
//! first entries are complete.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use persist_wire::frame;
use serde_bytes::ByteBuf;

use super::changes::{Changes, Entries, Key, is_marked};
use super::metadata::Position;
use super::scrub::Turn;
use super::{damaged, disk};

const FILE: &str = "backup";
const DRAFT: &str = "backup.new";
const COMPACTED: &str = "backup.compacted";
const DAMAGED: &str = "its backup is damaged";
const MIN_LENGTH_BYTES: usize = 8;
const HEADER: usize = 5 * 8;
/// Bounds the memory that writing and reading the first entries takes.
const FRAME_BYTES: usize = 128 << 10;
const PAGE: u64 = 4096;

pub struct Backup {
    file: File,
    extent: Extent,
}

#[derive(Clone, Copy)]
struct Extent {
    position: Position,
    length: u64,
    /// The length when it was last written whole, less what has been erased since.
    base: u64,
}

impl Backup {
    /// Checks all of it, so that damage is found while the backup can still be written anew from the database.
    pub fn open(db: &Path) -> io::Result<Self> {
        [DRAFT, COMPACTED].iter().try_for_each(|draft| disk::remove(&db.join(draft)))?;
        let extent = read(&open(db, false)?, u64::MAX, |_| Ok(()))?;
        let file = File::options().write(true).open(db.join(FILE))?;
        file.set_len(extent.length)?;
        Ok(Self { file, extent })
    }

    /// Replaces the backup, whole or not at all.
    pub fn create(
        db: &Path,
        mut entries: impl Iterator<Item = io::Result<(Key, Vec<u8>)>>,
        position: Position,
    ) -> io::Result<Self> {
        let mut draft = Draft::new(db.join(DRAFT))?;
        entries.try_for_each(|entry| entry.and_then(|(key, value)| draft.add(key, value.into())))?;
        draft.complete(position)?;
        let backup = draft.install(db)?;
        disk::sync(db).map(|()| backup)
    }

    /// Becomes the compacted copy, once that has the commits which came while it was made.
    pub fn switch_to(
        &mut self,
        db: &Path,
        Compacted { mut draft, source, copied }: Compacted,
    ) -> io::Result<()> {
        read_from(&source, copied, u64::MAX, |frame| draft.backup.add(&frame.changes()?, frame.position))?;
        if draft.backup.position() != self.position() {
            return Err(io::Error::other("the backup was replaced meanwhile"));
        }
        draft.backup.file.sync_data()?;
        *self = draft.install(db)?;
        disk::sync(db)
    }

    pub fn length(&self) -> u64 {
        self.extent.length
    }

    pub fn note_erased(&mut self, bytes: u64) {
        self.extent.base = self.extent.base.saturating_sub(bytes);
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
        self.add(changes, position)?;
        self.file.sync_data()
    }

    fn add(&mut self, changes: &Changes, position: Position) -> io::Result<()> {
        self.write_frame(changes, position)?;
        if changes.scrub_marks().next().is_some() {
            self.file.sync_data()?;
            self.file.write_all_at(&self.extent.length.to_le_bytes(), 0)?;
        }
        Ok(())
    }

    fn write_frame(&mut self, changes: &Changes, position: Position) -> io::Result<()> {
        let contents = frame::to_bytes(changes);
        self.file.write_all_at(&framed(&contents, position), self.extent.length)?;
        self.extent.add(contents.len(), position);
        Ok(())
    }
}

/// A backup that is being written whole. Its file is removed unless it is installed.
struct Draft {
    path: PathBuf,
    backup: Backup,
    pending: Changes,
    pending_bytes: usize,
}

impl Draft {
    fn new(path: PathBuf) -> io::Result<Self> {
        let backup = Backup { file: File::create(&path)?, extent: Extent::EMPTY };
        Ok(Self { path, backup, pending: Changes::default(), pending_bytes: 0 })
    }

    fn add(&mut self, key: Key, value: ByteBuf) -> io::Result<()> {
        self.pending_bytes += key.len() + value.len();
        self.pending.put.insert(key, value);
        if self.pending_bytes > FRAME_BYTES {
            self.backup.write_frame(&std::mem::take(&mut self.pending), Position::default())?;
            self.pending_bytes = 0;
        }
        Ok(())
    }

    fn complete(&mut self, position: Position) -> io::Result<()> {
        self.backup.append(&self.pending, position)
    }

    fn install(self, db: &Path) -> io::Result<Backup> {
        let file = self.backup.file.try_clone()?;
        fs::rename(&self.path, db.join(FILE)).map(|()| Backup { file, extent: self.backup.extent })
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}

/// A copy of the first part of `source`, without what is out of date.
pub struct Compacted {
    draft: Draft,
    source: File,
    copied: Extent,
}

/// Copies the backup up to `end`. Commits may go on meanwhile.
pub fn compact(db: &Path, end: u64) -> io::Result<Compacted> {
    let source = open(db, false)?;
    let latest = Latest::find(&source, end, |_| true)?;
    disk::require_room(db, latest.bytes() + disk::RESERVE)?;
    let mut draft = Draft::new(db.join(COMPACTED))?;
    let copied = read(&source, end, |frame| {
        let mut kept = frame.changes()?.put.into_iter().filter(|(key, _)| latest.is_in(key, &frame));
        kept.try_for_each(|(key, value)| draft.add(key, value))
    })?;
    draft.complete(copied.position)?;
    Ok(Compacted { draft, source, copied })
}

/// For some keys, which frame has the last value, and that value's size.
#[derive(Default)]
struct Latest {
    values: BTreeMap<Key, (u64, usize)>,
    /// The frames that have a value of those keys which is not the last.
    outdated: BTreeSet<u64>,
}

impl Latest {
    fn find(file: &File, end: u64, is_wanted: impl Fn(&Key) -> bool) -> io::Result<Self> {
        let Self { mut values, mut outdated } = Self::default();
        read(file, end, |frame| {
            let Changes { deleted, put } = frame.changes()?;
            for range in deleted {
                outdated.extend(values.extract_if(range, |_, _| true).map(|(_, (start, _))| start));
            }
            for (key, value) in put.into_iter().filter(|(key, _)| is_wanted(key)) {
                outdated.extend(values.insert(key, (frame.start, value.len())).map(|(start, _)| start));
            }
            Ok(())
        })?;
        Ok(Self { values, outdated })
    }

    fn is_in(&self, key: &Key, frame: &Frame) -> bool {
        self.values.get(key).is_some_and(|&(start, _)| start == frame.start)
    }

    fn bytes(&self) -> u64 {
        self.values.iter().map(|(key, (_, size))| (2 * key.len() + size) as u64).sum()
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
    read(&open(db, false)?, u64::MAX, |frame| {
        frame.changes().map(|changes| changes.lay_over(range.clone(), &mut entries))
    })?;
    Ok(entries)
}

/// Overwrites the marked sessions' values that had been deleted or replaced by the last commit that forgot something.
/// A crash in mid-write leaves a damaged backup, which the next start writes anew. Returns how many bytes it erased.
pub fn erase_replaced(db: &Path, marks: &BTreeSet<Key>, turn: &Turn) -> io::Result<u64> {
    let (file, end) = {
        let _turn = turn.take();
        let file = match open(db, true) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(0),
            opened => opened?,
        };
        let end = min_length(&file)?;
        (file, end)
    };
    if end == 0 {
        // It was written whole since then.
        return Ok(0);
    }
    let (latest, mut erased) = (Latest::find(&file, end, |key| is_marked(key, marks))?, 0);
    read(&file, end, |frame| {
        if !latest.outdated.contains(&frame.start) {
            return Ok(());
        }
        let mut changes = frame.changes()?;
        for (key, value) in &mut changes.put {
            if is_marked(key, marks) && !latest.is_in(key, &frame) {
                erased += value.len() as u64;
                value.fill(0);
            }
        }
        let [old, new] =
            [frame.contents, &frame::to_bytes(&changes)].map(|bytes| framed(bytes, frame.position));
        let _turn = turn.take();
        patch(&file, frame.start, &old, &new)
    })?;
    file.sync_all().map(|()| erased)
}

/// Writes only the pages that differ, and frees those that become empty.
fn patch(file: &File, mut at: u64, mut old: &[u8], mut new: &[u8]) -> io::Result<()> {
    if old.len() != new.len() {
        return Err(damaged(DAMAGED));
    }
    while !new.is_empty() {
        let length = new.len().min((PAGE - at % PAGE) as usize);
        let page = &new[..length];
        if *page != old[..length] {
            if page.iter().all(|&byte| byte == 0) {
                disk::erase(file, at, length as u64)?;
            } else {
                file.write_all_at(page, at)?;
            }
        }
        (at, old, new) = (at + length as u64, &old[length..], &new[length..]);
    }
    Ok(())
}

struct Frame<'a> {
    start: u64,
    position: Position,
    contents: &'a [u8],
}

impl Frame<'_> {
    fn changes(&self) -> io::Result<Changes> {
        frame::from_bytes(self.contents).map_err(|_| damaged(DAMAGED))
    }
}

fn framed(contents: &[u8], position: Position) -> Vec<u8> {
    let numbers =
        [contents.len() as u64, checksum(contents), position.log, position.length].map(u64::to_le_bytes);
    let numbers = numbers.as_flattened();
    [numbers, &checksum(numbers).to_le_bytes(), contents].concat()
}

fn open(db: &Path, write: bool) -> io::Result<File> {
    let path = db.join(FILE);
    if !fs::metadata(&path)?.is_file() {
        return Err(damaged(DAMAGED));
    }
    File::options().read(true).write(write).open(path)
}

fn min_length(file: &File) -> io::Result<u64> {
    let mut bytes = [0; MIN_LENGTH_BYTES];
    file.read_exact_at(&mut bytes, 0).map(|()| u64::from_le_bytes(bytes))
}

fn checksum(bytes: &[u8]) -> u64 {
    crc32fast::hash(bytes).into()
}

/// Visits each frame before `end`. A last frame that was cut short was never acknowledged, and is left out.
fn read(file: &File, end: u64, visit: impl FnMut(Frame) -> io::Result<()>) -> io::Result<Extent> {
    read_from(file, Extent::EMPTY, end, visit)
}

fn read_from(
    file: &File,
    mut extent: Extent,
    end: u64,
    mut visit: impl FnMut(Frame) -> io::Result<()>,
) -> io::Result<Extent> {
    let min_length = min_length(file)?;
    let mut file = BufReader::new(file);
    file.seek(SeekFrom::Start(extent.length))?;
    let (mut header, mut contents) = ([0; HEADER], Vec::new());
    while extent.length < end {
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
        let position = Position { log, length };
        visit(Frame { start: extent.length, position, contents: &contents })?;
        extent.add(contents.len(), position);
    }
    if extent.position == Position::default() || extent.length < min_length.min(end) {
        return Err(damaged(DAMAGED));
    }
    Ok(extent)
}
