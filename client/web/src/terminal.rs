//! A page's terminal, attached to a session. Binary messages are the terminal's bytes, both ways.

use std::os::fd::AsFd;
use std::sync::Arc;

use axum::Extension;
use axum::extract::ws::Message;
use axum::extract::{Path, State, WebSocketUpgrade};
use axum::response::Response;
use persist_client::AttachOutcome;
use persist_model::holder::{Attach, Control, DetachReason, size_mark};
use persist_model::{Context, Record, Result, Size};
use serde::Deserialize;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::net::unix::{ReadHalf, WriteHalf};
use tokio::sync::{mpsc, watch};

use crate::guard::Pass;
use crate::resize::Lease;
use crate::site::Site;
use crate::socket::{self, CloseReason, Incoming, Outgoing};

/// How far the output may run ahead of what the page has drawn. A browser itself would take any amount.
const WINDOW: u64 = 512 << 10;
const CHUNK: usize = 32 << 10;

/// The page's text messages.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Notice {
    /// How many bytes it has drawn in all.
    Drawn(u64),
    /// The user asked for this size, for as long as this connection lasts.
    Resize(Size),
    /// The user has the agent's state before their eyes.
    Seen,
}

pub async fn open(
    State(site): State<Arc<Site>>,
    Extension(pass): Extension<Pass>,
    Path(id): Path<String>,
    upgrade: WebSocketUpgrade,
) -> Response {
    socket::accept(upgrade, site, pass, |site, page, incoming| async move {
        let cursor = site.client.list(false).await?.cursor;
        let record = site.session(&id).await?;
        tokio::select! {
            biased;
            gone = until_gone(&site, &record, cursor) => gone,
            done = relay(&site, &record, page, incoming) => done,
        }
    })
}

/// Fails when the session is removed or made private.
async fn until_gone(site: &Site, record: &Record, cursor: u64) -> Result<CloseReason> {
    let mut changes = site.changes(cursor);
    loop {
        changes.next(true).await?;
        site.client.find(record.id).await?;
    }
}

async fn relay(site: &Arc<Site>, record: &Record, page: Outgoing, incoming: Incoming) -> Result<CloseReason> {
    let (mut ours, theirs) = UnixStream::pair().context("cannot make a terminal")?;
    let (output, input) = ours.split();
    let (control, controls) = mpsc::unbounded_channel();
    let (drawn, progress) = watch::channel(0);
    let mut screen = Screen { page, sent: 0, drawn: progress };
    let showing = async {
        // A live session's holder says this again, but an ended one has none.
        screen.show(&size_mark(record.status.size)).await?;
        let (attached, ()) = tokio::try_join!(attach(site, record, theirs, controls), screen.copy(output))?;
        screen.show(&attached.release).await?;
        Ok(if matches!(attached.why, DetachReason::Ended { .. }) {
            CloseReason::Ended
        } else {
            CloseReason::Detached
        })
    };
    tokio::select! {
        done = showing => done,
        refused = listen(site, record, incoming, input, control, drawn) => refused,
    }
}

async fn attach(
    site: &Site,
    record: &Record,
    mut terminal: UnixStream,
    mut controls: mpsc::UnboundedReceiver<Control>,
) -> Result<AttachOutcome> {
    let options = Attach {
        read_only: site.settings.read_only,
        // The page may have shown this session before it lost its connection.
        redraw: true,
        // A program must not wait for an answer from a phone in a pocket.
        mute: true,
        follow_size: true,
        ..Attach::default()
    };
    let attached = site.client.attach(record, options, [terminal.as_fd(); 2], &mut controls).await;
    _ = terminal.shutdown().await;
    attached
}

/// The page's screen, which is sent no more than it can keep up with.
struct Screen {
    page: Outgoing,
    sent: u64,
    drawn: watch::Receiver<u64>,
}

impl Screen {
    async fn show(&mut self, bytes: &[u8]) -> Result<()> {
        for chunk in bytes.chunks(CHUNK) {
            let sent = self.sent;
            _ = self.drawn.wait_for(|&drawn| sent.saturating_sub(drawn) < WINDOW).await;
            self.page.send(chunk).await?;
            self.sent += chunk.len() as u64;
        }
        Ok(())
    }

    async fn copy(&mut self, mut output: ReadHalf<'_>) -> Result<()> {
        let mut buffer = vec![0; CHUNK];
        // If the holder left keys unread, the socket is reset instead of closed. Both mean the end.
        while let Ok(length @ 1..) = output.read(&mut buffer).await {
            self.show(&buffer[..length]).await?;
        }
        Ok(())
    }
}

async fn listen(
    site: &Arc<Site>,
    record: &Record,
    mut incoming: Incoming,
    mut input: WriteHalf<'_>,
    control: mpsc::UnboundedSender<Control>,
    drawn: watch::Sender<u64>,
) -> Result<CloseReason> {
    let mut lease = None;
    while let Some(message) = incoming.recv().await {
        let notice = match &message {
            Message::Text(text) => {
                Some(serde_json::from_str(text).context("the page is of another version")?)
            }
            _ => None,
        };
        match notice {
            Some(Notice::Drawn(bytes)) => _ = drawn.send(bytes),
            Some(Notice::Seen) => _ = control.send(Control::Seen),
            _ if site.settings.read_only => return Ok(CloseReason::ReadOnly),
            Some(Notice::Resize(size)) => {
                lease.replace(Lease::take(site, record, size).await?);
                _ = control.send(Control::Resize { size });
            }
            // If the session has just ended, the output will say so.
            None => _ = input.write_all(&message.into_data()).await,
        }
    }
    Ok(CloseReason::Detached)
}
