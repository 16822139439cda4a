//! Keeps each log within its size, all of them within the total, and the disk from filling. The oldest segments go.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::segment::Segment;

const MAX_SEGMENT: u64 = 2 << 20;
/// For a log's folder and its two screens.
const OVERHEAD: u64 = 32 << 10;
/// A log's newest segments, up to this size, go only after the older ones of every log.
const SPARED: u64 = 1 << 20;

/// In bytes on disk.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Quota {
    pub size: u64,
    pub total: u64,
}

impl Quota {
    pub(crate) fn segment_size(self) -> u64 {
        (self.size.min(self.total) / 16).min(MAX_SEGMENT)
    }
}

struct Stored {
    path: PathBuf,
    size: u64,
    modified: SystemTime,
    /// The size of the segments after it in its log.
    newer: u64,
}

/// A log's segments, oldest first.
fn measure(folder: &Path) -> io::Result<Vec<Stored>> {
    let mut newer = 0;
    let stored = |Segment { path, .. }| {
        let meta = fs::metadata(&path).ok()?;
        newer += meta.len();
        Some(Stored { path, size: meta.len(), modified: meta.modified().ok()?, newer: newer - meta.len() })
    };
    let mut segments: Vec<_> = Segment::list(folder)?.into_iter().rev().filter_map(stored).collect();
    // Whatever the clock has done, no segment counts as older than one before it.
    for index in 1..segments.len() {
        segments[index].modified = segments[index].modified.min(segments[index - 1].modified);
    }
    segments.reverse();
    Ok(segments)
}

/// Deletes the first of `segments` until `excess` bytes have gone.
fn delete<'a>(segments: impl IntoIterator<Item = &'a Stored>, mut excess: u64) -> io::Result<()> {
    for segment in segments {
        if excess == 0 {
            break;
        }
        match fs::remove_file(&segment.path) {
            // The writer of another log may have been quicker.
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => excess = excess.saturating_sub(segment.size),
        }
    }
    Ok(())
}

fn size_of(segments: &[Stored]) -> u64 {
    segments.iter().map(|segment| segment.size).sum()
}

/// Brings one log within `size`.
pub fn trim(folder: &Path, size: u64) -> io::Result<()> {
    let segments = measure(folder)?;
    delete(&segments, (size_of(&segments) + OVERHEAD).saturating_sub(size))
}

/// Makes room among all logs for `needed` bytes of the one in `folder`, and returns how many it may take before it
/// asks again. `has_grown` says that it has begun a segment since it last asked.
pub fn make_room(folder: &Path, quota: Quota, needed: u64, has_grown: bool) -> io::Result<u64> {
    // Every writer may be using its allowance at once, so together they must be small against the total.
    let most = (quota.total / 16).min(MAX_SEGMENT);
    let allowance = (size_of(&measure(folder)?) / 16).max(64 << 10).min(most).max(needed);

    let logs = fs::read_dir(folder.parent().unwrap_or(folder))?.flatten();
    let mut all: Vec<_> = logs.flat_map(|log| measure(&log.path()).unwrap_or_default()).collect();
    all.sort_by_key(|segment| (segment.newer < SPARED, segment.modified));
    let over_total = (size_of(&all) + allowance).saturating_sub(quota.total - quota.total / 8);
    delete(&all, over_total)?;

    let Some((free, floor)) = free_space(folder)?.filter(|&(free, floor)| free < floor + allowance) else {
        return Ok(allowance);
    };
    // The logs stop growing here, but do not pay for what others have filled the disk with.
    let is_critical = |free: u64| free < (floor / 8).max(4 << 20) + allowance;
    if has_grown || is_critical(free) {
        let older = all.iter().filter(|segment| segment.newer >= SPARED && segment.path.exists());
        delete(older, quota.segment_size())?;
    }
    match free_space(folder)? {
        Some((free, _)) if is_critical(free) => {
            Err(io::Error::new(ErrorKind::StorageFull, "the disk is nearly full"))
        }
        _ => Ok(allowance),
    }
}

/// The free space, and how much of it the logs leave alone. `None` on a file system that reports no sizes.
fn free_space(folder: &Path) -> io::Result<Option<(u64, u64)>> {
    let disk = rustix::fs::statvfs(folder)?;
    let [free, size] = [disk.f_bavail, disk.f_blocks].map(|blocks| blocks.saturating_mul(disk.f_frsize));
    Ok((size > 0).then_some((free, (size / 10).clamp(8 << 20, 1 << 30))))
}
