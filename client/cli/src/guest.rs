//! Commands that the gateway runs for a device with limited rights.
//!
//! Only the subcommands that are named here are open to it, so a new one is closed until somebody adds it. Under
//! those, the library's view hides the other sessions, and refuses any request that would change something.

use clap::CommandFactory;
use persist_client::pairing::{DEVICE_VAR, Rights};
use persist_client::{Client, View};
use persist_model::{FaultKind, Result};

use crate::commands::Command;
use crate::output::{self, Output};
use crate::{Cli, pager};

/// `None` for this machine's own user, and for a device that may do all that they may.
pub fn limited_rights() -> Result<Option<Rights>> {
    let Some(key) = std::env::var_os(DEVICE_VAR) else { return Ok(None) };
    let roster = Client::new("cli", |_| {})?.pairing().roster()?;
    let device = roster.device(&key.to_string_lossy());
    let rights = device.ok_or_else(|| FaultKind::Invalid.because("this device has been revoked"))?.rights;
    Ok((rights != Rights::default()).then_some(rights))
}

pub async fn run(cli: Cli, Rights { read_only, session }: Rights) -> Result<u8> {
    // A pager can run a shell.
    pager::disable();
    let view = View { hide_private: true, session, read_only, ..View::default() };
    let client = Client::new("guest", output::notice)?.with_view(view);
    let command = cli.command.unwrap_or_default();
    let is_open = match &command {
        Command::List(list) => !list.all_hosts,
        Command::Attach(_) | Command::Link(_) => true,
        Command::Status(_) | Command::Read(_) | Command::Search(_) | Command::Commands(_) => true,
        Command::Wait(_) | Command::Events(_) => true,
        Command::Send(_) | Command::Keys(_) | Command::Answer(_) | Command::Run(_) => !read_only,
        _ => false,
    };
    match command {
        _ if !is_open || cli.host.is_some() => {
            let may = if read_only { "watch" } else { "watch and type in" };
            let which = if session.is_some() { "one session" } else { "the sessions" };
            Err(FaultKind::Invalid.because(format!("this device may only {may} {which}")))
        }
        Command::Attach(attach) => attach.run_as_guest(&client, read_only).await,
        command => command.run(&client, Output { json: cli.json }, Cli::command).await,
    }
}
