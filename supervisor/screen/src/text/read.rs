//! Reading the text.

use std::collections::VecDeque;
use std::ops::{ControlFlow, Range};

use persist_history::row::Row;
use persist_history::{Cursor, Joiner, KeepEnd, KeepStart, Layout, Line, Text, TextPosition, record};

use super::screen_lines;
use crate::emulator::Emulator;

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

/// Some text, whether the size limit cut it short, and the numbers of its lines.
type Excerpt = (String, bool, Range<u64>);

impl Emulator {
    pub fn read(&mut self, select: Select, styled: bool, max_bytes: usize) -> Text {
        let live = self.observe(styled);
        let end = self.reader(&live).end();
        let (text, truncated, lines) = match select {
            Select::Since(from) => return self.reader(&live).range(from, None, styled, max_bytes),
            Select::Between(from, to) => return self.reader(&live).range(from, Some(to), styled, max_bytes),
            Select::Last(count) if self.saved_primary.is_none() => {
                return self.reader(&live).last(count, styled, max_bytes);
            }
            Select::Last(count) => self.read_screen(end.position(), count, styled, max_bytes),
            Select::Screen => self.read_screen(end.position(), usize::MAX, styled, max_bytes),
            Select::Rows { start, end, join } => self.read_rows(start, end, join, styled, max_bytes),
        };
        Text { text, cursor: end, truncated, gap: self.ledger.has_gap_in(lines) }
    }

    fn read_screen(&self, end: TextPosition, count: usize, styled: bool, max_bytes: usize) -> Excerpt {
        let mut lines = screen_lines(&self.screen, Joiner::default(), styled);
        while lines.pop_if(|line| line.text.is_empty()).is_some() {}
        let mut tail = KeepEnd::new(max_bytes);
        lines.drain(lines.len().saturating_sub(count)..).for_each(|line| tail.push(line));
        let (text, truncated, _) = tail.finish();
        // The alternate screen's output belongs at the end of the text. It may lack some if a gap is last there.
        let first = match self.saved_primary {
            Some(_) => end.line.saturating_sub(u64::from(end.offset == 0)),
            None => self.top_line(),
        };
        (text, truncated, first..end.line + 1)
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

        let mut head = KeepStart::new(max_bytes);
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
        let end = if self.saved_primary.is_some() { self.top_line() } else { u64::MAX };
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
