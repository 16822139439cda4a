//! Reads text, in pages of bounded size.

use std::ops::ControlFlow;

use super::ledger::Resolved;
use super::{Cursor, KeepEnd, KeepStart, Ledger, Line, TextPosition};
use crate::{History, record};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Text {
    pub text: String,
    /// Where to go on from.
    pub cursor: Cursor,
    /// The size limit cut the text short.
    pub truncated: bool,
    /// Text after the given cursor is gone, or the text spans a position where output was lost.
    pub gap: bool,
}

/// A session's text: the history, and then the lines that can still change.
pub struct Reader<'a> {
    history: &'a History,
    ledger: &'a Ledger,
    live: &'a [Line],
}

impl<'a> Reader<'a> {
    /// `live` has the lines on the screen, of which the last is unfinished. It is empty if there is no screen.
    pub fn new(history: &'a History, ledger: &'a Ledger, live: &'a [Line]) -> Self {
        Self { history, ledger, live }
    }

    /// The cursor just after the last text.
    pub fn end(&self) -> Cursor {
        let line = self.history.end() + self.live.len().saturating_sub(1) as u64;
        let (offset, checksum) =
            self.live.last().map_or((0, 0), |last| (last.text.len(), last.checksum(usize::MAX)));
        self.ledger.issue(TextPosition { line, offset }, checksum)
    }

    /// Reads the last `count` lines.
    pub fn last(&self, count: usize, styled: bool, max_bytes: usize) -> Text {
        let end = self.end().position;
        let mut from = (end.line + u64::from(end.offset > 0)).saturating_sub(count as u64);
        // Do not start in the middle of a line that takes several records.
        let mut reach = 0;
        while count > 0 && from > self.history.first() && reach <= max_bytes {
            let Some(before) = self.line(from - 1).filter(|line| !line.ended) else { break };
            reach += before.text.len();
            from -= 1;
        }
        let mut tail = KeepEnd::new(max_bytes);
        let _ = self.visit_lines(from, styled, |_, line| {
            tail.push(line.clone());
            ControlFlow::Continue(())
        });
        let (text, truncated, count) = tail.finish();
        let gap = self.ledger.has_gap_in((end.line + 1).saturating_sub(count)..end.line + 1);
        Text { text, cursor: self.end(), truncated, gap }
    }

    fn line(&self, number: u64) -> Option<Line> {
        let mut found = None;
        let _ = self.visit_lines(number, false, |at, line| {
            found = (at == number).then(|| line.clone());
            ControlFlow::Break(())
        });
        found
    }

    /// Checks a cursor against its line. If the text before it has changed, it goes back to the line's start.
    fn locate(&self, resolved: &Resolved) -> TextPosition {
        let (mut position, mut checksum) = (resolved.position, resolved.checksum);
        while position.offset > 0 {
            let Some(line) = self.line(position.line) else { return TextPosition::start_of(position.line) };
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

    /// Reads from one cursor to another, or to the end.
    pub fn range(&self, from: Cursor, to: Option<Cursor>, styled: bool, max: usize) -> Text {
        let resolved = self.ledger.resolve(from, to.is_none());
        let start = self.locate(&resolved);
        let end = self.end().position;
        let limit = to.map_or(end, |to| {
            self.locate(&Resolved { checksum: None, ..self.ledger.resolve(to, false) }).min(end)
        });
        let mut gap = resolved.gap;
        let mut head = KeepStart::new(max);
        let mut cursor = self.ledger.issue(start, self.checksum_at(start));
        let _ = self.visit_lines(start.line, styled, |number, line| {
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
            let is_last = number == limit.line;
            let to = if is_last { limit.offset } else { line.text.len() };
            let stop =
                head.push(line, cursor.position.offset, to, line.ended && !is_last).or(is_last.then_some(to));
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

    fn checksum_at(&self, position: TextPosition) -> u32 {
        let line = (position.offset > 0).then(|| self.line(position.line)).flatten();
        line.map_or(0, |line| line.checksum(position.offset))
    }

    /// The first line from `from` on that no longer has its checksum.
    pub fn first_changed(&self, from: u64, checksums: &[u32]) -> Option<u64> {
        let mut changed = None;
        let walk = self.visit_lines(from, false, |number, line| {
            let Some(&checksum) = checksums.get((number - from) as usize) else {
                return ControlFlow::Break(());
            };
            changed = (checksum != line.checksum(usize::MAX)).then_some(number);
            if changed.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        if walk.is_break() {
            return changed;
        }
        let end = self.history.end() + self.live.len() as u64;
        (from..)
            .zip(checksums)
            .find(|&(number, &checksum)| number >= end && checksum != 0)
            .map(|(number, _)| number)
    }

    fn visit_lines(
        &self,
        from: u64,
        styled: bool,
        mut visit: impl FnMut(u64, &Line) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        self.history.visit(from, |first, records| {
            let mut records = (first..).zip(record::split(records));
            records.try_for_each(|(number, record)| visit(number, &Line::new(record, styled)))
        })?;
        let mut live = (self.history.end()..).zip(self.live).filter(|&(number, _)| number >= from);
        live.try_for_each(|(number, line)| visit(number, line))
    }
}
