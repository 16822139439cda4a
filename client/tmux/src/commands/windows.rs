//! The commands that select, name, move and kill windows and sessions.

use persist_model::layout::{Id, Link, Place, Server, Value, Window};
use persist_model::{Result, State};

use crate::call::Call;
use crate::errors::refusal;
use crate::launch::can_revive;
use crate::syntax::{self, Command};
use crate::target::{self, Kind};
use crate::variables::linking_groups;

pub fn session_named(server: &Server, name: &str) -> Option<Id> {
    server.sessions.iter().find(|(_, session)| session.name == name).map(|(&id, _)| id)
}

/// Whether a reboot has ended all of a session's panes, and none of them comes back by being used.
pub fn is_lost(call: &Call, session: Id) -> bool {
    let records = call
        .server
        .places()
        .into_iter()
        .filter(|place| place.session == session)
        .map(|place| call.record(place));
    records.into_iter().all(|record| record.status.state == State::Interrupted && !can_revive(record))
}

/// Scripts ask this in order to make the session if it is missing, so one that is lost counts as missing.
pub fn has_session(call: &mut Call, command: &Command) -> Result<()> {
    let session = call.target(command, Kind::Session)?.session;
    match is_lost(call, session) {
        true => Err(refusal(format!("can't find session: {}", call.server.sessions[&session].name))),
        false => Ok(()),
    }
}

pub async fn kill_server(call: &mut Call<'_>) -> Result<()> {
    call.server = Server { socket: call.server.socket.clone(), ..Server::default() };
    call.notices.clear();
    call.release().await
}

pub fn remove_session(server: &mut Server, session: Id) {
    server.sessions.entry(session).and_modify(|session| session.links.clear());
    server.drop_empty();
}

pub fn kill_session(call: &mut Call, command: &Command) -> Result<()> {
    let target = call.target(command, Kind::Session)?;
    // `-C` only clears alerts, and there are none.
    let doomed = call
        .server
        .session_ids()
        .into_iter()
        .filter(|&id| (id == target.session) != command.has('a') && !command.has('C'));
    doomed.for_each(|id| remove_session(&mut call.server, id));
    Ok(())
}

pub fn kill(call: &mut Call, command: &Command) -> Result<()> {
    let target = call.target(command, Kind::Window)?;
    if command.name == "unlink-window" {
        let links =
            call.server.windows_of(target.session).iter().filter(|link| link.window == target.window).count();
        if !command.has('k') && links == 1 && linking_groups(&call.server, target) == 1 {
            return Err(refusal("window only linked to one session"));
        }
        call.server.session_mut(target).unlink(target.index);
        call.server.renumber_if_wanted(target.session);
        return Ok(());
    }
    let doomed = call
        .server
        .windows_of(target.session)
        .into_iter()
        .filter(|place| (place.window == target.window) != command.has('a'));
    doomed.for_each(|place| call.server.window_mut(place).panes.clear());
    call.server.drop_empty();
    Ok(())
}

pub fn select(call: &mut Call, command: &Command) -> Result<()> {
    let is_plain = command.name == "select-window";
    let target = call.target(command, if is_plain { Kind::Window } else { Kind::Session })?;
    let session = &call.server.sessions[&target.session];
    let (active, order) = (session.active(), session.links.keys().copied().collect::<Vec<_>>());
    let way = match command.name.trim_end_matches("-window") {
        "select" if command.has('n') => "next",
        "select" if command.has('p') => "previous",
        "select" if command.has('l') || (command.has('T') && active == target.index) => "last",
        way => way,
    };
    let index = match way {
        "select" => Some(target.index),
        "last" => session.recent().get(1).copied(),
        // `-a` goes to a window with an alert, and there are none.
        _ => target::step(&order, active, &format!("{{{way}}}"))
            .filter(|&index| index != active && !command.has('a')),
    };
    let place =
        call.server.in_window(target.session, index.ok_or_else(|| refusal(format!("no {way} window")))?);
    call.select_window(place);
    call.acted_on = Some(place);
    Ok(())
}

/// A session's name, without the characters that a target gives a meaning to.
pub fn checked_name(name: &str) -> Result<String> {
    match name {
        "" => Err(refusal("invalid session: ")),
        _ => Ok(syntax::visible(&name.replace([':', '.'], "_"))),
    }
}

pub async fn rename_session(call: &mut Call<'_>, command: &Command) -> Result<()> {
    let target = call.target(command, Kind::Session)?;
    let name = checked_name(&call.expand(&command.words[0], target).await)?;
    if session_named(&call.server, &name).is_some_and(|other| other != target.session) {
        return Err(refusal(format!("duplicate session: {name}")));
    }
    let mut ours = call.server.places();
    ours.retain(|&place| {
        let renamed_by_user = !call.record(place).name.as_str().starts_with(call.stem(place).as_str());
        place.session == target.session && !renamed_by_user && !call.server.panes[&place.pane].adopted
    });
    call.server.session_mut(target).name = name;
    for place in ours {
        // If persist's name is taken, the old one will do.
        _ = call.client.rename(call.record(place), call.stem(place)).await;
    }
    Ok(())
}

pub fn set_name(window: &mut Window, name: &str) {
    window.name = Some(syntax::visible(name));
    window.options.insert("automatic-rename".into(), Value::Text("off".into()));
}

pub async fn rename(call: &mut Call<'_>, command: &Command) -> Result<()> {
    let place = call.target(command, Kind::Window)?;
    let name = call.expand(&command.words[0], place).await;
    set_name(call.server.window_mut(place), &name);
    Ok(())
}

pub struct Vacancy {
    pub index: u32,
    /// `-k` has taken the active window from there.
    pub was_active: bool,
    /// The windows at these indexes have moved up by one.
    shifted: std::ops::Range<u32>,
}

/// Finds or makes a free index in the target's session, as `-a`, `-b` and `-k` say. The error is an index in use.
pub fn vacate(call: &mut Call, command: &Command, target: Place, asked: Option<u32>) -> Result<Vacancy, u32> {
    let first = call.settings(target).count("base-index");
    let session = call.server.session_mut(target);
    let free_from = |from: u32| (from..).find(|index| !session.links.contains_key(index)).unwrap_or(from);
    let (mut shifted, mut was_active) = (0..0, false);
    let index = match asked {
        _ if command.has('a') || command.has('b') => {
            let index = target.index + u32::from(!command.has('b'));
            shifted = index..free_from(index);
            for index in shifted.clone().rev() {
                let moved = session.links.remove(&index);
                session.links.extend(moved.map(|link| (index + 1, link)));
            }
            index
        }
        Some(index) if session.links.contains_key(&index) && !command.has('k') => return Err(index),
        Some(index) => {
            was_active = session.active() == index;
            session.links.remove(&index);
            index
        }
        None => free_from(first),
    };
    Ok(Vacancy { index, was_active, shifted })
}

pub fn link(call: &mut Call, command: &Command) -> Result<()> {
    if command.has('r') {
        let target = call.target(command, Kind::Session)?;
        call.server.renumber(target.session);
        return Ok(());
    }
    let source = call.source(command, Kind::Window)?;
    link_at_target(call, command, source, command.name == "move-window")?;
    if command.name == "move-window" && !command.has('s') {
        call.server.renumber_if_wanted(source.session);
    }
    Ok(())
}

/// Puts the window at `source` where `-t` says, and returns that place.
pub fn link_at_target(call: &mut Call, command: &Command, source: Place, unlink: bool) -> Result<Place> {
    let (target, asked) = call.finder()?.find_index(command.value('t').unwrap_or_default())?;
    require_ungrouped(&call.server, source, target, "sessions are grouped")?;
    if asked == Some(target.index) && target.window == source.window && !command.has('a') && !command.has('b')
    {
        return Err(refusal(format!("same index: {}", target.index)));
    }
    let Vacancy { index, was_active, shifted } =
        vacate(call, command, target, asked).map_err(|index| refusal(format!("index in use: {index}")))?;
    let session = call.server.session_mut(target);
    session.links.insert(index, Link { window: source.window, selected: 0 });
    if !command.has('d') || was_active {
        session.select(index);
    }
    if unlink {
        let has_shifted = source.session == target.session && shifted.contains(&source.index);
        call.server.session_mut(source).unlink(source.index + u32::from(has_shifted));
    }
    Ok(call.server.in_window(target.session, index))
}

fn require_ungrouped(server: &Server, a: Place, b: Place, problem: &str) -> Result<()> {
    let [first, second] = [a, b].map(|place| &server.sessions[&place.session].group);
    if a.session != b.session && first.is_some() && first == second { Err(refusal(problem)) } else { Ok(()) }
}

pub fn swap(call: &mut Call, command: &Command) -> Result<()> {
    let (source, target) =
        (call.source_or_marked(command, Kind::Window)?, call.target(command, Kind::Window)?);
    require_ungrouped(&call.server, source, target, "can't move window, sessions are grouped")?;
    for (place, other) in
        [(source, target), (target, source)].into_iter().filter(|_| source.window != target.window)
    {
        let session = call.server.session_mut(place);
        session.links.entry(place.index).and_modify(|link| link.window = other.window);
        if command.has('d') && (place == target || source.session != target.session) {
            session.select(place.index);
        }
    }
    Ok(())
}
