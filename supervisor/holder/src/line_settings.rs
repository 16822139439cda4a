//! Keeping the pty's line settings like those of the terminal that is in use.

use persist_model::TerminalSettings;
use persist_system::tty;
use serde::{Deserialize, Serialize};

use crate::pty::Pty;

#[derive(Default, Serialize, Deserialize)]
pub struct LineSettings {
    /// The terminal that was last in use.
    terminal: Option<TerminalSettings>,
    /// Earlier terminals' settings, which a line editor or a full-screen program has saved and will put back.
    outdated: Vec<TerminalSettings>,
}

impl LineSettings {
    pub fn terminal(&self) -> Option<&TerminalSettings> {
        self.terminal.as_ref()
    }

    /// The terminal that a new pty is to be like. `creator` is the one that the session was made on.
    pub fn for_new_pty(&mut self, creator: Option<&TerminalSettings>) -> Option<&TerminalSettings> {
        self.outdated.clear();
        self.terminal = self.terminal.take().or_else(|| creator.cloned());
        self.terminal()
    }

    pub fn note_opened(&mut self, pty: &Pty) {
        // The pty has filled in what the terminal did not say, and the next terminal is compared with that.
        self.terminal = tty::settings(pty);
    }

    pub fn follow(&mut self, terminal: TerminalSettings, pty: Option<&Pty>) {
        let before = self.terminal.replace(terminal.clone()).or_else(|| tty::settings(pty?));
        let line = |of: &TerminalSettings| (of.modes, of.characters.clone(), of.speeds);
        self.outdated.retain(|old| line(old) != line(&terminal));
        self.outdated.extend(before.filter(|before| line(before) != line(&terminal)));
        pty.into_iter().for_each(|pty| self.apply(pty));
    }

    /// Call it at each input and output, since nothing tells us when a program sets the pty.
    pub fn apply(&mut self, pty: &Pty) {
        let Some(terminal) = &self.terminal else { return };
        self.outdated.retain(|old| {
            let is_done = tty::follow(pty, old, terminal);
            !is_done.inspect_err(|error| tracing::debug!("cannot set the pty: {error}")).unwrap_or(true)
        });
    }
}
