//! The switches that a program sets, and how to set them in another terminal.

use persist_history::params::push_csi;
use persist_model::KeyModes;

/// The modes that decide how input is to be encoded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Modes {
    pub bracketed_paste: bool,
    pub application_cursor: bool,
    pub application_keypad: bool,
    pub alternate_screen: bool,
    pub kitty_keyboard: u8,
    pub modify_other_keys: u8,
}

impl Modes {
    pub fn keys(self) -> KeyModes {
        let Self { application_cursor, kitty_keyboard, modify_other_keys, .. } = self;
        KeyModes { application_cursor, kitty_keyboard, modify_other_keys }
    }
}

pub const APPLICATION_CURSOR: usize = 1;
pub const ORIGIN: usize = 6;
pub const AUTOWRAP: usize = 7;
pub const CURSOR_BLINK: usize = 12;
pub const CURSOR_VISIBLE: usize = 25;
pub const REVERSE_WRAP: usize = 45;
pub const APPLICATION_KEYPAD: usize = 66;
pub const BRACKETED_PASTE: usize = 2004;

/// The private modes that are simply on or off. Mode `SWITCHES[n]` is bit `n`.
const SWITCHES: [usize; 18] = [
    AUTOWRAP,
    CURSOR_VISIBLE,
    1,
    5,
    6,
    12,
    45,
    66,
    1004,
    1005,
    1007,
    1015,
    2004,
    2026,
    2027,
    2031,
    2048,
    5522,
];
const ON_AT_START: u32 = 0b11;

#[derive(Clone, Copy, PartialEq)]
pub struct Switches {
    private: u32,
    /// The private mode that says which mouse events are reported, or 0.
    mouse: usize,
    /// The private mode that says how, or 0.
    mouse_encoding: usize,
    pub insert: bool,
    /// A line feed also returns the carriage.
    pub newline: bool,
    pub cursor_shape: usize,
    pub modify_other_keys: u8,
}

impl Default for Switches {
    fn default() -> Self {
        Self {
            private: ON_AT_START,
            mouse: 0,
            mouse_encoding: 0,
            insert: false,
            newline: false,
            cursor_shape: 0,
            modify_other_keys: 0,
        }
    }
}

impl Switches {
    #[inline]
    pub fn is_on(&self, mode: usize) -> bool {
        self.get(mode) == Some(true)
    }

    /// The state of a private mode, if we know that mode.
    #[inline]
    pub fn get(&self, mode: usize) -> Option<bool> {
        match mode {
            9 | 1000 | 1002 | 1003 => Some(self.mouse == mode),
            1006 | 1016 => Some(self.mouse_encoding == mode),
            _ => bit(mode).map(|bit| self.private & bit != 0),
        }
    }

    /// The private modes that are on.
    pub fn all_on(&self) -> impl Iterator<Item = usize> {
        SWITCHES.into_iter().chain([self.mouse, self.mouse_encoding]).filter(|&mode| self.is_on(mode))
    }

    pub fn set(&mut self, mode: usize, on: bool) {
        let choice = if on { mode } else { 0 };
        match (mode, bit(mode)) {
            (9 | 1000 | 1002 | 1003, _) => self.mouse = choice,
            (1006 | 1016, _) => self.mouse_encoding = choice,
            (_, Some(bit)) if on => self.private |= bit,
            (_, Some(bit)) => self.private &= !bit,
            _ => {}
        }
    }

    /// DECSTR, as xterm.js has it.
    pub fn soft_reset(&mut self) {
        for mode in
            [APPLICATION_CURSOR, ORIGIN, REVERSE_WRAP, APPLICATION_KEYPAD, 1004, BRACKETED_PASTE, 2026]
        {
            self.set(mode, false);
        }
        self.private |= ON_AT_START;
        self.insert = false;
        self.cursor_shape = 0;
    }

    /// RIS, which in xterm.js spares three modes.
    pub fn reset(&mut self) {
        let old = std::mem::take(self);
        self.newline = old.newline;
        for mode in [CURSOR_VISIBLE, CURSOR_BLINK] {
            self.set(mode, old.is_on(mode));
        }
    }

    /// These modes, but with those that change how text is printed as they are in `other`.
    pub fn printing_like(mut self, other: &Self) -> Self {
        [AUTOWRAP, ORIGIN].into_iter().for_each(|mode| self.set(mode, other.is_on(mode)));
        Self { insert: other.insert, ..self }
    }

    /// Appends what takes a terminal from `from` to these modes, except origin mode, which moves the cursor.
    pub fn write(&self, from: &Self, out: &mut Vec<u8>) {
        for mode in SWITCHES.into_iter().filter(|&mode| self.is_on(mode) != from.is_on(mode)) {
            match mode {
                ORIGIN => {}
                APPLICATION_KEYPAD => {
                    out.extend_from_slice(if self.is_on(mode) { b"\x1b=" } else { b"\x1b>" })
                }
                _ => write_private(mode, self.is_on(mode), out),
            }
        }
        for (new, old) in [(self.mouse, from.mouse), (self.mouse_encoding, from.mouse_encoding)] {
            if new != old {
                write_private(if new == 0 { old } else { new }, new != 0, out);
            }
        }
        for (mode, new, old) in [(4, self.insert, from.insert), (20, self.newline, from.newline)] {
            if new != old {
                push_csi(out, &[mode], if new { b'h' } else { b'l' });
            }
        }
        if self.cursor_shape != from.cursor_shape {
            out.extend(format!("\x1b[{} q", self.cursor_shape).bytes());
        }
        if self.modify_other_keys != from.modify_other_keys {
            out.extend(format!("\x1b[>4;{}m", self.modify_other_keys).bytes());
        }
    }
}

#[inline]
fn bit(mode: usize) -> Option<u32> {
    SWITCHES.iter().position(|&known| known == mode).map(|index| 1 << index)
}

pub fn write_private(mode: usize, on: bool, out: &mut Vec<u8>) {
    out.extend(format!("\x1b[?{mode}{}", if on { 'h' } else { 'l' }).bytes());
}

const MAX_KEYBOARD_DEPTH: usize = 16;

/// The flags of the kitty keyboard protocol. Each screen has its own.
#[derive(Clone, Default, PartialEq)]
pub struct Keyboard {
    pub flags: u8,
    below: Vec<u8>,
}

impl Keyboard {
    pub fn push(&mut self, flags: u8) {
        if self.below.len() == MAX_KEYBOARD_DEPTH {
            self.below.remove(0);
        }
        self.below.push(std::mem::replace(&mut self.flags, flags));
    }

    pub fn pop(&mut self, count: usize) {
        for _ in 0..count.min(MAX_KEYBOARD_DEPTH + 1) {
            self.flags = self.below.pop().unwrap_or(0);
        }
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        for (depth, flags) in self.below.iter().chain([&self.flags]).enumerate() {
            match (depth, flags) {
                (0, 0) => {}
                (0, _) => out.extend(format!("\x1b[={flags};1u").bytes()),
                _ => out.extend(format!("\x1b[>{flags}u").bytes()),
            }
        }
    }

    pub fn write_undo(&self, out: &mut Vec<u8>) {
        if !self.below.is_empty() {
            out.extend(format!("\x1b[<{}u", self.below.len()).bytes());
        }
        if *self.below.first().unwrap_or(&self.flags) != 0 {
            out.extend_from_slice(b"\x1b[=0;1u");
        }
    }
}
