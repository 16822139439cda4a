//! Giving an editor's tab its session, one tab at a time, so that no two get the same.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::join_all;
use persist_model::holder::NONCE_VAR;
use persist_model::supervisor::{Start, Tab, Wanted};
use persist_model::{FaultKind, Record, Result, SessionId, SessionName, Spec};
use persist_system::process::Process;
use tokio::time::Instant;

use crate::adoption::{self, Candidate, Choice};
use crate::registry::Entry;
use crate::services::Services;
use crate::session::Command;
use crate::sessions::Sessions;
use crate::summaries::{self, Facts};
use crate::trace::OrDebug;

/// By then the client has attached, and the holder counts it.
const RESERVATION: Duration = Duration::from_secs(30);

/// The client that each session was last given to, and when.
type TabReservations = BTreeMap<SessionId, (u32, Instant)>;

pub struct Tabs {
    services: Rc<Services>,
    sessions: Rc<Sessions>,
    reservations: TabReservations,
}

impl Tabs {
    pub fn new(services: Rc<Services>, sessions: Rc<Sessions>) -> Self {
        Self { services, sessions, reservations: TabReservations::new() }
    }

    pub async fn open(&mut self, tab: Tab, spec: Spec, start: Start) -> Result<SessionId> {
        // A client that asks again has given its session back.
        self.reservations.retain(|_, (pid, when)| {
            *pid != tab.pid && when.elapsed() < RESERVATION && Process::find(*pid).is_some()
        });
        let id = match tab.wanted {
            Wanted::Any => self.find_or_make(&tab, spec, start).await?,
            Wanted::This(id) => self.hand_over(id, &tab, spec, start).await?,
            Wanted::IfDetached(id) => {
                let Candidate { record, taken } = self.candidate(id).await?;
                if taken && (tab.identity.is_none() || record.spec.tab != tab.identity) {
                    return Err(FaultKind::Exists.because(format!("'{}' is already open", record.name)));
                }
                self.hand_over(id, &tab, spec, start).await?
            }
        };
        self.reservations.insert(id, (tab.pid, Instant::now()));
        Ok(id)
    }

    async fn find_or_make(&self, tab: &Tab, spec: Spec, start: Start) -> Result<SessionId> {
        let mut relevant = self.services.registry.select(|Entry { record, .. }| {
            adoption::is_candidate(tab, &spec, record).then(|| (record.name.clone(), record.id))
        });
        relevant.sort();
        let candidates = join_all(relevant.into_iter().map(|(_, id)| self.candidate(id))).await;
        let candidates: Vec<Candidate> = candidates
            .into_iter()
            .filter_map(|candidate| candidate.or_debug("looking at a tab's shell"))
            .collect();
        let Choice { take, discard } = adoption::choose(tab, &spec, &candidates);
        for id in discard {
            // It may be leaving by itself.
            self.sessions.run(id, Command::Kill).await.or_debug("discarding an unused shell");
        }
        match take {
            Some(id) => self.hand_over(id, tab, spec, start).await,
            None if tab.only_existing => Err(FaultKind::Invalid.because("the tab has no session")),
            None => {
                let name = self.free_name(&spec.workspace);
                let spec = Spec { auto_named: true, adoptable: true, tab: tab.identity.clone(), ..spec };
                self.sessions.create(name, spec, false, start).await
            }
        }
    }

    async fn candidate(&self, id: SessionId) -> Result<Candidate> {
        let summary = summaries::describe(&self.services, id, Facts::Asked { usage: false }).await?;
        // A holder that does not answer may have clients.
        let attached =
            summary.live.map_or(summary.record.status.state.is_live(), |live| !live.clients.is_empty());
        Ok(Candidate { record: summary.record, taken: attached || self.reservations.contains_key(&id) })
    }

    /// Makes the session the tab's own. A tab's shell that has ended starts again, in this tab's environment.
    async fn hand_over(&self, id: SessionId, tab: &Tab, fresh: Spec, start: Start) -> Result<SessionId> {
        self.sessions.run(id, Command::AssignTab(tab.clone())).await?;
        let Record { spec, status, .. } = self.services.registry.steady(id).await?.record;
        if spec.adoptable && spec.resume.is_none() && !status.state.is_live() {
            let mut launch = (spec.launch.program() == fresh.launch.program()).then_some(fresh.launch);
            // The commands in its history carry the old nonce.
            if let Some((launch, nonce)) = launch.as_mut().zip(spec.launch.var(NONCE_VAR)) {
                launch.set_var(NONCE_VAR, nonce.clone());
            }
            self.sessions.run(id, Command::Start(Start { launch: launch.map(Box::new), ..start })).await?;
        }
        Ok(id)
    }

    /// The workspace's own name, and the lowest number that is free.
    fn free_name(&self, workspace: &str) -> SessionName {
        let folder = SessionName::derive(workspace.rsplit('/').next().unwrap_or_default());
        let mut names = (1..).map(|number| folder.with_suffix(number));
        let is_free = |name: &SessionName| self.services.registry.owner_of(name).is_none();
        names.find(is_free).expect("the numbers outlast the sessions")
    }
}
