//! Everything in which the two launchers differ, for the supervisor.

use std::path::Path;
use std::time::Duration;

use persist_protocol::{
    FaultKind, Launcher, Limits, NamedProcess, Paths, Record, Result, SessionName, Survivors,
};
use persist_system::{Group, Logind, Manager, UnitFiles, daemon};

const NEEDS_SYSTEMD: &str = "needs a systemd user manager with lingering, and this session has the direct launcher; \
                             see `persist doctor`";

pub struct Launchers {
    paths: Paths,
    /// What new holders get. Those of the other kind are still served.
    pub current: Launcher,
    units: Option<UnitFiles>,
}

impl Launchers {
    pub async fn new(paths: &Paths, current: Launcher) -> Self {
        let units = async { UnitFiles::locate(&Manager::of_this_home(paths).await?, paths).await };
        Self { paths: paths.clone(), current, units: units.await.ok() }
    }

    /// Starts a holder, which will claim `name`.
    pub async fn launch(&self, name: &SessionName) -> Result<()> {
        match self.current {
            // Not a plain start, which would do nothing while the holder before is still on its way out.
            Launcher::Systemd => Manager::connect(&self.paths).await?.queue_restart(&name.unit()).await,
            Launcher::Direct => {
                daemon::spawn(Path::new(daemon::OURSELVES), &["hold", "--direct", name.as_str()], &self.paths)
            }
        }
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
        if self.current == Launcher::Direct || self.units.is_none() {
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

    /// Waits until the unit of a holder that has ended says so too.
    pub async fn retire(&self, record: &Record) {
        let Some(unit) = record.instance().map(SessionName::unit) else { return };
        if let Ok(manager) = Manager::connect(&self.paths).await {
            _ = manager.stop(&unit).await;
            manager.reset_failed(&unit).await;
        }
    }

    /// Ends what any of a session's runs left behind, under nohup for one.
    pub async fn sweep(
        &self,
        record: &Record,
        mut timeout: impl FnMut(Vec<NamedProcess>) -> Duration,
    ) -> Survivors {
        let mut survivors = Survivors::default();
        if record.instance().is_none() {
            survivors.add(Group::Leftovers(record.id).end(None, &mut timeout).await);
        }
        if self.units.is_some()
            && let Ok(manager) = Manager::connect(&self.paths).await
        {
            for scope in
                manager.active_units(&format!("persist-*-{}-*.scope", record.id)).await.unwrap_or_default()
            {
                survivors.add(Group::Scope(&manager, &scope).end(None, &mut timeout).await);
            }
        }
        survivors
    }
}
