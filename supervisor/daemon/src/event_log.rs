//! The event log: ordered, bounded, and honest about what it no longer has.

use std::collections::VecDeque;

use persist_protocol::{Event, EventKind, Record, Timestamp};

use crate::store::Changes;

/// At least this many are kept.
const KEPT: usize = 10_000;
/// Events are stored, and dropped, a page at a time.
const PAGE: u64 = 32;
const MAX_BATCH: usize = 1000;

#[derive(Debug, Default)]
pub struct EventLog {
    events: VecDeque<Event>,
    /// Readers see events only up to here, so that no crash can take back one that was read.
    committed: u64,
}

impl EventLog {
    pub fn new(stored: Vec<Event>) -> Self {
        Self { committed: stored.last().map_or(0, |event| event.cursor), events: stored.into() }
    }

    pub fn last(&self) -> u64 {
        self.events.back().map_or(0, |event| event.cursor)
    }

    pub fn append(&mut self, record: &Record, time: Timestamp, what: EventKind, changes: &mut Changes) {
        let cursor = self.last() + 1;
        let (workspace, private) = (record.spec.workspace.clone(), record.spec.private);
        self.events.push_back(Event {
            cursor,
            time,
            session: Some(record.name.clone()),
            workspace,
            private,
            what,
        });
        let page = cursor / PAGE;
        let on_page = self.events.iter().rev().take_while(|event| event.cursor / PAGE == page).count();
        changes.event_page(page, &self.events.range(self.events.len() - on_page..).collect::<Vec<_>>());
        if self.events.len() >= KEPT + PAGE as usize {
            let first_kept = self.events[0].cursor / PAGE + 1;
            while self.events.pop_front_if(|event| event.cursor / PAGE < first_kept).is_some() {}
            changes.drop_event_pages_before(first_kept);
        }
    }

    pub fn mark_committed(&mut self, cursor: u64) {
        self.committed = self.committed.max(cursor);
    }

    /// The next events after `cursor`. They begin with a resync if some are gone, or the cursor is not this log's.
    pub fn since(&self, cursor: u64) -> Vec<Event> {
        let before_first = self.events.front().map_or(0, |event| event.cursor - 1);
        let lost = cursor < before_first || cursor > self.last();
        let from = if cursor > self.last() { self.committed } else { cursor.max(before_first) };
        let (time, what) = (Timestamp::now(), EventKind::Resync);
        let resync =
            Event { cursor: from, time, session: None, workspace: String::new(), private: false, what };
        let next = self.events.range(self.events.partition_point(|event| event.cursor <= from)..);
        let visible = next.take_while(|event| event.cursor <= self.committed).take(MAX_BATCH).cloned();
        lost.then_some(resync).into_iter().chain(visible).collect()
    }
}

#[cfg(test)]
mod tests {
    use persist_protocol::{Config, Spec};

    use super::*;

    fn log_of(count: usize) -> EventLog {
        let launch = persist_system::inherit::capture(Vec::new(), "/".as_ref());
        let record = Record::new("a".parse().unwrap(), Spec::new(launch, Config::default().history()));
        let mut log = EventLog::default();
        for _ in 0..count {
            log.append(&record, Timestamp(0), EventKind::Changed, &mut Changes::default());
        }
        log
    }

    #[test]
    fn an_event_is_not_seen_before_it_is_committed() {
        let mut log = log_of(3);
        log.mark_committed(2);
        assert_eq!(log.since(0).iter().map(|event| event.cursor).collect::<Vec<_>>(), [1, 2]);
    }

    #[test]
    fn a_cursor_that_is_too_old_or_foreign_gets_a_resync() {
        let mut log = log_of(KEPT + 100);
        log.mark_committed(log.last());
        let events = log.since(1);
        assert_eq!((&events[0].what, events[0].cursor + 1), (&EventKind::Resync, events[1].cursor));
        assert!((KEPT..KEPT + 100).contains(&log.events.len()));
        assert_eq!(log.since(log.last() - KEPT as u64)[0].what, EventKind::Changed);
        assert_eq!(log.since(u64::MAX).iter().map(|event| event.cursor).collect::<Vec<_>>(), [log.last()]);
    }
}
