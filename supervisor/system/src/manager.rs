//! The systemd user manager.

use std::num::NonZero;
use std::path::{Path, PathBuf};

use futures_util::StreamExt;
use persist_model::{Context, FaultKind, Limits, Result, Spec};

use crate::Paths;
use zbus::connection::Builder;
use zbus::export::serde::Serialize;
use zbus::export::serde::de::DeserializeOwned;
use zbus::{DynamicType, MatchRule, MessageStream, OwnedObjectPath, Type, Variant};

use crate::bus::{self, Service};
use crate::{ServiceState, cgroup, private_socket};

const PATH: &str = "/org/freedesktop/systemd1";
const MANAGER: &str = "org.freedesktop.systemd1.Manager";

type Properties = Vec<(&'static str, Variant<'static>)>;
type Job = (u32, String, String, String, OwnedObjectPath, OwnedObjectPath);
type Listed = (String, String, String, String, String, String, OwnedObjectPath, u32, String, OwnedObjectPath);

/// A connection, to be dropped after use: the manager sends it a signal for every change to any unit.
pub struct Manager(Service);

impl Manager {
    /// Connects as systemctl does, to the manager's own socket. That works with no user bus, and during shutdown.
    pub async fn connect(paths: &Paths) -> Result<Self> {
        let absent = || FaultKind::Unsupported.because("there is no systemd user manager");
        let socket = paths.xdg_runtime.as_ref().ok_or_else(absent)?.join("systemd/private");
        let stream = private_socket::connect(&socket).await.map_err(|_| absent())?;
        Service::connect(Builder::socket(stream).p2p(), "org.freedesktop.systemd1").await.map(Self)
    }

    /// Like `connect`, but only to a manager with our home directory: a scratch `HOME` must not touch the real one.
    pub async fn of_this_home(paths: &Paths) -> Result<Self> {
        let manager = Self::connect(paths).await?;
        let environment: Vec<String> = manager.property("Environment").await?;
        let home = environment.iter().find_map(|entry| entry.strip_prefix("HOME="));
        if home.and_then(|home| Path::new(home).canonicalize().ok()) != paths.home.canonicalize().ok() {
            return Err(FaultKind::Unsupported.because("the systemd user manager has another HOME"));
        }
        Ok(manager)
    }

    /// The manager's own process.
    pub fn pid(paths: &Paths) -> Option<u32> {
        let socket =
            std::os::unix::net::UnixStream::connect(paths.xdg_runtime.as_ref()?.join("systemd/private"))
                .ok()?;
        Some(rustix::net::sockopt::socket_peercred(socket).ok()?.pid.as_raw_pid() as u32)
    }

    async fn call<R: DeserializeOwned + Type>(
        &self,
        method: &str,
        with: &(impl Serialize + DynamicType),
    ) -> Result<R> {
        self.0.call(PATH, MANAGER, method, with).await
    }

    async fn property<T: TryFrom<zbus::OwnedVariant, Error: std::fmt::Display>>(
        &self,
        name: &str,
    ) -> Result<T> {
        self.0.property(PATH, MANAGER, name).await
    }

    /// Queues a job and waits until it has succeeded.
    async fn job(&self, method: &str, unit: &str, with: &(impl Serialize + DynamicType)) -> Result<()> {
        let rule = MatchRule::builder().msg_type(zbus::message::Type::Signal).member("JobRemoved").build();
        let removed =
            MessageStream::for_match_rule(rule.context(method)?, &self.0.connection, NonZero::new(4096));
        let mut removed = removed.await.context(method)?;
        let job: OwnedObjectPath = self.call(method, with).await?;
        let outcome = async {
            while let Some(Ok(signal)) = removed.next().await {
                match signal.body().deserialize::<(u32, OwnedObjectPath, String, String)>() {
                    Ok((_, path, _, outcome)) if path == job => return outcome,
                    _ => {}
                }
            }
            "the manager went away".to_owned()
        };
        match tokio::time::timeout(bus::TIMEOUT, outcome).await.as_deref().unwrap_or("timed out") {
            "done" => Ok(()),
            other => {
                Err(FaultKind::Failed.because(format!("{unit}: {other}; see `journalctl --user -u {unit}`")))
            }
        }
    }

    pub async fn start(&self, unit: &str) -> Result<()> {
        self.job("StartUnit", unit, &(unit, "replace")).await
    }

    pub async fn stop(&self, unit: &str) -> Result<()> {
        self.job("StopUnit", unit, &(unit, "replace")).await
    }

    pub async fn restart(&self, unit: &str) -> Result<()> {
        self.job("RestartUnit", unit, &(unit, "replace")).await
    }

    /// Reads the properties in one call, so that they agree with each other.
    pub async fn service_state(&self, unit: &str) -> Result<ServiceState> {
        let path: OwnedObjectPath = self.call("LoadUnit", &unit).await?;
        let properties = self.0.call(path.as_str(), "org.freedesktop.DBus.Properties", "GetAll", &"").await?;
        ServiceState::from_properties(properties)
    }

    /// Starts `unit` afresh, whatever state it is in, without waiting for it.
    pub async fn queue_restart(&self, unit: &str) -> Result<()> {
        self.reset_failed(unit).await;
        self.call::<OwnedObjectPath>("RestartUnit", &(unit, "replace")).await.map(drop)
    }

    /// Also resets the unit's start limit. A unit that is not loaded has nothing to reset.
    pub async fn reset_failed(&self, unit: &str) {
        _ = self.call::<()>("ResetFailedUnit", &unit).await;
    }

    pub async fn reload(&self) -> Result<()> {
        self.call("Reload", &()).await
    }

    /// Moves `pid` into a new scope, which at shutdown is stopped only after `holder` has saved.
    pub async fn start_scope(&self, scope: &str, holder: &str, pid: u32, spec: &Spec) -> Result<()> {
        let start = async |extra: Properties| {
            let mut properties: Properties = vec![
                ("Description", format!("Processes of {holder}").into()),
                ("PIDs", vec![pid].into()),
                ("Before", vec![holder.to_owned()].into()),
                ("SendSIGHUP", true.into()),
                ("CollectMode", "inactive-or-failed".into()),
                // For what is left under nohup at shutdown, when there is no holder to end it.
                ("TimeoutStopUSec", (spec.stop_timeout.as_micros().max(1) as u64).into()),
            ];
            properties.extend(limit_properties(Limits::default(), spec.limits).into_iter().chain(extra));
            let auxiliary: Vec<(&str, Properties)> = Vec::new();
            self.job("StartTransientUnit", scope, &(scope, "fail", properties, auxiliary)).await
        };
        // Without this one killed child stops the scope. Managers that do not know it do not do that.
        match start(vec![("OOMPolicy", "continue".into())]).await {
            Err(fault) if fault.message.contains("OOMPolicy") => start(Vec::new()).await,
            other => other,
        }
    }

    pub async fn change_limits(&self, scope: &str, from: Limits, to: Limits) -> Result<()> {
        self.call("SetUnitProperties", &(scope, true, limit_properties(from, to))).await
    }

    /// Empty once the unit is gone.
    pub async fn processes(&self, unit: &str) -> Vec<u32> {
        let all: Vec<(String, u32, String)> = self.call("GetUnitProcesses", &unit).await.unwrap_or_default();
        all.into_iter().map(|(_, pid, _)| pid).collect()
    }

    pub async fn active_units(&self, pattern: &str) -> Result<Vec<String>> {
        let units: Vec<Listed> = self.call("ListUnitsByPatterns", &(vec!["active"], vec![pattern])).await?;
        Ok(units.into_iter().map(|unit| unit.0).collect())
    }

    /// Whether the machine is shutting down, or the user's manager is for want of lingering.
    pub async fn is_stopping(&self) -> Result<bool> {
        Ok(self.property::<String>("SystemState").await? == "stopping")
    }

    /// Whether `unit` is being stopped only to be started again.
    pub async fn is_restarting(&self, unit: &str) -> Result<bool> {
        let jobs: Vec<Job> = self.call("ListJobs", &()).await?;
        Ok(jobs.iter().any(|(_, name, kind, ..)| name == unit && kind == "restart"))
    }

    /// The folders that units are read from, most important first.
    pub async fn unit_path(&self) -> Result<Vec<PathBuf>> {
        Ok(self.property::<Vec<String>>("UnitPath").await?.into_iter().map(PathBuf::from).collect())
    }

    /// The cgroup controllers that the manager may use.
    pub async fn controllers(&self) -> Result<Vec<String>> {
        Ok(cgroup::Cgroup::at(&self.property::<String>("ControlGroup").await?).controllers())
    }
}

/// The properties that take a scope from one set of limits to another.
fn limit_properties(from: Limits, to: Limits) -> Properties {
    let values = |limits: Limits| {
        [
            ("MemoryMax", limits.memory_max),
            // Swap would turn the limit into a slow crawl past it.
            ("MemorySwapMax", limits.memory_max.map(|_| 0)),
            ("CPUQuotaPerSecUSec", limits.cpu_quota.map(|percent| percent.saturating_mul(10_000))),
            ("TasksMax", limits.tasks_max),
        ]
    };
    let changed = values(to).into_iter().zip(values(from)).filter(|(new, old)| new != old);
    changed.map(|((name, value), _)| (name, value.unwrap_or(u64::MAX).into())).collect()
}
