//! `persist --host HOST ...`: the same command line on another machine.

use std::ffi::OsString;
use std::future::pending;
use std::io::{self, IsTerminal};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Stdio;
use std::time::{Duration, Instant};

use persist_client::remote::{self, SSH_FAILED};
use persist_protocol::{Context, Host, Result};
use persist_system::process;
use rustix::process::Signal;
use rustix::termios::{self, LocalModes};
use tokio::process::Command;
use tokio::time::{sleep, timeout};

use crate::console::Signals;
use crate::output;

const PROBE_EVERY: Duration = Duration::from_secs(5);

/// The host and the rest, if `--host` comes before the subcommand. The rest is for the other machine to judge.
pub fn split(arguments: &[OsString]) -> Option<(String, Vec<OsString>)> {
    let at = arguments.iter().position(|word| word != "--json")?;
    let (host, taken) = match arguments[at].to_str()?.strip_prefix("--host")? {
        "" => (arguments.get(at + 1)?.to_str()?, 2),
        joined => (joined.strip_prefix('=')?, 1),
    };
    Some((host.to_owned(), [&arguments[..at], &arguments[at + taken..]].concat()))
}

pub async fn run(host: &Host, mut arguments: Vec<OsString>) -> Result<u8> {
    let at = arguments.iter().position(|word| word != "--json").unwrap_or_default();
    let command = arguments.get(at).and_then(|word| word.to_str()).unwrap_or_default().to_owned();
    let terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
    let attach = ["attach", "a"].contains(&&*command);
    if !(attach && terminal) {
        // With a terminal there, output is coloured and fitted as it is here, and Ctrl-C ends the command.
        let terminal = terminal && io::stderr().is_terminal() && command != "mcp";
        // ssh would otherwise swallow the input of a script's loop.
        let reads =
            attach || ["mcp", "tmux"].contains(&&*command) || arguments.iter().any(|word| word == "--stdin");
        let options: &[&str] = if terminal {
            &["-t", "-oLogLevel=ERROR"]
        } else if reads {
            &["-T"]
        } else {
            &["-T", "-n"]
        };
        return Err(remote::persist(host, options, &arguments)?.exec()).context("cannot run ssh");
    }
    let mut signals = Signals::new().context("cannot handle signals")?;
    let mut options = vec!["-t", "-oLogLevel=ERROR", "-oEscapeChar=none"];
    let first = attempt(host, &options, &arguments, &mut signals).await?;
    if first.status != SSH_FAILED || !first.connected {
        return Ok(first.status as u8);
    }
    arguments.insert(at + 1, "--reconnect".into());
    // A shared connection may be the very one that is dead.
    options.extend(["-oControlPath=none", "-oConnectTimeout=5"]);
    let (mut connected, mut pause) = (true, Duration::ZERO);
    loop {
        if connected {
            output::raw(persist_terminal::RESET);
            output::notice(&format!(
                "lost the link to {}; the session goes on, reconnecting (Ctrl-C gives up)",
                host.as_str()
            ));
            pause = Duration::from_millis(250);
        }
        if let Ok(signal) = timeout(pause, signals.next()).await {
            return Ok(128 + signal.as_raw() as u8);
        }
        pause = Duration::from_secs(5).min(pause * 2);
        let next = attempt(host, &options, &arguments, &mut signals).await?;
        // One that ends as soon as it is made was ended by the session, whose own status is 255.
        if next.status != SSH_FAILED || (next.connected && next.lasted < Duration::from_secs(1)) {
            return Ok(next.status as u8);
        }
        connected = next.connected;
    }
}

struct Attempt {
    status: i32,
    connected: bool,
    /// Since it connected.
    lasted: Duration,
}

async fn attempt(
    host: &Host,
    options: &[&str],
    arguments: &[OsString],
    signals: &mut Signals,
) -> Result<Attempt> {
    let mut ssh =
        Command::from(remote::persist(host, options, arguments)?).spawn().context("cannot run ssh")?;
    let mut connected = None;
    let watch = async {
        // ssh says nothing when it is in, but that is when it takes over the terminal.
        while termios::tcgetattr(io::stdin()).is_ok_and(|modes| modes.local_modes.contains(LocalModes::ISIG))
        {
            sleep(Duration::from_millis(5)).await;
        }
        connected = Some(Instant::now());
        if options.contains(&"-oControlPath=none") { pending().await } else { shared_link_dies(host).await }
    };
    let (status, end_it) = tokio::select! {
        status = ssh.wait() => {
            let status = status.context("cannot run ssh")?;
            (status.code().unwrap_or(128 + status.signal().unwrap_or(0)), false)
        }
        () = watch => (SSH_FAILED, true),
        signal = signals.next() => (128 + signal.as_raw(), true),
    };
    if end_it {
        // Not SIGKILL: ssh must give the terminal back.
        ssh.id().inspect(|&pid| process::signal(pid, Signal::TERM));
        _ = ssh.wait().await;
        if status != SSH_FAILED {
            output::raw(persist_terminal::RESET);
        }
    }
    Ok(Attempt {
        status,
        connected: connected.is_some(),
        lasted: connected.map(|since| since.elapsed()).unwrap_or_default(),
    })
}

/// Our keep-alive settings do not apply to a shared connection that was already open, so that one is tried now and then.
async fn shared_link_dies(host: &Host) {
    let ask = |options: &[&str], remote: Option<&str>| {
        let mut ssh = Command::from(remote::ssh(host, options));
        ssh.args(remote)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .status()
    };
    if !ask(&["-Ocheck"], None).await.is_ok_and(|status| status.success()) {
        return pending().await;
    }
    while timeout(2 * PROBE_EVERY, ask(&["-T", "-oBatchMode=yes"], Some("true"))).await.is_ok() {
        sleep(PROBE_EVERY).await;
    }
}
