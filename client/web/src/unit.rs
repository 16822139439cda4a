//! Keeping the server running, as a systemd user unit.

use std::env;

use persist_client::{Client, OptionalUnit, os};
use persist_model::{FaultKind, Launcher, Result};

use crate::{Settings, Token, listener, page, tls};

/// Starts the unit with these settings, now and at every boot. If they cannot work, it stays as it was.
pub async fn enable(client: &Client, settings: &Settings) -> Result<()> {
    let folders = &client.folders();
    let unit = connect(client).await?;
    if client.prepare().await? == Launcher::Direct {
        client.notify("lingering is off, so the page is served only while you are logged in");
    }
    Token::open(folders)?.read()?;
    tls::Identity::load(settings, folders)?;
    let program = os::beside_us("persist")?;
    let mut variables = vec![("XDG_DATA_HOME", page::data_home(folders))];
    let folder = env::var_os(page::PAGE_VAR).and_then(|folder| std::path::absolute(folder).ok());
    variables.extend(folder.map(|folder| (page::PAGE_VAR, folder)));

    let was_running = unit.stop().await?;
    let free = listener::bind(settings).await.map(drop);
    let written = free.and_then(|()| unit.install(&program, &settings.arguments(), &variables));
    if written.is_ok() || was_running {
        unit.start().await?;
    }
    written
}

/// Stops the unit and removes it. Returns whether there was one.
pub async fn disable(client: &Client) -> Result<bool> {
    let unit = connect(client).await?;
    Ok(unit.stop().await? | unit.remove().await?)
}

async fn connect(client: &Client) -> Result<OptionalUnit> {
    client.web_unit().await.map_err(|fault| match fault.kind {
        FaultKind::Unsupported => fault.kind.because(format!(
            "{fault}; to keep the page running without one, use \
             `persist new page --private --no-history --restart always -- persist web`"
        )),
        _ => fault,
    })
}
