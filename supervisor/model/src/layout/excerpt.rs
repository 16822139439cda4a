//! The part of a server that a call about one pane needs, so that the other panes cost it nothing.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Id, Server, Session};

/// What a call names.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Focus {
    /// A whole name.
    pub session: Option<String>,
    pub panes: Vec<Id>,
}

impl Server {
    /// The options, the pending hooks, the sessions that have what is named, and the latest session, which is the
    /// default target. `None` if something that is named is not there.
    pub fn excerpt(&self, focus: &Focus) -> Option<Self> {
        let having = |has: &dyn Fn(&Session) -> bool| {
            let found: Vec<Id> = self.sessions.iter().filter(|(_, it)| has(it)).map(|(&id, _)| id).collect();
            (!found.is_empty()).then_some(found)
        };
        let mut wanted = BTreeSet::from_iter(self.latest_session());
        if let Some(name) = &focus.session {
            wanted.extend(having(&|session| session.name == *name)?);
        }
        for pane in &focus.panes {
            let (window, _) = self.windows.iter().find(|(_, window)| window.panes.contains(pane))?;
            wanted.extend(having(&|session| session.links.values().any(|link| link.window == *window))?);
        }
        let sessions = pick(&self.sessions, wanted);
        let windows =
            pick(&self.windows, sessions.values().flat_map(|it| it.links.values()).map(|it| it.window));
        let panes = pick(&self.panes, windows.values().flat_map(|window| window.panes.iter().copied()));
        Some(Self {
            id: self.id,
            socket: self.socket.clone(),
            sessions,
            windows,
            panes,
            server_options: self.server_options.clone(),
            session_options: self.session_options.clone(),
            window_options: self.window_options.clone(),
            pending: self.pending.clone(),
            ..Self::default()
        })
    }
}

fn pick<T: Clone>(all: &BTreeMap<Id, T>, ids: impl IntoIterator<Item = Id>) -> BTreeMap<Id, T> {
    ids.into_iter().map(|id| (id, all[&id].clone())).collect()
}
