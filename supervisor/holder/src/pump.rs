//! Moving bytes between the pty and the session.

use std::future::pending;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use crate::pty::{Pty, Room};
use crate::session::Holder;

const CHUNK: usize = 16 << 10;
/// The time between looks at the other tasks, so that Ctrl-C gets in during a flood, however costly its bytes.
const TURN: Duration = Duration::from_millis(1);

/// Carries output until the pty closes.
pub async fn output(holder: &Holder, pty: &Pty) {
    let mut buffer = vec![0; CHUNK];
    loop {
        let mut busy = Duration::ZERO;
        while busy < TURN {
            wait_for_viewers(holder).await;
            let Ok(length @ 1..) = pty.read(&mut buffer).await else { return };
            let start = Instant::now();
            holder.session().output(&buffer[..length]);
            busy += start.elapsed();
        }
        tokio::task::yield_now().await;
    }
}

async fn wait_for_viewers(holder: &Holder) {
    loop {
        let mut answers = Vec::new();
        let wait = holder.session().viewers.shed(Instant::now(), &mut answers);
        holder.session().answer(&answers);
        let Some(deadline) = wait else { return };
        _ = timeout_at(deadline, holder.wake.changed.notified()).await;
    }
}

/// Takes what an ended program left in the pty. Bounded, since a process that it left behind may go on printing.
pub fn drain(holder: &Holder, pty: &Pty) {
    let mut buffer = vec![0; CHUNK];
    for _ in 0..256 {
        let Ok(length @ 1..) = pty.try_read(&mut buffer) else { return };
        holder.session().output(&buffer[..length]);
    }
}

/// Carries the input that the pty had no room for.
pub async fn input(holder: &Holder, pty: &Pty) -> ! {
    loop {
        while holder.session().flush_input() {
            if Room::default().wait(pty).await.is_err() {
                pending::<()>().await;
            }
        }
        holder.wake.input.notified().await;
    }
}
