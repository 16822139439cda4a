//! What a report says of the session's text and commands.

use persist_model::holder::{LastWords, Report};
use persist_model::{Record, Saved};

use crate::relay::Relay;
use crate::reports::Extent;

/// `None` if nothing has changed.
pub fn take(extent: Extent, record: &Record, relay: &mut Relay) -> Option<Saved> {
    let (console, terminal) = relay.program();
    let full = extent == Extent::Full;
    let (first_command, commands) = console.checkpoint(full);
    // With `--no-history` the text goes only to the supervisor's memory, and only at the end.
    let saved = if record.status.state.is_live() && !record.spec.history.on_disk {
        Saved { first_command, commands, ..Saved::default() }.without_text()
    } else {
        Saved { first_command, commands, ..persist_transcript::checkpoint(terminal, full) }
    };
    (!saved.screen.is_empty() || !saved.commands.is_empty()).then_some(saved)
}

/// The final report as it may be written to a file.
pub fn for_inbox(record: &Record, report: Report) -> LastWords {
    let record = record.for_disk();
    let saved = if record.spec.history.on_disk {
        report.saved
    } else {
        report.saved.as_ref().map(Saved::without_text)
    };
    LastWords { report: Report { status: record.status.clone(), saved, live: None, ..report }, record }
}
