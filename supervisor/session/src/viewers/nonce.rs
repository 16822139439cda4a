//! Exchanging the session's nonce for that of the editor's tab that shows it.
//!
//! VS Code trusts an `OSC 633` mark only if one of its fields is the tab's secret. The shell outlives tabs, so it
//! signs with a secret of its own. Only a whole field that equals that one is exchanged: anything looser would
//! sign forged marks.

use serde::{Deserialize, Serialize};

const ESC: u8 = 0x1b;
const INTRODUCER: &[u8] = b"\x1b]633;";

#[derive(Serialize, Deserialize)]
pub struct NonceExchange {
    ours: Vec<u8>,
    theirs: Vec<u8>,
    at: ScanState,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum ScanState {
    /// Outside a mark, after this much of its introducer.
    Outside(usize),
    /// In a field that so far is this much of our nonce. Only these bytes are ever held back.
    Matching(usize),
    OtherField,
}

impl NonceExchange {
    pub fn new(ours: &[u8], theirs: &[u8]) -> Option<Self> {
        (!ours.is_empty()).then(|| Self {
            ours: ours.into(),
            theirs: theirs.into(),
            at: ScanState::Outside(0),
        })
    }

    /// Forgets the stream so far, as a repaint does.
    pub fn restart(&mut self) {
        self.at = ScanState::Outside(0);
    }

    /// The next piece of the stream, as the tab is to get it.
    pub fn apply(&mut self, mut bytes: &[u8]) -> Vec<u8> {
        let mut out = Vec::with_capacity(bytes.len());
        loop {
            if let ScanState::Outside(0) = self.at {
                let (plain, rest) = bytes.split_at(memchr::memchr(ESC, bytes).unwrap_or(bytes.len()));
                out.extend(plain);
                bytes = rest;
            }
            let Some(&byte) = bytes.split_off_first() else { return out };
            self.step(byte, &mut out);
        }
    }

    fn step(&mut self, byte: u8, out: &mut Vec<u8>) {
        if let ScanState::Matching(length) = self.at {
            if self.ours.get(length) == Some(&byte) {
                self.at = ScanState::Matching(length + 1);
                return;
            }
            let is_whole = length == self.ours.len() && matches!(byte, b';' | 0x07 | ESC);
            out.extend(if is_whole { &self.theirs[..] } else { &self.ours[..length] });
        }
        out.push(byte);
        self.at = match (self.at, byte) {
            (_, ESC) => ScanState::Outside(1),
            (ScanState::Outside(seen), _) if byte != INTRODUCER[seen] => ScanState::Outside(0),
            (_, b';') => ScanState::Matching(0),
            (ScanState::Outside(seen), _) => ScanState::Outside(seen + 1),
            // BEL ends the mark, and CAN and SUB abandon it.
            (_, 0x07 | 0x18 | 0x1a) => ScanState::Outside(0),
            _ => ScanState::OtherField,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The same whatever the size of the reads.
    #[track_caller]
    fn check(stream: &str, expected: &str) {
        for size in 1..=stream.len() {
            let mut exchange = NonceExchange::new(b"abab", b"TAB").unwrap();
            let out: Vec<u8> = stream.as_bytes().chunks(size).flat_map(|read| exchange.apply(read)).collect();
            assert_eq!(String::from_utf8(out).unwrap(), expected, "in reads of {size}");
        }
    }

    #[test]
    fn a_whole_field_of_a_mark_is_exchanged() {
        check("$ \x1b]633;E;ls;abab\x07ok", "$ \x1b]633;E;ls;TAB\x07ok");
        check("\x1b\x1b]633;X;abab;\x1b]633;abab\x1b\\", "\x1b\x1b]633;X;TAB;\x1b]633;TAB\x1b\\");
    }

    #[test]
    fn nothing_else_is_changed_or_held_back() {
        let marks = "\x1b]633;E;aba;ababa;xabab;;\x07;abab;\x1b]633;E\x18;abab\x07\x1b]133;abab\x07";
        for stream in ["abab", "aba", "\x1b]63", "\x1b]6330;abab\x07", marks] {
            check(stream, stream);
        }
    }
}
