//! Decides which edits go into a row's script.

use persist_history::width::Doubt;

use super::Emulator;
use crate::paint::script_of;
use crate::screen::Screen;
use crate::script::{SavedScripts, Script};

impl Screen {
    /// The script in which to record an edit at the cursor, if the row needs one. Call before the edit.
    /// `adds` is the doubt of what is about to be printed.
    #[inline]
    pub fn script_for_edit(&mut self, adds: Doubt) -> Option<&mut Script> {
        if adds != Doubt::Disputed && !self.grid.is_disputed(self.y) {
            return None;
        }
        self.script_at(self.x)
    }

    /// The same for an edit at column `x`, in a row that has or is getting a disputed character.
    pub fn script_at(&mut self, x: usize) -> Option<&mut Script> {
        let (y, cols) = (self.y, self.cols);
        let is_disputed = self.grid.is_disputed(y);
        let follows_text = self.follows_text && is_disputed;
        if self.grid.script(y).is_none() {
            let flows = if is_disputed {
                follows_text && self.grid.ends_at(x, y)
            } else {
                self.grid.is_blank_from(self.x, y)
            };
            // In a line of several rows, even the row that a character lands in is the terminal's choice.
            if flows || self.grid.is_wrapped(y) || self.grid.is_wrapped(y + 1) {
                return None;
            }
        }
        if self.grid.script(y).as_ref().is_none_or(|script| script.is_full()) {
            *self.grid.script(y) = Some(Box::new(script_of(self, self.grid.row(y))));
        }
        let script = self.grid.script(y).as_deref_mut()?;
        script.go_to(x, follows_text, cols);
        Some(script)
    }

    /// Call when the cursor has been restored to a place that it had reached by printing. No move leads there, so
    /// the script prints the start of the row again.
    pub fn return_to_text(&mut self) {
        let (x, y) = (self.x, self.y);
        if !self.grid.is_disputed(y) {
            return;
        }
        let mut start = self.grid.row(y);
        start.cells.truncate(x);
        self.follows_text = start.doubt() != Doubt::None;
        if self.follows_text {
            let start = script_of(self, start);
            if let Some(script) = self.script_at(x) {
                script.overprint(start);
            }
        }
    }

    fn save_scripts(&self) -> SavedScripts {
        let rows = (0..self.rows).filter_map(|y| Some((y, self.grid.row(y).script()?.into())));
        SavedScripts {
            rows: rows.collect(),
            above: None,
            follows_text: (self.follows_text, self.saved.follows_text),
        }
    }

    /// Replaces what painting the checkpoint has recorded.
    fn restore_scripts(&mut self, SavedScripts { rows, follows_text, .. }: SavedScripts) {
        (self.follows_text, self.saved.follows_text) = follows_text;
        (0..self.rows).for_each(|y| *self.grid.script(y) = None);
        for (y, bytes) in rows.into_iter().filter(|&(y, _)| y < self.rows) {
            self.grid.restore_script(y, bytes.into_vec());
        }
    }
}

impl Emulator {
    /// Records a control sequence that changes the cursor's row, before it does.
    #[inline]
    pub(super) fn record_edit(&mut self, parameter: usize, action: u8) {
        if let Some(script) = self.screen.script_for_edit(Doubt::None) {
            script.edit(parameter, action, &self.pen);
        }
    }

    pub fn save_scripts(&self) -> Vec<SavedScripts> {
        let mut saved: Vec<_> = [self.primary()]
            .into_iter()
            .chain(self.saved_primary.as_ref().map(|_| &self.screen))
            .map(Screen::save_scripts)
            .collect();
        saved[0].above = self.joiner.held_script().map(Into::into);
        saved
    }

    pub fn restore_scripts(&mut self, saved: Vec<SavedScripts>) {
        self.joiner.set_held_script(
            saved.first().and_then(|primary| primary.above.as_ref()).map(|bytes| &bytes[..]),
        );
        let mut saved = saved.into_iter();
        for screen in self.saved_primary.iter_mut().chain([&mut self.screen]) {
            screen.restore_scripts(saved.next().unwrap_or_default());
        }
    }
}
