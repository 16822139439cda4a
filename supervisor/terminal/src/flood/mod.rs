//! The fast paths. They queue output of which most will scroll off unseen, and keep that out of the grid.

mod lines;
mod long_line;

use lines::Lines;
use long_line::LongLine;

use crate::emulator::Emulator;
use crate::modes::AUTOWRAP;
use crate::style::Color;

/// While there is one of these, output goes to it and the emulator is behind.
pub enum Flood {
    Lines(Lines),
    LongLine(LongLine),
}

impl Flood {
    pub fn after_line_feed(emulator: &Emulator) -> Option<Self> {
        (scrolls_plainly(emulator) && Lines::can_begin(emulator)).then(|| Self::Lines(Lines::default()))
    }

    pub fn after_text(emulator: &Emulator) -> Option<Self> {
        (scrolls_plainly(emulator) && LongLine::can_begin(emulator))
            .then(|| Self::LongLine(LongLine::default()))
    }

    /// Takes as many of the bytes as it can, and says how many. Unless that is all, it must be settled.
    pub fn take(&mut self, bytes: &[u8], emulator: &mut Emulator) -> usize {
        match self {
            Self::Lines(lines) => lines.take(bytes, emulator),
            Self::LongLine(line) => line.take(bytes, emulator),
        }
    }

    /// Brings the emulator up to date, but for the bytes returned, which are for the parser.
    pub fn settle(self, emulator: &mut Emulator) -> Vec<u8> {
        match self {
            Self::Lines(lines) => lines.settle(emulator),
            Self::LongLine(line) => line.settle(emulator),
        }
    }
}

/// Whether text prints as it is, wraps, and scrolls into the history leaving blank rows.
fn scrolls_plainly(emulator: &Emulator) -> bool {
    emulator.behind.is_none()
        && !emulator.screen.has_region()
        && !emulator.switches.insert
        && emulator.switches.is_on(AUTOWRAP)
        && emulator.charsets.active.is_ascii()
        && emulator.pen.background == Color::Default
}
