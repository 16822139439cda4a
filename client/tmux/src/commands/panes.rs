//! The commands that select, move and kill panes.

use std::io::Read;

use persist_model::layout::{Axis, Cell, Content, Id, Place, Title, Value};
use persist_model::{Context, Result};
use rustix::fs::{Mode, OFlags};

use super::{create, layout, windows};
use crate::call::Call;
use crate::errors::{refusal, unless_gone};
use crate::syntax::Command;
use crate::target::{self, Kind};
use crate::{clients, style};

/// Stands in for a pane that is in two places while it moves.
const MOVING: Id = Id::MAX;

pub const DIRECTIONS: [(char, Axis, bool); 4] =
    [('L', Axis::X, false), ('R', Axis::X, true), ('U', Axis::Y, false), ('D', Axis::Y, true)];

pub fn kill(call: &mut Call, command: &Command) -> Result<()> {
    let target = call.target(command, Kind::Pane)?;
    let doomed =
        call.server.panes_of(target).into_iter().filter(|&place| (place == target) != command.has('a'));
    doomed.for_each(|place| call.server.remove_pane(place.pane));
    Ok(())
}

pub async fn select(call: &mut Call<'_>, command: &Command) -> Result<()> {
    let mut place =
        call.target(command, if command.name == "last-pane" { Kind::Window } else { Kind::Pane })?;
    let window = &call.server.windows[&place.window];
    if command.name == "last-pane" || command.has('l') {
        let other =
            || window.panes.iter().find(|&&pane| pane != window.active()).filter(|_| window.panes.len() == 2);
        place.pane =
            *window.selected.iter().rev().nth(1).or_else(other).ok_or_else(|| refusal("no last pane"))?;
    } else if command.has('m') || command.has('M') {
        call.server.marked_pane =
            Some(place.pane).filter(|&pane| command.has('m') && call.server.marked_pane != Some(pane));
        return Ok(());
    } else if let Some((_, axis, forwards)) = DIRECTIONS.into_iter().find(|(flag, ..)| command.has(*flag)) {
        let Some(pane) = target::neighbour(window, place.pane, axis, forwards) else { return Ok(()) };
        place.pane = pane;
    }
    if let Some(style) = command.value('P') {
        if !style::is_valid(style) {
            return Err(refusal(format!("bad style: {style}")));
        }
        let styles = ["window-style", "window-active-style"]
            .map(|name| (name.to_owned(), Value::Text(style.to_owned())));
        call.server.pane_mut(place).options.extend(styles);
    }
    if command.has('g') {
        call.print(&call.settings(place).text("window-style"));
    } else if command.has('d') || command.has('e') {
        call.server.pane_mut(place).input_off = !command.has('e');
    } else if let Some(title) = command.value('T') {
        call.refresh(place).await;
        let title = Title::new(call.expand(title, place).await, call.record(place).status.title.as_deref());
        call.server.pane_mut(place).title = Some(title);
    } else if call.server.windows[&place.window].active() != place.pane {
        call.server.window_mut(place).zoomed &= command.has('Z');
        call.select_pane(place);
        call.acted_on = Some(place);
    }
    Ok(())
}

pub fn swap(call: &mut Call, command: &Command) -> Result<()> {
    let (mut source, target) =
        (call.source_or_marked(command, Kind::Pane)?, call.target(command, Kind::Pane)?);
    if command.has('D') || command.has('U') {
        let pane = target::step(
            &call.server.windows[&target.window].panes,
            target.pane,
            if command.has('D') { "+" } else { "-" },
        );
        source = Place { pane: pane.unwrap_or(target.pane), ..target };
    }
    let other = |pane: Id| {
        [(source.pane, target.pane), (target.pane, source.pane)]
            .into_iter()
            .find(|(from, _)| *from == pane)
            .map_or(pane, |(_, to)| to)
    };
    let is_within = source.window == target.window;
    for place in [source, target].into_iter().skip(is_within.into()) {
        let window = call.server.window_mut(place);
        window.zoomed &= command.has('Z');
        window.layout.replace_panes(&mut &other);
        window.panes.iter_mut().for_each(|pane| *pane = other(*pane));
        let was_active = window.active();
        window.selected.retain(|pane| window.panes.contains(pane));
        match is_within {
            _ if source.pane == target.pane => {}
            true if !command.has('d') => window.select(target.pane),
            true if was_active == target.pane => window.select(source.pane),
            true if was_active == source.pane => {
                [target.pane, source.pane].into_iter().for_each(|pane| window.select(pane))
            }
            false if !command.has('d') || was_active == place.pane => window.select(other(place.pane)),
            _ => {}
        }
    }
    Ok(())
}

/// The panes move through the cells, and the active cell stays so.
pub fn rotate(call: &mut Call, command: &Command) -> Result<()> {
    let place = call.target(command, Kind::Window)?;
    let window = call.server.window_mut(place);
    let (order, way) = (window.panes.clone(), if command.has('D') { "-" } else { "+" });
    let successor = |pane| target::step(&order, pane, way).unwrap_or(pane);
    window.layout.replace_panes(&mut &successor);
    window.panes.iter_mut().for_each(|pane| *pane = successor(*pane));
    window.zoomed &= command.has('Z');
    call.select_pane(Place { pane: successor(place.pane), ..place });
    Ok(())
}

pub async fn break_pane(call: &mut Call<'_>, command: &Command) -> Result<()> {
    let source = call.source(command, Kind::Pane)?;
    let name = command.value('n').map(str::to_owned);
    if call.server.windows[&source.window].panes.len() == 1 {
        let place = windows::link_at_target(call, command, source, true)?;
        name.into_iter().for_each(|name| windows::set_name(call.server.window_mut(place), &name));
        call.server.drop_empty();
        return create::announce(call, command, place, create::WHERE).await;
    }
    let (target, asked) = call.finder()?.find_index(command.value('t').unwrap_or_default())?;
    let vacancy = windows::vacate(call, command, target, asked)
        .map_err(|index| refusal(format!("index in use: {index}")))?;
    let window = call.server.window_mut(source);
    window.remove(source.pane);
    let layout = Cell { content: Content::Pane(source.pane), ..window.layout };
    let place = create::link_new_window(call, target.session, vacancy.index, name, layout);
    if !command.has('d') {
        call.select_window(place);
    }
    create::announce(call, command, place, create::WHERE).await
}

pub async fn join(call: &mut Call<'_>, command: &Command) -> Result<()> {
    let (source, target) = (call.source_or_marked(command, Kind::Pane)?, call.target(command, Kind::Pane)?);
    if source.pane == target.pane {
        return Err(refusal("source and target panes must be different"));
    }
    layout::make_room(call, command, target, MOVING)
        .await?
        .ok_or_else(|| refusal("create pane failed: pane too small"))?;
    // If the pane was active, its successor is one that was there already.
    call.server.window_mut(target).panes.retain(|&pane| pane != MOVING);
    call.server.window_mut(source).remove(source.pane);
    let window = call.server.window_mut(target);
    window.layout.replace_panes(&mut |pane| if pane == MOVING { source.pane } else { pane });
    window.panes.insert(window.position(target.pane) + usize::from(!command.has('b')), source.pane);
    if !command.has('d') {
        window.select(source.pane);
        call.select_window(target);
    }
    call.server.drop_empty();
    Ok(())
}

pub async fn clear_history(call: &mut Call<'_>, command: &Command) -> Result<()> {
    let place = call.target(command, Kind::Pane)?;
    let record = call.record(place).clone();
    call.programs.entry(record.id).and_modify(|program| program.is_fresh = false);
    unless_gone(call.client.clear_scrollback(&record).await)
}

/// Shows bytes in a pane, as if its program had printed them.
pub async fn write_to_terminal(call: &mut Call<'_>, place: Place, mut bytes: impl Read) -> Result<()> {
    let path = call.record(place).status.pid.filter(|_| !call.is_dead(place)).and_then(clients::terminal_of);
    let Some(path) = path else { return Ok(()) };
    call.release().await?;
    let flags = OFlags::WRONLY | OFlags::NOCTTY | OFlags::CLOEXEC;
    let terminal = rustix::fs::open(&path, flags, Mode::empty()).context(format!("cannot open {path}"))?;
    std::io::copy(&mut bytes, &mut std::fs::File::from(terminal))
        .map(drop)
        .context(format!("cannot write to {path}"))
}
