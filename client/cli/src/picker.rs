//! Choosing a session from the live list.

use std::io::{self, IsTerminal};

use persist_client::Client;
use persist_client::info::SessionInfo;
use persist_model::{Context, FaultKind, Result, SessionName};
use persist_top::Choice;

use crate::console::Signals;
use crate::remote;

/// `None` if the user left without choosing. Another machine's session is shown from here, and then the list again.
pub async fn pick(client: &Client, selected: Option<&SessionName>) -> Result<Option<SessionName>> {
    if !(io::stdin().is_terminal() && io::stdout().is_terminal()) {
        return Err(FaultKind::Invalid
            .because("choosing a session needs a terminal; `persist list` gives their names"));
    }
    let mut signals = Signals::new().context("cannot handle signals")?;
    loop {
        let quiet = client.quiet();
        let chosen = tokio::select! {
            chosen = persist_top::choose(&quiet, selected) => chosen?,
            _ = signals.next() => None,
        };
        let Some(Choice { host: Some(host), name }) = chosen else {
            return Ok(chosen.map(|chosen| chosen.name));
        };
        let arguments = ["attach", "--no-create", name.as_str()].map(Into::into).into();
        if Box::pin(remote::run(client, host, arguments)).await? > 128 {
            return Ok(None);
        }
    }
}

/// The same, for a terminal that is about to leave `current`.
pub async fn pick_over(client: &Client, current: &SessionName) -> Result<Option<SessionName>> {
    let others =
        client.list(false).await?.sessions.into_iter().filter(|other| other.name != current.as_str());
    let first = others.min_by_key(SessionInfo::attention).and_then(|other| other.name.parse().ok());
    Ok(pick(client, first.as_ref()).await?.filter(|chosen| chosen != current))
}
