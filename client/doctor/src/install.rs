//! The state of persist's own files and processes.

use std::path::Path;

use persist_client::editor::{ProfileState, SettingsFile};
use persist_client::host::{self, ManagerInfo, Units};
use persist_client::{Client, command_line, phrase};
use persist_model::supervisor::Health;
use persist_model::{FaultKind, Result};

use crate::Check;

/// Below this, a few floods could fill the disk.
const LOW_SPACE: u64 = 64 << 20;
const REINSTALL: &str = "install persist again, with both of its programs";

pub async fn checks(client: &Client, manager: Option<&ManagerInfo>) -> Vec<Check> {
    let health = client.health().await;
    let store = store(&client.folders().state(), &health);
    let rest = [supervisor(&health), versions(client, &health).await, store, config(client)];
    let editors = client.editor_profiles().into_iter().map(|found| editor(client, found));
    let hidden = if health.is_ok() { client.hidden_sessions().await } else { Vec::new() };
    let hidden = hidden.into_iter().map(|(found, fix)| Check::warn("machine-id", found, fix));
    manager.map(units).into_iter().chain(rest).chain(hidden).chain(editors).collect()
}

fn units(manager: &ManagerInfo) -> Check {
    const FIX: &str = "persist setup";
    match &manager.units {
        Err(fault) => Check::fail("units", &fault.message, FIX),
        Ok(Units::NotInstalled) => {
            Check::ok("units", "the units are not installed yet, and the first session will install them")
        }
        Ok(Units::MissingProgram(program)) => Check::fail(
            "units",
            format!("the units run {program}, which is gone, so nothing starts at boot"),
            FIX,
        ),
        Ok(Units::Stale(file)) => {
            Check::warn("units", format!("{} is not what this persist would write", file.display()), FIX)
        }
        Ok(Units::UpToDate { folder }) => {
            Check::ok("units", format!("the units in {} are up to date", folder.display()))
        }
    }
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
    let (ours, installed) = (host::version(), host::installed_daemon());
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

fn store(state: &Path, health: &Result<Health>) -> Check {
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
        (Ok(Health { warnings, .. }), _) if !warnings.is_empty() => Check::warn(
            "store",
            warnings.join("; "),
            format!("do as it says; the files are in {}", state.display()),
        ),
        (_, Some(free)) if free < LOW_SPACE => {
            Check::warn("store", format!("only {} is free for history", phrase::size(free)), make_room)
        }
        (_, free) => {
            let free = free.map(|free| format!(", with {} free", phrase::size(free))).unwrap_or_default();
            Check::ok("store", format!("history is saved in {}{free}", state.display()))
        }
    }
}

fn config(client: &Client) -> Check {
    let file = client.folders().config_file();
    match client.config() {
        Err(fault) => {
            Check::fail("config", fault.message, "mend that line; `man 5 persist.toml` has the settings")
        }
        Ok(_) if file.exists() => Check::ok("config", format!("{} is valid", file.display())),
        Ok(_) => Check::ok("config", "there is no config.toml, and none is needed"),
    }
}

fn editor(client: &Client, (file, state): (SettingsFile, ProfileState)) -> Check {
    const FIX: &str = "persist setup vscode";
    let is_found = client.editor_settings().contains(&file);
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
