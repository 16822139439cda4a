//! The calls that can make do with an excerpt of their server. They are the ones with which programs poll a pane.

use persist_client::Client;
use persist_client::layout::Lease;
use persist_model::Result;
use persist_model::layout::{Focus, Id, Layouts, Server};

use crate::syntax::Command;
use crate::target;

/// Leases as little as the commands need. `None` if that is the whole server.
pub async fn lease(
    client: &Client,
    sockets: &[String],
    commands: &[Command],
    own_pane: Option<Id>,
) -> Result<Option<(Layouts, Lease)>> {
    let [command] = commands else { return Ok(None) };
    let Some(mut focus) = focus(command) else { return Ok(None) };
    focus.panes.extend(own_pane);
    let leased = client.lease_layout(sockets.to_vec(), Some(focus)).await?;
    Ok(Some(leased).filter(|(layouts, _)| !layouts.servers.iter().any(|server| does_more(command, server))))
}

/// `None` unless the command only reads the server, and looks no further than a target that it names in full.
fn focus(command: &Command) -> Option<Focus> {
    let only_reads = match command.name {
        "capture-pane" => command.has('p'),
        name => matches!(name, "has-session" | "send-keys"),
    };
    let has_format = command.flags.iter().flat_map(|(_, value)| value).any(|value| value.contains('#'));
    if !only_reads || has_format {
        return None;
    }
    let Some(word) = command.value('t') else { return Some(Focus::default()) };
    if let Some(pane) = target::id(word, '%') {
        return Some(Focus { session: None, panes: vec![pane] });
    }
    let name = word.split(':').next()?;
    let name = name.strip_prefix('=').unwrap_or(name);
    let is_plain = name.starts_with(char::is_alphanumeric) && !name.contains('.');
    is_plain.then(|| Focus { session: Some(name.to_owned()), panes: Vec::new() })
}

/// Whether such a command may run others on this server, or end a pane's mode.
fn does_more(command: &Command, server: &Server) -> bool {
    !server.pending.is_empty()
        || server.has_hook(&format!("after-{}", command.name))
        || server.has_hook("command-error")
        || server.server_options.contains_key("command-alias")
        || server.panes.values().any(|pane| pane.mode.is_some())
}
