//! The commands that divide and size a window.

use persist_model::layout::{Axis, Cell, Id, Place, Value};
use persist_model::{Result, Size};

use super::create;
use super::panes::DIRECTIONS;
use crate::call::Call;
use crate::errors::refusal;
use crate::geometry::{self, PRESETS, Preset, Split, StatusLine};
use crate::syntax::{self, Command};
use crate::target::Kind;

const ANY_LENGTH: std::ops::RangeInclusive<i64> = 0..=i32::MAX as i64;

fn status_line(call: &Call, place: Place) -> StatusLine {
    match call.settings(place).text("pane-border-status").as_str() {
        "top" => StatusLine::Top,
        "bottom" => StatusLine::Bottom,
        _ => StatusLine::None,
    }
}

/// Puts `pane` in the window beside `target`, as the flags of `split-window` say. `None` if there is no room.
pub async fn make_room(
    call: &mut Call<'_>,
    command: &Command,
    target: Place,
    pane: Id,
) -> Result<Option<()>> {
    let (axis, before, full) =
        (if command.has('h') { Axis::X } else { Axis::Y }, command.has('b'), command.has('f'));
    let was_zoomed = std::mem::take(&mut call.server.window_mut(target).zoomed);
    let (rect, window) = (call.server.rect(target), &call.server.windows[&target.window]);
    let whole = if full {
        window.layout.length(axis)
    } else if axis == Axis::X {
        rect.width
    } else {
        rect.height
    };
    call.server.window_mut(target).zoomed = was_zoomed;
    let length =
        match command.value('l').map(str::to_owned).or(command.value('p').map(|share| format!("{share}%"))) {
            Some(text) => Some(
                syntax::length(&call.expand(&text, target).await, whole, ANY_LENGTH)
                    .map_err(|why| refusal(format!("size {why}")))?,
            ),
            None => None,
        };
    let window = call.server.window_mut(target);
    Ok(geometry::split(&mut window.layout, target.pane, pane, Split { axis, length, before, full }).map(
        |()| {
            let position = match (full, before) {
                (true, true) => 0,
                (true, false) => window.panes.len(),
                (false, _) => window.position(target.pane) + usize::from(!before),
            };
            window.panes.insert(position, pane);
            window.zoomed = false;
        },
    ))
}

pub fn select(call: &mut Call, command: &Command) -> Result<()> {
    let place =
        call.target(command, if command.name == "select-layout" { Kind::Pane } else { Kind::Window })?;
    let window = call.server.windows[&place.window].clone();
    let last = PRESETS.iter().position(|name| window.preset.as_deref() == Some(name));
    let previous = window.previous_layout.as_ref().filter(|_| command.has('o')).map(Cell::to_string);
    let (mut layout, mut preset) = (window.layout.clone(), None);
    if command.name == "next-layout" || command.has('n') {
        preset = Some(last.map_or(0, |last| (last + 1) % PRESETS.len()));
    } else if command.name == "previous-layout" || command.has('p') {
        preset = Some((last.unwrap_or(0) + PRESETS.len() - 1) % PRESETS.len());
    } else if command.has('E') {
        geometry::spread(&mut layout, place.pane, status_line(call, place));
    } else if let Some(word) = command.word(0).or(previous.as_deref()) {
        let started: Vec<usize> = (0..PRESETS.len()).filter(|&at| PRESETS[at].starts_with(word)).collect();
        preset = PRESETS
            .iter()
            .position(|name| *name == word)
            .or(started.first().copied().filter(|_| started.len() == 1));
        if preset.is_none() {
            layout = custom(word, &window.panes).map_err(|why| refusal(format!("{why}: {word}")))?;
            if call.settings(place).text("window-size") == "manual" {
                Axis::BOTH.into_iter().for_each(|axis| layout.resize(axis, window.layout.length(axis)));
            }
        }
    } else if !command.has('o') {
        preset = last;
    }
    if let Some(preset) = preset.filter(|_| window.panes.len() > 1) {
        layout = arrange(call, place, PRESETS[preset]);
    }
    let window = call.server.window_mut(place);
    window.previous_layout = Some(std::mem::replace(&mut window.layout, layout));
    (window.preset, window.zoomed) =
        (preset.map(|at| PRESETS[at].to_owned()).or(window.preset.take()), false);
    Ok(())
}

/// The panes take the cells in order, and the cells that are left over go.
fn custom(text: &str, panes: &[Id]) -> Result<Cell, String> {
    let mut layout: Cell = text.parse().map_err(|_| "invalid layout")?;
    let cells = layout.rects().len();
    if panes.len() > cells {
        return Err(format!("have {} panes but need {cells}", panes.len()));
    }
    let spare = (0..(cells - panes.len()) as Id).map(|at| Id::MAX - at);
    let mut ids = panes.iter().copied().chain(spare.clone().rev());
    layout.replace_panes(&mut |_| ids.next().unwrap_or_default());
    spare.for_each(|pane| layout.remove(pane));
    Ok(layout)
}

fn arrange(call: &Call, place: Place, name: &str) -> Cell {
    let (window, settings) = (&call.server.windows[&place.window], call.settings(place));
    let preset = Preset { panes: &window.panes, room: &window.layout, status: status_line(call, place) };
    let main = |axis, side: &str, default| {
        let length = |option| {
            syntax::length(
                &settings.text(&format!("{option}-pane-{side}")),
                window.layout.length(axis) - 1,
                ANY_LENGTH,
            )
        };
        preset.main(
            axis,
            length("main").unwrap_or(default),
            length("other").unwrap_or(0),
            name.ends_with("-mirrored"),
        )
    };
    match name.trim_end_matches("-mirrored") {
        "even-horizontal" => preset.even(Axis::X),
        "even-vertical" => preset.even(Axis::Y),
        "main-horizontal" => main(Axis::Y, "height", 24),
        "main-vertical" => main(Axis::X, "width", 80),
        _ => preset.tiled(settings.count("tiled-layout-max-columns") as usize),
    }
}

/// The direction that a flag gives, and how far along it the command's word says.
fn adjustment(command: &Command) -> Result<Option<(Axis, i64)>> {
    let distance = syntax::number(command.word(0).unwrap_or("1"), 1..=i32::MAX.into())
        .map_err(|why| refusal(format!("adjustment {why}")))?;
    let direction = DIRECTIONS.into_iter().find(|(flag, ..)| command.has(*flag));
    Ok(direction.map(|(_, axis, forwards)| (axis, if forwards { distance } else { -distance })))
}

pub fn resize_pane(call: &mut Call, command: &Command) -> Result<()> {
    let place = call.target(command, Kind::Pane)?;
    if command.has('T') || command.has('M') {
        return Ok(());
    }
    let window = call.server.window_mut(place);
    window.zoomed = command.has('Z') && !window.zoomed && window.panes.len() > 1;
    if window.zoomed {
        window.select(place.pane);
    }
    if command.has('Z') {
        return Ok(());
    }
    let (adjustment, rect) = (adjustment(command)?, call.server.rect(place));
    let layout = &mut call.server.window_mut(place).layout;
    let cell = layout.rects().into_iter().find(|(pane, _)| *pane == place.pane).unwrap_or_default().1;
    for (flag, axis, name, status) in
        [('x', Axis::X, "width", 0), ('y', Axis::Y, "height", cell.height - rect.height)]
    {
        if let Some(text) = command.value(flag) {
            let length = syntax::length(text, layout.length(axis), ANY_LENGTH)
                .map_err(|why| refusal(format!("{name} {why}")))?;
            geometry::resize_pane(layout, place.pane, axis, length + status);
        }
    }
    adjustment
        .into_iter()
        .for_each(|(axis, distance)| geometry::move_border(layout, place.pane, axis, distance));
    Ok(())
}

pub fn resize_window(call: &mut Call, command: &Command) -> Result<()> {
    let place = call.target(command, Kind::Window)?;
    let (adjustment, layout) = (adjustment(command)?, &call.server.windows[&place.window].layout);
    let mut size =
        create::size(command, Size { cols: layout.width as u16, rows: layout.height as u16 }, None)?;
    if let Some((axis, distance)) = adjustment {
        let side = if axis == Axis::X { &mut size.cols } else { &mut size.rows };
        *side = Some(i64::from(*side) + distance)
            .filter(|&length| length > 0)
            .map_or(*side, |length| length.min(Size::MAX.into()) as u16);
    }
    if command.has('A') || command.has('a') {
        let sizes = call
            .clients()
            .into_iter()
            .filter(|client| client.session == place.session)
            .filter_map(|client| client.size);
        let area = |size: &Size| u32::from(size.cols) * u32::from(size.rows);
        let chosen = if command.has('A') { sizes.max_by_key(area) } else { sizes.min_by_key(area) };
        size = chosen.or(call.settings(place).text("default-size").parse().ok()).unwrap_or_default();
    }
    let window = call.server.window_mut(place);
    window.layout.resize_to(size);
    window.options.insert("window-size".into(), Value::Text("manual".into()));
    Ok(())
}
