//! The tasks that keep the view up to date. Each sleeps until an event or output wakes it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use persist_client::info::SessionInfo;
use persist_client::layout::WindowInfo;
use persist_client::{Client, Format, os};
use persist_model::holder::Select;
use persist_model::{Context, Result, SessionId};
use tokio::sync::Notify;
use tokio::sync::mpsc::UnboundedSender;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};

use crate::action::Outcome;
use crate::hosts;

/// The least time between two frames of a screen, and between two lists.
const FRAME: Duration = Duration::from_millis(50);
/// CPU and memory raise no events. They are sampled this often while they change, and ever more rarely after that.
const SAMPLE: Duration = Duration::from_secs(1);
const RAREST_SAMPLE: Duration = Duration::from_secs(60);

pub enum Update {
    Windows(Vec<WindowInfo>),
    /// All those of one machine. This one has no `host`.
    Sessions {
        host: Option<String>,
        sessions: Vec<SessionInfo>,
    },
    /// The rows of a session's screen, with their colours.
    Screen {
        id: String,
        text: String,
    },
    Notice(String),
    Done(Result<Outcome>),
}

/// What is followed of one session. When this changes, its task is replaced.
#[derive(Clone, Copy, PartialEq)]
struct Need {
    /// How many rows its screen has, if that is on show.
    rows: Option<u16>,
    pid: Option<u32>,
}

/// Dropping it ends the tasks.
pub struct Feeds {
    source: Source,
    tasks: JoinSet<()>,
    followed: HashMap<String, (Need, AbortHandle)>,
}

#[derive(Clone)]
struct Source {
    client: Client,
    updates: UnboundedSender<Update>,
    /// Says that the list may be out of date.
    stale: Arc<Notify>,
}

impl Feeds {
    /// `cursor` is the last event that the view knows of.
    pub fn new(client: &Client, cursor: u64, updates: UnboundedSender<Update>) -> Self {
        let source = Source { client: client.clone(), updates, stale: Arc::default() };
        let mut tasks = JoinSet::new();
        tasks.spawn(source.clone().follow_events(cursor));
        tasks.spawn(source.clone().follow_list());
        tasks.spawn(source.clone().follow_windows());
        for route in client.routes() {
            tasks.spawn(hosts::follow(route, source.updates.clone()));
        }
        Self { source, tasks, followed: HashMap::new() }
    }

    /// Follows the screens that are on show, and the output of the other live sessions, which may set a title.
    pub fn follow<'a>(&mut self, all: impl Iterator<Item = &'a SessionInfo>, on_show: &[&SessionInfo]) {
        let mut earlier = std::mem::take(&mut self.followed);
        for session in all.filter(|session| !is_own(session) && hosts::of(session).is_none()) {
            let is_shown = on_show.iter().any(|shown| shown.id == session.id);
            let need = Need { rows: is_shown.then_some(session.size.rows), pid: session.pid };
            if earlier.get(&session.id).is_some_and(|(old, _)| *old == need) {
                self.followed.extend(earlier.remove_entry(&session.id));
            } else if is_shown || session.state.is_live() {
                let task = self.tasks.spawn(self.source.clone().follow_output(session.id.clone(), need.rows));
                self.followed.insert(session.id.clone(), (need, task));
            }
        }
        earlier.into_values().for_each(|(_, task)| task.abort());
        while self.tasks.try_join_next().is_some() {}
    }
}

/// The view runs in this session, so showing its screen would change it for ever.
pub fn is_own(session: &SessionInfo) -> bool {
    os::own_session().is_some_and(|id| id.to_string() == session.id)
}

pub fn parse_id(id: &str) -> Result<SessionId> {
    id.parse().context("cannot read a session's id")
}

impl Source {
    async fn follow_events(self, cursor: u64) {
        let mut events = self.client.events(Some(cursor), None);
        loop {
            // After an error, the list will say what is wrong.
            if events.next(true).await.is_err() {
                sleep(SAMPLE).await;
            }
            self.stale.notify_one();
        }
    }

    async fn follow_list(self) {
        let (mut last, mut pause) = (Vec::new(), SAMPLE);
        loop {
            match self.client.list(true).await {
                Ok(snapshot) => {
                    pause = if snapshot.sessions == last { RAREST_SAMPLE.min(pause * 4) } else { SAMPLE };
                    last.clone_from(&snapshot.sessions);
                    _ = self.updates.send(Update::Sessions { host: None, sessions: snapshot.sessions });
                }
                Err(fault) => _ = self.updates.send(Update::Notice(fault.message)),
            }
            sleep(FRAME).await;
            _ = timeout(pause, self.stale.notified()).await;
        }
    }

    async fn follow_windows(self) {
        let mut seen = None;
        loop {
            let layouts = self.client.layouts(seen).await.ok();
            seen = layouts.as_ref().map(|layouts| layouts.version);
            _ = layouts.map(|layouts| self.updates.send(Update::Windows(self.client.windows_in(layouts))));
            // After an error, the list will say what is wrong.
            sleep(if seen.is_some() { FRAME } else { SAMPLE }).await;
        }
    }

    async fn follow_output(self, id: String, rows: Option<u16>) {
        // If the session has gone, the next list ends this task.
        while self.read_until_end(&id, rows).await.is_err() {
            sleep(SAMPLE).await;
        }
    }

    async fn read_until_end(&self, id: &str, rows: Option<u16>) -> Result<()> {
        let record = self.client.find(parse_id(id)?).await?;
        let (select, pause) = match rows {
            Some(rows) => (Select::Rows { start: 0, end: i64::from(rows) - 1, join: false }, FRAME),
            None => (Select::Last { lines: 0 }, SAMPLE),
        };
        let (mut shown, mut listed) = (None, None::<std::time::Instant>);
        loop {
            let read =
                self.client.read(&record, select.clone(), Format { ansi: true, ..Format::default() }).await?;
            if rows.is_some() && shown.replace(read.text.clone()).as_ref() != Some(&read.text) {
                _ = self.updates.send(Update::Screen { id: id.to_owned(), text: read.text.clone() });
            }
            sleep(pause).await;
            if !self.client.await_output(&record, &read).await? {
                return Ok(());
            }
            if listed.is_none_or(|then| then.elapsed() >= SAMPLE) {
                listed = Some(std::time::Instant::now());
                self.stale.notify_one();
            }
        }
    }
}
