//! Reading a log by line number.

use std::cell::RefCell;
use std::io;
use std::ops::{ControlFlow, Range};
use std::path::{Path, PathBuf};

use persist_history::{Archive, Span, Times, Visitor};

use crate::frame::Frame;
use crate::screen;
use crate::segment::Segment;

/// A log as it was when it was opened. What has been deleted since is a gap.
pub struct Log {
    folder: PathBuf,
    pub(crate) segments: Vec<Segment>,
    cache: RefCell<Cache>,
}

/// Most reads begin where the last one ended, so its segment and its frame are kept.
#[derive(Default)]
struct Cache {
    segment: Option<usize>,
    bytes: Vec<u8>,
    /// The lines of each intact frame, and where to look for it in `bytes`.
    frames: Vec<(Range<u64>, Range<usize>)>,
    /// A frame's first line, times and records.
    frame: Option<(u64, Times, Vec<u8>)>,
}

impl Log {
    pub fn open(folder: &Path) -> io::Result<Self> {
        Ok(Self { folder: folder.to_owned(), segments: Segment::list(folder)?, cache: RefCell::default() })
    }

    /// The last two states of the screen that were written, in no order. Either may be damaged.
    pub fn screens(&self) -> Vec<Vec<u8>> {
        screen::read(&self.folder)
    }
}

impl Cache {
    fn load(&mut self, segments: &[Segment], index: usize) {
        if self.segment.replace(index) != Some(index) {
            segments[index].read_into(&mut self.bytes);
            let mut start = 0;
            let place = |(frame, end): (Frame, usize)| (frame.lines, std::mem::replace(&mut start, end)..end);
            self.frames = Frame::all(&self.bytes).map(place).collect();
        }
    }

    fn span(&mut self, index: usize) -> Option<Span<'_>> {
        let (lines, place) = self.frames[index].clone();
        if self.frame.as_ref().is_none_or(|(first, ..)| *first != lines.start) {
            let (frame, _) = Frame::all(&self.bytes[place]).next()?;
            self.frame = Some((lines.start, frame.times(), frame.records()?));
        }
        self.frame.as_ref().map(|(first, times, bytes)| Span { first: *first, bytes, times })
    }
}

impl Archive for Log {
    fn end(&self) -> u64 {
        let Some(last) = self.segments.len().checked_sub(1) else { return 0 };
        let mut cache = self.cache.borrow_mut();
        cache.load(&self.segments, last);
        cache.frames.last().map_or(self.segments[last].first, |(lines, _)| lines.end)
    }

    fn visit(&self, mut lines: Range<u64>, visit: &mut Visitor) -> ControlFlow<()> {
        let mut cache = self.cache.borrow_mut();
        let start = self.segments.partition_point(|segment| segment.first <= lines.start).saturating_sub(1);
        for segment in start..self.segments.partition_point(|segment| segment.first < lines.end) {
            cache.load(&self.segments, segment);
            for frame in 0..cache.frames.len() {
                let held = cache.frames[frame].0.clone();
                if held.end > lines.start
                    && held.start < lines.end
                    && let Some(span) = cache.span(frame)
                {
                    visit(span.within(lines.clone()))?;
                    lines.start = held.end;
                }
            }
        }
        ControlFlow::Continue(())
    }
}
