//! The other machine ids that have state in this home folder, and whether one's sessions may be taken from it.

use std::fs::{self, File, TryLockError};
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};

use persist_model::supervisor::OtherMachine;
use persist_model::{Context, Fault, FaultKind, Record, Result};
use persist_system::Paths;
use persist_system::daemon::OURSELVES;

use crate::registry::Registry;
use crate::store::foreign::{self, Contents};

/// ext4, XFS, Btrfs, ZFS, F2FS, bcachefs, tmpfs and overlayfs. On any other, a host may not see another's locks.
const LOCAL_FILE_SYSTEMS: [u32; 8] =
    [0xef53, 0x5846_5342, 0x9123_683e, 0x2fc1_2fc1, 0xf2f5_2010, 0xca45_1a4e, 0x0102_1994, 0x794c_7630];

fn others(paths: &Paths) -> Vec<Paths> {
    let folders = fs::read_dir(paths.state_home.join("persist")).into_iter().flatten().flatten();
    let mut ids: Vec<String> = folders.filter_map(|folder| folder.file_name().into_string().ok()).collect();
    ids.sort();
    let others = ids.iter().filter(|id| **id != paths.machine).map(|id| paths.of_machine(id));
    others.filter(|other| other.store().is_dir()).collect()
}

/// Those that have sessions, or may have.
pub async fn list(paths: &Paths) -> Vec<OtherMachine> {
    let mut machines = Vec::new();
    for other in others(paths) {
        let sessions = records(&other).await.ok().map(|records| records.len());
        let is_active =
            has_run_since(&other, paths) || lock(&other).is_err_and(|fault| fault.kind == FaultKind::Busy);
        machines.extend((sessions != Some(0)).then_some(OtherMachine {
            id: other.machine,
            sessions,
            is_active,
        }));
    }
    machines
}

async fn records(paths: &Paths) -> Result<Vec<Record>> {
    Ok(Contents::read(paths, false).await?.take_records())
}

/// Whether `other` was used after persist first ran here, which a machine that is gone cannot have been.
fn has_run_since(other: &Paths, ours: &Paths) -> bool {
    let first_start = fs::metadata(ours.lock()).and_then(|meta| meta.modified()).ok();
    foreign::last_used(other).zip(first_start).is_some_and(|(used, first_start)| used > first_start)
}

fn lock(other: &Paths) -> Result<File> {
    let doing = format!("cannot lock {}", other.state().display());
    let file = File::options().append(true).create(true).open(other.lock()).context(&doing)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(in_use(other, "its supervisor is running")),
        Err(TryLockError::Error(error)) => Err(error).context(doing),
    }
}

fn in_use(Paths { machine, .. }: &Paths, sign: &str) -> Fault {
    FaultKind::Busy.because(format!("machine {machine} is in use: {sign}; stop persist there first"))
}

/// Locks the state of `machine` and makes its store readable, unless that machine may still need it.
pub async fn claim(paths: &Paths, registry: &Registry, machine: &str, force: bool) -> Result<(Paths, File)> {
    let other = others(paths).into_iter().find(|other| other.machine == machine).ok_or_else(|| {
        FaultKind::NotFound
            .because(format!("no other machine {machine:?} has sessions here; `persist doctor` lists them"))
    })?;
    let lock = lock(&other)?;
    let is_live = |record: &Record| record.status.state.is_live();
    let may_run = || async { records(&other).await.map_or(true, |records| records.iter().any(is_live)) };
    let kind = rustix::fs::statfs(other.state()).map(|disk| disk.f_type as u32);
    let doubt = if force {
        None
    } else if has_run_since(&other, paths) {
        Some(
            "it has been used since persist first ran here, so it may be another host that shares this home folder",
        )
    } else if !kind.is_ok_and(|kind| LOCAL_FILE_SYSTEMS.contains(&kind)) && may_run().await {
        Some("its sessions may still be running, which cannot be seen on this file system")
    } else {
        None
    };
    if let Some(doubt) = doubt {
        return Err(FaultKind::Busy.because(format!(
            "nothing was taken from machine {machine}: {doubt}; if it is gone for good, run `persist adopt {machine} --force`"
        )));
    }
    mend(&other).await?;
    for record in records(&other).await? {
        let answers =
            record.place.as_ref().is_some_and(|place| UnixStream::connect(place.socket.path()).is_ok());
        if answers {
            return Err(in_use(&other, &format!("its session '{}' is running", record.name)));
        }
        if registry.get(record.id).is_ok() {
            return Err(FaultKind::Exists.because(format!(
                "nothing was taken from machine {machine}: a copy of its session '{}' is here already; kill that first",
                record.name
            )));
        }
    }
    Ok((other, lock))
}

/// Runs [`foreign::mend`]. An open that hangs marks the store as damaged, and the second try then recovers it.
async fn mend(other: &Paths) -> Result<()> {
    let doing = format!("cannot open {}", other.store().display());
    let mut cause = String::new();
    for _ in 0..2 {
        let mut command = Command::new(OURSELVES);
        command.args(["mend", &other.machine]).stdin(Stdio::null());
        let output = tokio::process::Command::from(command).output().await.context(&doing)?;
        if output.status.success() {
            return Ok(());
        }
        cause = String::from_utf8_lossy(&output.stderr).into_owned();
    }
    Err(cause).context(doing)
}
