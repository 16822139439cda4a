//! Keeping the server running, as a systemd user unit.

use std::env;

use persist_client::Client;
use persist_protocol::{Context, FaultKind, Launcher, Paths, Result};
use persist_system::{Manager, UnitFiles, WEB_UNIT};

use crate::{Settings, Token, page, tls};

/// Starts the unit with these settings, now and at every boot. If they cannot work, it stays as it was.
pub async fn enable(client: &Client, settings: &Settings) -> Result<()> {
    let paths = &client.paths;
    let (manager, units) = connect(paths).await?;
    if client.prepare().await? == Launcher::Direct {
        client.notify("lingering is off, so the page is served only while you are logged in");
    }
    Token::open(paths)?.read()?;
    tls::Identity::load(settings, paths)?;
    let program = env::current_exe().context("cannot find the running program")?;
    let mut variables = vec![("XDG_DATA_HOME", page::data_home(paths))];
    let folder = env::var_os(page::PAGE_VAR).and_then(|folder| std::path::absolute(folder).ok());
    variables.extend(folder.map(|folder| (page::PAGE_VAR, folder)));

    let was_running = !manager.active_units(WEB_UNIT).await?.is_empty();
    _ = manager.stop(WEB_UNIT).await;
    let free = crate::bind(settings).await.map(drop);
    let written = free.and_then(|()| units.enable_web(&program, &settings.arguments(), &variables));
    if written.is_ok() || was_running {
        manager.reload().await?;
        manager.reset_failed(WEB_UNIT).await;
        manager.start(WEB_UNIT).await?;
    }
    written
}

/// Stops the unit and removes it. Returns whether there was one.
pub async fn disable(paths: &Paths) -> Result<bool> {
    let (manager, units) = connect(paths).await?;
    let was_running = !manager.active_units(WEB_UNIT).await?.is_empty();
    _ = manager.stop(WEB_UNIT).await;
    let removed = units.disable_web()?;
    manager.reload().await?;
    Ok(was_running || removed)
}

async fn connect(paths: &Paths) -> Result<(Manager, UnitFiles)> {
    let manager = Manager::of_this_home(paths).await.map_err(|fault| {
        FaultKind::Unsupported.because(format!(
            "{fault}; to keep the page running without one, use \
             `persist new page --private --no-history --restart always -- persist web`"
        ))
    })?;
    let units = UnitFiles::locate(&manager, paths).await?;
    Ok((manager, units))
}
