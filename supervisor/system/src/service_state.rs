//! Whether systemd replaces a service's main process.

use std::collections::HashMap;

use persist_model::{Context, Result};
use zbus::{OwnedObjectPath, OwnedVariant};

#[derive(Debug)]
pub struct ServiceState {
    active_state: String,
    sub_state: String,
    main_pid: u32,
    /// Automatic restarts since the service was last started by anything else.
    restarts: u32,
    has_job: bool,
}

impl ServiceState {
    pub(crate) fn from_properties(mut properties: HashMap<String, OwnedVariant>) -> Result<Self> {
        let mut take = |name: &str| properties.remove(name).ok_or("there is no such property").context(name);
        Ok(Self {
            active_state: take("ActiveState")?.try_into().context("ActiveState")?,
            sub_state: take("SubState")?.try_into().context("SubState")?,
            main_pid: take("MainPID")?.try_into().context("MainPID")?,
            restarts: take("NRestarts")?.try_into().context("NRestarts")?,
            has_job: <(u32, OwnedObjectPath)>::try_from(take("Job")?).context("Job")?.0 != 0,
        })
    }

    pub fn was_auto_restarted(&self) -> bool {
        self.restarts > 0
    }

    /// Whether systemd has replaced the main process `exited`, is about to, or has yet to decide.
    pub fn will_replace(&self, exited: u32) -> bool {
        let undecided = self.main_pid == exited || self.active_state == "deactivating";
        let is_coming_up = self.has_job || matches!(&*self.active_state, "activating" | "active");
        undecided || self.sub_state.contains("auto-restart") || (self.was_auto_restarted() && is_coming_up)
    }
}
