//! `persist top`: a live view of every session, which is also the picker of `persist attach`.

mod board;
mod preview;
mod view;

use std::io;
use std::mem::ManuallyDrop;
use std::time::{Duration, Instant};

use persist_client::Client;
use persist_model::{Context, Result, SessionName};
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyEventKind};

use crate::board::{Board, Choice};
use crate::preview::Preview;

const REFRESH: Duration = Duration::from_secs(1);
/// A thread waits for keys this long at a time, so that none is left reading when the view has closed.
const KEY_WAIT: Duration = Duration::from_millis(250);

/// Shows the view, beginning at `selected`, until the user picks a session or leaves.
pub async fn choose(client: &Client, selected: Option<&SessionName>) -> Result<Option<SessionName>> {
    let doing = "cannot use this terminal";
    let mut board = Board::new(selected.map(ToString::to_string));
    board.update(client.list(true).await?.sessions, Instant::now());
    let mut screen = Screen(ManuallyDrop::new(ratatui::try_init().context(doing)?));
    let mut refreshed = Instant::now();
    loop {
        if refreshed.elapsed() >= REFRESH {
            let sessions = client.list(true).await?.sessions;
            refreshed = Instant::now();
            board.update(sessions, refreshed);
        }
        let preview = match board.selected() {
            Some(row) => Preview::fetch(client, &row.session).await,
            None => None,
        };
        screen
            .0
            .draw(|frame| view::draw(frame, &board, preview.as_ref(), client.folders().home()))
            .context(doing)?;
        let mut event = None;
        while event.is_none() && refreshed.elapsed() < REFRESH {
            event = tokio::task::spawn_blocking(next_event).await.context(doing)?.context(doing)?;
        }
        if let Some(Event::Key(key)) = event
            && key.kind == KeyEventKind::Press
        {
            match board.press(key) {
                Some(Choice::Attach(name)) => return name.parse().map(Some),
                Some(Choice::Leave) => return Ok(None),
                None => {}
            }
        }
    }
}

fn next_event() -> io::Result<Option<Event>> {
    event::poll(KEY_WAIT)?.then(event::read).transpose()
}

/// The terminal is never dropped: if it has hung up, ratatui would panic in reporting that to it.
struct Screen(ManuallyDrop<DefaultTerminal>);

impl Drop for Screen {
    fn drop(&mut self) {
        _ = self.0.show_cursor();
        _ = ratatui::try_restore();
    }
}
