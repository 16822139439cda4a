//! Facts about this host and about persist's installation on it. Finding them out changes nothing.

use std::path::{Path, PathBuf};
use std::process::Command;

use persist_model::Result;
use persist_system::cgroup::Cgroup;
use persist_system::{Logind, Manager, UnitFiles, daemon, process};

use crate::Client;

pub struct HostInfo {
    /// The systemd user manager, or why it cannot be used.
    pub manager: Result<ManagerInfo>,
    pub linger: Linger,
    /// logind ends a login's processes at logout.
    pub kills_at_logout: bool,
    /// The user's name, or else their uid.
    pub user: String,
    pub uid: u32,
    /// There is no manager now, but turning lingering on would start one.
    pub may_start_manager: bool,
    /// The system service that we run in, if stopping it ends all that it has started.
    pub service: Option<String>,
    pub is_wsl: bool,
}

pub struct ManagerInfo {
    pub has_bus: bool,
    /// The cgroup controllers that it may use.
    pub controllers: Vec<String>,
    /// The groups that it started with, which are those that sessions get.
    pub groups: Option<Vec<u32>>,
    pub units: Result<Units>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Linger {
    On,
    /// It is off, and the user may turn it on.
    Allowed,
    Denied,
    NoLogind,
}

/// The state of persist's user units.
pub enum Units {
    NotInstalled,
    MissingProgram(String),
    /// This file is not what we would write.
    Stale(PathBuf),
    UpToDate {
        folder: PathBuf,
    },
}

impl Client {
    pub async fn inspect_host(&self) -> HostInfo {
        let manager = match Manager::of_this_home(&self.paths).await {
            Ok(manager) => Ok(self.inspect_manager(&manager).await),
            Err(fault) => Err(fault),
        };
        let uid = rustix::process::getuid().as_raw();
        let mut host = HostInfo {
            manager,
            linger: Linger::NoLogind,
            kills_at_logout: false,
            user: uid.to_string(),
            uid,
            may_start_manager: self.may_start_manager(),
            service: enclosing_service().filter(|_| self.paths.is_logins_own()),
            is_wsl: std::env::var_os("WSL_DISTRO_NAME").is_some() || Path::new("/run/WSL").exists(),
        };
        if (host.manager.is_ok() || self.paths.is_logins_own())
            && let Ok(logind) = Logind::connect().await
            && let Ok(kills) = logind.kills_at_logout().await
        {
            (host.kills_at_logout, host.user) = (kills, logind.user().await);
            host.linger = match logind.lingers().await {
                true => Linger::On,
                false if logind.may_linger().await => Linger::Allowed,
                false => Linger::Denied,
            };
        }
        host
    }

    async fn inspect_manager(&self, manager: &Manager) -> ManagerInfo {
        ManagerInfo {
            has_bus: self.paths.xdg_runtime.as_ref().is_some_and(|runtime| runtime.join("bus").exists()),
            controllers: manager.controllers().await.unwrap_or_default(),
            groups: Manager::pid(&self.paths).and_then(process::groups),
            units: self.inspect_units(manager).await,
        }
    }

    async fn inspect_units(&self, manager: &Manager) -> Result<Units> {
        let files = UnitFiles::locate(manager, &self.paths).await?;
        let Some(holder) = files.file("persist@.service") else { return Ok(Units::NotInstalled) };
        let text = std::fs::read_to_string(&holder).unwrap_or_default();
        let program = text.lines().find_map(|line| {
            Some(line.strip_prefix("ExecStart=")?.split_once(" hold")?.0.trim_matches('"').replace("%%", "%"))
        });
        if let Some(program) = program.filter(|program| !Path::new(program).exists()) {
            return Ok(Units::MissingProgram(program));
        }
        let folder = holder.parent().unwrap_or(&holder).to_owned();
        Ok(files
            .stale(&daemon::installed()?)?
            .into_iter()
            .next()
            .map_or(Units::UpToDate { folder }, Units::Stale))
    }
}

fn enclosing_service() -> Option<String> {
    let service = Cgroup::of(std::process::id())?.system_service()?.to_owned();
    let shown =
        Command::new("systemctl").args(["show", "--value", "--property=KillMode", "--", &service]).output();
    matches!(shown.ok()?.stdout.trim_ascii(), b"control-group" | b"mixed").then_some(service)
}

/// This program's release.
pub fn version() -> String {
    persist_wire::Hello::ours().version
}

/// What the persistd beside this program prints for `--version`.
pub fn installed_daemon() -> Option<String> {
    let output = Command::new(daemon::installed().ok()?).arg("--version").output().ok()?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
