//! What the host's systemd and logind allow.

use std::collections::BTreeSet;
use std::process::Command;

use persist_protocol::{Paths, Result};
use persist_system::{Logind, Manager};

use crate::Check;

pub struct Host {
    pub manager: Result<Manager>,
    linger: Linger,
    /// logind ends a login's processes with it.
    pub kills: bool,
    user: String,
    uid: u32,
}

#[derive(PartialEq)]
enum Linger {
    On,
    Allowed,
    Denied,
    NoLogind,
}

impl Host {
    pub async fn look(paths: &Paths) -> Self {
        let (manager, uid) = (Manager::of_this_home(paths).await, rustix::process::getuid().as_raw());
        let mut host = Self { manager, linger: Linger::NoLogind, kills: false, user: uid.to_string(), uid };
        if (host.manager.is_ok() || paths.is_logins_own())
            && let Ok(logind) = Logind::connect().await
            && let Ok(kills) = logind.kills_at_logout().await
        {
            (host.kills, host.user) = (kills, logind.user().await);
            host.linger = match logind.lingers().await {
                true => Linger::On,
                false if logind.may_linger().await => Linger::Allowed,
                false => Linger::Denied,
            };
        }
        host
    }

    /// Whether sessions get a user manager that outlives every login.
    pub fn lingers(&self) -> bool {
        self.manager.is_ok() && matches!(self.linger, Linger::On | Linger::Allowed)
    }

    pub async fn checks(&self, paths: &Paths) -> Vec<Check> {
        let mut checks = vec![self.manager_check()];
        if let Ok(manager) = &self.manager {
            checks.extend([bus(paths), self.linger_check(), self.controllers(manager).await]);
            checks.extend(self.groups(paths));
        }
        checks.extend((self.linger != Linger::NoLogind).then(|| self.logout()));
        checks
    }

    fn enable_linger(&self) -> String {
        format!("sudo loginctl enable-linger {}", self.user)
    }

    fn start_manager(&self) -> String {
        format!(
            "sudo systemctl unmask user@{0}.service && {1} && sudo systemctl start user@{0}.service",
            self.uid,
            self.enable_linger()
        )
    }

    fn restart_manager(&self) -> String {
        format!("sudo systemctl restart user@{}.service (this interrupts running sessions)", self.uid)
    }

    fn manager_check(&self) -> Check {
        let Err(fault) = &self.manager else {
            return Check::ok("manager", "the systemd user manager is running");
        };
        let fix = match self.linger {
            Linger::NoLogind => "for those, use a host that runs systemd; on WSL, set systemd=true under [boot] in /etc/wsl.conf".to_owned(),
            _ => self.start_manager(),
        };
        Check::warn(
            "manager",
            format!("{fault}, so sessions get the direct launcher: no limits and no start at boot"),
            fix,
        )
    }

    fn linger_check(&self) -> Check {
        match self.linger {
            Linger::On => Check::ok("linger", "lingering is on"),
            Linger::Allowed => Check::ok("linger", "lingering is off, and the first session will turn it on"),
            Linger::Denied => Check::warn(
                "linger",
                "lingering is off and you may not turn it on, so nothing starts at boot",
                self.enable_linger(),
            ),
            Linger::NoLogind => {
                Check::warn("linger", "logind cannot be reached", "sudo systemctl start dbus systemd-logind")
            }
        }
    }

    fn logout(&self) -> Check {
        match (self.kills, self.lingers()) {
            (false, _) => Check::ok("logout", "logout kills nothing (KillUserProcesses=no)"),
            (true, true) => {
                Check::ok("logout", "KillUserProcesses=yes, which spares the lingering manager's sessions")
            }
            (true, false) => {
                let fix = if self.manager.is_ok() { self.enable_linger() } else { self.start_manager() };
                Check::fail(
                    "logout",
                    "KillUserProcesses=yes and no lingering manager: logout ends every session",
                    fix,
                )
            }
        }
    }

    async fn controllers(&self, manager: &Manager) -> Check {
        let have = manager.controllers().await.unwrap_or_default();
        let missing: Vec<&str> = ["memory", "cpu", "pids"]
            .into_iter()
            .filter(|name| !have.iter().any(|own| own == name))
            .collect();
        if missing.is_empty() {
            return Check::ok("controllers", "memory, CPU and task limits can be enforced");
        }
        let fix = if std::path::Path::new("/sys/fs/cgroup/cgroup.controllers").exists() {
            let folder = "/etc/systemd/system/user@.service.d";
            format!(
                "sudo mkdir -p {folder} && printf '[Service]\\nDelegate=cpu memory pids\\n' | sudo tee {folder}/delegate.conf \
                 && sudo systemctl daemon-reload && {}",
                self.restart_manager()
            )
        } else {
            "boot with systemd.unified_cgroup_hierarchy=1 on the kernel's command line".to_owned()
        };
        Check::warn(
            "controllers",
            format!("the manager lacks the cgroup controllers for limits on: {}", missing.join(", ")),
            fix,
        )
    }

    /// Sessions get the groups that the manager had when it started.
    fn groups(&self, paths: &Paths) -> Option<Check> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", Manager::pid(paths)?)).ok()?;
        let held =
            status.lines().filter_map(|line| line.strip_prefix("Groups:").or(line.strip_prefix("Gid:")));
        let held: BTreeSet<&str> = held.flat_map(str::split_whitespace).collect();
        let id = |option| {
            Command::new("id")
                .args([option, "--", &self.user])
                .output()
                .ok()
                .and_then(|id| String::from_utf8(id.stdout).ok())
        };
        let (numbers, names) = (id("-G")?, id("-Gn")?);
        let groups = numbers.split_whitespace().zip(names.split_whitespace());
        let missing: Vec<&str> =
            groups.filter(|(number, _)| !held.contains(number)).map(|(_, name)| name).collect();
        Some(match missing[..] {
            [] => Check::ok("groups", "sessions get all of your groups"),
            _ => Check::warn(
                "groups",
                format!(
                    "sessions lack groups that you joined after the manager started: {}",
                    missing.join(", ")
                ),
                self.restart_manager(),
            ),
        })
    }
}

fn bus(paths: &Paths) -> Check {
    if paths.xdg_runtime.as_ref().is_some_and(|runtime| runtime.join("bus").exists()) {
        return Check::ok("bus", "the user bus is there");
    }
    Check::warn(
        "bus",
        "there is no user bus; persist does without, but some programs cannot",
        "sudo apt install dbus-user-session, and log in again",
    )
}
