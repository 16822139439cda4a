//! The log's open end: the screen, and the lines that are too few for a frame.
//!
//! It changes every second or two, so it is kept in two files that are overwritten in turn. That costs the disk one
//! page, and a write that is cut short leaves the other file whole.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

fn files(folder: &Path) -> [PathBuf; 2] {
    ["screen.0", "screen.1"].map(|name| folder.join(name))
}

pub fn read(folder: &Path) -> Vec<Vec<u8>> {
    files(folder).into_iter().filter(|file| file.is_file()).filter_map(|file| fs::read(file).ok()).collect()
}

pub struct ScreenFiles {
    /// The older of the two comes first.
    files: [PathBuf; 2],
}

impl ScreenFiles {
    pub fn open(folder: &Path) -> Self {
        let mut files = files(folder);
        files.sort_by_key(|file| fs::metadata(file).and_then(|meta| meta.modified()).ok());
        Self { files }
    }

    /// Returns the file, and whether it is new.
    pub fn write(&mut self, state: &[u8]) -> io::Result<(File, bool)> {
        let file =
            File::options().write(true).create(true).truncate(false).mode(0o600).open(&self.files[0])?;
        let old_size = file.metadata()?.len();
        file.write_all_at(state, 0)?;
        if old_size > state.len() as u64 {
            file.set_len(state.len() as u64)?;
        }
        self.files.reverse();
        Ok((file, old_size == 0))
    }
}
