//! What the supervisor has yet to be told or to confirm, and the link that carries it.

use std::collections::VecDeque;
use std::time::Duration;

use persist_model::holder::{RaisedEvent, Receipt};
use persist_model::{EventKind, Timestamp};
use serde::{Deserialize, Serialize};

use crate::ClientId;
use crate::time::{Instant, earliest};

/// How many events are kept while the supervisor is away.
const MAX_EVENTS: usize = 4096;
/// Reports do not wait for each other's receipts, so that a slow disk does not make `list` stale.
const MAX_IN_FLIGHT: usize = 8;
const TICK: Duration = Duration::from_secs(1);
/// The log keeps up with the output, so after a few in a row the store gets a checkpoint only this often.
const CHECKPOINT_PERIOD: Duration = Duration::from_secs(60);
const CHECKPOINT_BURST: u32 = 3;
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(60);

/// Stands for all that had happened when it was given out.
#[derive(Debug, Clone, Copy, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Ticket(u64);

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Link {
    Up(ClientId),
    /// A supervisor is called once there is something to report, but not before `retry`.
    Down {
        retry: Instant,
        pause: Duration,
        reachable: bool,
    },
    Calling {
        pause: Duration,
    },
}

#[derive(Debug, Serialize, Deserialize)]
struct InFlight {
    /// `None` for a report that overtook a checkpoint which was due.
    ticket: Option<Ticket>,
    last_event: u64,
    has_checkpoint: bool,
    is_final: bool,
}

/// What the next report is to carry.
pub struct Contents {
    pub events: Vec<RaisedEvent>,
    pub checkpoint: Option<Extent>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Extent {
    /// Those that have changed. A command's id must be stored at once, so that it is known after a crash.
    Commands,
    Changes,
    Full,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Tick {
    Active,
    /// Nothing has happened for a whole period, and there is no further tick until something does.
    Idle,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Reports {
    link: Link,
    /// How long to wait after losing the link. A receipt makes it zero.
    relink_pause: Duration,
    in_flight: VecDeque<InFlight>,
    /// Those that no receipt has covered.
    events: VecDeque<RaisedEvent>,
    last_event: u64,
    last_sent_event: u64,
    asked: Ticket,
    sent: Ticket,
    confirmed: Ticket,
    end_confirmed: bool,
    has_news: bool,
    checkpoint_due: bool,
    /// The store may lack an earlier checkpoint, so changes alone would leave holes.
    needs_full: bool,
    /// The disk is full or failing. The supervisor links anew when that is over.
    store_down: bool,
    next_tick: Option<Instant>,
    active_since_tick: bool,
    /// There has been activity since the last checkpoint that was asked for.
    is_stale: bool,
    /// When the checkpoints so far would have been paid for, at one a period.
    paid_until: Option<Instant>,
}

impl Reports {
    pub fn new(link: ClientId, last_event: u64) -> Self {
        Self {
            link: Link::Up(link),
            relink_pause: Duration::ZERO,
            in_flight: VecDeque::new(),
            events: VecDeque::new(),
            last_event,
            last_sent_event: last_event,
            asked: Ticket::default(),
            sent: Ticket::default(),
            confirmed: Ticket::default(),
            end_confirmed: false,
            has_news: false,
            checkpoint_due: false,
            needs_full: true,
            store_down: false,
            next_tick: None,
            active_since_tick: false,
            is_stale: false,
            paid_until: None,
        }
    }

    pub fn raise(&mut self, what: EventKind, time: Timestamp) {
        if self.events.len() >= MAX_EVENTS {
            self.events.pop_front();
            self.events[0].what = EventKind::Resync;
        }
        self.last_event += 1;
        self.events.push_back(RaisedEvent { number: self.last_event, time, what });
        self.report();
    }

    /// Asks for a report of the status and the events.
    pub fn report(&mut self) -> Ticket {
        self.asked.0 += 1;
        self.has_news = true;
        self.asked
    }

    /// Asks for a report with a checkpoint.
    pub fn save(&mut self) -> Ticket {
        (self.checkpoint_due, self.is_stale) = (true, false);
        self.report()
    }

    /// Whether a report has been asked for since the last call, be there a supervisor or not.
    pub fn take_news(&mut self) -> bool {
        std::mem::take(&mut self.has_news)
    }

    pub fn require_full_checkpoint(&mut self) {
        self.needs_full = true;
    }

    pub fn note_activity(&mut self, now: Instant) {
        self.active_since_tick = true;
        self.next_tick.get_or_insert(now + TICK);
    }

    /// Keeps the reports no more than a tick behind, and asks for checkpoints.
    pub fn poll_tick(&mut self, now: Instant) -> Option<Tick> {
        let tick = self.next_tick.take_if(|tick| *tick <= now).map(|_| {
            if !std::mem::take(&mut self.active_since_tick) {
                return Tick::Idle;
            }
            (self.next_tick, self.is_stale) = (Some(now + TICK), true);
            self.report();
            Tick::Active
        });
        if self.next_checkpoint().is_some_and(|time| time <= now) {
            self.paid_until = Some(self.paid_until.map_or(now, |time| time.max(now)) + CHECKPOINT_PERIOD);
            self.save();
        }
        tick
    }

    fn next_checkpoint(&self) -> Option<Instant> {
        let Instant(paid_until) = self.paid_until.unwrap_or(Instant(Duration::ZERO));
        self.is_stale.then(|| Instant(paid_until.saturating_sub(CHECKPOINT_PERIOD * (CHECKPOINT_BURST - 1))))
    }

    /// The report to send now, if any, and where. `is_final` says that the session has ended.
    pub fn poll_report(&mut self, is_final: bool) -> Option<(ClientId, Contents)> {
        let Link::Up(client) = self.link else { return None };
        let has_ended = self.end_confirmed || self.in_flight.iter().any(|sent| sent.is_final);
        if self.sent == self.asked || has_ended || self.in_flight.len() >= MAX_IN_FLIGHT {
            return None;
        }
        // One checkpoint at a time, so that a slow disk makes them fewer and not a queue.
        let overtakes = self.checkpoint_due && self.in_flight.iter().any(|sent| sent.has_checkpoint);
        if overtakes && is_final {
            return None;
        }
        let due = !overtakes && std::mem::take(&mut self.checkpoint_due);
        // What cannot go to disk still goes to the supervisor's memory at the end, so that it can be read.
        let events: Vec<_> =
            self.events.iter().filter(|event| event.number > self.last_sent_event).cloned().collect();
        let is_of_command = |event: &RaisedEvent| {
            matches!(event.what, EventKind::CommandStarted { .. } | EventKind::CommandFinished { .. })
        };
        let is_wanted = (due || events.iter().any(is_of_command)) && !self.store_down;
        let checkpoint =
            (is_final || is_wanted).then(|| match std::mem::take(&mut self.needs_full) || is_final {
                true => Extent::Full,
                false if due => Extent::Changes,
                false => Extent::Commands,
            });
        (self.sent, self.last_sent_event) = (self.asked, self.last_event);
        let (ticket, last_event) = ((!overtakes).then_some(self.asked), self.last_event);
        self.in_flight.push_back(InFlight {
            ticket,
            last_event,
            has_checkpoint: checkpoint.is_some(),
            is_final,
        });
        Some((client, Contents { events, checkpoint }))
    }

    /// All that no supervisor has confirmed, for the inbox.
    pub fn unconfirmed(&self) -> Contents {
        Contents { events: self.events.iter().cloned().collect(), checkpoint: Some(Extent::Full) }
    }

    pub fn receive(&mut self, client: ClientId, Receipt { stored }: Receipt) {
        let Some(sent) = self.in_flight.pop_front_if(|_| self.link == Link::Up(client)) else { return };
        self.events.retain(|event| event.number > sent.last_event);
        self.confirmed = sent.ticket.unwrap_or(self.confirmed);
        self.relink_pause = Duration::ZERO;
        self.store_down |= !stored;
        self.end_confirmed |= sent.is_final;
        if sent.has_checkpoint && self.checkpoint_due {
            self.report();
        }
    }

    /// Takes a supervisor's new link, and returns the one that it replaces.
    pub fn relink(&mut self, client: ClientId, history_lost: bool) -> Option<ClientId> {
        self.forget_in_flight();
        self.needs_full |= std::mem::take(&mut self.store_down) || history_lost;
        self.save();
        match std::mem::replace(&mut self.link, Link::Up(client)) {
            Link::Up(old) => Some(old),
            _ => None,
        }
    }

    pub fn client_gone(&mut self, client: ClientId, now: Instant) {
        if self.link == Link::Up(client) {
            self.drop_link(now);
        }
    }

    /// Returns the link's connection, if there was one.
    pub fn drop_link(&mut self, now: Instant) -> Option<ClientId> {
        let Link::Up(client) = self.link else { return None };
        tracing::debug!("lost the supervisor's link, with {} reports in flight", self.in_flight.len());
        self.forget_in_flight();
        // A supervisor that links and hangs up must not be sent full checkpoints without pause.
        self.link = Link::Down { retry: now + self.relink_pause, pause: FIRST_RETRY, reachable: true };
        self.relink_pause = (self.relink_pause * 2).clamp(FIRST_RETRY, LONGEST_RETRY);
        Some(client)
    }

    /// A checkpoint that got no receipt may or may not have been stored, so the next one is full.
    fn forget_in_flight(&mut self) {
        if self.in_flight.drain(..).any(|sent| sent.has_checkpoint) {
            (self.checkpoint_due, self.needs_full) = (true, true);
        }
        (self.sent, self.last_sent_event) = (self.confirmed, 0);
    }

    /// Whether to call a supervisor now.
    pub fn poll_call(&mut self, now: Instant) -> bool {
        let Link::Down { pause, .. } = self.link else { return false };
        let is_due = self.retry().is_some_and(|retry| retry <= now);
        if is_due {
            self.link = Link::Calling { pause };
        }
        is_due
    }

    pub fn called(&mut self, reachable: bool, now: Instant) {
        if let Link::Calling { pause } = self.link {
            self.link = Link::Down { retry: now + pause, pause: LONGEST_RETRY.min(pause * 2), reachable };
        }
    }

    fn retry(&self) -> Option<Instant> {
        let Link::Down { retry, .. } = self.link else { return None };
        (self.confirmed < self.asked && !self.end_confirmed).then_some(retry)
    }

    pub fn is_confirmed(&self, ticket: Ticket) -> bool {
        self.confirmed >= ticket || self.end_confirmed
    }

    pub fn is_end_confirmed(&self) -> bool {
        self.end_confirmed
    }

    pub fn is_unreachable(&self) -> bool {
        matches!(self.link, Link::Down { reachable: false, .. })
    }

    pub fn deadline(&self) -> Option<Instant> {
        earliest([self.next_tick, self.next_checkpoint(), self.retry()])
    }
}
