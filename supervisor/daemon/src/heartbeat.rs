//! When the sessions were last known to be alive. An idle session writes nothing, so after a power cut only this
//! tells how long it lasted.

use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use persist_model::Timestamp;
use persist_system::Paths;
use tokio::sync::Notify;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use crate::registry::{Entry, Registry};
use crate::trace::OrDebug;

/// While nobody calls, the period doubles from this to the longest, so that an idle host is seldom woken.
const PERIOD: Duration = Duration::from_secs(60);
const LONGEST_PERIOD: Duration = Duration::from_secs(8 * 60);
const SHORTEST_PERIOD: Duration = Duration::from_secs(1);

pub struct Heartbeat {
    /// It is empty, and only its time changes.
    file: PathBuf,
    /// The last beat of the supervisor before.
    inherited: Timestamp,
    started: Instant,
    wanted: Notify,
}

impl Heartbeat {
    pub fn new(paths: &Paths) -> Self {
        let file = paths.state().join("alive");
        let beat = fs::metadata(&file).and_then(|meta| meta.modified()).unwrap_or(UNIX_EPOCH);
        let beat = Timestamp(beat.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64);
        Self { file, inherited: beat, started: Instant::now(), wanted: Notify::new() }
    }

    /// For a session whose holder has just been found to be gone. If we are new, it may have gone before we came.
    pub fn last_known_alive(&self) -> Timestamp {
        if self.started.elapsed() < PERIOD { self.inherited } else { Timestamp::now() }
    }

    /// Asks for an early beat, since we are awake anyway.
    pub fn hurry(&self) {
        self.wanted.notify_one();
    }

    /// Beats while any session runs.
    pub async fn run(&self, registry: &Registry) -> ! {
        let mut period = PERIOD;
        loop {
            registry.until(|| registry.any(Entry::is_active)).await;
            let file = self.file.clone();
            let touch = move || {
                File::options()
                    .append(true)
                    .create(true)
                    .mode(0o600)
                    .open(file)?
                    .set_modified(SystemTime::now())
            };
            if let Ok(touched) = spawn_blocking(touch).await {
                touched.or_debug("noting that the sessions are alive");
            }
            sleep(SHORTEST_PERIOD).await;
            let is_wanted = timeout(period, self.wanted.notified()).await.is_ok();
            period = if is_wanted { PERIOD } else { LONGEST_PERIOD.min(period * 2) };
        }
    }
}
