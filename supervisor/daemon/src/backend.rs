//! Everything in which the two launchers differ, for the supervisor.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use persist_model::{FaultKind, Launcher, Limits, NamedProcess, Record, Result, SessionName, Survivors};
use persist_system::{Group, Logind, Manager, Paths, ServiceState, UnitFiles, daemon};

use crate::trace::OrDebug;

const NEEDS_SYSTEMD: &str = "needs a systemd user manager with lingering, and this session has the direct launcher; \
                             see `persist doctor`";

pub struct Backend {
    paths: Paths,
    launcher: Launcher,
    units: Option<UnitFiles>,
}

impl Backend {
    pub async fn new(paths: &Paths, launcher: Launcher) -> Self {
        let units = async { UnitFiles::locate(&Manager::of_this_home(paths).await?, paths).await };
        Self { paths: paths.clone(), launcher, units: units.await.or_debug("finding the user units") }
    }

    /// The launcher for new holders. Running holders of the other launcher are still served.
    pub fn launcher(&self) -> Launcher {
        self.launcher
    }

    /// Starts a holder, which will claim `name`.
    pub async fn launch(&self, name: &SessionName) -> Result<()> {
        match self.launcher {
            // A plain start would do nothing while the holder before is still on its way out.
            Launcher::Systemd => Manager::connect(&self.paths).await?.queue_restart(&name.unit()).await,
            Launcher::Direct | Launcher::Unknown(_) => self.spawn_direct_holder(name),
        }
    }

    pub fn spawn_direct_holder(&self, name: &SessionName) -> Result<()> {
        daemon::spawn(Path::new(daemon::OURSELVES), &["hold", "--direct", name.as_str()], &self.paths)
    }

    /// Whether systemd is replacing the record's holder, which has exited. If it does not answer, it may be.
    pub async fn will_restart(&self, record: &Record) -> bool {
        let Some((instance, place)) = record.instance().zip(record.place.as_ref()) else { return false };
        match self.service_state(instance).await {
            Ok(state) => state.will_replace(place.holder_pid),
            Err(fault) => fault.kind != FaultKind::Unsupported,
        }
    }

    /// Whether systemd started the unit's current holder because the one before had failed.
    pub async fn was_auto_restarted(&self, instance: &SessionName) -> Option<bool> {
        self.service_state(instance).await.ok().map(|state| state.was_auto_restarted())
    }

    async fn service_state(&self, instance: &SessionName) -> Result<ServiceState> {
        let state =
            async { Manager::connect(&self.paths).await?.service_state(&instance.unit()).await }.await;
        tracing::debug!("{instance}: systemd says {state:?}");
        state
    }

    /// Refuses limits that `launcher` cannot enforce on this host.
    pub async fn check_limits(&self, launcher: Launcher, limits: Limits) -> Result<()> {
        let Some((_, first_option)) = limits.controllers().next() else { return Ok(()) };
        if launcher == Launcher::Direct {
            return Err(FaultKind::Unsupported.because(format!("{first_option} {NEEDS_SYSTEMD}")));
        }
        let available = Manager::connect(&self.paths).await?.controllers().await?;
        match limits.controllers().find(|(needed, _)| !available.iter().any(|name| name == needed)) {
            None => Ok(()),
            Some((controller, option)) => Err(FaultKind::Unsupported.because(format!(
                "{option} cannot be enforced: the user manager has no {controller} controller; see `persist doctor`"
            ))),
        }
    }

    pub async fn check_boot(&self) -> Result<()> {
        if self.launcher == Launcher::Direct || self.units.is_none() {
            return Err(FaultKind::Unsupported.because(format!("starting at boot {NEEDS_SYSTEMD}")));
        }
        let logind = Logind::connect().await?;
        if !logind.lingers().await {
            return Err(FaultKind::Unsupported.because(format!(
                "starting at boot needs lingering; an administrator must run `loginctl enable-linger {}`",
                logind.user().await
            )));
        }
        Ok(())
    }

    pub fn is_declared(&self, name: &SessionName) -> bool {
        self.units.as_ref().is_some_and(|units| units.is_declared(name))
    }

    pub fn declare(&self, name: &SessionName, at_boot: bool) -> Result<()> {
        self.units.as_ref().map_or(Ok(()), |units| units.declare(name, at_boot))
    }

    /// The declaration is kept even with no user manager, for a later boot that has one.
    pub fn take_declaration(&self, machine: &str, theirs: &SessionName, ours: &SessionName) -> Result<()> {
        let units = self.units.clone().unwrap_or_else(|| UnitFiles::usual(&self.paths));
        units.take_declaration(machine, theirs, ours)
    }

    /// Stops the holder's unit, if it has one, and clears its failed state.
    pub async fn stop_unit(&self, record: &Record) {
        let Some(unit) = record.instance().map(SessionName::unit) else { return };
        if let Some(manager) = Manager::connect(&self.paths).await.or_debug("stopping a unit") {
            manager.stop(&unit).await.or_debug(format_args!("stopping {unit}"));
            manager.reset_failed(&unit).await;
        }
    }

    /// Ends what any of a session's runs left behind, under nohup for one. `others` are no part of it.
    pub async fn sweep(
        &self,
        record: &Record,
        others: &BTreeSet<u32>,
        mut timeout: impl FnMut(Vec<NamedProcess>) -> Duration,
    ) -> Survivors {
        let mut survivors = Survivors::default();
        if record.instance().is_none() {
            survivors.add(Group::Leftovers { id: record.id, others }.end(None, &mut timeout).await);
        }
        if self.units.is_some()
            && let Some(manager) = Manager::connect(&self.paths).await.or_debug("looking for scopes")
        {
            let scopes = manager.active_units(&format!("persist-*-{}-*.scope", record.id)).await;
            for scope in scopes.or_debug("listing scopes").unwrap_or_default() {
                survivors.add(Group::Scope(&manager, &scope).end(None, &mut timeout).await);
            }
        }
        survivors
    }
}
