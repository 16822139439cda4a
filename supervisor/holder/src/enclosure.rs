//! What keeps a run's processes together: a systemd scope, or under `direct` the holder being their subreaper.
//!
//! Everything in which the two launchers differ, for a holder, is here.

use std::time::Duration;

use persist_protocol::holder::Usage;
use persist_protocol::{Context, Launcher, Limits, NamedProcess, Paths, Record, Result, Survivors};
use persist_system::cgroup::Cgroup;
use persist_system::process::{self, Process};
use persist_system::{Group, Manager};

#[derive(Clone)]
pub struct Enclosure {
    paths: Paths,
    leader: u32,
    pub scope: Option<String>,
    cgroup: Option<Cgroup>,
    /// Out-of-memory kills seen so far, in the scope and in the slice around it.
    oom_kills: (u64, u64),
}

impl Enclosure {
    /// Encloses `leader`, which has not forked yet.
    pub async fn create(paths: &Paths, launcher: Launcher, record: &Record, leader: u32) -> Result<Self> {
        let scope = match record.instance().filter(|_| launcher == Launcher::Systemd) {
            Some(instance) => {
                // A scope starts only once, and an earlier one may live on with what was left under nohup.
                let scope = format!("persist-{}-{}-{leader}.scope", record.name, record.id);
                let manager = Manager::connect(paths).await?;
                let started = manager.start_scope(&scope, &instance.unit(), leader, &record.spec).await;
                started.context("cannot create the session's scope")?;
                Some(scope)
            }
            None => {
                let ourselves = Some(rustix::process::getpid());
                rustix::process::set_child_subreaper(ourselves).context("cannot become a subreaper")?;
                None
            }
        };
        Ok(Self::existing(paths, leader, scope))
    }

    pub fn existing(paths: &Paths, leader: u32, scope: Option<String>) -> Self {
        let cgroup = scope.as_ref().and_then(|_| Cgroup::of(leader));
        let mut enclosure = Self { paths: paths.clone(), leader, scope, cgroup, oom_kills: (0, 0) };
        enclosure.new_oom_kills(false);
        enclosure
    }

    pub fn processes(&self) -> Vec<Process> {
        if self.scope.is_none() {
            return process::descendants(std::process::id());
        }
        match self.cgroup.as_ref().map(Cgroup::processes).filter(|all| !all.is_empty()) {
            Some(all) => all.into_iter().filter_map(Process::find).collect(),
            None => Process::find(self.leader).into_iter().chain(process::descendants(self.leader)).collect(),
        }
    }

    pub fn usage(&self) -> Usage {
        self.cgroup.as_ref().and_then(Cgroup::usage).unwrap_or_else(|| process::usage(&self.processes()))
    }

    /// Kills since the last call. A scope's counter goes with its last process, so if that one died of SIGKILL
    /// (`leader_killed`), the slice's counter is asked instead.
    pub fn new_oom_kills(&mut self, leader_killed: bool) -> u64 {
        let Some(cgroup) = &self.cgroup else { return 0 };
        let (own, around) = self.oom_kills;
        let around_now = cgroup.parent().and_then(|slice| slice.oom_kills()).unwrap_or(around);
        let own_now = match cgroup.oom_kills() {
            Some(counted) => counted,
            None if leader_killed => own + u64::from(around_now > around),
            None => return 0,
        };
        self.oom_kills = (own_now, around_now);
        own_now.saturating_sub(own)
    }

    pub async fn change_limits(&self, from: Limits, to: Limits) -> Result<()> {
        match &self.scope {
            Some(scope) if from != to => {
                Manager::connect(&self.paths).await?.change_limits(scope, from, to).await
            }
            _ => Ok(()),
        }
    }

    /// Ends every process, double-forked ones too.
    pub async fn end(&self, timeout: impl FnMut(Vec<NamedProcess>) -> Duration) -> Survivors {
        let leader = Some(self.leader);
        match &self.scope {
            None => Group::Descendants.end(leader, timeout).await,
            Some(scope) => match Manager::connect(&self.paths).await {
                Ok(manager) => Group::Scope(&manager, scope).end(leader, timeout).await,
                Err(fault) => {
                    tracing::warn!("cannot end {scope}: {fault}");
                    Survivors::default()
                }
            },
        }
    }
}

/// Whether everything is going down. `signalled` says that the holder got SIGTERM, which under `direct` only a
/// shutdown sends, but under systemd also `systemctl stop`.
pub async fn is_shutdown(paths: &Paths, launcher: Launcher, signalled: bool) -> bool {
    match launcher {
        Launcher::Direct => signalled,
        Launcher::Systemd => {
            async { Manager::connect(paths).await?.is_stopping().await }.await.unwrap_or(signalled)
        }
    }
}

/// Whether the SIGTERM that `unit` got is the first half of `systemctl restart`.
pub async fn is_restart(paths: &Paths, unit: &str) -> bool {
    async { Manager::connect(paths).await?.is_restarting(unit).await }.await.unwrap_or(false)
}
