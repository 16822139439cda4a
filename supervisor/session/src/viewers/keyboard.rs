//! What a client's terminal sends: typing, answers to queries, and persist's own keys in any of their encodings.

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
    pub action: Option<Action>,
}

/// What one of persist's own keys asks for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Action {
    Detach,
    Switch,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Keyboard {
    detach_key: Option<Key>,
    switch_key: Option<Key>,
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
    Own(Action),
}

impl Keyboard {
    pub fn new(detach_key: Option<Key>, switch_key: Option<Key>) -> Self {
        Self { detach_key, switch_key, ..Self::default() }
    }

    fn own_key(&self, is_it: impl Fn(Key) -> bool) -> Option<Token> {
        let keys = [(self.detach_key, Action::Detach), (self.switch_key, Action::Switch)];
        keys.into_iter().find(|(key, _)| key.is_some_and(&is_it)).map(|(_, action)| Token::Own(action))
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
        let mut keys = Keys::default();
        // No answer goes on with a control character. So that was Escape and then another key, and not one with Alt.
        if input == [ESC] && bytes.first().is_some_and(u8::is_ascii_control) {
            keys = Keys { bytes: input.clone(), typed: std::mem::take(&mut input), action: None };
        }
        input.extend(bytes);
        let mut rest = &input[..];
        while !rest.is_empty() {
            let Some((token, length)) = self.next(rest, expects_answer) else {
                self.held = rest.to_vec();
                break;
            };
            let (sequence, after) = rest.split_at(length);
            rest = after;
            match token {
                Token::Own(action) => return Keys { action: Some(action), ..keys },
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
            [ESC, byte, ..]
                if let Some(own) = self.own_key(|key| key.alt && key.control_byte() == Some(*byte)) =>
            {
                (own, 2)
            }
            [byte, ..]
                if let Some(own) = self.own_key(|key| !key.alt && key.control_byte() == Some(*byte)) =>
            {
                (own, 1)
            }
            _ => (Token::Typed, 1),
        })
    }

    fn control_sequence(&mut self, parameters: &[u8], last: u8) -> Token {
        const ALT: u32 = 2;
        const CTRL: u32 = 4;
        const LOCKS: u32 = 64 | 128;
        const RELEASE: u32 = 3;
        let text = String::from_utf8_lossy(parameters);
        let number =
            |field: usize, part: usize| text.split(';').nth(field)?.split(':').nth(part)?.parse::<u32>().ok();
        let own_key = |code: Option<u32>| {
            let (held, code) =
                (number(1, 0)?.wrapping_sub(1) & !LOCKS, KeyCode::Char(char::from_u32(code?)?));
            self.own_key(|key| key.code == code && held == CTRL | if key.alt { ALT } else { 0 })
        };
        match (parameters, last) {
            ([b'?' | b'>', ..], _) | (_, b'R' | b'n' | b't' | b'y') => Token::Answer,
            ([], b'I' | b'O') => Token::Report,
            (_, b'u') if number(1, 1) == Some(RELEASE) => Token::Report,
            // The kitty protocol, also by the key's place on a US layout; then xterm's modifyOtherKeys.
            (_, b'u') if let Some(own) = own_key(number(0, 0)).or_else(|| own_key(number(0, 2))) => own,
            (_, b'~')
                if number(0, 0) == Some(27)
                    && let Some(own) = own_key(number(2, 0)) =>
            {
                own
            }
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
        Keyboard::new(Key::for_detaching("C-\\").unwrap(), Key::for_switching("C-M-\\").unwrap())
    }

    #[test]
    fn the_detach_key_is_seen_in_every_encoding() {
        for key in ["\x1c", "\x1b[92;5u", "\x1b[92;133:1u", "\x1b[1078::92;5u", "\x1b[27;5;92~"] {
            let keys = keyboard().all(format!("ab{key}cd").as_bytes());
            assert_eq!(
                keys,
                Keys { bytes: b"ab".into(), typed: b"ab".into(), action: Some(Action::Detach) },
                "{key:?}"
            );
        }
    }

    #[test]
    fn the_switch_key_is_seen_in_every_encoding() {
        for key in ["\x1b\x1c", "\x1b[92;7u", "\x1b[1078::92;135u", "\x1b[27;7;92~"] {
            let keys = keyboard().all(key.as_bytes());
            assert_eq!(keys, Keys { action: Some(Action::Switch), ..Keys::default() }, "{key:?}");
        }
    }

    #[test]
    fn escape_and_then_the_detach_key_is_not_the_switch_key_while_an_answer_is_awaited() {
        let mut keyboard = keyboard();
        assert_eq!(keyboard.read(b"\x1b", true, |_| true), Keys::default());
        let keys = keyboard.read(b"\x1c", true, |_| true);
        assert_eq!((&keys.bytes[..], keys.action), (&b"\x1b"[..], Some(Action::Detach)));
    }

    #[test]
    fn similar_keys_go_to_the_program() {
        for key in ["\\", "\x1b[92u", "\x1b[92;8u", "\x1b[92;5:3u", "\x1b", "\x1b["] {
            let keys = keyboard().all(key.as_bytes());
            assert_eq!((keys.bytes.as_slice(), keys.action), (key.as_bytes(), None), "{key:?}");
        }
    }

    #[test]
    fn a_key_that_a_read_cut_in_two_is_still_seen() {
        let mut keyboard = keyboard();
        assert_eq!(keyboard.all(b"\x1b[92;"), Keys::default());
        assert!(keyboard.all(b"5u").action.is_some());
    }

    #[test]
    fn a_pasted_detach_key_is_text() {
        let mut keyboard = keyboard();
        assert!(keyboard.all(b"\x1b[200~a\x1cb\x1b").action.is_none());
        assert!(keyboard.all(b"[201~\x1c").action.is_some());
    }

    #[test]
    fn answers_to_queries_are_not_typing() {
        let answers = b"\x1b[?62;4c\x1b[3;1R\x1b]11;rgb:0/0/0\x1b\\\x1bP>|x\x1b\\\x1b[I\x1b[?1u";
        assert_eq!(keyboard().all(answers), Keys { bytes: answers.into(), ..Keys::default() });
    }
}
