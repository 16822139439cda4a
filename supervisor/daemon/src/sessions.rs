//! The sessions' tasks: starting one for each session, and finding the right one for a request.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::join_all;
use persist_config::Config;
use persist_model::holder::FinalReport;
use persist_model::supervisor::{Prune, Start, Summary};
use persist_model::{
    Context, EventKind, FaultKind, Launcher, Record, Result, SessionId, SessionName, Spec, Timestamp,
};
use persist_system::{RuntimeDir, inherit};
use tokio::sync::Mutex;
use tokio::task::spawn_local;
use tokio::time::timeout;

use crate::holder::HolderProcess;
use crate::registry::{Entry, Slot, removed};
use crate::services::Services;
use crate::session::{self, Claim, Command, Mailbox};
use crate::trace::{self, OrDebug};
use crate::{inbox, machines, takeover};

const MAX_SESSIONS: usize = 2000;
/// How long start-up waits for holders that the store does not know, since one of them may be frozen.
const ADOPTION_WAIT: Duration = Duration::from_secs(1);

pub struct Sessions {
    services: Rc<Services>,
    mailboxes: Rc<RefCell<BTreeMap<SessionId, Mailbox>>>,
    /// The umask that the supervisor was started with, for login shells.
    umask: u32,
    takeover: Mutex<()>,
}

impl Sessions {
    /// Starts a task for every session, and finds out what became of each while there was no supervisor.
    pub async fn load(services: Rc<Services>, umask: u32) -> Rc<Self> {
        let Services { paths, registry, .. } = &*services.clone();
        let loaded = registry.load().await;
        let sessions =
            Rc::new(Self { services, mailboxes: Rc::default(), umask, takeover: Mutex::default() });
        let mut slots = loaded.or_debug("reading the stored sessions").unwrap_or_default();
        for machine in takeover::unfinished(paths).iter().filter(|_| registry.load_fault().is_none()) {
            if let Err(fault) = takeover::finish(&sessions.services, machine, &mut slots).await {
                tracing::error!("cannot take over the sessions of machine {machine}: {fault}");
            }
        }
        for id in inbox::scan(paths).into_iter().filter(|&id| registry.get(id).is_err()) {
            match inbox::read(paths, id) {
                Some(FinalReport { report, .. }) if report.forget => trace::remove(&inbox::file(paths, id)),
                Some(FinalReport { record, .. }) => slots.push(registry.insert(record)),
                None => {}
            }
        }
        let mut sockets = HolderProcess::sockets(paths);
        let mut resumed = Vec::new();
        for slot in slots {
            let own: Vec<PathBuf> =
                sockets.extract_if(.., |(id, _)| *id == slot.id()).map(|(_, at)| at).collect();
            let holder = find_holder(&slot.record(), &own).await;
            resumed.push(sessions.spawn(slot).run(Command::Resume(holder)));
        }
        join_all(resumed).await.into_iter().for_each(|outcome| drop(outcome.or_debug("resuming a session")));
        let strays = sockets.into_iter().map(|(_, socket)| spawn_local(sessions.clone().relink(socket)));
        timeout(ADOPTION_WAIT, join_all(strays)).await.or_debug("waiting for unknown holders");
        registry.flush().await;
        sessions
    }

    fn spawn(&self, slot: Slot) -> Mailbox {
        let (id, mailboxes) = (slot.id(), self.mailboxes.clone());
        let (mailbox, task) = session::start(self.services.clone(), slot);
        mailboxes.borrow_mut().insert(id, mailbox.clone());
        spawn_local(async move {
            task.await;
            mailboxes.borrow_mut().remove(&id);
        });
        mailbox
    }

    fn mailbox(&self, id: SessionId) -> Result<Mailbox> {
        self.mailboxes.borrow().get(&id).cloned().ok_or_else(removed)
    }

    /// Has the session's task carry out `command`. Returns the session's last summary if that removed it.
    pub async fn run(&self, id: SessionId, command: Command) -> Result<Option<Summary>> {
        self.mailbox(id)?.run(command).await
    }

    pub async fn create(&self, name: SessionName, spec: Spec, boot: bool, start: Start) -> Result<SessionId> {
        let backend = &self.services.backend;
        backend.check_limits(backend.launcher(), spec.limits).await?;
        if boot {
            backend.check_boot().await?;
        }
        let id = self.add(name, spec)?;
        self.run(id, Command::Create { boot, start }).await.map(|_| id)
    }

    fn add(&self, name: SessionName, spec: Spec) -> Result<SessionId> {
        let registry = &self.services.registry;
        registry.require_free(&name, None)?;
        if registry.count() >= MAX_SESSIONS {
            return Err(FaultKind::Busy.because(format!(
                "there are {MAX_SESSIONS} sessions, which is the limit; run `persist prune`"
            )));
        }
        let slot = registry.insert(Record::new(name, spec));
        let id = slot.id();
        slot.log(EventKind::Created);
        self.spawn(slot);
        Ok(id)
    }

    /// Passes a new holder to the session that its name belongs to.
    pub async fn claim(&self, claim: Claim) {
        let id = match self.services.registry.owner_of(&claim.instance) {
            Some(record) => Ok(record.id),
            None => self.add_login_shell(&claim.instance, claim.launcher),
        };
        match id.and_then(|id| self.mailbox(id)) {
            Ok(mailbox) => mailbox.claim(claim),
            Err(fault) => claim.refuse(fault).await,
        }
    }

    /// Makes the session for a `systemctl start` of a name that has none: a login shell.
    fn add_login_shell(&self, name: &SessionName, launcher: Launcher) -> Result<SessionId> {
        // A store that could not be read may well have a session of that name.
        if let Some(fault) = self.services.registry.load_fault() {
            return Err(fault);
        }
        if launcher == Launcher::Direct {
            return Err(FaultKind::NotFound.because(format!("there is no session '{name}'")));
        }
        let paths = &self.services.paths;
        let mut launch = inherit::login_shell(&paths.home);
        launch.umask = self.umask;
        inherit::usual_open_files(&mut launch);
        self.add(name.clone(), Spec::new(launch, Config::load(paths)?.history()))
    }

    /// Links to the holder at `socket`, unless its session has a holder already.
    pub async fn relink(self: Rc<Self>, socket: PathBuf) {
        self.adopt(&socket).await.or_debug(format_args!("adopting the holder at {}", socket.display()));
    }

    async fn adopt(&self, socket: &Path) -> Result<()> {
        let absent = || FaultKind::NotFound.because("there is none");
        let (id, _) = RuntimeDir::parse_holder_socket(socket).ok_or_else(absent)?;
        let holder = HolderProcess::at(socket).await.ok_or_else(absent)?;
        if self.mailbox(id).is_err() {
            // The store was lost, or its last write was. The holder has a copy of the record.
            let (_, record) = holder.link(true).await?;
            if self.mailbox(id).is_err() {
                let slot = self.services.registry.insert(Record { last_event: 0, ..record });
                return self.spawn(slot).run(Command::Resume(Some(holder))).await.map(drop);
            }
        }
        self.mailbox(id).map(|mailbox| mailbox.found(holder))
    }

    /// Moves the sessions of another machine id here, and returns them.
    pub async fn take_over(&self, machine: &str, force: bool) -> Result<Vec<SessionId>> {
        let Services { paths, registry, .. } = &*self.services;
        let _alone = self.takeover.lock().await;
        registry.commit().await.context("cannot save")?;
        if !takeover::unfinished(paths).iter().any(|staged| staged == machine) {
            let (other, _lock) = machines::claim(paths, registry, machine, force).await?;
            takeover::begin(paths, &other)?;
        }
        let mut slots = Vec::new();
        let outcome = takeover::finish(&self.services, machine, &mut slots).await;
        let ids = slots.iter().map(Slot::id).collect();
        let resumed =
            join_all(slots.into_iter().map(|slot| self.spawn(slot).run(Command::Resume(None)))).await;
        resumed.into_iter().for_each(|outcome| drop(outcome.or_debug("resuming a session")));
        registry.flush().await;
        outcome.map(|()| ids)
    }

    /// Returns what was, or with `dry_run` would be, removed.
    pub async fn prune(&self, rules: Prune) -> Result<Vec<Summary>> {
        let now = Timestamp::now();
        let mut candidates = self.services.registry.select(|Entry { record, .. }| {
            session::may_be_prunable(record, rules, now).then(|| (record.name.clone(), record.id))
        });
        candidates.sort();
        let outcomes =
            join_all(candidates.into_iter().map(|(_, id)| self.run(id, Command::Prune(rules)))).await;
        let was_removed =
            |outcome: &Result<_>| outcome.as_ref().is_err_and(|fault| fault.kind == FaultKind::NotFound);
        outcomes.into_iter().filter(|outcome| !was_removed(outcome)).filter_map(Result::transpose).collect()
    }
}

/// The holder that the record names, or else one at `sockets` whose assignment was never stored.
async fn find_holder(record: &Record, sockets: &[PathBuf]) -> Option<HolderProcess> {
    let mut holder = if record.status.state.is_live() { HolderProcess::of(record).await } else { None };
    for socket in sockets {
        if holder.is_none() {
            holder = HolderProcess::at(socket).await;
        }
    }
    holder
}
