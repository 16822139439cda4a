//! When the program last printed or was typed at, and whether it is waiting for input.
//!
//! The kernel does not announce that a program waits. So we look when things go quiet, twice more at growing
//! intervals, and again whenever one of its processes ends.

use std::time::Duration;

use persist_model::holder::Waiting;
use persist_model::{EventKind, Timestamp, WaitReason};
use serde::{Deserialize, Serialize};

use crate::time::Instant;

/// A program that printed more recently than this is at work, whatever else it listens for.
pub const QUIET: Duration = Duration::from_millis(200);
const LOOKS: u32 = 3;
/// An agent may go on loading after it has drawn its prompt. These last about a minute.
const LOOKS_AT_LOADING_AGENT: u32 = 75;
/// Output that goes on for this long is work, and not a clock that ticks in a corner.
const STEADY: Duration = Duration::from_secs(1);
/// What a program prints this soon after a keystroke is its answer to somebody who is plainly there.
const PRESENT: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Look {
    Due {
        at: Instant,
        number: u32,
    },
    Probing {
        number: u32,
    },
    /// Only the end of a process brings another look.
    Watching,
}

#[derive(Serialize, Deserialize)]
pub struct Activity {
    last_output: Instant,
    last_input: Instant,
    /// When a person last typed in this run.
    last_keystroke: Option<Instant>,
    /// When things were last quiet.
    burst_began: Instant,
    look: Look,
    waiting: Option<Waiting>,
    events: Vec<EventKind>,
}

impl Activity {
    pub fn new(now: Instant) -> Self {
        let (last_output, last_input, burst_began, look) = (now, now, now, Look::Watching);
        Self {
            last_output,
            last_input,
            last_keystroke: None,
            burst_began,
            look,
            waiting: None,
            events: Vec::new(),
        }
    }

    pub fn begin_run(&mut self, now: Instant) {
        self.last_keystroke = None;
        self.look_later(now);
    }

    pub fn note_output(&mut self, now: Instant) {
        if now.since(self.last()) >= QUIET {
            self.burst_began = now;
        } else if now.since(self.burst_began) > STEADY {
            self.end_wait(WaitReason::Blocked);
        }
        self.last_output = now;
        self.look_later(now);
    }

    pub fn note_input(&mut self, now: Instant) {
        self.last_input = now;
        self.end_any_wait();
        self.look_later(now);
    }

    pub fn note_keystroke(&mut self, now: Instant) {
        self.last_keystroke = Some(now);
    }

    pub fn note_process_ended(&mut self, now: Instant) {
        if self.look == Look::Watching {
            self.look_later(now);
        }
    }

    fn look_later(&mut self, now: Instant) {
        self.look = Look::Due { at: now + QUIET, number: 1 };
    }

    /// Whether it is time for a probe.
    pub fn poll_look(&mut self, now: Instant) -> bool {
        let Look::Due { at, number } = self.look else { return false };
        if at <= now {
            self.look = Look::Probing { number };
        }
        at <= now
    }

    /// Takes the result of a look. Returns whether it was the last, so that the processes should be watched.
    pub fn looked(&mut self, blocked: bool, is_agent_loading: bool, now: Instant) -> bool {
        let Look::Probing { number } = self.look else { return false };
        let next = Look::Due { at: now + QUIET * 2_u32.pow(number.min(LOOKS - 1)), number: number + 1 };
        let limit = if is_agent_loading { LOOKS_AT_LOADING_AGENT } else { LOOKS };
        self.look = if blocked || number >= limit { Look::Watching } else { next };
        self.look == Look::Watching
    }

    /// Whether the first look since things went quiet has been taken.
    pub fn has_looked(&self) -> bool {
        !matches!(self.look, Look::Due { number: 1, .. } | Look::Probing { number: 1 })
    }

    /// Whether another look is to come, which may find the program waiting.
    pub fn is_unexamined(&self) -> bool {
        self.look != Look::Watching
    }

    pub fn deadline(&self) -> Option<Instant> {
        if let Look::Due { at, .. } = self.look { Some(at) } else { None }
    }

    pub fn last(&self) -> Instant {
        self.last_output.max(self.last_input)
    }

    pub fn last_keystroke(&self) -> Option<Instant> {
        self.last_keystroke
    }

    /// Whether the last output only answered a person's key.
    pub fn is_answering_a_key(&self) -> bool {
        self.last_keystroke.is_some_and(|keystroke| self.last_output < keystroke + PRESENT)
    }

    pub fn waiting(&self) -> Option<&Waiting> {
        self.waiting.as_ref()
    }

    pub fn begin_wait(&mut self, reason: WaitReason, message: Option<String>, since: Timestamp) {
        match &mut self.waiting {
            // A request for attention says more than being blocked does, so it stands.
            Some(waiting) if reason == waiting.reason || reason == WaitReason::Blocked => {
                waiting.message = message.or(waiting.message.take());
            }
            _ => {
                self.waiting = Some(Waiting { reason, message, since });
                self.events.push(EventKind::WaitingForInput { reason });
            }
        }
    }

    pub fn end_wait(&mut self, reason: WaitReason) {
        if self.waiting.as_ref().is_some_and(|waiting| waiting.reason == reason) {
            self.end_any_wait();
        }
    }

    pub fn end_any_wait(&mut self) {
        self.events.extend(self.waiting.take().map(|_| EventKind::Resumed));
    }

    pub fn take_events(&mut self) -> Vec<EventKind> {
        std::mem::take(&mut self.events)
    }
}
