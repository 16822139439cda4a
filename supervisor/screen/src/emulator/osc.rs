//! Operating system commands: titles, links, colours, prompt marks and notifications.

use std::mem;
use std::sync::Arc;

use persist_history::row::Mark;

use super::Emulator;
use crate::profile::Topic;
use crate::window::{FOREGROUND, color_command};
use crate::{Effect, program_status};

const MAX_LINK: usize = 4096;
const MAX_PRIVATE: usize = 8192;

impl Emulator {
    /// Returns our answer if the command is a query.
    pub(super) fn osc(&mut self, body: &str) -> Option<String> {
        let (command, text) = body.split_once(';').unwrap_or((body, ""));
        match command.parse::<usize>().ok()? {
            0 | 2 => self.window.set_title(text),
            4 => return self.palette(text),
            7 => self.window.set_directory_url(text),
            8 => self.set_link(text),
            9 => self.notify(text),
            code @ 10..=12 => {
                return self.colors((FOREGROUND + code - 10..FOREGROUND + 3).zip(text.split(';')));
            }
            52 => return text.strip_suffix(";?").map(|selection| format!("\x1b]52;{selection};\x1b\\")),
            99 => return self.notify_as_kitty(text),
            104 => self.window.reset_colors(|index| {
                index < FOREGROUND && (text.is_empty() || text.split(';').any(|n| n.parse() == Ok(index)))
            }),
            code @ 110..=112 => self.window.reset_colors(|index| index == FOREGROUND + code - 110),
            133 | 633 => self.mark(body, text),
            777 => self.effects.notify(&text.strip_prefix("notify;")?.replacen(';', ": ", 1)),
            6973 if text.len() <= MAX_PRIVATE => self.private_mark(text),
            7501 if text == "?" => {
                self.effects.list.push(Effect::Answer(program_status::SUPPORTED));
                return Some(String::new());
            }
            7501 => self.window.status.report(text),
            7691 => self.screen.grid.add_mark(self.screen.x, self.screen.y, Mark::TAB),
            13..=19 if text == "?" => {
                return Some(self.profile.answer(Topic::Color(command)).unwrap_or_default());
            }
            1337 if text == "ReportCellSize" => {
                return Some(self.profile.answer(Topic::ItermCellSize).unwrap_or_default());
            }
            5 | 13..=19 | 21 | 22 | 50 if text.contains('?') => return Some(String::new()),
            1337 if text.starts_with("Report") => return Some(String::new()),
            _ => {}
        }
        None
    }

    /// A mark of the shell's hooks: `TOKEN;KIND;VALUE`.
    fn private_mark(&mut self, text: &str) {
        let kind = text.split(';').nth(1);
        let is_boundary = matches!(kind, Some("start" | "guess" | "printed" | "end" | "prompt"));
        match kind {
            Some("start" | "guess") => self.window.status.clear(""),
            Some("end" | "prompt") => self.window.status.end_command(),
            _ => {}
        }
        let mut effects = mem::take(&mut self.effects);
        effects.mark(text, || {
            if is_boundary {
                self.begin_command();
            }
            self.position_of_cursor()
        });
        self.effects = effects;
    }

    fn set_link(&mut self, text: &str) {
        match text.split_once(';') {
            Some((params, "")) if params.trim().is_empty() => self.pen.link = None,
            Some((_, "")) | None => {}
            Some(_) => self.pen.link = (text.len() <= MAX_LINK).then(|| Arc::new(text.to_owned())),
        }
    }

    fn mark(&mut self, body: &str, text: &str) {
        // VS Code's shell integration reports the environment this way, and that must not be stored.
        if text.starts_with("Env") {
            return;
        }
        if text.split(';').next() == Some("A") {
            self.window.status.end_command();
        }
        if let Some((name, value)) = body.strip_prefix("633;P;").and_then(|pair| pair.split_once('=')) {
            self.window.set_property(name, value);
        }
        self.screen.grid.add_mark(self.screen.x, self.screen.y, body);
    }

    fn palette(&mut self, text: &str) -> Option<String> {
        let fields: Vec<_> = text.split(';').collect();
        let pairs = fields.chunks_exact(2).filter_map(|pair| Some((pair[0].parse().ok()?, pair[1])));
        self.colors(pairs.filter(|&(index, _)| index < FOREGROUND))
    }

    /// Sets each colour, or reports it if its value is a question mark.
    fn colors<'a>(&mut self, requests: impl Iterator<Item = (usize, &'a str)>) -> Option<String> {
        let mut reply = None;
        for (index, spec) in requests {
            if spec == "?" {
                let command = color_command(index);
                let known = self
                    .profile
                    .answer(Topic::Color(&command))
                    .filter(|_| !self.window.has_set_color(&command));
                let report =
                    known.unwrap_or_else(|| format!("\x1b]{command};{}\x1b\\", self.window.color(index)));
                reply.get_or_insert_with(String::new).push_str(&report);
            } else {
                self.window.set_color(index, spec);
            }
        }
        reply
    }

    fn notify(&mut self, text: &str) {
        // ConEmu numbers its own commands, such as progress, under the same code.
        let is_numbered = matches!(text.split(';').next().map(str::parse), Some(Ok(1..=12)));
        if !is_numbered {
            self.effects.notify(text);
        }
    }

    fn notify_as_kitty(&mut self, text: &str) -> Option<String> {
        let (metadata, payload) = text.split_once(';')?;
        let value = |key| metadata.split(':').find_map(|pair| pair.strip_prefix(key));
        match value("p=") {
            Some("?" | "alive") => return Some(String::new()),
            None | Some("title" | "body") if value("e=") == Some("1") => self.effects.notify(""),
            None | Some("title" | "body") => self.effects.notify(payload),
            Some(_) => {}
        }
        None
    }
}
