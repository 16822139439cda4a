//! Connecting to D-Bus, and the parts of systemd's, logind's and polkit's interfaces that persist uses.

use std::collections::HashMap;
use std::time::Duration;

use persist_model::{Context, Result};
use serde::Deserialize;
use zbus::connection::Builder;
use zbus::{Connection, OwnedObjectPath, Type, Variant, proxy};

/// zbus would wait for ever.
pub const TIMEOUT: Duration = Duration::from_secs(15);

pub async fn connect(builder: Builder<'_>, service: &str) -> Result<Connection> {
    let doing = format!("cannot reach {service}");
    let connection = tokio::time::timeout(TIMEOUT, builder.method_timeout(TIMEOUT).build()).await;
    connection.context(&doing)?.context(&doing)
}

pub type Properties = Vec<(&'static str, Variant<'static>)>;

#[derive(Deserialize, Type)]
pub struct Job {
    _id: u32,
    pub unit: String,
    pub kind: String,
    _state: String,
    _path: OwnedObjectPath,
    _unit_path: OwnedObjectPath,
}

#[derive(Deserialize, Type)]
pub struct ListedUnit {
    pub name: String,
    _description: String,
    _load_state: String,
    _active_state: String,
    _sub_state: String,
    _following: String,
    _path: OwnedObjectPath,
    _job_id: u32,
    _job_kind: String,
    _job_path: OwnedObjectPath,
}

// No property here is marked as signalling its changes, so that zbus caches none and reads only the one asked for.
#[proxy(
    interface = "org.freedesktop.systemd1.Manager",
    default_service = "org.freedesktop.systemd1",
    default_path = "/org/freedesktop/systemd1"
)]
pub trait Systemd {
    fn start_unit(&self, unit: &str, mode: &str) -> zbus::Result<OwnedObjectPath>;
    fn stop_unit(&self, unit: &str, mode: &str) -> zbus::Result<OwnedObjectPath>;
    fn restart_unit(&self, unit: &str, mode: &str) -> zbus::Result<OwnedObjectPath>;
    fn start_transient_unit(
        &self,
        unit: &str,
        mode: &str,
        properties: Properties,
        auxiliary: &[(&str, Properties)],
    ) -> zbus::Result<OwnedObjectPath>;
    fn load_unit(&self, unit: &str) -> zbus::Result<OwnedObjectPath>;
    fn reset_failed_unit(&self, unit: &str) -> zbus::Result<()>;
    fn set_unit_properties(&self, unit: &str, runtime: bool, properties: Properties) -> zbus::Result<()>;
    /// The cgroup, pid and command line of each.
    fn get_unit_processes(&self, unit: &str) -> zbus::Result<Vec<(String, u32, String)>>;
    fn list_units_by_patterns(&self, states: &[&str], patterns: &[&str]) -> zbus::Result<Vec<ListedUnit>>;
    fn list_jobs(&self) -> zbus::Result<Vec<Job>>;
    fn reload(&self) -> zbus::Result<()>;

    #[zbus(signal)]
    fn job_removed(&self, id: u32, job: OwnedObjectPath, unit: String, outcome: String) -> zbus::Result<()>;

    #[zbus(property(emits_changed_signal = "false"))]
    fn environment(&self) -> zbus::Result<Vec<String>>;
    #[zbus(property(emits_changed_signal = "false"))]
    fn system_state(&self) -> zbus::Result<String>;
    #[zbus(property(emits_changed_signal = "false"))]
    fn unit_path(&self) -> zbus::Result<Vec<String>>;
    #[zbus(property(emits_changed_signal = "false"))]
    fn control_group(&self) -> zbus::Result<String>;
}

/// zbus's own proxy for this refuses the empty interface name, which asks for the properties of all interfaces.
#[proxy(interface = "org.freedesktop.DBus.Properties", default_service = "org.freedesktop.systemd1")]
pub trait UnitProperties {
    fn get_all(&self, interface: &str) -> zbus::Result<HashMap<String, zbus::OwnedVariant>>;
}

#[proxy(
    interface = "org.freedesktop.login1.Manager",
    default_service = "org.freedesktop.login1",
    default_path = "/org/freedesktop/login1"
)]
pub trait Login {
    fn set_user_linger(&self, uid: u32, enable: bool, interactive: bool) -> zbus::Result<()>;

    #[zbus(property(emits_changed_signal = "false"))]
    fn kill_user_processes(&self) -> zbus::Result<bool>;
    #[zbus(property(emits_changed_signal = "false"))]
    fn kill_exclude_users(&self) -> zbus::Result<Vec<String>>;
    #[zbus(property(emits_changed_signal = "false"))]
    fn kill_only_users(&self) -> zbus::Result<Vec<String>>;
}

#[proxy(interface = "org.freedesktop.login1.User", default_service = "org.freedesktop.login1")]
pub trait LoginUser {
    #[zbus(property(emits_changed_signal = "false"))]
    fn name(&self) -> zbus::Result<String>;
    #[zbus(property(emits_changed_signal = "false"))]
    fn linger(&self) -> zbus::Result<bool>;
    #[zbus(property(emits_changed_signal = "false"))]
    fn state(&self) -> zbus::Result<String>;
}

#[proxy(
    interface = "org.freedesktop.PolicyKit1.Authority",
    default_service = "org.freedesktop.PolicyKit1",
    default_path = "/org/freedesktop/PolicyKit1/Authority"
)]
pub trait Polkit {
    /// Whether it is allowed, whether it would be after a password, and details.
    fn check_authorization(
        &self,
        subject: (&str, HashMap<&str, Variant<'_>>),
        action: &str,
        details: HashMap<&str, &str>,
        flags: u32,
        cancellation_id: &str,
    ) -> zbus::Result<(bool, bool, HashMap<String, String>)>;
}
