//! Reading the text.

use std::collections::VecDeque;
use std::ops::{ControlFlow, Range};

use persist_history::row::Row;
use persist_history::{
    Cursor, Format, Joiner, KeepEnd, KeepStart, Layout, Line, Live, Spacing, Text, TextPosition, record,
};

use crate::emulator::Emulator;

/// How much text a stream holds at once.
const PAGE: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Select {
    /// The last so many lines that a terminal would show. They end with the alternate screen, if that is on show.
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
    pub fn read(&mut self, select: Select, format: Format, max_bytes: usize) -> Text {
        let live = self.observe();
        let (reader, end) = (self.reader(&live), self.reader(&live).end());
        let (text, truncated, lines) = match select {
            Select::Since(from) => return reader.range(from, None, None, format, max_bytes),
            Select::Between(from, to) => return reader.range(from, Some(to), None, format, max_bytes),
            Select::Last(count) => {
                let shown = self.shown_lines(count);
                let text = self.reader(&shown).last(count as u64, format, max_bytes);
                return Text { cursor: end, ..text };
            }
            Select::Screen => self.read_screen(end.position(), format, max_bytes),
            Select::Rows { start, end, join } => self.read_rows(start, end, join, format, max_bytes),
        };
        Text { text, cursor: end, truncated, gap: self.ledger.has_gap_in(lines) }
    }

    /// Reads with no limit, and gives the text to `sink` in pages. Each has the cursor to go on from.
    pub fn stream(&mut self, select: Select, format: Format, sink: &mut dyn FnMut(Text) -> ControlFlow<()>) {
        let live = self.observe();
        let (mut from, to) = match select {
            Select::Since(from) => (from, None),
            Select::Between(from, to) => (from, Some(to)),
            Select::Last(count) => return self.stream_last(count, self.reader(&live).end(), format, sink),
            Select::Screen | Select::Rows { .. } => {
                let _ = sink(self.read(select, format, usize::MAX));
                return;
            }
        };
        let seen_from = Some(self.ledger.first_line_after(from) + u64::from(from.position().offset > 0));
        loop {
            let page = self.reader(&live).range(from, to, seen_from, format, PAGE);
            let is_last = !page.truncated;
            from = page.cursor;
            if sink(page).is_break() || is_last {
                return;
            }
        }
    }

    fn stream_last(
        &self,
        count: usize,
        cursor: Cursor,
        format: Format,
        sink: &mut dyn FnMut(Text) -> ControlFlow<()>,
    ) {
        let (shown, mut text, mut flow) = (self.shown_lines(count), String::new(), ControlFlow::Continue(()));
        let reader = self.reader(&shown);
        let has_hole = reader.visit_last(count as u64, format, usize::MAX, &mut |line| {
            text += &line.render_whole();
            if text.len() >= PAGE {
                flow = sink(Text { text: std::mem::take(&mut text), cursor, truncated: true, gap: false });
            }
            flow
        });
        if flow.is_continue() {
            _ = sink(Text {
                text,
                cursor,
                truncated: false,
                gap: has_hole || reader.has_gap_in_last(count as u64),
            });
        }
    }

    /// Whether a read would need lines that are not in memory. A terminal is taken to keep `max_lines` lines.
    pub fn needs_archive(&mut self, select: Select, max_lines: u64) -> bool {
        let in_memory = self.history.scrollback().count();
        let lacks = |count: u64| count.min(self.history.shown_count()) > in_memory;
        match select {
            Select::Since(from) | Select::Between(from, _) => {
                self.observe();
                !self.history.has_lines_from(self.ledger.first_line_after(from))
            }
            Select::Last(count) => lacks(count as u64),
            Select::Rows { start, end, .. } => {
                lacks(start.min(end).min(0).unsigned_abs().min(max_lines.saturating_sub(1)))
            }
            Select::Screen => false,
        }
    }

    /// What the terminal shows below its scrollback: the primary screen, and then the alternate one if it is on show.
    fn shown_lines(&self, count: usize) -> Live {
        let primary = self.primary();
        let is_covered = self.saved_primary.is_some();
        let height =
            if is_covered { primary.last_text_row().map_or(0, |y| y + 1) } else { primary.rows_in_use() };
        let mut records = self.joiner.clone().join(primary.rows(0..height), primary.cols);
        if is_covered && count > 0 {
            let alternate = self.screen_records();
            records.extend_from_slice(if alternate.is_empty() { b"\r\n" } else { &alternate });
        }
        Live { records, originals: Vec::new() }
    }

    /// The screen on show, down to its last text.
    fn screen_records(&self) -> Vec<u8> {
        let height = self.screen.last_text_row().map_or(0, |y| y + 1);
        Joiner::default().join(self.screen.rows(0..height), self.screen.cols)
    }

    fn read_screen(&self, end: TextPosition, format: Format, max_bytes: usize) -> Excerpt {
        let mut lines: Vec<_> = record::split(&self.screen_records())
            .map(|record| Line::new(record, format.with(Spacing::AsShown)))
            .collect();
        let is_cursor_below = self.screen.last_text_row() < Some(self.screen.y);
        lines.last_mut().into_iter().for_each(|last| last.ended = is_cursor_below);
        let mut tail = KeepEnd::new(max_bytes);
        lines.into_iter().for_each(|line| tail.push(line));
        let (text, truncated, _) = tail.finish();
        // The alternate screen's output belongs at the end of the text. It may lack some if a gap is last there.
        let first = match self.saved_primary {
            Some(_) => end.line.saturating_sub(u64::from(end.offset == 0)),
            None => self.top_line(),
        };
        (text, truncated, first..end.line + 1)
    }

    fn read_rows(&self, start: i64, end: i64, join: bool, format: Format, max_bytes: usize) -> Excerpt {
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
        let (last, spacing) = (index(end), if join { Spacing::AsShownInFull } else { Spacing::AsShown });
        for at in index(start)..=last {
            let line = Line::new(&rows[at].1, format.with(spacing));
            let is_joined = join && at < last && rows[at + 1].0;
            if head.push_after("", &line, 0..line.text.len(), !is_joined).is_some() {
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
        let scrollback = self.history.scrollback();
        let _ = scrollback.visit(scrollback.end().saturating_sub(count as u64), |_, records| {
            record::split(records).for_each(|record| layout.push(record, sink));
            ControlFlow::Continue(())
        });
        self.joiner.replay(layout, sink);
    }
}
