//! Splits output into text, controls and sequences, where xterm.js splits it.
//!
//! vte, the parser inside vt100, cannot do this job: we need the place of each sequence in the input,
//! the bytes of an unfinished one, and C1 controls.

use std::mem;

use persist_history::params::Csi;

/// A longer sequence is skipped to its end, and has no effect on the model.
const MAX_SEQUENCE: usize = 32 * 1024;
const ESC: u8 = 0x1b;

pub enum Token<'a> {
    /// Printable ASCII.
    Ascii(&'a [u8]),
    /// Box drawing, U+2500 to U+257F, of which agents' frames are made. Each takes one column.
    Boxes(&'a [[u8; 3]]),
    Char(char),
    /// C0 or C1.
    Control(u8),
    /// What follows ESC.
    Escape(&'a [u8]),
    Csi(Csi<'a>),
    Osc(&'a str),
    Dcs(&'a str),
    Apc(&'a str),
    /// The start of a sequence that was too long to keep, without its ESC.
    Overlong(&'a [u8]),
}

/// Where the last sequence lay in the current input. `start` is `None` if it began in an earlier one.
#[derive(Clone, Copy, Default)]
pub struct Span {
    pub start: Option<usize>,
    pub end: usize,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Ground,
    Escape,
    Csi,
    String,
    /// After the ESC that ends a string.
    StringEnd,
}

enum Step {
    Continue,
    Token(Token<'static>),
    Finished,
    Overlong,
}

#[derive(Default)]
pub struct Parser {
    state: State,
    /// The unfinished sequence, without its ESC and without the controls that were run inside it.
    sequence: Vec<u8>,
    overflowed: bool,
    finished: Vec<u8>,
    /// The first bytes of a character.
    partial: Vec<u8>,
    start: Option<usize>,
    span: Span,
}

impl Parser {
    pub fn is_idle(&self) -> bool {
        self.state == State::Ground && self.partial.is_empty()
    }

    pub fn is_in_character(&self) -> bool {
        !self.partial.is_empty()
    }

    /// Call before positions start again from 0.
    pub fn begin_input(&mut self) {
        self.start = None;
    }

    /// Appends the bytes that bring another parser to this state.
    pub fn write_unfinished(&self, out: &mut Vec<u8>) {
        if self.state != State::Ground {
            out.push(ESC);
            // The start of an overlong sequence is gone, so open one that swallows the rest unheeded.
            out.extend_from_slice(match (self.overflowed, self.state, self.sequence.first()) {
                (false, ..) => &self.sequence,
                (_, State::Escape, _) => b"   ",
                (_, State::Csi, _) => b"[0?",
                (.., Some(b']')) => b"]65535;",
                _ => b"P0?",
            });
        }
        if self.state == State::StringEnd {
            out.push(ESC);
        }
        out.extend_from_slice(&self.partial);
    }

    /// Takes bytes from `at` on until they make a token. The span is that of the last sequence.
    pub fn next<'a>(&'a mut self, bytes: &'a [u8], at: &mut usize) -> Option<(Token<'a>, Span)> {
        loop {
            let rest = &bytes[*at..];
            let &byte = rest.first()?;
            if self.partial.is_empty() {
                if self.state == State::Ground && is_printable(byte) {
                    let length = printable_length(rest);
                    *at += length;
                    return Some((Token::Ascii(&rest[..length]), self.span));
                }
                if self.state == State::Ground
                    && let Some((csi, length)) = whole_csi(rest)
                {
                    self.span = Span { start: Some(*at), end: *at + length };
                    *at += length;
                    return Some((Token::Csi(csi), self.span));
                }
                if self.state == State::Ground
                    && let boxes @ [_, ..] = leading_boxes(rest)
                {
                    *at += size_of_val(boxes);
                    return Some((Token::Boxes(boxes), self.span));
                }
                if let length @ 1.. = self.body_length(rest) {
                    self.collect(&rest[..length]);
                    *at += length;
                    continue;
                }
            }
            let step = if self.state == State::StringEnd {
                self.end_string(byte, at)
            } else {
                *at += 1;
                self.decode(byte).map_or(Step::Continue, |ch| self.step(ch, *at))
            };
            match step {
                Step::Continue => {}
                Step::Token(token) => return Some((token, self.span)),
                Step::Overlong => return Some((Token::Overlong(&self.finished), self.span)),
                Step::Finished => return Some((token(&self.finished), self.span)),
            }
        }
    }

    /// How many bytes can only lengthen the unfinished sequence.
    fn body_length(&self, bytes: &[u8]) -> usize {
        match self.state {
            State::Csi => csi_body_length(bytes),
            State::String => printable_length(bytes),
            _ => 0,
        }
    }

    /// Malformed UTF-8 and byte order marks vanish, as they do in xterm.js.
    fn decode(&mut self, byte: u8) -> Option<char> {
        if !(0x80..0xc0).contains(&byte) {
            self.partial.clear();
        }
        if byte.is_ascii() {
            return Some(byte.into());
        }
        self.partial.push(byte);
        let expected = self.partial[0].leading_ones() as usize;
        if self.partial.len() < expected && expected <= 4 {
            return None;
        }
        let ch = str::from_utf8(&self.partial).ok().and_then(|text| text.chars().next());
        self.partial.clear();
        ch.filter(|&ch| ch != '\u{feff}')
    }

    fn step(&mut self, ch: char, end: usize) -> Step {
        match (self.state, ch) {
            (State::String, '\x1b') => self.state = State::StringEnd,
            (State::String, '\u{9c}') => return self.finish(end),
            (State::String, '\x07') if self.sequence[0] == b']' => return self.finish(end),
            (_, '\x1b') => self.begin(end.checked_sub(1)),
            (_, '\u{90}' | '\u{98}' | '\u{9b}' | '\u{9d}'..='\u{9f}') => {
                self.begin(end.checked_sub(2));
                return self.step(char::from(ch as u8 - 0x40), end);
            }
            (_, '\x18' | '\x1a' | '\u{80}'..='\u{9f}') => {
                self.state = State::Ground;
                return Step::Token(Token::Control(ch as u8));
            }
            (_, '\x7f') | (State::String, ..' ') => {}
            (_, ..' ') => return Step::Token(Token::Control(ch as u8)),
            (State::Ground, _) => return Step::Token(Token::Char(ch)),
            (State::String, _) => self.collect(ch.encode_utf8(&mut [0; 4]).as_bytes()),
            (_, '\u{a0}'..) => self.state = State::Ground,
            _ => return self.advance(ch as u8, end),
        }
        Step::Continue
    }

    /// Takes a printable byte of an escape or control sequence.
    fn advance(&mut self, byte: u8, end: usize) -> Step {
        let introduces = self.sequence.is_empty();
        self.collect(&[byte]);
        match (self.state, byte) {
            (_, b'[') if introduces => self.state = State::Csi,
            (_, b']' | b'P' | b'X' | b'^' | b'_') if introduces => self.state = State::String,
            (State::Escape, 0x30..) | (State::Csi, 0x40..) => return self.finish(end),
            _ => {}
        }
        Step::Continue
    }

    /// Any ESC ends a string. Unless a backslash follows, it also begins the next sequence.
    fn end_string(&mut self, byte: u8, at: &mut usize) -> Step {
        if byte == b'\\' {
            *at += 1;
            return self.finish(*at);
        }
        let step = self.finish(at.saturating_sub(1));
        self.begin(at.checked_sub(1));
        step
    }

    fn begin(&mut self, start: Option<usize>) {
        self.state = State::Escape;
        self.sequence.clear();
        self.overflowed = false;
        self.start = start;
    }

    fn collect(&mut self, bytes: &[u8]) {
        let room = MAX_SEQUENCE - self.sequence.len();
        self.overflowed |= bytes.len() > room;
        self.sequence.extend_from_slice(&bytes[..bytes.len().min(room)]);
    }

    fn finish(&mut self, end: usize) -> Step {
        self.state = State::Ground;
        self.span = Span { start: self.start, end };
        mem::swap(&mut self.sequence, &mut self.finished);
        if self.overflowed { Step::Overlong } else { Step::Finished }
    }
}

pub fn token(sequence: &[u8]) -> Token<'_> {
    let text = |bytes| str::from_utf8(bytes).unwrap_or_default();
    match sequence {
        [b'[', body @ ..] => Csi::parse(body).map_or(Token::Control(0), Token::Csi),
        [b']', body @ ..] => Token::Osc(text(body)),
        [b'P', body @ ..] => Token::Dcs(text(body)),
        [b'_', body @ ..] => Token::Apc(text(body)),
        _ => Token::Escape(sequence),
    }
}

/// The control sequence that `bytes` start with, and its length, if it is all there and nothing interrupts it.
#[inline]
fn whole_csi(bytes: &[u8]) -> Option<(Csi<'_>, usize)> {
    let body = bytes.strip_prefix(b"\x1b[")?;
    let length = csi_body_length(body) + 1;
    let whole = body.get(..length).filter(|body| length < MAX_SEQUENCE && is_printable(body[length - 1]))?;
    Some((Csi::parse(whole)?, length + 2))
}

#[inline]
fn csi_body_length(bytes: &[u8]) -> usize {
    bytes.iter().take_while(|byte| (0x20..0x40).contains(*byte)).count()
}

fn is_printable(byte: u8) -> bool {
    (0x20..0x7f).contains(&byte)
}

fn leading_boxes(bytes: &[u8]) -> &[[u8; 3]] {
    let (triples, _) = bytes.as_chunks();
    &triples[..triples.iter().take_while(|it| matches!(it, [0xe2, 0x94 | 0x95, 0x80..0xc0])).count()]
}

/// One of [`Token::Boxes`].
pub fn box_char([_, high, low]: [u8; 3]) -> char {
    char::from_u32(0x2500 | u32::from(high & 1) << 6 | u32::from(low & 0x3f)).unwrap_or_default()
}

/// How many of the first bytes are printable ASCII, found eight at a time.
#[inline]
pub fn printable_length(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 0xff;
    let (words, tail) = bytes.as_chunks();
    for (index, &word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(word);
        // A borrow or a carry spoils only the bytes after the first one that is out of range.
        let outside = (word.wrapping_sub(ONES * 0x20) | word.wrapping_add(ONES) | word) & (ONES * 0x80);
        if outside != 0 {
            return index * 8 + outside.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + tail.iter().take_while(|&&byte| is_printable(byte)).count()
}

#[test]
fn every_box_character_is_decoded_and_is_as_plain_as_ascii() {
    use persist_history::row::Content;
    use persist_history::width::{Doubt, doubt};
    for ch in '\u{24ff}'..='\u{2580}' {
        let text = ch.to_string();
        let found: Vec<char> = leading_boxes(text.as_bytes()).iter().copied().map(box_char).collect();
        assert_eq!(found, Vec::from_iter(('\u{2500}'..'\u{2580}').contains(&ch).then_some(ch)));
        let needs_stand_in = crate::grid::vt100_stand_in(&Content::Char(ch), 1).is_some();
        assert!(found.is_empty() || doubt(ch) != Doubt::Disputed && !needs_stand_in, "{ch}");
    }
}
