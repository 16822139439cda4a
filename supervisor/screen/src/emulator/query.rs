//! Recognises what a terminal may answer, and answers as xterm.js would.
//!
//! Each function returns `None` for a sequence that is no query, and an empty answer to one we leave open.

use persist_history::params::{Csi, Params};
use persist_model::Size;

use super::Emulator;

impl Emulator {
    pub(super) fn answer_csi(&self, csi: Csi) -> Option<String> {
        let first = csi.params.get(0);
        let screen = &self.screen;
        let position = || format!("{};{}", screen.y + 1, (screen.x + 1).min(screen.cols));
        Some(match (csi.prefix, csi.intermediates, csi.action, first) {
            (None, [], b'c', 0) => "\x1b[?1;2c".into(),
            (Some(b'>'), [], b'c', 0) => "\x1b[>0;276;0c".into(),
            (Some(b'='), [], b'c', 0) => "\x1bP!|00000000\x1b\\".into(),
            (None, [], b'n', 5) => "\x1b[0n".into(),
            (None, [], b'n', 6) => format!("\x1b[{}R", position()),
            (Some(b'?'), [], b'n', 6) => format!("\x1b[?{}R", position()),
            (Some(b'>'), [], b'q', 0) => format!("\x1bP>|persist({})\x1b\\", env!("CARGO_PKG_VERSION")),
            (Some(b'?'), [], b'u', _) if csi.params.0.is_empty() => {
                format!("\x1b[?{}u", screen.keyboard.flags)
            }
            (Some(b'?'), [], b'm', 4) => format!("\x1b[>4;{}m", self.switches.modify_other_keys),
            (None, b"$", b'p', _) => format!("\x1b[{first};{}$y", mode_status(self.ansi_mode(first))),
            (Some(b'?'), b"$", b'p', _) => {
                format!("\x1b[?{first};{}$y", mode_status(self.private_mode(first)))
            }
            (None, [], b't', _) => return self.answer_window(csi.params),
            (Some(b'?'), [], b'n' | b'm' | b'S' | b'g', _)
            | (None, [], b'x', 0 | 1)
            | (None, b"$", b'u' | b'w', _)
            | (None, b"*", b'y', _)
            | (None, b"&", b'u', _)
            | (None, b"\"", b'v', _)
            | (None, b"'" | b"#", b'|', _) => String::new(),
            _ => return None,
        })
    }

    fn ansi_mode(&self, mode: usize) -> Option<bool> {
        match mode {
            4 => Some(self.switches.insert),
            20 => Some(self.switches.newline),
            _ => None,
        }
    }

    fn private_mode(&self, mode: usize) -> Option<bool> {
        match mode {
            47 | 1047 | 1049 => Some(self.saved_primary.is_some()),
            // These are restored if set, but we cannot promise that the next terminal has them.
            2027.. => None,
            _ => self.switches.get(mode),
        }
    }

    fn answer_window(&self, params: Params) -> Option<String> {
        let (cols, rows) = (self.screen.cols, self.screen.rows);
        let [width, height] = match (self.pixels.map(usize::from), Size::CELL_PIXELS.map(usize::from)) {
            ([0, _] | [_, 0], [width, height]) => [cols * width, rows * height],
            (known, _) => known,
        };
        Some(match params.get(0) {
            11 => "\x1b[1t".into(),
            13 => "\x1b[3;0;0t".into(),
            code @ (14 | 15) => format!("\x1b[{};{height};{width}t", code - 10),
            16 => format!("\x1b[6;{};{}t", height / rows, width / cols),
            code @ (18 | 19) => format!("\x1b[{};{rows};{cols}t", code - 10),
            // Reporting the title would let output type into the shell.
            20 | 21 => String::new(),
            _ => return None,
        })
    }

    pub(super) fn answer_dcs(&self, body: &str) -> Option<String> {
        if body.starts_with("+q") {
            return Some("\x1bP0+r\x1b\\".into());
        }
        let setting = match body.strip_prefix("$q")? {
            "m" => {
                let mut sgr = Vec::new();
                self.pen.write_sgr(true, &mut sgr);
                String::from_utf8_lossy(&sgr["\x1b[".len()..]).into_owned()
            }
            "r" => format!("{};{}r", self.screen.region.start + 1, self.screen.region.end),
            " q" => format!("{} q", self.switches.cursor_shape.max(1)),
            "\"q" => format!("{}\"q", u8::from(self.pen.protected)),
            "\"p" => "61;1\"p".into(),
            _ => return Some("\x1bP0$r\x1b\\".into()),
        };
        Some(format!("\x1bP1$r{setting}\x1b\\"))
    }
}

/// The question whether kitty's graphics are supported.
pub fn answer_apc(body: &str) -> Option<String> {
    let keys = body.strip_prefix('G')?.split(';').next()?;
    keys.split(',').any(|pair| pair == "a=q").then(String::new)
}

fn mode_status(mode: Option<bool>) -> u8 {
    mode.map_or(0, |on| if on { 1 } else { 2 })
}
