//! What both kinds of WebSocket share: limits, a heartbeat, and the end that a rotation brings.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade};
use axum::response::Response;
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use persist_model::{Fault, FaultKind, Result};
use tokio::sync::mpsc;
use tokio::time::{MissedTickBehavior, interval, timeout};

use crate::guard::Pass;
use crate::refusal::READ_ONLY;
use crate::site::{MAX_MESSAGE, Site};

const HEARTBEAT: Duration = Duration::from_secs(15);
/// A phone that falls asleep closes nothing.
const SILENCE: Duration = Duration::from_secs(60);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);
/// What fits in a closing frame.
const MAX_REASON: usize = 123;

/// Why the server closes a socket. The page has the same codes, in `link.ts`.
pub enum CloseReason {
    Ended,
    Detached,
    Revoked,
    ReadOnly,
    Gone,
    Failed(Fault),
}

impl CloseReason {
    fn frame(self) -> CloseFrame {
        let (code, reason) = match &self {
            Self::Ended => (4000, "the session has ended"),
            Self::Detached => (4001, "detached"),
            Self::Revoked => (4401, "the token has been rotated"),
            Self::ReadOnly => (4403, READ_ONLY),
            Self::Gone => (4404, "the session is gone"),
            Self::Failed(fault) => (4500, fault.message.as_str()),
        };
        CloseFrame { code, reason: reason[..reason.floor_char_boundary(MAX_REASON)].into() }
    }
}

impl From<Fault> for CloseReason {
    fn from(fault: Fault) -> Self {
        if fault.kind == FaultKind::NotFound { Self::Gone } else { Self::Failed(fault) }
    }
}

pub struct Outgoing(mpsc::Sender<Message>);

impl Outgoing {
    pub async fn send(&self, message: impl Into<Message>) -> Result<()> {
        self.0.send(message.into()).await.map_err(|_| FaultKind::Disconnected.because("the page has gone"))
    }
}

/// The page's text and binary messages.
pub type Incoming = mpsc::Receiver<Message>;

/// Runs `work` until it is done, the page goes, or the token is rotated.
pub fn accept<Work: Future<Output = Result<CloseReason>> + Send>(
    upgrade: WebSocketUpgrade,
    site: Arc<Site>,
    pass: Pass,
    work: impl FnOnce(Arc<Site>, Outgoing, Incoming) -> Work + Send + 'static,
) -> Response {
    let upgrade = upgrade.protocols(["persist"]).max_message_size(MAX_MESSAGE).max_frame_size(MAX_MESSAGE);
    upgrade.on_upgrade(|socket| async move {
        // The whole pass is kept, since it holds this connection's slot under the connection limit.
        let pass = pass;
        let (mut sink, mut stream) = socket.split();
        let ((outgoing, to_write), (was_read, incoming)) = (mpsc::channel(1), mpsc::channel(1));
        let work = work(site.clone(), Outgoing(outgoing), incoming);
        let reason = tokio::select! {
            biased;
            () = site.token.revoked(&pass.token) => CloseReason::Revoked,
            (done, ()) = async { tokio::join!(work, write(&mut sink, to_write)) } => done.unwrap_or_else(Into::into),
            () = read(&mut stream, was_read) => return,
        };
        _ = timeout(CLOSE_TIMEOUT, sink.send(Message::Close(Some(reason.frame())))).await;
        // Closing before the page has answered could reset the connection, and lose the last of the output.
        _ = timeout(SILENCE, async { while let Some(Ok(_)) = stream.next().await {} }).await;
    })
}

async fn write(sink: &mut SplitSink<WebSocket, Message>, mut messages: mpsc::Receiver<Message>) {
    let mut heartbeat = interval(HEARTBEAT);
    heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        let written = tokio::select! {
            message = messages.recv() => match message {
                Some(message) => sink.send(message).await,
                None => return,
            },
            // The browser answers a ping by itself, but only a message shows the page that we are here.
            _ = heartbeat.tick() => sink.send(Message::text("")).await.and(sink.send(Message::Ping("".into())).await),
        };
        if written.is_err() {
            return;
        }
    }
}

async fn read(stream: &mut SplitStream<WebSocket>, messages: mpsc::Sender<Message>) {
    while let Ok(Some(Ok(message))) = timeout(SILENCE, stream.next()).await {
        if matches!(message, Message::Text(_) | Message::Binary(_)) {
            _ = messages.send(message).await;
        }
    }
}
