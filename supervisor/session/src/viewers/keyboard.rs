//! What a client's terminal sends: typing, answers to queries, and the detach key in any of its encodings.

use persist_model::{Key, KeyCode};
use serde::{Deserialize, Serialize};

const ESC: u8 = 0x1b;
/// No key or report is longer.
const MAX_SEQUENCE: usize = 128;

/// One read from the terminal, sorted.
#[derive(Debug, Default, PartialEq)]
pub struct Keys {
    /// All that goes on to the program.
    pub bytes: Vec<u8>,
    /// The part of it that a person typed or pasted.
    pub typed: Vec<u8>,
    pub detach: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Keyboard {
    detach_key: Option<Key>,
    /// The start of a sequence that a read cut short.
    held: Vec<u8>,
    /// Pasted text is never a key.
    pasting: bool,
    /// The last bytes of a paste, whose end mark a read may also cut.
    pasted: [u8; 6],
}

enum Token {
    Typed,
    /// Something that the terminal says unasked, such as that it has the focus.
    Report,
    Answer,
    Detach,
}

impl Keyboard {
    pub fn new(detach_key: Option<Key>) -> Self {
        Self { detach_key, ..Self::default() }
    }

    /// `is_wanted` says of each answer to a query whether the program is to get it. With `expects_answer`, even
    /// a start that could be a whole key is held back, in case the rest of an answer follows.
    pub fn read(
        &mut self,
        bytes: &[u8],
        expects_answer: bool,
        mut is_wanted: impl FnMut(&[u8]) -> bool,
    ) -> Keys {
        let mut input = std::mem::take(&mut self.held);
        input.extend(bytes);
        let mut keys = Keys::default();
        let mut rest = &input[..];
        while !rest.is_empty() {
            let Some((token, length)) = self.next(rest, expects_answer) else {
                self.held = rest.to_vec();
                break;
            };
            let (sequence, after) = rest.split_at(length);
            rest = after;
            match token {
                Token::Detach => return Keys { detach: true, ..keys },
                Token::Typed => keys.typed.extend(sequence),
                Token::Answer if !is_wanted(sequence) => continue,
                Token::Answer | Token::Report => {}
            }
            keys.bytes.extend(sequence);
        }
        keys
    }

    pub fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    /// The token at the start of `input` and its length, or `None` if more of it is on the way.
    fn next(&mut self, input: &[u8], expects_answer: bool) -> Option<(Token, usize)> {
        if self.pasting {
            let end = input.iter().position(|&byte| {
                self.pasted.rotate_left(1);
                self.pasted[5] = byte;
                &self.pasted == b"\x1b[201~"
            });
            self.pasting = end.is_none();
            return Some((Token::Typed, end.map_or(input.len(), |end| end + 1)));
        }
        Some(match input {
            [ESC] | [ESC, b'['] if expects_answer => return None,
            // A lone `ESC` or `ESC [` may be a whole key, so only a longer start is held back.
            [ESC, b'[', body @ ..] if !body.is_empty() => {
                match body.iter().position(|b| !(0x20..0x40).contains(b)) {
                    Some(end) => (self.control_sequence(&body[..end], body[end]), end + 3),
                    None if input.len() < MAX_SEQUENCE => return None,
                    None => (Token::Typed, input.len()),
                }
            }
            [ESC, b']' | b'P' | b'_', body @ ..] => {
                match body.iter().position(|&byte| byte == 7 || byte == ESC) {
                    Some(end) if expects_answer && body[end..] == [ESC] => return None,
                    None if expects_answer => return None,
                    Some(end) => (Token::Answer, input.len().min(end + 3 + usize::from(body[end] == ESC))),
                    None => (Token::Typed, 2),
                }
            }
            [byte, ..] if Some(*byte) == self.detach_key.and_then(Key::control_byte) => (Token::Detach, 1),
            _ => (Token::Typed, 1),
        })
    }

    fn control_sequence(&mut self, parameters: &[u8], last: u8) -> Token {
        const CTRL: u32 = 4;
        const LOCKS: u32 = 64 | 128;
        const RELEASE: u32 = 3;
        let text = String::from_utf8_lossy(parameters);
        let number =
            |field: usize, part: usize| text.split(';').nth(field)?.split(':').nth(part)?.parse::<u32>().ok();
        let is_detach = |code: Option<u32>| {
            let ctrl_alone = number(1, 0).is_some_and(|modifiers| modifiers.wrapping_sub(1) & !LOCKS == CTRL);
            let code = code.and_then(char::from_u32).map(KeyCode::Char);
            ctrl_alone && self.detach_key.is_some_and(|key| Some(key.code) == code)
        };
        match (parameters, last) {
            ([b'?' | b'>', ..], _) | (_, b'R' | b'n' | b't' | b'y') => Token::Answer,
            ([], b'I' | b'O') => Token::Report,
            (_, b'u') if number(1, 1) == Some(RELEASE) => Token::Report,
            // The kitty protocol, also by the key's place on a US layout; then xterm's modifyOtherKeys.
            (_, b'u') if is_detach(number(0, 0)) || is_detach(number(0, 2)) => Token::Detach,
            (_, b'~') if number(0, 0) == Some(27) && is_detach(number(2, 0)) => Token::Detach,
            _ => {
                self.pasting = (parameters, last) == (b"200", b'~');
                Token::Typed
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Keyboard {
        fn all(&mut self, bytes: &[u8]) -> Keys {
            self.read(bytes, false, |_| true)
        }
    }

    fn keyboard() -> Keyboard {
        Keyboard::new(Key::for_detaching("C-\\").unwrap())
    }

    #[test]
    fn the_detach_key_is_seen_in_every_encoding() {
        for key in ["\x1c", "\x1b[92;5u", "\x1b[92;133:1u", "\x1b[1078::92;5u", "\x1b[27;5;92~"] {
            let keys = keyboard().all(format!("ab{key}cd").as_bytes());
            assert_eq!(keys, Keys { bytes: b"ab".into(), typed: b"ab".into(), detach: true }, "{key:?}");
        }
    }

    #[test]
    fn similar_keys_go_to_the_program() {
        for key in ["\\", "\x1b[92u", "\x1b[92;7u", "\x1b[92;5:3u", "\x1b", "\x1b["] {
            let keys = keyboard().all(key.as_bytes());
            assert_eq!((keys.bytes.as_slice(), keys.detach), (key.as_bytes(), false), "{key:?}");
        }
    }

    #[test]
    fn a_key_that_a_read_cut_in_two_is_still_seen() {
        let mut keyboard = keyboard();
        assert_eq!(keyboard.all(b"\x1b[92;"), Keys::default());
        assert!(keyboard.all(b"5u").detach);
    }

    #[test]
    fn a_pasted_detach_key_is_text() {
        let mut keyboard = keyboard();
        assert!(!keyboard.all(b"\x1b[200~a\x1cb\x1b").detach);
        assert!(keyboard.all(b"[201~\x1c").detach);
    }

    #[test]
    fn answers_to_queries_are_not_typing() {
        let answers = b"\x1b[?62;4c\x1b[3;1R\x1b]11;rgb:0/0/0\x1b\\\x1bP>|x\x1b\\\x1b[I\x1b[?1u";
        assert_eq!(keyboard().all(answers), Keys { bytes: answers.into(), ..Keys::default() });
    }
}
