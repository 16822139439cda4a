//! A 120x40 pty that is read as fast as possible, with no emulator behind it.

use std::os::fd::OwnedFd;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

pub struct Line {
    master: OwnedFd,
    child: Child,
    /// All that has arrived, and how much of it earlier waits have passed.
    pub received: Vec<u8>,
    passed: usize,
}

impl Line {
    pub fn open(command: Command) -> Self {
        let (master, child) = persist_testkit::pty::spawn(command, 120, 40).unwrap();
        Self { master, child, received: Vec::new(), passed: 0 }
    }

    /// Touches the memory for `bytes` now, so that page faults are not measured.
    pub fn make_room(&mut self, bytes: usize) {
        let length = self.received.len();
        self.received.resize(length + bytes, 1);
        self.received.truncate(length);
    }

    pub fn send(&self, keys: &[u8]) {
        assert_eq!(rustix::io::write(&self.master, keys), Ok(keys.len()));
    }

    /// Reads until `mark` has arrived.
    pub fn wait(&mut self, mark: &str) {
        let finder = memchr::memmem::Finder::new(mark);
        loop {
            if let Some(at) = finder.find(&self.received[self.passed..]) {
                self.passed += at + mark.len();
                return;
            }
            self.passed = self.passed.max(self.received.len().saturating_sub(mark.len()));
            if !self.read(60) {
                let tail = &self.received[self.received.len().saturating_sub(400)..];
                panic!("no {mark:?} after {}", tail.escape_ascii());
            }
        }
    }

    /// Passes over all that comes until `seconds` of silence.
    pub fn settle(&mut self, seconds: i64) {
        while self.read(seconds) {}
        self.passed = self.received.len();
    }

    /// Passes over all that comes in that time.
    pub fn drain_for(&mut self, length: Duration) {
        let start = Instant::now();
        while start.elapsed() < length {
            self.read(1);
        }
        self.passed = self.received.len();
    }

    fn read(&mut self, seconds: i64) -> bool {
        self.received.reserve(64 << 10);
        loop {
            match rustix::io::read(&self.master, rustix::buffer::spare_capacity(&mut self.received)) {
                Err(Errno::AGAIN) => {
                    let limit = Timespec { tv_sec: seconds, tv_nsec: 0 };
                    if poll(&mut [PollFd::new(&self.master, PollFlags::IN)], Some(&limit)) == Ok(0) {
                        return false;
                    }
                }
                read => return read.is_ok_and(|length| length > 0),
            }
        }
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
