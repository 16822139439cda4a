//! The supervisor as a process: its start, and the ways in which it ends or is replaced.

use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use persist_model::supervisor::Response;
use persist_model::{Context, Fault, FaultKind, Launcher, Result};
use persist_system::Paths;
use sd_notify::NotifyState;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{sleep, timeout};

use crate::executable::Executable;
use crate::notifier;
use crate::registry::Entry;
use crate::requests::{self, Handler};
use crate::services::Services;
use crate::sessions::Sessions;
use crate::singleton::{SingletonGuard, Socket};
use crate::store::Store;
use crate::trace::OrDebug;

/// A `direct` supervisor with nothing to supervise exits after this long. The next command starts another.
const IDLE: Duration = Duration::from_secs(60);
/// How often a full disk is looked at.
const SPACE_POLL: Duration = Duration::from_secs(2);
/// How long the requests under way, and the last commit, may delay an exit.
const EXIT_TIMEOUT: Duration = Duration::from_millis(1500);
/// The `rm -r` that deleted our socket would fail if the folder filled again before it had finished.
const REMOVAL_WAIT: Duration = Duration::from_millis(100);
const LISTEN_RETRY: Duration = Duration::from_secs(1);

/// Supervises until told to end. `umask` is the one that the process was started with.
pub async fn serve(paths: Paths, launcher: Launcher, umask: u32) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate()).context("cannot handle signals")?;
    // sled keeps about eighty files open, and each session takes up to three more.
    persist_system::inherit::allow_all_open_files();
    let Some(guard) = SingletonGuard::acquire(&paths, launcher).await? else { return Ok(()) };
    let executable = Executable::new(umask, guard.activated_socket());
    let supervise = async {
        let socket = guard.listen().await?;
        let services = match Services::open(&paths, launcher).await {
            Ok(services) => services,
            Err(fault) => return refuse(&socket, fault).await,
        };
        let handler = Handler::new(services.clone(), Sessions::load(services.clone(), umask).await).await;
        notify_ready();
        tracing::info!(
            "supervisor {} started, with the {} launcher",
            env!("CARGO_PKG_VERSION"),
            launcher.as_str()
        );
        let reason = tokio::select! {
            reason = accept(&services, &handler, &guard, socket, &executable) => reason,
            never = services.heartbeat.run(&services.registry) => never,
            never = notifier::keep_running(&services, services.registry.cursor()) => match never {},
            _ = terminate.recv() => "it was terminated",
            () = handler.yielded() => "it was asked to yield",
        };
        tracing::debug!("supervisor exiting: {reason}");
        let finish = async {
            services.busy.wait().await;
            services.registry.flush().await;
        };
        timeout(EXIT_TIMEOUT, finish).await.or_debug("finishing the requests under way");
        Ok(())
    };
    tokio::select! {
        outcome = supervise => outcome,
        () = Store::stalled(&paths) => {
            executable.reexec();
            Err(FaultKind::Failed.because("the store has stopped answering"))
        }
    }
}

fn notify_ready() {
    sd_notify::notify(&[NotifyState::Ready]).or_debug("notifying systemd");
}

/// Serves connections. Returns why the supervisor is no longer needed.
async fn accept<'a>(
    services: &Services,
    handler: &Rc<Handler>,
    guard: &'a SingletonGuard,
    mut socket: Socket<'a>,
    executable: &Executable<'_>,
) -> &'static str {
    let registry = &services.registry;
    let mut disk_space = pin!(wait_for_disk_space(services));
    loop {
        tokio::select! {
            connection = socket.accept() => {
                // The client has been told nothing yet, so it will ask again, and reach the new binary.
                upgrade_if_replaced(services, executable).await;
                handler.serve(connection);
                services.heartbeat.hurry();
            }
            () = &mut disk_space => {
                executable.reexec();
                disk_space.set(wait_for_disk_space(services));
            }
            () = wait_until_idle(services, handler), if services.backend.launcher() == Launcher::Direct => {
                return "it is idle";
            }
            () = socket.removed() => {
                if !registry.any(Entry::is_active) {
                    return "its socket was deleted, and no session runs";
                }
                sleep(REMOVAL_WAIT).await;
                match guard.listen().await.or_debug("listening again") {
                    Some(new) => {
                        tracing::warn!("the supervisor's socket was deleted, and has been made again");
                        socket = new;
                        let holders = registry.select(|entry| entry.progress.holder.clone());
                        holders.iter().for_each(|holder| holder.restore_socket());
                    }
                    None => sleep(LISTEN_RETRY).await,
                }
            }
        }
    }
}

async fn upgrade_if_replaced(Services { registry, busy, .. }: &Services, executable: &Executable<'_>) {
    if busy.is_empty()
        && let Some(upgrade) = executable.find_upgrade().await
    {
        registry.flush().await;
        // A holder may have crashed meanwhile, leaving us the only copy of its pty.
        if busy.is_empty() {
            executable.upgrade(upgrade);
        }
    }
}

/// Resolves when a disk that was full has room, and no request is under way.
async fn wait_for_disk_space(Services { registry, busy, .. }: &Services) {
    registry.until(|| registry.store_fault().is_some()).await;
    loop {
        sleep(SPACE_POLL).await;
        busy.wait().await;
        if registry.store().has_room().await && busy.is_empty() {
            return;
        }
    }
}

/// Resolves when nothing would be lost by exiting, and that has been so for a while.
async fn wait_until_idle(Services { registry, busy, .. }: &Services, handler: &Handler) {
    let keeps_nothing = || {
        registry.store_fault().is_none()
            && !registry.any(|entry| entry.is_active() || entry.has_text_in_memory())
    };
    loop {
        busy.wait().await;
        handler.followers().wait().await;
        registry.until(keeps_nothing).await;
        sleep(IDLE).await;
        if busy.is_empty() && handler.followers().is_empty() && keeps_nothing() {
            return;
        }
    }
}

/// Gives every client the reason that we cannot serve, and exits as soon as they stop asking.
async fn refuse(socket: &Socket<'_>, fault: Fault) -> Result<()> {
    notify_ready();
    tracing::error!("{fault}");
    let mut wait = Duration::from_secs(1);
    while let Ok(mut connection) = timeout(wait, socket.accept()).await {
        if requests::read_request(&mut connection).await.is_some() {
            connection.send(&Response::Fault { fault: fault.clone() }).await.or_debug("refusing a client");
            wait = Duration::ZERO;
        }
    }
    Ok(())
}
