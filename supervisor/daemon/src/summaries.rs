//! Describing sessions to clients.

use std::time::Duration;

use futures_util::future::join_all;
use persist_model::holder::{Live, Request, Response};
use persist_model::supervisor::Summary;
use persist_model::{Record, Result, SessionId};
use tokio::time::timeout;

use crate::holder::CallError;
use crate::registry::Entry;
use crate::services::Services;
use crate::trace::OrDebug;
use crate::{inbox, takeover};

/// A holder that takes longer is shown as it last reported. In a list it keeps the others waiting, so it gets less.
const INSPECT_TIMEOUT: Duration = Duration::from_secs(5);
const LIST_TIMEOUT: Duration = Duration::from_secs(2);

/// Where the facts that only a holder knows come from.
#[derive(Clone, Copy)]
pub enum Facts {
    /// From its last report. A holder that pushes none is asked.
    Pushed,
    /// From asking it now.
    Asked { usage: bool },
}

impl Facts {
    fn must_ask(self, Entry { record, progress, .. }: &Entry) -> bool {
        record.status.state.is_live() && (progress.facts.is_none() || matches!(self, Self::Asked { .. }))
    }
}

/// The summary without the holder's facts.
pub fn plain(services: &Services, Entry { record, progress, .. }: Entry) -> Summary {
    let (boot, unsaved) =
        (services.backend.is_declared(&record.name), services.registry.store_fault().is_some());
    Summary { record, live: None, silent: false, boot, awaited: progress.awaited, unsaved }
}

/// The summary with the facts that the holder pushed last, if it has pushed any.
pub fn as_pushed(services: &Services, mut entry: Entry) -> Summary {
    let pushed = entry.progress.facts.take().filter(|_| entry.record.status.state.is_live());
    with_facts(services, entry, pushed)
}

/// One session, once no start is under way.
pub async fn describe(services: &Services, id: SessionId, facts: Facts) -> Result<Summary> {
    let entry = services.registry.settled(id).await?;
    Ok(match facts.must_ask(&entry) {
        true => ask_holder(services, entry, facts, INSPECT_TIMEOUT).await,
        false => as_pushed(services, entry),
    })
}

/// Every session by name, and the event cursor at which their states are true.
pub async fn list(services: &Services, facts: Option<Facts>) -> (Vec<Summary>, u64) {
    // A new session exists only once its first launch has succeeded.
    let exists = |entry: &Entry| entry.record.status.runs > 0 || !entry.progress.starting;
    let entries = services.registry.select(|entry| exists(entry).then(|| entry.clone()));
    let cursor = services.registry.cursor();
    let (mut sessions, mut asks) = (Vec::with_capacity(entries.len()), Vec::new());
    for entry in entries {
        match facts {
            Some(facts) if facts.must_ask(&entry) => {
                asks.push(Box::pin(ask_holder(services, entry, facts, LIST_TIMEOUT)))
            }
            Some(_) => sessions.push(as_pushed(services, entry)),
            None => sessions.push(with_facts(services, entry, None)),
        }
    }
    sessions.extend(join_all(asks).await);
    sessions.sort_by_cached_key(|summary| summary.record.name.clone());
    (sessions, cursor)
}

/// The state stays the registry's, whatever the holder says, so that it agrees with the event log.
async fn ask_holder(services: &Services, mut entry: Entry, facts: Facts, limit: Duration) -> Summary {
    let Record { id, name, status: known, .. } = &mut entry.record;
    let request = Request::Inspect { usage: matches!(facts, Facts::Asked { usage: true }) };
    if let Some(holder) = &entry.progress.holder
        && let answer =
            timeout(limit, holder.call(&request)).await.unwrap_or_else(|_| Err(CallError::timed_out()))
        && let Some(Response::Inspected { status, live }) =
            answer.or_debug(format_args!("{name}: inspecting"))
    {
        if status.state == known.state {
            *known = status;
        }
        return with_facts(services, entry, Some(*live));
    }
    // A holder that has just exited must not be shown as not answering.
    let silent = services.registry.get(*id).is_ok_and(|now| now.record.status.state.is_live());
    Summary { silent, ..with_facts(services, entry, None) }
}

fn with_facts(services: &Services, mut entry: Entry, live: Option<Live>) -> Summary {
    drop_inherited(&mut entry.record);
    entry.progress.awaited.extend(live.iter().flat_map(|live| live.awaited.clone()));
    Summary { live, ..plain(services, entry) }
}

/// What a session inherits is most of its record, and no listing shows it.
fn drop_inherited(record: &mut Record) {
    let launch = &mut record.spec.launch;
    // A caller can then still tell which secrets are missing.
    launch.unstored = launch.missing_secrets().cloned().collect();
    (launch.env, launch.rlimits, launch.terminal) = Default::default();
}

pub fn warnings(Services { paths, registry, .. }: &Services) -> Vec<String> {
    let unsaved = registry.store_fault().map(|cause| {
        format!(
            "not saved to disk, so a reboot would undo changes ({cause}); see that {} is writable and has room",
            paths.state().display()
        )
    });
    let unread = registry.load_fault().map(|cause| format!("the stored sessions are not shown: {cause}"));
    let unfinished = takeover::unfinished(paths).into_iter().map(|machine| {
        format!("the sessions of machine {machine} have not all been moved here; `persist adopt {machine}` goes on")
    });
    let of_files =
        registry.store().warnings(paths).into_iter().chain(inbox::notices(paths)).chain(unfinished);
    unread.into_iter().chain(unsaved).chain(of_files).collect()
}
