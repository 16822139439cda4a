//! The fast paths. They queue output of which most will scroll off unseen, and keep that out of the grid.

mod lines;
mod long_line;

use persist_history::style::Color;

use lines::Lines;
use long_line::LongLine;

use crate::emulator::Emulator;
use crate::modes::AUTOWRAP;

/// A queue of output that the emulator has not seen yet. While there is one, new output goes to it.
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

    /// Takes as many of the bytes as it can, and says how many. If it leaves any, call `settle`.
    pub fn take(&mut self, bytes: &[u8], emulator: &mut Emulator) -> usize {
        match self {
            Self::Lines(lines) => lines.take(bytes, emulator),
            Self::LongLine(line) => line.take(bytes, emulator),
        }
    }

    /// How many whole lines are queued.
    pub fn lines(&self) -> u64 {
        match self {
            Self::Lines(lines) => lines.count(),
            Self::LongLine(_) => 0,
        }
    }

    /// Gives the queued output to the emulator. Returns the unfinished rest, which must go through the parser.
    pub fn settle(self, emulator: &mut Emulator) -> Vec<u8> {
        match self {
            Self::Lines(lines) => lines.settle(emulator),
            Self::LongLine(line) => line.settle(emulator),
        }
    }
}

/// Whether text prints as it is, wraps, and scrolls into the history leaving blank rows.
fn scrolls_plainly(emulator: &Emulator) -> bool {
    emulator.saved_primary.is_none()
        && !emulator.screen.has_region()
        && !emulator.switches.insert
        && emulator.switches.is_on(AUTOWRAP)
        && emulator.charsets.active.is_ascii()
        && emulator.pen.background == Color::Default
}
