//! Back-pressure for one client: what it has yet to be sent, and how long the program may wait for it.
//!
//! A client that keeps reading slows the program down, as a terminal would, and gets every byte. One that has
//! taken nothing for [`PATIENCE`] is skipped, and repainted when it reads again.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use tokio::time::Instant;

pub const PATIENCE: Duration = Duration::from_secs(1);
/// Small, so that Ctrl-C in a flood shows at once.
const HIGH_WATER: usize = 32 << 10;

#[derive(Debug)]
pub struct Outbox {
    queue: VecDeque<u8>,
    /// How much of the queue is a repaint, which does not count against the client.
    repaint: usize,
    sent: u64,
    progress: Instant,
    skipped: bool,
    /// Our own answers to the queries in the queue, by where each ends, in case they are never delivered.
    answers: VecDeque<(u64, Vec<u8>)>,
}

impl Outbox {
    pub fn new(repaint: Vec<u8>, now: Instant) -> Self {
        let answers = VecDeque::new();
        Self {
            repaint: repaint.len(),
            queue: repaint.into(),
            sent: 0,
            progress: now,
            skipped: false,
            answers,
        }
    }

    pub fn is_skipped(&self) -> bool {
        self.skipped
    }

    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    /// Sends `bytes` through `write`, which says how many it took, and queues the rest.
    pub fn send(
        &mut self,
        bytes: &[u8],
        now: Instant,
        write: impl FnOnce(&[u8]) -> io::Result<usize>,
    ) -> io::Result<()> {
        if self.skipped || bytes.is_empty() {
            return Ok(());
        }
        let mut taken = 0;
        if self.queue.is_empty() {
            taken = write(bytes)?;
            self.sent += taken as u64;
            self.progress = now;
        }
        self.queue.extend(&bytes[taken..]);
        Ok(())
    }

    /// Sends as much of the queue as `write` takes.
    pub fn flush(
        &mut self,
        now: Instant,
        mut write: impl FnMut(&[u8]) -> io::Result<usize>,
    ) -> io::Result<()> {
        while !self.queue.is_empty() {
            let taken = write(self.queue.as_slices().0)?;
            if taken == 0 {
                return Ok(());
            }
            self.queue.drain(..taken);
            self.repaint = self.repaint.saturating_sub(taken);
            self.sent += taken as u64;
            self.progress = now;
            while self.answers.pop_front_if(|(end, _)| *end <= self.sent).is_some() {}
        }
        self.queue.shrink_to(2 * HIGH_WATER);
        Ok(())
    }

    /// Notes a query that ended `back` bytes before the end of what was last given to `send`.
    pub fn expect_answer(&mut self, back: usize, ours: Vec<u8>) {
        if let Some(ahead) = self.queue.len().checked_sub(back).filter(|&ahead| ahead > 0) {
            self.answers.push_back((self.sent + ahead as u64, ours));
        }
    }

    /// When the client counts as stalled, unless it takes something first.
    pub fn deadline(&self) -> Option<Instant> {
        (!self.queue.is_empty()).then(|| self.progress + PATIENCE)
    }

    /// Whether the program should wait: the client is far behind, or has yet to be asked a query.
    pub fn is_behind(&self) -> bool {
        self.queue.len() - self.repaint > HIGH_WATER || !self.answers.is_empty()
    }

    /// What is still queued, for a client that is leaving.
    pub fn into_rest(self) -> Vec<u8> {
        self.queue.into()
    }

    /// Gives up on what is queued. Returns our answers to the queries in it.
    pub fn skip(&mut self) -> Vec<u8> {
        (self.queue, self.repaint, self.skipped) = (VecDeque::new(), 0, true);
        self.answers.drain(..).flat_map(|(_, answer)| answer).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_reader_gets_every_byte_in_order_and_is_never_late() {
        let mut now = Instant::now();
        let mut outbox = Outbox::new(b"paint".to_vec(), now);
        outbox.send(b" and live", now, |_| unreachable!("the repaint goes first")).unwrap();
        let mut received = Vec::<u8>::new();
        while let Some(deadline) = outbox.deadline() {
            now += PATIENCE / 2;
            assert!(now < deadline);
            let mut room = 1;
            let write = |bytes: &[u8]| {
                received.extend(&bytes[..room]);
                Ok(std::mem::take(&mut room))
            };
            outbox.flush(now, write).unwrap();
        }
        assert_eq!(received, b"paint and live");
    }

    #[test]
    fn a_long_repaint_does_not_hold_up_the_program() {
        let now = Instant::now();
        let mut outbox = Outbox::new(vec![0; 10 * HIGH_WATER], now);
        assert!(!outbox.is_behind());
        outbox.send(&vec![0; HIGH_WATER + 1], now, |_| Ok(0)).unwrap();
        assert!(outbox.is_behind());
    }

    #[test]
    fn only_queries_that_never_left_are_answered_for_a_stalled_client() {
        let now = Instant::now();
        let mut outbox = Outbox::new(Vec::new(), now);
        outbox.send(b"\x1b[c\x1b[5n", now, |_| Ok(4)).unwrap();
        outbox.expect_answer(4, b"first".to_vec());
        outbox.expect_answer(0, b"second".to_vec());
        assert_eq!(outbox.skip(), b"second");
    }
}
