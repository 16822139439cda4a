//! Finding the server that a call is for, or starting it with its configuration.

use std::path::{Path, PathBuf};

use persist_client::{Client, Folders, is_offered_pane, os};
use persist_model::layout::{Id, Server};
use persist_model::supervisor::Summary;
use persist_model::{Result, SessionId, Timestamp};

use crate::call::Call;
use crate::console::Output;
use crate::syntax::Command;
use crate::{commands, excerpt, language, target};

const STARTERS: &[&str] = &["attach-session", "list-commands", "list-keys", "new-session", "start-server"];
/// The commands that may start a pane while they hold the lease.
const LAUNCHERS: &[&str] = &[
    "attach-session",
    "display-popup",
    "new-session",
    "new-window",
    "source-file",
    "split-window",
    "start-server",
];

/// Returns with the lease, and with the commands of the line.
pub async fn open<'a>(
    client: &'a Client,
    output: &'a dyn Output,
    line: &Command,
) -> Result<(Call<'a>, Vec<Command>)> {
    let inside = std::env::var("TMUX").ok().and_then(|value| Some(value.rsplitn(3, ',').last()?.to_owned()));
    let inside = inside.filter(|socket| !socket.is_empty());
    let sockets = candidates(&client.folders(), line, inside.as_deref());
    let mut call = Call::new(client, output, sockets[sockets.len() - 1].clone());
    let parse = |call: &Call| match line.words.is_empty() {
        true => call.parse(&call.settings(None).text("default-client-command")),
        false => language::chain(&line.words, call),
    };
    // The server's aliases may yet make other commands of these.
    let expected = parse(&call).unwrap_or_default();
    // Setting persist up replaces the supervisor, which would cost the lease if the first pane had to do it.
    if expected.iter().any(|command| LAUNCHERS.contains(&command.name)) {
        client.prepare().await?;
    }
    let own_pane = std::env::var("TMUX_PANE").ok().and_then(|pane| target::id(&pane, '%'));
    // In control mode more commands follow.
    let exists = if !line.has('C')
        && let Some(leased) = excerpt::lease(client, &sockets, &expected, own_pane).await?
    {
        call.hold(leased)
    } else {
        call.lease_any(sockets).await?
    };
    if inside.is_none_or(|inside| inside == call.server.socket) {
        call.context.own_pane = own_pane;
    }
    let newcomer = newcomer(&call).await;
    if !exists {
        let starts =
            newcomer.is_some() || parse(&call)?.iter().any(|command| STARTERS.contains(&command.name));
        if line.has('N') || !starts {
            return Err(call.no_server());
        }
        start(&mut call, line).await?;
    }
    if let Some((pane, summary)) = newcomer {
        commands::adopt(&mut call, pane, summary);
    }
    let commands = parse(&call)?;
    Ok((call, commands))
}

/// The caller's own session, if `persist tmux enable --sessions` has promised it a pane that it does not have yet.
async fn newcomer(call: &Call<'_>) -> Option<(Id, Summary)> {
    let pane = call.context.own_pane.filter(|pane| !call.server.panes.contains_key(pane))?;
    std::env::var_os("TMUX").filter(|value| !value.is_empty())?;
    let record =
        call.client.find(os::own_session()?).await.ok().filter(|record| is_offered_pane(record, pane))?;
    call.client
        .describe(&record)
        .await
        .ok()
        .filter(|summary| summary.live.is_some())
        .map(|summary| (pane, summary))
}

/// The paths that may stand for the server, from `-S`, `-L` or `$TMUX`. A new server gets the last.
fn candidates(folders: &Folders, line: &Command, inside: Option<&str>) -> Vec<String> {
    let named = |name: &str| folders.tmux_socket(name);
    let paths = match (line.value('S'), line.value('L'), inside.map(PathBuf::from)) {
        (Some(path), ..) => vec![std::path::absolute(path).unwrap_or_else(|_| path.into())],
        (_, None, Some(inside)) if inside.starts_with(named("")) => vec![inside],
        // Inside the real tmux, the variable is about a server that is not ours.
        (_, None, Some(inside)) => vec![inside, named("default")],
        (_, name, _) => vec![named(name.unwrap_or("default"))],
    };
    paths.iter().map(|path| path.display().to_string()).collect()
}

async fn start(call: &mut Call<'_>, line: &Command) -> Result<()> {
    let home = call.client.folders().home().to_owned();
    let config = std::env::var_os("XDG_CONFIG_HOME").map_or_else(|| home.join(".config"), PathBuf::from);
    let usual = [PathBuf::from("/etc/tmux.conf"), home.join(".tmux.conf"), config.join("tmux/tmux.conf")];
    let files: Vec<PathBuf> = match line.has('f') {
        true => line.values('f').flat_map(std::path::absolute).collect(),
        false => usual.into(),
    };
    let files: Vec<String> = files.iter().map(|file| file.display().to_string()).collect();
    call.server = Server {
        id: SessionId::random().0,
        socket: call.server.socket.clone(),
        pid: call.client.health().await?.pid,
        started: Timestamp::now(),
        config_files: files.clone(),
        ..Server::default()
    };
    call.context.is_silent = true;
    for file in files.iter().filter(|file| Path::new(file).exists()) {
        // tmux shows a configuration's mistakes only on its own screen, and the call goes on.
        _ = commands::run_file(call, file).await;
    }
    (call.context.is_silent, call.status) = (false, 0);
    call.acquire().await
}
