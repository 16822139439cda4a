//! Executing a command line: finding its server, running its commands under the lock, and the rest outside it.

use std::collections::VecDeque;
use std::path::Path;

use futures_util::future::join_all;
use persist_client::{Client, os};
use persist_model::supervisor::Start;
use persist_model::{Context, Record, Result, Timestamp};

use crate::call::{Attachment, Call, Caller, DeferredAction};
use crate::console::Console;
use crate::errors::{refusal, unless_gone};
use crate::server::Server;
use crate::store::{self, Store};
use crate::syntax::{self, Command, Line};
use crate::{commands, target};

pub async fn execute(client: &Client, console: &impl Console, line: Line) -> Result<()> {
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
            let deferred = async {
                let mut call = Call { client, socket, server: server?, caller: &mut caller };
                let deferred = commands::run_until_deferred(&mut call, &mut queue).await;
                store.servers.insert(socket.clone(), call.server);
                deferred
            };
            let deferred = deferred.await;
            store.close().await?;
            console.print(&std::mem::take(&mut caller.output));
            if let Some(deferred) = deferred? {
                deferred.run(client, &mut last).await?;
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
    let named = |name: &str| store::sockets(&client.folders()).join(name);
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

impl DeferredAction {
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
                let own = os::own_session();
                last.extend(records.extract_if(.., |record| Some(record.id) == own));
                kill(client, &records).await
            }
        }
    }
}

async fn kill(client: &Client, records: &[Record]) -> Result<()> {
    join_all(records.iter().map(|record| client.kill(record))).await.into_iter().try_for_each(unless_gone)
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
