//! Puts a terminal together from what was saved of it.

use persist_log::Log;
use persist_model::{Checkpoint, CommandRecord, Context, HOLDER_LOST, Record, Result};
use persist_screen::{Limits, Terminal};

use crate::limits::{apply_limits, memory_limits};

pub struct Transcript {
    pub terminal: Terminal,
    pub commands: Vec<CommandRecord>,
}

impl Transcript {
    /// A session as it was when its last holder ended. It is empty if nothing was ever saved. Where output may have
    /// been lost, or the screen cannot be read, a line marks the gap.
    ///
    /// Every reader gets the same text and cursors, and the next holder knows them.
    pub fn stored(record: &Record, saved: Option<Checkpoint>, log: Option<Log>) -> Self {
        let Checkpoint { mut screen, mut blocks, commands, .. } = saved.unwrap_or_default();
        // The log has the screen every second or two, and the store far less often.
        let mut sequence = Terminal::sequence_of(&screen);
        let is_stored = sequence.is_some();
        for later in log.iter().flat_map(Log::screens) {
            let its_sequence = Terminal::sequence_of(&later);
            if its_sequence > sequence {
                (screen, sequence) = (later, its_sequence);
            }
        }
        // With no saved epoch, the number of runs keeps the cursors of one run from passing for another's.
        let (size, epoch) = (record.status.size, record.status.runs.into());
        let restored = match sequence {
            None if screen.is_empty() && blocks.is_empty() => Ok(Terminal::new(size, Limits::ZERO, epoch)),
            None => Terminal::restore(&screen, Vec::new()),
            Some(_) => Terminal::restore(&screen, std::mem::take(&mut blocks)),
        };
        let (mut terminal, mut loss) = match restored {
            Ok(terminal) => (terminal, unsaved_output(record)),
            Err(error) => {
                (Terminal::salvage(size, blocks, epoch), Some(format!("output was lost here: {error}")))
            }
        };
        terminal.history_mut().set_limits(Limits::ZERO, Limits::NONE);
        let is_ahead = log.is_some_and(|log| terminal.open_archive(Box::new(log), true));
        if is_ahead || sequence.is_some() && !is_stored {
            loss.get_or_insert_with(|| {
                "output may be missing here (the last screen was not saved)".to_owned()
            });
        }
        terminal.begin_next_epoch();
        if let Some(loss) = loss {
            terminal.mark_gap(&loss, record.status.state.is_live());
        }
        Self { terminal, commands }
    }

    /// The very terminal that made the checkpoint a moment ago. It has no mark, and issues the same cursors.
    pub fn copied(record: &Record, saved: Checkpoint, log: Option<Log>) -> Result<Self> {
        let mut terminal = Terminal::restore(&saved.screen, saved.blocks)
            .context(format!("cannot read the history of '{}'", record.name))?;
        log.into_iter().for_each(|log| _ = terminal.open_archive(Box::new(log), false));
        Ok(Self { terminal, commands: saved.commands })
    }

    /// Makes it a holder's: it gets its scrollback, and reads no file from here on.
    pub fn for_holder(mut self, record: &Record) -> Self {
        let history = self.terminal.history_mut();
        history.fill_scrollback(memory_limits(record.spec.history));
        history.set_archive(None);
        apply_limits(&mut self.terminal, record.spec.history);
        self
    }
}

/// What to say if the last checkpoint was not the session's last word.
fn unsaved_output(record: &Record) -> Option<String> {
    let cause = match record.status.reason.as_deref() {
        Some(HOLDER_LOST) if !record.status.state.is_live() => HOLDER_LOST,
        _ => "the session's holder died",
    };
    record.may_have_unsaved_output().then(|| format!("output may be missing here ({cause})"))
}
