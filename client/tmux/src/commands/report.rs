//! The commands that print what there is.

use persist_client::Format;
use persist_model::Result;
use persist_model::holder::{MAX_READ, Select};

use super::buffers;
use crate::call::Call;
use crate::errors::refusal;
use crate::format;
use crate::server::PanePath;
use crate::syntax::Command;
use crate::target::Kind;

const MESSAGE: &str =
    "[#{session_name}] #{window_index}:#{window_name}, current pane #{pane_index} - (%H:%M %d-%b-%y)";
const SESSION: &str = "#{session_name}: #{session_windows} windows (created #{t:session_created})\
    #{?session_attached, (attached),}";
const WINDOW: &str = "#{window_index}: #{window_name}#{window_raw_flags} (#{window_panes} panes) \
    [#{window_width}x#{window_height}] #{window_id}#{?window_active, (active),}";
const PANE: &str = "#{pane_index}: [#{pane_width}x#{pane_height}] [history #{history_size}/#{history_limit}] \
    #{pane_id}#{?pane_active, (active),}#{?pane_dead, (dead),}";

/// Without `-p` the message is for the status line, and there is none.
pub async fn display_message(call: &mut Call<'_>, command: &Command) -> Result<()> {
    if command.has('F') && !command.words.is_empty() {
        return Err(refusal("only one of -F or argument must be given"));
    }
    if !command.has('p') {
        return Ok(());
    }
    let place = call.nearest_target(command);
    if let Some(place) = place {
        call.refresh(place).await;
    }
    let template = command.word(0).or(command.value('F')).unwrap_or(MESSAGE);
    let line = call.expand(&format::with_time(template), place)?;
    call.print(&line);
    Ok(())
}

pub async fn list_sessions(call: &mut Call<'_>, command: &Command) -> Result<()> {
    let places = call.server.places_where(|&place| place == call.server.in_session(place.session));
    list(call, command, places, SESSION).await
}

pub async fn list_windows(call: &mut Call<'_>, command: &Command) -> Result<()> {
    let target = call.target(command, Kind::Session)?;
    let places = call.server.places_where(|&place| {
        (command.has('a') || place.session == target.session)
            && place == call.server.in_window(place.session, place.window)
    });
    let prefix = if command.has('a') { "#{session_name}:" } else { "" };
    list(call, command, places, &format!("{prefix}{WINDOW}")).await
}

pub async fn list_panes(call: &mut Call<'_>, command: &Command) -> Result<()> {
    let (server, target) = (&call.server, call.target(command, Kind::Window)?);
    let (places, prefix) = if command.has('a') {
        (server.places(), "#{session_name}:#{window_index}.")
    } else if command.has('s') {
        (server.places_where(|place| place.session == target.session), "#{window_index}.")
    } else {
        (server.places_where(|place| place.window == target.window), "")
    };
    list(call, command, places, &format!("{prefix}{PANE}")).await
}

async fn list(call: &mut Call<'_>, command: &Command, places: Vec<PanePath>, default: &str) -> Result<()> {
    for session in places.chunk_by(|a, b| a.session == b.session) {
        call.refresh(session[0]).await;
    }
    for place in places {
        if format::is_true(&call.expand(command.value('f').unwrap_or("1"), Some(place))?) {
            let line = call.expand(command.value('F').unwrap_or(default), Some(place))?;
            call.print(&line);
        }
    }
    Ok(())
}

pub async fn capture_pane(call: &mut Call<'_>, command: &Command) -> Result<()> {
    let place = call.target(command, Kind::Pane)?;
    // As in tmux, what is not a number counts as not given.
    let row = |flag, furthest: i32, default: i32| match command.value(flag) {
        Some("-") => i64::from(furthest),
        given => given.and_then(|row| row.parse().ok()).unwrap_or(default).into(),
    };
    let rows = Select::Rows {
        start: row('S', i32::MIN, 0),
        end: row('E', i32::MAX, i32::MAX),
        join: command.has('J'),
    };
    let format = Format { ansi: command.has('e'), max_bytes: MAX_READ, ..Format::default() };
    let text = call.client.read(call.server.record(place), rows, format).await?.text;
    match command.has('p') {
        true => call.caller.output.extend(text.bytes()),
        false => buffers::store(&mut call.server, command.value('b'), text.into()),
    }
    Ok(())
}
