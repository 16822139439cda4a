//! Whole plain lines, such as a log.
//!
//! While the cursor is at the start of an empty last row, lines of text, tabs and SGR are only scanned, and
//! queued as history records. Those that later lines would scroll off go straight to the history. The
//! rest reach the grid when something else is printed, or when somebody looks.

use persist_history::params::{Params, push_csi};
use persist_history::style::{Color, Style};
use persist_history::width::width;
use persist_history::{Layout, record};

use crate::emulator::Emulator;

use crate::parser::printable_length;
use crate::screen::Screen;

/// A longer line takes the slow path.
const MAX_LINE: usize = 8 * 1024;
const SPILL_BYTES: usize = 12 * 1024;

#[derive(Default)]
pub struct Lines {
    records: Vec<u8>,
    lines: usize,
    /// The start of a line that is plain so far, as it came.
    unfinished: Vec<u8>,
}

enum Stop {
    Unfinished,
    NotPlain,
}

impl Lines {
    /// Whether the next plain line would do nothing but fill the empty last row and scroll. Above that row, lines
    /// are as likely to be a program's redrawing, which gains nothing by a queue.
    pub fn can_begin(emulator: &Emulator) -> bool {
        let Emulator { screen, pen, .. } = emulator;
        (screen.x, screen.y) == (0, screen.rows - 1)
            && !pen.protected
            && pen.link.is_none()
            && screen.grid.is_untouched(screen.y)
    }

    pub fn take(&mut self, bytes: &[u8], emulator: &mut Emulator) -> usize {
        let mut at = 0;
        if !self.unfinished.is_empty() {
            at = memchr::memchr(b'\n', bytes).map_or(bytes.len(), |end| end + 1).min(MAX_LINE);
            let mut line = std::mem::take(&mut self.unfinished);
            line.extend_from_slice(&bytes[..at]);
            let outcome = self.line(&line, emulator);
            self.unfinished = line;
            match outcome {
                Ok(_) => self.unfinished.clear(),
                Err(Stop::Unfinished) => return at,
                Err(Stop::NotPlain) => {
                    self.unfinished.truncate(self.unfinished.len() - at);
                    return 0;
                }
            }
        }
        loop {
            match self.line(&bytes[at..], emulator) {
                Ok(length) => at += length,
                Err(Stop::NotPlain) => return at,
                Err(Stop::Unfinished) => {
                    self.unfinished.extend_from_slice(&bytes[at..]);
                    return bytes.len();
                }
            }
        }
    }

    /// How many lines are queued.
    pub fn count(&self) -> u64 {
        self.lines as u64
    }

    /// Queues the first line of `bytes`, and returns its length.
    #[inline]
    fn line(&mut self, bytes: &[u8], emulator: &mut Emulator) -> Result<usize, Stop> {
        let queued = self.records.len();
        let window = &bytes[..bytes.len().min(MAX_LINE)];
        let mut scan = Scan::new(window, emulator.pen.sgr_only(), &mut self.records);
        if let Err(stop) = scan.run(&emulator.screen) {
            self.records.truncate(queued);
            return Err(if window.len() == MAX_LINE { Stop::NotPlain } else { stop });
        }
        let length = scan.at;
        emulator.pen = scan.pen;
        self.lines += 1;
        if self.records.len() >= SPILL_BYTES && self.lines > 2 * emulator.screen.rows {
            self.spill(emulator);
        }
        Ok(length)
    }

    /// Moves the screen, and all queued lines but a screenful, to the history.
    fn spill(&mut self, emulator: &mut Emulator) {
        let (above, rows) = (emulator.screen.y, emulator.screen.rows);
        let Some(end) = memchr::memrchr_iter(b'\n', &self.records).nth(rows) else { return };
        emulator.scroll_into_history(rows, above, Color::Default);
        emulator.finish_line();
        emulator.history.append(&self.records[..=end]);
        (emulator.screen.y, emulator.screen.saved.y) = (0, 0);
        self.records.drain(..=end);
        self.lines = rows;
    }

    /// Puts the queued lines on the screen, and returns the unfinished one.
    pub fn settle(mut self, emulator: &mut Emulator) -> Vec<u8> {
        self.spill(emulator);
        let mut layout = Layout::new(emulator.screen.cols);
        for record in record::split(&self.records) {
            layout.push(record, &mut |row| {
                emulator.screen.grid.put_row(emulator.screen.y, &row);
                emulator.next_row();
            });
        }
        self.unfinished
    }
}

/// Copies one line into a record, if it is plain.
struct Scan<'a> {
    bytes: &'a [u8],
    out: &'a mut Vec<u8>,
    at: usize,
    /// The bytes before this are dealt with.
    copied: usize,
    pen: Style,
    width: usize,
    /// No text has come since the last tab.
    ends_with_tab: bool,
    has_tab: bool,
    has_background: bool,
}

impl<'a> Scan<'a> {
    #[inline]
    fn new(bytes: &'a [u8], pen: Style, out: &'a mut Vec<u8>) -> Self {
        if !pen.is_default() {
            pen.write_sgr(false, out);
        }
        Self {
            bytes,
            out,
            at: 0,
            copied: 0,
            pen,
            width: 0,
            ends_with_tab: false,
            has_tab: false,
            has_background: false,
        }
    }

    #[inline]
    fn run(&mut self, screen: &Screen) -> Result<(), Stop> {
        loop {
            match self.bytes[self.at..] {
                [b' '..=b'~' | 0x80..=0xff, ..] => self.text()?,
                [0x1b, b'[', ref rest @ ..] => self.sequence(rest)?,
                [b'\r', b'\n', ..] => return self.finish(screen),
                // A second terminal on the way, as with `docker run -t`, doubles the carriage return.
                [b'\r', b'\r', b'\n', ..] => self.omit(1),
                [b'\t', ..] if self.width < screen.cols => self.tab(screen.next_tab(self.width)),
                [] | [0x1b | b'\r'] | [b'\r', b'\r'] => return Err(Stop::Unfinished),
                _ => return Err(Stop::NotPlain),
            }
        }
    }

    #[inline]
    fn text(&mut self) -> Result<(), Stop> {
        self.ends_with_tab = false;
        let length = printable_length(&self.bytes[self.at..]);
        self.at += length;
        self.width += length;
        let mut can_combine = length > 0;
        while let [0x80..=0xff, ..] = self.bytes[self.at..] {
            let ch = first_char(&self.bytes[self.at..])?;
            let columns = width(ch);
            // One combining character at a time is common. Anything stranger is for the slow path.
            if ch < '\u{a0}' || ch == '\u{feff}' || columns == 0 && !can_combine {
                return Err(Stop::NotPlain);
            }
            can_combine = columns > 0;
            self.at += ch.len_utf8();
            self.width += columns;
        }
        Ok(())
    }

    /// Takes a control sequence, of which `body` is what follows the introducer.
    #[inline]
    fn sequence(&mut self, body: &[u8]) -> Result<(), Stop> {
        let (params, rest) = body.split_at(Params::length(body));
        match (params, rest) {
            (_, [b'm', ..]) => {
                self.pen.apply_sgr(Params(params));
                self.has_background |= self.pen.background != Color::Default;
                self.at += params.len() + 3;
            }
            // grep and gcc erase after each colour, where there is nothing to erase.
            ([] | b"0", [b'K', ..]) if self.pen.background == Color::Default => self.omit(params.len() + 3),
            (_, []) => return Err(Stop::Unfinished),
            _ => return Err(Stop::NotPlain),
        }
        Ok(())
    }

    #[inline]
    fn finish(&mut self, screen: &Screen) -> Result<(), Stop> {
        // Scrolling with a background set would colour the new row.
        let may_wrap = self.width > screen.cols;
        // The blanks that a last tab has passed over are no part of the record.
        if self.pen.background != Color::Default || self.has_background && may_wrap || self.ends_with_tab {
            return Err(Stop::NotPlain);
        }
        self.omit(2);
        if !self.pen.is_default() {
            self.out.extend_from_slice(b"\x1b[m");
        }
        record::push_end(self.out, (self.has_tab || self.has_background).then_some(self.width));
        Ok(())
    }

    #[inline]
    fn tab(&mut self, to: usize) {
        self.omit(1);
        if to > self.width {
            push_csi(self.out, &[to - self.width], b'C');
        }
        self.out.push(record::TAB);
        (self.width, self.ends_with_tab, self.has_tab) = (to, true, true);
    }

    /// Copies what has been scanned, and leaves out the next `length` bytes.
    #[inline]
    fn omit(&mut self, length: usize) {
        self.out.extend_from_slice(&self.bytes[self.copied..self.at]);
        self.at += length;
        self.copied = self.at;
    }
}

/// The character of two bytes or more that `bytes` start with.
#[inline]
fn first_char(bytes: &[u8]) -> Result<char, Stop> {
    let length = bytes[0].leading_ones() as usize;
    let mut code = u32::from(bytes[0]) & 0x7f >> length;
    for index in 1..length.min(4) {
        match bytes.get(index).ok_or(Stop::Unfinished)? {
            byte @ 0x80..0xc0 => code = code << 6 | u32::from(byte & 0x3f),
            _ => return Err(Stop::NotPlain),
        }
    }
    char::from_u32(code).filter(|ch| length > 1 && ch.len_utf8() == length).ok_or(Stop::NotPlain)
}
