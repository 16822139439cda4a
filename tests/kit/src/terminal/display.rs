//! What a terminal makes of the bytes that it is sent.

use std::num::NonZeroU16;

use vt100::{Callbacks, Parser, Screen};

const SCROLLBACK: usize = 20_000;

pub struct Display {
    pub raw: Vec<u8>,
    /// How much of `raw` the parser has had. Parsing waits until a test looks, so that floods are cheap.
    parsed: usize,
    parser: Parser<Answers>,
}

/// Answers to the two queries that programs most often wait for.
#[derive(Default)]
struct Answers(Vec<u8>);

impl Callbacks for Answers {
    fn unhandled_csi(
        &mut self,
        screen: &mut Screen,
        i1: Option<u8>,
        _: Option<u8>,
        params: &[&[u16]],
        c: char,
    ) {
        match (i1, params, c) {
            (None, [] | [[0]], 'c') => self.0.extend(super::Terminal::IDENTITY.bytes()),
            (None, [[6]], 'n') => {
                let (row, col) = screen.cursor_position();
                self.0.extend(format!("\x1b[{};{}R", row + 1, col + 1).bytes());
            }
            _ => {}
        }
    }
}

impl Display {
    pub fn new(cols: u16, rows: u16) -> Self {
        let parser = Parser::new_with_callbacks(length(rows), length(cols), SCROLLBACK, Answers::default());
        Self { raw: Vec::new(), parsed: 0, parser }
    }

    /// Takes output, and returns the answers to the queries in it.
    pub fn receive(&mut self, bytes: &[u8]) -> Vec<u8> {
        let fresh = self.raw.len().saturating_sub(3);
        self.raw.extend_from_slice(bytes);
        let queries = ["\x1b[c", "\x1b[0c", "\x1b[6n"];
        if queries.iter().any(|query| memchr::memmem::find(&self.raw[fresh..], query.as_bytes()).is_some()) {
            self.screen();
        }
        std::mem::take(&mut self.parser.callbacks_mut().0)
    }

    pub fn resize(&mut self, cols: u16, rows: u16) {
        self.screen();
        self.parser.set_size(length(rows), length(cols));
    }

    pub fn screen(&mut self) -> &mut Screen {
        let fresh = &self.raw[self.parsed..];
        // The parser can lose a character that arrives in two parts.
        let partial = fresh.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        self.parser.process(&fresh[..fresh.len() - partial]);
        self.parsed = self.raw.len() - partial;
        self.parser.screen_mut()
    }

    /// The scrollback and the screen, with soft wraps joined.
    pub fn text(&mut self) -> String {
        let screen = self.screen();
        let (rows, cols) = screen.size();
        let mut text = String::new();
        let mut above = screen.scrollback_len();
        loop {
            screen.set_scrollback(above);
            let page = if above == 0 { rows.get().into() } else { above.min(rows.get().into()) };
            for (row, line) in (0..).zip(screen.rows(0, cols.get()).take(page)) {
                text += if screen.row_wrapped(row) { &line } else { line.trim_end() };
                text += if screen.row_wrapped(row) { "" } else { "\n" };
            }
            if above == 0 {
                return text.trim_end().to_owned();
            }
            above -= page;
        }
    }
}

fn length(cells: u16) -> NonZeroU16 {
    NonZeroU16::new(cells).expect("a terminal has at least one cell")
}
