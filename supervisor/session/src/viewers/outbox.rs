//! What one terminal has yet to be sent, and when it has fallen too far behind to be sent all of it.

use std::collections::VecDeque;
use std::time::Duration;

use persist_screen::{Terminal, Viewport};
use serde::{Deserialize, Serialize};

use crate::time::Instant;

/// The backlog at which the program waits for the terminal that is typed at. It is small so that Ctrl-C shows at once.
const HIGH_WATER: u64 = 32 << 10;
/// A terminal's speed is measured over this time.
const WINDOW: Duration = Duration::from_secs(1);
/// A terminal that the program does not wait for skips ahead when it would need longer than this to catch up.
const MAX_LAG: Duration = Duration::from_secs(5);
/// The least distance between two places at which the stream can be cut.
const CUT_SPACING: u64 = 16 << 10;
/// How much of the text that it missed a terminal gets when it skips ahead.
const MISSED_TEXT: std::ops::RangeInclusive<u64> = (4 << 10)..=(64 << 10);

/// Positions count the bytes of the terminal's stream.
#[derive(Serialize, Deserialize)]
pub struct Outbox {
    queue: VecDeque<u8>,
    sent: u64,
    /// Where the last repaint ends. A repaint does not count as backlog.
    painted: u64,
    /// The places in the queue at which we know what the terminal will show.
    cuts: VecDeque<(u64, Viewport)>,
    /// What the terminal shows at the end of the queue, while it gets no live output.
    skipping: Option<Viewport>,
    /// When the current measurement began, and the position then.
    window: (Instant, u64),
    /// The bytes a second in the last measurement.
    speed: u64,
}

impl Outbox {
    pub fn new(now: Instant) -> Self {
        let (queue, cuts) = (VecDeque::new(), VecDeque::new());
        Self { queue, sent: 0, painted: 0, cuts, skipping: None, window: (now, 0), speed: 0 }
    }

    pub fn end(&self) -> u64 {
        self.sent + self.queue.len() as u64
    }

    fn backlog(&self) -> u64 {
        self.end() - self.sent.max(self.painted)
    }

    pub fn is_full(&self) -> bool {
        self.is_live() && self.backlog() > HIGH_WATER
    }

    pub fn is_live(&self) -> bool {
        self.skipping.is_none()
    }

    pub fn next(&self) -> &[u8] {
        self.queue.as_slices().0
    }

    /// Queues output, of which the terminal has already taken `written` bytes.
    pub fn push(&mut self, bytes: &[u8], written: usize, now: Instant) {
        self.advance(written);
        if self.queue.is_empty() {
            self.window = (now, self.sent);
        }
        self.queue.extend(&bytes[written..]);
    }

    /// Replaces whatever is queued. Returns the position at which the stream was cut.
    pub fn repaint(&mut self, bytes: Vec<u8>, now: Instant) -> u64 {
        let sent = self.sent;
        *self = Self {
            painted: sent + bytes.len() as u64,
            queue: bytes.into(),
            sent,
            window: (now, sent),
            ..Self::new(now)
        };
        sent
    }

    fn advance(&mut self, count: usize) {
        self.sent += count as u64;
        while self.cuts.pop_front_if(|(at, _)| *at < self.sent).is_some() {}
    }

    pub fn wrote(&mut self, count: usize) {
        self.queue.drain(..count);
        self.advance(count);
        if self.queue.is_empty() {
            self.queue.shrink_to(2 * HIGH_WATER as usize);
        }
    }

    /// Notes what `terminal` shows, if the queue has grown long since the last time.
    pub fn allow_cut(&mut self, terminal: &mut Terminal) {
        let last = self.cuts.back().map_or(self.sent.max(self.painted), |(at, _)| *at);
        if self.end().saturating_sub(last) >= CUT_SPACING.max(self.backlog() / 8) {
            self.cuts.push_back((self.end(), terminal.viewport()));
        }
    }

    /// Whether to skip ahead now. If the program waits for this terminal, that is only when it takes nothing at all.
    pub fn poll_should_skip(&mut self, sets_pace: bool, max_backlog: u64, now: Instant) -> bool {
        if !self.is_full() {
            return false;
        }
        let (began, from) = self.window;
        if now.since(began) >= WINDOW {
            self.speed = ((self.sent - from) as f64 / now.since(began).as_secs_f64()).ceil() as u64;
            self.window = (now, self.sent);
            if self.speed == 0 || (!sets_pace && self.backlog() > self.speed * MAX_LAG.as_secs()) {
                return true;
            }
        }
        !sets_pace && self.backlog() > max_backlog
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.is_full().then(|| self.window.0 + WINDOW)
    }

    /// Stops the live output at the first place that allows it, and returns that place.
    pub fn skip(&mut self, terminal: &mut Terminal) -> u64 {
        let (at, shown) = self.cuts.pop_front().unwrap_or_else(|| (self.end(), terminal.viewport()));
        self.queue.truncate((at - self.sent) as usize);
        self.queue.shrink_to_fit();
        (self.cuts, self.skipping) = (VecDeque::new(), Some(shown));
        at
    }

    /// The bytes that bring a terminal that was skipping to the present, after the queue.
    pub fn take_catch_up(&mut self, terminal: &mut Terminal) -> Option<Vec<u8>> {
        // One that had stalled may well be fast.
        let (least, most) = MISSED_TEXT.into_inner();
        let budget = if self.speed == 0 { most } else { self.speed.clamp(least, most) };
        self.skipping.take().map(|shown| terminal.catch_up(&shown, budget as usize))
    }

    pub fn take_queue(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.queue).into()
    }
}
