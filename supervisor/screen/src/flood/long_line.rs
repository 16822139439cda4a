//! A line of ASCII that has filled the screen and goes on, such as base64 or minified JSON.

use persist_history::style::Color;

use crate::emulator::Emulator;
use crate::parser::printable_length;

const SPILL_BYTES: usize = 256 * 1024;

#[derive(Default)]
pub struct LongLine {
    text: Vec<u8>,
}

impl LongLine {
    pub fn can_begin(emulator: &Emulator) -> bool {
        let screen = &emulator.screen;
        screen.y + 1 == screen.rows && (0..screen.rows).all(|y| screen.grid.is_wrapped(y))
    }

    pub fn take(&mut self, bytes: &[u8], emulator: &mut Emulator) -> usize {
        let length = printable_length(bytes);
        self.text.extend_from_slice(&bytes[..length]);
        if self.text.len() > SPILL_BYTES + emulator.screen.rows * emulator.screen.cols {
            let rest = std::mem::take(self).settle(emulator);
            emulator.print_ascii(&rest);
        }
        length
    }

    /// Moves the screen, and all of the text but a screenful, to the history. Returns that screenful.
    pub fn settle(mut self, emulator: &mut Emulator) -> Vec<u8> {
        let (cols, rows) = (emulator.screen.cols, emulator.screen.rows);
        let first = cols - emulator.screen.x;
        // One row more than a screenful, for the joiner to hold.
        let skipped = (self.text.len().saturating_sub(first) / cols).saturating_sub(rows + 1);
        if skipped == 0 {
            return self.text;
        }
        let rest = self.text.split_off(first + skipped * cols);
        emulator.print_ascii(&self.text[..first]);
        emulator.scroll_into_history(rows, rows, Color::Default);
        let Emulator { joiner, history, pen, screen, .. } = emulator;
        joiner.push_text(&self.text[first..], pen, cols, &mut |record| history.append(record));
        (screen.x, screen.y) = (0, 0);
        screen.grid.set_wrapped(0, true);
        rest
    }
}
