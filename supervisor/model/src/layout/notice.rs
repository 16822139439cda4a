//! What has happened to a server, under the names of tmux's hooks.

use serde::{Deserialize, Serialize};

use super::{Client, Id, Link, Place, Server};

/// The names are here because the session or window may be gone when the hook runs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Notice {
    pub hook: String,
    pub session: Option<(Id, String)>,
    pub window: Option<(Id, String)>,
    pub pane: Option<Id>,
    pub client: Option<String>,
}

impl Server {
    fn notice(&self, hook: &str, session: Option<Id>, window: Option<Id>) -> Notice {
        Notice {
            hook: hook.to_owned(),
            session: session.map(|id| (id, self.sessions[&id].name.clone())),
            window: window.map(|id| (id, self.windows[&id].name.clone().unwrap_or_default())),
            ..Notice::default()
        }
    }

    pub fn pane_notice(&self, hook: &str, place: Place) -> Notice {
        Notice { pane: Some(place.pane), ..self.notice(hook, None, Some(place.window)) }
    }

    fn client_notice(&self, hook: &str, client: &Client) -> Notice {
        Notice { client: Some(client.name.clone()), ..self.notice(hook, Some(client.session), None) }
    }

    /// Whether the hook is set anywhere.
    pub fn has_hook(&self, hook: &str) -> bool {
        let sessions = self.sessions.values().map(|session| &session.options);
        let windows = self.windows.values().map(|window| &window.options);
        let panes = self.panes.values().map(|pane| &pane.options);
        let global = [&self.session_options, &self.window_options];
        sessions.chain(windows).chain(panes).chain(global).any(|options| options.contains_key(hook))
    }

    /// All that has happened since the server was as `before`.
    pub fn notices_since(&self, before: &Self) -> Vec<Notice> {
        [self.window_notices(before), self.session_notices(before), self.client_notices(before)].concat()
    }

    fn window_notices(&self, before: &Self) -> Vec<Notice> {
        let mut notices = Vec::new();
        for (&id, now) in &self.windows {
            let Some(was) = before.windows.get(&id) else { continue };
            let changes = [
                (
                    "window-layout-changed",
                    now.layout != was.layout || now.visible_layout() != was.visible_layout(),
                ),
                (
                    "window-resized",
                    (now.layout.width, now.layout.height) != (was.layout.width, was.layout.height),
                ),
                ("window-pane-changed", now.active() != was.active()),
                ("window-renamed", now.name != was.name),
            ];
            notices.extend(happened(changes).map(|hook| self.notice(hook, None, Some(id))));
            for pane in now.panes.iter().filter(|pane| before.panes.contains_key(pane)) {
                let (now, was) = (&self.panes[pane], &before.panes[pane]);
                let changes = [
                    ("pane-title-changed", now.title != was.title),
                    ("pane-mode-changed", now.mode != was.mode),
                ];
                let notice = |hook| Notice { pane: Some(*pane), ..self.notice(hook, None, Some(id)) };
                notices.extend(happened(changes).map(notice));
            }
        }
        notices
    }

    fn session_notices(&self, before: &Self) -> Vec<Notice> {
        let mut notices = self.links_not_in(before, "window-linked");
        for (&id, now) in &self.sessions {
            let was = before.sessions.get(&id);
            let changes = [
                ("session-created", was.is_none()),
                ("session-renamed", was.is_some_and(|was| was.name != now.name)),
                (
                    "session-window-changed",
                    was.is_some() && before.in_session(id).window != self.in_session(id).window,
                ),
            ];
            notices.extend(happened(changes).map(|hook| self.notice(hook, Some(id), None)));
        }
        notices.extend(before.links_not_in(self, "window-unlinked"));
        let closed = before.sessions.keys().filter(|id| !self.sessions.contains_key(id));
        notices.extend(closed.map(|&id| before.notice("session-closed", Some(id), None)));
        notices
    }

    fn links_not_in(&self, other: &Self, hook: &str) -> Vec<Notice> {
        let other_has = |session: &Id, link: &Link| {
            other
                .sessions
                .get(session)
                .is_some_and(|theirs| theirs.links.values().any(|their| their.window == link.window))
        };
        let links =
            self.sessions.iter().flat_map(|(id, session)| session.links.values().map(move |link| (id, link)));
        let only_ours = links.filter(|(session, link)| !other_has(session, link));
        only_ours.map(|(&session, link)| self.notice(hook, Some(session), Some(link.window))).collect()
    }

    fn client_notices(&self, before: &Self) -> Vec<Notice> {
        let mut notices = Vec::new();
        for now in &self.clients {
            let was = before.clients.iter().find(|was| was.process == now.process);
            let changes = [
                ("client-session-changed", was.is_none_or(|was| was.session != now.session)),
                ("client-attached", was.is_none()),
                ("client-resized", was.is_some_and(|was| was.size != now.size)),
            ];
            notices.extend(happened(changes).map(|hook| self.client_notice(hook, now)));
        }
        let gone =
            before.clients.iter().filter(|was| self.clients.iter().all(|now| now.process != was.process));
        notices.extend(gone.map(|client| before.client_notice("client-detached", client)));
        notices
    }
}

fn happened<const N: usize>(changes: [(&str, bool); N]) -> impl Iterator<Item = &str> {
    changes.into_iter().filter_map(|(hook, has_happened)| has_happened.then_some(hook))
}
