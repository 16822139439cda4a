//! Format 1 kept all of a session's history in the store. This moves it to the log.

use std::io;
use std::ops::ControlFlow;
use std::path::Path;

use persist_history::Span;
use persist_log::{Quota, Writer};
use persist_model::Checkpoint;
use persist_screen::Terminal;

/// Writes a checkpoint's lines and screen to the log in `folder`, durably, and returns the checkpoint without them.
/// It can be repeated after a crash. `None` if the screen is damaged, so that the blocks are all there is.
pub fn move_to_log(saved: Checkpoint, folder: &Path, quota: Quota) -> io::Result<Option<Checkpoint>> {
    let Ok(mut terminal) = Terminal::restore(&saved.screen, saved.blocks) else { return Ok(None) };
    let (history, mut writer, mut outcome) = (terminal.history(), Writer::open(folder)?, Ok(()));
    let _ = history.recent().visit(0, |first, bytes| {
        outcome = writer.append(Span { first, bytes, times: history.times() }, quota);
        if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    outcome?;
    let rest = terminal.checkpoint(Some(terminal.history().start_of_snapshot()));
    writer.write_screen(&rest.screen, true)?;
    Ok(Some(Checkpoint { commands: saved.commands, ..rest }))
}
