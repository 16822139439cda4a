//! Telling whether a program that reads key by key has acted on some keys, or is collecting a line.

use persist_screen::{Format, Select};
use serde::{Deserialize, Serialize};

use super::context::Context;
use crate::console::{ProbeNumber, QUIET};

const MAX_LINE: usize = 1 << 16;

/// What the last line shows if the program only echoes the keys, less its spaces.
#[derive(Serialize, Deserialize)]
pub struct Echo(String);

impl Echo {
    /// For keys that are about to be typed.
    pub fn of(keys: &str, cx: &mut Context) -> Self {
        Self(last_line(cx) + &keys.replace(' ', ""))
    }

    /// Whether the program has only echoed the keys and waits for more, or `None` if it is too early to say.
    pub fn poll(&self, since: ProbeNumber, cx: &mut Context) -> Option<bool> {
        if !cx.console.has_program() {
            return Some(false);
        }
        if !cx.has_reached(cx.console.activity().last() + QUIET) {
            return None;
        }
        let shown = last_line(cx);
        if !self.0.starts_with(&shown)
            || cx.terminal.cursor_position().0 == 0
            || cx.console.is_line_buffered()
        {
            return Some(false);
        }
        cx.console.poll_listening(since, cx.now.instant).then(|| shown == self.0)
    }
}

fn last_line(cx: &mut Context) -> String {
    cx.terminal.read(Select::Last(1), Format::PLAIN, MAX_LINE).text.trim().replace(' ', "")
}
