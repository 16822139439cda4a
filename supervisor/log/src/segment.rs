//! A segment is a file of frames, named for its first line.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

pub struct Segment {
    pub first: u64,
    pub path: PathBuf,
}

impl Segment {
    pub fn new(folder: &Path, first: u64) -> Self {
        Self { first, path: folder.join(format!("{first:016x}.lines")) }
    }

    /// The segments in a log's folder, oldest first. A folder that is missing has none.
    pub fn list(folder: &Path) -> io::Result<Vec<Self>> {
        let entries = match fs::read_dir(folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let mut segments = Vec::new();
        for entry in entries {
            let entry = entry?;
            let first = entry
                .file_name()
                .to_str()
                .and_then(|name| u64::from_str_radix(name.strip_suffix(".lines")?, 16).ok());
            if let Some(first) = first.filter(|_| entry.file_type().is_ok_and(|kind| kind.is_file())) {
                segments.push(Self { first, path: entry.path() });
            }
        }
        segments.sort_by_key(|segment| segment.first);
        Ok(segments)
    }

    /// Replaces `bytes` with as much as can be read. The rest is a gap, like damage or a deleted segment.
    pub fn read_into(&self, bytes: &mut Vec<u8>) {
        bytes.clear();
        _ = File::open(&self.path).and_then(|mut file| file.read_to_end(bytes));
    }
}
