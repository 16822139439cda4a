//! The logs of sessions that have no holder. A running session's log is its holder's alone.

use std::io;
use std::path::PathBuf;

use persist_config::Config;
use persist_log::{Quota, Writer};
use persist_model::{Context, Record, Result, SessionId};
use persist_system::{Paths, memory};
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

use crate::registry::Slot;
use crate::services::Services;

/// Sessions are moved one at a time, so that only one history is in memory.
static MOVING: Mutex<()> = Mutex::const_new(());

async fn off_the_loop<T: Send + 'static>(
    doing: &str,
    folder: PathBuf,
    work: impl FnOnce(&PathBuf) -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let doing = format!("cannot {doing} {}", folder.display());
    spawn_blocking(move || work(&folder)).await.context(&doing)?.context(&doing)
}

pub async fn remove(paths: &Paths, id: SessionId) -> Result<()> {
    off_the_loop("delete", paths.session_log(id), |folder| Writer::remove(folder)).await
}

pub async fn trim(paths: &Paths, id: SessionId, size: u64) -> Result<()> {
    off_the_loop("trim", paths.session_log(id), move |folder| persist_log::trim(folder, size)).await
}

/// Moves a history that format 1 kept in the store to the session's log. The store keeps it until the log has it.
pub async fn migrate(Services { paths, registry, .. }: &Services, slot: &Slot) -> Result<()> {
    let Record { id, spec, .. } = slot.record();
    let _turn = MOVING.lock().await;
    if !registry.store().has_blocks(id).await? {
        return Ok(());
    }
    let Some(saved) = registry.store().text(id).await? else { return Ok(()) };
    let folder = paths.session_log(id);
    let quota = Quota { size: spec.history.log_size, total: Config::load_valid_parts(paths).log_total };
    let moved = off_the_loop("write to", folder, move |it| persist_transcript::move_to_log(saved, it, quota));
    if let Some(rest) = moved.await? {
        slot.replace_text(rest);
        slot.scrub();
        registry.flush().await;
    }
    memory::release();
    Ok(())
}
