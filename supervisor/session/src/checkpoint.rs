//! What a report says of the session's text and commands.

use persist_model::holder::{FinalReport, Report};
use persist_model::{Checkpoint, Record};

use crate::logger::Logger;
use crate::relay::Relay;
use crate::reports::Extent;

/// `None` if nothing has changed.
pub fn take(extent: Extent, record: &Record, relay: &mut Relay, logger: &Logger) -> Option<Checkpoint> {
    let (console, terminal) = relay.program();
    let (full, history, is_live) =
        (extent == Extent::Full, record.spec.history, record.status.state.is_live());
    let (first_command, commands) = console.checkpoint(full);
    let bare = Checkpoint { full, first_command, commands, ..Checkpoint::default() };
    let from = history.on_disk.then(|| logger.start_of_checkpoint(terminal, history, !is_live));
    let saved = match from {
        // With `--no-history` the text goes only to the supervisor's memory, and only at the end.
        None if is_live => bare.without_text(),
        _ if extent == Extent::Commands => bare,
        _ => Checkpoint { full, first_command, commands: bare.commands, ..terminal.checkpoint(from) },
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
