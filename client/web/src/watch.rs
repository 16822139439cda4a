//! The live list: a new snapshot after each event, and nothing in between.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::{State, WebSocketUpgrade};
use axum::response::Response;
use futures_util::future::join_all;
use persist_client::info::SessionInfo;
use persist_client::{EventStream, Format, View};
use persist_model::holder::Select;
use persist_model::{Context, Result};
use serde::Serialize;
use tokio::time::sleep;

use crate::guard::Pass;
use crate::machine::machine_name;
use crate::site::Site;
use crate::socket::{self, CloseReason, Outgoing};

/// Events come in bursts, and one snapshot does for a whole burst.
const PAUSE: Duration = Duration::from_millis(100);
const MENU_LINES: usize = 6;
const MAX_QUESTION: usize = 300;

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
    /// What a waiting session's notification said, or else what its screen asks.
    question: Option<String>,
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
            sessions: join_all(snapshot.sessions.into_iter().map(|session| entry(&site, session))).await,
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

async fn entry(site: &Site, session: SessionInfo) -> Entry {
    let question = match &session.waiting {
        Some(waiting) if waiting.message.is_none() => read_question(site, &session.id).await,
        waiting => waiting.as_ref().and_then(|waiting| waiting.message.clone()),
    };
    Entry { doing: session.doing(), session, question }
}

async fn read_question(site: &Site, id: &str) -> Option<String> {
    let record = site.session(id).await.ok()?;
    let screen = site.client.read(&record, Select::Screen, Format::default()).await.ok()?.text;
    question_on(&screen)
}

/// The last line, unless one just above it asks something, as it does over a menu of answers.
fn question_on(screen: &str) -> Option<String> {
    let is_frame = |c: char| c.is_whitespace() || ('─'..='╿').contains(&c);
    let lines = screen.lines().rev().map(|line| line.trim_matches(is_frame));
    let mut lines = lines.filter(|line| line.contains(char::is_alphanumeric));
    let last = lines.next()?;
    let is_prompt = last.contains('?') || last.ends_with(':');
    let above = lines.take(MENU_LINES).find(|line| !is_prompt && line.ends_with('?'));
    Some(above.unwrap_or(last).chars().take(MAX_QUESTION).collect())
}

impl Site {
    /// Every event after `cursor`, to wake up by and never to show: that a session has become private is itself
    /// hidden from our own view.
    pub(crate) fn changes(&self, cursor: u64) -> EventStream {
        self.client.clone().with_view(View::default()).events(Some(cursor), None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_question_is_the_prompt_or_what_a_menu_answers() {
        for (screen, question) in [
            ("│ Proceed? │\n│ > 1. Yes │\n│   2. No  │\n╰──────────╯\n", "Proceed?"),
            ("Ready?\nOverwrite? [y/N] \n\n", "Overwrite? [y/N]"),
            ("Who are you?\nPassword: ", "Password:"),
        ] {
            assert_eq!(question_on(screen).as_deref(), Some(question));
        }
    }
}
