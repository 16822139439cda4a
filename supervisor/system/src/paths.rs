//! Where one instance of persist keeps its settings, state and sockets.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::{self, DirBuilder, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use persist_model::{Context, FaultKind, Launcher, Result, SessionId};
use rustix::process::getuid;

use crate::login;

const HOMES: [(&str, &str); 2] = [("XDG_CONFIG_HOME", ".config"), ("XDG_STATE_HOME", ".local/state")];
const HOMES_NOTE: &str = ".local/state/persist-folders";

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
        // Only a first use is worth the time of a login, since it leaves a note of what the profile chose.
        let is_unused =
            |home: PathBuf| [HOMES_NOTE, ".local/state/persist"].iter().all(|path| !home.join(path).exists());
        if login::is_over_ssh() && env::home_dir().is_some_and(is_unused) {
            return Self::discover_as_login();
        }
        Self::discover_with(|name| env::var_os(name))
    }

    /// Like [`Self::discover`], with what the profile exports too. That may take as long as a login.
    pub fn discover_as_login() -> Result<Self> {
        Self::discover_with(|name| login::var(name.as_ref()))
    }

    fn discover_with(var: fn(&str) -> Option<OsString>) -> Result<Self> {
        let home = env::home_dir()
            .filter(|home| home.is_absolute())
            .ok_or_else(|| FaultKind::Invalid.because("there is no home directory; set HOME to one"))?;
        let absolute = |value: Option<OsString>| value.map(PathBuf::from).filter(|path| path.is_absolute());
        // `su` passes on a runtime directory that belongs to someone else.
        let ours = |path: &PathBuf| fs::metadata(path).is_ok_and(|meta| meta.uid() == getuid().as_raw());
        // logind makes the directory when lingering is turned on.
        let coming =
            Some(logind_runtime()).filter(|path| !path.exists() && Path::new("/run/systemd/users").exists());
        let given = absolute(env::var_os("XDG_RUNTIME_DIR"));
        let noted = fs::read(home.join(HOMES_NOTE)).unwrap_or_default();
        let noted = |name: &str| {
            let mut entries = noted.split(|&byte| byte == 0);
            let value = entries.find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="));
            absolute(value.map(|value| OsStr::from_bytes(value).into()))
        };
        let is_same_instance = given.is_none() || given == noted("XDG_RUNTIME_DIR");
        let [config_home, state_home] = HOMES.map(|(name, usual)| {
            let noted = || noted(name).filter(|_| is_same_instance && !login::is_logged_in());
            absolute(var(name)).or_else(noted).unwrap_or_else(|| home.join(usual))
        });
        let xdg_runtime = given.into_iter().chain([logind_runtime()]).find(ours).or(coming);
        Ok(Self { config_home, state_home, xdg_runtime, machine: machine(), home })
    }

    /// The folders for settings and state that are not the usual ones, each with its variable.
    pub fn chosen_homes(&self) -> impl Iterator<Item = (&'static str, &Path)> {
        let all = HOMES.into_iter().zip([&self.config_home, &self.state_home]);
        all.filter(|((_, usual), ours)| **ours != self.home.join(usual))
            .map(|((name, _), ours)| (name, ours.as_path()))
    }

    /// Notes the chosen folders for callers whose environment lacks them, such as cron and MCP clients.
    pub fn note_homes(&self) -> io::Result<()> {
        let note = self.home.join(HOMES_NOTE);
        if self.chosen_homes().next().is_none() {
            return if note.exists() && login::is_logged_in() { fs::remove_file(note) } else { Ok(()) };
        }
        let entry =
            |(name, value): (&str, OsString)| [name.as_bytes(), b"=", value.as_bytes(), b"\0"].concat();
        let text: Vec<u8> = self.environment().into_iter().flat_map(entry).collect();
        if fs::read(&note).is_ok_and(|present| present == text) {
            return Ok(());
        }
        note.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| write_private(&note, &text))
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

    /// Where notifications go, if they have been set up for a phone. The notifier keeps its state beside it.
    pub fn phone_file(&self) -> PathBuf {
        self.state().join("notify/phone.json")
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
