//! Where one instance of persist keeps its settings, state and sockets.

use std::env;
use std::ffi::OsString;
use std::fs::{self, DirBuilder, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use persist_model::{Context, FaultKind, Launcher, Result, SessionId};
use rustix::process::getuid;

#[derive(Debug, Clone)]
pub struct Paths {
    pub home: PathBuf,
    pub config_home: PathBuf,
    pub state_home: PathBuf,
    /// `XDG_RUNTIME_DIR`, or the user's usual one if the caller has none.
    pub xdg_runtime: Option<PathBuf>,
    /// Keeps apart the hosts that share a home directory.
    pub machine: String,
}

impl Paths {
    pub fn discover() -> Result<Self> {
        let home = env::home_dir()
            .filter(|home| home.is_absolute())
            .ok_or_else(|| FaultKind::Invalid.because("there is no home directory; set HOME to one"))?;
        let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        // `su` passes on a runtime directory that belongs to someone else.
        let ours = |path: &PathBuf| fs::metadata(path).is_ok_and(|meta| meta.uid() == getuid().as_raw());
        Ok(Self {
            config_home: absolute("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config")),
            state_home: absolute("XDG_STATE_HOME").unwrap_or_else(|| home.join(".local/state")),
            xdg_runtime: absolute("XDG_RUNTIME_DIR").into_iter().chain([logind_runtime()]).find(ours),
            machine: machine(),
            home,
        })
    }

    /// The environment in which another process discovers these same paths.
    pub fn environment(&self) -> Vec<(&'static str, OsString)> {
        let fixed = [
            ("HOME", &self.home),
            ("XDG_CONFIG_HOME", &self.config_home),
            ("XDG_STATE_HOME", &self.state_home),
        ];
        let runtime = self.xdg_runtime.as_ref().map(|path| ("XDG_RUNTIME_DIR", path));
        fixed.into_iter().chain(runtime).map(|(name, path)| (name, path.into())).collect()
    }

    /// Whether this is the instance that logind's doings affect, and not one in a scratch runtime directory.
    pub fn is_logins_own(&self) -> bool {
        self.xdg_runtime.as_ref().is_none_or(|xdg| *xdg == logind_runtime())
    }

    pub fn config_file(&self) -> PathBuf {
        self.config_home.join("persist/config.toml")
    }

    pub fn state(&self) -> PathBuf {
        self.state_home.join("persist").join(&self.machine)
    }

    /// The same home folder, as the machine with the state folder `machine` has it.
    pub fn of_machine(&self, machine: &str) -> Self {
        Self { machine: machine.to_owned(), ..self.clone() }
    }

    /// The supervisor holds this file locked. Nothing writes to it, so its time is that of the first start.
    pub fn lock(&self) -> PathBuf {
        self.state().join("lock")
    }

    pub fn store(&self) -> PathBuf {
        self.state().join("store")
    }

    /// Where a holder that cannot reach the supervisor leaves its last report.
    pub fn inbox(&self) -> PathBuf {
        self.state().join("inbox")
    }

    /// The folder that has every line of a session.
    pub fn session_log(&self, id: SessionId) -> PathBuf {
        self.state().join("logs").join(id.to_string())
    }

    /// A folder for what front ends keep about a session and may not put in its tags. It goes with the session.
    pub fn notes(&self, id: SessionId) -> PathBuf {
        self.state().join("notes").join(id.to_string())
    }

    pub fn log_file(&self) -> PathBuf {
        self.state().join("persistd.log")
    }

    /// A link to the running supervisor's runtime directory, for callers whose environment does not name it.
    pub fn runtime_link(&self) -> PathBuf {
        self.state().join("runtime")
    }

    /// Where `launcher` puts its sockets. Logout deletes logind's directory, so `direct` keeps out of it.
    pub fn runtime(&self, launcher: Launcher) -> RuntimeDir {
        RuntimeDir(match &self.xdg_runtime {
            Some(xdg) if launcher == Launcher::Systemd || *xdg != logind_runtime() => xdg.join("persist"),
            _ => format!("/tmp/persist-{}-{:08x}", getuid().as_raw(), fingerprint(&self.home)).into(),
        })
    }

    /// Every place where this instance's sockets may be, the unit's first.
    pub fn runtimes(&self) -> Vec<RuntimeDir> {
        let mut all = vec![self.runtime(Launcher::Systemd), self.runtime(Launcher::Direct)];
        all.dedup();
        let linked = fs::read_link(self.runtime_link()).map(RuntimeDir);
        all.extend(linked.ok().filter(|linked| !all.contains(linked)));
        all
    }
}

/// A folder of sockets and other things that a reboot makes meaningless.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RuntimeDir(pub PathBuf);

impl RuntimeDir {
    pub fn create(&self) -> Result<()> {
        private_dir(&self.0)?;
        private_dir(&self.sessions())
    }

    /// While the result lives, systemd-tmpfiles does not clean old files out of the folder, as it would in /tmp.
    pub fn keep(&self) -> Option<fs::File> {
        fs::File::open(&self.0).ok().filter(|folder| folder.try_lock_shared().is_ok())
    }

    pub fn supervisor_socket(&self) -> PathBuf {
        self.0.join("supervisor.sock")
    }

    pub fn sessions(&self) -> PathBuf {
        self.0.join("sessions")
    }

    /// Each holder has its own socket, so that an exiting holder cannot remove or answer on its successor's.
    pub fn holder_socket(&self, id: SessionId, pid: u32) -> PathBuf {
        self.sessions().join(format!("{id}-{pid}.sock"))
    }

    /// The session and the pid that [`Self::holder_socket`] was given.
    pub fn parse_holder_socket(socket: &Path) -> Option<(SessionId, u32)> {
        let (id, pid) = socket.file_name()?.to_str()?.strip_suffix(".sock")?.split_once('-')?;
        Some((id.parse().ok()?, pid.parse().ok()?))
    }

    /// A running session's start-up scripts and links.
    pub fn session_files(&self, id: SessionId) -> PathBuf {
        self.sessions().join(id.to_string())
    }
}

fn logind_runtime() -> PathBuf {
    format!("/run/user/{}", getuid().as_raw()).into()
}

fn machine() -> String {
    let id = fs::read_to_string("/etc/machine-id").unwrap_or_default();
    match id.trim() {
        id if id.len() == 32 => id.to_owned(),
        _ => rustix::system::uname().nodename().to_string_lossy().replace('/', "_"),
    }
}

/// FNV-1a. The standard hasher may change between releases, and a path must not.
fn fingerprint(path: &Path) -> u32 {
    let bytes = path.components().flat_map(|part| part.as_os_str().as_bytes());
    bytes.fold(0x811c_9dc5, |hash, &byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

/// Makes `path` a folder that only its owner can enter, and refuses one that someone else made.
pub fn private_dir(path: &Path) -> Result<()> {
    let doing = format!("cannot create {}", path.display());
    DirBuilder::new().recursive(true).mode(0o700).create(path).context(&doing)?;
    let meta = fs::symlink_metadata(path).context(&doing)?;
    if meta.uid() != getuid().as_raw() {
        let message = format!("{} belongs to another user; have it removed", path.display());
        return Err(FaultKind::Failed.because(message));
    }
    if meta.mode() & 0o777 != 0o700 {
        fs::set_permissions(path, Permissions::from_mode(0o700)).context(&doing)?;
    }
    Ok(())
}

/// Replaces `path` whole or not at all, durably, readable only by its owner.
pub fn write_private(path: &Path, contents: &[u8]) -> io::Result<()> {
    let draft = path.with_added_extension(format!("{}.tmp", std::process::id()));
    let write = || {
        let mut file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        file.write_all(contents)?;
        file.sync_all()?;
        fs::rename(&draft, path)?;
        fs::File::open(path.parent().unwrap_or(path))?.sync_all()
    };
    write().inspect_err(|_| _ = fs::remove_file(&draft))
}
