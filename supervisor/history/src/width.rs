//! How many columns a character takes: what VS Code's terminal gives it, which is Unicode 11. Also how far
//! other terminals may disagree.

use crate::width_table::STEPS;

/// The width of a printable character: 0, 1 or 2.
#[inline]
pub fn width(ch: char) -> usize {
    match u32::from(ch) {
        ..0x300 | 0x2500..0x25fd => 1,
        0x3041..0x3097 | 0x309b..0x3100 | 0x4e00..0xa48d | 0xac00..0xd7a4 => 2,
        code => look_up(code),
    }
}

/// How far terminals disagree on the width of some text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    #[default]
    None,
    /// Letters and line drawing, which only a setting for East Asian fonts makes wide.
    Ambiguous,
    /// It depends on the version of Unicode, or on whether the terminal measures whole clusters.
    Disputed,
}

/// Whatever is not known to be safe is disputed, since that costs only some bytes.
#[inline]
pub fn doubt(ch: char) -> Doubt {
    match u32::from(ch) {
        ..=0xa0 => Doubt::None,
        0x2500..0x25a0 | 0xa1..0x483 | 0x48a..0x530 => Doubt::Ambiguous,
        0x4e00..0xa000 | 0x3000..0x302a | 0x3041..0x3097 | 0x309b..0x3100 | 0xac00..0xd7a4 => Doubt::None,
        0x2800..0x2900 | 0xff01..0xff61 => Doubt::None,
        _ => Doubt::Disputed,
    }
}

fn look_up(code: u32) -> usize {
    STEPS[STEPS.partition_point(|&(start, _)| start <= code) - 1].1.into()
}

#[test]
fn the_shortcuts_agree_with_the_table() {
    for ch in '\u{a0}'..='\u{ffff}' {
        assert_eq!(width(ch), look_up(ch.into()), "{ch:?}");
    }
}
