//! Counting the wrong tokens that each address has tried.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;

const MAX_FAILURES: u32 = 10;
pub const FAILURE_MEMORY: Duration = Duration::from_secs(60);
const MAX_REMEMBERED: usize = 4096;

/// How many wrong tokens each address has tried, and when the last.
#[derive(Default)]
pub struct Failures(Mutex<HashMap<IpAddr, (u32, Instant)>>);

impl Failures {
    pub fn are_many(&self, ip: IpAddr) -> bool {
        let mut all = self.0.lock().expect("nothing panics with the lock");
        all.retain(|_, (_, last)| last.elapsed() < FAILURE_MEMORY);
        all.len() >= MAX_REMEMBERED || all.get(&ip).is_some_and(|(count, _)| *count >= MAX_FAILURES)
    }

    pub fn add(&self, ip: IpAddr) {
        let mut all = self.0.lock().expect("nothing panics with the lock");
        if all.len() < MAX_REMEMBERED {
            let before = all.get(&ip).map_or(0, |(count, _)| *count);
            all.insert(ip, (before.saturating_add(1), Instant::now()));
        }
    }
}
