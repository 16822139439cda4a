//! One connection to the supervisor: a hello, a request, a response.

use std::rc::Rc;
use std::time::Duration;

use persist_protocol::supervisor::{Request, Response, Target};
use persist_protocol::{Connection, FaultKind, Result, SessionId};
use tokio::time::timeout;

use crate::service::{Supervisor, Tally};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

pub async fn read_request(connection: &mut Connection) -> Option<Request> {
    connection.greet().await.ok()?;
    timeout(REQUEST_TIMEOUT, connection.receive()).await.ok()?.ok()
}

/// `busy` keeps this supervisor from being replaced under a request that is half done.
pub async fn converse(supervisor: Rc<Supervisor>, mut connection: Connection, busy: Tally) {
    let response = match read_request(&mut connection).await {
        None => return,
        Some(Request::Claim { instance, launcher }) => {
            return supervisor.claim(connection, instance, launcher).await;
        }
        Some(Request::Events { since, wait }) => {
            let _following = supervisor.followers.enter();
            drop(busy);
            tokio::select! {
                (events, cursor) = supervisor.events(since, wait) => drop(connection.send(&Response::Events { events, cursor }).await),
                () = connection.abandoned() => {}
            }
            return;
        }
        // It runs to its end even if the client goes, as one does that stops its own session.
        Some(request) => respond(&supervisor, request).await,
    };
    if response.is_err() {
        supervisor.commit().await;
    }
    _ = connection.send(&response.unwrap_or_else(|fault| Response::Fault { fault })).await;
}

async fn respond(supervisor: &Rc<Supervisor>, request: Request) -> Result<Response> {
    let id = |session: &Target| supervisor.registry().resolve(session);
    let changed: SessionId = match request {
        Request::List { usage } => {
            let (sessions, cursor) = supervisor.summaries(usage).await;
            return Ok(Response::Sessions { sessions, cursor, warnings: supervisor.warnings() });
        }
        Request::Records => {
            let (records, cursor) = supervisor.records();
            let sessions = records.into_iter().map(|record| supervisor.summary(record)).collect();
            return Ok(Response::Sessions { sessions, cursor, warnings: Vec::new() });
        }
        Request::Describe { session, usage } => {
            let session = Box::new(supervisor.describe(id(&session)?, usage).await?);
            return Ok(Response::Session { session, warnings: supervisor.warnings() });
        }
        Request::Find { session } => {
            let session = Box::new(supervisor.summary(supervisor.find(id(&session)?).await?));
            return Ok(Response::Session { session, warnings: Vec::new() });
        }
        Request::Load { session } => {
            return Ok(Response::Loaded { saved: supervisor.text(id(&session)?).await? });
        }
        Request::Health => return Ok(Response::Health(supervisor.health())),
        Request::Yield => {
            supervisor.yielding.notify_one();
            return Ok(Response::Done);
        }
        Request::Relink { socket } => {
            supervisor.relink(socket.path().to_owned());
            return Ok(Response::Done);
        }
        Request::Kill { session } => {
            let record = supervisor.kill(id(&session)?).await?;
            supervisor.commit().await;
            return Ok(Response::Session {
                session: Box::new(supervisor.summary(record)),
                warnings: supervisor.warnings(),
            });
        }
        Request::Prune(rules) => {
            let sessions = supervisor.prune(rules).await?;
            supervisor.commit().await;
            let cursor = supervisor.registry().log.last();
            return Ok(Response::Sessions { sessions, cursor, warnings: supervisor.warnings() });
        }
        Request::Create { name, spec, boot, start } => supervisor.create(name, *spec, boot, start).await?,
        Request::OpenTab { tab, spec, start } => supervisor.open_tab(tab, *spec, start).await?,
        Request::Start { session, start } => on(id(&session)?, |id| supervisor.start(id, start)).await?,
        Request::Restart { session, start } => on(id(&session)?, |id| supervisor.restart(id, start)).await?,
        Request::Stop { session } => on(id(&session)?, |id| supervisor.stop(id)).await?,
        Request::Rename { session, to } => on(id(&session)?, |id| supervisor.rename(id, to)).await?,
        Request::Set { session, change } => on(id(&session)?, |id| supervisor.set(id, change)).await?,
        Request::Clear { session } => on(id(&session)?, |id| supervisor.clear(id)).await?,
        Request::Claim { .. } | Request::Events { .. } | Request::Unknown => {
            return Err(
                FaultKind::Unsupported.because("the supervisor is too old for that; run `persist setup`")
            );
        }
    };
    supervisor.commit().await;
    Ok(Response::Session {
        session: Box::new(supervisor.describe(changed, false).await?),
        warnings: supervisor.warnings(),
    })
}

async fn on<F: Future<Output = Result<()>>>(
    id: SessionId,
    change: impl FnOnce(SessionId) -> F,
) -> Result<SessionId> {
    change(id).await.map(|()| id)
}
