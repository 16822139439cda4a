//! When to ask the kernel about the program, and whether its last answer still holds.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Probe;
use crate::time::Instant;

/// A process changes state without telling us, so a caller that waits for that polls at growing intervals.
const FIRST_PAUSE: Duration = Duration::from_millis(1);
/// Polling ends here, so that a long wait wakes nobody. Output, input or a process's end starts it again.
const LONGEST_PAUSE: Duration = Duration::from_secs(20);

/// Probes are numbered as they begin.
#[derive(Debug, Clone, Copy, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct ProbeNumber(u64);

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Begun {
    number: ProbeNumber,
    at: Instant,
    /// There has been no input or output since.
    current: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Probes {
    begun: ProbeNumber,
    in_flight: Option<Begun>,
    latest: Option<(Begun, Probe)>,
    due: Option<Instant>,
    usage_due: bool,
    /// How many probes in a row have followed no input or output.
    repeats: u32,
}

impl Probes {
    /// The number of the first probe that begins after this moment.
    pub fn upcoming(&self) -> ProbeNumber {
        ProbeNumber(self.begun.0 + 1)
    }

    pub fn request(&mut self, at: Instant) -> ProbeNumber {
        self.due = Some(self.due.map_or(at, |due| due.min(at)));
        self.upcoming()
    }

    pub fn request_usage(&mut self, usage: bool) {
        self.usage_due |= usage;
    }

    pub fn invalidate(&mut self) {
        self.repeats = 0;
        for begun in self.in_flight.iter_mut().chain(self.latest.as_mut().map(|(begun, _)| begun)) {
            begun.current = false;
        }
    }

    /// The run has ended, so nothing is known and nothing is to be asked.
    pub fn reset(&mut self) {
        self.invalidate();
        (self.latest, self.due) = (None, None);
    }

    pub fn latest(&self) -> Option<&Probe> {
        self.latest.as_ref().map(|(_, probe)| probe)
    }

    pub fn has_finished(&self, number: ProbeNumber) -> bool {
        self.latest.as_ref().is_some_and(|(begun, _)| begun.number >= number)
    }

    /// The latest probe, if it is number `since` or later and still holds.
    pub fn current(&self, since: ProbeNumber) -> Option<&Probe> {
        self.latest
            .as_ref()
            .filter(|(begun, _)| begun.current && begun.number >= since)
            .map(|(_, probe)| probe)
    }

    /// For a caller that has been waiting since probe `since`, and wants another.
    pub fn poll_again(&mut self, since: ProbeNumber, now: Instant) {
        if self.in_flight.is_some() {
            return;
        }
        let last = self.latest.as_ref().map(|(begun, _)| *begun).filter(|begun| begun.number >= since);
        if last.is_none() {
            self.repeats = 0;
        }
        let pause = FIRST_PAUSE * 2_u32.pow(self.repeats.min(20));
        if pause <= LONGEST_PAUSE {
            self.request(last.map_or(now, |begun| begun.at + pause));
        }
    }

    /// Begins a probe if one is due, and returns whether it should measure usage.
    pub fn poll_begin(&mut self, now: Instant) -> Option<bool> {
        self.due.take_if(|due| *due <= now && self.in_flight.is_none())?;
        self.begun = self.upcoming();
        self.in_flight = Some(Begun { number: self.begun, at: now, current: true });
        Some(std::mem::take(&mut self.usage_due))
    }

    /// Returns whether the probe still holds.
    pub fn finish(&mut self, probe: Probe) -> bool {
        let Some(begun) = self.in_flight.take() else { return false };
        self.repeats += u32::from(begun.current);
        self.latest = Some((begun, probe));
        begun.current
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.due.filter(|_| self.in_flight.is_none())
    }
}
