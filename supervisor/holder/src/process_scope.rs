//! What keeps a run's processes together: a systemd scope, or under `direct` the holder being their subreaper.

use std::time::Duration;

use persist_model::holder::Usage;
use persist_model::{
    Context, Launcher, Limits, NamedProcess, Record, Result, SessionId, SessionName, Survivors,
};
use persist_system::cgroup::Cgroup;
use persist_system::process::{self, Process};
use persist_system::{Group, Manager, Paths};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
enum Kind {
    Unit {
        name: String,
        cgroup: Option<Cgroup>,
    },
    Descendants,
    /// Under `direct` after a holder's crash, when we are not their ancestor.
    Marked(SessionId),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ProcessScope {
    leader: u32,
    kind: Kind,
    oom_kills: OomKills,
}

/// The kernel's counts of out-of-memory kills.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct OomKills {
    /// A scope's counter goes with its last process.
    scope: Option<u64>,
    slice: u64,
}

impl ProcessScope {
    /// Encloses `leader`, which has not forked yet.
    pub async fn create(paths: &Paths, launcher: Launcher, record: &Record, leader: u32) -> Result<Self> {
        let Some(instance) = record.instance().filter(|_| launcher == Launcher::Systemd) else {
            let ourselves = Some(rustix::process::getpid());
            rustix::process::set_child_subreaper(ourselves).context("cannot become a subreaper")?;
            return Ok(Self::new(leader, Kind::Descendants));
        };
        // A scope starts only once, and an earlier one may live on with what was left under nohup.
        let plain = SessionName::derive(record.name.as_str());
        let name = format!("persist-{plain}-{}-{leader}.scope", record.id);
        let started =
            Manager::connect(paths).await?.start_scope(&name, &instance.unit(), leader, &record.spec).await;
        started.context("cannot create the session's scope")?;
        Ok(Self::existing(leader, Some(name), record.id))
    }

    pub fn existing(leader: u32, unit: Option<String>, session: SessionId) -> Self {
        Self::new(
            leader,
            unit.map_or(Kind::Marked(session), |name| Kind::Unit { name, cgroup: Cgroup::of(leader) }),
        )
    }

    fn new(leader: u32, kind: Kind) -> Self {
        let scope = Self { leader, kind, oom_kills: OomKills::default() };
        Self { oom_kills: scope.read_oom_kills(), ..scope }
    }

    pub fn leader(&self) -> u32 {
        self.leader
    }

    pub fn unit(&self) -> Option<&str> {
        if let Kind::Unit { name, .. } = &self.kind { Some(name) } else { None }
    }

    pub fn cgroup(&self) -> Option<&Cgroup> {
        if let Kind::Unit { cgroup, .. } = &self.kind { cgroup.as_ref() } else { None }
    }

    pub fn processes(&self) -> Vec<Process> {
        if let Kind::Descendants = self.kind {
            return process::descendants(std::process::id());
        }
        match self.cgroup().map(Cgroup::processes).filter(|all| !all.is_empty()) {
            Some(all) => all.into_iter().filter_map(Process::find).collect(),
            None => Process::find(self.leader).into_iter().chain(process::descendants(self.leader)).collect(),
        }
    }

    pub fn usage(&self, processes: &[Process]) -> Usage {
        self.cgroup().and_then(Cgroup::usage).unwrap_or_else(|| process::usage(processes))
    }

    pub fn read_oom_kills(&self) -> OomKills {
        let slice = self.cgroup().and_then(Cgroup::parent).and_then(|slice| slice.oom_kills());
        OomKills { scope: self.cgroup().and_then(Cgroup::oom_kills), slice: slice.unwrap_or(0) }
    }

    /// The kills since the last call. If the scope has gone because SIGKILL took its leader, the slice's count tells.
    pub fn count_oom_kills(&mut self, now: OomKills, leader_killed: bool) -> u64 {
        let before = self.oom_kills.scope.unwrap_or(0);
        let guess = leader_killed.then(|| before + u64::from(now.slice > self.oom_kills.slice));
        let Some(total) = now.scope.or(guess) else { return 0 };
        self.oom_kills =
            OomKills { scope: Some(total.max(before)), slice: now.slice.max(self.oom_kills.slice) };
        total.saturating_sub(before)
    }

    pub async fn change_limits(&self, paths: &Paths, from: Limits, to: Limits) -> Result<()> {
        let Some(unit) = self.unit() else { return Ok(()) };
        Manager::connect(paths).await?.change_limits(unit, from, to).await
    }

    /// Ends every process, double-forked ones too.
    pub async fn end(
        &self,
        paths: &Paths,
        timeout: impl FnMut(Vec<NamedProcess>) -> Duration,
    ) -> Result<Survivors> {
        let leader = Some(self.leader);
        Ok(match &self.kind {
            Kind::Unit { name, .. } => {
                Group::Scope(&Manager::connect(paths).await?, name).end(leader, timeout).await
            }
            Kind::Descendants => Group::Descendants.end(leader, timeout).await,
            Kind::Marked(session) => {
                Group::Leftovers { id: *session, others: &Default::default() }.end(leader, timeout).await
            }
        })
    }
}
