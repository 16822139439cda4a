//! The commands that start programs.

use persist_model::layout::{Cell, Id, Link, Pane, Place, Session, Value, Window};
use persist_model::supervisor::{Start, Summary};
use persist_model::{Result, Size, State, Timestamp};

use super::{clients, environment, layout, panes, windows};
use crate::call::Call;
use crate::errors::refusal;
use crate::launch::assignments;
use crate::syntax::{self, Command};
use crate::target::Kind;

pub const WHERE: &str = "#{session_name}:#{window_index}.#{pane_index}";

pub async fn new_session(call: &mut Call<'_>, command: &Command) -> Result<()> {
    if command.has('t') && (command.has('n') || !command.words.is_empty()) {
        return Err(refusal("command or window name given with target"));
    }
    let name = match command.value('s') {
        Some(name) => Some(windows::checked_name(&call.expand(name, None).await)?),
        None => None,
    };
    let existing = match &name {
        Some(name) => {
            windows::session_named(&call.server, name).map(|session| call.server.in_session(session))
        }
        None => call.finder().ok().map(|finder| finder.current).filter(|_| command.has('A')),
    };
    match existing {
        Some(place) if command.has('A') && !windows::is_lost(call, place.session) => {
            return clients::attach(call, command, place, command.has('D') || command.has('X')).await;
        }
        Some(place) if name.is_some() && !give_up(call, place.session) => {
            return Err(refusal(format!("duplicate session: {}", name.unwrap_or_default())));
        }
        _ if !command.has('d') => clients::require_terminal(call)?,
        _ => {}
    }
    let terminal = call.output.size().filter(|_| call.control.is_none());
    let size = size(command, call.settings(None).text("default-size").parse().unwrap_or_default(), terminal)?;
    let size = terminal.filter(|_| !command.has('d')).unwrap_or(size);
    let directory = call.directory(command, 'c', None).await;
    let window_name = window_name(call, command, None).await;
    let leader = command.value('t').and_then(|word| call.finder().ok()?.find(word, Kind::Session).ok());

    let before = call.server.clone();
    let mut session = Session {
        created: Timestamp::now(),
        directory: directory.display().to_string(),
        size,
        ..Session::default()
    };
    if !command.has('E') {
        session.environment = environment::from_caller(call, None);
    }
    session
        .environment
        .extend(assignments(command).map(|(name, value)| (name.into(), Some(value.into()).into())));
    if command.has('x') || command.has('y') {
        session.options.insert("default-size".into(), Value::Text(size.to_string()));
    }
    let server = &mut call.server;
    session.group = match (leader, command.value('t')) {
        (Some(leader), _) => {
            let leader = server.session_mut(leader);
            Some(leader.group.get_or_insert_with(|| leader.name.clone()).clone())
        }
        (None, word) => word.map(windows::checked_name).transpose()?,
    };
    let prefix = session.group.as_ref().map(|group| format!("{group}-")).unwrap_or_default();
    let mut id = take(&mut server.next.session);
    while name.is_none() && windows::session_named(server, &format!("{prefix}{id}")).is_some() {
        id = take(&mut server.next.session);
    }
    session.name = name.unwrap_or_else(|| format!("{prefix}{id}"));
    let place = match server
        .sessions
        .values()
        .find(|other| other.group.is_some() && other.group == session.group)
    {
        Some(member) => {
            session.links =
                member.links.iter().map(|(&index, link)| (index, Link { selected: 0, ..*link })).collect();
            session.select(session.active());
            server.sessions.insert(id, session);
            // tmux makes a window first, and then drops it for the group's.
            (server.next.window, server.next.pane) = (server.next.window + 1, server.next.pane + 1);
            server.in_session(id)
        }
        None => {
            server.sessions.insert(id, session);
            let index = call.settings(None).count("base-index");
            let place = add_window(call, id, index, window_name, size);
            call.server.session_mut(place).select(index);
            call.start(place, &directory, command, before).await?;
            place
        }
    };
    (call.acted_on, call.context.current) = (Some(place), Some(place));
    if !command.has('d') {
        clients::attach(call, command, place, false).await?;
    }
    announce(call, command, place, "#{session_name}:").await
}

/// Makes a running persist session the only pane of a tmux session of its name.
pub fn adopt(call: &mut Call, pane: Id, summary: Summary) {
    let (id, record) = (take(&mut call.server.next.session), &summary.record);
    let mut name = record.name.as_str().replace('.', "_");
    if windows::session_named(&call.server, &name).is_some() {
        name = format!("{name}-{id}");
    }
    let (directory, size) = (record.status.cwd.to_string(), record.status.size);
    call.server
        .sessions
        .insert(id, Session { name, created: Timestamp::now(), directory, size, ..Session::default() });
    call.server.panes.insert(pane, Pane { adopted: true, ..Pane::new(record.id, Vec::new()) });
    let index = call.settings(None).count("base-index");
    let place = link_new_window(call, id, index, None, Cell::pane(pane, size));
    call.server.session_mut(place).select(index);
    call.programs.insert(record.id, summary.into());
}

/// Makes way for a new session of the same name, if a reboot has ended all of this one's panes. Those stay in persist,
/// with their history.
fn give_up(call: &mut Call, session: Id) -> bool {
    let places: Vec<Place> =
        call.server.places().into_iter().filter(|place| place.session == session).collect();
    if places.iter().any(|&place| call.record(place).status.state != State::Interrupted) {
        return false;
    }
    windows::remove_session(&mut call.server, session);
    let kept: Vec<_> = call.server.persist_sessions().collect();
    call.programs.retain(|id, _| kept.contains(id));
    true
}

/// `size`, with what `-x` and `-y` change. For either, `-` means the terminal's.
pub fn size(command: &Command, size: Size, terminal: Option<Size>) -> Result<Size> {
    let side = |flag, name, now, terminal| match command.value(flag) {
        None => Ok(now),
        Some("-") => Ok(terminal),
        Some(text) => syntax::number(text, 1..=10_000)
            .map(|length| length as u16)
            .map_err(|why| refusal(format!("{name} {why}"))),
    };
    let terminal = terminal.unwrap_or_default();
    let cols = side('x', "width", size.cols, terminal.cols)?;
    Ok(Size { cols, rows: side('y', "height", size.rows, terminal.rows)? }.clamped())
}

pub async fn new_window(call: &mut Call<'_>, command: &Command) -> Result<()> {
    let (target, asked) = call.finder()?.find_index(command.value('t').unwrap_or_default())?;
    let name = window_name(call, command, Some(target)).await;
    if let Some(name) = name.as_ref().filter(|_| command.has('S') && asked.is_none()) {
        let windows = call.server.windows_of(target.session).into_iter();
        match windows.filter(|&place| call.window_name(place) == *name).collect::<Vec<_>>()[..] {
            [] => {}
            [_] if command.has('d') => return Ok(()),
            [place] => {
                call.select_window(place);
                return Ok(());
            }
            _ => return Err(refusal(format!("multiple windows named {name}"))),
        }
    }
    let directory = call.directory(command, 'c', Some(target)).await;
    let own_size =
        call.server.session_option(target.session, "default-size").and_then(|size| size.parse().ok());
    let client_size = call
        .server
        .clients
        .iter()
        .rfind(|client| client.session == target.session)
        .and_then(|client| client.size);
    let size = client_size.or(own_size).unwrap_or(call.server.sessions[&target.session].size);
    let before = call.server.clone();
    let vacancy = windows::vacate(call, command, target, asked)
        .map_err(|index| refusal(format!("create window failed: index {index} in use")))?;
    let place = add_window(call, target.session, vacancy.index, name, size);
    call.start(place, &directory, command, before).await?;
    if !command.has('d') || vacancy.was_active {
        call.select_window(place);
    }
    announce(call, command, place, WHERE).await
}

pub async fn split_window(call: &mut Call<'_>, command: &Command) -> Result<()> {
    let target = call.target(command, Kind::Pane)?;
    let directory = call.directory(command, 'c', Some(target)).await;
    let (before, place) = (call.server.clone(), Place { pane: call.server.next.pane, ..target });
    layout::make_room(call, command, target, place.pane)
        .await?
        .ok_or_else(|| refusal("no space for new pane"))?;
    call.server.next.pane += 1;
    call.start(place, &directory, command, before).await?;
    if !command.has('d') {
        call.select_pane(place);
    }
    call.server.window_mut(place).zoomed = command.has('Z');
    announce(call, command, place, WHERE).await?;
    if command.has('I') {
        panes::write_to_terminal(call, place, std::io::stdin()).await?;
    }
    Ok(())
}

/// For a window, only its first pane is left.
pub async fn respawn(call: &mut Call<'_>, command: &Command) -> Result<()> {
    let (kind, problem) = match command.name {
        "respawn-pane" => (Kind::Pane, format!("respawn pane failed: pane {WHERE} still active")),
        _ => (
            Kind::Window,
            "respawn window failed: window #{session_name}:#{window_index} still active".to_owned(),
        ),
    };
    let target = call.target(command, kind)?;
    let places = if kind == Kind::Pane { vec![target] } else { call.server.panes_of(target) };
    if !command.has('k') && places.iter().any(|&place| !call.is_dead(place)) {
        return Err(refusal(call.expand(&problem, target).await));
    }
    let (place, record) = (places[0], call.record(places[0]).clone());
    let directory = match command.has('c') {
        true => call.directory(command, 'c', Some(place)).await,
        false => record.spec.launch.cwd.path().to_owned(),
    };
    places[1..].iter().for_each(|other| call.server.remove_pane(other.pane));
    let pane = call.server.pane_mut(place);
    if !command.words.is_empty() {
        pane.command = command.words.clone();
    }
    // The end of the run that is killed here is not the end of the pane.
    (pane.mode, pane.remains_after) = (None, Some(record.status.runs));
    let mut launch = call.spec(Some(place), &call.server.panes[&place.pane].command, &directory)?.launch;
    launch.set_var("TMUX_PANE", format!("%{}", place.pane));
    call.complete(&mut launch, command)?;
    let size = Some(call.server.rect(place).size());
    call.release().await?;
    let start =
        Start { launch: Some(Box::new(launch)), size, links: call.client.links(), ..Start::default() };
    call.client.restart(&record, start).await.map(drop)
}

async fn window_name(call: &mut Call<'_>, command: &Command, place: Option<Place>) -> Option<String> {
    Some(call.expand(command.value('n')?, place).await)
}

/// Puts a window in a session, with one pane that is yet to be started.
fn add_window(call: &mut Call, session: Id, index: u32, name: Option<String>, size: Size) -> Place {
    let pane = take(&mut call.server.next.pane);
    link_new_window(call, session, index, name, Cell::pane(pane, size))
}

pub fn link_new_window(
    call: &mut Call,
    session: Id,
    index: u32,
    name: Option<String>,
    layout: Cell,
) -> Place {
    let (server, mut window) = (&mut call.server, Window::new(layout));
    let place = Place { session, index, window: take(&mut server.next.window), pane: window.active() };
    name.into_iter().for_each(|name| windows::set_name(&mut window, &name));
    server.windows.insert(place.window, window);
    server.session_mut(place).links.insert(index, Link { window: place.window, selected: 0 });
    place
}

fn take(counter: &mut Id) -> Id {
    std::mem::replace(counter, *counter + 1)
}

/// What `-P` asks for.
pub async fn announce(call: &mut Call<'_>, command: &Command, place: Place, default: &str) -> Result<()> {
    if command.has('P') {
        let line = call.expand(command.value('F').unwrap_or(default), place).await;
        call.print(&line);
    }
    Ok(())
}
