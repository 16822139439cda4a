//! The pauses between tries to reach a peer.

use std::time::Duration;

/// Pauses that double, up to a longest one.
#[derive(Debug, Clone)]
pub struct Backoff {
    first: Duration,
    longest: Duration,
    limit: Duration,
    waited: Duration,
}

impl Backoff {
    pub const fn new(first: Duration, longest: Duration) -> Self {
        Self { first, longest, limit: Duration::MAX, waited: Duration::ZERO }
    }

    /// Makes [`Self::wait`] refuse once the pauses add up to `limit`.
    pub const fn giving_up_after(self, limit: Duration) -> Self {
        Self { limit, ..self }
    }

    pub fn reset(&mut self) {
        self.waited = Duration::ZERO;
    }

    /// Sleeps until the next try. Returns false at once if there is to be none.
    pub async fn wait(&mut self) -> bool {
        let Some(pause) = self.next() else { return false };
        tokio::time::sleep(pause).await;
        true
    }
}

impl Iterator for Backoff {
    type Item = Duration;

    fn next(&mut self) -> Option<Duration> {
        let pause = (self.waited < self.limit).then(|| (self.first + self.waited).min(self.longest))?;
        self.waited += pause;
        Some(pause)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_the_longest_and_end_at_the_limit() {
        let seconds = Duration::from_secs;
        let backoff = Backoff::new(seconds(1), seconds(5)).giving_up_after(seconds(15));
        assert_eq!(backoff.collect::<Vec<_>>(), [1, 2, 4, 5, 5].map(seconds));
    }
}
