//! What the host's systemd and logind allow.

use std::process::Command;

use persist_client::host::{HostInfo, Linger, ManagerInfo};

use crate::Check;

pub struct Host(pub HostInfo);

impl Host {
    /// Whether sessions get a user manager that outlives every login.
    pub fn lingers(&self) -> bool {
        self.will_start_manager()
            || (self.0.manager.is_ok() && matches!(self.0.linger, Linger::On | Linger::Allowed))
    }

    fn will_start_manager(&self) -> bool {
        self.0.may_start_manager && self.0.linger == Linger::Allowed
    }

    /// The system service that sessions would stay in, and end with.
    pub fn confining_service(&self) -> Option<&str> {
        self.0.service.as_deref().filter(|_| !self.lingers())
    }

    pub fn checks(&self) -> Vec<Check> {
        let mut checks = vec![self.manager_check()];
        if let Ok(manager) = &self.0.manager {
            checks.extend([bus(manager), self.linger_check(), self.controllers(manager)]);
            checks.extend(self.groups(manager));
        }
        checks.extend((self.0.linger != Linger::NoLogind).then(|| self.logout()));
        checks.extend(self.confining_service().map(|service| {
            let summary =
                format!("sessions started from here stay in {service}, and end when it stops or restarts");
            Check::fail("service", summary, self.start_manager())
        }));
        checks.extend(self.0.is_wsl.then(|| {
            Check::warn(
                "wsl",
                "WSL shuts down soon after its last terminal closes, which interrupts every session",
                "keep one open, or run `wsl --exec sleep infinity` on Windows",
            )
        }));
        checks
    }

    fn enable_linger(&self) -> String {
        format!("sudo loginctl enable-linger {}", self.0.user)
    }

    fn start_manager(&self) -> String {
        format!(
            "sudo systemctl unmask user@{0}.service && {1} && sudo systemctl start user@{0}.service",
            self.0.uid,
            self.enable_linger()
        )
    }

    fn restart_manager(&self) -> String {
        format!("sudo systemctl restart user@{}.service (this interrupts running sessions)", self.0.uid)
    }

    fn manager_check(&self) -> Check {
        let Err(fault) = &self.0.manager else {
            return Check::ok("manager", "the systemd user manager is running");
        };
        if self.will_start_manager() {
            return Check::ok(
                "manager",
                "the first session will turn lingering on, which starts the user manager",
            );
        }
        let fix = match self.0.linger {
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
        match self.0.linger {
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
        match (self.0.kills_at_logout, self.lingers()) {
            (false, _) => Check::ok("logout", "logout kills nothing (KillUserProcesses=no)"),
            (true, true) => {
                Check::ok("logout", "KillUserProcesses=yes, which spares the lingering manager's sessions")
            }
            (true, false) => {
                let fix = if self.0.manager.is_ok() { self.enable_linger() } else { self.start_manager() };
                Check::fail(
                    "logout",
                    "KillUserProcesses=yes and no lingering manager: logout ends every session",
                    fix,
                )
            }
        }
    }

    fn controllers(&self, manager: &ManagerInfo) -> Check {
        let have = &manager.controllers;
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
    fn groups(&self, manager: &ManagerInfo) -> Option<Check> {
        let held = manager.groups.as_ref()?;
        let id = |option| {
            Command::new("id")
                .args([option, "--", &self.0.user])
                .output()
                .ok()
                .and_then(|id| String::from_utf8(id.stdout).ok())
        };
        let (numbers, names) = (id("-G")?, id("-Gn")?);
        let groups = numbers.split_whitespace().zip(names.split_whitespace());
        let missing: Vec<&str> = groups
            .filter(|(number, _)| number.parse().is_ok_and(|id| !held.contains(&id)))
            .map(|(_, name)| name)
            .collect();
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

fn bus(manager: &ManagerInfo) -> Check {
    if manager.has_bus {
        return Check::ok("bus", "the user bus is there");
    }
    Check::warn(
        "bus",
        "there is no user bus; persist does without, but some programs cannot",
        "sudo apt install dbus-user-session, and log in again",
    )
}
