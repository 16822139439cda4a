//! The systemd user unit that keeps the web page served.

use std::path::{Path, PathBuf};

use persist_model::Result;
use persist_system::{Manager, UnitFiles, WEB_UNIT};

use crate::Client;

pub struct WebUnit {
    manager: Manager,
    files: UnitFiles,
}

impl Client {
    /// Fails with `Unsupported` where there is no user manager.
    pub async fn web_unit(&self) -> Result<WebUnit> {
        let manager = Manager::of_this_home(&self.paths).await?;
        let files = UnitFiles::locate(&manager, &self.paths).await?;
        Ok(WebUnit { manager, files })
    }
}

impl WebUnit {
    /// Returns whether it was running.
    pub async fn stop(&self) -> Result<bool> {
        let was_running = !self.manager.active_units(WEB_UNIT).await?.is_empty();
        if let Err(fault) = self.manager.stop(WEB_UNIT).await {
            tracing::debug!("stopping {WEB_UNIT}, which may not be loaded: {fault}");
        }
        Ok(was_running)
    }

    /// Has `program web` run at boot, with `options` and `variables`.
    pub fn install(&self, program: &Path, options: &[String], variables: &[(&str, PathBuf)]) -> Result<()> {
        self.files.enable_web(program, options, variables)
    }

    pub async fn start(&self) -> Result<()> {
        self.manager.reload().await?;
        self.manager.reset_failed(WEB_UNIT).await;
        self.manager.start(WEB_UNIT).await
    }

    /// Returns whether it was installed.
    pub async fn remove(&self) -> Result<bool> {
        let removed = self.files.disable_web()?;
        self.manager.reload().await.map(|()| removed)
    }
}
