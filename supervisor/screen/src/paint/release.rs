//! Hands a terminal back in the state in which terminals start.

use persist_history::params::push_csi;
use persist_history::style::Style;

use super::painter::{move_vertically, write_tabs};
use crate::charset::Charsets;
use crate::emulator::Emulator;
use crate::modes::{ORIGIN, Switches, write_private};
use crate::screen::{Screen, default_tabs};

/// Undoes whatever a session may have set in a terminal. It leaves a sane one as it is, cursor included.
pub const RESET: &[u8] = concat!(
    // Cancel an unfinished sequence.
    "\x18",
    // Leave the alternate screen. Saving the cursor first makes that harmless on the primary one.
    "\x1b[<99u\x1b7\x1b[?1049l\x1b[<99u\x1b[=0;1u\x1b[>4;0m",
    // Origin mode and the region, for terminals with and without a soft reset.
    "\x1b7\x1b[?6l\x1b[r\x1b8\x1b[!p",
    "\x1b[?1l\x1b>\x1b[4l\x1b[20l\x1b[?5l\x1b[?7h\x1b[?25h\x1b[?45l\x1b[0 q",
    "\x1b[?9l\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?1005l\x1b[?1006l\x1b[?1015l\x1b[?1016l",
    "\x1b[?2004l\x1b[?2026l\x1b[?2031l\x1b[?2048l\x1b[?5522l",
    "\x1b(B\x1b)B\x1b*B\x1b+B\x0f\x1b[m\x1b]8;;\x07",
)
.as_bytes();

impl Emulator {
    /// Empties a terminal in any state, scrollback and all.
    pub fn wipe_terminal(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(RESET);
        write_tabs(default_tabs(self.screen.cols), out);
        out.extend_from_slice(b"\x1b[H\x1b[2J\x1b[3J\x1b7");
    }

    /// Undoes what this session has set, and moves to a fresh line below its text.
    pub fn release(&self, out: &mut Vec<u8>) {
        let primary = self.primary();
        let last_text = primary.last_text_row().filter(|&y| y >= primary.y);
        self.undo_and_go_to(last_text.unwrap_or(primary.y), out);
        out.extend_from_slice(if last_text.is_some() { b"\r\n" } else { b"\r\x1b[K" });
    }

    /// Undoes what this session has set, erases its screen, and moves to the top of that.
    pub fn withdraw(&self, out: &mut Vec<u8>) {
        let last = self.primary().rows_in_use() - 1;
        self.undo_and_go_to(last, out);
        // Row by row, since some terminals put a screen that is erased at once in their scrollback.
        out.extend(b"\x1b[2K\x1b[A".repeat(last));
        out.extend_from_slice(b"\x1b[2K\r");
    }

    fn undo_and_go_to(&self, y: usize, out: &mut Vec<u8>) {
        self.pen.clone().change_to(&Style::default(), out);
        Switches::default().write(&self.switches, out);
        self.window.write_undo(out);
        let mut has_moved = self.switches.is_on(ORIGIN);
        if has_moved {
            write_private(ORIGIN, false, out);
        }
        has_moved |= release_screen(&self.screen, out);
        if let Some(primary) = &self.saved_primary {
            // This restores the pen and the character set of the saved cursor.
            write_private(1049, false, out);
            primary.saved.style.clone().change_to(&Style::default(), out);
            release_screen(primary, out);
            has_moved = true;
        }
        if self.charsets != Charsets::default() || !self.primary().saved.charset.is_ascii() {
            Charsets::default().write(&self.charsets, out);
            out.extend_from_slice(b"\x0f");
        }

        if has_moved {
            push_csi(out, &[y + 1], b'H');
        } else {
            move_vertically(self.primary().y, y, out);
        }
    }
}

/// Says whether that moved the cursor to another row.
fn release_screen(screen: &Screen, out: &mut Vec<u8>) -> bool {
    screen.keyboard.write_undo(out);
    if screen.has_region() {
        out.extend_from_slice(b"\x1b[r");
    }
    if !screen.has_default_tabs() {
        write_tabs(default_tabs(screen.cols), out);
    }
    screen.has_region()
}
