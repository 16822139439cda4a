//! `persist doctor`: will sessions survive a disconnect, a logout and a reboot here, and if not, what mends it?
//!
//! It installs nothing and changes no setting.

mod check;
mod gateway;
mod host;
mod install;
mod notifications;

use persist_client::Client;
use serde::Serialize;

pub use crate::check::{Check, Status};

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

pub async fn examine(client: &Client) -> Report {
    let host = host::Host(client.inspect_host().await);
    let mut checks = host.checks();
    checks.extend(install::checks(client, host.0.manager.as_ref().ok()).await);
    checks.extend(notifications::checks(client));
    checks.extend(gateway::check(client).await);
    let sound = |id| !checks.iter().any(|check| check.id == id && check.status == Status::Fail);
    let is_spared = !host.0.kills_at_logout && host.confining_service().is_none();
    let logout = (host.lingers() || is_spared) && !host.0.is_wsl;
    let reboot = sound("store") && sound("supervisor");
    // Losing the only connection is a logout.
    let disconnect = logout;
    let survives = Survives { disconnect, logout, reboot, boot: reboot && host.lingers() && sound("units") };
    Report { ok: checks.iter().all(|check| check.status != Status::Fail), survives, checks }
}
