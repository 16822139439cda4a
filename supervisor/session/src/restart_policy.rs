//! Whether and when a program that has ended is launched again.

use std::time::Duration;

use persist_model::{Exit, Restart};
use serde::{Deserialize, Serialize};

const FIRST_DELAY: Duration = Duration::from_millis(250);
const LONGEST_DELAY: Duration = Duration::from_secs(60);
/// A run this long has started properly, so the back-off starts over and the retries for a boot end.
const SETTLED: Duration = Duration::from_secs(30);

#[derive(Debug, Serialize, Deserialize)]
pub struct Relaunch {
    delay: Duration,
    /// At boot the network or a mount may not be there yet, so failure is retried whatever the policy.
    booting: bool,
}

impl Relaunch {
    pub fn new(booting: bool) -> Self {
        Self { delay: FIRST_DELAY, booting }
    }

    /// The wait before the next launch, if there is to be one. A launch that failed has no `exit`.
    pub fn after(&mut self, policy: Restart, exit: Option<Exit>, ran: Duration) -> Option<Duration> {
        if ran >= SETTLED {
            *self = Self::new(false);
        }
        let failed = exit.and_then(Exit::status) != Some(0);
        let again = policy == Restart::Always || (failed && (policy == Restart::OnFailure || self.booting));
        let delay = self.delay;
        self.delay = LONGEST_DELAY.min(delay * 2);
        again.then_some(delay)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SUCCESS: Option<Exit> = Some(Exit { code: Some(0), signal: None });
    const FAILURE: Option<Exit> = Some(Exit { code: Some(1), signal: None });

    #[test]
    fn the_delay_doubles_to_a_limit_and_starts_over_after_a_long_run() {
        let mut relaunch = Relaunch::new(false);
        let mut next = |ran| relaunch.after(Restart::OnFailure, FAILURE, ran).unwrap().as_millis();
        let delays: Vec<_> = (0..10).map(|_| next(Duration::ZERO)).collect();
        assert_eq!(delays, [250, 500, 1000, 2000, 4000, 8000, 16000, 32000, 60000, 60000]);
        assert_eq!(next(SETTLED), 250);
    }

    #[test]
    fn only_always_restarts_after_success() {
        let again = |policy| Relaunch::new(true).after(policy, SUCCESS, Duration::ZERO).is_some();
        assert_eq!([Restart::No, Restart::OnFailure, Restart::Always].map(again), [false, false, true]);
    }

    #[test]
    fn a_boot_keeps_trying_until_one_run_settles() {
        let mut relaunch = Relaunch::new(true);
        assert!(relaunch.after(Restart::No, None, Duration::ZERO).is_some());
        assert!(relaunch.after(Restart::No, FAILURE, Duration::from_secs(1)).is_some());
        assert!(relaunch.after(Restart::No, FAILURE, SETTLED).is_none());
    }
}
