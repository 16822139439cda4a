//! Named keys, such as `C-c` and `Up`, and the bytes that a terminal sends for them.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Fault, FaultKind, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Key {
    pub code: KeyCode,
    pub ctrl: bool,
    pub alt: bool,
    pub shift: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KeyCode {
    /// A character, or Enter, Tab, Escape or Backspace as its control character.
    Char(char),
    /// An arrow, Home or End, by the last letter of its sequence.
    Cursor(char),
    /// F1 to F4, likewise.
    Function(char),
    /// A key that is sent as `CSI number ~`.
    Numbered(u8),
}

/// The modes of a program that change how keys reach it.
#[derive(Debug, Clone, Copy, Default)]
pub struct KeyModes {
    pub application_cursor: bool,
    pub kitty_keyboard: u8,
    pub modify_other_keys: u8,
}

const NAMES: &[(&[&str], KeyCode)] = &[
    (&["Enter", "Return"], KeyCode::Char('\r')),
    (&["Tab"], KeyCode::Char('\t')),
    (&["Escape", "Esc"], KeyCode::Char('\x1b')),
    (&["Backspace", "BSpace"], KeyCode::Char('\x7f')),
    (&["Space"], KeyCode::Char(' ')),
    (&["Up"], KeyCode::Cursor('A')),
    (&["Down"], KeyCode::Cursor('B')),
    (&["Right"], KeyCode::Cursor('C')),
    (&["Left"], KeyCode::Cursor('D')),
    (&["Home"], KeyCode::Cursor('H')),
    (&["End"], KeyCode::Cursor('F')),
    (&["Insert", "IC"], KeyCode::Numbered(2)),
    (&["Delete", "DC"], KeyCode::Numbered(3)),
    (&["PageUp", "PgUp", "PPage"], KeyCode::Numbered(5)),
    (&["PageDown", "PgDn", "NPage"], KeyCode::Numbered(6)),
    (&["F1"], KeyCode::Function('P')),
    (&["F2"], KeyCode::Function('Q')),
    (&["F3"], KeyCode::Function('R')),
    (&["F4"], KeyCode::Function('S')),
    (&["F5"], KeyCode::Numbered(15)),
    (&["F6"], KeyCode::Numbered(17)),
    (&["F7"], KeyCode::Numbered(18)),
    (&["F8"], KeyCode::Numbered(19)),
    (&["F9"], KeyCode::Numbered(20)),
    (&["F10"], KeyCode::Numbered(21)),
    (&["F11"], KeyCode::Numbered(23)),
    (&["F12"], KeyCode::Numbered(24)),
];

impl Key {
    pub const ENTER: Self = Self::plain(KeyCode::Char('\r'));

    pub const fn plain(code: KeyCode) -> Self {
        Self { code, ctrl: false, alt: false, shift: false }
    }

    /// Reads a detach key: Ctrl with one character, or `none`.
    pub fn for_detaching(text: &str) -> Result<Option<Self>> {
        Self::reserved(text, false, "the detach key: use one like C-] or C-q")
    }

    /// Reads a switch key, which may have Alt too.
    pub fn for_switching(text: &str) -> Result<Option<Self>> {
        Self::reserved(text, true, "the switch key: use one like C-M-] or C-s")
    }

    fn reserved(text: &str, may_have_alt: bool, advice: &str) -> Result<Option<Self>> {
        if text.trim().eq_ignore_ascii_case("none") {
            return Ok(None);
        }
        // These bytes are also Tab, Enter and Escape, which must reach the program.
        let usable = |key: &Self| {
            (may_have_alt || !key.alt)
                && !key.shift
                && key.control_byte().is_some_and(|b| !b"\t\n\r\x1b".contains(&b))
        };
        let key = text.trim().parse().ok().filter(usable);
        key.map(Some)
            .ok_or_else(|| FaultKind::Invalid.because(format!("{text:?} cannot be {advice}, or none")))
    }

    /// The single byte of Ctrl with a character, if there is one.
    pub fn control_byte(self) -> Option<u8> {
        match self.code {
            _ if !self.ctrl => None,
            KeyCode::Char(c @ ('@'..='_' | 'a'..='z' | ' ')) => Some(c as u8 & 0x1f),
            KeyCode::Char('/') => Some(0x1f),
            KeyCode::Char('?') => Some(0x7f),
            KeyCode::Char('\x7f') => Some(0x08),
            _ => None,
        }
    }

    pub fn encode(self, modes: KeyModes) -> String {
        let modifiers = 1 + u8::from(self.shift) + 2 * u8::from(self.alt) + 4 * u8::from(self.ctrl);
        match self.code {
            KeyCode::Char(c) => self.encode_char(c, modifiers, modes),
            KeyCode::Cursor(c) | KeyCode::Function(c) if modifiers > 1 => format!("\x1b[1;{modifiers}{c}"),
            KeyCode::Cursor(c) if !modes.application_cursor => format!("\x1b[{c}"),
            KeyCode::Cursor(c) | KeyCode::Function(c) => format!("\x1bO{c}"),
            KeyCode::Numbered(number) if modifiers > 1 => format!("\x1b[{number};{modifiers}~"),
            KeyCode::Numbered(number) => format!("\x1b[{number}~"),
        }
    }

    fn encode_char(self, c: char, modifiers: u8, modes: KeyModes) -> String {
        const DISAMBIGUATE: u8 = 1;
        const ALL_AS_ESCAPES: u8 = 8;
        let modified = self.ctrl || self.alt || (self.shift && c.is_control());
        let kitty = modes.kitty_keyboard & ALL_AS_ESCAPES != 0
            || (modes.kitty_keyboard & DISAMBIGUATE != 0 && (modified || c == '\x1b'));
        let number = u32::from(c);
        match c {
            _ if kitty && modifiers == 1 => format!("\x1b[{number}u"),
            _ if kitty => format!("\x1b[{number};{modifiers}u"),
            '\t' if modifiers == 2 => "\x1b[Z".to_owned(),
            _ if modified && modes.modify_other_keys == 2 => format!("\x1b[27;{modifiers};{number}~"),
            _ => {
                let plain = if self.shift { c.to_ascii_uppercase() } else { c };
                format!(
                    "{}{}",
                    if self.alt { "\x1b" } else { "" },
                    self.control_byte().map_or(plain, char::from)
                )
            }
        }
    }
}

impl FromStr for Key {
    type Err = Fault;

    fn from_str(text: &str) -> Result<Self> {
        let unknown = || {
            FaultKind::Invalid.because(format!(
                "{text:?} is not a key: use names like Enter, Escape, Tab, Up, F5, C-c or M-x, and `persist send` for text"
            ))
        };
        let mut key = Self::ENTER;
        let mut rest = text;
        if let Some(after) = rest.strip_prefix('^').filter(|after| !after.is_empty()) {
            (key.ctrl, rest) = (true, after);
        }
        while let Some((modifier, after)) = rest.split_once(['-', '+']).filter(|(_, after)| !after.is_empty())
        {
            match modifier.to_ascii_lowercase().as_str() {
                "c" | "ctrl" => key.ctrl = true,
                "m" | "alt" => key.alt = true,
                "s" | "shift" => key.shift = true,
                _ => return Err(unknown()),
            }
            rest = after;
        }
        let named = NAMES.iter().find(|(names, _)| names.iter().any(|name| name.eq_ignore_ascii_case(rest)));
        key.code = match (named, rest.parse::<char>()) {
            (Some((_, code)), _) => *code,
            (None, Ok(c)) => KeyCode::Char(if key.ctrl { c.to_ascii_lowercase() } else { c }),
            _ if rest.eq_ignore_ascii_case("BTab") => {
                return Ok(Self { code: KeyCode::Char('\t'), shift: true, ..key });
            }
            _ => return Err(unknown()),
        };
        Ok(key)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (held, prefix) in [(self.ctrl, "Ctrl-"), (self.alt, "Alt-"), (self.shift, "Shift-")] {
            f.write_str(if held { prefix } else { "" })?;
        }
        match (NAMES.iter().find(|(_, code)| *code == self.code), self.code) {
            (Some((names, _)), _) => f.write_str(names[0]),
            (None, KeyCode::Char(c)) => write!(f, "{c}"),
            (None, code) => write!(f, "{code:?}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encode(names: &str, modes: KeyModes) -> Vec<String> {
        names.split(' ').map(|name| name.parse::<Key>().unwrap().encode(modes)).collect()
    }

    #[test]
    fn keys_follow_the_programs_modes() {
        let names = "C-c Up Enter Escape S-Enter";
        let plain = KeyModes::default();
        assert_eq!(encode(names, plain), ["\x03", "\x1b[A", "\r", "\x1b", "\r"]);
        let vim = KeyModes { application_cursor: true, modify_other_keys: 2, ..plain };
        assert_eq!(encode(names, vim), ["\x1b[27;5;99~", "\x1bOA", "\r", "\x1b", "\x1b[27;2;13~"]);
        let kitty = KeyModes { kitty_keyboard: 1, ..plain };
        assert_eq!(encode(names, kitty), ["\x1b[99;5u", "\x1b[A", "\r", "\x1b[27u", "\x1b[13;2u"]);
    }

    #[test]
    fn keys_have_their_usual_spellings() {
        assert_eq!(
            encode("^C ctrl+C M-- - C-Left BTab f5 é", KeyModes::default()),
            ["\x03", "\x03", "\x1b-", "-", "\x1b[1;5D", "\x1b[Z", "\x1b[15~", "é"]
        );
        assert!("hello".parse::<Key>().is_err());
    }

    #[test]
    fn a_detach_key_cannot_swallow_ordinary_typing() {
        for text in ["a", "C-m", "C-[", "Up", "C-M-a"] {
            assert!(Key::for_detaching(text).is_err(), "{text}");
        }
    }
}
