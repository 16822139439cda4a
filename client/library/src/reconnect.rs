//! Connecting again after a holder has hung up.

use std::time::{Duration, Instant};

use persist_model::{FaultKind, Result, SessionName};
use persist_wire::Backoff;

/// A connection that lasted this long was not refused.
const SETTLED: Duration = Duration::from_secs(5);

/// A holder that crashes has a successor. One that lives on and hangs up every time has not understood the request:
/// version 0.1.0 does that with a variant that it does not know.
pub struct Reconnect {
    backoff: Backoff,
    holder: Option<u32>,
    since: Instant,
}

impl Reconnect {
    pub fn new() -> Self {
        let backoff = Backoff::new(Duration::from_millis(10), Duration::from_secs(1))
            .giving_up_after(Duration::from_secs(1));
        Self { backoff, holder: None, since: Instant::now() }
    }

    /// Pauses before the next connection, or gives up. `holder` is the pid of the one that hung up.
    pub async fn after_hang_up(&mut self, holder: Option<u32>, name: &SessionName) -> Result<()> {
        tracing::debug!("{name}: holder {holder:?} hung up");
        if holder != self.holder || self.since.elapsed() > SETTLED {
            self.backoff.reset();
        }
        if !self.backoff.wait().await {
            return Err(FaultKind::Unsupported.because(format!(
                "the holder of '{name}' keeps hanging up, as one from an older persist does on a request that it \
                 does not know; `persist restart {name}` replaces it"
            )));
        }
        (self.holder, self.since) = (holder, Instant::now());
        Ok(())
    }
}
