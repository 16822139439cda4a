//! How much output may be on its way. All of that is shown before the effect of a Ctrl-C is, so it is kept to what
//! the link and the terminal take in a round trip and a little more.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// The wait in queues at which the window is halved.
const MAX_QUEUEING: Duration = Duration::from_millis(100);
const LEAST: usize = 2 << 10;
const FIRST: usize = 8 << 10;
const MOST: usize = 1 << 20;

struct Piece {
    /// Its end in the output.
    end: u64,
    cost: usize,
    sent: Instant,
    /// It was sent with the window at least half used, so its fate says something about the window.
    is_test: bool,
}

pub struct Pace {
    window: usize,
    pieces: VecDeque<Piece>,
    in_flight: usize,
    round_trip: Duration,
    halved: Option<Instant>,
}

impl Pace {
    pub fn new() -> Self {
        Self { window: FIRST, pieces: VecDeque::new(), in_flight: 0, round_trip: Duration::MAX, halved: None }
    }

    pub fn has_room(&self) -> bool {
        self.in_flight < self.window
    }

    pub fn note_sent(&mut self, end: u64, plain: usize, compressed: usize, now: Instant) {
        // Text that compresses to nothing still takes the terminal's time.
        let cost = compressed + plain / 32;
        self.in_flight += cost;
        self.pieces.push_back(Piece { end, cost, sent: now, is_test: 2 * self.in_flight >= self.window });
    }

    pub fn note_shown(&mut self, position: u64, now: Instant) {
        while let Some(piece) = self.pieces.pop_front_if(|piece| piece.end <= position) {
            let delay = now - piece.sent;
            (self.in_flight, self.round_trip) = (self.in_flight - piece.cost, self.round_trip.min(delay));
            if delay <= self.round_trip + MAX_QUEUEING {
                self.window = MOST.min(self.window + if piece.is_test { piece.cost } else { 0 });
            } else if self.halved.is_none_or(|halved| piece.sent >= halved) {
                (self.window, self.halved) = (LEAST.max(self.window / 2), Some(now));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Floods a link for a minute. Returns the share of its speed that was used, and the longest delay after the start.
    fn flood(bytes_a_second: u32, round_trip: Duration) -> (f64, Duration) {
        let (start, length) = (Instant::now(), Duration::from_secs(60));
        let (mut pace, mut now, mut free_at, mut sent) = (Pace::new(), start, start, 0);
        let (mut receipts, mut longest) = (VecDeque::new(), Duration::ZERO);
        while now < start + length {
            while pace.has_room() {
                sent += 1000;
                pace.note_sent(sent, 0, 1000, now);
                free_at = free_at.max(now) + Duration::from_secs(1000) / bytes_a_second;
                receipts.push_back((free_at + round_trip, sent));
                longest = if now > start + length / 10 { longest.max(free_at - now) } else { longest };
            }
            let position;
            (now, position) = receipts.pop_front().unwrap();
            pace.note_shown(position, now);
        }
        (sent as f64 / f64::from(bytes_a_second) / length.as_secs_f64(), longest)
    }

    #[test]
    fn a_thin_or_a_fat_link_is_filled_and_its_queue_stays_short() {
        for (speed, round_trip) in [(8_000, 100), (32_000, 300), (1_000_000, 20), (2_000_000, 100)] {
            let (used, longest) = flood(speed, Duration::from_millis(round_trip));
            assert!(used > 0.8 && longest < Duration::from_millis(800), "{speed}: {used} {longest:?}");
        }
    }
}
