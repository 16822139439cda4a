//! The state of persist's own files and processes.

use std::fs;
use std::path::Path;
use std::process::Command;

use persist_client::{Client, command_line, phrase};
use persist_editor::{ProfileState, SettingsFile};
use persist_protocol::supervisor::Health;
use persist_protocol::{FaultKind, Hello, Paths, Result};
use persist_system::{Manager, UnitFiles, daemon};

use crate::Check;

/// Below this, a few floods could fill the disk.
const LOW_SPACE: u64 = 64 << 20;
const REINSTALL: &str = "install persist again, with both of its programs";

pub async fn checks(client: &Client, manager: Option<&Manager>) -> Vec<Check> {
    let units = match manager {
        Some(manager) => Some(
            units(manager, &client.paths)
                .await
                .unwrap_or_else(|fault| Check::fail("units", fault.message, "persist setup")),
        ),
        None => None,
    };
    let health = client.health().await;
    let rest =
        [supervisor(&health), versions(client, &health).await, store(&client.paths, &health), config(client)];
    units
        .into_iter()
        .chain(rest)
        .chain(persist_editor::survey(&client.paths).into_iter().map(|found| editor(&client.paths, found)))
        .collect()
}

async fn units(manager: &Manager, paths: &Paths) -> Result<Check> {
    let files = UnitFiles::locate(manager, paths).await?;
    let Some(holder) = files.file("persist@.service") else {
        return Ok(Check::ok(
            "units",
            "the units are not installed yet, and the first session will install them",
        ));
    };
    let text = fs::read_to_string(&holder).unwrap_or_default();
    let program = text.lines().find_map(|line| {
        Some(line.strip_prefix("ExecStart=")?.split_once(" hold")?.0.trim_matches('"').replace("%%", "%"))
    });
    if let Some(program) = program.filter(|program| !Path::new(program).exists()) {
        return Ok(Check::fail(
            "units",
            format!("the units run {program}, which is gone, so nothing starts at boot"),
            "persist setup",
        ));
    }
    Ok(match files.stale(&daemon::installed()?)?.first() {
        Some(file) => Check::warn(
            "units",
            format!("{} is not what this persist would write", file.display()),
            "persist setup",
        ),
        None => Check::ok(
            "units",
            format!("the units in {} are up to date", holder.parent().unwrap_or(&holder).display()),
        ),
    })
}

fn supervisor(health: &Result<Health>) -> Check {
    match health {
        Ok(Health { pid, launcher, .. }) => {
            Check::ok("supervisor", format!("the supervisor answers (pid {pid}, {})", launcher.as_str()))
        }
        Err(fault) => Check::fail(
            "supervisor",
            &fault.message,
            "persist setup; if that does not help, `persist logs` has the cause",
        ),
    }
}

async fn versions(client: &Client, health: &Result<Health>) -> Check {
    let ours = Hello::ours().version;
    let installed =
        daemon::installed().ok().and_then(|program| Command::new(program).arg("--version").output().ok());
    let installed = installed.map(|output| String::from_utf8_lossy(&output.stdout).trim().to_owned());
    if installed != Some(format!("persistd {ours}")) {
        let theirs = installed.unwrap_or_else(|| "no persistd".to_owned());
        return Check::fail(
            "versions",
            format!("this is persist {ours}, with {theirs} beside it"),
            REINSTALL,
        );
    }
    let Ok(health) = health else { return Check::ok("versions", format!("persist and persistd are {ours}")) };
    if health.version != ours {
        return Check::warn(
            "versions",
            format!("this is persist {ours}, and the supervisor is {}", health.version),
            "persist setup",
        );
    }
    let sessions = client.list(false).await.map(|now| now.sessions).unwrap_or_default();
    let old = sessions
        .into_iter()
        .filter(|session| session.holder_version.as_ref().is_some_and(|version| *version != ours));
    match old.map(|session| session.name).collect::<Vec<_>>().join(", ") {
        names if names.is_empty() => Check::ok("versions", format!("every part is {ours}")),
        names => Check::warn(
            "versions",
            format!("another version still holds: {names}"),
            "they keep working, and move to this one in seconds if they can; otherwise `persist restart NAME` when it suits you",
        ),
    }
}

fn store(paths: &Paths, health: &Result<Health>) -> Check {
    let state = paths.state();
    let disk = state
        .ancestors()
        .find_map(|folder| rustix::fs::statvfs(folder).ok())
        .filter(|disk| disk.f_blocks > 0);
    let free = disk.map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize));
    let make_room =
        format!("free some space on the disk of {}, and check that it is writable", state.display());
    match (health, free) {
        (Err(fault), _) if fault.kind == FaultKind::Unsupported => {
            Check::fail("store", &fault.message, "install the newer persist again")
        }
        (Ok(Health { store_fault: Some(cause), .. }), _) => {
            Check::fail("store", format!("nothing is being saved: {cause}"), make_room)
        }
        (_, Some(free)) if free < LOW_SPACE => {
            Check::warn("store", format!("only {} is free for history", phrase::size(free)), make_room)
        }
        (Ok(Health { warnings, .. }), _) if !warnings.is_empty() => {
            Check::warn("store", warnings.join("; "), format!("rm -r {}/store.unreadable-*", state.display()))
        }
        (_, free) => {
            let free = free.map(|free| format!(", with {} free", phrase::size(free))).unwrap_or_default();
            Check::ok("store", format!("history is saved in {}{free}", state.display()))
        }
    }
}

fn config(client: &Client) -> Check {
    let file = client.paths.config_file();
    match client.config() {
        Err(fault) => {
            Check::fail("config", fault.message, "mend that line; `man 5 persist.toml` has the settings")
        }
        Ok(_) if file.exists() => Check::ok("config", format!("{} is valid", file.display())),
        Ok(_) => Check::ok("config", "there is no config.toml, and none is needed"),
    }
}

fn editor(paths: &Paths, (file, state): (SettingsFile, ProfileState)) -> Check {
    const FIX: &str = "persist setup vscode";
    let is_found = SettingsFile::find(paths).contains(&file);
    let file = file.path.display();
    match state {
        // The extension knows this check by its id.
        ProfileState::Outdated => Check::warn(
            "editor-setup",
            format!(
                "VS Code must be set up again: {file} does not keep Copilot's terminals apart from yours"
            ),
            if is_found {
                FIX.to_owned()
            } else {
                format!("{FIX} {}", command_line(&["--settings".to_owned(), file.to_string()]))
            },
        ),
        ProfileState::Ready { is_default: true } => {
            Check::ok("editor", format!("VS Code's terminals are sessions ({file})"))
        }
        ProfileState::Ready { is_default: false } => {
            Check::warn("editor", format!("the profile in {file} is not the default"), FIX)
        }
        ProfileState::Absent => {
            Check::warn("editor", format!("VS Code's terminals are not sessions: {file} has no profile"), FIX)
        }
        ProfileState::Dangling { program } => {
            Check::fail("editor", format!("the profile in {file} runs {program}, which is gone"), FIX)
        }
        ProfileState::Unreadable(fault) => {
            Check::warn("editor", fault.message, format!("mend the file, then `{FIX}`"))
        }
    }
}
