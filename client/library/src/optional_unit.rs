//! The systemd user units that run only on request: the web page's and the gateway's.

use std::path::{Path, PathBuf};

use persist_model::Result;
use persist_system::{Manager, UnitFiles, WEB_UNIT};

use crate::Client;

pub struct OptionalUnit {
    name: &'static str,
    manager: Manager,
    files: UnitFiles,
}

impl Client {
    /// Fails with `Unsupported` where there is no user manager.
    pub async fn web_unit(&self) -> Result<OptionalUnit> {
        self.optional_unit(WEB_UNIT).await
    }

    pub(crate) async fn optional_unit(&self, name: &'static str) -> Result<OptionalUnit> {
        let manager = Manager::of_this_home(&self.paths).await?;
        let files = UnitFiles::locate(&manager, &self.paths).await?;
        Ok(OptionalUnit { name, manager, files })
    }
}

impl OptionalUnit {
    /// Returns whether it was running.
    pub async fn stop(&self) -> Result<bool> {
        let was_running = !self.manager.active_units(self.name).await?.is_empty();
        if let Err(fault) = self.manager.stop(self.name).await {
            tracing::debug!("stopping {}, which may not be loaded: {fault}", self.name);
        }
        Ok(was_running)
    }

    /// Has `program` run at boot, with `options` and `variables`.
    pub fn install(&self, program: &Path, options: &[String], variables: &[(&str, PathBuf)]) -> Result<()> {
        self.files.enable(self.name, program, options, variables)
    }

    pub async fn start(&self) -> Result<()> {
        self.manager.reload().await?;
        self.manager.reset_failed(self.name).await;
        self.manager.start(self.name).await
    }

    /// Returns whether it was installed.
    pub async fn remove(&self) -> Result<bool> {
        let removed = self.files.disable(self.name)?;
        self.manager.reload().await.map(|()| removed)
    }
}
