//! Free space, and operations on whole folders.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use rustix::fs::FallocateFlags;
use rustix::io::Errno;

/// sled cannot go on after running out of room, so writing stops this far short of it.
pub const RESERVE: u64 = 1 << 20;

pub fn require_room(folder: &Path, bytes: u64) -> io::Result<()> {
    let disk = rustix::fs::statvfs(folder)?;
    let free = if rustix::process::geteuid().is_root() { disk.f_bfree } else { disk.f_bavail };
    // Some file systems report no sizes at all.
    if disk.f_blocks > 0 && free.saturating_mul(disk.f_frsize) < bytes + RESERVE {
        return Err(io::Error::new(ErrorKind::StorageFull, "the disk is full"));
    }
    Ok(())
}

/// Like [`require_room`], but it also allocates the room for a moment, since `statvfs` ignores quotas.
pub fn require_quota(folder: &Path, bytes: u64) -> io::Result<()> {
    require_room(folder, bytes)?;
    let path = folder.join("probe");
    let probe = File::create(&path)?;
    fs::remove_file(path)?;
    match rustix::fs::fallocate(probe, FallocateFlags::empty(), 0, bytes + RESERVE) {
        Err(Errno::OPNOTSUPP) => Ok(()),
        outcome => Ok(outcome?),
    }
}

/// Makes a part of a file read as zeros, and frees its room where the file system can.
pub fn erase(file: &File, start: u64, length: u64) -> io::Result<()> {
    match rustix::fs::fallocate(file, FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE, start, length) {
        Err(Errno::OPNOTSUPP | Errno::NOSYS) => {
            let (zeros, end) = ([0; 4096], file.metadata()?.len().min(start + length));
            let write = |at: u64| file.write_all_at(&zeros[..zeros.len().min((end - at) as usize)], at);
            (start..end).step_by(zeros.len()).try_for_each(write)
        }
        outcome => Ok(outcome?),
    }
}

/// Visits everything under `path`, and then `path` itself.
fn walk(path: &Path, visit: &mut impl FnMut(&Path) -> io::Result<()>) -> io::Result<()> {
    if path.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| walk(&entry?.path(), visit))?;
    }
    visit(path)
}

pub fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

pub fn sync_tree(path: &Path) -> io::Result<()> {
    walk(path, &mut sync)
}

/// The room that the files under `path` take.
pub fn size(path: &Path) -> io::Result<u64> {
    let mut total = 0;
    walk(path, &mut |path| fs::metadata(path).map(|meta| total += meta.len().min(meta.blocks() * 512)))?;
    Ok(total)
}

/// Frees the room of files that are still open, which deleting them would not.
pub fn truncate_tree(path: &Path) -> io::Result<()> {
    walk(path, &mut |path| if path.is_file() { File::create(path).map(drop) } else { Ok(()) })
}

/// Removes a file or a folder, if it is there.
pub fn remove(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(meta) if meta.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
    }
}
