//! What the commands of one call of `tmux` share.

use futures_util::future::join_all;
use persist_client::Client;
use persist_model::holder::Input;
use persist_model::{Launch, Record, Result, Size};

use crate::errors::refusal;
use crate::format;
use crate::server::{Id, PanePath, Server};
use crate::syntax::Command;
use crate::target::{Finder, Kind};

/// What commands work on. It lasts as long as the lock.
pub struct Call<'a> {
    pub client: &'a Client,
    pub socket: &'a str,
    pub server: Server,
    pub caller: &'a mut Caller,
}

/// What lasts from the first command to the last.
#[derive(Default)]
pub struct Caller {
    pub terminal_size: Option<Size>,
    /// The pane that the call came from.
    pub pane: Option<Id>,
    /// The pane that an earlier command made or selected, which is then the default target.
    pub selected: Option<Id>,
    pub output: Vec<u8>,
    pub attach: Option<Attachment>,
}

#[derive(Clone, Copy)]
pub struct Attachment {
    pub session: Id,
    pub read_only: bool,
}

/// Work that waits for a pane's program. That program may be calling `tmux` itself, so the lock is given up first.
pub enum DeferredAction {
    Send(Vec<Record>, Vec<Input>),
    Respawn(Box<Record>, Launch),
    Kill(Vec<Record>),
}

impl Call<'_> {
    pub fn own_pane(&self) -> Option<PanePath> {
        self.server.place_of(self.caller.pane?)
    }

    /// With no target a command takes the pane that was just selected, the caller's, or the latest session's.
    pub fn finder(&self) -> Result<Finder<'_>> {
        let server = &self.server;
        let latest = || {
            server
                .sessions
                .iter()
                .max_by_key(|(_, session)| session.used)
                .map(|(&id, _)| server.in_session(id))
        };
        let current = self.caller.selected.and_then(|pane| server.place_of(pane));
        let current = current.or_else(|| self.own_pane()).or_else(latest);
        Ok(Finder { server, current: current.ok_or_else(|| refusal("no current target"))? })
    }

    pub fn target(&self, command: &Command, kind: Kind) -> Result<PanePath> {
        self.finder()?.find(command.value('t').unwrap_or_default(), kind)
    }

    /// For the commands that go on when their target is not there.
    pub fn nearest_target(&self, command: &Command) -> Option<PanePath> {
        self.finder().ok()?.find_nearest(command.value('t').unwrap_or_default())
    }

    /// Asks the holders of a session's panes how things stand, so that formats are up to date.
    pub async fn refresh(&mut self, place: PanePath) {
        let places = self.server.places_where(|other| other.session == place.session);
        let unasked = places.into_iter().filter(|place| self.server.summaries[&place.pane].live.is_none());
        let ask = async |place: PanePath| {
            Some((place.pane, self.client.describe(self.server.record(place)).await.ok()?))
        };
        let answers = join_all(unasked.map(ask)).await;
        // A pane that has ended since the tree was loaded is left for the next call to reap, and is not shown as dead.
        self.server
            .summaries
            .extend(answers.into_iter().flatten().filter(|(_, summary)| summary.live.is_some()));
    }

    pub fn expand(&self, template: &str, place: Option<PanePath>) -> Result<String> {
        format::expand(template, &|name| self.variable(name, place))
    }

    pub fn print(&mut self, line: &str) {
        self.caller.output.extend(line.bytes().chain([b'\n']));
    }
}
