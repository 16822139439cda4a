//! What the holder tells systemd, in order. Sending blocks while the manager is busy, so a job does it.

use std::os::fd::AsFd;

use persist_session::Notice;
use sd_notify::NotifyState;

use crate::fd::Fd;

pub enum Message {
    Notice(Notice),
    /// Puts the pty in the descriptor store, where it outlives a crash of ours.
    Park {
        name: String,
        pty: Fd,
    },
    Unpark {
        name: String,
    },
}

#[derive(Default)]
pub struct Notifier {
    queue: Vec<Message>,
    in_flight: bool,
    /// The two halves of the status line.
    doing: String,
    usage: Option<String>,
}

impl Notifier {
    pub fn push(&mut self, message: Message) {
        let Message::Notice(Notice::Status(doing)) = message else { return self.queue.push(message) };
        self.doing = doing;
        self.queue_status();
    }

    /// Sets the words on memory and CPU that end the status line.
    pub fn set_usage(&mut self, usage: Option<String>) {
        if std::mem::replace(&mut self.usage, usage) != self.usage && !self.doing.is_empty() {
            self.queue_status();
        }
    }

    fn queue_status(&mut self) {
        self.queue.retain(|older| !matches!(older, Message::Notice(Notice::Status(_))));
        let line = self
            .usage
            .as_ref()
            .map_or_else(|| self.doing.clone(), |usage| format!("{}, {usage}", self.doing));
        self.queue.push(Message::Notice(Notice::Status(line)));
    }

    /// The messages to give to [`send`] now, after which [`Self::sent`] is due.
    pub fn poll(&mut self) -> Option<Vec<Message>> {
        let is_due = !self.in_flight && !self.queue.is_empty();
        self.in_flight |= is_due;
        is_due.then(|| std::mem::take(&mut self.queue))
    }

    pub fn sent(&mut self) {
        self.in_flight = false;
    }

    pub fn is_idle(&self) -> bool {
        !self.in_flight && self.queue.is_empty()
    }
}

pub fn send(messages: Vec<Message>) {
    for message in messages {
        let sent = match &message {
            Message::Notice(Notice::Ready) => sd_notify::notify(&[NotifyState::Ready]),
            Message::Notice(Notice::Status(line)) => sd_notify::notify(&[NotifyState::Status(line)]),
            Message::Notice(Notice::Stopping { within }) => {
                let micros = within.as_micros().try_into().unwrap_or(u32::MAX);
                sd_notify::notify(&[NotifyState::Stopping, NotifyState::ExtendTimeoutUsec(micros)])
            }
            Message::Park { name, pty } => {
                // Or systemd would close a pty whose program has closed its own copies, as soon as we crash.
                let state =
                    [NotifyState::FdStore, NotifyState::FdName(name), NotifyState::Custom("FDPOLL=0")];
                sd_notify::notify_with_fds(&state, &[pty.as_fd()])
            }
            Message::Unpark { name } => {
                sd_notify::notify(&[NotifyState::FdStoreRemove, NotifyState::FdName(name)])
            }
        };
        if let Err(error) = sent {
            tracing::warn!("cannot notify systemd: {error}");
        }
    }
}
