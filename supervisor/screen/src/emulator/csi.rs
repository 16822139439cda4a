//! Control sequences.

use persist_history::params::{Csi, Params};
use persist_history::style::Color;

use super::Emulator;
use crate::charset::Charset;
use crate::grid::Grid;
use crate::modes::ORIGIN;

impl Emulator {
    /// Returns our answer if the sequence is a query.
    pub(super) fn csi(&mut self, csi: Csi, was_addressed: bool) -> Option<String> {
        let params = csi.params;
        match (csi.prefix, csi.intermediates, csi.action) {
            (None, [], b'm') => self.pen.apply_sgr(params),
            (None, [], b'A'..=b'I' | b'Z' | b'`' | b'a' | b'd'..=b'f') => self.motion(csi.action, params),
            (None | Some(b'?'), [], b'J') => {
                self.erase_in_display(params.get(0), csi.prefix.is_some(), was_addressed)
            }
            (None | Some(b'?'), [], b'K') => self.erase_in_line(params.get(0), csi.prefix.is_some()),
            (None, [], b'@' | b'L' | b'M' | b'P' | b'S' | b'T' | b'X' | b'b') => {
                self.edit(csi.action, params)
            }
            (None, b" ", b'@') => self.shift_columns(0, params.count(0), Grid::delete),
            (None, b" ", b'A') => self.shift_columns(0, params.count(0), Grid::insert),
            (None, b"'", b'}') => self.shift_columns(self.screen.x, params.count(0), Grid::insert),
            (None, b"'", b'~') => self.shift_columns(self.screen.x, params.count(0), Grid::delete),
            (None, [], b'g') if params.get(0) == 0 => self.screen.set_tab(false),
            (None, [], b'g') if params.get(0) == 3 => self.screen.tabs.fill(false),
            (None, [], b'h' | b'l') => self.set_modes(params, csi.action == b'h'),
            (Some(b'?'), [], b'h' | b'l') => {
                params.iter().for_each(|mode| self.set_private_mode(mode.value, csi.action == b'h'));
            }
            (None, [], b'r') => self.set_region(params),
            (None, [], b's') => self.save_cursor(),
            (None, [], b'u') => self.restore_cursor(),
            (None, b"!", b'p') => self.soft_reset(),
            (None, b" ", b'q') if params.get(0) <= 6 => self.switches.cursor_shape = params.get(0),
            (None, b"\"", b'q') if params.get(0) <= 2 => self.pen.protected = params.get(0) == 1,
            (None, [], b't') if matches!(params.get(0), 22 | 23) => self.stack_title(params),
            (Some(b'>'), [], b'm') if params.0.is_empty() || params.get(0) == 4 => {
                self.switches.modify_other_keys = params.get(1).min(3) as u8;
            }
            (Some(b'>'), [], b'n') if params.get(0) == 4 => self.switches.modify_other_keys = 0,
            (Some(prefix @ b'<'..=b'>'), [], b'u') => self.set_keyboard(prefix, params),
            _ => return self.answer_csi(csi),
        }
        None
    }

    fn motion(&mut self, action: u8, params: Params) {
        let count = params.count(0);
        match action {
            b'A' | b'F' => self.move_up(count),
            b'B' | b'E' => self.move_down(count),
            b'C' | b'a' => self.move_by(count.cast_signed(), 0),
            b'D' => self.move_by(-count.cast_signed(), 0),
            b'e' => self.move_by(0, count.cast_signed()),
            b'G' | b'`' => self.move_to(count - 1, self.screen.y),
            b'd' => self.move_to(self.screen.x, count - 1),
            b'I' | b'Z' => {
                self.screen.tab(count, action == b'I');
                self.screen.follows_text = false;
            }
            _ => self.move_to(params.count(1) - 1, count - 1),
        }
        if matches!(action, b'H' | b'f') {
            self.just_addressed = true;
            self.note_addressed();
        }
        if matches!(action, b'E' | b'F') {
            self.carriage_return();
        }
    }

    fn edit(&mut self, action: u8, params: Params) {
        let count = params.count(0);
        let region = self.screen.region.clone();
        if action == b'T'
            && count >= self.screen.rows
            && !self.screen.has_region()
            && self.saved_primary.is_none()
        {
            self.log_screen();
        }
        self.before_change();
        match action {
            b'@' | b'P' => self.shift_characters(count, action == b'@'),
            b'L' | b'M' => self.shift_lines(count, action == b'L'),
            b'S' => self.delete_rows(region, count),
            b'T' => self.screen.grid.scroll_down(region, count, Color::Default),
            b'X' => self.erase_characters(count),
            _ => self.repeat(count),
        }
    }

    fn set_modes(&mut self, params: Params, on: bool) {
        for mode in params.iter() {
            match mode.value {
                4 => self.switches.insert = on,
                20 => self.switches.newline = on,
                _ => {}
            }
        }
    }

    fn set_private_mode(&mut self, mode: usize, on: bool) {
        self.switches.set(mode, on);
        match (mode, on) {
            (2, true) => (0..4).for_each(|slot| self.charsets.designate(slot, Charset::default())),
            (ORIGIN, _) => self.move_to(0, 0),
            (47 | 1047, true) => self.enter_alternate_screen(),
            (47 | 1047, false) => self.leave_alternate_screen(),
            (1048, true) => self.save_cursor(),
            (1048, false) => self.restore_cursor(),
            (1049, true) => {
                self.save_cursor();
                self.enter_alternate_screen();
            }
            (1049, false) => {
                self.leave_alternate_screen();
                self.restore_cursor();
            }
            _ => {}
        }
    }

    fn set_region(&mut self, params: Params) {
        let rows = self.screen.rows;
        let top = params.count(0);
        let bottom = if params.get(1) == 0 { rows } else { params.get(1).min(rows) };
        if bottom > top {
            self.screen.region = top - 1..bottom;
            self.move_to(0, 0);
        }
    }

    fn stack_title(&mut self, params: Params) {
        match (params.get(0), params.get(1)) {
            (22, 0 | 2) => self.window.push_title(),
            (23, 0 | 2) => self.window.pop_title(),
            _ => {}
        }
    }

    fn set_keyboard(&mut self, prefix: u8, params: Params) {
        let keyboard = &mut self.screen.keyboard;
        let flags = params.get(0) as u8 & 0x1f;
        match (prefix, params.count(1)) {
            (b'>', _) => keyboard.push(flags),
            (b'<', _) => keyboard.pop(params.count(0)),
            (_, 1) => keyboard.flags = flags,
            (_, 2) => keyboard.flags |= flags,
            (_, 3) => keyboard.flags &= !flags,
            _ => {}
        }
    }
}
