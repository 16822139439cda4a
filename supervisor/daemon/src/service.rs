//! The supervisor as a process: its state, its start, and the ways in which it ends or is replaced.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use persist_protocol::supervisor::Response;
use persist_protocol::{Context, Fault, FaultKind, Launcher, Paths, Result, SessionId};
use sd_notify::NotifyState;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::Notify;
use tokio::task::spawn_local;
use tokio::time::{sleep, timeout};

use crate::event_log::EventLog;
use crate::launcher::Launchers;
use crate::post::Post;
use crate::registry::Registry;
use crate::requests;
use crate::store::Store;
use crate::tabs::Promises;

/// A `direct` supervisor with nothing to supervise exits after this long. The next command starts another.
const IDLE: Duration = Duration::from_secs(60);
/// How often a full disk is looked at.
const ROOM_CHECK: Duration = Duration::from_secs(2);

pub struct Supervisor {
    pub paths: Paths,
    pub launchers: Launchers,
    pub store: Store,
    /// Why the stored sessions are missing from the registry, if they are.
    pub unread: Option<Fault>,
    /// The one that we were started with, for login shells.
    pub umask: u32,
    pub changed: Rc<Notify>,
    pub yielding: Notify,
    pub followers: Counter,
    /// Sessions whose leftovers are being ended.
    pub sweeping: RefCell<BTreeSet<SessionId>>,
    /// Held while an editor's tab is given its session.
    pub promises: tokio::sync::Mutex<Promises>,
    busy: Counter,
    registry: Rc<RefCell<Registry>>,
    store_fault: Rc<RefCell<Option<String>>>,
}

impl Supervisor {
    async fn open(paths: Paths, launcher: Launcher, umask: u32) -> Result<Rc<Self>> {
        let (store, launchers) =
            tokio::join!(Store::open(&paths, launcher), Launchers::new(&paths, launcher));
        let store = store?;
        let stored =
            async { Ok(Registry::new(store.records().await?, EventLog::new(store.events().await?))) };
        let (registry, unread) =
            stored.await.map_or_else(|fault| (Registry::default(), Some(fault)), |all| (all, None));
        let changed = Rc::new(Notify::new());
        Ok(Rc::new(Self {
            paths,
            launchers,
            store,
            unread,
            umask,
            yielding: Notify::new(),
            followers: Counter::new(&changed),
            sweeping: RefCell::default(),
            promises: Default::default(),
            busy: Counter::new(&changed),
            changed,
            registry: Rc::new(RefCell::new(registry)),
            store_fault: Rc::default(),
        }))
    }

    pub fn registry(&self) -> RefMut<'_, Registry> {
        self.registry.borrow_mut()
    }

    pub fn store_fault(&self) -> Option<String> {
        self.store_fault.borrow().clone()
    }

    /// Sends the registry's changes to the store now. Resolves, to why they are not on disk if so, once all changes
    /// so far have been dealt with.
    pub fn commit(&self) -> impl Future<Output = Option<String>> + use<> {
        let (changes, cursor) = {
            let mut registry = self.registry();
            (std::mem::take(&mut registry.changes), registry.log.last())
        };
        let stored = self.store.commit(changes);
        let (registry, store_fault, changed) =
            (self.registry.clone(), self.store_fault.clone(), self.changed.clone());
        async move {
            let fault = stored.await;
            store_fault.replace(fault.clone());
            registry.borrow_mut().log.mark_committed(cursor);
            changed.notify_waiters();
            fault
        }
    }

    /// Waits until `check` finds what it is looking for.
    pub async fn until<T>(&self, mut check: impl FnMut() -> Option<T>) -> T {
        loop {
            match check() {
                Some(found) => return found,
                None => self.changed.notified().await,
            }
        }
    }

    async fn quiet(&self) {
        self.until(|| (self.busy.count() == 0).then_some(())).await;
    }

    /// Resolves when a disk that was full has room, and no request is under way.
    async fn mendable(&self) {
        self.until(|| self.store_fault()).await;
        loop {
            sleep(ROOM_CHECK).await;
            self.quiet().await;
            if self.store.has_room().await && self.busy.count() == 0 {
                return;
            }
        }
    }

    async fn idle(&self) {
        let is_idle = || {
            let keeps = |entry: &crate::registry::Entry| {
                entry.record.status.state.is_live() || entry.in_memory.is_some()
            };
            self.busy.count() + self.followers.count() == 0
                && self.store_fault().is_none()
                && !self.registry().entries().any(keeps)
        };
        loop {
            self.until(|| is_idle().then_some(())).await;
            if timeout(IDLE, self.changed.notified()).await.is_err() && is_idle() {
                return;
            }
        }
    }
}

/// Counts the tasks that hold a [`Tally`] of it.
#[derive(Clone)]
pub struct Counter {
    count: Rc<Cell<usize>>,
    changed: Rc<Notify>,
}

pub struct Tally(Counter);

impl Counter {
    fn new(changed: &Rc<Notify>) -> Self {
        Self { count: Rc::default(), changed: changed.clone() }
    }

    fn count(&self) -> usize {
        self.count.get()
    }

    pub fn enter(&self) -> Tally {
        self.count.update(|count| count + 1);
        Tally(self.clone())
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        self.0.count.update(|count| count - 1);
        self.0.changed.notify_waiters();
    }
}

/// Supervises until told to end. `umask` is the one that the process was started with.
pub async fn serve(paths: Paths, launcher: Launcher, umask: u32) -> Result<()> {
    let terminate = signal(SignalKind::terminate()).context("cannot handle signals")?;
    // sled keeps about eighty files open, and each session takes up to two more.
    persist_system::inherit::allow_all_open_files();
    let Some(post) = Post::take(&paths, launcher, umask).await? else { return Ok(()) };
    tokio::select! {
        outcome = supervise(&post, paths.clone(), launcher, umask, terminate) => outcome,
        () = Store::stalled(&paths) => {
            post.start_afresh();
            Err(FaultKind::Failed.because("the store has stopped answering"))
        }
    }
}

async fn supervise(
    post: &Post,
    paths: Paths,
    launcher: Launcher,
    umask: u32,
    mut terminate: Signal,
) -> Result<()> {
    let opened = Supervisor::open(paths, launcher, umask).await;
    if let Ok(supervisor) = &opened {
        supervisor.find_holders().await;
    }
    _ = sd_notify::notify(&[NotifyState::Ready]);
    tracing::info!(
        "supervisor {} started, with the {} launcher",
        env!("CARGO_PKG_VERSION"),
        launcher.as_str()
    );
    let supervisor = match opened {
        Ok(supervisor) => supervisor,
        Err(fault) => return refuse(post, fault).await,
    };
    let accept = async {
        loop {
            let connection = post.listener.accept().await;
            // The client has been told nothing yet, so it will ask again, and reach the new binary.
            if supervisor.busy.count() == 0 && post.is_outdated() {
                supervisor.commit().await;
                post.start_afresh();
            }
            spawn_local(requests::converse(supervisor.clone(), connection, supervisor.busy.enter()));
        }
    };
    let mend = async {
        loop {
            supervisor.mendable().await;
            post.start_afresh();
        }
    };
    let direct = launcher == Launcher::Direct;
    tokio::select! {
        () = accept => {}
        () = mend => {}
        _ = terminate.recv() => {}
        () = supervisor.yielding.notified() => {}
        () = supervisor.idle(), if direct => {}
        () = post.evicted(), if direct => return Ok(()),
    }
    _ = timeout(Duration::from_millis(1500), async { (supervisor.quiet().await, supervisor.commit().await) })
        .await;
    Ok(())
}

/// Gives every client the reason that we cannot serve, and exits as soon as they stop asking.
async fn refuse(post: &Post, fault: Fault) -> Result<()> {
    tracing::error!("{fault}");
    let mut patience = Duration::from_secs(1);
    while let Ok(mut connection) = timeout(patience, post.listener.accept()).await {
        if requests::read_request(&mut connection).await.is_some() {
            _ = connection.send(&Response::Fault { fault: fault.clone() }).await;
            patience = Duration::ZERO;
        }
    }
    Ok(())
}
