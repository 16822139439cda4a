//! Collects lines into a text of bounded size.

use std::collections::VecDeque;
use std::ops::Range;

use super::line::Line;

/// Keeps the start of what it is given.
pub struct KeepStart {
    pub text: String,
    budget: usize,
    pub truncated: bool,
}

impl KeepStart {
    pub fn new(budget: usize) -> Self {
        Self { text: String::new(), budget, truncated: false }
    }

    /// Adds `prefix`, a part of a line, and a newline if asked. If that does not fit, says where it stopped.
    pub fn push_after(
        &mut self,
        prefix: &str,
        line: &Line,
        part: Range<usize>,
        newline: bool,
    ) -> Option<usize> {
        let Range { start: from, end: to } = part;
        let room = self.budget.saturating_sub(self.text.len() + prefix.len());
        let whole = line.render(from, to);
        let needed = whole.len() + usize::from(newline);
        if needed <= room || self.text.is_empty() && whole.is_empty() {
            self.text += prefix;
            self.text += &whole;
            self.text.extend(newline.then_some('\n'));
            return None;
        }
        let mut end = line.end_within(from, to, room);
        if self.text.is_empty() && end == from {
            // A reader must get somewhere, however small its budget.
            end = line.text.ceil_char_boundary(from + 1);
        }
        if end > from {
            self.text += prefix;
            self.text += &line.render(from, end);
        }
        self.truncated = true;
        Some(end)
    }
}

/// Keeps the end of what it is given.
pub struct KeepEnd {
    lines: VecDeque<Line>,
    /// Their size without styles.
    bytes: usize,
    budget: usize,
}

impl KeepEnd {
    pub fn new(budget: usize) -> Self {
        Self { lines: VecDeque::new(), bytes: 0, budget }
    }

    pub fn push(&mut self, line: Line) {
        self.bytes += size(&line);
        self.lines.push_back(line);
        while let Some(first) = self.lines.pop_front_if(|first| self.bytes - size(first) > self.budget) {
            self.bytes -= size(&first);
        }
    }

    /// The text, whether its start was cut off, and how many lines it has in whole or in part.
    pub fn finish(self) -> (String, bool, u64) {
        let mut room = self.budget;
        let mut parts = Vec::new();
        let truncated = self.lines.iter().rev().any(|line| {
            let newline = if line.ended { "\n" } else { "" };
            let whole = line.render_whole();
            let Some(left) = room.checked_sub(whole.len()) else {
                parts.extend(room.checked_sub(newline.len()).map(|room| line.tail(room) + newline));
                return true;
            };
            room = left;
            parts.push(whole);
            false
        });
        let count = parts.len() as u64;
        (parts.into_iter().rev().collect(), truncated, count)
    }
}

fn size(line: &Line) -> usize {
    line.text.len() + usize::from(line.ended)
}
