//! Lines that wait to be written. Whoever logs never waits for the disk or the journal, either of which can hang.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use nix::sys::signal::{SigSet, SigmaskHow};
use tracing::Level;

use super::sink::Line;

const MAX_LINES: usize = 1024;

pub struct Queue {
    state: Mutex<State>,
    idle: Condvar,
    write: Box<dyn Fn(&Line) + Send + Sync>,
}

#[derive(Default)]
struct State {
    lines: VecDeque<Line>,
    /// How many lines found no room since the last one in `lines`.
    dropped: u64,
    /// The thread exists only while there is something to write, so an idle holder has none.
    has_writer: bool,
}

impl State {
    fn mark_dropped(&mut self) {
        if self.dropped > 0 {
            let text =
                format!("the log was too slow, and lacks {} lines here", std::mem::take(&mut self.dropped));
            self.lines.push_back(Line::new(Level::WARN, text));
        }
    }
}

impl Queue {
    pub fn new(write: impl Fn(&Line) + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { state: Mutex::default(), idle: Condvar::new(), write: Box::new(write) })
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn push(self: &Arc<Self>, line: Line) {
        let mut state = self.lock();
        if state.lines.len() < MAX_LINES {
            state.mark_dropped();
            state.lines.push_back(line);
        } else {
            state.dropped += 1;
        }
        // If no thread can be started now, the next line tries again.
        state.has_writer = state.has_writer || self.spawn_writer();
    }

    /// The thread starts with all signals blocked, so that it takes none that a holder reads from its signalfd.
    fn spawn_writer(self: &Arc<Self>) -> bool {
        let Ok(mask) = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK) else { return false };
        let queue = self.clone();
        let spawned = std::thread::Builder::new().name("log".to_owned()).spawn(move || {
            while let Some(line) = queue.pop_or_retire() {
                (queue.write)(&line);
            }
        });
        _ = mask.thread_set_mask();
        spawned.is_ok()
    }

    fn pop_or_retire(&self) -> Option<Line> {
        let mut state = self.lock();
        if state.lines.is_empty() {
            state.mark_dropped();
        }
        let line = state.lines.pop_front();
        if line.is_none() {
            *state = State::default();
            self.idle.notify_all();
        }
        line
    }

    pub fn flush(&self, limit: Duration) {
        drop(self.idle.wait_timeout_while(self.lock(), limit, |state| state.has_writer));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn a_hung_writer_blocks_nobody_and_what_was_dropped_is_counted() {
        let (sender, written) = mpsc::sync_channel(0);
        let queue = Queue::new(move |line| sender.send(line.to_string()).unwrap());
        (0..3 * MAX_LINES).for_each(|_| queue.push(Line::new(Level::INFO, "line".to_owned())));
        queue.flush(Duration::from_millis(1));

        let mut accounted = 0;
        while accounted < 3 * MAX_LINES {
            let line = written.recv_timeout(Duration::from_secs(30)).unwrap();
            let dropped =
                line.split_once("lacks ").map(|(_, rest)| rest.split(' ').next().unwrap().parse().unwrap());
            accounted += dropped.unwrap_or(1);
        }
        queue.flush(Duration::from_secs(30));
        assert_eq!((accounted, queue.lock().has_writer), (3 * MAX_LINES, false));
    }
}
