//! The bytes of one direction that the other end may still need.

use std::collections::VecDeque;

/// Positions count from the start of the link.
#[derive(Default)]
pub struct Backlog {
    start: u64,
    bytes: VecDeque<u8>,
    /// How far the present connection has been given them.
    sent: u64,
}

impl Backlog {
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn sent(&self) -> u64 {
        self.sent
    }

    pub fn has_unsent(&self) -> bool {
        self.sent < self.start + self.bytes.len() as u64
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
    }

    /// The next bytes to send, and at most `limit` of them.
    pub fn take(&mut self, limit: usize) -> Option<Vec<u8>> {
        let from = (self.sent - self.start) as usize;
        let bytes: Vec<u8> = self.bytes.range(from..self.bytes.len().min(from + limit)).copied().collect();
        self.sent += bytes.len() as u64;
        (!bytes.is_empty()).then_some(bytes)
    }

    pub fn acknowledge(&mut self, position: u64) {
        let position = position.clamp(self.start, self.sent);
        self.bytes.drain(..(position - self.start) as usize);
        self.start = position;
    }

    /// For a new connection, whose other end has all up to `position`.
    pub fn resume_at(&mut self, position: u64) {
        self.acknowledge(position);
        self.sent = self.start;
    }

    /// For a new link, to which what is left here is its first bytes.
    pub fn renumber(&mut self) {
        (self.start, self.sent) = (0, 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wherever_a_connection_is_cut_each_byte_arrives_once() {
        let text = b"the quick brown fox";
        for arrived in 0..=12 {
            for acknowledged in 0..=arrived {
                let mut backlog = Backlog::default();
                backlog.push(text);
                let mut got = backlog.take(12).unwrap()[..arrived].to_vec();
                backlog.acknowledge(acknowledged as u64);
                backlog.resume_at(arrived as u64);
                got.extend(std::iter::from_fn(|| backlog.take(5)).flatten());
                assert_eq!(got, text);
            }
        }
    }
}
