//! Control mode: commands come from standard input, and what happens is reported on standard output.

use std::collections::{BTreeMap, BTreeSet};
use std::os::fd::AsFd;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use persist_client::Client;
use persist_model::layout::{Id, Notice, Place, Server};
use persist_model::{Context, Record, Result};
use rustix::termios::{self, LocalModes, OptionalActions};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, oneshot};

use crate::call::Call;
use crate::errors::refusal;
use crate::syntax::Command;
use crate::variables::About;
use crate::{attach, job};

/// How often the formats of subscriptions are looked at.
const SUBSCRIPTION_INTERVAL: Duration = Duration::from_secs(1);

/// What only this process needs to know of being a control client.
#[derive(Default)]
pub struct Control {
    pub commands: u64,
    /// The commands come from standard input, and no longer from the arguments.
    pub is_reading: bool,
    /// By name: what each is about, and its format.
    pub subscriptions: BTreeMap<String, (String, String)>,
    /// The panes whose output is not wanted.
    pub muted: BTreeSet<Id>,
}

/// `is_terminal` is for `-CC`, with which a terminal emulator is the client.
pub async fn serve(mut call: Call<'_>, commands: Vec<Command>, is_terminal: bool) -> Result<u8> {
    let modes = termios::tcgetattr(std::io::stdin()).ok().filter(|_| is_terminal);
    if let Some(mut quiet) = modes.clone() {
        quiet.local_modes.remove(LocalModes::ECHO | LocalModes::ICANON);
        _ = termios::tcsetattr(std::io::stdin(), OptionalActions::Now, &quiet);
    }
    if is_terminal {
        call.print_bytes(b"\x1bP1000p".into());
    }
    let before = call.server.clone();
    call.control = Some(Control::default());
    call.run_line(commands).await;
    call.finish().await?;
    if call.own_client().is_some() {
        converse(&mut call, before).await?;
        call.status = 0;
    }
    attach::leave(&mut call, "%exit").await?;
    if is_terminal {
        call.output.print(b"\x1b\\");
    }
    _ = modes.map(|modes| termios::tcsetattr(std::io::stdin(), OptionalActions::Now, &modes));
    call.exit().await
}

async fn converse(call: &mut Call<'_>, mut reported: Server) -> Result<()> {
    call.control.iter_mut().for_each(|control| control.is_reading = true);
    let mut terminated = signal(SignalKind::terminate()).context("cannot handle signals")?;
    let mut lines = BufReader::new(tokio::io::stdin()).split(b'\n');
    let (sender, mut output) = mpsc::channel(16);
    let mut taps =
        Taps { client: call.client, sender, open: BTreeMap::new(), running: FuturesUnordered::new() };
    let (mut values, mut timer) = (BTreeMap::new(), tokio::time::interval(SUBSCRIPTION_INTERVAL));
    let (client, mut layouts) = (call.client, call.client.layouts(None).await?);
    while let Some(version) = call.take_from(layouts)
        && call.own_client().is_some()
    {
        // A client takes its first notification to mean that no output will be missed.
        taps.update(call).await;
        report(call, &reported).await;
        reported = call.server.clone();
        call.finish().await?;
        let mut changed = std::pin::pin!(client.layouts(Some(version)));
        layouts = loop {
            let has_subscriptions =
                call.control.as_ref().is_some_and(|control| !control.subscriptions.is_empty());
            tokio::select! {
                biased;
                _ = terminated.recv() => return Ok(()),
                line = lines.next_segment() => {
                    let line = line.ok().flatten().unwrap_or_default();
                    match String::from_utf8_lossy(&line).trim_end_matches('\r') {
                        "" => return Ok(()),
                        line => obey(call, line).await?,
                    }
                    break client.layouts(None).await?;
                }
                _ = timer.tick(), if has_subscriptions => {
                    report_subscriptions(call, &mut values).await;
                    call.finish().await?;
                }
                layouts = &mut changed => break layouts?,
                Some((pane, bytes)) = output.recv() => call.output.print(&output_line(pane, &bytes)),
                Some(()) = taps.running.next() => {}
            }
        };
    }
    Ok(())
}

async fn obey(call: &mut Call<'_>, line: &str) -> Result<()> {
    call.context.current = None;
    match call.parse(line) {
        Ok(commands) => call.run_line(commands).await,
        Err(fault) => {
            let guard = call.begin_block();
            call.end_block(guard, &Err(refusal(format!("parse error: {fault}"))));
        }
    }
    call.finish().await
}

fn output_line(pane: Id, bytes: &[u8]) -> Vec<u8> {
    let mut line = format!("%output %{pane} ").into_bytes();
    for &byte in bytes {
        if byte < b' ' || byte == b'\\' {
            line.extend(format!("\\{byte:03o}").bytes())
        } else {
            line.push(byte)
        }
    }
    line.push(b'\n');
    line
}

/// The output of the panes of the client's session.
struct Taps<'a> {
    client: &'a Client,
    sender: mpsc::Sender<(Id, Vec<u8>)>,
    /// By pane and run. Dropping the sender closes the tap.
    open: BTreeMap<(Id, u32), oneshot::Sender<()>>,
    running: FuturesUnordered<LocalBoxFuture<'a, ()>>,
}

impl Taps<'_> {
    async fn update(&mut self, call: &Call<'_>) {
        let (Some(own), Some(control)) = (call.own_client(), &call.control) else { return };
        let is_wanted = |place: &Place| {
            place.session == own.session
                && !own.has_flag("no-output")
                && !control.muted.contains(&place.pane)
                && !call.is_dead(*place)
        };
        let places = call.server.places().into_iter().filter(is_wanted);
        let wanted: BTreeMap<_, _> =
            places.map(|place| ((place.pane, call.record(place).status.runs), call.record(place))).collect();
        self.open.retain(|key, _| wanted.contains_key(key));
        for (key, record) in wanted {
            if !self.open.contains_key(&key)
                && let Some(closer) = self.start(key.0, record).await
            {
                self.open.insert(key, closer);
            }
        }
    }

    async fn start(&mut self, pane: Id, record: &Record) -> Option<oneshot::Sender<()>> {
        let ((mut reader, writer), (closer, closed)) = (job::pipe().ok()?, oneshot::channel());
        let (tap, sender) = (self.client.tap(record, writer.as_fd()).await.ok()?, self.sender.clone());
        let forward = async move {
            let mut bytes = vec![0; 8 << 10];
            while let Ok(count @ 1..) = reader.read(&mut bytes).await {
                _ = sender.send((pane, bytes[..count].to_vec())).await;
            }
        };
        self.running
            .push(futures_util::future::join(tap.run(closed.map(drop)), forward).map(drop).boxed_local());
        Some(closer)
    }
}

/// Prints what has happened since the server was as `before`.
async fn report(call: &mut Call<'_>, before: &Server) {
    for notice in call.server.notices_since(before) {
        let Some((template, place)) = notification(call, &notice) else { continue };
        let line = call.expand(&template, place).await;
        call.print(&line);
    }
    let (now, were) = (call.server.buffers.clone(), &before.buffers);
    for buffer in now.iter().filter(|buffer| !were.contains(buffer)) {
        call.print(&format!("%paste-buffer-changed {}", buffer.name));
    }
    for buffer in were.iter().filter(|old| now.iter().all(|buffer| buffer.name != old.name)) {
        call.print(&format!("%paste-buffer-deleted {}", buffer.name));
    }
    let messages = |server: &Server| {
        server.clients.iter().find(|client| client.process == call.process).map(|own| own.messages.clone())
    };
    let (now, were) = (messages(&call.server).unwrap_or_default(), messages(before).unwrap_or_default());
    now.iter()
        .filter(|message| !were.contains(message))
        .for_each(|(_, text)| call.print(&format!("%message {text}")));
}

/// A format, and the place to expand it for.
fn notification(call: &Call, notice: &Notice) -> Option<(String, Option<Place>)> {
    let (server, own) = (&call.server, call.own_client()?);
    let window = notice.window.as_ref().map(|(id, _)| *id);
    let in_window = server
        .places()
        .into_iter()
        .filter(|place| Some(place.window) == window)
        .min_by_key(|place| place.session != own.session);
    let in_window = in_window.map(|place| server.in_window(place.session, place.index));
    let session = notice.session.as_ref().map(|(id, _)| *id).filter(|id| server.sessions.contains_key(id));
    let is_ours = in_window.is_some_and(|place| place.session == own.session);
    let (unlinked, client) =
        (if is_ours { "" } else { "unlinked-" }, notice.client.clone().unwrap_or_default());
    let template = match notice.hook.as_str() {
        "window-layout-changed" if is_ours => {
            "%layout-change #{window_id} #{window_layout} #{window_visible_layout} #{window_raw_flags}"
                .to_owned()
        }
        "window-pane-changed" => "%window-pane-changed #{window_id} #{pane_id}".to_owned(),
        "window-linked" => format!("%{unlinked}window-add @{}", window?),
        "window-unlinked" => format!("%{unlinked}window-close @{}", window?),
        "window-renamed" => format!("%{unlinked}window-renamed #{{window_id}} #{{window_name}}"),
        "pane-mode-changed" => format!("%pane-mode-changed %{}", notice.pane?),
        "session-created" | "session-closed" => "%sessions-changed".to_owned(),
        "session-renamed" => "%session-renamed #{session_id} #{session_name}".to_owned(),
        "session-window-changed" => "%session-window-changed #{session_id} #{window_id}".to_owned(),
        "client-session-changed" if client == own.name => {
            "%session-changed #{session_id} #{session_name}".to_owned()
        }
        "client-session-changed" => {
            format!("%client-session-changed {client} #{{session_id}} #{{session_name}}")
        }
        "client-detached" => format!("%client-detached {client}"),
        _ => return None,
    };
    Some((template, in_window.or(session.map(|session| server.in_session(session)))))
}

/// `values` has what was last reported, by the start of its line.
async fn report_subscriptions(call: &mut Call<'_>, values: &mut BTreeMap<String, String>) {
    let (Some(session), Some(control)) = (call.own_client().map(|own| own.session), &call.control) else {
        return;
    };
    call.programs.values_mut().for_each(|program| (program.is_fresh, program.screen) = (false, None));
    let panes: Vec<Place> =
        call.server.places().into_iter().filter(|place| place.session == session).collect();
    for (name, (what, template)) in control.subscriptions.clone() {
        let (places, ids) = match what.chars().next() {
            Some('%') => (panes.clone(), "#{window_id} #{window_index} #{pane_id}"),
            Some('@') => (call.server.windows_of(session), "#{window_id} #{window_index} -"),
            _ => (vec![call.server.in_session(session)], "- - -"),
        };
        let is_meant = |place: &Place| {
            what.len() < 2
                || what.ends_with('*')
                || [format!("%{}", place.pane), format!("@{}", place.window)].contains(&what)
        };
        let about: Vec<About> = places.into_iter().filter(is_meant).map(About::from).collect();
        let starts = call.expand_all(&format!("#{{session_id}} {ids}"), &about).await;
        for (start, value) in starts.into_iter().zip(call.expand_all(&template, &about).await) {
            let start = format!("%subscription-changed {name} {start}");
            if values.insert(start.clone(), value.clone()).as_ref() != Some(&value) {
                call.print(&format!("{start} : {value}"));
            }
        }
    }
}
