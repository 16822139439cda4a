//! The tree that a tmux server would hold: sessions of windows of panes. No I/O.

use std::collections::BTreeMap;

use persist_model::supervisor::Summary;
use persist_model::{Record, Size, Timestamp};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

/// The number in `$1`, `@1` or `%1`.
pub type Id = u32;
pub type Options = BTreeMap<String, String>;
/// `None` keeps a variable out of new panes.
pub type Environment = BTreeMap<String, Option<String>>;

/// What is serialized is the server's own. The tree is stored with the panes' persist sessions.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Server {
    pub pid: u32,
    pub started: Timestamp,
    pub next: Counters,
    pub server_options: Options,
    pub session_options: Options,
    pub window_options: Options,
    pub environment: Environment,
    /// Oldest first.
    pub buffers: Vec<Buffer>,
    #[serde(skip)]
    pub sessions: BTreeMap<Id, Session>,
    #[serde(skip)]
    pub windows: BTreeMap<Id, Window>,
    #[serde(skip)]
    pub panes: BTreeMap<Id, Pane>,
    /// The persist session behind each pane.
    #[serde(skip)]
    pub summaries: BTreeMap<Id, Summary>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Counters {
    pub session: Id,
    pub window: Id,
    pub pane: Id,
    pub buffer: Id,
}

#[derive(Serialize, Deserialize)]
pub struct Buffer {
    pub name: String,
    /// It was given no name, so it is the default for a paste, and newer ones push it out.
    pub automatic: bool,
    pub bytes: ByteBuf,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    pub name: String,
    pub created: Timestamp,
    /// When it was last made or attached. A command with no target takes the latest.
    pub used: Timestamp,
    pub directory: String,
    /// Of new windows.
    pub size: Size,
    /// By index.
    pub windows: BTreeMap<u32, Id>,
    pub focus: Focus,
    pub options: Options,
    pub environment: Environment,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Window {
    /// Without one it is called after its active pane's program.
    pub name: Option<String>,
    pub panes: Vec<Id>,
    pub focus: Focus,
    pub options: Options,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Pane {
    /// As tmux was given it.
    pub command: Vec<String>,
    pub title: Option<String>,
    /// The program's own title when `title` was set. Any other is newer, and wins.
    pub covered_title: Option<String>,
    /// The run whose end `remain-on-exit` has excused, whatever becomes of that option.
    pub remains_after: Option<u32>,
    pub options: Options,
}

/// The windows or panes that have been selected, the active one last.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Focus(Vec<Id>);

impl Focus {
    pub fn on(id: Id) -> Self {
        Self(vec![id])
    }

    pub fn active(&self) -> Id {
        self.0.last().copied().unwrap_or_default()
    }

    pub fn previous(&self) -> Option<Id> {
        self.0.iter().rev().nth(1).copied()
    }

    pub fn select(&mut self, id: Id) {
        self.0.retain(|&other| other != id);
        self.0.push(id);
    }

    /// Forgets what is gone. If that is everything, the first of `successors` that is left becomes active.
    fn drop_dangling(&mut self, exists: impl Fn(&Id) -> bool, mut successors: impl Iterator<Item = Id>) {
        self.0.retain(&exists);
        if self.0.is_empty() {
            self.0.extend(successors.find(&exists));
        }
    }
}

/// A pane, with the window and session that it is in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PanePath {
    pub session: Id,
    pub window: Id,
    pub pane: Id,
}

impl Server {
    /// Every pane, in the order of a listing.
    pub fn places(&self) -> Vec<PanePath> {
        let mut sessions: Vec<_> = self.sessions.iter().collect();
        sessions.sort_by_key(|(_, session)| &session.name);
        let windows = sessions
            .into_iter()
            .flat_map(|(&id, session)| session.windows.values().map(move |&window| (id, window)));
        let panes = |(session, window)| {
            self.windows[&window].panes.iter().map(move |&pane| PanePath { session, window, pane })
        };
        windows.flat_map(panes).collect()
    }

    pub fn places_where(&self, wanted: impl Fn(&PanePath) -> bool) -> Vec<PanePath> {
        self.places().into_iter().filter(wanted).collect()
    }

    pub fn place_of(&self, pane: Id) -> Option<PanePath> {
        self.places().into_iter().find(|place| place.pane == pane)
    }

    /// The active pane of a window.
    pub fn in_window(&self, session: Id, window: Id) -> PanePath {
        PanePath { session, window, pane: self.windows[&window].focus.active() }
    }

    /// The active pane of a session's active window.
    pub fn in_session(&self, session: Id) -> PanePath {
        self.in_window(session, self.sessions[&session].focus.active())
    }

    pub fn session_named(&self, name: &str) -> Option<Id> {
        self.sessions.iter().find(|(_, session)| session.name == name).map(|(&id, _)| id)
    }

    pub fn session_mut(&mut self, place: PanePath) -> &mut Session {
        self.sessions.entry(place.session).or_default()
    }

    pub fn window_mut(&mut self, place: PanePath) -> &mut Window {
        self.windows.entry(place.window).or_default()
    }

    pub fn pane_mut(&mut self, place: PanePath) -> &mut Pane {
        self.panes.entry(place.pane).or_default()
    }

    pub fn record(&self, place: PanePath) -> &Record {
        &self.summaries[&place.pane].record
    }

    pub fn is_dead(&self, place: PanePath) -> bool {
        !self.record(place).status.state.is_live()
    }

    pub fn window_index(&self, place: PanePath) -> u32 {
        let mut windows = self.sessions[&place.session].windows.iter();
        windows.find(|(_, window)| **window == place.window).map_or(0, |(&index, _)| index)
    }

    /// Where the pane is in its window, from 0.
    pub fn position(&self, place: PanePath) -> usize {
        self.windows[&place.window].panes.iter().position(|&pane| pane == place.pane).unwrap_or_default()
    }

    pub fn program(&self, place: PanePath) -> String {
        let record = self.record(place);
        record.status.foreground.clone().unwrap_or_else(|| record.spec.launch.program())
    }

    pub fn window_name(&self, place: PanePath) -> String {
        let automatic = || self.program(self.in_window(place.session, place.window));
        self.windows[&place.window].name.clone().unwrap_or_else(automatic)
    }

    /// For the pane's persist session: whatever names tmux was given for it.
    pub fn label(&self, place: PanePath) -> String {
        let names = [
            Some(&self.sessions[&place.session].name),
            self.windows[&place.window].name.as_ref(),
            self.panes[&place.pane].title.as_ref(),
        ];
        let given = names.into_iter().flatten().filter(|name| !name.is_empty());
        given.map(String::as_str).collect::<Vec<_>>().join(": ")
    }

    /// Takes panes out of the tree, and returns their persist sessions.
    pub fn remove(&mut self, places: &[PanePath]) -> Vec<Record> {
        self.panes.retain(|&id, _| places.iter().all(|place| place.pane != id));
        self.drop_dangling();
        places.iter().filter_map(|place| Some(self.summaries.remove(&place.pane)?.record)).collect()
    }

    /// Drops every mention of a pane that is gone, and the windows and sessions that this leaves empty.
    pub fn drop_dangling(&mut self) {
        for Window { panes, focus, .. } in self.windows.values_mut() {
            let exists = |pane: &Id| self.panes.contains_key(pane);
            let (before, after) = around(panes, focus.active());
            focus.drop_dangling(exists, before.iter().rev().chain(after).copied());
            panes.retain(exists);
        }
        self.windows.retain(|_, window| !window.panes.is_empty());
        let mut shortened = Vec::new();
        for (&id, Session { windows, focus, .. }) in &mut self.sessions {
            let exists = |window: &Id| self.windows.contains_key(window);
            let order: Vec<Id> = windows.values().copied().collect();
            let (before, after) = around(&order, focus.active());
            focus.drop_dangling(exists, after.iter().chain(before).rev().copied());
            windows.retain(|_, window| exists(window));
            shortened.extend((!windows.is_empty() && windows.len() < order.len()).then_some(id));
        }
        self.sessions.retain(|_, session| !session.windows.is_empty());
        shortened.into_iter().for_each(|session| self.renumber(self.in_session(session)));
    }

    fn renumber(&mut self, place: PanePath) {
        if self.is_on("renumber-windows", Some(place)) {
            let first = self.count("base-index", Some(place));
            let windows = &mut self.session_mut(place).windows;
            *windows = (first..).zip(windows.values().copied()).collect();
        }
    }
}

fn around(order: &[Id], id: Id) -> (&[Id], &[Id]) {
    order.split_at(order.iter().position(|&other| other == id).unwrap_or_default())
}
