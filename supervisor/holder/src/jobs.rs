//! Work that may block, such as on a home folder whose server has hung. It must never hold up a keystroke.
//!
//! Each job has a thread for as long as it takes, so an idle holder has only its loop.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, mpsc};

use persist_model::Result;
use rustix::event::EventfdFlags;

pub struct Jobs<T> {
    sender: Sender<T>,
    results: mpsc::Receiver<(T, Progress)>,
    running: usize,
}

#[derive(PartialEq)]
enum Progress {
    Going,
    Done,
}

/// Lets a job tell the loop something before it is done.
pub struct Sender<T> {
    results: mpsc::Sender<(T, Progress)>,
    wake: Arc<OwnedFd>,
}

impl<T> Sender<T> {
    pub fn send(&self, result: T) {
        self.deliver(result, Progress::Going);
    }

    fn deliver(&self, result: T, progress: Progress) {
        // Either fails only when the loop has ended.
        _ = self.results.send((result, progress));
        _ = rustix::io::write(&self.wake, &1_u64.to_ne_bytes());
    }
}

impl<T: Send + 'static> Jobs<T> {
    pub fn new() -> io::Result<Self> {
        let wake = Arc::new(rustix::event::eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?);
        let (sender, results) = mpsc::channel();
        Ok(Self { sender: Sender { results: sender, wake }, results, running: 0 })
    }

    pub fn start(&mut self, work: impl FnOnce(&Sender<T>) -> T + Send + 'static) {
        self.running += 1;
        let sender = Sender { results: self.sender.results.clone(), wake: self.sender.wake.clone() };
        let job =
            Arc::new(Mutex::new(Some(move || match catch_unwind(AssertUnwindSafe(|| work(&sender))) {
                Ok(result) => sender.deliver(result, Progress::Done),
                // The session would wait for this result for ever. A crash at least brings a new holder.
                Err(_) => std::process::abort(),
            })));
        let run = move || job.lock().ok().and_then(|mut job| job.take()).into_iter().for_each(|job| job());
        // When a fork bomb has used up the user's tasks, the job may be the stop that ends it.
        if let Err(error) = std::thread::Builder::new().spawn(run.clone()) {
            tracing::warn!("cannot start a thread: {error}");
            run();
        }
    }

    /// For a result that needs no work. It reaches the loop in its next turn, after any signal.
    pub fn finish(&mut self, result: T) {
        self.running += 1;
        self.sender.deliver(result, Progress::Done);
    }

    pub fn take_results(&mut self) -> Vec<T> {
        _ = rustix::io::read(&self.sender.wake, &mut [0; 8]);
        let results = self
            .results
            .try_iter()
            .inspect(|(_, progress)| self.running -= usize::from(*progress == Progress::Done));
        results.map(|(result, _)| result).collect()
    }

    pub fn is_idle(&self) -> bool {
        self.running == 0
    }
}

impl<T> AsFd for Jobs<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.sender.wake.as_fd()
    }
}

/// For work whose failure the session can only go on from.
pub fn or_log<T: Default>(outcome: Result<T>) -> T {
    outcome.inspect_err(|fault| tracing::warn!("{fault}")).unwrap_or_default()
}
