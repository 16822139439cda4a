//! Keeping the notifier running while notifications are on. It is a client, so no server can delay the supervisor.

use std::convert::Infallible;
use std::process::Stdio;
use std::time::Duration;

use persist_config::Config;
use persist_model::{Context, FaultKind, Result};
use persist_system::{Paths, daemon};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use crate::services::Services;

const RETRY: Duration = Duration::from_secs(2);

/// The settings are looked at whenever something has happened, since only then can there be anything to tell.
pub async fn keep_running(Services { paths, registry, .. }: &Services, mut since: u64) -> Infallible {
    loop {
        let mut cursor = registry.cursor();
        if paths.phone_file().exists() || Config::load_valid_parts(paths).notify.command.is_some() {
            if let Err(fault) = run(paths, since).await {
                tracing::warn!("the notifier: {fault}");
                tokio::time::sleep(RETRY).await;
            } else {
                cursor = registry.cursor();
            }
        }
        since = cursor;
        registry.events(since, true).await;
    }
}

/// It ends when its standard input does, and so with this process.
async fn run(paths: &Paths, since: u64) -> Result<()> {
    let program = daemon::installed()?.with_file_name("persist");
    let mut command = Command::new(&program);
    command
        .args(["notifier", &since.to_string()])
        .env_clear()
        .envs(daemon::environment())
        .envs(paths.environment());
    for of_our_unit in ["NOTIFY_SOCKET", "LISTEN_FDS", "LISTEN_PID"] {
        command.env_remove(of_our_unit);
    }
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut child = command.spawn().context(format!("cannot run {}", program.display()))?;
    let (_lifeline, errors) = (child.stdin.take(), child.stderr.take().expect("it is piped"));
    let mut errors = BufReader::new(errors).lines();
    while let Ok(Some(line)) = errors.next_line().await {
        tracing::warn!("the notifier: {line}");
    }
    let status = child.wait().await.context("cannot wait for it")?;
    if status.success() { Ok(()) } else { Err(FaultKind::Failed.because(format!("it ended with {status}"))) }
}
