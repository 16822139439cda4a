//! `persist doctor`: will sessions survive a disconnect, a logout and a reboot here, and if not, what mends it?
//!
//! It installs nothing and changes no setting.

mod host;
mod install;

use persist_client::Client;
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Report {
    /// No check failed.
    pub ok: bool,
    pub survives: Survives,
    pub checks: Vec<Check>,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Survives {
    pub disconnect: bool,
    pub logout: bool,
    /// Sessions come back, with their history.
    pub reboot: bool,
    /// Those declared with `--boot` start by themselves.
    pub boot: bool,
}

#[derive(Debug, Serialize)]
pub struct Check {
    pub id: &'static str,
    pub status: Status,
    pub summary: String,
    pub fix: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    /// A feature is missing, but sessions survive.
    Warn,
    Fail,
}

impl Check {
    fn ok(id: &'static str, summary: impl Into<String>) -> Self {
        Self { id, status: Status::Ok, summary: summary.into(), fix: None }
    }

    fn warn(id: &'static str, summary: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { id, status: Status::Warn, summary: summary.into(), fix: Some(fix.into()) }
    }

    fn fail(id: &'static str, summary: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { status: Status::Fail, ..Self::warn(id, summary, fix) }
    }
}

pub async fn examine(client: &Client) -> Report {
    let host = host::Host::look(&client.paths).await;
    let mut checks = host.checks(&client.paths).await;
    checks.extend(install::checks(client, host.manager.as_ref().ok()).await);
    let sound = |id| !checks.iter().any(|check| check.id == id && check.status == Status::Fail);
    let logout = host.lingers() || !host.kills;
    let reboot = sound("store") && sound("supervisor");
    // Losing the only connection is a logout.
    let disconnect = logout;
    let survives = Survives { disconnect, logout, reboot, boot: reboot && host.lingers() && sound("units") };
    Report { ok: checks.iter().all(|check| check.status != Status::Fail), survives, checks }
}
