//! The commands that select, name, size, attach and kill.

use std::io::{IsTerminal, stdin};

use persist_model::{Result, Size, Timestamp};

use crate::call::{Attachment, Call, DeferredAction};
use crate::errors::{refusal, unless_gone};
use crate::server::PanePath;
use crate::syntax::{self, Command};
use crate::target::Kind;

/// With `-a`, kills the target's siblings instead.
pub fn kill(call: &mut Call, command: &Command) -> Result<DeferredAction> {
    let kind = match command.name {
        "kill-pane" => Kind::Pane,
        "kill-window" => Kind::Window,
        "kill-session" => Kind::Session,
        _ => {
            let mut server = std::mem::take(&mut call.server);
            return Ok(DeferredAction::Kill(server.remove(&server.places())));
        }
    };
    let target = call.target(command, kind)?;
    let doomed = call.server.places_where(|place| {
        let (is_sibling, is_target) = match kind {
            Kind::Pane => (place.window == target.window, place.pane == target.pane),
            Kind::Window => (place.session == target.session, place.window == target.window),
            Kind::Session => (true, place.session == target.session),
        };
        is_sibling && is_target != command.has('a')
    });
    Ok(DeferredAction::Kill(call.server.remove(&doomed)))
}

pub async fn select_pane(call: &mut Call<'_>, command: &Command) -> Result<()> {
    let mut place = call.target(command, Kind::Pane)?;
    if command.has('l') {
        place.pane = call.server.window_mut(place).focus.previous().ok_or_else(|| refusal("no last pane"))?;
    }
    if let Some(style) = command.value('P') {
        let styles = ["window-style", "window-active-style"].map(|name| (name.to_owned(), style.to_owned()));
        call.server.pane_mut(place).options.extend(styles);
    }
    let Some(title) = command.value('T') else {
        call.server.window_mut(place).focus.select(place.pane);
        call.caller.selected = Some(place.pane);
        return Ok(());
    };
    call.refresh(place).await;
    let titles = (Some(call.expand(title, Some(place))?), call.server.record(place).status.title.clone());
    let pane = call.server.pane_mut(place);
    (pane.title, pane.covered_title) = titles;
    Ok(())
}

pub fn select_window(call: &mut Call, command: &Command) -> Result<()> {
    let mut place = call.target(command, Kind::Window)?;
    let moves = [('l', "last"), ('n', "next"), ('p', "previous")];
    if let Some((_, way)) = moves.into_iter().find(|(flag, _)| command.has(*flag)) {
        let found = call.finder()?.find(&format!("${}:{{{way}}}", place.session), Kind::Window).ok();
        let other = found.filter(|found| *found != call.server.in_session(place.session));
        place = other.ok_or_else(|| refusal(format!("no {way} window")))?;
    }
    call.server.session_mut(place).focus.select(place.window);
    call.caller.selected = Some(call.server.in_session(place.session).pane);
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
    let name = checked_name(&call.expand(&command.words[0], Some(target))?)?;
    if call.server.session_named(&name).is_some_and(|other| other != target.session) {
        return Err(refusal(format!("duplicate session: {name}")));
    }
    let ours = call.server.places_where(|&place| {
        let renamed_by_user = !call.server.record(place).name.as_str().starts_with(call.stem(place).as_str());
        place.session == target.session && !renamed_by_user
    });
    call.server.session_mut(target).name = name;
    for place in ours {
        // If persist's name is taken, the old one will do.
        _ = call.client.rename(call.server.record(place), call.stem(place)).await;
    }
    Ok(())
}

pub fn rename_window(call: &mut Call, command: &Command) -> Result<()> {
    let place = call.target(command, Kind::Window)?;
    call.server.window_mut(place).name = Some(call.expand(&command.words[0], Some(place))?);
    Ok(())
}

/// `size`, with what `-x` and `-y` change. For either, `-` means the terminal's.
pub fn size(command: &Command, size: Size, terminal: Option<Size>) -> Result<Size> {
    let side = |flag, name, now, terminal| match command.value(flag) {
        None => Ok(now),
        Some("-") => Ok(terminal),
        Some(text) => syntax::number(text, 1..=u16::MAX.into())
            .map(|length| length as u16)
            .map_err(|why| refusal(format!("{name} {why}"))),
    };
    let terminal = terminal.unwrap_or_default();
    let cols = side('x', "width", size.cols, terminal.cols)?;
    Ok(Size { cols, rows: side('y', "height", size.rows, terminal.rows)? }.clamped())
}

pub async fn resize_window(call: &mut Call<'_>, command: &Command) -> Result<()> {
    let target = call.target(command, Kind::Window)?;
    call.refresh(target).await;
    let size = size(command, call.server.record(target).status.size, None)?;
    for place in call.server.places_where(|place| place.window == target.window) {
        unless_gone(call.client.resize(call.server.record(place), size).await)?;
        call.server.summaries.entry(place.pane).and_modify(|summary| summary.record.status.size = size);
    }
    Ok(())
}

pub async fn clear_history(call: &mut Call<'_>, command: &Command) -> Result<()> {
    let place = call.target(command, Kind::Pane)?;
    call.server.summaries.entry(place.pane).and_modify(|summary| summary.live = None);
    unless_gone(call.client.clear_scrollback(call.server.record(place)).await)
}

pub async fn attach_session(call: &mut Call<'_>, command: &Command) -> Result<()> {
    if call.server.sessions.is_empty() {
        return Err(refusal("no sessions"));
    }
    let place = call.target(command, Kind::Session)?;
    attach(call, place, command.has('d'), command.has('r')).await
}

/// Arranges for the session to be shown once the last command has run.
pub async fn attach(call: &mut Call<'_>, place: PanePath, alone: bool, read_only: bool) -> Result<()> {
    require_terminal(call)?;
    if alone {
        detach(call, place).await?;
    }
    call.server.window_mut(place).focus.select(place.pane);
    let session = call.server.session_mut(place);
    session.focus.select(place.window);
    session.used = Timestamp::now();
    call.caller.selected = Some(place.pane);
    call.caller.attach = Some(Attachment { session: place.session, read_only });
    Ok(())
}

pub fn require_terminal(call: &Call) -> Result<()> {
    if !stdin().is_terminal() {
        return Err(refusal("open terminal failed: not a terminal"));
    }
    if call.own_pane().is_some() && std::env::var_os("TMUX").is_some_and(|value| !value.is_empty()) {
        return Err(refusal("sessions should be nested with care, unset $TMUX to force"));
    }
    Ok(())
}

pub async fn detach_client(call: &mut Call<'_>, command: &Command) -> Result<()> {
    let place = call.finder()?.find(command.value('s').unwrap_or_default(), Kind::Session)?;
    detach(call, place).await
}

async fn detach(call: &Call<'_>, target: PanePath) -> Result<()> {
    for place in call.server.places_where(|place| place.session == target.session) {
        unless_gone(call.client.detach(call.server.record(place)).await)?;
    }
    Ok(())
}
