//! persist on other machines, through the user's own ssh and its configuration.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use persist_model::{Context, FaultKind, Host, Result};
use tokio::time::sleep;

use crate::Client;
use crate::info::SessionInfo;

/// ssh's own status for a failure.
pub const SSH_FAILED: i32 = 255;
/// How long `list --all-hosts` gives a host to answer at all, and then to log us in and list its sessions.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const LIST_TIMEOUT: Duration = Duration::from_secs(60);

const OPTIONS: [&str; 4] = [
    // ssh refuses our command if its configuration has one too, such as `tmux new -A`.
    "-oRemoteCommand=none",
    // A shared connection that is open is used. One that we opened would keep our options for all who share it.
    "-oControlMaster=no",
    // ssh also limits each step of a login to the product of these, so that is as long as sshd's own limit.
    "-oServerAliveInterval=10",
    "-oServerAliveCountMax=12",
];

/// For output that a program reads: what ssh's `LocalCommand` prints would be mixed into it.
pub const NO_TERMINAL: [&str; 2] = ["-T", "-oPermitLocalCommand=no"];

/// Looks for persist on the PATH of a login, which a non-interactive shell lacks.
/// One line with no single quote, so that any login shell passes it on.
const RUNNER: &str = concat!(
    r#"login=$("${SHELL:-sh}" -l -c "echo; printenv PATH" </dev/null 2>/dev/null | grep ^/ | tail -n 1); "#,
    r#"found=$(PATH=${login:-$PATH}:$HOME/.local/bin:$HOME/.cargo/bin:/usr/local/bin; command -v persist) && exec "$found" "$@"; "#,
    r#"echo "persist: persist is not installed on $0; install it there" >&2; exit 127"#,
);

pub fn ssh(host: &Host, options: &[&str]) -> Command {
    let mut ssh = Command::new("ssh");
    ssh.args(options).args(OPTIONS).args(["--", host.as_str()]);
    ssh
}

/// `persist ARGUMENTS` on `host`, where they arrive as they are here. `prelude` is shell code that runs there first,
/// and like [`RUNNER`] is one line with no single quote.
pub fn persist(host: &Host, options: &[&str], prelude: &str, arguments: &[OsString]) -> Result<Command> {
    let words = arguments.iter().map(|word| word.as_bytes());
    let rest = shlex::bytes::try_join([host.as_str().as_bytes()].into_iter().chain(words))
        .context("cannot quote that")?;
    let mut ssh = ssh(host, options);
    ssh.arg(format!("exec sh -c '{prelude}{RUNNER}'")).arg(OsString::from_vec(rest));
    Ok(ssh)
}

/// Runs ssh to its end with no input, and ends it if the future is dropped.
pub async fn output(ssh: Command) -> Result<Output> {
    let mut ssh = tokio::process::Command::from(ssh);
    ssh.stdin(Stdio::null()).kill_on_drop(true).output().await.context("cannot run ssh")
}

impl Client {
    /// The sessions of each host in config.toml, or why it did not give them. All are asked at once.
    pub async fn list_hosts(&self) -> Vec<(Host, Result<Vec<SessionInfo>>)> {
        let ask = async |host: Host| (host.clone(), list(&host).await);
        futures_util::future::join_all(self.usable_config().hosts.into_iter().map(ask)).await
    }
}

async fn list(host: &Host) -> Result<Vec<SessionInfo>> {
    let connect_timeout = format!("-oConnectTimeout={}", CONNECT_TIMEOUT.as_secs());
    // Several password prompts at once would be of no use, and a poll must not take the ports that a login forwards.
    let options =
        [&NO_TERMINAL[..], &["-oBatchMode=yes", "-oClearAllForwardings=yes", &connect_timeout]].concat();
    let output = tokio::select! {
        output = output(persist(host, &options, "", &["list".into(), "--json".into()])?) => output?,
        waited = list_deadline(host) => {
            return Err(FaultKind::Timeout.because(format!("no answer in {}s", waited.as_secs())));
        }
    };
    // A start-up file may print something first.
    let last_line = |bytes: &[u8]| {
        String::from_utf8_lossy(bytes).trim_end().lines().last().unwrap_or_default().to_owned()
    };
    if !output.status.success() {
        return Err(FaultKind::Disconnected.because(last_line(&output.stderr)));
    }
    serde_json::from_str(&last_line(&output.stdout)).context("its answer is not a list of sessions")
}

/// Waits as long as `host` may take. A shared connection has no login to wait for, and its link may be dead.
async fn list_deadline(host: &Host) -> Duration {
    sleep(CONNECT_TIMEOUT).await;
    let shared = async { output(ssh(host, &["-Ocheck"])).await.is_ok_and(|check| check.status.success()) };
    tokio::select! {
        true = shared => CONNECT_TIMEOUT,
        () = sleep(LIST_TIMEOUT - CONNECT_TIMEOUT) => LIST_TIMEOUT,
    }
}
