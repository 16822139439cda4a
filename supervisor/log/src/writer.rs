//! Adding to a log.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use persist_history::{Span, record};

use crate::frame::{Encoder, Frame};
use crate::quota::{self, Quota};
use crate::screen::ScreenFiles;
use crate::segment::Segment;

/// How many bytes of records go in a frame. LZ4 looks back no further.
const FRAME_BYTES: u64 = 64 << 10;

/// After an error, drop it and open the log again.
pub struct Writer {
    folder: PathBuf,
    /// The number of the line after the last.
    end: u64,
    /// The last segment and its size, unless it ends in damage.
    segment: Option<(File, u64)>,
    /// The segments that have been written to since the last sync, and whether a file has been made.
    unsynced: Vec<File>,
    is_segment_dirty: bool,
    is_folder_dirty: bool,
    quota: Option<Quota>,
    /// How much may be written before the quota is checked again.
    allowance: u64,
    /// A segment has been begun since then.
    has_grown: bool,
    screens: ScreenFiles,
}

impl Writer {
    pub fn open(folder: &Path) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let (mut end, mut segment) = (0, None);
        if let Some(last) = Segment::list(folder)?.pop() {
            let bytes = fs::read(&last.path)?;
            let intact = Frame::all(&bytes).last();
            end = intact.as_ref().map_or(last.first, |(frame, _)| frame.lines.end);
            if intact.is_some_and(|(_, length)| length == bytes.len()) {
                segment = Some((File::options().append(true).open(&last.path)?, bytes.len() as u64));
            }
        }
        Ok(Self {
            folder: folder.to_owned(),
            end,
            segment,
            unsynced: Vec::new(),
            is_segment_dirty: false,
            is_folder_dirty: false,
            quota: None,
            allowance: 0,
            has_grown: false,
            screens: ScreenFiles::open(folder),
        })
    }

    /// Deletes a log, for good.
    pub fn remove(folder: &Path) -> io::Result<()> {
        match fs::remove_dir_all(folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.and_then(|()| File::open(folder.parent().unwrap_or(folder))?.sync_all()),
        }
    }

    /// Adds those of the lines that it does not have yet.
    pub fn append(&mut self, span: Span, quota: Quota) -> io::Result<()> {
        if self.quota.replace(quota).is_none_or(|old| old != quota) {
            quota::trim(&self.folder, quota.size.saturating_sub(quota.segment_size()))?;
            self.allowance = 0;
        }
        let skipped = record::split_at(span.bytes, self.end.saturating_sub(span.first)).1;
        let mut rest = Span { first: span.first.max(self.end), bytes: skipped, ..span };
        let (mut encoder, mut frame) = (Encoder::default(), Vec::new());
        while !rest.bytes.is_empty() {
            let most = rest.bytes.len().min(FRAME_BYTES.min(quota.segment_size() * 2) as usize).max(1) - 1;
            let length =
                memchr::memchr(b'\n', &rest.bytes[most..]).map_or(rest.bytes.len(), |end| most + end + 1);
            frame.clear();
            let lines = encoder.encode(Span { bytes: &rest.bytes[..length], ..rest }, &mut frame);
            self.write(&frame, lines.start, quota)?;
            (self.end, rest.first, rest.bytes) = (lines.end, lines.end, &rest.bytes[length..]);
        }
        Ok(())
    }

    fn write(&mut self, frame: &[u8], first: u64, quota: Quota) -> io::Result<()> {
        let length = frame.len() as u64;
        let is_full = self.segment.as_ref().is_none_or(|(_, size)| size + length > quota.segment_size());
        if is_full {
            quota::trim(&self.folder, quota.size.saturating_sub(quota.segment_size().max(length)))?;
            self.has_grown = true;
        }
        if self.allowance < length {
            self.allowance =
                quota::make_room(&self.folder, quota, length, std::mem::take(&mut self.has_grown))?;
        }
        // A quota may have taken the segment, at the hands of any writer.
        let is_gone = |(file, _): &(File, u64)| file.metadata().is_ok_and(|meta| meta.nlink() == 0);
        if is_full || self.segment.as_ref().is_some_and(is_gone) {
            let path = Segment::new(&self.folder, first).path;
            let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(path)?;
            let old = self.segment.replace((file, 0)).filter(|old| self.is_segment_dirty && !is_gone(old));
            self.unsynced.extend(old.map(|(file, _)| file));
            self.is_folder_dirty = true;
        }
        let (file, size) = self.segment.as_mut().expect("a segment was begun if there was none");
        file.write_all(frame)?;
        (*size, self.allowance, self.is_segment_dirty) = (*size + length, self.allowance - length, true);
        // A deleted file keeps its room while it is open.
        self.unsynced.retain(|file| file.metadata().is_ok_and(|meta| meta.nlink() > 0));
        Ok(())
    }

    /// With `flush`, it returns when the lines so far, and then `screen`, would survive a power cut.
    pub fn write_screen(&mut self, screen: &[u8], flush: bool) -> io::Result<()> {
        if !flush {
            return self.screens.write(screen).map(|(_, is_new)| self.is_folder_dirty |= is_new);
        }
        self.unsynced.drain(..).try_for_each(|file| file.sync_data())?;
        if let Some((file, _)) = self.segment.as_ref().filter(|_| self.is_segment_dirty) {
            file.sync_data()?;
        }
        self.is_segment_dirty = false;
        let (file, is_new) = self.screens.write(screen)?;
        file.sync_data()?;
        // With its first screens, the log's folder and `logs` may be new too.
        let folders = if is_new { 3 } else { std::mem::take(&mut self.is_folder_dirty).into() };
        self.folder.ancestors().take(folders).try_for_each(|folder| File::open(folder)?.sync_all())
    }
}
