//! Recognises what a terminal may answer, and answers as the last terminal did, or else as xterm.js would.
//!
//! Each function returns `None` for a sequence that is no query, and an empty answer to one we leave open.

use persist_history::params::{Csi, Params};
use persist_model::Size;

use super::{Emulator, images};
use crate::profile::Topic;

impl Emulator {
    pub(super) fn answer_csi(&self, csi: Csi) -> Option<String> {
        let first = csi.params.get(0);
        let screen = &self.screen;
        let position = || format!("{};{}", screen.y + 1, (screen.x + 1).min(screen.cols));
        if let Some(answer) = topic_of_query(csi).and_then(|topic| self.profile.answer(topic)) {
            return Some(answer);
        }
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
                format!("\x1b[?{first};{}$y", self.private_mode_status(first))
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

    fn private_mode_status(&self, mode: usize) -> usize {
        let ours = match mode {
            47 | 1047 | 1049 => Some(self.saved_primary.is_some()),
            _ => self.switches.get(mode),
        };
        match self.profile.numbers(Topic::PrivateMode(mode)) {
            // The terminal has the mode, and lets a program change it.
            Some([_, 1 | 2]) if ours.is_some() => mode_status(ours),
            Some([_, status]) => status,
            // These are restored if set, but we cannot promise that the next terminal has them.
            None if mode >= 2027 => 0,
            None => mode_status(ours),
        }
    }

    fn answer_window(&self, params: Params) -> Option<String> {
        let (cols, rows) = (self.screen.cols, self.screen.rows);
        let [width, height] = Size::CELL_PIXELS.map(usize::from);
        let assumed = [cols * width, rows * height];
        let [width, height] = match (self.pixels.map(usize::from), self.profile.numbers(Topic::CellSize)) {
            (known, _) if known != assumed && !known.contains(&0) => known,
            (_, Some([_, height, width])) => [cols * width, rows * height],
            _ => assumed,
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
        if let Some(names) = body.strip_prefix("+q") {
            let known: Option<String> =
                names.split(';').map(|name| self.profile.answer(Topic::Capability(name))).collect();
            return Some(known.unwrap_or_else(|| "\x1bP0+r\x1b\\".into()));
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

    /// The question whether kitty's graphics are supported. Only the terminal could try a file or shared memory.
    pub(super) fn answer_apc(&self, body: &str) -> Option<String> {
        let value = |key| images::kitty_value(body, key);
        let is_direct = matches!(value("t"), None | Some("d")) && matches!(value("q"), None | Some("0"));
        let id = value("i").and_then(|id| id.parse::<u32>().ok());
        let id = id.filter(|_| is_direct && self.profile.answer(Topic::KittyGraphics).is_some());
        (value("a") == Some("q")).then(|| id.map(|id| format!("\x1b_Gi={id};OK\x1b\\")).unwrap_or_default())
    }
}

/// For the queries whose answers depend on nothing but the terminal.
fn topic_of_query(csi: Csi) -> Option<Topic<'static>> {
    Some(match (csi.prefix, csi.intermediates, csi.action, csi.params.get(0)) {
        (None | Some(b'>' | b'='), [], b'c', 0) => Topic::Attributes(csi.prefix),
        (Some(b'>'), [], b'q', 0) => Topic::Version,
        (Some(b'?'), [], b'n', 996) => Topic::ColorScheme,
        (Some(b'?'), [], b'S', item) if matches!(csi.params.get(1), 1 | 4) => Topic::Graphics(item),
        _ => return None,
    })
}

fn mode_status(mode: Option<bool>) -> usize {
    mode.map_or(0, |on| if on { 1 } else { 2 })
}
