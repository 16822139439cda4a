//! Notices when sled spins or hangs, as it does on some damaged files. A thread cannot be stopped, so the supervisor
//! then has to re-execute itself.

use std::fs;
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::sleep;

const INTERVAL: Duration = Duration::from_millis(250);
/// The processor time that one call may take, in hundredths of a second. A slow disk or a busy machine uses none of it.
const SPIN: u64 = 300;
/// A write gets one more hundredth of a second each time that it has this many bytes.
const BYTES_PER_TICK: u64 = 10_000;
/// An open hangs if no thread has woken for this many intervals. Waiting for the disk does not count as sleep.
const HANG: u32 = 32;

#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    Open,
    Read,
    Write { bytes: u64 },
}

#[derive(Clone, Copy, PartialEq)]
struct Call {
    number: u64,
    work: Work,
}

/// How many calls there have been, and the one that is under way. A process has one store, with one thread.
static CALLS: Mutex<(u64, Option<Call>)> = Mutex::new((0, None));
static BEGUN: Notify = Notify::const_new();

/// Makes a call into sled, which must not panic.
pub fn watched<T>(work: Work, call: impl FnOnce() -> T) -> T {
    if let Ok(mut calls) = CALLS.lock() {
        let number = calls.0 + 1;
        *calls = (number, Some(Call { number, work }));
    }
    BEGUN.notify_one();
    let outcome = call();
    if let Ok(mut calls) = CALLS.lock() {
        calls.1 = None;
    }
    outcome
}

fn current() -> Option<Call> {
    CALLS.lock().ok()?.1
}

/// Resolves when a call is not going to return. It sets no timer while the store is idle.
pub async fn stalled() {
    loop {
        BEGUN.notified().await;
        sleep(INTERVAL).await;
        if let Some(call) = current()
            && is_stalled(call).await
        {
            return;
        }
    }
}

async fn is_stalled(call: Call) -> bool {
    let allowed = SPIN + if let Work::Write { bytes } = call.work { bytes / BYTES_PER_TICK } else { 0 };
    let first = Activity::now();
    let (mut last, mut asleep) = (first, 0);
    loop {
        sleep(INTERVAL).await;
        let now = Activity::now();
        if current() != Some(call) {
            return false;
        }
        asleep = if call.work == Work::Open && !now.is_awake && now == last { asleep + 1 } else { 0 };
        if now.ticks.saturating_sub(first.ticks) > allowed || asleep >= HANG {
            return true;
        }
        last = now;
    }
}

/// What the store's thread and sled's own have done, which are all the threads but the main one and the helper.
#[derive(Clone, Copy, Default, PartialEq)]
struct Activity {
    is_awake: bool,
    ticks: u64,
    sleeps: u64,
}

impl Activity {
    fn now() -> Self {
        let main = std::process::id().to_string();
        let threads = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
        let each = threads
            .filter(|thread| thread.file_name() != *main)
            .filter_map(|thread| Self::of(&thread.path()));
        let sum = each.reduce(|a, b| Self {
            is_awake: a.is_awake || b.is_awake,
            ticks: a.ticks + b.ticks,
            sleeps: a.sleeps + b.sleeps,
        });
        // Without /proc nothing is known, and nothing counts as a stall.
        sum.unwrap_or(Self { is_awake: true, ..Self::default() })
    }

    fn of(thread: &Path) -> Option<Self> {
        let stat = fs::read_to_string(thread.join("stat")).ok()?;
        let (_, fields) =
            stat.rsplit_once(") ").filter(|(name, _)| !name.ends_with(super::worker::HELPER))?;
        let fields: Vec<&str> = fields.split(' ').collect();
        let ticks = |index: usize| fields.get(index)?.parse::<u64>().ok();
        let status = fs::read_to_string(thread.join("status")).ok()?;
        let sleeps = status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"))?;
        Some(Self {
            is_awake: fields[0] != "S",
            ticks: ticks(11)? + ticks(12)?,
            sleeps: sleeps.trim().parse().ok()?,
        })
    }
}
