//! persist on other machines, through the user's own ssh and its configuration.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::process::{Command, Stdio};
use std::time::Duration;

use persist_protocol::{Context, FaultKind, Host, Result};

use crate::Client;
use crate::info::SessionInfo;

/// ssh's own status for a failure.
pub const SSH_FAILED: i32 = 255;
const LIST_TIMEOUT: Duration = Duration::from_secs(10);

/// Runs persist with the PATH of a login, which a non-interactive shell lacks and new sessions should have.
/// One line with no single quote, so that any login shell passes it on.
const RUNNER: &str = concat!(
    r#"login=$("${SHELL:-sh}" -l -c "echo; printenv PATH" </dev/null 2>/dev/null | grep ^/ | tail -n 1); "#,
    r#"PATH=${login:-$PATH}; "#,
    r#"found=$(PATH=$PATH:$HOME/.local/bin:$HOME/.cargo/bin:/usr/local/bin; command -v persist) && exec "$found" "$@"; "#,
    r#"echo "persist: persist is not installed on $0; install it there" >&2; exit 127"#,
);

/// ssh to `host`, giving up on a link that has been dead for about six seconds.
pub fn ssh(host: &Host, options: &[&str]) -> Command {
    let mut ssh = Command::new("ssh");
    ssh.args(options).args(["-oServerAliveInterval=2", "-oServerAliveCountMax=2", "--", host.as_str()]);
    ssh
}

/// `persist ARGUMENTS` on `host`, where they arrive as they are here.
pub fn persist(host: &Host, options: &[&str], arguments: &[OsString]) -> Result<Command> {
    let words = arguments.iter().map(|word| word.as_bytes());
    let rest = shlex::bytes::try_join([host.as_str().as_bytes()].into_iter().chain(words))
        .context("cannot quote that")?;
    let mut ssh = ssh(host, options);
    ssh.arg(format!("exec sh -c '{RUNNER}'")).arg(OsString::from_vec(rest));
    Ok(ssh)
}

impl Client {
    /// The sessions of each host in config.toml, or why it did not give them. All are asked at once.
    pub async fn list_hosts(&self) -> Result<Vec<(Host, Result<Vec<SessionInfo>>)>> {
        let ask = async |host: Host| (host.clone(), list(&host).await);
        Ok(futures_util::future::join_all(self.config()?.hosts.into_iter().map(ask)).await)
    }
}

async fn list(host: &Host) -> Result<Vec<SessionInfo>> {
    // Several password prompts at once would be of no use.
    let ssh =
        persist(host, &["-T", "-oBatchMode=yes", "-oConnectTimeout=5"], &["list".into(), "--json".into()])?;
    let mut ssh = tokio::process::Command::from(ssh);
    let output =
        tokio::time::timeout(LIST_TIMEOUT, ssh.stdin(Stdio::null()).kill_on_drop(true).output()).await;
    let output =
        output.map_err(|_| FaultKind::Timeout.because("no answer in 10s"))?.context("cannot run ssh")?;
    // A start-up file may print something first.
    let last_line = |bytes: &[u8]| {
        String::from_utf8_lossy(bytes).trim_end().lines().last().unwrap_or_default().to_owned()
    };
    if !output.status.success() {
        return Err(FaultKind::Disconnected.because(last_line(&output.stderr)));
    }
    serde_json::from_str(&last_line(&output.stdout)).context("its answer is not a list of sessions")
}
