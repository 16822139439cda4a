//! One call of `tmux`: its copy of the server, the lease under which it may change that, and running its commands.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use futures_util::future::join_all;
use persist_client::layout::{Lease, process_id};
use persist_client::{Client, os};
use persist_model::layout::{Contents, Id, Layouts, Notice, PANE_TAG, Place, ProcessId, Server};
use persist_model::supervisor::{Change, Summary};
use persist_model::{Record, Result, SessionId};
use serde::{Deserialize, Serialize};
use tokio::signal::unix::{SignalKind, signal};

use crate::commands;
use crate::console::Output;
use crate::control::Control;
use crate::errors::{refusal, unless_gone};
use crate::options::Settings;
use crate::syntax::Command;
use crate::target::{Finder, Kind};

/// How deep files and commands may run each other.
const MAX_DEPTH: usize = 50;

/// What a command gets from the ones that led to it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Context {
    /// The default target, if a hook or an earlier command has chosen one.
    pub current: Option<Place>,
    /// The pane that the call came from.
    pub own_pane: Option<Id>,
    /// For formats, such as `hook_pane`.
    pub variables: BTreeMap<String, String>,
    /// What a hook does sets off no other.
    pub in_hook: bool,
    /// tmux would show the output and the errors only on its own screen.
    pub is_silent: bool,
    pub depth: usize,
}

/// The persist session behind a pane.
pub struct Program {
    pub summary: Summary,
    /// Its holder has been asked under this lease.
    pub is_fresh: bool,
    pub screen: Option<String>,
}

impl From<Summary> for Program {
    fn from(summary: Summary) -> Self {
        Self { summary, is_fresh: false, screen: None }
    }
}

pub struct Call<'a> {
    pub client: &'a Client,
    pub output: &'a dyn Output,
    pub process: ProcessId,
    pub server: Server,
    pub programs: BTreeMap<SessionId, Program>,
    pub context: Context,
    /// The bytes of the buffers that are not saved yet.
    pub contents: Contents,
    /// Hooks that are due when the commands have run.
    pub notices: Vec<Notice>,
    /// The target of the command that is running, for its hook.
    pub acted_on: Option<Place>,
    pub control: Option<Control>,
    pub status: u8,
    lease: Option<Lease>,
    /// The server as it was leased, and as it was after the last command.
    leased: Rc<Server>,
    noted: Rc<Server>,
    /// Printed once the lease is given up, since the reader may be slow, and may act on it at once.
    printed: Vec<Result<Vec<u8>, String>>,
    /// The sessions of the panes that commands have removed. The caller's own goes last, as it ends this process.
    doomed: Vec<Summary>,
    own_doom: Option<Summary>,
}

impl<'a> Call<'a> {
    pub fn new(client: &'a Client, output: &'a dyn Output, socket: String) -> Self {
        Self {
            client,
            output,
            process: process_id(std::process::id()).unwrap_or_default(),
            server: Server { socket, ..Server::default() },
            programs: BTreeMap::new(),
            context: Context::default(),
            contents: Contents::new(),
            notices: Vec::new(),
            acted_on: None,
            control: None,
            status: 0,
            lease: None,
            leased: Rc::default(),
            noted: Rc::default(),
            printed: Vec::new(),
            doomed: Vec::new(),
            own_doom: None,
        }
    }

    /// Takes the lease, and the first of `sockets` that has a server. Returns whether one has.
    pub async fn lease_any(&mut self, sockets: Vec<String>) -> Result<bool> {
        Ok(self.hold(self.client.lease_layout(sockets, None).await?))
    }

    /// Returns whether a server came with the lease.
    pub fn hold(&mut self, (Layouts { mut servers, sessions, .. }, lease): (Layouts, Lease)) -> bool {
        self.lease = Some(lease);
        let Some(server) = servers.pop() else { return false };
        self.take(server, sessions);
        self.leased = Rc::new(self.server.clone());
        self.noted = Rc::clone(&self.leased);
        if !self.server.pending.is_empty() {
            self.notices.append(&mut self.server.pending);
            Rc::make_mut(&mut self.noted).pending.clear();
        }
        true
    }

    fn take(&mut self, server: Server, sessions: Vec<Summary>) {
        self.server = server;
        self.programs = sessions.into_iter().map(|summary| (summary.record.id, summary.into())).collect();
    }

    /// Before this, and after `release`, the server may be read, but a change to it is lost.
    pub async fn acquire(&mut self) -> Result<()> {
        if self.lease.is_none() && !self.lease_any(vec![self.server.socket.clone()]).await? {
            self.lease = None;
            return Err(self.no_server());
        }
        Ok(())
    }

    pub fn no_server(&self) -> persist_model::Fault {
        refusal(format!("no server running on {}", self.server.socket))
    }

    /// Saves the server and lets the next call in, as is needed before waiting for any program: it may call `tmux`.
    pub async fn release(&mut self) -> Result<()> {
        if self.server.sessions.is_empty() && self.server.id != 0 {
            self.server.starter.get_or_insert(self.process);
        }
        self.save().await
    }

    async fn save(&mut self) -> Result<()> {
        self.note_changes();
        let saved = match self.lease.take().filter(|_| self.server != *self.leased) {
            Some(lease) => self.save_changes(lease).await,
            None => Ok(()),
        };
        let own = os::own_session();
        self.own_doom = self
            .doomed
            .extract_if(.., |doomed| Some(doomed.record.id) == own)
            .last()
            .or(self.own_doom.take());
        let (client, doomed) = (self.client, std::mem::take(&mut self.doomed));
        let killed =
            join_all(doomed.iter().filter(|_| saved.is_ok()).map(|doomed| end(client, &doomed.record))).await;
        for printed in self.printed.drain(..) {
            match printed {
                Ok(bytes) => self.output.print(&bytes),
                Err(message) => self.output.complain(&message),
            }
        }
        saved.and(killed.into_iter().try_for_each(unless_gone))
    }

    async fn save_changes(&mut self, lease: Lease) -> Result<()> {
        lease.save(self.server.clone(), std::mem::take(&mut self.contents)).await?;
        self.move_terminals(&self.leased).await;
        // A label that the user has set stays until tmux is told a new name.
        let labels = |server: &Server| -> BTreeMap<_, _> {
            let own = server.places().into_iter().rev().filter(|place| !server.panes[&place.pane].adopted);
            own.map(|place| (server.panes[&place.pane].session, label(server, place))).collect()
        };
        let before = labels(&self.leased);
        for (id, label) in labels(&self.server) {
            let record = &self.programs[&id].summary.record;
            if before.get(&id).or(record.spec.label.as_ref()) != Some(&label) {
                // A label is not worth failing for.
                _ = self.client.set(record, Change { label: Some(label), ..Change::default() }).await;
            }
        }
        Ok(())
    }

    /// Runs the hooks that are due, and saves for the last time.
    pub async fn finish(&mut self) -> Result<()> {
        self.note_changes();
        self.run_due_hooks().await;
        if self.server.starter == Some(self.process) && self.acquire().await.is_ok() {
            self.server.starter = None;
        }
        self.save().await
    }

    pub async fn exit(self) -> Result<u8> {
        if let Some(Summary { record, .. }) = &self.own_doom {
            // The hang-up reaches this process too, which has yet to forget the session.
            let _handled = signal(SignalKind::hangup());
            unless_gone(end(self.client, record).await)?;
        }
        Ok(self.status)
    }

    /// Reads the server without the lease, once its version is not `seen`. Returns the version, unless it has gone.
    pub async fn look(&mut self, seen: Option<u64>) -> Result<Option<u64>> {
        let layouts = self.client.layouts(seen).await?;
        Ok(self.take_from(layouts))
    }

    pub fn take_from(&mut self, Layouts { servers, sessions, version }: Layouts) -> Option<u64> {
        let server = servers.into_iter().find(|server| server.id == self.server.id)?;
        self.take(server, sessions);
        Some(version)
    }

    /// Waits without the lease until `holds` is true of the server, or that has gone.
    pub async fn wait_until(&mut self, holds: impl Fn(&Server) -> bool) -> Result<()> {
        self.release().await?;
        let mut seen = self.look(None).await?;
        while seen.is_some() && !holds(&self.server) {
            seen = self.look(seen).await?;
        }
        Ok(())
    }

    /// Works out what follows from the changes that have been made since the last time.
    fn note_changes(&mut self) {
        if self.lease.is_none() || self.server == *self.noted {
            return;
        }
        share_windows_in_groups(&mut self.server, &self.noted);
        self.server.drop_empty();
        self.fit_windows();
        // A pane that leaves its window loses the mark.
        let (now, were) = (&self.server.windows, &self.noted.windows);
        self.server.marked_pane.take_if(|pane| {
            now.iter().any(|(id, window)| {
                window.panes.contains(pane) && were.get(id).is_none_or(|was| !was.panes.contains(pane))
            })
        });
        if !self.context.in_hook {
            let notices = self.server.notices_since(&self.noted);
            self.notices.extend(notices.into_iter().filter(|notice| self.server.has_hook(&notice.hook)));
        }
        let kept: BTreeSet<SessionId> = self.server.persist_sessions().collect();
        let removed = self.noted.persist_sessions().filter(|id| !kept.contains(id));
        self.doomed.extend(removed.filter_map(|id| Some(self.programs.remove(&id)?.summary)));
        self.noted = Rc::new(self.server.clone());
    }

    /// A command that fails ends its line.
    pub async fn run_line(&mut self, commands: Vec<Command>) {
        for command in commands {
            let guard = self.begin_block();
            let outcome = Box::pin(self.run_command(&command)).await;
            self.end_block(guard, &outcome);
            let hook =
                if outcome.is_ok() { format!("after-{}", command.name) } else { "command-error".to_owned() };
            if !self.context.in_hook && self.server.has_hook(&hook) {
                Box::pin(self.run_command_hook(&hook, &command)).await;
            }
            if outcome.is_err() {
                break;
            }
        }
    }

    /// For commands that a command or a hook has given.
    pub async fn run_nested(&mut self, lines: Vec<Vec<Command>>, context: Context) -> Result<()> {
        if context.depth >= MAX_DEPTH {
            return Err(refusal("too many nested files"));
        }
        self.note_changes();
        let (outer, acted_on) = (std::mem::replace(&mut self.context, context), self.acted_on);
        self.context.depth += 1;
        for commands in lines {
            self.run_line(commands).await;
        }
        (self.context, self.acted_on) = (outer, acted_on);
        Ok(())
    }

    async fn run_command(&mut self, command: &Command) -> Result<()> {
        // The name of a pane that was killed must be free for the next one.
        if !self.doomed.is_empty() {
            self.release().await?;
        }
        self.acquire().await?;
        self.acted_on = None;
        let outcome = commands::run(self, command).await;
        self.note_changes();
        outcome
    }

    /// In control mode, the output of each command that the client gave stands between two lines.
    pub fn begin_block(&mut self) -> Option<String> {
        let Control { commands: count, is_reading, .. } =
            self.control.as_mut().filter(|_| self.context.depth == 0)?;
        *count += 1;
        let guard = format!("{} {count} {}", persist_model::Timestamp::now().0 / 1000, u8::from(*is_reading));
        self.print(&format!("%begin {guard}"));
        Some(guard)
    }

    pub fn end_block(&mut self, guard: Option<String>, outcome: &Result<()>) {
        if let Err(fault) = outcome {
            self.complain(&fault.message);
        }
        if let Some(guard) = guard {
            self.print(&format!("%{} {guard}", if outcome.is_ok() { "end" } else { "error" }));
        }
    }

    pub fn print(&mut self, line: &str) {
        self.print_bytes([line.as_bytes(), b"\n"].concat());
    }

    pub fn print_bytes(&mut self, bytes: Vec<u8>) {
        if self.context.is_silent {
            return;
        }
        match self.printed.last_mut() {
            Some(Ok(earlier)) => earlier.extend(bytes),
            _ => self.printed.push(Ok(bytes)),
        }
    }

    pub fn complain(&mut self, message: &str) {
        if self.context.is_silent {
            return;
        }
        self.status = 1;
        if self.control.is_some() { self.print(message) } else { self.printed.push(Err(message.to_owned())) }
    }

    /// The record of a pane or popup that a terminal shows, even if it is about to be killed.
    pub fn viewed_record(&self, id: SessionId) -> Option<&Record> {
        let summary = self
            .programs
            .get(&id)
            .map(|program| &program.summary)
            .or(self.doomed.iter().find(|doomed| doomed.record.id == id))?;
        summary.live.as_ref().filter(|live| !live.clients.is_empty()).map(|_| &summary.record)
    }

    pub fn summary(&self, place: Place) -> &Summary {
        &self.programs[&self.server.panes[&place.pane].session].summary
    }

    pub fn record(&self, place: Place) -> &Record {
        &self.summary(place).record
    }

    pub fn is_dead(&self, place: Place) -> bool {
        !self.record(place).status.state.is_live()
    }

    pub fn settings(&self, place: impl Into<Option<Place>>) -> Settings<'_> {
        Settings(&self.server, place.into())
    }

    /// Where a pane is now, or else what is left of the window or the session that it was in.
    pub fn relocate(&self, was: Place) -> Option<Place> {
        let server = &self.server;
        let rank = |place: &Place| (place.session != was.session, place.index != was.index);
        let nearest =
            |wanted: &dyn Fn(&Place) -> bool| server.places().into_iter().filter(wanted).min_by_key(rank);
        nearest(&|place| place.pane == was.pane)
            .or_else(|| {
                nearest(&|place| place.window == was.window)
                    .map(|place| server.in_window(place.session, place.index))
            })
            .or_else(|| server.sessions.contains_key(&was.session).then(|| server.in_session(was.session)))
    }

    pub fn place_of(&self, pane: Id) -> Option<Place> {
        self.server.places().into_iter().find(|place| place.pane == pane)
    }

    pub fn own_pane(&self) -> Option<Place> {
        self.place_of(self.context.own_pane?)
    }

    pub fn marked(&self) -> Option<Place> {
        self.place_of(self.server.marked_pane?)
    }

    /// With no target a command takes what was just selected, the caller's own, or the latest session's.
    pub fn finder(&self) -> Result<Finder<'_>> {
        let current = (self.context.current.and_then(|place| self.relocate(place)))
            .or_else(|| self.own_client().map(|client| self.server.in_session(client.session)))
            .or_else(|| self.own_pane())
            .or_else(|| self.server.latest_session().map(|session| self.server.in_session(session)));
        Ok(Finder { call: self, current: current.ok_or_else(|| refusal("no current target"))? })
    }

    pub fn target(&mut self, command: &Command, kind: Kind) -> Result<Place> {
        let place = self.finder()?.find(command.value('t').unwrap_or_default(), kind)?;
        Ok(*self.acted_on.insert(place))
    }

    /// What `-s` names.
    pub fn source(&self, command: &Command, kind: Kind) -> Result<Place> {
        self.finder()?.find(command.value('s').unwrap_or_default(), kind)
    }

    /// The same, for the commands that take the marked pane by default.
    pub fn source_or_marked(&self, command: &Command, kind: Kind) -> Result<Place> {
        self.marked().filter(|_| !command.has('s')).map_or_else(|| self.source(command, kind), Ok)
    }

    /// For the commands that go on when their target is not there.
    pub fn nearest_target(&mut self, command: &Command) -> Option<Place> {
        self.acted_on = self.finder().ok()?.find_nearest(command.value('t').unwrap_or_default());
        self.acted_on
    }

    /// Makes a window its session's active one, and its active pane the default target.
    pub fn select_window(&mut self, place: Place) {
        self.server.session_mut(place).select(place.index);
        self.context.current = Some(self.server.in_session(place.session));
    }

    /// Makes a pane its window's active one, and the default target.
    pub fn select_pane(&mut self, place: Place) {
        self.server.window_mut(place).select(place.pane);
        self.context.current = Some(place);
    }
}

/// A session that was there before it became a pane keeps its history.
async fn end(client: &Client, record: &Record) -> Result<()> {
    if record.spec.tags.contains_key(PANE_TAG) {
        client.hang_up(record).await
    } else {
        client.stop(record).await.map(drop)
    }
}

/// For a pane's persist session: whatever names tmux was given for it.
pub fn label(server: &Server, place: Place) -> String {
    let title = server.panes.get(&place.pane).and_then(|pane| Some(&pane.title.as_ref()?.text));
    let names =
        [Some(&server.sessions[&place.session].name), server.windows[&place.window].name.as_ref(), title];
    let given = names.into_iter().flatten().filter(|name| !name.is_empty());
    given.map(String::as_str).collect::<Vec<_>>().join(": ")
}

/// Gives the sessions of a group the windows of the one that has changed. Each keeps its own active window.
fn share_windows_in_groups(server: &mut Server, before: &Server) {
    let windows = |server: &Server, id: &Id| -> Option<Vec<_>> {
        Some(server.sessions.get(id)?.links.iter().map(|(&index, link)| (index, link.window)).collect())
    };
    let has_changed = |id: &Id| windows(before, id).is_some_and(|were| Some(were) != windows(server, id));
    let changed = server.sessions.iter().filter(|(id, session)| session.group.is_some() && has_changed(id));
    for leader in changed.map(|(_, session)| session.clone()).collect::<Vec<_>>() {
        for session in server.sessions.values_mut().filter(|session| session.group == leader.group) {
            let own = std::mem::replace(&mut session.links, leader.links.clone());
            for link in session.links.values_mut() {
                link.selected =
                    own.values().find(|old| old.window == link.window).map_or(0, |old| old.selected);
            }
            session.select(session.active());
        }
    }
}
