//! Running persist through the user's own ssh and its configuration.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::process::{Command, Stdio};

use persist_model::{Context, Host, Result};

use super::output;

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
pub const NO_LOCAL_COMMAND: &str = "-oPermitLocalCommand=no";
/// A configuration in which hosts jump through each other is ssh's to report.
const MAX_JUMPS: usize = 8;

/// Looks for persist on the PATH of a login, which a non-interactive shell lacks.
const FIND: &str = concat!(
    r#"login=$("${SHELL:-sh}" -l -c "echo; printenv PATH" </dev/null 2>/dev/null | grep ^/ | tail -n 1); "#,
    r#"found=$(PATH=${login:-$PATH}:$HOME/.local/bin:$HOME/.cargo/bin:/usr/local/bin; command -v persist)"#,
);
/// Decodes the arguments, and runs it.
const RUNNER: &str = concat!(
    r#"eval "set -- $(printf %b "$1")"; host=$1; shift; [ -z "$found" ] || exec "$found" "$@"; "#,
    r#"echo "persist: persist is not installed on $host; this installs it: persist setup host $host" >&2; exit 127"#,
);

pub fn command(host: &str, options: &[impl AsRef<str>]) -> Command {
    let mut ssh = Command::new("ssh");
    ssh.args(options.iter().map(AsRef::as_ref)).args(OPTIONS).args(["-T", "--", host]);
    ssh
}

/// The arguments arrive there as they are here.
pub(super) fn persist(host: &Host, options: &[String], arguments: &[OsString]) -> Result<Command> {
    let words = [host.as_str().as_bytes()].into_iter().chain(arguments.iter().map(|word| word.as_bytes()));
    let line = shlex::bytes::try_join(words).context("cannot quote that")?;
    // sh, csh and fish each read these in a way of their own, even between single quotes.
    let encode = |byte: u8| match byte {
        b'\'' | b'\\' | b'!' | ..=0x1f => format!("\\0{byte:03o}").into_bytes(),
        _ => vec![byte],
    };
    let word = [b'\''].into_iter().chain(line.into_iter().flat_map(encode)).chain([b'\'']).collect();
    let mut ssh = command(host.as_str(), options);
    ssh.arg(in_sh(RUNNER)).arg(OsString::from_vec(word));
    Ok(ssh)
}

pub(super) fn script(host: &Host, line: &str) -> Command {
    let mut ssh = command(host.as_str(), &[NO_LOCAL_COMMAND]);
    ssh.arg(in_sh(line));
    ssh
}

/// `line` comes after [`FIND`]. Neither has a single quote, a backslash or an exclamation mark, so that any login shell
/// passes them on.
fn in_sh(line: &str) -> String {
    format!("exec sh -c '{FIND}; {line}' sh")
}

/// The value that a keyword, in lower case, has for a host.
pub async fn setting(host: &str, keyword: &str) -> Option<String> {
    let config = output(command(host, &["-G"]), Stdio::null()).await.ok()?.stdout;
    let value = |line: &str| Some(line.strip_prefix(keyword)?.strip_prefix(' ')?.to_owned());
    String::from_utf8_lossy(&config).lines().find_map(value)
}

/// ssh passes no option on to the ssh that it runs for a `ProxyJump`, so that command is spelled out here.
pub(super) async fn for_every_hop(host: &Host, options: &[&str]) -> Vec<String> {
    let mut hops: Vec<String> = Vec::new();
    // The first of a list may have jump hosts of its own.
    while hops.len() < MAX_JUMPS
        && let Some(list) = setting(hops.first().map_or(host.as_str(), String::as_str), "proxyjump").await
    {
        // Only a URL can give a port.
        let destination = |hop: &str| {
            if hop.contains(':') && !hop.starts_with("ssh://") {
                format!("ssh://{hop}")
            } else {
                hop.to_owned()
            }
        };
        hops.splice(..0, list.split(',').map(destination));
    }
    // Tokens in a jump host's name have meanings that only ssh knows.
    if hops.len() >= MAX_JUMPS || hops.iter().any(|hop| hop.contains('%')) {
        hops.clear();
    }
    let mut proxy = None::<String>;
    for hop in &hops {
        let inner = proxy.map(|proxy| proxy.replace('%', "%%"));
        let words = options.iter().copied().chain(inner.as_deref()).chain(["-W", "[%h]:%p", "--", hop]);
        proxy = shlex::try_join(words).ok().map(|words| format!("-oProxyCommand=ssh {words}"));
    }
    options.iter().map(|&option| option.to_owned()).chain(proxy).collect()
}
