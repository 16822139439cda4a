//! Stable paths for sockets that die with a login.
//!
//! A program keeps the environment that it was born with. So the session's `SSH_AUTH_SOCK` names a link, and the
//! link follows the newest client whose socket is alive.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};

use persist_protocol::Launch;
use persist_protocol::holder::{LINKED_VARS, Links};
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};

/// These describe one login, and mean nothing to a later run of the session.
const LOGIN_VARS: &[&str] = &[
    "SSH_CLIENT",
    "SSH_CONNECTION",
    "SSH_TTY",
    "SSH_AGENT_PID",
    "GPG_TTY",
    "GPG_AGENT_INFO",
    "XDG_SESSION_ID",
    "WINDOWID",
    "SESSION_MANAGER",
    "VSCODE_NONCE",
];

pub struct StableLinks {
    folder: PathBuf,
    /// Those of whoever started the session, for when no client has better.
    initial: Links,
}

impl StableLinks {
    pub fn new(folder: PathBuf, launch: &Launch, mut initial: Links) -> Self {
        for (name, target) in LINKED_VARS.iter().filter_map(|&name| Some((name, launch.var(name)?))) {
            initial.entry(name.to_owned()).or_insert_with(|| target.clone());
        }
        Self { folder, initial }
    }

    /// Makes the launch's variables name the links.
    pub fn redirect(&self, launch: &mut Launch) {
        for name in LINKED_VARS {
            if launch.var(name).is_some() {
                launch.set_var(name, self.folder.join(name));
            }
        }
    }

    /// Points each link at the first live target among `clients`, which come newest first.
    pub fn follow<'a>(&'a self, clients: impl Iterator<Item = &'a Links>) {
        let offers: Vec<&Links> = clients.chain([&self.initial]).collect();
        let names: BTreeSet<&String> = offers.iter().flat_map(|links| links.keys()).collect();
        for name in names.into_iter().filter(|name| !name.contains(['/', '.'])) {
            let link = self.folder.join(name);
            // Resolved, because a client inside another session offers that session's link.
            let mut targets = offers.iter().filter_map(|links| links.get(name)?.path().canonicalize().ok());
            if let Some(target) = targets.find(|target| is_alive(target)) {
                let draft = link.with_extension("new");
                _ = fs::remove_file(&draft);
                _ = symlink(target, &draft).and_then(|()| fs::rename(&draft, &link));
            }
        }
    }
}

/// Drops what only the login that created the session could use.
pub fn forget_login(launch: &mut Launch) {
    for name in LOGIN_VARS {
        launch.remove_var(name);
    }
    // ssh gives a forwarded display a host name, and the next login may get the same number.
    if launch.var("DISPLAY").is_some_and(|display| display.to_string_lossy().starts_with("localhost:")) {
        launch.remove_var("DISPLAY");
    }
    let bus = launch.var("DBUS_SESSION_BUS_ADDRESS").map(|address| address.to_string_lossy().into_owned());
    let bus_path = bus.as_deref().and_then(|address| address.strip_prefix("unix:path=")?.split(',').next());
    if !bus_path.is_some_and(|path| is_alive(Path::new(path))) {
        launch.remove_var("DBUS_SESSION_BUS_ADDRESS");
    }
}

/// A dead socket's file stays on disk, and after a reboot another user could make one at the same path.
fn is_alive(target: &Path) -> bool {
    let Ok(meta) = fs::metadata(target) else { return false };
    let connect = || {
        let flags = SocketFlags::NONBLOCK | SocketFlags::CLOEXEC;
        let socket = rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
        rustix::net::connect(socket, &SocketAddrUnix::new(target)?)
    };
    let trusted = [0, rustix::process::getuid().as_raw()].contains(&meta.uid());
    trusted && (!meta.file_type().is_socket() || matches!(connect(), Ok(()) | Err(rustix::io::Errno::AGAIN)))
}
