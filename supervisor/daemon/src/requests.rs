//! One connection to the supervisor: a hello, a request, a response.

use std::rc::Rc;
use std::time::Duration;

use persist_model::supervisor::{Health, Request, Response, SessionList, Summary, Target};
use persist_model::{FaultKind, Result, SessionId};
use persist_wire::{Connection, Hello};
use tokio::sync::Mutex;
use tokio::task::spawn_local;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::holder::HolderProcess;
use crate::layouts::Layouts;
use crate::machines;
use crate::services::{Services, closed_tracker};
use crate::session::{Claim, Command};
use crate::sessions::Sessions;
use crate::summaries::{self, Facts};
use crate::tabs::Tabs;
use crate::trace::OrDebug;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

pub async fn read_request(connection: &mut Connection) -> Option<Request> {
    let read = async {
        connection.greet().await?;
        persist_system::log::adopt_and_pass_on(connection.peer_log());
        let late = |_| FaultKind::Timeout.because("no request came");
        timeout(REQUEST_TIMEOUT, connection.receive_or_unknown()).await.map_err(late)?
    };
    // Only the kind is logged, since a decoder's error may quote the request.
    read.await.inspect_err(|fault| tracing::debug!("reading a request: {:?}", fault.kind)).ok()
}

pub struct Handler {
    services: Rc<Services>,
    sessions: Rc<Sessions>,
    tabs: Mutex<Tabs>,
    layouts: Rc<Layouts>,
    /// Clients that wait for events. They go on with the next supervisor, so they do not count as busy.
    followers: TaskTracker,
    yielded: CancellationToken,
}

impl Handler {
    pub async fn new(services: Rc<Services>, sessions: Rc<Sessions>) -> Rc<Self> {
        let tabs = Mutex::new(Tabs::new(services.clone(), sessions.clone()));
        Rc::new(Self {
            layouts: Layouts::start(services.clone(), sessions.clone()).await,
            services,
            sessions,
            tabs,
            followers: closed_tracker(),
            yielded: CancellationToken::new(),
        })
    }

    pub fn followers(&self) -> &TaskTracker {
        &self.followers
    }

    /// Resolves when a client has asked the supervisor to exit.
    pub async fn yielded(&self) {
        self.yielded.cancelled().await;
    }

    pub fn serve(self: &Rc<Self>, connection: Connection) {
        spawn_local(self.clone().handle_connection(connection, self.services.busy.token()));
    }

    async fn handle_connection(self: Rc<Self>, mut connection: Connection, busy: TaskTrackerToken) {
        let registry = &self.services.registry;
        let response = match read_request(&mut connection).await {
            None => return,
            Some(Request::Claim { instance, launcher }) => {
                return self.sessions.claim(Claim { connection, instance, launcher }).await;
            }
            Some(Request::Events { since, wait }) => {
                let _following = self.followers.token();
                drop(busy);
                let events = tokio::select! {
                    events = registry.events(since, wait) => events,
                    () = connection.abandoned() => return,
                };
                Response::Events { cursor: events.last().map_or(since, |event| event.cursor), events }
            }
            Some(Request::Layouts { seen }) => {
                let _following = self.followers.token();
                drop(busy);
                tokio::select! {
                    () = self.layouts.changed_from(seen) => self.layouts.read().await,
                    () = connection.abandoned() => return,
                }
            }
            Some(Request::LeaseLayout { sockets, focus }) => {
                let Some(response) = self.layouts.lend(&mut connection, &sockets, focus).await else {
                    return;
                };
                response
            }
            // A request runs to its end even if the client goes, as one does that stops its own session.
            Some(request) => match self.respond(request).await {
                Ok(response) => response,
                Err(fault) => {
                    registry.flush().await;
                    Response::Fault { fault }
                }
            },
        };
        connection.send(&response).await.or_debug("answering a client");
    }

    async fn respond(&self, request: Request) -> Result<Response> {
        let (services, registry) = (&*self.services, &self.services.registry);
        let warnings = || summaries::warnings(services);
        match request {
            Request::List { usage } => {
                let facts = if usage { Facts::Asked { usage } } else { Facts::Pushed };
                let (sessions, cursor) = summaries::list(services, Some(facts)).await;
                Ok(Response::Sessions(SessionList { sessions, cursor, warnings: warnings() }))
            }
            Request::Records => {
                let (sessions, cursor) = summaries::list(services, None).await;
                Ok(Response::Sessions(SessionList { sessions, cursor, warnings: Vec::new() }))
            }
            Request::Describe { session, usage } => Ok(self.session(
                summaries::describe(services, registry.resolve(&session)?, Facts::Asked { usage }).await?,
            )),
            Request::Find { session, at_once } => {
                let id = registry.resolve(&session)?;
                let entry = if at_once { registry.get(id)? } else { registry.steady(id).await? };
                // The client is about to connect to the holder.
                entry.progress.holder.iter().for_each(HolderProcess::restore_socket);
                Ok(Response::Session {
                    session: Box::new(summaries::plain(services, entry)),
                    warnings: Vec::new(),
                })
            }
            Request::Load { session } => {
                Ok(Response::Loaded { saved: registry.text(registry.resolve(&session)?).await? })
            }
            Request::Health => Ok(Response::Health(Health {
                pid: std::process::id(),
                version: Hello::ours().version,
                launcher: services.backend.launcher(),
                store_fault: registry.store_fault().map(|fault| fault.message),
                warnings: warnings(),
            })),
            Request::LoadBuffer { contents } => {
                Ok(Response::Buffer { bytes: registry.store().buffer(contents).await? })
            }
            Request::Machines => Ok(Response::Machines { machines: machines::list(&services.paths).await }),
            Request::TakeOver { machine, force } => {
                let ids = self.layouts.reload_after(self.sessions.take_over(&machine, force)).await?;
                let (mut sessions, cursor) = summaries::list(services, None).await;
                sessions.retain(|session| ids.contains(&session.record.id));
                Ok(Response::Sessions(SessionList { sessions, cursor, warnings: warnings() }))
            }
            Request::Yield => {
                self.yielded.cancel();
                Ok(Response::Done)
            }
            Request::Relink { socket } => {
                // The holder may accept no connection until it has this answer.
                spawn_local(self.sessions.clone().relink(socket.path().to_owned()));
                Ok(Response::Done)
            }
            Request::Prune(rules) => {
                let sessions = self.sessions.prune(rules).await?;
                registry.flush().await;
                Ok(Response::Sessions(SessionList {
                    sessions,
                    cursor: registry.cursor(),
                    warnings: warnings(),
                }))
            }
            Request::Create { name, spec, boot, start } => {
                self.changed(self.sessions.create(name, *spec, boot, start).await?, None).await
            }
            Request::OpenTab { tab, spec, start } => {
                let id = self.tabs.lock().await.open(tab, *spec, start).await?;
                self.changed(id, None).await
            }
            Request::Start { session, start } => self.run(&session, Command::Start(start)).await,
            Request::Restart { session, start } => self.run(&session, Command::Restart(start)).await,
            Request::Stop { session } => self.run(&session, Command::Stop).await,
            Request::Kill { session } => self.run(&session, Command::Kill).await,
            Request::Rename { session, to } => self.run(&session, Command::Rename(to)).await,
            Request::Set { session, change } => self.run(&session, Command::Set(change)).await,
            Request::Clear { session } => self.run(&session, Command::Clear).await,
            Request::Claim { .. }
            | Request::Events { .. }
            | Request::Layouts { .. }
            | Request::LeaseLayout { .. }
            | Request::SaveLayout { .. }
            | Request::Unknown => {
                Err(FaultKind::Unsupported.because("the supervisor is too old for that; run `persist setup`"))
            }
        }
    }

    async fn run(&self, session: &Target, command: Command) -> Result<Response> {
        let id = self.services.registry.resolve(session)?;
        self.changed(id, self.sessions.run(id, command).await?).await
    }

    /// Commits a change, and describes the session. `last` is the summary of one that the change removed.
    async fn changed(&self, id: SessionId, last: Option<Summary>) -> Result<Response> {
        self.services.registry.flush().await;
        Ok(self.session(match last {
            Some(summary) => summary,
            None => summaries::describe(&self.services, id, Facts::Pushed).await?,
        }))
    }

    fn session(&self, summary: Summary) -> Response {
        Response::Session { session: Box::new(summary), warnings: summaries::warnings(&self.services) }
    }
}
