//! What a report says of the session's text and commands.

use persist_model::holder::{FinalReport, Report};
use persist_model::{Checkpoint, Record};

use crate::relay::Relay;
use crate::reports::Extent;

/// `None` if nothing has changed.
pub fn take(extent: Extent, record: &Record, relay: &mut Relay) -> Option<Checkpoint> {
    let (console, terminal) = relay.program();
    let full = extent == Extent::Full;
    let (first_command, commands) = console.checkpoint(full);
    // With `--no-history` the text goes only to the supervisor's memory, and only at the end.
    let saved = if record.status.state.is_live() && !record.spec.history.on_disk {
        Checkpoint { first_command, commands, ..Checkpoint::default() }.without_text()
    } else {
        Checkpoint { first_command, commands, ..persist_transcript::checkpoint(terminal, full) }
    };
    (!saved.screen.is_empty() || !saved.commands.is_empty()).then_some(saved)
}

/// The final report as it may be written to a file.
pub fn for_inbox(record: &Record, report: Report) -> FinalReport {
    let record = record.for_disk();
    let saved = if record.spec.history.on_disk {
        report.saved
    } else {
        report.saved.as_ref().map(Checkpoint::without_text)
    };
    FinalReport { report: Report { status: record.status.clone(), saved, live: None, ..report }, record }
}
