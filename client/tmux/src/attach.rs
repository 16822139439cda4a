//! A terminal that is attached to a tmux session. It shows the active pane or the popup, and follows them.

use std::cell::Cell;

use persist_model::holder::Attach;
use persist_model::{Context, Result, SessionId};
use tokio::signal::unix::{SignalKind, signal};

use crate::call::Call;
use crate::console::Console;
use crate::errors::unless_gone;

/// What this process's terminal should show. `None` once it has been detached.
fn shown(call: &Call) -> Option<SessionId> {
    call.server.shown(call.own_client()?.session)
}

pub async fn follow(call: &mut Call<'_>, console: &impl Console) -> Result<()> {
    let (client, mut session, mut ended) = (call.client, 0, None);
    let mut redraw = false;
    while call.look(None).await?.is_some()
        && let Some((own, id)) = call.own_client().cloned().zip(shown(call))
    {
        session = own.session;
        let record = call.programs[&id].summary.record.clone();
        // A dead pane that remains is shown once.
        if ended == Some(id) && !record.status.state.is_live() {
            return leave(call, "[exited]").await;
        }
        let record = call.revive(record).await?;
        client.refuse_loop(&record).await?;
        let options = Attach {
            read_only: own.has_flag("read-only"),
            redraw: std::mem::replace(&mut redraw, true),
            detach_key: client.usable_config().detach_key,
            links: client.links(),
            ..Attach::default()
        };
        let has_moved = Cell::new(false);
        let moved = async {
            _ = watch(call, id).await;
            has_moved.set(true);
        };
        match console.attach(&record, options, moved).await {
            Ok(false) if !has_moved.get() => break,
            Ok(false) => ended = None,
            outcome => {
                unless_gone(outcome)?;
                ended = Some(id);
            }
        }
    }
    let is_there = call.look(None).await?.is_some();
    let name = call.server.sessions.get(&session).filter(|_| is_there).map(|session| session.name.clone());
    leave(call, &name.map_or("[exited]".to_owned(), |name| format!("[detached (from session {name})]"))).await
}

/// Returns when something other than `id` is to be shown. Until then it passes on the terminal's size.
async fn watch(call: &mut Call<'_>, id: SessionId) -> Result<()> {
    let (mut resized, mut seen) =
        (signal(SignalKind::window_change()).context("cannot handle signals")?, None);
    loop {
        tokio::select! {
            version = call.look(seen) => {
                seen = version?;
                if seen.is_none() || shown(call) != Some(id) {
                    return Ok(());
                }
            }
            _ = resized.recv() => {
                call.acquire().await?;
                // The newest client gives a window its size.
                let (process, size) = (call.process, call.output.size());
                call.server.clients.sort_by_key(|client| client.process == process);
                call.server.clients.iter_mut().filter(|client| client.process == process).for_each(|own| own.size = size);
                call.finish().await?;
            }
        }
    }
}

/// Stops being a client, and prints `farewell`.
pub async fn leave(call: &mut Call<'_>, farewell: &str) -> Result<()> {
    if call.acquire().await.is_ok() {
        call.detach(&[call.process]);
    }
    call.print(farewell);
    call.finish().await
}
