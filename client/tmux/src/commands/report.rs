//! The commands that print what there is.

use persist_client::Format;
use persist_model::holder::{MAX_READ, Select};
use persist_model::layout::Place;
use persist_model::{Result, Timestamp};

use super::{buffers, panes};
use crate::call::Call;
use crate::errors::{not_implemented, refusal};
use crate::syntax::Command;
use crate::target::Kind;
use crate::variables::{About, NAMES, seconds};
use crate::{catalog, format};

const MESSAGE: &str =
    "[#{session_name}] #{window_index}:#{window_name}, current pane #{pane_index} - (%H:%M %d-%b-%y)";
const SESSION: &str = "#{session_name}: #{session_windows} windows (created #{t:session_created})\
    #{?session_grouped, (group #{session_group}),}#{?session_attached, (attached),}";
const WINDOW: &str = "#{window_index}: #{window_name}#{window_raw_flags} (#{window_panes} panes) [#{window_width}x#{window_height}] ";
const WINDOW_END: &str = "[layout #{window_layout}] #{window_id}#{?window_active, (active),}";
const PANE: &str = "#{pane_index}: [#{pane_width}x#{pane_height}] [history #{history_size}/#{history_limit}] \
    #{pane_id}#{?pane_active, (active),}#{?pane_dead, (dead),}";
const CLIENT: &str =
    "#{client_name}: #{session_name} [#{client_width}x#{client_height} #{client_termname}] (#{client_flags})";
const BUFFER: &str = "#{buffer_name}: #{buffer_size} bytes: \"#{buffer_sample}\"";
const COMMAND: &str =
    "#{command_list_name}#{?command_list_alias, (#{command_list_alias}),} #{command_list_usage}";

/// How many messages are kept for each client.
const MESSAGES: usize = 20;

/// Without `-p` the message is for the status line. There is none, so only a control client and `show-messages` get it.
pub async fn display_message(call: &mut Call<'_>, command: &Command) -> Result<()> {
    let place = call.nearest_target(command);
    if let Some(place) = place.filter(|_| command.has('I')) {
        return panes::write_to_terminal(call, place, std::io::stdin()).await;
    }
    if command.has('F') && !command.words.is_empty() {
        return Err(refusal("only one of -F or argument must be given"));
    }
    let client = call.target_client(command, 'c').ok();
    let shown = client.clone().filter(|client| place.is_none_or(|place| place.session == client.session));
    let about = About { client: shown, ..place.into() }.with("command", command.name);
    if command.has('a') {
        for name in NAMES.split_whitespace() {
            let value = call.expand(&format!("#{{{name}}}"), about.clone()).await;
            if !value.is_empty() {
                call.print(&format!("{name}={value}"));
            }
        }
        return Ok(());
    }
    let template = command.word(0).or(command.value('F')).unwrap_or(MESSAGE);
    let line = if command.has('l') {
        template.to_owned()
    } else {
        call.expand(&format::with_time(template), about).await
    };
    if command.has('p') {
        call.print(&line);
    } else if let Some(client) = client.and_then(|client| call.client_mut(&client)) {
        client.messages.push((Timestamp::now(), line));
        client.messages.drain(..client.messages.len().saturating_sub(MESSAGES));
    }
    Ok(())
}

pub async fn show_messages(call: &mut Call<'_>, command: &Command) -> Result<()> {
    let clients = call.server.clients.iter().filter(|_| !command.has('J') && !command.has('T'));
    let mut messages: Vec<_> = clients
        .flat_map(|client| {
            client.messages.iter().map(|(time, text)| (*time, format!("{} message: {text}", client.name)))
        })
        .collect();
    messages.sort();
    for (time, text) in messages.into_iter().rev() {
        let time =
            call.expand("#{t/p:message_time}", About::default().with("message_time", seconds(time))).await;
        call.print(&format!("{time}: {text}"));
    }
    Ok(())
}

/// Nothing is ever prompted for.
pub fn show_prompt_history(call: &mut Call, command: &Command) -> Result<()> {
    let kinds = ["command", "search", "target", "window-target"];
    if let Some(kind) = command.value('T').filter(|kind| !kinds.contains(kind)) {
        return Err(refusal(format!("invalid type: {kind}")));
    }
    let shown = kinds.into_iter().filter(|kind| command.value('T').is_none_or(|wanted| wanted == *kind));
    shown.for_each(|kind| call.print(&format!("History for {kind}:\n\n")));
    Ok(())
}

pub async fn list(call: &mut Call<'_>, command: &Command) -> Result<()> {
    let (all, default) = subjects(call, command)?;
    let all: Vec<About> = all.into_iter().enumerate().map(|(line, about)| about.with("line", line)).collect();
    let wanted = call.expand_all(command.value('f').unwrap_or("1"), &all).await;
    let all: Vec<About> = all
        .into_iter()
        .zip(wanted)
        .filter_map(|(about, wanted)| format::is_true(&wanted).then_some(about))
        .collect();
    let all =
        if command.has('F') { all } else { all.into_iter().map(|about| as_pushed(call, about)).collect() };
    for line in call.expand_all(command.value('F').unwrap_or(&default), &all).await {
        call.print(&line);
    }
    Ok(())
}

/// For the listing that people read, a count of lines that is up to a second old saves asking every holder.
fn as_pushed(call: &Call, about: About) -> About {
    match about.place.and_then(|place| call.summary(place).live.as_ref()) {
        Some(live) => about.with("history_size", live.history_lines),
        None => about,
    }
}

/// What a listing is of, and its default format.
fn subjects(call: &mut Call, command: &Command) -> Result<(Vec<About>, String)> {
    let target = match command.name {
        "list-panes" => Some(call.target(command, Kind::Window)?),
        "list-windows" => Some(call.target(command, Kind::Session)?),
        "list-clients" if command.has('t') => Some(call.target(command, Kind::Session)?),
        _ => None,
    };
    let server = &call.server;
    let is_wanted = |session| command.has('a') || target.is_none_or(|target| target.session == session);
    let sessions = server.session_ids().into_iter().filter(|&session| is_wanted(session));
    let of_kind = |places: Vec<Place>, kind| {
        places.into_iter().map(|place| About::from(place).with("pane_format", 0).with(kind, 1)).collect()
    };
    Ok(match (command.name, target) {
        ("list-sessions", _) => {
            (of_kind(sessions.map(|id| server.in_session(id)).collect(), "session_format"), SESSION.into())
        }
        ("list-windows", _) => {
            let default = if command.has('a') { ["#{session_name}:", WINDOW] } else { [WINDOW, WINDOW_END] };
            (
                of_kind(sessions.flat_map(|id| server.windows_of(id)).collect(), "window_format"),
                default.concat(),
            )
        }
        ("list-panes", Some(target)) if !command.has('a') && !command.has('s') => {
            (of_kind(server.panes_of(target), "pane_format"), PANE.into())
        }
        ("list-panes", _) => {
            let places = server.places().into_iter().filter(|place| is_wanted(place.session)).collect();
            (
                of_kind(places, "pane_format"),
                [if command.has('a') { "#{session_name}:" } else { "" }, "#{window_index}.", PANE].concat(),
            )
        }
        ("list-clients", _) => {
            let clients = call.clients().into_iter().filter(|client| is_wanted(client.session));
            let about = |client: persist_model::layout::Client| About {
                place: Some(server.in_session(client.session)),
                client: Some(client),
                ..About::default()
            };
            (clients.map(about).collect(), CLIENT.into())
        }
        ("list-buffers", _) => (
            server
                .buffers
                .iter()
                .rev()
                .map(|buffer| About { buffer: Some(buffer.clone()), ..About::default() })
                .collect(),
            BUFFER.into(),
        ),
        _ => {
            let only = command.word(0).map(catalog::find).transpose()?;
            let about = |entry: catalog::Entry| {
                About::default()
                    .with("command_list_name", entry.name)
                    .with("command_list_alias", entry.alias)
                    .with("command_list_usage", entry.usage)
            };
            (
                catalog::entries()
                    .filter(|entry| only.is_none_or(|only| only.name == entry.name))
                    .map(about)
                    .collect(),
                COMMAND.into(),
            )
        }
    })
}

pub async fn capture_pane(call: &mut Call<'_>, command: &Command) -> Result<()> {
    let place = call.target(command, Kind::Pane)?;
    if command.has('a') {
        match call.expand("#{alternate_on}", place).await.as_str() {
            "1" => return Err(not_implemented("capture-pane -a")),
            _ if !command.has('q') => return Err(refusal("no alternate screen")),
            _ => {}
        }
    }
    // As in tmux, what is not a number counts as not given.
    let mut row = async |flag, furthest: i32, default: i32| match command.value(flag) {
        Some("-") => i64::from(furthest),
        given => call.expand(given.unwrap_or_default(), place).await.parse().unwrap_or(default).into(),
    };
    let rows = Select::Rows {
        start: row('S', i32::MIN, 0).await,
        end: row('E', i32::MAX, i32::MAX).await,
        join: command.has('J'),
    };
    let format = Format { ansi: command.has('e'), max_bytes: MAX_READ, ..Format::default() };
    let mut text = match command.has('a') || command.has('P') {
        true => "\n".to_owned(),
        false => call.client.read(call.record(place), rows, format).await?.text,
    };
    if command.has('C') {
        text = text.replace('\\', "\\\\").replace('\x1b', "\\033");
    }
    if !command.has('p') {
        return buffers::store(call, command.value('b'), text.into());
    }
    call.print_bytes(text.into());
    Ok(())
}
