//! `display-popup`. A popup is a session of its own, which terminals show in place of the active pane.

use std::process::Stdio;

use persist_model::layout::{PANE_TAG, Place};
use persist_model::{Context, Result, Spec};

use crate::call::Call;
use crate::clients::VIEWER;
use crate::errors::{refusal, unless_gone};
use crate::launch;
use crate::syntax::Command;
use crate::target::Kind;

/// Runs its arguments, and then waits for a key, unless `$0` is the exit status.
const LINGER: &str =
    r#""$@"; s=$?; [ $s = "$0" ] || { stty raw -echo; dd bs=1 count=1; } >/dev/null 2>&1; exit $s"#;

/// Returns when the popup has closed, with its program's exit status.
pub async fn display(call: &mut Call<'_>, command: &Command) -> Result<()> {
    let (target, client) = (call.target(command, Kind::Pane)?, call.target_client(command, 'c'));
    let place = client.as_ref().map_or(target, |client| call.server.in_session(client.session));
    let session = call.server.session_mut(place);
    if session.popup.is_some() || command.has('C') {
        session.popup.take_if(|_| command.has('C'));
        return Ok(());
    }
    let mut spec = spec(call, command, target).await?;
    let can_follow = match &client {
        Ok(client) if client.has_flag(VIEWER) => call.client.own_terminal(call.record(place)).await.is_ok(),
        client => client.is_ok(),
    };
    if !can_follow {
        return run_here(call, &spec)
            .await?
            .ok_or_else(|| client.err().unwrap_or_else(|| refusal("no client can show a popup")));
    }
    spec.size = client?.size.unwrap_or_default();
    spec.label = command.value('T').map(str::to_owned);
    spec.tags.insert(PANE_TAG.to_owned(), "popup".to_owned());
    let id = call.create(call.stem(Place { pane: 0, ..place }).with_suffix("popup"), spec).await?;
    call.server.session_mut(place).popup = Some(id);
    call.wait_until(|server| server.shown(place.session) != Some(id)).await?;
    call.status = 129;
    let close = async {
        let record = call.client.find(id).await?;
        call.status =
            record.status.exit.and_then(|exit| exit.status()).map_or(call.status, |status| status as u8);
        call.client.kill(&record).await
    };
    unless_gone(close.await)
}

async fn spec(call: &mut Call<'_>, command: &Command, place: Place) -> Result<Spec> {
    let (directory, settings) = (call.directory(command, 'd', Some(place)).await, call.settings(place));
    let default = Some(settings.text("default-command")).filter(|line| !line.is_empty());
    let words = if command.words.iter().all(String::is_empty) {
        default.into_iter().collect()
    } else {
        command.words.clone()
    };
    let mut spec = call.spec(Some(place), &words, &directory)?;
    call.complete(&mut spec.launch, command)?;
    spec.launch.plain_shell = false;
    let closes_on = match command.flags.iter().filter(|(flag, _)| *flag == 'E').count() {
        0 => "never",
        1 => return Ok(spec),
        _ => "0",
    };
    spec.launch.command.splice(..0, ["/bin/sh", "-c", LINGER, closes_on].map(Into::into));
    Ok(spec)
}

/// An editor's tab cannot be moved to another session, so there the program runs on the caller's own terminal.
/// `None` if the caller is not in a pane.
async fn run_here(call: &mut Call<'_>, spec: &Spec) -> Result<Option<()>> {
    let terminal = || std::fs::File::options().read(true).write(true).open("/dev/tty").map(Stdio::from);
    let (Some(_), Ok(input), Ok(output), Ok(errors)) = (call.own_pane(), terminal(), terminal(), terminal())
    else {
        return Ok(None);
    };
    call.release().await?;
    let status = launch::process(&spec.launch)
        .stdin(input)
        .stdout(output)
        .stderr(errors)
        .status()
        .await
        .context("cannot run the popup")?;
    call.status = persist_client::os::shell_status(status);
    Ok(Some(()))
}
