//! Tells a person's clear of the screen from a program's.

use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::time::Instant;

const CTRL_L: u8 = 0x0c;
/// How long after a key a clear is still taken for its effect. `reset` takes a second, and so can a remote shell.
const DELAY: Duration = Duration::from_secs(5);
/// One clear is several sequences, which can arrive apart.
const SAME_CLEAR: Duration = Duration::from_millis(500);

#[derive(Default, Serialize, Deserialize)]
pub struct Clearing {
    /// When Ctrl-L or Enter was the last key, and which.
    last_key: Option<(Instant, u8)>,
    last_on_purpose: Option<Instant>,
    /// What the running command has erased.
    by_command: Option<Range<u64>>,
}

impl Clearing {
    pub fn note_input(&mut self, typed: &[u8], now: Instant) {
        self.last_key =
            typed.last().filter(|key| [CTRL_L, b'\r', b'\n'].contains(key)).map(|&key| (now, key));
    }

    /// Whether a person meant to erase these lines. `last_line` is the last that the screen showed, which has the
    /// command even where the shell has no hooks.
    pub fn is_on_purpose(
        &mut self,
        lines: &Range<u64>,
        last_line: &str,
        at_prompt: bool,
        now: Instant,
    ) -> bool {
        let names_a_clear =
            || last_line.split([' ', ';', '&', '/']).any(|word| ["clear", "reset", "cls"].contains(&word));
        let key = self.last_key.take().filter(|(time, _)| now.since(*time) < DELAY);
        let on_purpose = at_prompt
            || key.is_some_and(|(_, key)| key == CTRL_L || names_a_clear())
            || self.last_on_purpose.is_some_and(|time| last_line.is_empty() && now.since(time) < SAME_CLEAR);
        if on_purpose {
            self.last_on_purpose = Some(now);
        } else {
            let start =
                self.by_command.as_ref().map_or(lines.start, |earlier| earlier.start.min(lines.start));
            self.by_command = Some(start..lines.end);
        }
        on_purpose
    }

    /// What the command that has just ended erased. If it has left the screen blank, that was all that it was for.
    pub fn end_command(&mut self) -> Option<Range<u64>> {
        self.by_command.take()
    }
}
