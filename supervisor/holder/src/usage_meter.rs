//! When to measure the session's memory and CPU for its unit's status line.
//!
//! A job is measured for as long as it uses the CPU. An idle one wakes nobody: input and output bring probes, and the
//! kernel tells us when one of its processes ends or begins to work.

use std::os::fd::AsFd;
use std::time::Duration;

use nix::sys::signal::{SigEvent, SigevNotify};
use nix::sys::timer::{Expiration, Timer, TimerSetTimeFlags};
use nix::time::ClockId;
use nix::unistd::Pid;
use persist_model::holder::Usage;
use persist_session::Instant;

use crate::fd::Fd;
use crate::poll::{PollSet, Source};
use crate::{program, signals};

/// From a sign of work to the measurement.
const DELAY: Duration = Duration::from_secs(1);
const PERIOD: Duration = Duration::from_secs(2);
/// A session that has used less CPU time than this since the last measurement is idle.
const WORK: Duration = Duration::from_millis(50);
const MAX_WATCHED: usize = 64;

pub struct Reading {
    pub usage: Usage,
    pub pids: Vec<u32>,
}

#[derive(Default)]
pub struct UsageMeter {
    /// The CPU time at the last measurement.
    cpu: Duration,
    due: Option<Instant>,
    /// While the session is idle, a timer on the CPU clock of each process, and its pidfd.
    watches: Vec<(Timer, Fd)>,
}

impl UsageMeter {
    /// Something has happened that may be the start of work.
    pub fn wake(&mut self, now: Instant) {
        self.watches.clear();
        self.due = self.due.or(Some(now + DELAY));
    }

    pub fn register<'a>(&'a self, set: &mut PollSet<'a>) {
        self.watches.iter().for_each(|(_, pidfd)| set.read(Source::Metered, Some(pidfd.as_fd())));
        set.until(self.due);
    }

    /// Whether it is time to take a [`Reading`].
    pub fn poll(&mut self, now: Instant) -> bool {
        self.due.take_if(|due| *due <= now).is_some()
    }

    /// Returns the words for the status line.
    pub fn note(&mut self, Reading { usage, pids }: Reading, now: Instant) -> String {
        if usage.cpu.saturating_sub(std::mem::replace(&mut self.cpu, usage.cpu)) >= WORK {
            self.due = self.due.or(Some(now + PERIOD));
        } else if self.due.is_none() {
            // The newest processes are the likeliest to be the job.
            self.watches = pids.into_iter().rev().take(MAX_WATCHED).filter_map(watch).collect();
        }
        let megabytes = usage.memory_bytes as f64 / f64::from(1 << 20);
        let memory = if megabytes < 1024.0 {
            format!("{megabytes:.1}M")
        } else {
            format!("{:.1}G", megabytes / 1024.0)
        };
        format!("memory {memory}, CPU {:.1}s", usage.cpu.as_secs_f64())
    }
}

fn watch(pid: u32) -> Option<(Timer, Fd)> {
    let clock = ClockId::pid_cpu_clock_id(Pid::from_raw(pid as i32)).ok()?;
    let signal = SigevNotify::SigevSignal { signal: signals::CPU_USED, si_value: 0 };
    let mut timer = Timer::new(clock, SigEvent::new(signal)).ok()?;
    timer.set(Expiration::OneShot(WORK.into()), TimerSetTimeFlags::empty()).ok()?;
    Some((timer, program::watch(pid).ok()?))
}
