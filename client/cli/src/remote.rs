//! `persist --host HOST ...`: the same command line on another machine.

mod connecting;
mod terminal;
mod transport;
mod visit;

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use persist_client::Client;
use persist_client::remote::{NOT_INSTALLED, Route, install_on, ssh};
use persist_model::{Context, FaultKind, Host, Result};

use self::visit::{Visit, Visited};
use crate::{console, pager};

/// The subcommands whose long output goes to a pager.
const PAGED: [&str; 3] = ["commands", "read", "search"];

/// Where the first word is that is not one of the flags that may come before the subcommand.
fn after_flags(arguments: &[OsString]) -> Option<usize> {
    arguments.iter().position(|word| word != "--json" && word != "--no-pager")
}

/// The host and the rest, if `--host` comes before the subcommand. The rest is for the other machine to judge.
pub fn split(arguments: &[OsString]) -> Option<(String, Vec<OsString>)> {
    let at = after_flags(arguments)?;
    let (host, taken) = match arguments[at].to_str()?.strip_prefix("--host")? {
        "" => (arguments.get(at + 1)?.to_str()?, 2),
        joined => (joined.strip_prefix('=')?, 1),
    };
    Some((host.to_owned(), [&arguments[..at], &arguments[at + taken..]].concat()))
}

pub async fn run(client: &Client, host: Host, mut arguments: Vec<OsString>) -> Result<u8> {
    let route = client.route(host);
    let at = after_flags(&arguments).unwrap_or_default();
    let command = arguments.get(at).and_then(|word| word.to_str()).unwrap_or_default().to_owned();
    let attach = ["attach", "a"].contains(&&*command);
    let terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
    // With a terminal there, output is coloured and fitted as it is here, and Ctrl-C ends the command.
    if terminal && (attach || io::stderr().is_terminal()) && command != "mcp" {
        // The pager runs on the other machine, which cannot tell that none is wanted here.
        let is_refused = arguments.iter().any(|word| word == "--no-pager");
        if PAGED.contains(&&*command) && !is_refused && !pager::is_wanted() {
            arguments.insert(0, "--no-pager".into());
        }
        return visit(client, route, arguments, attach.then_some(at)).await;
    }
    let mut persist = route.persist(&[ssh::NO_LOCAL_COMMAND.to_owned()], &arguments)?;
    // The input of a script's loop must not be swallowed.
    if !(attach || ["mcp", "tmux"].contains(&&*command) || arguments.iter().any(|word| word == "--stdin")) {
        persist.stdin(Stdio::null());
    }
    Err(persist.exec()).context(format!("cannot run {}", persist.get_program().display()))
}

/// If the other machine lacks a persist that can serve a terminal, the user is offered this one.
async fn visit(
    client: &Client,
    route: Route,
    arguments: Vec<OsString>,
    attach_at: Option<usize>,
) -> Result<u8> {
    let (host, version, mut may_offer) = (route.host.as_str(), env!("CARGO_PKG_VERSION"), route.is_ssh());
    loop {
        let (question, refused) = match Visit::new(client, route.clone(), arguments.clone(), attach_at)?
            .run()
            .await?
        {
            Visited::Ended(status) => return Ok(status),
            Visited::NotInstalled => {
                (format!("Install persist {version} in ~/.local on {host} now?"), Ok(NOT_INSTALLED))
            }
            Visited::TooOld => (
                format!(
                    "persist on {host} is too old for this one. Upgrade it to {version}? Its sessions go on."
                ),
                Err(FaultKind::Unsupported.because(format!(
                    "persist on {host} is too old; `persist setup host {host}` upgrades it"
                ))),
            ),
        };
        if !(std::mem::take(&mut may_offer) && console::confirm(&question).await) {
            return refused;
        }
        install_on(&route.host)?;
    }
}
