//! The commands, by what they are for.

mod arrange;
mod buffers;
mod create;
mod keys;
mod report;
mod settings;

use std::collections::VecDeque;

use persist_model::Result;

pub use self::buffers::read_input;
use crate::call::{Call, DeferredAction};
use crate::errors::not_implemented;
use crate::syntax::Command;
use crate::target::Kind;

/// Runs commands until one fails or defers an action. Up to there, no other call comes between them.
pub async fn run_until_deferred(
    call: &mut Call<'_>,
    queue: &mut VecDeque<Command>,
) -> Result<Option<DeferredAction>> {
    while let Some(command) = &queue.pop_front() {
        let deferred = match command.name {
            "kill-pane" | "kill-window" | "kill-session" | "kill-server" => arrange::kill(call, command),
            "paste-buffer" => buffers::paste(call, command),
            "respawn-pane" => create::respawn_pane(call, command).await,
            "send-keys" => keys::send(call, command),
            _ => {
                run(call, command).await?;
                continue;
            }
        };
        return deferred.map(Some);
    }
    Ok(None)
}

async fn run(call: &mut Call<'_>, command: &Command) -> Result<()> {
    match command.name {
        "attach-session" => arrange::attach_session(call, command).await,
        "capture-pane" => report::capture_pane(call, command).await,
        "clear-history" => arrange::clear_history(call, command).await,
        "delete-buffer" => buffers::delete(call, command),
        "detach-client" => arrange::detach_client(call, command).await,
        "display-message" => report::display_message(call, command).await,
        "has-session" => call.target(command, Kind::Session).map(drop),
        "list-panes" => report::list_panes(call, command).await,
        "list-sessions" => report::list_sessions(call, command).await,
        "list-windows" => report::list_windows(call, command).await,
        "load-buffer" | "set-buffer" => buffers::set(call, command),
        "new-session" => create::new_session(call, command).await,
        "new-window" => create::new_window(call, command).await,
        // There is no layout: every pane has a terminal to itself.
        "next-layout" | "previous-layout" => call.target(command, Kind::Window).map(drop),
        "resize-pane" | "select-layout" => call.target(command, Kind::Pane).map(drop),
        "rename-session" => arrange::rename_session(call, command).await,
        "rename-window" => arrange::rename_window(call, command),
        "resize-window" => arrange::resize_window(call, command).await,
        "save-buffer" | "show-buffer" => buffers::save(call, command),
        "select-pane" => arrange::select_pane(call, command).await,
        "select-window" => arrange::select_window(call, command),
        "show-environment" => settings::show_environment(call, command),
        "show-options" | "show-window-options" => settings::show_options(call, command),
        "split-window" => create::split_window(call, command).await,
        "start-server" => Ok(()),
        _ => configure(call, command),
    }
}

/// The commands that also count in a configuration file.
pub fn configure(call: &mut Call, command: &Command) -> Result<()> {
    match command.name {
        "set-environment" => settings::set_environment(call, command),
        "set-option" | "set-window-option" => settings::set_option(call, command),
        name => Err(not_implemented(name)),
    }
}
