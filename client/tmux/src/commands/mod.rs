//! tmux's commands, by what they work on.

mod buffers;
mod clients;
mod create;
mod environment;
mod keys;
mod layout;
mod options;
mod panes;
mod popup;
mod report;
mod scripting;
mod windows;

pub use create::adopt;
use persist_model::Result;
pub use scripting::run_file;

use crate::call::Call;
use crate::errors::not_implemented;
use crate::syntax::Command;

pub async fn run(call: &mut Call<'_>, command: &Command) -> Result<()> {
    match command.name {
        "attach-session" => clients::attach_session(call, command).await,
        "bind-key" => keys::bind(call, command),
        "break-pane" => panes::break_pane(call, command).await,
        "capture-pane" => report::capture_pane(call, command).await,
        "choose-buffer" | "choose-client" | "choose-tree" | "clock-mode" | "copy-mode" | "customize-mode"
        | "find-window" => keys::enter_mode(call, command),
        "clear-history" => panes::clear_history(call, command).await,
        "clear-prompt-history" | "start-server" => Ok(()),
        "delete-buffer" => buffers::delete(call, command),
        "detach-client" => clients::detach_client(call, command).await,
        "display-message" => report::display_message(call, command).await,
        "display-panes" => call.target_client(command, 't').map(drop),
        "display-popup" => popup::display(call, command).await,
        "has-session" => windows::has_session(call, command),
        "if-shell" => scripting::if_shell(call, command).await,
        "join-pane" | "move-pane" => panes::join(call, command).await,
        "kill-pane" => panes::kill(call, command),
        "kill-server" => windows::kill_server(call).await,
        "kill-session" => windows::kill_session(call, command),
        "kill-window" | "unlink-window" => windows::kill(call, command),
        "last-pane" | "select-pane" => panes::select(call, command).await,
        "last-window" | "next-window" | "previous-window" | "select-window" => windows::select(call, command),
        "link-window" | "move-window" => windows::link(call, command),
        "list-buffers" | "list-clients" | "list-commands" | "list-panes" | "list-sessions"
        | "list-windows" => report::list(call, command).await,
        "list-keys" => keys::list(call, command),
        "load-buffer" => buffers::load(call, command).await,
        "lock-client" | "lock-server" | "lock-session" | "suspend-client" => {
            clients::refuse_for_terminals(call, command)
        }
        "new-session" => create::new_session(call, command).await,
        "new-window" => create::new_window(call, command).await,
        "next-layout" | "previous-layout" | "select-layout" => layout::select(call, command),
        "paste-buffer" => buffers::paste(call, command).await,
        "pipe-pane" => scripting::pipe_pane(call, command).await,
        "refresh-client" => clients::refresh(call, command),
        "rename-session" => windows::rename_session(call, command).await,
        "rename-window" => windows::rename(call, command).await,
        "resize-pane" => layout::resize_pane(call, command),
        "resize-window" => layout::resize_window(call, command),
        "respawn-pane" | "respawn-window" => create::respawn(call, command).await,
        "rotate-window" => panes::rotate(call, command),
        "run-shell" => scripting::run_shell(call, command).await,
        "save-buffer" | "show-buffer" => buffers::save(call, command).await,
        "send-keys" | "send-prefix" => keys::send(call, command).await,
        "server-access" if command.has('l') => {
            call.print(&format!("{} (W)", crate::variables::user()));
            Ok(())
        }
        "set-buffer" => buffers::set(call, command).await,
        "set-environment" => environment::set(call, command).await,
        "set-hook" | "set-option" | "set-window-option" => options::set(call, command).await,
        "show-environment" => environment::show(call, command),
        "show-hooks" | "show-options" | "show-window-options" => options::show(call, command).await,
        "show-messages" => report::show_messages(call, command).await,
        "show-prompt-history" => report::show_prompt_history(call, command),
        "source-file" => scripting::source_file(call, command).await,
        "split-window" => create::split_window(call, command).await,
        "swap-pane" => panes::swap(call, command),
        "swap-window" => windows::swap(call, command),
        "switch-client" => clients::switch(call, command).await,
        "unbind-key" => keys::unbind(call, command),
        "wait-for" => scripting::wait_for(call, command).await,
        // These ask the user something on tmux's own screen, or let other users in.
        name => Err(not_implemented(name)),
    }
}
