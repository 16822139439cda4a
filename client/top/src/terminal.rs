//! The user's terminal, while the view has it.

use std::collections::VecDeque;
use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::AsFd;
use std::time::Duration;

use ratatui::crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste, Event};
use ratatui::crossterm::execute;
use ratatui::{DefaultTerminal, Frame};
use tokio::io::Interest;
use tokio::net::unix::pipe::Receiver;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::task::{JoinHandle, spawn_blocking};

pub struct Terminal {
    /// It is never dropped: if it has hung up, ratatui would panic in reporting that to it.
    screen: ManuallyDrop<DefaultTerminal>,
    /// It only says when there is input, so the terminal need not be made non-blocking.
    input: Receiver,
    resizes: Signal,
    /// crossterm spins on a terminal that has hung up, so it reads on a thread, and only when there is input.
    reading: Option<JoinHandle<io::Result<VecDeque<Event>>>>,
    events: VecDeque<Event>,
}

impl Terminal {
    pub fn open() -> io::Result<Self> {
        let terminal = Self {
            input: Receiver::from_owned_fd_unchecked(io::stdin().as_fd().try_clone_to_owned()?)?,
            resizes: signal(SignalKind::window_change())?,
            screen: ManuallyDrop::new(ratatui::try_init()?),
            reading: None,
            events: VecDeque::new(),
        };
        // Otherwise the letters of a stray paste would be commands.
        execute!(io::stdout(), EnableBracketedPaste)?;
        Ok(terminal)
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame<'_>)) -> io::Result<()> {
        self.screen.draw(draw).map(drop)
    }

    /// Loses nothing if it is cancelled.
    pub async fn event(&mut self) -> io::Result<Event> {
        loop {
            if let Some(event) = self.events.pop_front() {
                return Ok(event);
            }
            if let Some(reading) = &mut self.reading {
                self.events = reading.await??;
                self.reading = None;
                continue;
            }
            tokio::select! {
                ready = self.input.ready(Interest::READABLE) => {
                    if ready?.is_read_closed() {
                        return Err(io::ErrorKind::UnexpectedEof.into());
                    }
                    // This clears the readiness, so that only new input sets it again.
                    _ = self.input.try_io(|| Err::<(), _>(io::ErrorKind::WouldBlock.into()));
                    self.reading = Some(spawn_blocking(read_all));
                }
                _ = self.resizes.recv() => {
                    return self.screen.size().map(|size| Event::Resize(size.width, size.height));
                }
            }
        }
    }
}

/// Leaves nothing in crossterm's queue, where it would become commands when the view is next opened.
fn read_all() -> io::Result<VecDeque<Event>> {
    std::iter::from_fn(|| {
        event::poll(Duration::ZERO).and_then(|has| has.then(event::read).transpose()).transpose()
    })
    .collect()
}

impl Drop for Terminal {
    fn drop(&mut self) {
        _ = execute!(io::stdout(), DisableBracketedPaste);
        _ = self.screen.show_cursor();
        _ = ratatui::try_restore();
    }
}
