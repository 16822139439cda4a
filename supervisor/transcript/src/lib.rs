//! Saves, restores and reads a session's terminal, given its record and its commands.
//!
//! A holder does this with its live terminal and a client with an ended session's checkpoint, so both read alike.

use persist_model::holder::{MAX_READ, Select, Text};
use persist_model::{Checkpoint, CommandRecord, Context, FaultKind, HOLDER_LOST, History, Record, Result};
use persist_screen::{Cursor, Terminal};

fn limits(history: History) -> persist_screen::Limits {
    persist_screen::Limits { lines: history.lines as usize, bytes: history.bytes as usize }
}

/// The terminal and commands that `saved` holds, for a holder to go on with. Empty if nothing was ever saved.
/// Where output may have been lost, or the screen cannot be read, a line marks the gap.
///
/// `epoch` tells the new terminal's cursors from those of others: use the time in milliseconds.
pub fn restore(record: &Record, saved: Option<Checkpoint>, epoch: u64) -> (Terminal, Vec<CommandRecord>) {
    let (mut terminal, commands) = view(record, saved);
    terminal.begin_epoch(epoch);
    (terminal, commands)
}

/// The same, only to look at. Every reader gets the same text and cursors, and a later `restore` knows them.
pub fn view(record: &Record, saved: Option<Checkpoint>) -> (Terminal, Vec<CommandRecord>) {
    let Checkpoint { screen, blocks, commands, .. } = saved.unwrap_or_default();
    let (size, limits) = (record.status.size, limits(record.spec.history));
    // With no saved epoch, the number of runs keeps the cursors of one run from passing for another's.
    let epoch = record.status.runs.into();
    let restored = if screen.is_empty() && blocks.is_empty() {
        Ok(Terminal::new(size, limits, epoch))
    } else {
        Terminal::restore(&screen, blocks.clone(), limits)
    };
    let (mut terminal, loss) = match restored {
        Ok(terminal) => (terminal, unsaved_output(record)),
        Err(error) => {
            (Terminal::salvage(size, blocks, limits, epoch), Some(format!("output was lost here: {error}")))
        }
    };
    terminal.begin_next_epoch();
    if let Some(loss) = loss {
        terminal.mark_gap(&loss, record.status.state.is_live());
    }
    (terminal, commands)
}

/// What to say if the last checkpoint was not the session's last word.
fn unsaved_output(record: &Record) -> Option<String> {
    let cause = match record.status.reason.as_deref() {
        Some(HOLDER_LOST) if !record.status.state.is_live() => HOLDER_LOST,
        _ => "the session's holder died",
    };
    record.may_have_unsaved_output().then(|| format!("output may be missing here ({cause})"))
}

/// The very terminal whose last word was the full checkpoint `saved`, for an upgrade in place. It has no mark,
/// and goes on issuing the same cursors.
pub fn resume(record: &Record, saved: Checkpoint) -> Result<Terminal> {
    Terminal::restore(&saved.screen, saved.blocks, limits(record.spec.history))
        .context(format!("cannot read the history of '{}'", record.name))
}

/// What has changed in the terminal since the last call, or with `full` all of it.
pub fn checkpoint(terminal: &mut Terminal, full: bool) -> Checkpoint {
    terminal.checkpoint(full).unwrap_or_default()
}

/// Reads text. `command` finds a command by its id.
pub fn read(
    terminal: &mut Terminal,
    command: impl FnOnce(&str) -> Option<CommandRecord>,
    select: &Select,
    ansi: bool,
    max_bytes: usize,
) -> Result<Text> {
    use persist_screen::Select as Span;
    let span = match select {
        Select::Last { lines } => Span::Last(*lines),
        Select::Screen => Span::Screen,
        Select::Since { cursor: text } => Span::Since(cursor(text)?),
        Select::Rows { start, end, join } => Span::Rows { start: *start, end: *end, join: *join },
        Select::Command { id, since } => {
            let unknown = || {
                FaultKind::Invalid.because(format!("no command {id:?}; `persist status` shows the latest"))
            };
            let record = command(id).ok_or_else(unknown)?;
            if record.from.is_empty() {
                return Ok(Text { cursor: terminal.end().to_string(), gap: true, ..Text::default() });
            }
            let from = cursor(since.as_ref().unwrap_or(&record.from))?;
            record
                .to
                .as_deref()
                .map(cursor)
                .transpose()?
                .map_or(Span::Since(from), |to| Span::Between(from, to))
        }
    };
    let found = terminal.read(span, ansi, max_bytes.min(MAX_READ));
    Ok(Text {
        text: found.text,
        cursor: found.cursor.to_string(),
        truncated: found.truncated,
        gap: found.gap,
        alternate_screen: terminal.modes().alternate_screen,
        generation: None,
    })
}

fn cursor(text: &str) -> Result<Cursor> {
    let invalid = format!("{text:?} is not a cursor; give one from `read --json`, or 0 for the start");
    text.parse().map_err(|_| FaultKind::Invalid.because(invalid))
}
