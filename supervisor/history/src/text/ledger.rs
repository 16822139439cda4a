//! Remembers what has happened to text that cursors may have passed, so that they can be corrected.

use std::collections::VecDeque;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::cursor::{Cursor, TextPosition};

const MAX_EDITS: usize = 128;
const MAX_ANCESTORS: usize = 64;
const MAX_GAPS: usize = 256;

/// The text from `line` on is no longer what it was.
#[derive(Clone, Serialize, Deserialize)]
struct Edit {
    revision: u64,
    line: u64,
    /// If the old text was wiped and not just redrawn, where it ended.
    lost_until: Option<TextPosition>,
}

/// A terminal that this one was restored from, as its checkpoint had it.
#[derive(Clone, Serialize, Deserialize)]
struct Ancestor {
    epoch: u64,
    revision: u64,
    end: TextPosition,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Ledger {
    epoch: u64,
    revision: u64,
    edits: VecDeque<Edit>,
    /// The revision of the last loss that no longer fits in `edits`.
    horizon: u64,
    ancestors: VecDeque<Ancestor>,
    /// The checksums of the lines from `seen_from` on, which readers may have passed and can still change.
    #[serde(skip)]
    seen: Vec<u32>,
    #[serde(skip)]
    seen_from: u64,
    /// The lines of persist's own that stand for lost output.
    #[serde(default)]
    gaps: Vec<u64>,
}

/// Where a cursor stands in today's text.
pub(super) struct Resolved {
    pub position: TextPosition,
    /// The checksum that the line should have up to there. `None` if the cursor had to be moved.
    pub checksum: Option<u32>,
    pub gap: bool,
}

impl Ledger {
    pub fn new(epoch: u64) -> Self {
        Self { epoch, ..Self::default() }
    }

    /// Goes on under `epoch`, or under the next one if that is later. The old epoch's text ended at `end`.
    pub fn begin_epoch(&mut self, end: TextPosition, epoch: u64) {
        if self.ancestors.len() == MAX_ANCESTORS {
            self.ancestors.pop_front();
        }
        self.ancestors.push_back(Ancestor { epoch: self.epoch, revision: self.revision, end });
        self.epoch = self.epoch.saturating_add(1).max(epoch);
    }

    /// Notes that `line` stands for lost output.
    pub fn note_gap(&mut self, line: u64) {
        self.gaps.drain(..self.gaps.len().saturating_sub(MAX_GAPS));
        self.gaps.push(line);
    }

    /// Whether one of these lines stands for lost output.
    pub fn has_gap_in(&self, lines: Range<u64>) -> bool {
        self.gaps.iter().any(|gap| lines.contains(gap))
    }

    pub fn issue(&self, position: TextPosition, checksum: u32) -> Cursor {
        Cursor { epoch: self.epoch, revision: self.revision, position, checksum }
    }

    /// The first line seen, and the checksums from there on.
    pub fn seen(&self) -> (u64, &[u32]) {
        (self.seen_from, &self.seen)
    }

    pub fn set_seen(&mut self, from: u64, checksums: Vec<u32>) {
        (self.seen_from, self.seen) = (from, checksums);
    }

    /// The lines before `line` can no longer change.
    pub fn settle_before(&mut self, line: u64) {
        self.seen.drain(..self.seen.len().min(line.saturating_sub(self.seen_from) as usize));
        self.seen_from = self.seen_from.max(line);
    }

    pub fn note_rewrite(&mut self, line: u64) {
        while self.edits.pop_back_if(|edit| edit.lost_until.is_none() && edit.line >= line).is_some() {}
        self.note(line, None);
    }

    /// Notes that an unknown amount of text is gone from `line` on.
    pub fn note_loss(&mut self, line: u64) {
        self.note(line, Some(TextPosition::start_of(line + 1)));
        self.seen.clear();
        self.gaps.retain(|&gap| gap < line);
    }

    /// The first line that a read from `cursor` can give.
    pub fn first_line_after(&self, cursor: Cursor) -> u64 {
        self.resolve(cursor, true).position.line
    }

    fn note(&mut self, line: u64, lost_until: Option<TextPosition>) {
        self.revision += 1;
        self.edits.push_back(Edit { revision: self.revision, line, lost_until });
        if self.edits.len() > MAX_EDITS
            && let Some(Edit { revision, lost_until: Some(_), .. }) = self.edits.pop_front()
        {
            self.horizon = revision;
        }
    }

    pub fn has_losses(&self) -> bool {
        self.horizon > 0 || self.edits.iter().any(|edit| edit.lost_until.is_some())
    }

    /// Whether text was wiped just before one of the lines after `from`, up to and including `to`.
    pub fn has_loss_between(&self, from: u64, to: u64) -> bool {
        self.edits.iter().any(|edit| edit.lost_until.is_some() && from < edit.line && edit.line <= to)
    }

    /// With `rewind`, a cursor goes back to the first line that was redrawn after it passed.
    pub(super) fn resolve(&self, cursor: Cursor, rewind: bool) -> Resolved {
        let Cursor { mut revision, mut position, .. } = cursor;
        let mut gap = false;
        if cursor.epoch != self.epoch && cursor != Cursor::START {
            let ancestor = self.ancestors.iter().find(|ancestor| ancestor.epoch == cursor.epoch);
            let (known, end) = ancestor.map_or((0, TextPosition::default()), |it| (it.revision, it.end));
            gap = ancestor.is_none() || revision > known || position > end;
            (revision, position) = (revision.min(known), position.min(end));
        }
        gap |= revision < self.horizon;
        for edit in self.edits.iter().filter(|edit| edit.revision > revision) {
            let start = TextPosition::start_of(edit.line);
            match edit.lost_until {
                Some(until) if position >= until => position = start,
                Some(_) if position >= start => (position, gap) = (start, true),
                None if rewind => position = position.min(start),
                _ => {}
            }
        }
        Resolved { position, checksum: (position == cursor.position).then_some(cursor.checksum), gap }
    }
}
