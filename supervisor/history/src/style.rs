//! Colours and attributes: reading them from SGR, and writing them back.

use std::sync::Arc;

use crate::params::{Param, Params, push_number, push_osc};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Color {
    #[default]
    Default,
    /// The default asked for by name (SGR 59), which xterm.js tells from the one it starts with.
    Cleared,
    /// One of the first 16, set with its short code. Terminals may brighten these when bold.
    Basic(u8),
    Indexed(u8),
    Rgb(u8, u8, u8),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Style {
    pub foreground: Color,
    pub background: Color,
    underline_color: Color,
    /// Bit N is on if SGR N is in force.
    attributes: u16,
    /// The N of SGR 4:N.
    underline: u8,
    /// Safe from selective erase.
    pub protected: bool,
    /// The `params;uri` of OSC 8.
    pub link: Option<Arc<String>>,
}

/// Overline is SGR 53, and borrows this bit.
const OVERLINE: usize = 10;

impl Style {
    /// What erasing leaves in a cell.
    #[inline]
    pub fn erased(background: Color) -> Self {
        Self { background, ..Self::default() }
    }

    #[inline]
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// The style without its link and protection, which SGR does not set.
    #[inline]
    pub fn sgr_only(&self) -> Self {
        Self { protected: false, link: None, ..*self }
    }

    /// Takes on a saved style. xterm.js does not save links, or the colour and shape of underlines.
    pub fn restore(&mut self, saved: &Self) {
        let underline = if saved.underline == 0 { 0 } else { self.underline.max(1) };
        *self = Self { underline, underline_color: self.underline_color, link: None, ..saved.clone() };
    }

    #[inline]
    pub fn apply_sgr(&mut self, params: Params) {
        let mut params = params.iter();
        while let Some(param) = params.next() {
            match param.value {
                0 => *self = Self { link: self.link.take(), ..Self::default() },
                code @ (1..=3 | 5 | 7..=9) => self.attributes |= 1 << code,
                4 => self.underline = param.subs().next().flatten().filter(|&n| n <= 5).unwrap_or(1) as u8,
                21 => self.underline = 2,
                22 => self.attributes &= !(1 << 1 | 1 << 2),
                24 => self.underline = 0,
                code @ (23 | 25 | 27..=29) => self.attributes &= !(1 << (code - 20)),
                code @ 30..=37 => self.foreground = Color::Basic(code as u8 - 30),
                38 => self.foreground = read_color(param, &mut params).unwrap_or(self.foreground),
                39 => self.foreground = Color::Default,
                code @ 40..=47 => self.background = Color::Basic(code as u8 - 40),
                48 => self.background = read_color(param, &mut params).unwrap_or(self.background),
                49 => self.background = Color::Default,
                53 => self.attributes |= 1 << OVERLINE,
                55 => self.attributes &= !(1 << OVERLINE),
                58 => self.underline_color = read_color(param, &mut params).unwrap_or(self.underline_color),
                59 => self.underline_color = Color::Cleared,
                code @ 90..=97 => self.foreground = Color::Basic(code as u8 - 82),
                code @ 100..=107 => self.background = Color::Basic(code as u8 - 92),
                _ => {}
            }
        }
    }

    /// Becomes `next`, and appends the sequences that make a terminal's pen do the same.
    #[inline]
    pub fn change_to(&mut self, next: &Self, out: &mut Vec<u8>) {
        if self != next {
            self.replace(next, out);
        }
    }

    fn replace(&mut self, next: &Self, out: &mut Vec<u8>) {
        if self.sgr_only() != next.sgr_only() || self.protected != next.protected {
            if self.protected {
                out.extend_from_slice(b"\x1b[0\"q");
            }
            next.write_sgr(!self.sgr_only().is_default(), out);
            if next.protected {
                out.extend_from_slice(b"\x1b[1\"q");
            }
        }
        if self.link != next.link {
            push_osc(out, &["8;", next.link.as_deref().map_or(";", String::as_str)]);
        }
        self.clone_from(next);
    }

    /// Appends one SGR sequence, which starts from the default style if `reset` is set.
    pub fn write_sgr(&self, reset: bool, out: &mut Vec<u8>) {
        out.extend_from_slice(if reset { b"\x1b[0;" } else { b"\x1b[" });
        for bit in (1..=OVERLINE).filter(|bit| self.attributes & 1 << bit != 0) {
            push_codes(out, &[if bit == OVERLINE { 53 } else { bit as u8 }]);
        }
        match self.underline {
            0 => {}
            1 => push_codes(out, &[4]),
            shape => out.extend_from_slice(&[b'4', b':', b'0' + shape, b';']),
        }
        write_color(self.foreground, 30, out);
        write_color(self.background, 40, out);
        write_color(self.underline_color, 50, out);
        out.pop_if(|last| *last == b';');
        out.push(b'm');
    }
}

/// Reads what follows 38, 48 or 58, whether semicolons or colons separate it.
#[inline]
fn read_color<'a>(mut param: Param<'a>, rest: &mut impl Iterator<Item = Param<'a>>) -> Option<Color> {
    // The kind, the colour space (only after a colon, and not for an index), and three values.
    let mut slots = [0; 5];
    let mut filled = 0;
    while !param.has_subs() && filled < if slots[0] == 5 { 3 } else { 5 } {
        let Some(next) = rest.next() else { break };
        param = next;
        filled += usize::from(filled == 1);
        slots[filled] = param.value as u8;
        filled += 1;
    }
    for sub in param.subs() {
        filled += usize::from(filled == 1 && slots[0] == 5);
        let Some(slot) = slots.get_mut(filled) else { break };
        *slot = sub.unwrap_or(0) as u8;
        filled += 1;
    }
    match slots {
        [2, _, red, green, blue] => Some(Color::Rgb(red, green, blue)),
        [5, _, index, ..] => Some(Color::Indexed(index)),
        _ => None,
    }
}

fn write_color(color: Color, base: u8, out: &mut Vec<u8>) {
    let start = out.len();
    match color {
        Color::Default => {}
        Color::Cleared => push_codes(out, &[base + 9]),
        Color::Basic(index @ ..8) => push_codes(out, &[base + index]),
        Color::Basic(index) => push_codes(out, &[base + 52 + index]),
        Color::Indexed(index) => push_codes(out, &[base + 8, 5, index]),
        Color::Rgb(red, green, blue) => push_codes(out, &[base + 8, 2, red, green, blue]),
    }
    // A terminal that does not know 58 would take what follows a semicolon for attributes.
    if base == 50 && out.len() > start {
        let end = out.len() - 1;
        out[start..end].iter_mut().filter(|byte| **byte == b';').for_each(|byte| *byte = b':');
        if matches!(color, Color::Rgb(..)) {
            out.insert(start + "58:2".len(), b':');
        }
    }
}

fn push_codes(out: &mut Vec<u8>, codes: &[u8]) {
    for &code in codes {
        push_number(out, code.into());
        out.push(b';');
    }
}
