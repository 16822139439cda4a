//! The systemd user manager.

use std::num::NonZero;
use std::path::{Path, PathBuf};

use futures_util::StreamExt;
use persist_model::{Context, Fault, FaultKind, Limits, Result, Spec};
use zbus::connection::Builder;
use zbus::{MatchRule, MessageStream, OwnedObjectPath};

use crate::bus::{self, JobRemoved, Properties, SystemdProxy, UnitPropertiesProxy};
use crate::{Paths, ServiceState, cgroup, private_socket};

/// A connection, to be dropped after use: the manager sends it a signal for every change to any unit.
pub struct Manager(SystemdProxy<'static>);

impl Manager {
    /// Connects as systemctl does, to the manager's own socket. That works with no user bus, and during shutdown.
    pub async fn connect(paths: &Paths) -> Result<Self> {
        let absent = || FaultKind::Unsupported.because("there is no systemd user manager");
        let socket = paths.xdg_runtime.as_ref().ok_or_else(absent)?.join("systemd/private");
        let stream = private_socket::connect(&socket).await.map_err(|error| absent().caused_by(error))?;
        let connection = bus::connect(Builder::socket(stream).p2p(), "org.freedesktop.systemd1").await?;
        SystemdProxy::new(&connection).await.map(Self).context("systemd")
    }

    /// Like `connect`, but only to a manager with our home directory: a scratch `HOME` must not touch the real one.
    pub async fn of_this_home(paths: &Paths) -> Result<Self> {
        let manager = Self::connect(paths).await?;
        let environment = manager.0.environment().await.context("Environment")?;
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

    /// Queues a job and waits until it has succeeded.
    async fn job(
        &self,
        unit: &str,
        queue: impl Future<Output = zbus::Result<OwnedObjectPath>>,
    ) -> Result<()> {
        // The proxy's own stream would filter by sender, which `private_socket` has rewritten.
        let rule = MatchRule::builder().msg_type(zbus::message::Type::Signal).member("JobRemoved").build();
        let removed = MessageStream::for_match_rule(
            rule.context(unit)?,
            self.0.inner().connection(),
            NonZero::new(4096),
        );
        let mut removed = removed.await.context(unit)?;
        let job = queue.await.context(unit)?;
        let outcome = async {
            while let Some(Ok(signal)) = removed.next().await {
                if let Some(signal) = JobRemoved::from_message(signal)
                    && let Ok(removed) = signal.args()
                    && removed.job == job
                {
                    return removed.outcome;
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
        self.job(unit, self.0.start_unit(unit, "replace")).await
    }

    pub async fn stop(&self, unit: &str) -> Result<()> {
        self.job(unit, self.0.stop_unit(unit, "replace")).await
    }

    pub async fn restart(&self, unit: &str) -> Result<()> {
        self.job(unit, self.0.restart_unit(unit, "replace")).await
    }

    /// Reads the properties in one call, so that they agree with each other.
    pub async fn service_state(&self, unit: &str) -> Result<ServiceState> {
        let path = self.0.load_unit(unit).await.context(unit)?;
        let proxy = UnitPropertiesProxy::builder(self.0.inner().connection()).path(path).build().await;
        let properties = proxy.context(unit)?.get_all("").await.context(unit)?;
        ServiceState::from_properties(properties)
    }

    /// Starts `unit` afresh, whatever state it is in, without waiting for it.
    pub async fn queue_restart(&self, unit: &str) -> Result<()> {
        self.reset_failed(unit).await;
        self.0.restart_unit(unit, "replace").await.map(drop).context(unit)
    }

    /// Also resets the unit's start limit. A unit that is not loaded has nothing to reset.
    pub async fn reset_failed(&self, unit: &str) {
        if let Err(error) = self.0.reset_failed_unit(unit).await {
            tracing::debug!("resetting {unit}: {error}");
        }
    }

    pub async fn reload(&self) -> Result<()> {
        self.0.reload().await.context("cannot reload systemd")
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
            // A scope has a limit on tasks by default, which a login does not.
            properties.extend(spec.limits.tasks_max.is_none().then(|| ("TasksMax", u64::MAX.into())));
            properties.extend(limit_properties(Limits::default(), spec.limits).into_iter().chain(extra));
            self.job(scope, self.0.start_transient_unit(scope, "fail", properties, &[])).await
        };
        // Without OOMPolicy, one child killed for memory stops the whole scope. Managers too old to know it keep the scope.
        match start(vec![("OOMPolicy", "continue".into())]).await {
            Err(fault) if is_unknown_property(&fault) => start(Vec::new()).await,
            other => other,
        }
    }

    /// Moves processes out of their login, whose end may kill all that is in it.
    pub async fn shelter(&self, scope: &str, description: &str, pids: Vec<u32>) -> Result<()> {
        let properties: Properties = vec![
            ("Description", description.to_owned().into()),
            ("PIDs", pids.into()),
            ("CollectMode", "inactive-or-failed".into()),
        ];
        self.job(scope, self.0.start_transient_unit(scope, "fail", properties, &[])).await
    }

    pub async fn change_limits(&self, scope: &str, from: Limits, to: Limits) -> Result<()> {
        self.0.set_unit_properties(scope, true, limit_properties(from, to)).await.context(scope)
    }

    /// Empty once the unit is gone.
    pub async fn processes(&self, unit: &str) -> Vec<u32> {
        let all = self.0.get_unit_processes(unit).await.unwrap_or_default();
        all.into_iter().map(|(_, pid, _)| pid).collect()
    }

    pub async fn active_units(&self, pattern: &str) -> Result<Vec<String>> {
        let units =
            self.0.list_units_by_patterns(&["active"], &[pattern]).await.context("cannot list units")?;
        Ok(units.into_iter().map(|unit| unit.name).collect())
    }

    /// Whether the machine is shutting down, or the user's manager is for want of lingering.
    pub async fn is_stopping(&self) -> Result<bool> {
        Ok(self.0.system_state().await.context("SystemState")? == "stopping")
    }

    /// Whether `unit` is being stopped only to be started again.
    pub async fn is_restarting(&self, unit: &str) -> Result<bool> {
        let jobs = self.0.list_jobs().await.context("cannot list jobs")?;
        Ok(jobs.iter().any(|job| job.unit == unit && job.kind == "restart"))
    }

    /// The folders that units are read from, most important first.
    pub async fn unit_path(&self) -> Result<Vec<PathBuf>> {
        Ok(self.0.unit_path().await.context("UnitPath")?.into_iter().map(PathBuf::from).collect())
    }

    /// The cgroup controllers that the manager may use.
    pub async fn controllers(&self) -> Result<Vec<String>> {
        Ok(cgroup::Cgroup::at(&self.0.control_group().await.context("ControlGroup")?).controllers())
    }
}

/// systemd has one error for a property that it does not know and for one that cannot be set.
fn is_unknown_property(fault: &Fault) -> bool {
    let error = fault.cause_of_type::<zbus::Error>();
    matches!(error, Some(zbus::Error::MethodError(name, ..)) if name.as_str() == "org.freedesktop.DBus.Error.PropertyReadOnly")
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
