//! How many columns a character takes: what VS Code's terminal gives it, which is Unicode 11.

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

fn look_up(code: u32) -> usize {
    STEPS[STEPS.partition_point(|&(start, _)| start <= code) - 1].1.into()
}

#[test]
fn the_shortcuts_agree_with_the_table() {
    for ch in '\u{a0}'..='\u{ffff}' {
        assert_eq!(width(ch), look_up(ch.into()), "{ch:?}");
    }
}
