//! Reading the event log.

use persist_model::supervisor::{Request, Response};
use persist_model::{Event, EventKind, FaultKind, Result, SessionName};

use crate::Client;
use crate::info::EventInfo;

/// A place in the log. It goes on from there through any restart of the supervisor.
pub struct EventStream {
    client: Client,
    /// `None` is the oldest event kept, whichever that is.
    cursor: Option<u64>,
    session: Option<SessionName>,
}

impl Client {
    /// The events after `since`. With `session`, only its own, and those under its later names.
    pub fn events(&self, since: Option<u64>, session: Option<SessionName>) -> EventStream {
        EventStream { client: self.clone(), cursor: since, session }
    }
}

impl EventStream {
    /// The cursor of the last event that was looked at, shown or not.
    pub fn cursor(&self) -> u64 {
        self.cursor.unwrap_or(0)
    }

    /// The next events. With `wait` there is at least one; without, none means that there are no more for now.
    pub async fn next(&mut self, wait: bool) -> Result<Vec<EventInfo>> {
        loop {
            let (events, cursor) =
                match self.client.ask(&Request::Events { since: self.cursor(), wait }).await {
                    Ok(Response::Events { events, cursor }) => (events, cursor),
                    Ok(other) => return Err(other.unexpected()),
                    Err(fault) if fault.kind == FaultKind::Disconnected && wait => continue,
                    Err(fault) => return Err(fault),
                };
            let hidden = self.client.hidden_names().await?;
            let is_hidden = |event: &Event| event.session.as_ref().is_some_and(|name| hidden.contains(name));
            let caught_up = events.is_empty();
            let wanted: Vec<EventInfo> = events
                .into_iter()
                .filter(|event| self.wants(event) && !is_hidden(event))
                .map(Into::into)
                .collect();
            self.cursor = Some(cursor);
            if caught_up || !wanted.is_empty() {
                return Ok(wanted);
            }
        }
    }

    fn wants(&mut self, event: &Event) -> bool {
        let Some(name) = &event.session else {
            let is_guest = self.client.view.session.is_some() || self.client.view.read_only;
            return self.cursor.is_some() && (!is_guest || event.what == EventKind::Resync);
        };
        if matches!(&event.what, EventKind::Renamed { from } if self.session.as_ref() == Some(from)) {
            self.session = Some(name.clone());
        }
        self.session.as_ref().is_none_or(|wanted| wanted == name)
            && self.client.view.admits(event.id, &event.workspace, event.private)
    }
}
