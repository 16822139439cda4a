//! Stable paths for sockets that die with a login.
//!
//! A program keeps the environment that it was born with. So the session's `SSH_AUTH_SOCK` names a link, and the
//! link follows the newest client whose socket is alive.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};

use persist_model::holder::{AGENT_LINK_PREFIX, EDITOR_VAR, LINKED_VARS, OfferedSockets};
use persist_model::{Context, Launch, OsText, Record, Result, Variables};
use persist_system::private_dir;
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use serde::{Deserialize, Serialize};

use crate::terminal_file;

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
];

/// VS Code and `--host` make one of these for each tab, window or connection, side by side. Any that is alive will do.
const FAMILIES: &[&str] = &["vscode-ipc-", "vscode-ssh-auth-sock-", AGENT_LINK_PREFIX];

#[derive(Clone, Serialize, Deserialize)]
pub struct ForwardedSockets {
    folder: OsText,
    /// Those of whoever started the session, for when no client has better.
    initial: OfferedSockets,
    /// Newest first.
    clients: Vec<OfferedSockets>,
}

impl ForwardedSockets {
    pub fn new(folder: PathBuf, launch: &Launch, mut initial: OfferedSockets) -> Self {
        for (name, target) in LINKED_VARS.iter().filter_map(|&name| Some((name, launch.var(name)?))) {
            initial.entry(name.to_owned()).or_insert_with(|| target.clone());
        }
        Self { folder: folder.into(), initial, clients: Vec::new() }
    }

    pub fn set_clients(&mut self, clients: Vec<OfferedSockets>) {
        self.clients = clients;
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Makes the variables name the links.
    pub fn redirect(&self, variables: &mut BTreeMap<OsText, OsText>) {
        if let Some(install) = variables.get(&EDITOR_VAR.into()).filter(|it| it.path().is_absolute()).cloned()
        {
            let link = self.folder.path().join(EDITOR_VAR);
            for value in variables.values_mut() {
                let moved = |path: PathBuf| {
                    path.strip_prefix(install.path()).map(|below| link.join(below)).unwrap_or(path)
                };
                if let Ok(paths) = env::join_paths(env::split_paths(&**value).map(moved)) {
                    *value = paths.into();
                }
            }
        }
        for name in LINKED_VARS {
            variables.entry(name.into()).and_modify(|value| *value = self.folder.path().join(name).into());
        }
    }

    /// Moves the links, and offers a shell with hooks the `variables` of the terminal in use.
    pub fn forward(&self, variables: Option<Variables>, record: &Record) -> Result<()> {
        self.follow()?;
        let (Some(mut variables), Some(nonce), Some(_)) =
            (variables, record.editor_nonce(), &record.status.mark_token)
        else {
            return Ok(());
        };
        self.redirect(&mut variables.0);
        terminal_file::write(self.folder(), &variables, &record.spec.launch, &nonce)
            .context("cannot tell the shell of its terminal")
    }

    /// Points each link at the first live target that is offered. Fails only if their folder cannot be made.
    pub fn follow(&self) -> Result<()> {
        private_dir(self.folder.path())?;
        let offers: Vec<&OfferedSockets> = self.clients.iter().chain([&self.initial]).collect();
        let names: BTreeSet<&String> = offers.iter().flat_map(|links| links.keys()).collect();
        for name in names.into_iter().filter(|name| !name.contains(['/', '.'])) {
            let link = self.folder.path().join(name);
            let offered: Vec<PathBuf> =
                offers.iter().filter_map(|links| resolve(links.get(name)?.path())).collect();
            let current = fs::read_link(&link).ok();
            let stand_ins = offered.first().into_iter().flat_map(|dead| family_of(dead));
            let target =
                offered.iter().chain(&current).cloned().chain(stand_ins).find(|target| is_alive(target));
            if let Some(target) = target.filter(|target| Some(target) != current.as_ref()) {
                let draft = link.with_extension("new");
                _ = fs::remove_file(&draft);
                if let Err(error) = symlink(target, &draft).and_then(|()| fs::rename(&draft, &link)) {
                    tracing::debug!("cannot move the link {name}: {error}");
                }
            }
        }
        Ok(())
    }
}

/// A link, such as another session's, could lead back to ours. But Remote-SSH and `--host` move their own, so those are kept.
fn resolve(offer: &Path) -> Option<PathBuf> {
    if family(offer).is_some() { Some(offer.to_owned()) } else { offer.canonicalize().ok() }
}

fn family(socket: &Path) -> Option<&'static str> {
    let name = socket.file_name()?.to_str().filter(|_| socket.is_absolute())?;
    FAMILIES.iter().copied().find(|prefix| name.starts_with(prefix))
}

/// The sockets that can stand in for `socket`, newest first.
fn family_of(socket: &Path) -> Vec<PathBuf> {
    let Some((wanted, folder)) = family(socket).zip(socket.parent()) else { return Vec::new() };
    let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|file| file.path());
    // The folder may be /tmp, where anyone can leave a link.
    let is_ours = |path: &Path| {
        fs::symlink_metadata(path).is_ok_and(|meta| meta.uid() == rustix::process::getuid().as_raw())
    };
    let mut members: Vec<PathBuf> =
        files.filter(|path| family(path) == Some(wanted) && is_ours(path)).collect();
    members.sort_by_cached_key(|path| Reverse(fs::metadata(path).and_then(|meta| meta.modified()).ok()));
    members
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
    let is_trusted = |meta: &fs::Metadata| [0, rustix::process::getuid().as_raw()].contains(&meta.uid());
    let trusted = is_trusted(&meta) && fs::symlink_metadata(target).is_ok_and(|link| is_trusted(&link));
    trusted && (!meta.file_type().is_socket() || matches!(connect(), Ok(()) | Err(rustix::io::Errno::AGAIN)))
}
