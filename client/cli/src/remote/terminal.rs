//! The user's terminal while it shows another machine's.

use std::collections::VecDeque;
use std::fs::File;
use std::io;

use persist_client::link::Mirror;
use persist_client::os::{self, Stream};
use persist_client::phrase::printable;
use persist_model::{Context, Key, Result, Size};
use rustix::fs::OFlags;
use tokio::signal::unix::{self, SignalKind};

use crate::console::{self, RawMode};

pub enum Event {
    Typed(Vec<u8>),
    Resized([u16; 4]),
    Wrote,
    HungUp,
}

#[derive(PartialEq)]
enum Notice {
    None,
    /// Laid over the screen.
    Cover,
    /// A line among plain output.
    Line,
    /// The terminal has been left to ssh's prompts, below the screen.
    Released,
}

pub struct Terminal {
    keyboard: Stream,
    screen: Stream,
    resized: unix::Signal,
    /// While this is `None`, the keyboard is ssh's.
    raw: Option<RawMode>,
    queue: VecDeque<u8>,
    mirror: Mirror,
    notice: Notice,
}

fn size() -> Size {
    console::size().unwrap_or_default()
}

impl Terminal {
    pub fn open() -> Result<Self> {
        let doing = "cannot use this terminal";
        // After `su`, the terminal's own device belongs to somebody else.
        let controlling = || File::options().read(true).write(true).open("/dev/tty").map(Into::into);
        let stream =
            |opened: Option<_>| opened.map_or_else(controlling, Ok).and_then(Stream::new).context(doing);
        Ok(Self {
            keyboard: stream(console::reopen(io::stdin(), OFlags::RDONLY))?,
            screen: stream(console::reopen(io::stdout(), OFlags::WRONLY))?,
            resized: unix::signal(SignalKind::window_change()).context(doing)?,
            raw: None,
            queue: VecDeque::new(),
            mirror: Mirror::new(size()),
            notice: Notice::None,
        })
    }

    pub fn window(&self) -> [u16; 4] {
        os::terminal_window(&self.screen).unwrap_or_default()
    }

    pub fn unshown(&self) -> usize {
        self.queue.len()
    }

    pub fn is_key(&self, bytes: &[u8], key: Key) -> bool {
        bytes.ends_with(&self.mirror.encode(key))
    }

    pub fn show(&mut self, bytes: &[u8]) {
        self.mirror.feed(bytes);
        self.queue.extend(bytes);
    }

    /// Takes the keyboard, and puts the screen back as the other machine left it.
    pub fn resume(&mut self) -> Result<()> {
        if self.raw.is_none() {
            self.raw = Some(RawMode::enter().context("cannot use this terminal")?);
        }
        let is_released = std::mem::replace(&mut self.notice, Notice::None) == Notice::Released;
        self.queue.extend(if is_released { self.mirror.repaint() } else { self.mirror.uncover() });
        Ok(())
    }

    /// `has_session` says that the whole screen is the other machine's, so that the mirror knows what is on it.
    pub fn announce(&mut self, text: &str, has_session: bool) {
        let text = format!("persist: {}", printable(text));
        if self.notice != Notice::Released && (has_session || self.mirror.is_on_alternate_screen()) {
            self.queue.extend(self.mirror.cover(&text));
            self.notice = Notice::Cover;
        } else if self.notice == Notice::None {
            self.queue.extend(format!("\r\n{text}\r\n").bytes());
            self.notice = Notice::Line;
        }
    }

    /// Gives the keyboard back, and undoes whatever the other machine has set.
    pub async fn release(&mut self) {
        match self.notice {
            Notice::Line | Notice::Released => {}
            Notice::None | Notice::Cover => {
                self.queue.extend(self.mirror.release());
                self.notice = Notice::Released;
            }
        }
        self.finish().await;
    }

    /// Gives the keyboard back once all has been shown.
    pub async fn finish(&mut self) {
        while !self.queue.is_empty() && !matches!(self.next(0).await, Event::HungUp) {}
        self.raw = None;
    }

    /// Reads at most `room` bytes of input.
    pub async fn next(&mut self, room: usize) -> Event {
        let mut typed = vec![0; room.min(4096)];
        tokio::select! {
            biased;
            read = self.keyboard.read(&mut typed), if self.raw.is_some() && room > 0 => match read {
                Ok(length @ 1..) => Event::Typed(typed[..length].to_vec()),
                _ => Event::HungUp,
            },
            _ = self.resized.recv() => {
                self.mirror.resize(size());
                Event::Resized(self.window())
            }
            written = self.screen.write(self.queue.as_slices().0), if !self.queue.is_empty() => match written {
                Ok(length) => {
                    self.queue.drain(..length);
                    Event::Wrote
                }
                Err(_) => Event::HungUp,
            },
        }
    }
}
