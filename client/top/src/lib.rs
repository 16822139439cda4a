//! `persist top`: a live view of every session, which is also the picker of `persist attach`.
//!
//! `app` has the state and the keys, and `view` draws it. Neither waits for anything: `feeds` and `action` talk to
//! the sessions in the background, and send updates.

mod action;
mod app;
mod board;
mod feeds;
mod hosts;
mod prompt;
mod scrollback;
mod terminal;
mod view;
mod viewport;
mod wall;

use std::time::Duration;

use persist_client::Client;
use persist_model::{Context, Host, Result, SessionName};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use crate::app::{App, Step};
use crate::feeds::{Feeds, Update};
use crate::terminal::Terminal;

/// Keys wait this long for an action, so that those typed ahead find it done.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Choice {
    /// `None` for this machine.
    pub host: Option<Host>,
    pub name: SessionName,
}

/// Shows the view, beginning at `selected`, until the user picks a session or leaves.
pub async fn choose(client: &Client, selected: Option<&SessionName>) -> Result<Option<Choice>> {
    let doing = "cannot use this terminal";
    let snapshot = client.list(false).await?;
    let (updates, mut inbox) = mpsc::unbounded_channel();
    let mut feeds = Feeds::new(client, snapshot.cursor, updates.clone());
    let mut app = App::new(snapshot.sessions, selected);
    let mut terminal = Terminal::open().context(doing)?;
    let mut held_until = None;
    loop {
        terminal.draw(|frame| view::draw(frame, &mut app, client.folders().home())).context(doing)?;
        feeds.follow(app.board().all(), &app.on_show());
        let redraw_at = held_until.or(view::next_change(app.board()).map(|pause| Instant::now() + pause));
        tokio::select! {
            event = terminal.event(), if held_until.is_none() => match app.handle(&event.context(doing)?) {
                Step::Stay => {}
                Step::Do(action) => {
                    action.spawn(client, updates.clone());
                    held_until = Some(Instant::now() + PATIENCE);
                }
                Step::Attach(name) => {
                    let (host, name) = hosts::split(&name);
                    let host = host.map(|host| host.to_owned().try_into()).transpose()?;
                    return Ok(Some(Choice { host, name: name.parse()? }));
                }
                Step::Leave => return Ok(None),
            },
            Some(first) = inbox.recv() => {
                for update in [first].into_iter().chain(std::iter::from_fn(|| inbox.try_recv().ok())) {
                    held_until.take_if(|_| matches!(update, Update::Done(_)));
                    app.update(update);
                }
            }
            () = sleep_until(redraw_at.unwrap_or_else(Instant::now)), if redraw_at.is_some() => held_until = None,
        }
    }
}
