//! Sessions that are stored under another machine id: a host's that shares the home folder, or this one's earlier id.

use std::path::PathBuf;

use persist_model::supervisor::{OtherMachine, Request, Response};
use persist_model::{Context, FaultKind, Result};
use persist_system::{private_dir, write_private};

use crate::Client;
use crate::info::SessionInfo;

impl Client {
    async fn other_machines(&self) -> Result<Vec<OtherMachine>> {
        match self.ask(&Request::Machines).await? {
            Response::Machines { machines } => Ok(machines),
            other => Err(other.unexpected()),
        }
    }

    /// For each machine that may be this one's earlier self, what to tell the user and what they can do.
    pub async fn hidden_sessions(&self) -> Vec<(String, String)> {
        let machines =
            self.other_machines().await.inspect_err(|fault| tracing::debug!("other machines: {fault}"));
        let is_news = |machine: &OtherMachine| !machine.is_active && !self.ignore_mark(&machine.id).exists();
        let describe = |OtherMachine { id, sessions, .. }| {
            let count = match sessions {
                Some(1) => "1 session is".to_owned(),
                Some(count) => format!("{count} sessions are"),
                None => "sessions may be".to_owned(),
            };
            (
                format!("{count} stored under another machine id, as after a rebuild of a container"),
                format!("`persist adopt {id}` takes them over; if that is another host, add --ignore"),
            )
        };
        machines.into_iter().flatten().filter(is_news).map(describe).collect()
    }

    /// With no `machine`, there must be exactly one other.
    pub async fn adopt(&self, machine: Option<String>, force: bool) -> Result<Vec<SessionInfo>> {
        let machine = match machine {
            Some(machine) => machine,
            None => match &self.machines_named(None).await?[..] {
                [only] => only.clone(),
                several => {
                    let ids = several.join(", ");
                    return Err(FaultKind::Invalid
                        .because(format!("say which machine: `persist adopt ID`, with one of {ids}")));
                }
            },
        };
        self.prepare().await?;
        Ok(self.ask_for_sessions(&Request::TakeOver { machine, force }).await?.sessions)
    }

    /// Stops the notices about `machine`, or about all that there are now.
    pub async fn ignore_machine(&self, machine: Option<String>) -> Result<()> {
        for id in self.machines_named(machine).await? {
            let mark = self.ignore_mark(&id);
            mark.parent().map_or(Ok(()), private_dir)?;
            write_private(&mark, b"").context(format!("cannot write {}", mark.display()))?;
        }
        Ok(())
    }

    /// At least one.
    async fn machines_named(&self, wanted: Option<String>) -> Result<Vec<String>> {
        let ids = self.other_machines().await?.into_iter().map(|machine| machine.id);
        let ids: Vec<String> = ids.filter(|id| wanted.as_ref().is_none_or(|wanted| wanted == id)).collect();
        if ids.is_empty() {
            let which = wanted.map(|id| format!(" {id:?}")).unwrap_or_default();
            return Err(FaultKind::NotFound.because(format!("no other machine{which} has sessions here")));
        }
        Ok(ids)
    }

    fn ignore_mark(&self, machine: &str) -> PathBuf {
        self.paths.state().join("ignored-machines").join(machine)
    }
}
