//! `persist top`, and the picker of `persist attach`.

use std::io::{self, IsTerminal};

use persist_client::Client;
use persist_protocol::{Context, FaultKind, Result, SessionName};

use super::attach::Attach;
use crate::console::Signals;

/// Comes back after each detach.
pub async fn run(client: &Client) -> Result<u8> {
    let mut last = None;
    while let Some(name) = pick(client, last.as_ref()).await? {
        if let status @ 129.. = Attach::to(name.clone()).run(client).await? {
            return Ok(status);
        }
        last = Some(name);
    }
    Ok(0)
}

/// `None` if the user left without choosing.
pub async fn pick(client: &Client, selected: Option<&SessionName>) -> Result<Option<SessionName>> {
    if !(io::stdin().is_terminal() && io::stdout().is_terminal()) {
        return Err(FaultKind::Invalid
            .because("choosing a session needs a terminal; `persist list` gives their names"));
    }
    let mut signals = Signals::new().context("cannot handle signals")?;
    let client = client.quiet();
    tokio::select! {
        chosen = persist_top::choose(&client, selected) => chosen,
        _ = signals.next() => Ok(None),
    }
}
