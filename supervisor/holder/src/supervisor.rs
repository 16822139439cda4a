//! Reaching the supervisor and the service manager. All of it may block.

use std::path::Path;
use std::time::{Duration, Instant};

use persist_model::holder::FinalReport;
use persist_model::supervisor::{Assignment, Request, Response};
use persist_model::{Context, FaultKind, Launcher, Result, SessionName};
use persist_session::HostState;
use persist_system::{Manager, Paths, daemon, private_dir, write_private};
use persist_wire::{Backoff, Connection, call_supervisor, frame};
use sd_notify::NotifyState;

/// How long a holder with nothing to lose waits for a supervisor to appear.
const CLAIM_TIMEOUT: Duration = Duration::from_secs(10);

/// Asks the supervisor what to hold. If we inherited a live pty, retry for ever: exiting would kill the shell.
pub async fn claim(
    paths: &Paths,
    instance: SessionName,
    launcher: Launcher,
    has_pty: bool,
) -> Result<(Connection, Assignment)> {
    let request = Request::Claim { instance, launcher };
    let attempt = async || {
        let absent = || FaultKind::Disconnected.because("there is no supervisor; run `persist setup`");
        let mut link = daemon::find_supervisor(paths).await?.ok_or_else(absent)?;
        persist_system::log::adopt(link.peer_log());
        match call_supervisor(&mut link, &request).await? {
            Response::Assigned(assignment) => Ok((link, *assignment)),
            other => Err(other.unexpected()),
        }
    };
    let start = Instant::now();
    let mut retries = Backoff::new(Duration::from_millis(20), Duration::from_secs(10));
    loop {
        match attempt().await {
            Err(fault)
                if has_pty || (fault.kind == FaultKind::Disconnected && start.elapsed() < CLAIM_TIMEOUT) =>
            {
                tracing::debug!("cannot claim the session yet: {fault}");
                _ = sd_notify::notify(&[
                    NotifyState::ExtendTimeoutUsec(60_000_000),
                    NotifyState::Status(&fault.message),
                ]);
                retries.wait().await;
            }
            outcome => return outcome,
        }
    }
}

/// Sees to it that a supervisor runs and knows of `socket`. It then links to us.
pub async fn call(paths: &Paths, launcher: Launcher, socket: &Path) -> Result<()> {
    let found = match launcher {
        Launcher::Systemd | Launcher::Unknown(_) => daemon::find_supervisor(paths).await?,
        Launcher::Direct => Some(daemon::supervisor(paths).await?),
    };
    let mut connection = found.ok_or_else(|| FaultKind::Disconnected.because("there is no supervisor"))?;
    call_supervisor(&mut connection, &Request::Relink { socket: socket.into() }).await.map(drop)
}

/// Leaves the final report in a file, for the next supervisor.
pub fn leave_report(paths: &Paths, report: &FinalReport) -> Result<()> {
    // A state folder that has been deleted stays so.
    if !paths.state().exists() {
        return Ok(());
    }
    private_dir(&paths.inbox())?;
    write_private(&paths.inbox().join(report.record.id.to_string()), &frame::to_checked_bytes(report))
        .context("cannot save")
}

pub async fn ask_host(paths: &Paths, unit: &str) -> Result<HostState> {
    let manager = Manager::connect(paths).await?;
    let shutting_down = Some(manager.is_stopping().await?);
    Ok(HostState { shutting_down, restarting: manager.is_restarting(unit).await.unwrap_or(false) })
}
