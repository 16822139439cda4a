//! What a request in progress may see and touch.

use persist_model::{Fault, FaultKind, Record};
use persist_screen::Terminal;

use crate::console::Console;
use crate::logger::Logger;
use crate::time::{Instant, Now, earliest};

pub struct Context<'a> {
    pub now: Now,
    pub record: &'a Record,
    pub terminal: &'a mut Terminal,
    pub console: &'a mut Console,
    pub logger: &'a Logger,
    /// Changes with each piece of output.
    pub generation: u64,
    pub reported_exits: u64,
    pub is_stopping: bool,
    /// The session has ended, and the supervisor knows.
    pub is_over: bool,
    /// The first moment at which a request wants to be polled again, should nothing else happen.
    pub deadline: Option<Instant>,
}

impl Context<'_> {
    /// If the moment has not come, the request is polled again when it does.
    pub fn has_reached(&mut self, moment: Instant) -> bool {
        if moment > self.now.instant {
            self.deadline = earliest([self.deadline, Some(moment)]);
        }
        moment <= self.now.instant
    }

    pub fn not_running(&self, kind: FaultKind) -> Fault {
        kind.because(self.record.why_not_running())
    }
}
