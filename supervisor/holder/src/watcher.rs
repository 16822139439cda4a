//! Noticing that the program is waiting for input.
//!
//! The kernel sends no word of that, so the holder looks when things go quiet, a few more times at growing
//! intervals, and again whenever a foreground process ends. After that it sleeps.

use std::future::{pending, poll_fn};
use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

use persist_protocol::WaitReason;
use persist_system::process;
use tokio::time::{sleep, sleep_until};

use crate::commands::{CTRL_C, Phase};
use crate::session::{Holder, Session};

/// A program that printed more recently than this is at work, whatever else it listens for.
pub const QUIET: Duration = Duration::from_millis(200);
const LOOKS: u32 = 3;
/// What a program prints this soon after a keystroke is its answer to somebody who is plainly there.
const PRESENT: Duration = Duration::from_secs(1);

pub async fn run(holder: Rc<Holder>) {
    loop {
        wait_for_quiet(&holder).await;
        tokio::select! {
            () = look_while_quiet(&holder) => {}
            () = holder.wake.watcher.notified() => {}
        }
    }
}

async fn wait_for_quiet(holder: &Holder) {
    let start = holder.session().last_activity();
    loop {
        let last = holder.session().last_activity();
        if last.elapsed() >= QUIET {
            return;
        }
        // A clock ticking in a corner does not end a wait, but steady output does.
        if last - start > PRESENT && holder.session().is_waiting(WaitReason::Blocked) {
            holder.session().set_waiting(None);
        }
        sleep_until(last + QUIET).await;
    }
}

/// Returns when it is worth starting over.
async fn look_while_quiet(holder: &Holder) {
    for look in 1..=LOOKS {
        if holder.session().look_for_waiting() {
            pending::<()>().await;
        }
        if look < LOOKS {
            sleep(QUIET * 2_u32.pow(look)).await;
        }
    }
    let foreground =
        holder.session().program.as_ref().map(|program| program.foreground()).unwrap_or_default();
    let handles: Vec<_> =
        foreground.iter().take(64).filter_map(|found| process::watch(found.pid).ok()).collect();
    let any_ended =
        |cx: &mut std::task::Context<'_>| handles.iter().any(|handle| handle.poll_read_ready(cx).is_ready());
    poll_fn(|cx| if any_ended(cx) { Poll::Ready(()) } else { Poll::Pending }).await;
}

impl Session {
    /// Looks whether the program is blocked on the terminal, and acts on what it finds.
    pub fn look_for_waiting(&mut self) -> bool {
        if self.last_activity().elapsed() < QUIET || self.has_queued_input() {
            return false;
        }
        let blocked = self.program.as_ref().is_some_and(|program| program.is_blocked());
        let present = self.viewers.has_writer()
            && self.last_keystroke.is_some_and(|keystroke| self.last_output < keystroke + PRESENT);
        match self.commands.phase {
            _ if !blocked && self.is_waiting(WaitReason::Blocked) => self.set_waiting(None),
            _ if !blocked => {}
            Phase::Submitted if self.commands.active().is_some() => {
                self.finish_command(Err(
                    "the line is incomplete or not valid for this shell, so it was cancelled",
                ));
                self.commands.phase = Phase::Prompt;
                self.input(&[CTRL_C], &[CTRL_C]);
                return false;
            }
            // An idle shell wants nothing.
            Phase::Prompt | Phase::Continuation | Phase::Submitted => {}
            _ if present => {}
            _ => self.set_waiting(Some((WaitReason::Blocked, None))),
        }
        blocked
    }
}
