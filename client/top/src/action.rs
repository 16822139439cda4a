//! What the view can do to a session.

use persist_client::info::SessionInfo;
use persist_client::{Client, Format, os};
use persist_model::holder::{MAX_READ, Select};
use persist_model::supervisor::Start;
use persist_model::{OsText, Result, SessionName, Size};
use tokio::sync::mpsc::UnboundedSender;

use crate::feeds::{Update, parse_id};

/// How far back the view scrolls.
const SCROLLBACK_LINES: usize = 10_000;

/// The id keeps an action from reaching another session that has taken the name meanwhile.
#[derive(Debug, Clone, PartialEq)]
pub struct Target {
    pub id: String,
    pub name: String,
}

#[derive(Debug, PartialEq)]
pub enum Verb {
    Rename(SessionName),
    Send(String),
    Stop,
    Kill,
    Restart,
    ReadScrollback,
}

#[derive(Debug, PartialEq)]
pub enum Action {
    /// An empty `line` makes a shell.
    New {
        name: SessionName,
        line: String,
        size: Size,
    },
    On(Target, Verb),
}

pub enum Outcome {
    Created(Box<SessionInfo>),
    /// What was done, in words, and the session as it is now.
    Changed(&'static str, Box<SessionInfo>),
    Killed(Target),
    Scrollback(Target, String),
}

impl Action {
    /// What to show until it is done.
    pub fn progress(&self) -> Option<String> {
        match self {
            Self::New { name, .. } => Some(format!("starting '{name}'…")),
            Self::On(Target { name, .. }, Verb::Stop) => Some(format!("stopping '{name}'…")),
            Self::On(Target { name, .. }, Verb::Kill) => Some(format!("killing '{name}'…")),
            Self::On(Target { name, .. }, Verb::Restart) => Some(format!("restarting '{name}'…")),
            Self::On(..) => None,
        }
    }

    /// It goes on if the view is closed.
    pub fn spawn(self, client: &Client, updates: UnboundedSender<Update>) {
        let notices = updates.clone();
        let client = client.with_notices(move |notice| _ = notices.send(Update::Notice(notice.to_owned())));
        tokio::spawn(async move { _ = updates.send(Update::Done(self.perform(&client).await)) });
    }

    async fn perform(self, client: &Client) -> Result<Outcome> {
        let start = Start { links: client.links(), ..Start::default() };
        let (target, verb) = match self {
            Self::On(target, verb) => (target, verb),
            Self::New { name, line, size } => {
                let command: Vec<OsText> = match line.as_str() {
                    "" => Vec::new(),
                    line => vec![os::shell().into(), "-c".into(), line.into()],
                };
                let mut spec = client.spec(command, None)?;
                spec.size = size;
                return Ok(Outcome::Created(Box::new(client.create(name, spec, false, start).await?.into())));
            }
        };
        let record = client.find_at_once(parse_id(&target.id)?).await?;
        let (done, session) = match verb {
            Verb::Rename(to) => ("renamed to", client.rename(&record, to).await?),
            Verb::Stop => ("stopped", client.stop(&record).await?),
            Verb::Restart => ("restarted", client.restart(&record, start).await?.into()),
            Verb::Send(line) => {
                client.send_text(&record, line, true).await?;
                ("sent to", client.describe(&record).await?.into())
            }
            Verb::Kill => return client.kill(&record).await.map(|_| Outcome::Killed(target)),
            Verb::ReadScrollback => {
                let format = Format { ansi: true, max_bytes: MAX_READ / 4, ..Format::default() };
                let read = client.read(&record, Select::Last { lines: SCROLLBACK_LINES }, format).await?;
                return Ok(Outcome::Scrollback(target, read.text));
            }
        };
        Ok(Outcome::Changed(done, Box::new(session)))
    }
}
