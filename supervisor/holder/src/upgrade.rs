//! Moving to a new binary in place: the same process, with the same children and descriptors.
//!
//! A holder follows the binary of the supervisor that links to it. That binary first shows, as a child, that it can
//! read our snapshot. If it then fails all the same, it runs ours again.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use persist_model::{Context, FaultKind, Result};
use persist_system::daemon::OURSELVES;
use persist_system::process::{DAEMON, identity};
use rustix::fs::MemfdFlags;

use crate::fd::{self, Fd};

/// The numbers of the descriptors of the snapshot, and of the binary that wrote it.
const HANDOVER_VAR: &str = "PERSIST_HANDOVER";
/// What a binary prints when it has read a snapshot.
const CAN_TAKE_OVER: &str = "can take over";
/// Each holder first waits this long, so that they do not all get in the way of the command that began the upgrade.
const STAGGER_MILLIS: std::ops::Range<u64> = 1500..3000;
const REHEARSAL_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Default)]
pub enum Upgrade {
    #[default]
    None,
    /// The next two each wait for a moment at which the holder is idle.
    Found(File),
    Rehearsed(File),
}

/// The binary of process `pid`, if that is not ours. Then it returns only when it is our turn to move.
pub fn find(pid: u32) -> Upgrade {
    let binary = File::open(format!("/proc/{pid}/exe"))
        .inspect_err(|error| tracing::debug!("cannot open the supervisor's binary: {error}"));
    let is_other = |binary: &File| identity(path_of(binary).as_ref()) != identity(OURSELVES.as_ref());
    let Some(binary) = binary.ok().filter(is_other) else { return Upgrade::None };
    std::thread::sleep(Duration::from_millis(fastrand::u64(STAGGER_MILLIS)));
    Upgrade::Found(binary)
}

fn path_of(file: &impl AsRawFd) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

/// A file in memory, since a snapshot has the session's secrets.
fn in_memory(snapshot: &[u8]) -> io::Result<File> {
    let mut file = File::from(rustix::fs::memfd_create("snapshot", MemfdFlags::CLOEXEC)?);
    file.write_all(snapshot)?;
    file.rewind().map(|()| file)
}

pub fn rehearse(binary: File, snapshot: &[u8]) -> Result<Upgrade> {
    let mut said = String::new();
    let mut attempt = || {
        let (mut ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(REHEARSAL_TIMEOUT))?;
        let mut child = Command::new(path_of(&binary))
            .arg0(DAEMON)
            .arg("rehearse")
            .stdin(in_memory(snapshot)?)
            .stdout(OwnedFd::from(theirs))
            .stderr(Stdio::null())
            .spawn()?;
        let heard = (&mut ours).take(64).read_to_string(&mut said);
        child.kill().and(child.wait()).and(heard)
    };
    attempt().context("cannot run it")?;
    if said != CAN_TAKE_OVER {
        return Err(FaultKind::Unsupported.because("it cannot read the session's state"));
    }
    Ok(Upgrade::Rehearsed(binary))
}

/// The other side of [`rehearse`].
pub fn answer_rehearsal(load: impl FnOnce(&[u8]) -> Result<()>) -> Result<()> {
    let mut snapshot = Vec::new();
    io::stdin().read_to_end(&mut snapshot).context("cannot read the snapshot")?;
    fd::use_stand_ins();
    load(&snapshot)?;
    io::stdout()
        .write_all(CAN_TAKE_OVER.as_bytes())
        .and_then(|()| io::stdout().flush())
        .context("cannot answer")
}

/// Becomes `binary`, and returns only if that fails.
pub fn hand_over(binary: &File, snapshot: &[u8]) -> io::Error {
    match in_memory(snapshot).and_then(|snapshot| Ok((snapshot, File::open(OURSELVES)?))) {
        Ok((snapshot, ours)) => {
            exec(&path_of(binary), format!("{} {}", snapshot.as_raw_fd(), ours.as_raw_fd()))
        }
        Err(error) => error,
    }
}

fn exec(binary: &str, handover: String) -> io::Error {
    persist_system::log::flush();
    fd::keep_all_across_exec(true);
    let error = Command::new(binary)
        .arg0(DAEMON)
        .args(std::env::args_os().skip(1))
        .env(HANDOVER_VAR, handover)
        .exec();
    fd::keep_all_across_exec(false);
    error
}

/// Loads the snapshot that this process was handed, if it was.
pub fn take_over<T>(load: impl FnOnce(&[u8]) -> Result<T>) -> Option<Result<T>> {
    let handover = std::env::var(HANDOVER_VAR).ok()?;
    let mut numbers = handover.split(' ').filter_map(|number| number.parse::<RawFd>().ok());
    let (snapshot, previous) = (numbers.next()?, numbers.next());
    let read = || {
        let (mut file, mut bytes) = (File::from(OwnedFd::from(Fd::inherit(snapshot)?)), Vec::new());
        file.rewind()?;
        file.read_to_end(&mut bytes).map(|_| bytes)
    };
    let loaded = read().context("cannot read the snapshot").and_then(|bytes| load(&bytes));
    if let (Err(fault), Some(previous)) = (&loaded, previous) {
        tracing::error!("going back to the previous binary: {fault}");
        tracing::error!("cannot run it: {}", exec(&path_of(&previous), snapshot.to_string()));
    }
    fd::close_inherited();
    Some(loaded)
}
