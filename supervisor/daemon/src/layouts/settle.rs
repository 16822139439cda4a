//! What becomes of a tmux server when its panes' programs and its clients end.

use std::collections::BTreeMap;

use persist_model::layout::{Channel, Id, Place, ProcessId, Server};
use persist_model::{SessionId, Size, State};
use persist_system::process::Process;

use crate::registry::Entry;

pub type Programs = BTreeMap<SessionId, PaneFacts>;

/// What matters here of the session behind a pane.
#[derive(Clone, Copy, PartialEq)]
pub struct PaneFacts {
    pub state: State,
    pub runs: u32,
    pub size: Size,
    pub is_viewed: bool,
    has_failed: bool,
    is_starting: bool,
}

impl PaneFacts {
    pub fn of(Entry { record, progress, .. }: &Entry) -> Self {
        let status = &record.status;
        Self {
            state: status.state,
            runs: status.runs,
            size: status.size,
            is_viewed: progress.facts.as_ref().is_some_and(|facts| !facts.clients.is_empty()),
            has_failed: status.exit.and_then(|exit| exit.status()) != Some(0),
            is_starting: progress.starting,
        }
    }
}

/// Returns the sessions that were made for panes which have now exited and left.
pub fn settle(server: &mut Server, programs: &Programs) -> Vec<SessionId> {
    let before = server.clone();
    forget_ended_processes(server);
    let (mut spent, mut notices) = (Vec::new(), Vec::new());
    for place in before.places() {
        let Some(pane) = server.panes.get_mut(&place.pane) else { continue };
        let hook = match programs.get(&pane.session) {
            None => "pane-exited",
            // A pane that was stopped or interrupted keeps its place, since it can be started again.
            Some(program) if program.state != State::Exited || program.is_starting => continue,
            Some(program) if pane.remains_after == Some(program.runs) => continue,
            Some(program) if remains(&before, place, program) => {
                pane.remains_after = Some(program.runs);
                "pane-died"
            }
            Some(_) => {
                spent.extend((!pane.adopted).then_some(pane.session));
                "pane-exited"
            }
        };
        notices.push(before.pane_notice(hook, place));
        if hook == "pane-exited" {
            server.remove_pane(place.pane);
        }
    }
    for session in server.sessions.values_mut() {
        session.popup.take_if(|popup| programs.get(popup).is_none_or(|program| !program.state.is_live()));
    }
    follow_viewers(server, programs);
    notices.extend(server.notices_since(&before));
    notices.retain(|notice| server.has_hook(&notice.hook));
    server.pending.extend(notices);
    spent
}

fn remains(server: &Server, place: Place, program: &PaneFacts) -> bool {
    match server.pane_option(place, "remain-on-exit") {
        Some("failed") => program.has_failed,
        choice => choice == Some("on"),
    }
}

/// Whether it refers to processes whose end no session reports.
pub fn has_processes(server: &Server) -> bool {
    !server.clients.is_empty()
        || server.starter.is_some()
        || !server.channels.is_empty()
        || server.panes.values().any(|pane| pane.pipe.is_some())
}

fn forget_ended_processes(server: &mut Server) {
    let lives = |id: &ProcessId| Process::find(id.pid).is_some_and(|process| process.started == id.started);
    server.clients.retain(|client| lives(&client.process));
    server.starter.take_if(|starter| !lives(starter));
    server.panes.values_mut().for_each(|pane| _ = pane.pipe.take_if(|pipe| !lives(pipe)));
    server.channels.retain(|_, channel| {
        channel.waiters.retain(lives);
        channel.lockers.retain(lives);
        *channel != Channel::default()
    });
}

/// A window whose only pane is in somebody's terminal has that terminal's size.
fn follow_viewers(server: &mut Server, programs: &Programs) {
    for place in server.places() {
        let Some(program) = programs.get(&server.panes[&place.pane].session) else { continue };
        let is_manual = server.pane_option(place, "window-size") == Some("manual");
        let window = server.window_mut(place);
        if program.is_viewed && window.panes.len() == 1 && !is_manual {
            window.layout.resize_to(program.size);
        }
    }
}

/// The windows that a front end would show differently, each with the session of its active pane.
pub fn changed_windows(before: Option<&Server>, server: &Server) -> BTreeMap<Id, SessionId> {
    let looks = |server: &Server| -> BTreeMap<_, _> {
        let look = |place: Place| {
            let (session, window) = (&server.sessions[&place.session], &server.windows[&place.window]);
            let names = (session.name.clone(), window.name.clone(), server.panes[&place.pane].title.clone());
            let focus = (session.active() == place.index, window.active(), session.popup);
            (place, (names, focus, server.rect(place), server.colour(place.pane).map(str::to_owned)))
        };
        server.places().into_iter().map(look).collect()
    };
    let were = before.map(looks).unwrap_or_default();
    let changed = looks(server).into_iter().filter(|(place, look)| were.get(place) != Some(look));
    let changed = changed.map(|(place, _)| place.window);
    changed.map(|window| (window, server.panes[&server.windows[&window].active()].session)).collect()
}
