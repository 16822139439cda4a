//! `persist --host HOST ...`: the same command line on another machine.

mod connecting;
mod ending;
mod heartbeat;
mod terminal;

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::time::{Duration, Instant};

use persist_client::{Backoff, os, remote};
use persist_model::{Context, Host, Result};

use self::connecting::ConnectTimeout;
use self::ending::Ending;
pub use self::heartbeat::tell_of_session;
use self::terminal::Ssh;
use crate::console::Signals;
use crate::{output, pager};

const RETRIES: Backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(5));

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

pub async fn run(host: &Host, arguments: Vec<OsString>) -> Result<u8> {
    let at = after_flags(&arguments).unwrap_or_default();
    let command = arguments.get(at).and_then(|word| word.to_str()).unwrap_or_default().to_owned();
    let terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
    let attach = ["attach", "a"].contains(&&*command);
    if attach && terminal {
        return stay_attached(host, arguments, at).await;
    }
    // With a terminal there, output is coloured and fitted as it is here, and Ctrl-C ends the command.
    if terminal && io::stderr().is_terminal() && command != "mcp" {
        // These take over the screen, which a dead link would leave frozen.
        let prelude = if ["", "top", "shell", "tmux"].contains(&&*command) { heartbeat::SCRIPT } else { "" };
        // The pager runs on the other machine, which cannot tell that none is wanted here.
        let unpaged = PAGED.contains(&&*command) && !pager::is_wanted();
        let script = if unpaged { &format!("export {}=; ", pager::VARIABLE) } else { prelude };
        let mut signals = Signals::new().context("cannot handle signals")?;
        let ssh = Ssh::spawn(remote::persist(host, &["-t"], script, &arguments)?)?;
        let ending = ssh.finish(&mut signals, &mut None).await?;
        if matches!(ending, Ending::Lost) && !prelude.is_empty() {
            output::raw(os::TERMINAL_RESET);
            output::error(&format!("lost the link to {}", host.as_str()));
        }
        return Ok(ending.status());
    }
    // ssh would otherwise swallow the input of a script's loop.
    let reads =
        attach || ["mcp", "tmux"].contains(&&*command) || arguments.iter().any(|word| word == "--stdin");
    let options: Vec<_> = remote::NO_TERMINAL.into_iter().chain((!reads).then_some("-n")).collect();
    Err(remote::persist(host, &options, "", &arguments)?.exec()).context("cannot run ssh")
}

/// Attaches, and attaches again whenever the link is lost. The subcommand is at `at` in the arguments.
async fn stay_attached(host: &Host, mut arguments: Vec<OsString>, at: usize) -> Result<u8> {
    let attach = |more: &[&str], arguments: &[OsString]| {
        let options = [&["-t", "-oEscapeChar=none"], more].concat();
        Ssh::spawn(remote::persist(host, &options, heartbeat::SCRIPT, arguments)?)
    };
    let mut signals = Signals::new().context("cannot handle signals")?;
    let mut session = None;
    let mut ending = attach(&[], &arguments)?.finish(&mut signals, &mut session).await?;
    if matches!(ending, Ending::NotConnected) {
        return Ok(ending.status());
    }
    arguments.insert(at + 1, "--reconnect".into());
    let (mut limit, mut retries) = (ConnectTimeout::Proxied, RETRIES);
    loop {
        match ending {
            Ending::Exited(status) => return Ok(status),
            Ending::Lost => {
                output::raw(os::TERMINAL_RESET);
                output::notice(&format!(
                    "lost the link to {}; the session goes on, reconnecting (Ctrl-C gives up)",
                    host.as_str()
                ));
                (limit, retries) = (ConnectTimeout::of(host).await, RETRIES);
            }
            Ending::NotConnected => {}
            Ending::Unreachable => retries.reset(),
        }
        tokio::select! {
            _ = retries.wait() => {}
            signal = signals.next() => return Ok(128 + signal.as_raw() as u8),
        }
        let start = Instant::now();
        // A shared connection may be the very one that is dead.
        let moved: Vec<OsString> = session.iter().map(|id| format!("--switched-to={id}").into()).collect();
        let arguments = [&arguments[..=at], &moved, &arguments[at + 1..]].concat();
        let ssh = attach(&["-oControlPath=none", &limit.option()], &arguments)?;
        ending = ssh.reconnecting().finish(&mut signals, &mut session).await?;
        limit = limit.after(&ending, start.elapsed());
    }
}
