//! The event log. It is ordered and bounded, and a reader that has missed dropped events gets a resync event.

use std::collections::VecDeque;

use lz4_flex::block;
use persist_model::{Event, EventKind, Record, Timestamp};
use persist_wire::frame;

use crate::store::Changes;

/// At least this many are kept.
const KEPT: u64 = 10_000;
/// Events are stored, and dropped, a page at a time.
const PAGE: u64 = 32;
const MAX_BATCH: usize = 1000;

#[derive(Debug, Default)]
pub struct EventLog {
    older: VecDeque<Page>,
    /// The last page, which is all that a reader who keeps up needs.
    newest: Vec<Event>,
    /// Readers see events only up to here, so that no crash can take back one that was read.
    committed: u64,
}

/// Compressed, since events are much alike, and a full log would otherwise take megabytes.
#[derive(Debug)]
struct Page {
    first: u64,
    last: u64,
    packed: Box<[u8]>,
}

impl Page {
    fn pack(events: Vec<Event>) -> Option<Self> {
        // A copy, so that no spare capacity is left behind as a hole in the heap.
        let packed = block::compress_prepend_size(&frame::to_bytes(&events))[..].into();
        Some(Self { first: events.first()?.cursor, last: events.last()?.cursor, packed })
    }

    fn unpack(&self) -> Vec<Event> {
        let bytes = block::decompress_size_prepended(&self.packed).expect("we packed it");
        frame::from_bytes(&bytes).expect("we encoded it")
    }
}

impl EventLog {
    pub fn new(stored: Vec<Event>) -> Self {
        let mut log = Self::default();
        stored.into_iter().for_each(|event| log.push(event));
        Self { committed: log.last(), ..log }
    }

    pub fn last(&self) -> u64 {
        self.newest.last().map_or(0, |event| event.cursor)
    }

    pub fn append(&mut self, record: &Record, time: Timestamp, what: EventKind, changes: &mut Changes) {
        let (cursor, session) = (self.last() + 1, Some(record.name.clone()));
        let (workspace, private) = (record.spec.workspace.clone(), record.spec.private);
        self.push(Event { cursor, time, session, id: Some(record.id), workspace, private, what });
        changes.event_page(cursor / PAGE, &self.newest);
        while let Some(dropped) = self.older.pop_front_if(|page| page.last + KEPT <= cursor) {
            changes.drop_event_pages_before(dropped.last / PAGE + 1);
        }
    }

    /// Makes an empty log go on from another's events, so that their cursors stay true. Returns whether it was empty.
    pub fn continue_from(&mut self, events: Vec<Event>, changes: &mut Changes) -> bool {
        if self.last() > 0 {
            return false;
        }
        for page in events.chunk_by(|a, b| a.cursor / PAGE == b.cursor / PAGE) {
            changes.event_page(page[0].cursor / PAGE, page);
        }
        events.into_iter().for_each(|event| self.push(event));
        true
    }

    fn push(&mut self, event: Event) {
        if event.cursor / PAGE != self.last() / PAGE {
            self.older.extend(Page::pack(std::mem::take(&mut self.newest)));
        }
        self.newest.push(event);
    }

    pub fn mark_committed(&mut self, cursor: u64) {
        self.committed = self.committed.max(cursor);
    }

    /// The next events after `cursor`. They begin with a resync if some are gone, or the cursor is not this log's.
    pub fn since(&self, cursor: u64) -> Vec<Event> {
        let first =
            self.older.front().map(|page| page.first).or(self.newest.first().map(|event| event.cursor));
        let before_first = first.map_or(0, |first| first - 1);
        let lost = cursor < before_first || cursor > self.last();
        let from = if cursor > self.last() { self.committed } else { cursor.max(before_first) };
        let (time, what) = (Timestamp::now(), EventKind::Resync);
        let resync = Event {
            cursor: from,
            time,
            session: None,
            id: None,
            workspace: String::new(),
            private: false,
            what,
        };
        let pages = self.older.range(self.older.partition_point(|page| page.last <= from)..);
        let events = pages.flat_map(Page::unpack).chain(self.newest.iter().cloned());
        let next = events.skip_while(|event| event.cursor <= from);
        let visible = next.take_while(|event| event.cursor <= self.committed).take(MAX_BATCH);
        lost.then_some(resync).into_iter().chain(visible).collect()
    }
}

#[cfg(test)]
mod tests {
    use persist_model::State;

    use super::*;

    fn log_of(count: u64) -> EventLog {
        let record = crate::testing::shell(State::Running);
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
    fn every_cursor_leads_to_all_that_follows_it() {
        let mut log = log_of(3 * PAGE + 5);
        log.mark_committed(log.last());
        let reloaded = EventLog::new(log.since(0));
        for cursor in 0..=log.last() {
            assert!(
                log.since(cursor).iter().map(|event| event.cursor).eq(cursor + 1..=log.last()),
                "{cursor}"
            );
            assert_eq!(reloaded.since(cursor), log.since(cursor));
        }
    }

    #[test]
    fn a_cursor_that_is_too_old_or_foreign_gets_a_resync() {
        let mut log = log_of(KEPT + 100);
        log.mark_committed(log.last());
        let events = log.since(1);
        assert_eq!((&events[0].what, events[0].cursor + 1), (&EventKind::Resync, events[1].cursor));
        assert!((KEPT..KEPT + PAGE).contains(&(log.last() - events[0].cursor)));
        assert_eq!(log.since(log.last() - KEPT)[0].what, EventKind::Changed);
        assert_eq!(log.since(u64::MAX).iter().map(|event| event.cursor).collect::<Vec<_>>(), [log.last()]);
    }
}
