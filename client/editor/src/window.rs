//! The editor's window that this process's tab is in, as far as a process in a tab can see it.

use std::env;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};
use std::process;
use std::time::Duration;

use persist_model::Timestamp;
use persist_system::process::Process;

const GIT_SOCKET_VAR: &str = "VSCODE_GIT_IPC_HANDLE";
/// The kernel rounds both its uptime and a process's start down to this.
const TICK: Duration = Duration::from_millis(10);

pub struct Window {
    /// Our parent, which runs all the editor's terminals and lasts as long as the editor or its server.
    terminal_host: u32,
    is_editor: bool,
}

/// The state of the window's extensions, which start anew whenever it opens or reloads.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Extensions {
    RunningFor(Duration),
    NotRunning,
    /// The git extension, which is how they are seen, was not running when this tab opened.
    Unknown,
}

impl Window {
    pub fn of_this_tab() -> Self {
        let terminal_host = parent_id();
        let arguments = fs::read(format!("/proc/{terminal_host}/cmdline")).unwrap_or_default();
        let is_server = String::from_utf8_lossy(&arguments).contains("--type=ptyHost");
        let program = fs::read_link(format!("/proc/{terminal_host}/exe"));
        let is_desktop = program.is_ok_and(|program| program.with_file_name("resources/app").is_dir());
        Self { terminal_host, is_editor: is_server || is_desktop }
    }

    /// Whether VS Code itself started this process, rather than a shell or another terminal.
    pub fn is_editor(&self) -> bool {
        self.is_editor
    }

    pub fn has_terminal_host(&self) -> bool {
        parent_id() == self.terminal_host
    }

    /// Each window's git extension makes this socket anew.
    pub fn extensions(&self) -> Extensions {
        let Some(socket) = env::var_os(GIT_SOCKET_VAR) else { return Extensions::Unknown };
        match UnixStream::connect(&socket).and_then(|_| fs::metadata(&socket)?.modified()) {
            Ok(made) => Extensions::RunningFor(made.elapsed().unwrap_or_default()),
            Err(_) => Extensions::NotRunning,
        }
    }

    /// How long ago the extensions of any of the user's windows last started. That window may be ours: after a lost
    /// connection the reloaded one gets a socket of another name, and a tab that opens before git is told of none.
    pub fn since_any_opened(&self) -> Option<Duration> {
        let folder = match env::var_os(GIT_SOCKET_VAR) {
            Some(own) => Path::new(&own).parent()?.to_owned(),
            None => env::var_os("XDG_RUNTIME_DIR").map_or_else(env::temp_dir, PathBuf::from),
        };
        let files = fs::read_dir(folder).ok()?.flatten();
        let sockets = files.filter(|it| it.file_name().as_bytes().starts_with(b"vscode-git-"));
        let user = rustix::process::getuid().as_raw();
        let ours = sockets.flat_map(|it| it.metadata()).filter(|it| it.uid() == user);
        Some(ours.flat_map(|it| it.modified()).max()?.elapsed().unwrap_or_default())
    }

    pub fn opened(&self) -> Timestamp {
        let extensions = match self.extensions() {
            Extensions::RunningFor(age) => Some(ago(age)),
            // The window is only now opening.
            Extensions::NotRunning => Some(Timestamp::now()),
            Extensions::Unknown => None,
        };
        self.terminal_host_started().max(extensions).unwrap_or_default()
    }

    fn terminal_host_started(&self) -> Option<Timestamp> {
        let uptime = fs::read_to_string("/proc/uptime").ok()?.split(' ').next()?.parse().ok()?;
        // A container may give its own uptime, while processes still count from the host's boot.
        let now = Duration::try_from_secs_f64(uptime).ok()?.max(Process::find(process::id())?.started);
        // The time is rounded up: otherwise a tab that closed with the last window could seem to be this one's.
        Some(ago(now.checked_sub(Process::find(self.terminal_host)?.started)?.saturating_sub(TICK)))
    }
}

fn ago(age: Duration) -> Timestamp {
    Timestamp(Timestamp::now().0.saturating_sub(age.as_millis() as u64))
}
