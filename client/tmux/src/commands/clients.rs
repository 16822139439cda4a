//! The commands that attach, move and detach clients.

use std::io::{IsTerminal, stdin};

use persist_model::layout::{Client, Place, ProcessId};
use persist_model::{Result, Timestamp};

use super::{environment, windows};
use crate::call::Call;
use crate::clients::{CONTROL, VIEWER, name_of};
use crate::errors::{not_implemented, refusal, unless_gone};
use crate::syntax::Command;
use crate::target::{self, Kind};

const FLAGS: [&str; 6] =
    ["active-pane", "ignore-size", "no-detach-on-destroy", "no-output", "read-only", "wait-exit"];

/// A target of `attach-session` or `switch-client` is a session, unless it is plainly something smaller.
fn target(call: &mut Call, command: &Command) -> Result<Place> {
    let is_pane = command.value('t').is_some_and(|word| word.contains([':', '.', '%']));
    call.target(command, if is_pane { Kind::Pane } else { Kind::Session })
}

pub async fn attach_session(call: &mut Call<'_>, command: &Command) -> Result<()> {
    if call.server.sessions.is_empty() {
        return Err(refusal("no sessions"));
    }
    let place = target(call, command)?;
    if command.has('c') {
        call.server.session_mut(place).directory =
            call.directory(command, 'c', Some(place)).await.display().to_string();
    }
    attach(call, command, place, command.has('d') || command.has('x')).await
}

/// Makes this process a client of the session. It shows that once the last command has run.
pub async fn attach(call: &mut Call<'_>, command: &Command, place: Place, alone: bool) -> Result<()> {
    require_terminal(call)?;
    if !command.has('E') && command.name == "attach-session" {
        let updated = environment::from_caller(call, Some(place));
        call.server.session_mut(place).environment.extend(updated);
    }
    if call.own_client().is_none() {
        let is_control = call.control.is_some();
        call.server.clients.push(Client {
            process: call.process,
            name: if is_control && !stdin().is_terminal() {
                format!("client-{}", call.process.pid)
            } else {
                name_of(call.process.pid)
            },
            terminal_type: std::env::var("TERM").unwrap_or_default(),
            session: place.session,
            created: Timestamp::now(),
            size: call.output.size().filter(|_| !is_control),
            flags: is_control.then(|| CONTROL.to_owned()).into_iter().collect(),
            ..Client::default()
        });
    }
    let own = Client { process: call.process, ..Client::default() };
    let read_only = command.has('r').then_some("read-only,ignore-size");
    command.value('f').into_iter().chain(read_only).for_each(|flags| set_flags(call, &own, flags));
    show(call, &own, place);
    let others = call
        .clients()
        .into_iter()
        .filter(|client| alone && client.session == place.session && client.process != own.process);
    detach(call, others.collect()).await
}

pub fn require_terminal(call: &Call) -> Result<()> {
    if call.control.is_some() {
        return Ok(());
    }
    if !stdin().is_terminal() {
        return Err(refusal("open terminal failed: not a terminal"));
    }
    let is_in_a_pane = call.own_pane().is_some_and(|place| {
        !call.server.panes[&place.pane].adopted
            && Some(call.record(place).id) == persist_client::os::own_session()
    });
    if is_in_a_pane && std::env::var_os("TMUX").is_some_and(|value| !value.is_empty()) {
        return Err(refusal("sessions should be nested with care, unset $TMUX to force"));
    }
    Ok(())
}

fn show(call: &mut Call, client: &Client, place: Place) {
    call.server.window_mut(place).select(place.pane);
    call.select_window(place);
    call.server.session_mut(place).attached = Some(Timestamp::now());
    if let Some(client) = call.client_mut(client).filter(|client| client.session != place.session) {
        client.last_session = Some(std::mem::replace(&mut client.session, place.session));
    }
}

/// A `!` before a flag takes it away.
fn set_flags(call: &mut Call, client: &Client, flags: &str) {
    let Some(client) = call.client_mut(client) else { return };
    for word in flags.split(',') {
        let Some(flag) = FLAGS.into_iter().find(|flag| *flag == word.trim_start_matches('!')) else {
            continue;
        };
        client.flags.retain(|other| other != flag);
        client.flags.extend((flag == word).then(|| flag.to_owned()));
    }
}

pub async fn switch(call: &mut Call<'_>, command: &Command) -> Result<()> {
    let (client, mut place) = (call.target_client(command, 'c')?, target(call, command)?);
    if command.has('r') {
        set_flags(
            call,
            &client,
            if client.has_flag("read-only") { "!read-only,!ignore-size" } else { "read-only,ignore-size" },
        );
    }
    if command.has('T') {
        return Ok(());
    }
    if let Some((_, way)) =
        [('n', "next"), ('p', "previous"), ('l', "last")].into_iter().find(|(flag, _)| command.has(*flag))
    {
        let session = match way {
            "last" => client.last_session.filter(|session| call.server.sessions.contains_key(session)),
            _ => target::step(&call.server.session_ids(), client.session, &format!("{{{way}}}"))
                .filter(|&other| other != client.session),
        };
        place = call.server.in_session(session.ok_or_else(|| refusal(format!("can't find {way} session")))?);
    }
    show(call, &client, place);
    let to = call.record(place).id;
    match call.viewed_by(&client).filter(|from| client.has_flag(VIEWER) && from.id != to) {
        Some(from) => call.move_terminal(from, to).await,
        None => Ok(()),
    }
}

pub async fn detach_client(call: &mut Call<'_>, command: &Command) -> Result<()> {
    if command.has('E') {
        return Err(not_implemented("detach-client -E"));
    }
    let mut clients = call.clients();
    if command.has('s') {
        let session = call.source(command, Kind::Session)?.session;
        clients.retain(|client| client.session == session);
    } else {
        let target = call.target_client(command, 't')?;
        clients.retain(|client| (client.process == target.process) != command.has('a'));
    }
    detach(call, clients).await
}

async fn detach(call: &mut Call<'_>, clients: Vec<Client>) -> Result<()> {
    for record in
        clients.iter().filter(|client| client.has_flag(VIEWER)).filter_map(|viewer| call.viewed_by(viewer))
    {
        unless_gone(call.client.detach(record).await)?;
    }
    call.detach(&clients.iter().map(|client| client.process).collect::<Vec<_>>());
    Ok(())
}

impl Call<'_> {
    /// The clients see that they are no longer listed, and leave.
    pub fn detach(&mut self, processes: &[ProcessId]) {
        let left = self.server.clients.extract_if(.., |client| processes.contains(&client.process));
        for session in left.map(|client| client.session).collect::<Vec<_>>() {
            let Some(group) = self.server.sessions.get(&session).map(|session| &session.group) else {
                continue;
            };
            let members = self
                .server
                .sessions
                .values()
                .filter(|other| group.is_some() && other.group == *group)
                .count();
            let is_doomed = match self.server.session_option(session, "destroy-unattached") {
                Some("keep-last") => members > 1,
                Some("keep-group") => members != 1,
                choice => choice == Some("on"),
            };
            if is_doomed && self.server.clients.iter().all(|client| client.session != session) {
                windows::remove_session(&mut self.server, session);
            }
        }
    }
}

pub fn refresh(call: &mut Call, command: &Command) -> Result<()> {
    let client = call.target_client(command, 't')?;
    command.values('f').chain(command.values('F')).for_each(|flags| set_flags(call, &client, flags));
    if ['A', 'B', 'C'].into_iter().any(|flag| command.has(flag)) && !client.has_flag(CONTROL) {
        return Err(refusal("not a control client"));
    }
    if let Some(text) = command.value('C') {
        let (window, size) = text.split_once(':').map_or((None, text), |(window, size)| (Some(window), size));
        let size = size.replace(',', "x").parse().map_err(|_| refusal("bad size argument"))?;
        match window {
            Some(window) => {
                _ = target::id(window, '@')
                    .and_then(|id| call.server.windows.get_mut(&id))
                    .map(|window| window.layout.resize_to(size))
            }
            None => _ = call.client_mut(&client).map(|client| client.size = Some(size)),
        }
    }
    if command.has('A') || command.has('B') {
        let control = call.control.as_mut().filter(|_| client.process == call.process);
        let control = control.ok_or_else(|| not_implemented("refresh-client -A or -B for another client"))?;
        for (pane, state) in command.values('A').filter_map(|word| word.split_once(':')) {
            let Some(pane) = target::id(pane, '%') else { continue };
            _ = if matches!(state, "off" | "pause") {
                control.muted.insert(pane)
            } else {
                control.muted.remove(&pane)
            };
        }
        for word in command.values('B') {
            match word.splitn(3, ':').collect::<Vec<_>>()[..] {
                [name, what, format] => {
                    control.subscriptions.insert(name.into(), (what.into(), format.into()))
                }
                _ => control.subscriptions.remove(word),
            };
        }
    }
    Ok(())
}

/// To lock or suspend means nothing for a control client, and cannot be done to a terminal.
pub fn refuse_for_terminals(call: &mut Call, command: &Command) -> Result<()> {
    let mut clients = call.clients();
    match command.name {
        "lock-server" => {}
        "lock-session" => {
            let session = call.target(command, Kind::Session)?.session;
            clients.retain(|client| client.session == session);
        }
        _ => clients = vec![call.target_client(command, 't')?],
    }
    if clients.iter().all(|client| client.has_flag(CONTROL)) {
        Ok(())
    } else {
        Err(not_implemented(command.name))
    }
}
