//! The live list: a new snapshot after each event, and nothing in between.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::{State, WebSocketUpgrade};
use axum::response::Response;
use persist_client::info::SessionInfo;
use persist_client::{Attention, EventStream, View};
use persist_model::{Context, Result};
use serde::Serialize;
use tokio::time::sleep;

use crate::guard::Pass;
use crate::machine::machine_name;
use crate::site::Site;
use crate::socket::{self, CloseReason, Outgoing};

/// Events come in bursts, and one snapshot does for a whole burst.
const PAUSE: Duration = Duration::from_millis(100);

#[derive(Serialize)]
struct Overview {
    machine: String,
    home: String,
    read_only: bool,
    epoch: String,
    sessions: Vec<Entry>,
}

#[derive(Serialize)]
struct Entry {
    #[serde(flatten)]
    session: SessionInfo,
    doing: String,
    attention: &'static str,
    message: Option<String>,
}

pub async fn open(
    State(site): State<Arc<Site>>,
    Extension(pass): Extension<Pass>,
    upgrade: WebSocketUpgrade,
) -> Response {
    socket::accept(upgrade, site, pass, |site, page, _| follow(site, page))
}

async fn follow(site: Arc<Site>, page: Outgoing) -> Result<CloseReason> {
    let mut shown = String::new();
    loop {
        let snapshot = site.client.list(false).await?;
        let epoch = site.outcomes.lock().unwrap().epoch();
        let overview = Overview {
            machine: machine_name(),
            home: site.client.folders().home().display().to_string(),
            read_only: site.settings.read_only,
            epoch,
            sessions: snapshot.sessions.into_iter().map(entry).collect(),
        };
        let text = serde_json::to_string(&overview).context("cannot describe the sessions")?;
        if text != shown {
            page.send(text.as_str()).await?;
            shown = text;
        }
        sleep(PAUSE).await;
        site.changes(snapshot.cursor).next(true).await?;
    }
}

fn entry(session: SessionInfo) -> Entry {
    let attention = match session.attention() {
        Attention::WantsYou => "wants_you",
        Attention::HasNews => "has_news",
        Attention::Running => "running",
        Attention::Ended => "ended",
    };
    Entry { doing: session.doing(), attention, message: session.message().map(str::to_owned), session }
}

impl Site {
    /// Every event after `cursor`, to wake up by and never to show: that a session has become private is itself
    /// hidden from our own view.
    pub(crate) fn changes(&self, cursor: u64) -> EventStream {
        self.client.clone().with_view(View::default()).events(Some(cursor), None)
    }
}
