//! One wait of the loop. The set is made anew each time, so there is no registration to keep in step or to upgrade.

use std::os::fd::BorrowedFd;

use persist_session::{ClientId, Instant};
use rustix::event::{PollFd, PollFlags, Timespec};

use crate::clock;

/// In the order in which they are served. Signals come first, so that a shell that dies of a shutdown is not taken
/// for one that its user left.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Signals,
    Keys(ClientId),
    /// Before the pty, since the hooks report before they mark a prompt.
    Exports,
    Pty,
    ProgramEnded,
    Watched,
    /// A process of an idle session has ended.
    Metered,
    Jobs,
    Client(ClientId),
    Listener,
    /// There is room to write, which every turn tries anyway.
    Room,
}

#[derive(Default)]
pub struct PollSet<'a> {
    sources: Vec<Source>,
    fds: Vec<PollFd<'a>>,
    deadline: Option<Instant>,
}

impl<'a> PollSet<'a> {
    pub fn add(&mut self, source: Source, fd: BorrowedFd<'a>, flags: PollFlags) {
        self.sources.push(source);
        self.fds.push(PollFd::from_borrowed_fd(fd, flags));
    }

    pub fn read(&mut self, source: Source, fd: Option<BorrowedFd<'a>>) {
        fd.into_iter().for_each(|fd| self.add(source, fd, PollFlags::IN));
    }

    pub fn write(&mut self, fd: Option<BorrowedFd<'a>>) {
        fd.into_iter().for_each(|fd| self.add(Source::Room, fd, PollFlags::OUT));
    }

    pub fn until(&mut self, deadline: Option<Instant>) {
        self.deadline = self.deadline.into_iter().chain(deadline).min();
    }

    pub fn is_empty(&self) -> bool {
        self.fds.is_empty()
    }

    /// The sources that are ready, which are none if the deadline comes first.
    pub fn wait(mut self) -> Vec<Source> {
        let timeout =
            self.deadline.and_then(|deadline| Timespec::try_from(deadline.since(clock::instant())).ok());
        if let Err(error) = rustix::event::poll(&mut self.fds, timeout.as_ref()) {
            tracing::debug!("cannot poll: {error}");
        }
        let mut revents = self.fds.iter().map(PollFd::revents);
        self.sources.retain(|_| revents.next().is_some_and(|revents| !revents.is_empty()));
        self.sources.sort();
        self.sources.dedup();
        self.sources
    }
}
