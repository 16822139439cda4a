//! Joins rows into lines, and writes them as records.

use super::{Layout, record};
use crate::params::{push_csi, push_osc};
use crate::row::{Mark, Row, Run};
use crate::style::{Color, Style};

/// A line is cut into records of about this size.
const LONG: usize = 64 * 1024;

#[derive(Clone, Default)]
pub struct Joiner {
    writer: Writer,
    /// The newest row. How it is written depends on whether the next one continues it.
    held: Option<Row>,
}

impl Joiner {
    pub fn is_empty(&self) -> bool {
        self.held.is_none()
    }

    /// How many rows are here.
    pub fn rows(&self) -> usize {
        self.writer.rows + usize::from(self.held.is_some())
    }

    pub fn held_script(&self) -> Option<Vec<u8>> {
        self.held.as_ref()?.script()
    }

    pub fn set_held_script(&mut self, script: Option<&[u8]>) {
        if let Some(held) = &mut self.held {
            held.marks.retain(|mark| !mark.is_script());
            held.marks.splice(..0, script.map(Mark::of_script));
        }
    }

    pub fn push(&mut self, row: Row, cols: usize, sink: &mut impl FnMut(&[u8])) {
        match &self.held {
            Some(held) if row.wrapped => {
                // A wide character that did not fit left a blank behind, which is not part of the text.
                let padding = row.starts_wide() && held.is_blank_at(cols - 1);
                self.writer.write(held, cols - usize::from(padding));
            }
            _ => self.finish(cols, sink),
        }
        self.held = Some(row);
    }

    /// Continues the last line with full rows of ASCII. The next row pushed must continue it too.
    pub fn push_text(&mut self, text: &[u8], style: &Style, cols: usize, sink: &mut impl FnMut(&[u8])) {
        if let Some(held) = self.held.take() {
            self.writer.write(&held, cols);
        }
        for row in text.chunks(cols) {
            self.break_if_long(|| true, sink);
            self.writer.pen.change_to(style, &mut self.writer.bytes);
            self.writer.bytes.extend_from_slice(row);
            self.writer.width += cols;
            self.writer.rows += 1;
        }
    }

    /// Ends the line, if one is begun.
    pub fn finish(&mut self, cols: usize, sink: &mut impl FnMut(&[u8])) {
        let Some(row) = self.held.take() else { return };
        let writer = &mut self.writer;
        let fill = if row.is_blank_at(cols - 1) { row.background(cols - 1) } else { Color::Default };
        let unfilled = (0..row.cells.len()).rfind(|&x| row.background(x) != fill).map_or(0, |x| x + 1);
        // An empty last row exists only if something is in it.
        let end = row.extent().max(unfilled).max(usize::from(writer.width > 0));
        writer.write(&row, end);
        if fill != Color::Default && end < cols {
            writer.pen.change_to(&Style::erased(fill), &mut writer.bytes);
            writer.bytes.extend_from_slice(b"\x1b[K");
            writer.needs_width = true;
            writer.width += 1;
        }
        writer.pen.change_to(&Style::default(), &mut writer.bytes);
        record::push_end(&mut writer.bytes, writer.needs_width.then_some(writer.width));
        writer.flush(sink);
    }

    /// Writes out the start of a long line as a record. That renumbers the lines after it, so it waits until
    /// `is_last` says that there are none, unless the line has grown too large.
    pub fn break_if_long(&mut self, is_last: impl FnOnce() -> bool, sink: &mut impl FnMut(&[u8])) {
        let writer = &mut self.writer;
        if writer.bytes.len() > LONG && (writer.bytes.len() > 16 * LONG || is_last()) {
            writer.pen.change_to(&Style::default(), &mut writer.bytes);
            writer.bytes.extend_from_slice(&[record::NEEDS_WIDTH, b'\n']);
            writer.flush(sink);
        }
    }

    /// The rows held here as the start of a record, when the screen has the rest of their line.
    pub fn into_line_start(mut self, cols: usize) -> Vec<u8> {
        self.held.iter().for_each(|held| self.writer.write(held, cols));
        self.writer.pen.change_to(&Style::default(), &mut self.writer.bytes);
        self.writer.bytes
    }

    /// The records of the rows held here, followed by `rows`.
    pub fn join(mut self, rows: impl IntoIterator<Item = Row>, cols: usize) -> Vec<u8> {
        let mut records = Vec::new();
        let mut sink = |record: &[u8]| records.extend_from_slice(record);
        rows.into_iter().for_each(|row| self.push(row, cols, &mut sink));
        self.finish(cols, &mut sink);
        records
    }

    /// Gives the rows held here to `sink`. They continue the line that `layout` has open, if any.
    pub fn replay(&self, mut layout: Layout, sink: &mut impl FnMut(Row)) {
        layout.push(&self.writer.bytes, sink);
        if let Some(held) = &self.held {
            let wrapped = layout.is_open();
            if wrapped {
                layout.wrap(held.background(0), sink);
            }
            sink(Row { wrapped, ..held.clone() });
        }
    }
}

#[derive(Clone, Default)]
struct Writer {
    bytes: Vec<u8>,
    pen: Style,
    width: usize,
    rows: usize,
    needs_width: bool,
}

impl Writer {
    fn write(&mut self, row: &Row, end: usize) {
        self.width += end;
        self.rows += 1;
        if row.marks.first().is_some_and(Mark::is_script) {
            (self.needs_width, self.width) = (true, self.width + record::FITS_NOWHERE);
        }
        row.visit(end, |_, run| match run {
            Run::Mark(Mark::TAB) => {
                self.needs_width = true;
                self.bytes.push(record::TAB);
            }
            Run::Mark(body) => push_osc(&mut self.bytes, &[body]),
            Run::Text(cell) => {
                self.needs_width |= cell.style.background != Color::Default || cell.content.is_lone_mark();
                cell.write(&mut self.pen, &mut self.bytes);
            }
            Run::Blanks(count, background) => {
                self.needs_width = true;
                if background != Color::Default {
                    self.pen.change_to(&Style::erased(background), &mut self.bytes);
                    push_csi(&mut self.bytes, &[count], b'X');
                }
                push_csi(&mut self.bytes, &[count], b'C');
            }
        });
    }

    fn flush(&mut self, sink: &mut impl FnMut(&[u8])) {
        sink(&self.bytes);
        self.bytes.clear();
        (self.width, self.rows, self.needs_width) = (0, 0, false);
    }
}
