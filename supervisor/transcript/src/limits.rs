//! How much of a session's history its holder keeps in memory.

use persist_model::History;
use persist_screen::{Limits, Terminal};

/// With a log, a longer scrollback is painted from its files.
const IN_MEMORY: Limits = Limits { lines: 10_000, bytes: 16 << 20 };

/// The limits that the user asked for.
pub fn scrollback_limits(history: History) -> Limits {
    Limits { lines: history.lines as usize, bytes: history.bytes as usize }
}

pub(crate) fn memory_limits(history: History) -> Limits {
    let Limits { lines, bytes } = scrollback_limits(history);
    match history.on_disk {
        true => Limits { lines: lines.min(IN_MEMORY.lines), bytes: bytes.min(IN_MEMORY.bytes) },
        false => Limits { lines, bytes },
    }
}

/// Whether the scrollback can be longer than a holder keeps in memory.
pub fn needs_log_to_paint(history: History) -> bool {
    memory_limits(history) != scrollback_limits(history)
}

/// For a holder's terminal.
pub fn apply_limits(terminal: &mut Terminal, history: History) {
    // Lines wait here for the log, and pile up while it cannot be written.
    let waiting = Limits { bytes: IN_MEMORY.bytes.max(history.bytes as usize), ..Limits::NONE };
    let scrollback = memory_limits(history);
    terminal.history_mut().set_limits(scrollback, if history.on_disk { waiting } else { scrollback });
}
