//! The notices that wait for one channel, and when it may next be used.

use std::collections::VecDeque;
use std::time::Duration;

use persist_model::Timestamp;
use serde::{Deserialize, Serialize};

use crate::watcher::Notice;

/// A notice waits this long for others, and for its dialog to be drawn.
const GATHER: Duration = Duration::from_millis(400);
const MINUTE: Duration = Duration::from_secs(60);
const DAY: Duration = Duration::from_secs(24 * 3600);
const PER_MINUTE: usize = 10;
const GAP: Duration = Duration::from_secs(1);

#[derive(Default, Serialize, Deserialize)]
pub struct Outbox {
    /// At most one for each session, with the time from which it may go.
    waiting: Vec<(Timestamp, Notice)>,
    /// When the messages of the last day went, if they are counted.
    sent: VecDeque<Timestamp>,
    failures: u32,
    retry: Timestamp,
}

impl Outbox {
    pub fn add(&mut self, notice: Notice, now: Timestamp) {
        self.waiting.retain(|(_, other)| other.session != notice.session);
        self.waiting.push((now + GATHER, notice));
    }

    /// Puts a notice back, unless there is newer news of its session.
    pub fn defer(&mut self, notice: Notice, until: Timestamp) {
        if self.waiting.iter().all(|(_, other)| other.session != notice.session) {
            self.waiting.push((until, notice));
        }
    }

    pub fn deadline(&self, daily_limit: usize) -> Option<Timestamp> {
        let limits = [self.ready(1, GAP), self.ready(PER_MINUTE, MINUTE), self.ready(daily_limit, DAY)];
        let first = self.waiting.iter().map(|&(due, _)| due).min()?;
        limits.into_iter().chain([first, self.retry]).max()
    }

    /// When fewer than `count` messages will have gone within `span`.
    fn ready(&self, count: usize, span: Duration) -> Timestamp {
        self.sent.iter().nth_back(count.saturating_sub(1)).map_or(Timestamp(0), |&sent| sent + span)
    }

    /// When the day's quota allows a message again, if it does not now.
    pub fn exhausted_until(&self, daily_limit: usize, now: Timestamp) -> Option<Timestamp> {
        Some(self.ready(daily_limit, DAY)).filter(|&ready| ready > now)
    }

    /// Whether the next message is the last that the day's quota allows.
    pub fn is_at_last(&self, daily_limit: usize, now: Timestamp) -> bool {
        daily_limit == 1 || self.ready(daily_limit - 1, DAY) > now
    }

    pub fn take_due(&mut self, daily_limit: usize, now: Timestamp) -> Vec<Notice> {
        let is_open = self.deadline(daily_limit).is_some_and(|deadline| deadline <= now);
        self.waiting
            .extract_if(.., |(due, _)| is_open && *due <= now + GATHER)
            .map(|(_, notice)| notice)
            .collect()
    }

    pub fn count_message(&mut self, now: Timestamp) {
        self.sent.retain(|&sent| sent + DAY > now);
        self.sent.push_back(now);
    }

    pub fn note_success(&mut self) {
        self.failures = 0;
    }

    /// `pause` is what the server asked for.
    pub fn note_failure(&mut self, notices: Vec<Notice>, pause: Option<Duration>, now: Timestamp) {
        let back_off = MINUTE.min(GAP * 2_u32.pow(self.failures.min(6)));
        (self.failures, self.retry) =
            (self.failures + 1, now + back_off.max(pause.unwrap_or_default().min(DAY)));
        self.sent.pop_back();
        notices.into_iter().for_each(|notice| self.defer(notice, now));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::watcher::What;

    fn notice(session: u64) -> Notice {
        Notice { session: session.to_string(), time: Timestamp(0), what: What::Attention }
    }

    /// The times and sizes of the messages, if a new session has news at each of `times`.
    fn messages(times: impl Iterator<Item = u64>, limit: usize) -> Vec<(u64, usize)> {
        let (mut outbox, mut sent, mut times) = (Outbox::default(), Vec::new(), times.peekable());
        loop {
            let deadline = outbox.deadline(limit);
            if let Some(time) = times.next_if(|&time| deadline.is_none_or(|deadline| time < deadline.0)) {
                outbox.add(notice(time), Timestamp(time));
                continue;
            }
            let Some(now) = deadline else { return sent };
            sent.push((now.0, outbox.take_due(limit, now).len()));
            outbox.count_message(now);
        }
    }

    #[test]
    fn a_burst_is_one_message_and_a_storm_at_most_ten_a_minute_with_nothing_lost() {
        assert_eq!(messages(0..20, 200), [(400, 20)]);
        let storm = messages((0..3000).map(|tick| tick * 100), 200);
        assert_eq!(storm.iter().map(|(_, count)| count).sum::<usize>(), 3000);
        assert!(storm.windows(11).all(|run| run[10].0 - run[0].0 >= 60_000));
    }

    #[test]
    fn no_day_has_more_than_its_quota() {
        let sent = messages((0..500).map(|tick| tick * 600_000), 20);
        assert!(sent.len() > 60 && sent.windows(21).all(|run| run[20].0 - run[0].0 >= 24 * 3_600_000));
    }

    #[test]
    fn retries_back_off_and_obey_the_server() {
        let mut outbox = Outbox::default();
        let pauses = [None, None, Some(MINUTE * 5), None, None, None, None].map(|pause| {
            outbox.note_failure(vec![notice(1)], pause, Timestamp(0));
            outbox.deadline(200).unwrap().0 / 1000
        });
        assert_eq!(pauses, [1, 2, 300, 8, 16, 32, 60]);
    }
}
