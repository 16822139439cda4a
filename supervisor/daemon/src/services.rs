//! What every task of the supervisor works with.

use std::rc::Rc;

use persist_model::{Launcher, Result};
use persist_system::Paths;
use tokio_util::task::TaskTracker;

use crate::backend::Backend;
use crate::heartbeat::Heartbeat;
use crate::registry::Registry;
use crate::store::Store;

pub struct Services {
    pub paths: Paths,
    pub backend: Backend,
    pub registry: Rc<Registry>,
    pub heartbeat: Heartbeat,
    /// The work that would be lost if the supervisor exited or re-executed now.
    pub busy: TaskTracker,
}

impl Services {
    pub async fn open(paths: &Paths, launcher: Launcher) -> Result<Rc<Self>> {
        let (store, backend) = tokio::join!(Store::open(paths, launcher), Backend::new(paths, launcher));
        let registry = Registry::new(store?);
        Ok(Rc::new(Self {
            paths: paths.clone(),
            backend,
            registry,
            heartbeat: Heartbeat::new(paths),
            busy: closed_tracker(),
        }))
    }
}

/// A closed tracker still takes tasks, and its `wait` resolves whenever it has none.
pub fn closed_tracker() -> TaskTracker {
    let tracker = TaskTracker::new();
    tracker.close();
    tracker
}
