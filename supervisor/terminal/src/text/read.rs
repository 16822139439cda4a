//! Reading the text.

use std::collections::VecDeque;
use std::ops::{ControlFlow, Range};

use super::cursor::{Cursor, Place};
use super::ledger::Resolved;
use super::line::Line;
use super::page::{Head, Tail};
use super::screen_lines;
use crate::emulator::Emulator;
use crate::history::{Joiner, Layout, record};
use crate::row::Row;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Select {
    /// The last so many lines: of the alternate screen, if that is on show.
    Last(usize),
    /// The screen on show.
    Screen,
    Since(Cursor),
    Between(Cursor, Cursor),
    /// Physical rows, both ends included. 0 is the top of the screen, and the history is negative.
    Rows {
        start: i64,
        end: i64,
        join: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Text {
    pub text: String,
    /// Where to go on from.
    pub cursor: Cursor,
    /// The size limit cut the text short.
    pub truncated: bool,
    /// Text after the given cursor is gone, or the text spans a place where output was lost.
    pub gap: bool,
}

/// Some text, whether the size limit cut it short, and the numbers of its lines.
type Excerpt = (String, bool, Range<u64>);

impl Emulator {
    pub fn read(&mut self, select: Select, styled: bool, max_bytes: usize) -> Text {
        let live = self.observe(styled);
        let end = self.end_of(&live);
        let (text, truncated, lines) = match select {
            Select::Since(from) => return self.read_range(&live, from, None, styled, max_bytes),
            Select::Between(from, to) => return self.read_range(&live, from, Some(to), styled, max_bytes),
            Select::Last(count) if self.behind.is_none() => self.read_last(&live, count, styled, max_bytes),
            Select::Last(count) => self.read_screen(end.place, count, styled, max_bytes),
            Select::Screen => self.read_screen(end.place, usize::MAX, styled, max_bytes),
            Select::Rows { start, end, join } => self.read_rows(start, end, join, styled, max_bytes),
        };
        Text { text, cursor: end, truncated, gap: self.ledger.has_gap_in(lines) }
    }

    fn read_last(&self, live: &[Line], count: usize, styled: bool, max_bytes: usize) -> Excerpt {
        let end = self.end_of(live).place;
        let mut from = (end.line + u64::from(end.offset > 0)).saturating_sub(count as u64);
        // Do not start in the middle of a line that takes several records.
        let mut reach = 0;
        while count > 0 && from > self.history.first() && reach <= max_bytes {
            let Some(before) = self.line(live, from - 1).filter(|line| !line.ended) else { break };
            reach += before.text.len();
            from -= 1;
        }
        let mut tail = Tail::new(max_bytes);
        let _ = self.visit_lines(live, from, styled, |_, line| {
            tail.push(line.clone());
            ControlFlow::Continue(())
        });
        let (text, truncated, count) = tail.finish();
        (text, truncated, (end.line + 1).saturating_sub(count)..end.line + 1)
    }

    fn read_screen(&self, end: Place, count: usize, styled: bool, max_bytes: usize) -> Excerpt {
        let mut lines = screen_lines(&self.screen, Joiner::default(), styled);
        while lines.pop_if(|line| line.text.is_empty()).is_some() {}
        let mut tail = Tail::new(max_bytes);
        lines.drain(lines.len().saturating_sub(count)..).for_each(|line| tail.push(line));
        let (text, truncated, _) = tail.finish();
        // The alternate screen's output belongs at the end of the text. It may lack some if a gap is last there.
        let first = match self.behind {
            Some(_) => end.line.saturating_sub(u64::from(end.offset == 0)),
            None => self.top_line(),
        };
        (text, truncated, first..end.line + 1)
    }

    fn line(&self, live: &[Line], number: u64) -> Option<Line> {
        let mut found = None;
        let _ = self.visit_lines(live, number, false, |at, line| {
            found = (at == number).then(|| line.clone());
            ControlFlow::Break(())
        });
        found
    }

    /// Checks a cursor against its line. If what it had passed there has changed, it returns to the start.
    fn locate(&self, live: &[Line], resolved: &Resolved) -> Place {
        let (mut place, mut checksum) = (resolved.place, resolved.checksum);
        while place.offset > 0 {
            let Some(line) = self.line(live, place.line) else { return Place::start_of(place.line) };
            if place.offset > line.text.len() && !line.ended && place.line < self.history.end() {
                // The line has since been cut into several records.
                place = Place { line: place.line + 1, offset: place.offset - line.text.len() };
                checksum = None;
                continue;
            }
            let lost_its_end =
                place.offset > line.text.len() && self.ledger.has_loss_between(place.line, place.line + 1);
            if !lost_its_end && checksum.is_some_and(|checksum| checksum != line.checksum(place.offset)) {
                place.offset = 0;
            }
            place.offset = line.text.floor_char_boundary(place.offset);
            break;
        }
        place
    }

    fn read_range(&self, live: &[Line], from: Cursor, to: Option<Cursor>, styled: bool, max: usize) -> Text {
        let resolved = self.ledger.resolve(from, to.is_none());
        let start = self.locate(live, &resolved);
        let end = self.end_of(live).place;
        let limit = to.map_or(end, |to| {
            self.locate(live, &Resolved { checksum: None, ..self.ledger.resolve(to, false) }).min(end)
        });
        let mut gap = resolved.gap;
        let mut head = Head::new(max);
        let mut cursor = self.ledger.issue(start, self.checksum_at(live, start));
        let _ = self.visit_lines(live, start.line, styled, |number, line| {
            if cursor.place >= limit {
                return ControlFlow::Break(());
            }
            if number > cursor.place.line {
                gap = true;
                cursor = self.ledger.issue(Place::start_of(number.min(limit.line)), 0);
                if number > limit.line {
                    cursor.place = limit;
                    return ControlFlow::Break(());
                }
            }
            let is_last = number == limit.line;
            let to = if is_last { limit.offset } else { line.text.len() };
            let stop =
                head.push(line, cursor.place.offset, to, line.ended && !is_last).or(is_last.then_some(to));
            cursor = match stop {
                Some(offset) => self.ledger.issue(Place { line: number, offset }, line.checksum(offset)),
                None => self.ledger.issue(Place::start_of(number + 1), 0),
            };
            if stop.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        gap |= self.ledger.has_loss_between(start.line, cursor.place.line);
        gap |= self.ledger.has_gap_in(start.line..cursor.place.line + u64::from(cursor.place.offset > 0));
        Text { text: head.text, truncated: head.truncated && cursor.place < limit, cursor, gap }
    }

    fn checksum_at(&self, live: &[Line], place: Place) -> u32 {
        let line = (place.offset > 0).then(|| self.line(live, place.line)).flatten();
        line.map_or(0, |line| line.checksum(place.offset))
    }

    fn read_rows(&self, start: i64, end: i64, join: bool, styled: bool, max_bytes: usize) -> Excerpt {
        let (start, end) = (start.min(end), start.max(end));
        let cols = self.screen.cols;
        // Rows are kept as records, which are far smaller.
        let pack = |row: Row| (row.wrapped, Joiner::default().join([row], cols));
        let wanted = usize::try_from(start.min(0).unsigned_abs()).unwrap_or(usize::MAX);
        let mut rows = VecDeque::new();
        self.visit_history_rows(wanted, &mut |row| {
            rows.push_back(pack(row));
            if rows.len() > wanted {
                rows.pop_front();
            }
        });
        let above = rows.len() as i64;
        rows.extend(self.screen.rows(0..self.screen.rows).map(pack));
        let index = |row: i64| (row.clamp(-above, self.screen.rows as i64 - 1) + above) as usize;

        let mut head = Head::new(max_bytes);
        let last = index(end);
        for at in index(start)..=last {
            let line = if join { Line::untrimmed } else { Line::new }(&rows[at].1, styled);
            let is_joined = join && at < last && rows[at + 1].0;
            if head.push(&line, 0, line.text.len(), !is_joined).is_some() {
                break;
            }
        }
        let starts_up_to = |at: usize| rows.range(..=at).filter(|(wrapped, _)| !wrapped).count() as u64;
        let line = |at| (self.top_line() + starts_up_to(at)).saturating_sub(starts_up_to(above as usize));
        let end = if self.behind.is_some() { self.top_line() } else { u64::MAX };
        (head.text, head.truncated, line(index(start))..end.min(line(last) + 1))
    }

    /// Visits at least the last `count` rows above the screen.
    fn visit_history_rows(&self, count: usize, sink: &mut impl FnMut(Row)) {
        let mut layout = Layout::new(self.screen.cols);
        let _ = self.history.visit(self.history.end().saturating_sub(count as u64), |_, records| {
            record::split(records).for_each(|record| layout.push(record, sink));
            ControlFlow::Continue(())
        });
        self.joiner.replay(layout, sink);
    }
}
