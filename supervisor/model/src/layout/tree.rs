//! Finding the way around a server, and taking things out of it.

use super::{Cell, Id, Link, Options, Pane, Rect, Server, Session, Window};
use crate::SessionId;

/// A pane, with the window, the link and the session through which it is reached.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Place {
    pub session: Id,
    pub index: u32,
    pub window: Id,
    pub pane: Id,
}

impl Session {
    /// The indexes of the windows that have been selected, the active one first.
    pub fn recent(&self) -> Vec<u32> {
        let mut selected: Vec<_> = self.links.iter().filter(|(_, link)| link.selected > 0).collect();
        selected.sort_by_key(|(_, link)| std::cmp::Reverse(link.selected));
        selected.into_iter().map(|(&index, _)| index).collect()
    }

    /// The index of the active window.
    pub fn active(&self) -> u32 {
        self.recent().first().or(self.links.keys().next()).copied().unwrap_or_default()
    }

    pub fn select(&mut self, index: u32) {
        if self.recent().first() != Some(&index) {
            let newest = self.links.values().map(|link| link.selected).max().unwrap_or_default();
            self.links.entry(index).and_modify(|link| link.selected = newest + 1);
        }
    }

    /// If no window that is left was ever selected, the one before takes over.
    pub fn unlink(&mut self, index: u32) -> Option<Link> {
        let link = self.links.remove(&index);
        let before = self.links.range(..index).next_back().or(self.links.last_key_value());
        if let Some((&heir, _)) = before.filter(|_| self.recent().is_empty()) {
            self.select(heir);
        }
        link
    }
}

impl Window {
    pub fn new(layout: Cell) -> Self {
        let panes: Vec<Id> = layout.rects().into_iter().map(|(pane, _)| pane).collect();
        Self { selected: panes[..1].to_vec(), panes, layout, ..Self::default() }
    }

    pub fn active(&self) -> Id {
        self.selected.last().copied().unwrap_or_default()
    }

    pub fn select(&mut self, pane: Id) {
        self.selected.retain(|&other| other != pane);
        self.selected.push(pane);
    }

    /// Where the pane is among the window's, from 0.
    pub fn position(&self, pane: Id) -> usize {
        self.panes.iter().position(|&other| other == pane).unwrap_or_default()
    }

    pub fn remove(&mut self, pane: Id) {
        if !self.panes.contains(&pane) {
            return;
        }
        let at = self.position(pane);
        self.panes.remove(at);
        self.selected.retain(|&other| other != pane);
        if self.selected.is_empty() {
            self.selected.extend(self.panes.get(at.saturating_sub(1)));
        }
        self.layout.remove(pane);
        self.zoomed = false;
    }

    /// The layout as it is seen, which differs while a pane is zoomed.
    pub fn visible_layout(&self) -> Cell {
        let zoomed = Cell { content: super::Content::Pane(self.active()), ..self.layout };
        if self.zoomed { zoomed } else { self.layout.clone() }
    }
}

/// The text of an option in the first of `tables` that has it.
fn first<'a>(name: &str, tables: impl IntoIterator<Item = &'a Options>) -> Option<&'a str> {
    tables.into_iter().find_map(|table| table.get(name))?.text()
}

impl Server {
    pub fn session_mut(&mut self, place: Place) -> &mut Session {
        self.sessions.get_mut(&place.session).expect("a place is in its server")
    }

    pub fn window_mut(&mut self, place: Place) -> &mut Window {
        self.windows.get_mut(&place.window).expect("a place is in its server")
    }

    pub fn pane_mut(&mut self, place: Place) -> &mut Pane {
        self.panes.get_mut(&place.pane).expect("a place is in its server")
    }

    /// By name, as they are listed.
    pub fn session_ids(&self) -> Vec<Id> {
        let mut ids: Vec<Id> = self.sessions.keys().copied().collect();
        ids.sort_by_key(|id| &self.sessions[id].name);
        ids
    }

    /// Every pane, in the order of a listing. Those of a window come once for each of its links.
    pub fn places(&self) -> Vec<Place> {
        let windows = self.session_ids().into_iter().flat_map(|session| self.windows_of(session));
        windows.flat_map(|window| self.panes_of(window)).collect()
    }

    /// The active pane of each of a session's windows.
    pub fn windows_of(&self, session: Id) -> Vec<Place> {
        self.sessions[&session].links.keys().map(|&index| self.in_window(session, index)).collect()
    }

    /// The panes of the window at `place`.
    pub fn panes_of(&self, place: Place) -> Vec<Place> {
        self.windows[&place.window].panes.iter().map(|&pane| Place { pane, ..place }).collect()
    }

    /// The active pane of a window.
    pub fn in_window(&self, session: Id, index: u32) -> Place {
        let window = self.sessions[&session].links[&index].window;
        Place { session, index, window, pane: self.windows[&window].active() }
    }

    /// The active pane of a session's active window.
    pub fn in_session(&self, session: Id) -> Place {
        self.in_window(session, self.sessions[&session].active())
    }

    /// The persist session that a terminal attached to `session` shows.
    pub fn shown(&self, session: Id) -> Option<SessionId> {
        Some(
            self.sessions
                .get(&session)?
                .popup
                .unwrap_or_else(|| self.panes[&self.in_session(session).pane].session),
        )
    }

    /// The persist sessions behind the panes and popups.
    pub fn persist_sessions(&self) -> impl Iterator<Item = SessionId> {
        let popups = self.sessions.values().filter_map(|session| session.popup);
        self.panes.values().map(|pane| pane.session).chain(popups)
    }

    /// What has been set for a session, or else for all of them.
    pub fn session_option(&self, session: Id, name: &str) -> Option<&str> {
        first(name, [&self.sessions[&session].options, &self.session_options])
    }

    /// What has been set for a pane, or else for its window, or else for all of them.
    pub fn pane_option(&self, place: Place, name: &str) -> Option<&str> {
        first(
            name,
            [&self.panes[&place.pane].options, &self.windows[&place.window].options, &self.window_options],
        )
    }

    /// A pane's room, less the line that `pane-border-status` takes at the window's edge.
    pub fn rect(&self, place: Place) -> Rect {
        let window = &self.windows[&place.window];
        let rects = [window.visible_layout().rects(), window.layout.rects()].concat();
        let rect = rects.into_iter().find(|(pane, _)| *pane == place.pane).unwrap_or_default().1;
        let height = rect.height.saturating_sub(1).max(1);
        match self.pane_option(place, "pane-border-status") {
            Some("top") if rect.top == 0 => Rect { top: 1, height, ..rect },
            Some("bottom") if rect.top + rect.height == window.layout.height => Rect { height, ..rect },
            _ => rect,
        }
    }

    /// The colour that a program has given this pane alone, by tmux's name for it.
    pub fn colour(&self, pane: Id) -> Option<&str> {
        let options = &self.panes[&pane].options;
        let styles = ["pane-border-style", "pane-active-border-style", "window-style"];
        let parts = styles
            .into_iter()
            .filter_map(|name| first(name, [options]))
            .flat_map(|style| style.split([',', ' ']));
        let mut colours = parts.filter_map(|part| part.strip_prefix("fg=").or(part.strip_prefix("bg=")));
        colours.find(|colour| *colour != "default" && !colour.contains('{'))
    }

    pub fn remove_pane(&mut self, pane: Id) {
        self.panes.remove(&pane);
        self.windows.values_mut().for_each(|window| window.remove(pane));
        self.drop_empty();
    }

    /// Drops the windows that have no pane or no link, the sessions that have no window, and what depends on those.
    pub fn drop_empty(&mut self) {
        self.windows.retain(|_, window| !window.panes.is_empty());
        for id in self.sessions.keys().copied().collect::<Vec<_>>() {
            let session = self.sessions.entry(id).or_default();
            let gone = session.links.iter().filter(|(_, link)| !self.windows.contains_key(&link.window));
            let gone: Vec<u32> = gone.map(|(&index, _)| index).collect();
            gone.iter().for_each(|&index| _ = session.unlink(index));
            if !gone.is_empty() {
                self.renumber_if_wanted(id);
            }
        }
        let mut empty: Vec<_> = self.sessions.extract_if(.., |_, session| session.links.is_empty()).collect();
        let links = || self.sessions.values().flat_map(|session| session.links.values());
        self.windows.retain(|id, _| links().any(|link| link.window == *id));
        self.panes.retain(|id, _| self.windows.values().any(|window| window.panes.contains(id)));
        self.marked_pane.take_if(|pane| !self.panes.contains_key(pane));
        while let Some((id, session)) = empty.pop() {
            let moves_on = first("detach-on-destroy", [&session.options, &self.session_options])
                .is_some_and(|choice| choice != "on");
            match self.latest_session().filter(|_| moves_on) {
                Some(heir) => self
                    .clients
                    .iter_mut()
                    .filter(|client| client.session == id)
                    .for_each(|client| client.session = heir),
                None => self.clients.retain(|client| client.session != id),
            }
        }
    }

    /// The session that was made or attached last.
    pub fn latest_session(&self) -> Option<Id> {
        let used = |session: &Session| session.attached.unwrap_or(session.created);
        self.sessions.iter().max_by_key(|(_, session)| used(session)).map(|(&id, _)| id)
    }

    pub fn renumber_if_wanted(&mut self, session: Id) {
        if self.session_option(session, "renumber-windows") == Some("on") {
            self.renumber(session);
        }
    }

    pub fn renumber(&mut self, session: Id) {
        let base: u32 =
            self.session_option(session, "base-index").and_then(|base| base.parse().ok()).unwrap_or(0);
        let links = &mut self.sessions.entry(session).or_default().links;
        *links = (base..).zip(links.values().copied()).collect();
    }

    /// Whether a tmux server would have exited by now.
    pub fn is_finished(&self) -> bool {
        self.sessions.is_empty()
            && self.starter.is_none()
            && self.pending.is_empty()
            && first("exit-empty", [&self.server_options]) != Some("off")
    }
}
