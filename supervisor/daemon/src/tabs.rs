//! Giving an editor's tab its session, one tab at a time, so that no two get the same.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use persist_protocol::holder::NONCE_VAR;
use persist_protocol::supervisor::{Start, Tab, Wanted};
use persist_protocol::{FaultKind, Record, Result, SessionId, SessionName, Spec};
use persist_system::process::Process;
use tokio::time::Instant;

use crate::adoption::{self, Candidate, Choice};
use crate::service::Supervisor;

/// By then the client has attached, and the holder counts it.
const PROMISE: Duration = Duration::from_secs(30);

/// The client that each session was last given to, and when.
#[derive(Default)]
pub struct Promises(BTreeMap<SessionId, (u32, Instant)>);

impl Supervisor {
    pub async fn open_tab(&self, tab: Tab, spec: Spec, start: Start) -> Result<SessionId> {
        let mut promises = self.promises.lock().await;
        // A client that asks again has given its session back.
        promises.0.retain(|_, (pid, when)| {
            *pid != tab.pid && when.elapsed() < PROMISE && Process::find(*pid).is_some()
        });
        let id = match tab.wanted {
            Wanted::Any => self.find_or_make(&tab, spec, start, &promises).await?,
            Wanted::This(id) => self.hand_over(id, &tab, spec, start).await?,
            Wanted::IfDetached(id) => {
                let Candidate { record, taken } = self.candidate(id, &promises).await?;
                if taken && (tab.identity.is_none() || record.spec.tab != tab.identity) {
                    return Err(FaultKind::Exists.because(format!("'{}' is already open", record.name)));
                }
                self.hand_over(id, &tab, spec, start).await?
            }
        };
        promises.0.insert(id, (tab.pid, Instant::now()));
        Ok(id)
    }

    async fn find_or_make(
        &self,
        tab: &Tab,
        spec: Spec,
        start: Start,
        promises: &Promises,
    ) -> Result<SessionId> {
        let matters = |Record { spec: theirs, .. }: &&Record| {
            theirs.adoptable && (theirs.workspace == spec.workspace || theirs.tab == tab.identity)
        };
        let records = self.records().0;
        let candidates =
            join_all(records.iter().filter(matters).map(|record| self.candidate(record.id, promises)));
        let candidates: Vec<Candidate> = candidates.await.into_iter().flatten().collect();
        let Choice { take, discard } = adoption::choose(tab, &spec, &candidates);
        for id in discard {
            // It may be leaving by itself.
            _ = self.kill(id).await;
        }
        match take {
            Some(id) => self.hand_over(id, tab, spec, start).await,
            None if tab.only_existing => Err(FaultKind::Invalid.because("the tab has no session")),
            None => {
                let name = self.free_name(&spec.workspace);
                let spec = Spec { auto_named: true, adoptable: true, tab: tab.identity.clone(), ..spec };
                self.create(name, spec, false, start).await
            }
        }
    }

    async fn candidate(&self, id: SessionId, promises: &Promises) -> Result<Candidate> {
        let summary = self.describe(id, false).await?;
        // A holder that does not answer may have clients.
        let attached =
            summary.live.map_or(summary.record.status.state.is_live(), |live| !live.clients.is_empty());
        Ok(Candidate { record: summary.record, taken: attached || promises.0.contains_key(&id) })
    }

    /// Makes the session the tab's own. A tab's shell that has ended starts again, in this tab's environment.
    async fn hand_over(&self, id: SessionId, tab: &Tab, fresh: Spec, start: Start) -> Result<SessionId> {
        self.registry().update(id, None, |Record { spec, .. }| {
            spec.tab = tab.identity.clone();
            // A program's terminal that the editor revives is still the program's.
            spec.tags
                .retain(|key, value| key != Tab::TAG || (value == Tab::PROGRAM && tab.wanted == Wanted::Any));
        })?;
        let Record { spec, status, .. } = self.find(id).await?;
        if spec.adoptable && spec.resume.is_none() && !status.state.is_live() {
            let mut launch = (spec.launch.program() == fresh.launch.program()).then_some(fresh.launch);
            // The commands in its history carry the old nonce.
            if let Some((launch, nonce)) = launch.as_mut().zip(spec.launch.var(NONCE_VAR)) {
                launch.set_var(NONCE_VAR, nonce.clone());
            }
            self.start(id, Start { launch: launch.map(Box::new), ..start }).await?;
        }
        Ok(id)
    }

    /// The workspace's own name, and the lowest number that is free.
    fn free_name(&self, workspace: &str) -> SessionName {
        let folder = SessionName::derive(workspace.rsplit('/').next().unwrap_or_default());
        let mut names = (1..).map(|number| folder.with_suffix(number));
        names.find(|name| self.registry().owner_of(name).is_none()).expect("the numbers outlast the sessions")
    }
}
