//! Reads text, in pages of bounded size.

use std::ops::ControlFlow;

use persist_model::Timestamp;

use super::ledger::Resolved;
use super::{Cursor, Format, KeepEnd, KeepStart, Ledger, Line, Spacing, TextPosition};
use crate::{History, Span, record};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Text {
    pub text: String,
    /// Where to go on from.
    pub cursor: Cursor,
    /// The size limit cut the text short.
    pub truncated: bool,
    /// Text after the given cursor is gone, or the text spans a position where output was lost.
    pub gap: bool,
}

/// The lines on the screen, which can still change. The last one is unfinished.
#[derive(Default)]
pub struct Live {
    pub records: Vec<u8>,
    /// The first lines may repeat what a clear has erased. These are the numbers that they had.
    pub originals: Vec<u64>,
}

impl Live {
    pub fn count(&self) -> u64 {
        record::count(&self.records)
    }

    pub fn lines(&self, format: Format) -> impl Iterator<Item = Line> {
        let count = self.count();
        (1..).zip(record::split(&self.records)).map(move |(index, record)| {
            let mut line = Line::new(record, format);
            line.ended &= index < count;
            line
        })
    }

    fn last(&self, format: Format) -> Line {
        record::split(&self.records).last().map(|record| Line::new(record, format)).unwrap_or_default()
    }
}

/// A session's text: the history, and then the screen.
pub struct Reader<'a> {
    history: &'a History,
    ledger: &'a Ledger,
    live: &'a Live,
}

impl<'a> Reader<'a> {
    pub fn new(history: &'a History, ledger: &'a Ledger, live: &'a Live) -> Self {
        Self { history, ledger, live }
    }

    pub fn history(&self) -> &'a History {
        self.history
    }

    pub fn cursor_at(&self, line: u64) -> Cursor {
        self.ledger.issue(TextPosition::start_of(line), 0)
    }

    /// Where a cursor stands in today's text.
    pub fn position_of(&self, cursor: Cursor) -> TextPosition {
        self.ledger.resolve(cursor, false).position
    }

    /// The cursor just after the last text.
    pub fn end(&self) -> Cursor {
        self.end_with(Spacing::Trimmed)
    }

    pub fn end_with(&self, spacing: Spacing) -> Cursor {
        let line = self.history.end() + self.live.count().saturating_sub(1);
        let last = self.live.last(Format::PLAIN.with(spacing));
        self.ledger.issue(TextPosition { line, offset: last.text.len() }, last.checksum(usize::MAX))
    }

    /// Reads the last `count` lines that a terminal would show.
    pub fn last(&self, count: u64, format: Format, max_bytes: usize) -> Text {
        let mut tail = KeepEnd::new(max_bytes);
        let has_hole = self.visit_last(count, format, max_bytes, &mut |line| {
            tail.push(line);
            ControlFlow::Continue(())
        });
        let (text, truncated, count) = tail.finish();
        Text {
            text,
            cursor: self.end(),
            truncated,
            gap: has_hole && !truncated || self.has_gap_in_last(count),
        }
    }

    /// Whether one of the last `count` lines stands for lost output.
    pub fn has_gap_in_last(&self, count: u64) -> bool {
        let TextPosition { line, offset } = self.end().position;
        let end = line + u64::from(offset > 0);
        self.ledger.has_gap_in(end.saturating_sub(count)..end)
    }

    /// Visits the last `count` lines that a terminal would show, and returns whether the log lacks any of them.
    /// A line of several records is followed back for `reach` bytes at most.
    pub fn visit_last(
        &self,
        count: u64,
        format: Format,
        mut reach: usize,
        visit: &mut dyn FnMut(Line) -> ControlFlow<()>,
    ) -> bool {
        let format = format.with(Spacing::AsShown);
        let mut live: Vec<_> = (self.history.end()..).zip(self.live.lines(format)).collect();
        live.pop_if(|(_, last)| last.text.is_empty());
        let mut above = count.saturating_sub(live.len() as u64);
        while count >= live.len() as u64
            && count > 0
            && above < u64::MAX
            && let Some(before) = self.history.shown_record(above + 1).filter(|it| record::is_continued(it))
            && let Some(left) = reach.checked_sub(before.len())
        {
            (above, reach) = (above + 1, left);
        }
        let mut starts_line = true;
        let mut visit = |mut line: Line, time| {
            if let Some(prefix) = format.prefix.filter(|_| starts_line) {
                line.prefix(&prefix(time));
            }
            starts_line = line.ended;
            visit(line)
        };
        let walk = self.history.visit_shown(above, 0, &mut |span| {
            span.records().try_for_each(|(number, it)| visit(Line::new(it, format), span.times.at(number)))
        });
        let ControlFlow::Continue(has_hole) = walk else { return false };
        let mut live = live.drain(live.len().saturating_sub(count.try_into().unwrap_or(usize::MAX))..);
        let _ = live.try_for_each(|(number, line)| visit(line, self.history.time(number)));
        has_hole
    }

    fn line(&self, number: u64, format: Format) -> Option<Line> {
        let mut found = None;
        let _ = self.visit_lines(number, Format { styled: false, ..format }, |at, line, _| {
            found = (at == number).then_some(line);
            ControlFlow::Break(())
        });
        found
    }

    /// Checks a cursor against its line. If the text before it has changed, it goes back to the line's start.
    fn locate(&self, resolved: &Resolved, format: Format) -> TextPosition {
        let (mut position, mut checksum) = (resolved.position, resolved.checksum);
        while position.offset > 0 {
            let Some(line) = self.line(position.line, format) else {
                return TextPosition::start_of(position.line);
            };
            if position.line < self.history.end() && line.is_repeat() {
                break;
            }
            if position.offset > line.text.len() && !line.ended && position.line < self.history.end() {
                // The line has since been cut into several records.
                position =
                    TextPosition { line: position.line + 1, offset: position.offset - line.text.len() };
                checksum = None;
                continue;
            }
            let lost_its_end = position.offset > line.text.len()
                && self.ledger.has_loss_between(position.line, position.line + 1);
            if !lost_its_end && checksum.is_some_and(|checksum| checksum != line.checksum(position.offset)) {
                position.offset = 0;
            }
            position.offset = line.text.floor_char_boundary(position.offset);
            break;
        }
        position
    }

    /// Reads from one cursor to another, or to the end. A line on the screen that repeats one from `seen_from` on
    /// is left out. By default that is where this read starts.
    pub fn range(
        &self,
        from: Cursor,
        to: Option<Cursor>,
        seen_from: Option<u64>,
        format: Format,
        max_bytes: usize,
    ) -> Text {
        let resolved = self.ledger.resolve(from, to.is_none());
        let start = self.locate(&resolved, format);
        let end = self.end_with(format.spacing).position;
        let limit = to.map_or(end, |to| {
            self.locate(&Resolved { checksum: None, ..self.ledger.resolve(to, false) }, format).min(end)
        });
        let seen_from = seen_from.unwrap_or(start.line + u64::from(start.offset > 0));
        let mut gap = resolved.gap;
        let mut head = KeepStart::new(max_bytes);
        let checksum = (start.offset > 0).then(|| self.line(start.line, format)).flatten();
        let mut cursor = self.ledger.issue(start, checksum.map_or(0, |line| line.checksum(start.offset)));
        let _ = self.visit_lines(start.line, format, |number, mut line, time| {
            if cursor.position >= limit {
                return ControlFlow::Break(());
            }
            if number > cursor.position.line {
                gap = true;
                cursor = self.ledger.issue(TextPosition::start_of(number.min(limit.line)), 0);
                if number > limit.line {
                    cursor.position = limit;
                    return ControlFlow::Break(());
                }
            }
            let (is_last, from) = (number == limit.line, cursor.position.offset);
            let to = if is_last { limit.offset } else { line.text.len() };
            // A reader that had begun a line before it became a repeat is still owed its newline.
            line.ended |= from > 0 && line.is_repeat();
            let newline = line.ended && !is_last;
            let stop = if from == 0 && self.original_of(number).is_some_and(|line| line >= seen_from) {
                None
            } else {
                let starts_line = from == 0 && (head.text.is_empty() || head.text.ends_with('\n'));
                let prefix = format.prefix.filter(|_| starts_line && (newline || to > 0));
                head.push_after(
                    &prefix.map(|prefix| prefix(time)).unwrap_or_default(),
                    &line,
                    from..to,
                    newline,
                )
            };
            let stop = stop.or(is_last.then_some(to));
            cursor = match stop {
                Some(offset) => {
                    self.ledger.issue(TextPosition { line: number, offset }, line.checksum(offset))
                }
                None => self.ledger.issue(TextPosition::start_of(number + 1), 0),
            };
            if stop.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        gap |= self.ledger.has_loss_between(start.line, cursor.position.line);
        gap |=
            self.ledger.has_gap_in(start.line..cursor.position.line + u64::from(cursor.position.offset > 0));
        Text { text: head.text, truncated: head.truncated && cursor.position < limit, cursor, gap }
    }

    /// For a line on the screen that is a repeat, the line that it repeats.
    fn original_of(&self, number: u64) -> Option<u64> {
        let index = number.checked_sub(self.history.end()).filter(|_| number >= self.history.log_end())?;
        self.live.originals.get(index as usize).copied()
    }

    /// The first line from `from` on that no longer has its checksum.
    pub fn first_changed(&self, from: u64, checksums: &[u32]) -> Option<u64> {
        if checksums.is_empty() {
            return None;
        }
        let mut changed = None;
        let walk = self.visit_lines(from, Format::PLAIN, |number, line, _| {
            let Some(&checksum) = checksums.get((number - from) as usize) else {
                return ControlFlow::Break(());
            };
            changed = (checksum != line.checksum(usize::MAX)).then_some(number);
            if changed.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        if walk.is_break() {
            return changed;
        }
        let end = self.history.end() + self.live.count();
        (from..)
            .zip(checksums)
            .find(|&(number, &checksum)| number >= end && checksum != 0)
            .map(|(number, _)| number)
    }

    /// Visits the lines from `from` on, as the log has them or will: with no repeats.
    pub fn visit_logged(
        &self,
        from: u64,
        mut visit: impl FnMut(u64, Line, Option<Timestamp>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        self.visit_lines(from, Format::PLAIN, |number, line, time| {
            let is_repeat = line.is_repeat() || self.original_of(number).is_some();
            if is_repeat { ControlFlow::Continue(()) } else { visit(number, line, time) }
        })
    }

    fn visit_lines(
        &self,
        from: u64,
        format: Format,
        mut visit: impl FnMut(u64, Line, Option<Timestamp>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let end = self.history.visit(from, &mut |span: Span| {
            span.records()
                .try_for_each(|(number, it)| visit(number, Line::new(it, format), span.times.at(number)))
        })?;
        let live = (self.history.end()..).zip(self.live.lines(format));
        let mut live = live.filter(|&(number, _)| number >= from.max(end));
        live.try_for_each(|(number, line)| visit(number, line, self.history.time(number)))
    }
}
