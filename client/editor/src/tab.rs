//! The editor's tab that this process runs in.

use std::env;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::parent_id;
use std::path::PathBuf;
use std::process;
use std::time::Duration;

use persist_protocol::holder::NONCE_VAR;
use persist_protocol::supervisor::{Tab, Wanted};
use persist_protocol::{OsText, Timestamp};
use persist_system::process::Process;
use sha2::{Digest, Sha256};

/// The profile sets it to the window's folder.
pub const WORKSPACE_VAR: &str = "PERSIST_WORKSPACE";

/// The kernel rounds both its uptime and a process's start down to this.
const TICK: Duration = Duration::from_millis(10);

pub fn describe(wanted: Wanted) -> Tab {
    // The nonce is all that a revived tab keeps. It is a secret, so only its hash is stored.
    let identity = nonce().map(|nonce| hex::encode(&Sha256::digest(nonce.as_encoded_bytes())[..16]));
    let window_opened = terminal_host_started().max(extensions_started()).unwrap_or_default();
    Tab { identity, pid: process::id(), window_opened, wanted }
}

pub fn nonce() -> Option<OsText> {
    env::var_os(NONCE_VAR).filter(|nonce| !nonce.is_empty()).map(Into::into)
}

/// `None` in a window with no folder, where the editor leaves `${workspaceFolder}` as it is.
pub fn workspace() -> Option<PathBuf> {
    fs::canonicalize(env::var_os(WORKSPACE_VAR)?).ok()
}

/// Our parent runs all the editor's terminals, and lasts as long as the editor or its server.
fn terminal_host_started() -> Option<Timestamp> {
    let uptime = fs::read_to_string("/proc/uptime").ok()?.split(' ').next()?.parse().ok()?;
    // A container may give its own uptime, while processes still count from the host's boot.
    let now = Duration::try_from_secs_f64(uptime).ok()?.max(Process::find(process::id())?.started);
    // Never earlier than it was, or a tab that went with the last window could seem to be this one's.
    Some(ago(now.checked_sub(Process::find(parent_id())?.started)?.saturating_sub(TICK)))
}

/// Each window's git extension makes this socket anew. If nothing listens yet, the window is only now opening.
fn extensions_started() -> Option<Timestamp> {
    let socket = env::var_os("VSCODE_GIT_IPC_HANDLE")?;
    let made = UnixStream::connect(&socket).and_then(|_| fs::metadata(&socket)?.modified()).ok();
    Some(ago(made.and_then(|made| made.elapsed().ok()).unwrap_or_default()))
}

fn ago(age: Duration) -> Timestamp {
    Timestamp(Timestamp::now().0.saturating_sub(age.as_millis() as u64))
}

/// The editor names a tab, and tells which shell it has, by the first word of its process's command line. So this
/// overwrites ours, keeping its length, with the name of the program that the tab shows.
pub fn set_title(program: &str) -> Option<()> {
    const ARG_START: usize = 48;
    let stat = fs::read_to_string("/proc/self/stat").ok()?;
    // Numbered as in proc_pid_stat(5), where the third field follows the name.
    let mut bounds = stat.rsplit_once(") ")?.1.split(' ').skip(ARG_START - 3).map(str::parse::<u64>);
    let (start, end) = (bounds.next()?.ok()?, bounds.next()?.ok()?);
    let mut line = format!("{program}\0(persist)").into_bytes();
    // The last byte stays the NUL that it is.
    line.resize(end.checked_sub(start + 1)? as usize, 0);
    File::options().write(true).open("/proc/self/mem").ok()?.write_all_at(&line, start).ok()
}
