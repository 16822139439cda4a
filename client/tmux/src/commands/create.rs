//! The commands that start programs.

use persist_model::{Result, Size, Timestamp};

use super::arrange::{self, checked_name};
use crate::call::{Call, DeferredAction};
use crate::errors::refusal;
use crate::launch::assignments;
use crate::server::{Focus, Id, Pane, PanePath, Session, Window};
use crate::syntax::Command;
use crate::target::Kind;

pub async fn new_session(call: &mut Call<'_>, command: &Command) -> Result<()> {
    let name = command.value('s').map(|name| checked_name(&call.expand(name, None)?)).transpose()?;
    let existing = match &name {
        Some(name) => call.server.session_named(name).map(|session| call.server.in_session(session)),
        None => call.finder().ok().map(|finder| finder.current).filter(|_| command.has('A')),
    };
    match existing {
        Some(place) if command.has('A') => {
            return arrange::attach(call, place, command.has('D'), false).await;
        }
        Some(_) => return Err(refusal(format!("duplicate session: {}", name.unwrap_or_default()))),
        None if command.has('d') => {}
        None => arrange::require_terminal(call)?,
    }
    let default = call.server.option("default-size", None).and_then(|size| size.parse().ok());
    let terminal = call.caller.terminal_size.filter(|_| !command.has('d'));
    let size = arrange::size(command, default.unwrap_or_default(), call.caller.terminal_size)?;
    let size = terminal.unwrap_or(size);
    let directory = call.directory(command, None)?;
    let window = window(call, command, None)?;

    let server = &mut call.server;
    let mut id = take(&mut server.next.session);
    while name.is_none() && server.session_named(&id.to_string()).is_some() {
        id = take(&mut server.next.session);
    }
    let session = Session {
        name: name.unwrap_or_else(|| id.to_string()),
        created: Timestamp::now(),
        used: Timestamp::now(),
        directory: directory.display().to_string(),
        size,
        focus: Focus::on(server.next.window),
        environment: assignments(command).map(|(name, value)| (name.into(), Some(value.into()))).collect(),
        ..Session::default()
    };
    server.sessions.insert(id, session);
    let index = server.count("base-index", None);
    let place = add_window(call, id, index, window);
    call.start(place, &directory, size, command).await?;
    if !command.has('d') {
        arrange::attach(call, place, false, false).await?;
    }
    announce(call, command, place, "#{session_name}:")
}

pub async fn new_window(call: &mut Call<'_>, command: &Command) -> Result<()> {
    let (target, asked) = call.finder()?.find_index(command.value('t').unwrap_or_default())?;
    call.refresh(target).await;
    let directory = call.directory(command, Some(target))?;
    let window = window(call, command, Some(target))?;
    let (first, after) =
        (call.server.count("base-index", Some(target)), call.server.window_index(target) + 1);
    let Session { windows, size, .. } = call.server.session_mut(target);
    let free_from = |from: u32| (from..).find(|index| !windows.contains_key(index)).unwrap_or(from);
    let index = match asked {
        _ if command.has('a') => {
            for index in (after..free_from(after)).rev() {
                let moved = windows.remove(&index);
                windows.extend(moved.map(|window| (index + 1, window)));
            }
            after
        }
        Some(index) if windows.contains_key(&index) => {
            return Err(refusal(format!("create window failed: index {index} in use")));
        }
        Some(index) => index,
        None => free_from(first),
    };
    let size = *size;
    let place = add_window(call, target.session, index, window);
    call.start(place, &directory, size, command).await?;
    if !command.has('d') {
        call.server.session_mut(place).focus.select(place.window);
        call.caller.selected = Some(place.pane);
    }
    announce(call, command, place, "#{session_name}:#{window_index}.#{pane_index}")
}

/// The new pane is as large as the one that is split, which keeps its size.
pub async fn split_window(call: &mut Call<'_>, command: &Command) -> Result<()> {
    let target = call.target(command, Kind::Pane)?;
    call.refresh(target).await;
    let directory = call.directory(command, Some(target))?;
    let server = &mut call.server;
    let size: Size = server.record(target).status.size;
    let position = match (command.has('f'), command.has('b')) {
        (true, true) => 0,
        (true, false) => server.windows[&target.window].panes.len(),
        (false, before) => server.position(target) + usize::from(!before),
    };
    let place = PanePath { pane: take(&mut server.next.pane), ..target };
    server.panes.insert(place.pane, Pane::default());
    server.window_mut(place).panes.insert(position, place.pane);
    call.start(place, &directory, size, command).await?;
    if !command.has('d') {
        call.server.window_mut(place).focus.select(place.pane);
        call.caller.selected = Some(place.pane);
    }
    announce(call, command, place, "#{session_name}:#{window_index}.#{pane_index}")
}

pub async fn respawn_pane(call: &mut Call<'_>, command: &Command) -> Result<DeferredAction> {
    let place = call.target(command, Kind::Pane)?;
    call.refresh(place).await;
    if !command.has('k') && !call.server.is_dead(place) {
        let message = "respawn pane failed: pane #{session_name}:#{window_index}.#{pane_index} still active";
        return Err(refusal(call.expand(message, Some(place))?));
    }
    let record = call.server.record(place).clone();
    let directory = match command.has('c') {
        true => call.directory(command, Some(place))?,
        false => record.spec.launch.cwd.path().to_owned(),
    };
    if !command.words.is_empty() {
        call.server.pane_mut(place).command = command.words.clone();
    }
    Ok(DeferredAction::Respawn(Box::new(record), call.spec(place, &directory, command)?.launch))
}

fn window(call: &Call, command: &Command, place: Option<PanePath>) -> Result<Window> {
    let name = command.value('n').map(|name| call.expand(name, place)).transpose()?;
    Ok(Window { name, ..Window::default() })
}

/// Puts a window in a session, with one pane that is yet to be started.
fn add_window(call: &mut Call, session: Id, index: u32, window: Window) -> PanePath {
    let server = &mut call.server;
    let place =
        PanePath { session, window: take(&mut server.next.window), pane: take(&mut server.next.pane) };
    server.panes.insert(place.pane, Pane::default());
    server
        .windows
        .insert(place.window, Window { panes: vec![place.pane], focus: Focus::on(place.pane), ..window });
    server.session_mut(place).windows.insert(index, place.window);
    place
}

fn take(counter: &mut Id) -> Id {
    std::mem::replace(counter, *counter + 1)
}

/// What `-P` asks for.
fn announce(call: &mut Call, command: &Command, place: PanePath, default: &str) -> Result<()> {
    if command.has('P') {
        let line = call.expand(command.value('F').unwrap_or(default), Some(place))?;
        call.print(&line);
    }
    Ok(())
}
