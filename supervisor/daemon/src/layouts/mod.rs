//! Keeping tmux's servers: one client at a time may change one, and between those changes they follow the sessions.

pub mod import;
mod settle;

use std::collections::{BTreeMap, BTreeSet};
use std::process::Stdio;
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::join_all;
use persist_model::layout::{self, Contents, Focus, Server};
use persist_model::supervisor::{Prune, Request, Response};
use persist_model::{EventKind, FaultKind, Result, SessionId, Size, Timestamp, holder};
use persist_system::daemon;
use persist_wire::Connection;
use tokio::sync::{Mutex, watch};
use tokio::task::spawn_local;
use tokio::time::timeout;

use self::settle::{PaneFacts, Programs};
use crate::registry::{Entry, START_TIMEOUT};
use crate::services::Services;
use crate::session::Command;
use crate::sessions::Sessions;
use crate::summaries;
use crate::trace::OrDebug;

/// A client that has been suspended must not keep the others out for ever. It may be waiting for a pane to start.
const LEASE: Duration = START_TIMEOUT.saturating_add(Duration::from_secs(10));
const RESIZE_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Layouts {
    services: Rc<Services>,
    sessions: Rc<Sessions>,
    state: Mutex<State>,
    version: watch::Sender<u64>,
}

#[derive(Default)]
struct State {
    servers: Vec<Server>,
    /// The sessions of panes that have exited. Their output can be read until the next call of tmux.
    spent: BTreeSet<SessionId>,
    /// The panes' programs, as they were at the last look.
    programs: Programs,
    /// The servers have been brought into line with those, and not changed since.
    is_settled: bool,
    /// What each holder was last asked for, and in which run, so that it is asked once.
    sizes: BTreeMap<SessionId, (u32, Size)>,
}

impl Layouts {
    pub async fn start(services: Rc<Services>, sessions: Rc<Sessions>) -> Rc<Self> {
        // Versions are not stored, so those of the last supervisor must not come again.
        let version = watch::Sender::new(Timestamp::now().0 << 16);
        let layouts = Rc::new(Self { services, sessions, state: Mutex::default(), version });
        let Services { paths, registry, .. } = &*layouts.services;
        if registry.load_fault().is_none()
            && let Err(fault) =
                layouts.reload_after(import::from_files(&layouts.services, &paths.state())).await
        {
            tracing::error!("cannot load tmux's windows: {fault}");
        }
        spawn_local(layouts.clone().follow_sessions());
        layouts
    }

    /// For work that adds servers to the store by itself.
    pub async fn reload_after<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut state = self.state.lock().await;
        let outcome = work.await;
        let store = self.services.registry.store();
        state.is_settled = false;
        (state.servers, state.spent) = (store.servers().await?, store.spent_panes().await?);
        outcome
    }

    async fn follow_sessions(self: Rc<Self>) {
        let mut changes = self.services.registry.changes();
        loop {
            self.settle(&mut *self.state.lock().await).await;
            changes.changed().await.expect("the registry has the sender");
        }
    }

    pub async fn changed_from(&self, seen: Option<u64>) {
        self.version
            .subscribe()
            .wait_for(|version| Some(*version) != seen)
            .await
            .expect("we have the sender");
    }

    pub async fn read(&self) -> Response {
        let mut state = self.state.lock().await;
        self.settle(&mut state).await;
        self.describe(state.servers.clone())
    }

    fn describe(&self, servers: Vec<Server>) -> Response {
        let entries =
            servers.iter().flat_map(Server::persist_sessions).flat_map(|id| self.services.registry.get(id));
        let sessions = entries.map(|entry| summaries::as_pushed(&self.services, entry)).collect();
        Response::Layouts(layout::Layouts { servers, sessions, version: *self.version.borrow() })
    }

    /// Sends the first of `sockets` that has a server, and lets nothing else change any server until the client has
    /// saved or hung up. Returns the answer to a save.
    pub async fn lend(
        &self,
        connection: &mut Connection,
        sockets: &[String],
        focus: Option<Focus>,
    ) -> Option<Response> {
        if let Some(fault) = self.services.registry.load_fault() {
            return Some(Response::Fault { fault });
        }
        let mut state = self.state.lock().await;
        self.settle(&mut state).await;
        self.prune_spent(&mut state).await;
        let found =
            sockets.iter().find_map(|socket| state.servers.iter().find(|server| server.socket == *socket));
        let excerpt = found.zip(focus).and_then(|(server, focus)| server.excerpt(&focus));
        let is_excerpt = excerpt.is_some();
        let lent = self.describe(excerpt.or_else(|| found.cloned()).into_iter().collect());
        let exchange = async {
            connection.send(&lent).await?;
            connection.receive_or_unknown().await
        };
        let Ok(Request::SaveLayout { server, contents }) = timeout(LEASE, exchange).await.ok()? else {
            return None;
        };
        if is_excerpt {
            return Some(Response::Fault { fault: FaultKind::Invalid.because("an excerpt cannot be saved") });
        }
        if let Err(fault) = check(&server) {
            return Some(Response::Fault { fault });
        }
        let replaced = state.servers.extract_if(.., |old| old.socket == server.socket).next();
        self.store(replaced.as_ref(), &server, contents);
        state.servers.push(*server);
        state.is_settled = false;
        self.settle(&mut state).await;
        drop(state);
        self.services.registry.commit_if_changed().await.or_debug("saving tmux's windows");
        Some(Response::Done)
    }

    /// Brings the servers into line with the sessions, and the ptys into line with the servers.
    async fn settle(&self, state: &mut State) {
        if state.servers.is_empty() {
            return;
        }
        let registry = &self.services.registry;
        let wanted: BTreeSet<SessionId> = state.servers.iter().flat_map(Server::persist_sessions).collect();
        let programs = registry.select(|entry| {
            wanted.contains(&entry.record.id).then(|| (entry.record.id, PaneFacts::of(entry)))
        });
        let programs: Programs = programs.into_iter().collect();
        if state.is_settled && programs == state.programs && !state.servers.iter().any(settle::has_processes)
        {
            return;
        }
        state.is_settled = true;
        for server in &mut state.servers {
            let before = server.clone();
            for id in settle::settle(server, &programs) {
                state.spent.insert(id);
                registry.change_store(|changes| changes.spent_pane(id, true));
            }
            if *server != before || server.is_finished() {
                state.is_settled = false;
                self.store(Some(&before), server, Contents::new());
            }
            if server.pending.len() > before.pending.len() {
                self.run_hooks(&before);
            }
        }
        state.servers.retain(|server| !server.is_finished());
        if programs != state.programs {
            state.programs = programs;
            self.version.send_modify(|version| *version += 1);
        }
        drop(registry.commit_if_changed());
        self.resize(state).await;
    }

    /// Notes a change for the store, the event log and those who wait.
    fn store(&self, before: Option<&Server>, server: &Server, contents: Contents) {
        let registry = &self.services.registry;
        registry.change_store(|changes| changes.server(before, server, contents));
        for (window, session) in settle::changed_windows(before, server) {
            registry.log_for(session, EventKind::Layout { window: format!("@{window}") });
        }
        self.version.send_modify(|version| *version += 1);
    }

    /// A pane that somebody is looking at keeps the size of that terminal.
    async fn resize(&self, State { servers, programs, sizes, .. }: &mut State) {
        sizes.retain(|id, _| programs.get(id).is_some_and(|program| !program.is_viewed));
        let mut due = Vec::new();
        for (server, place) in
            servers.iter().flat_map(|server| server.places().into_iter().map(move |place| (server, place)))
        {
            let (id, size) = (server.panes[&place.pane].session, server.rect(place).size());
            let Some(program) =
                programs.get(&id).filter(|program| program.state.is_live() && !program.is_viewed)
            else {
                continue;
            };
            let asked = sizes.insert(id, (program.runs, size)).filter(|(runs, _)| *runs == program.runs);
            if asked.map_or(program.size, |(_, size)| size) != size {
                due.extend(
                    self.services
                        .registry
                        .get(id)
                        .ok()
                        .and_then(|entry| entry.progress.holder)
                        .zip(Some(size)),
                );
            }
        }
        let resizes = due.into_iter().map(|(holder, size)| async move {
            holder.call(&holder::Request::Resize { size }).await.or_debug("resizing a pane");
        });
        timeout(RESIZE_TIMEOUT, join_all(resizes)).await.or_debug("resizing panes");
    }

    /// Unlike a kill, this spares what a pane left running under nohup.
    async fn prune_spent(&self, state: &mut State) {
        for id in std::mem::take(&mut state.spent) {
            let rules = Prune { only: Some(id), ..Prune::default() };
            self.sessions.run(id, Command::Prune(rules)).await.or_debug("removing a pane that has exited");
            self.services.registry.change_store(|changes| changes.spent_pane(id, false));
            drop(self.services.registry.commit());
        }
    }

    /// Any call of tmux runs the hooks that are pending. This one has the environment of one of the server's panes.
    fn run_hooks(&self, server: &Server) {
        let Services { paths, registry, .. } = &*self.services;
        let Some(program) = daemon::installed().or_debug("finding persist") else { return };
        let mut command = tokio::process::Command::new(program.with_file_name("persist"));
        command
            .args(["tmux", "-N", "-S", &server.socket, "start-server"])
            .current_dir(&paths.home)
            .env_clear();
        match server.persist_sessions().find_map(|id| registry.get(id).ok()) {
            Some(Entry { record, .. }) => {
                command.envs(record.spec.launch.env.iter().map(|(name, value)| (&**name, &**value)))
            }
            None => command.envs(daemon::environment()),
        };
        command.envs(paths.environment()).env_remove("TMUX_PANE").process_group(0);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        if let Some(mut child) = command.spawn().or_debug("running tmux's hooks") {
            spawn_local(async move { child.wait().await });
        }
    }
}

/// Every later look at a server takes it for granted that its ids lead somewhere.
fn check(server: &Server) -> Result<()> {
    let has_windows = |session: &layout::Session| {
        !session.links.is_empty()
            && session.links.values().all(|link| server.windows.contains_key(&link.window))
    };
    let has_panes = |window: &layout::Window| {
        window.panes.contains(&window.active())
            && window.panes.iter().all(|pane| server.panes.contains_key(pane))
    };
    let is_whole = server.sessions.values().all(has_windows)
        && server.windows.values().all(has_panes)
        && server.clients.iter().all(|client| server.sessions.contains_key(&client.session));
    if is_whole {
        Ok(())
    } else {
        Err(FaultKind::Invalid.because("the layout names something that is not in it"))
    }
}
