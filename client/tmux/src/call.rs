//! One call of `tmux`: which server it means, what its commands share, and what is done outside the lock.

use std::collections::VecDeque;
use std::path::Path;

use futures_util::future::join_all;
use persist_client::Client;
use persist_protocol::holder::Input;
use persist_protocol::supervisor::Start;
use persist_protocol::{Context, FaultKind, Launch, Record, Result, Size, Timestamp};
use persist_system::SESSION_ID_VAR;

use crate::server::{Id, Place, Server};
use crate::store::{self, Store};
use crate::syntax::{self, Command, Line};
use crate::target::{self, Finder, Kind};
use crate::{Console, commands, format, refusal};

/// What commands work on. It lasts as long as the lock.
pub struct Call<'a> {
    pub client: &'a Client,
    pub socket: &'a str,
    pub server: Server,
    pub caller: &'a mut Caller,
}

/// What lasts from the first command to the last.
#[derive(Default)]
pub struct Caller {
    pub terminal_size: Option<Size>,
    /// The pane that the call came from.
    pane: Option<Id>,
    /// The pane that an earlier command made or selected, which is then the default target.
    pub selected: Option<Id>,
    pub output: Vec<u8>,
    pub attach: Option<Attachment>,
}

#[derive(Clone, Copy)]
pub struct Attachment {
    pub session: Id,
    pub read_only: bool,
}

/// Work that waits for a pane's program. That program may be calling `tmux` itself, so the lock is given up first.
pub enum Errand {
    Send(Vec<Record>, Vec<Input>),
    Respawn(Box<Record>, Launch),
    Kill(Vec<Record>),
}

pub async fn carry_out(client: &Client, console: &impl Console, line: Line) -> Result<()> {
    let mut caller = Caller { terminal_size: console.size(), ..Caller::default() };
    let mut queue = VecDeque::from(line.commands);
    // Reading may take as long as the writer likes, and so comes before the lock.
    queue.iter_mut().try_for_each(commands::read_input)?;
    let (mut socket, mut last) = (None, Vec::new());
    let outcome = async {
        while !queue.is_empty() {
            let mut store = Store::open(client).await?;
            let socket = socket.get_or_insert_with(|| locate(client, &store, &line.flags, &mut caller));
            let server = match store.servers.remove(socket.as_str()) {
                Some(server) => Ok(server),
                None => start_server(client, socket, &line.flags, &queue).await,
            };
            let errand = async {
                let mut call = Call { client, socket, server: server?, caller: &mut caller };
                let errand = commands::run_until_errand(&mut call, &mut queue).await;
                store.servers.insert(socket.clone(), call.server);
                errand
            };
            let errand = errand.await;
            store.close().await?;
            console.print(&std::mem::take(&mut caller.output));
            if let Some(errand) = errand? {
                errand.run(client, &mut last).await?;
            }
        }
        Ok(())
    };
    outcome.await.and(kill(client, &last).await)?;
    match caller.attach.zip(socket) {
        Some((attachment, socket)) => attach(client, console, &socket, attachment).await,
        None => Ok(()),
    }
}

/// The path that stands for the server: from `-S`, `-L` or `$TMUX`. Notes the caller's pane if it is in that server.
fn locate(client: &Client, store: &Store, flags: &Command, caller: &mut Caller) -> String {
    let named = |name: &str| store::folder(&client.paths).join("sockets").join(name);
    let inside = std::env::var("TMUX").ok().and_then(|value| Some(value.rsplitn(3, ',').last()?.to_owned()));
    let inside = inside.filter(|socket| !socket.is_empty());
    // Inside the real tmux, the variables are about a server and a pane that are not ours.
    let is_ours =
        |socket: &&String| store.servers.contains_key(*socket) || Path::new(socket).starts_with(named(""));
    let path = match (flags.value('S'), flags.value('L'), inside.as_ref().filter(is_ours)) {
        (Some(path), ..) => std::path::absolute(path).unwrap_or_else(|_| path.into()),
        (_, None, Some(socket)) => socket.into(),
        (_, name, _) => named(name.unwrap_or("default")),
    };
    let socket = path.display().to_string();
    if inside.is_none_or(|inside| inside == socket) {
        caller.pane = std::env::var("TMUX_PANE").ok().and_then(|pane| target::id(&pane, '%'));
    }
    socket
}

/// A new server, if one of the commands is of the kind that starts one. It has the settings from `-f`.
async fn start_server(
    client: &Client,
    socket: &str,
    flags: &Command,
    queue: &VecDeque<Command>,
) -> Result<Server> {
    if !queue.iter().any(|command| matches!(command.name, "new-session" | "start-server" | "attach-session"))
    {
        return Err(refusal(format!("no server running on {socket}")));
    }
    let mut server =
        Server { pid: client.health().await?.pid, started: Timestamp::now(), ..Server::default() };
    for file in flags.values('f') {
        let text = std::fs::read_to_string(file).context(format!("cannot read {file}"))?;
        let lines = text.trim_start_matches('\u{feff}').lines().filter_map(shlex::split);
        // Like tmux, go on after a bad line. Most of a configuration is about keys and looks.
        for setting in lines.flat_map(|words| syntax::chain(&words).unwrap_or_default()) {
            let mut call = Call { client, socket, server, caller: &mut Caller::default() };
            _ = commands::configure(&mut call, &setting);
            server = call.server;
        }
    }
    Ok(server)
}

impl Errand {
    /// The caller's own session is left in `last`, since killing that is the end of this process.
    async fn run(self, client: &Client, last: &mut Vec<Record>) -> Result<()> {
        match self {
            Self::Send(records, input) => {
                let sent = join_all(records.iter().map(|record| client.send(record, input.clone()))).await;
                sent.into_iter().try_for_each(unless_gone)
            }
            Self::Respawn(record, launch) => {
                let start =
                    Start { launch: Some(Box::new(launch)), links: client.links(), ..Start::default() };
                client.restart(&record, start).await.map(drop)
            }
            Self::Kill(mut records) => {
                let own = std::env::var(SESSION_ID_VAR).ok().and_then(|id| id.parse().ok());
                last.extend(records.extract_if(.., |record| Some(record.id) == own));
                kill(client, &records).await
            }
        }
    }
}

async fn kill(client: &Client, records: &[Record]) -> Result<()> {
    join_all(records.iter().map(|record| client.kill(record))).await.into_iter().try_for_each(unless_gone)
}

/// To tmux it is no error that a pane's program has just ended.
pub fn unless_gone<T>(outcome: Result<T>) -> Result<()> {
    match outcome {
        Err(fault) if !matches!(fault.kind, FaultKind::Ended | FaultKind::NotFound) => Err(fault),
        _ => Ok(()),
    }
}

/// Shows the session's active pane, and when that ends the next one.
async fn attach(client: &Client, console: &impl Console, socket: &str, to: Attachment) -> Result<()> {
    let mut shown = None;
    loop {
        let store = Store::open(client).await?;
        let server = store.servers.get(socket).filter(|server| server.sessions.contains_key(&to.session));
        let next = server.map(|server| {
            (server.sessions[&to.session].name.clone(), server.record(server.in_session(to.session)).clone())
        });
        store.close().await?;
        // A dead pane that remains is shown once.
        let Some((name, record)) = next.filter(|(_, record)| shown != Some(record.id)) else {
            console.print(b"[exited]\n");
            return Ok(());
        };
        client.refuse_loop(&record).await?;
        shown = Some(record.id);
        match console.attach(&record, to.read_only).await {
            Ok(false) => {
                console.print(format!("[detached (from session {name})]\n").as_bytes());
                return Ok(());
            }
            ended => unless_gone(ended)?,
        }
    }
}

impl Call<'_> {
    pub fn own_pane(&self) -> Option<Place> {
        self.server.place_of(self.caller.pane?)
    }

    /// With no target a command takes the pane that was just selected, the caller's, or the latest session's.
    pub fn finder(&self) -> Result<Finder<'_>> {
        let server = &self.server;
        let latest = || {
            server
                .sessions
                .iter()
                .max_by_key(|(_, session)| session.used)
                .map(|(&id, _)| server.in_session(id))
        };
        let current = self.caller.selected.and_then(|pane| server.place_of(pane));
        let current = current.or_else(|| self.own_pane()).or_else(latest);
        Ok(Finder { server, current: current.ok_or_else(|| refusal("no current target"))? })
    }

    pub fn target(&self, command: &Command, kind: Kind) -> Result<Place> {
        self.finder()?.find(command.value('t').unwrap_or_default(), kind)
    }

    /// For the commands that go on when their target is not there.
    pub fn nearest_target(&self, command: &Command) -> Option<Place> {
        self.finder().ok()?.find_nearest(command.value('t').unwrap_or_default())
    }

    /// Asks the holders of a session's panes how things stand, so that formats are up to date.
    pub async fn refresh(&mut self, place: Place) {
        let places = self.server.places_where(|other| other.session == place.session);
        let unasked = places.into_iter().filter(|place| self.server.summaries[&place.pane].live.is_none());
        let ask = async |place: Place| {
            Some((place.pane, self.client.describe(self.server.record(place)).await.ok()?))
        };
        let answers = join_all(unasked.map(ask)).await;
        // A pane that has ended since the tree was loaded is for the next call to bury, and not to be shown as dead.
        self.server
            .summaries
            .extend(answers.into_iter().flatten().filter(|(_, summary)| summary.live.is_some()));
    }

    pub fn expand(&self, template: &str, place: Option<Place>) -> Result<String> {
        format::expand(template, &|name| self.variable(name, place))
    }

    pub fn print(&mut self, line: &str) {
        self.caller.output.extend(line.bytes().chain([b'\n']));
    }
}
