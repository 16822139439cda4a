//! Resuming a program that suspends itself with no shell above it to type `fg` at.
//!
//! One that uses SIGSTOP really stops. But the kernel discards SIGTSTP for such a program, so one that sends that and
//! waits for SIGCONT is stranded without ever having stopped. Only the key itself tells us of that.

use std::time::Duration;

use persist_session::Instant;
use persist_system::blocked;
use persist_system::process::Process;
use rustix::process::{Pid, Signal};

use crate::program::Program;

/// Ctrl-Z as a byte, in kitty's protocol with and without an event type, and with modifyOtherKeys.
const KEYS: [&[u8]; 4] = [b"\x1a", b"\x1b[122;5u", b"\x1b[122;5:1u", b"\x1b[27;5;122~"];
/// A program needs time to put the terminal right before it waits.
const LOOKS: [Duration; 3] = [Duration::from_millis(150), Duration::from_secs(1), Duration::from_secs(3)];

/// Who stopped the program, or another process of its group.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StoppedBy {
    Itself,
    /// As a rule, a user who is pausing a job with `kill -STOP`.
    Another,
}

/// `None` if none of the group has stopped.
pub fn find_stop(processes: &[Process], group: u32) -> Option<StoppedBy> {
    let mut stopped = processes.iter().filter(|process| process.stopped && process.group == group).peekable();
    stopped.peek()?;
    let is_own_doing = stopped.any(|process| blocked::in_kill(process.pid).unwrap_or(true));
    Some(if is_own_doing { StoppedBy::Itself } else { StoppedBy::Another })
}

#[derive(Default)]
pub struct Suspension {
    /// When Ctrl-Z was typed, and how often we have looked since.
    typed: Option<(Instant, usize)>,
    has_input: bool,
}

impl Suspension {
    pub fn note_input(&mut self, bytes: &[u8], program: &Program, now: Instant) {
        self.has_input = true;
        if KEYS.iter().any(|key| memchr::memmem::find(bytes, key).is_some()) && is_in_front(program) {
            self.typed = Some((now, 0));
        }
    }

    /// Whether the program is to be resumed, after a look at it. A pause lasts until somebody types.
    pub fn note_look(&mut self, stop: Option<StoppedBy>) -> bool {
        let has_input = std::mem::take(&mut self.has_input);
        stop.is_some_and(|by| by == StoppedBy::Itself || has_input)
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.typed.and_then(|(typed, looks)| Some(typed + *LOOKS.get(looks)?))
    }

    /// Whether `program` is to be resumed now.
    pub fn poll(&mut self, program: Option<&Program>, now: Instant) -> bool {
        let is_due = self.deadline().is_some_and(|deadline| deadline <= now);
        let Some((_, looks)) = self.typed.as_mut().filter(|_| is_due) else { return false };
        *looks += 1;
        // One that reads single keys again has gone on already.
        program
            .is_some_and(|program| is_in_front(program) && (*looks == 1 || program.pty().is_line_buffered()))
    }
}

/// A shell's job has a group of its own, and is that shell's to resume.
fn is_in_front(program: &Program) -> bool {
    program.pty().foreground() == Some(program.pid())
}

pub fn resume(program: &Program) {
    let resumed = Pid::from_raw(program.pid() as i32)
        .map(|group| rustix::process::kill_process_group(group, Signal::CONT));
    if let Some(Err(error)) = resumed {
        tracing::debug!("cannot resume the program: {error}");
    }
}
