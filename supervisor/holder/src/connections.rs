//! The holder's socket, and all that are connected to it.

use std::collections::BTreeMap;
use std::os::fd::AsFd;
use std::time::Duration;

use persist_model::Result;
use persist_model::holder::Control;
use persist_session::{ClientId, Input, Instant, Session};
use serde::{Deserialize, Serialize};

use crate::channel::Channel;
use crate::client::Client;
use crate::clock;
use crate::listener::Listener;
use crate::poll::{PollSet, Source};

/// After running out of descriptors, the connection stays queued, so accepting again at once would spin.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

#[derive(Serialize, Deserialize)]
pub struct Connections {
    listener: Listener,
    accept_after: Option<Instant>,
    clients: BTreeMap<ClientId, Client>,
    last: ClientId,
}

impl Connections {
    /// The connection on which the session was claimed.
    pub const FIRST_LINK: ClientId = ClientId(0);

    pub fn new(listener: Listener, link: Channel) -> Self {
        let clients = BTreeMap::from([(Self::FIRST_LINK, Client::supervisor(link))]);
        Self { listener, accept_after: None, clients, last: Self::FIRST_LINK }
    }

    pub fn replace_listener(&mut self, listener: Listener) {
        self.listener = listener;
    }

    pub fn register<'a>(&'a self, session: &Session, set: &mut PollSet<'a>) {
        for (&id, client) in &self.clients {
            let (fd, flags) = client.interest();
            set.add(Source::Client(id), fd, flags);
            set.until(client.deadline());
            let Some([input, output]) = client.terminal() else { continue };
            set.read(Source::Keys(id), session.wants_viewer_input().then_some(input));
            set.write((!session.viewer_output(id).is_empty()).then_some(output));
        }
        let pause = self.accept_after.filter(|after| *after > clock::instant());
        set.until(pause);
        set.read(Source::Listener, (session.has_started() && pause.is_none()).then(|| self.listener.as_fd()));
    }

    pub fn accept(&mut self) {
        let now = clock::instant();
        match self.listener.accept().map(|socket| socket.map(|socket| Client::accepted(socket, now))) {
            Ok(Some(Ok(client))) => {
                self.last.0 += 1;
                self.clients.insert(self.last, client);
            }
            Ok(Some(Err(fault))) => tracing::debug!("refused a connection: {fault}"),
            Ok(None) => {}
            Err(error) => {
                tracing::debug!("cannot accept a connection: {error}");
                self.accept_after = Some(now + ACCEPT_PAUSE);
            }
        }
    }

    pub fn fill(&mut self, id: ClientId) {
        self.clients.get_mut(&id).into_iter().for_each(Client::fill);
    }

    pub fn get(&self, id: ClientId) -> Option<&Client> {
        self.clients.get(&id)
    }

    /// Does something to a client, if it is still there. A fault costs only that connection.
    pub fn with(
        &mut self,
        id: ClientId,
        work: impl FnOnce(&mut Client) -> Result<Option<Input<'static>>>,
    ) -> Option<Input<'static>> {
        work(self.clients.get_mut(&id)?).unwrap_or_else(|fault| {
            tracing::debug!("{id:?} is gone: {fault}");
            self.remove(id);
            Some(Input::ClientGone(id))
        })
    }

    pub fn remove(&mut self, id: ClientId) {
        self.clients.remove(&id).into_iter().for_each(Client::restore_terminal);
    }

    /// Sends what fits, and returns the next thing that each client has said.
    pub fn exchange(&mut self) -> Vec<Input<'static>> {
        let (ids, now): (Vec<_>, _) = (self.clients.keys().copied().collect(), clock::instant());
        ids.into_iter().filter_map(|id| self.with(id, |client| client.poll(id, now))).collect()
    }

    /// Writes to each terminal what fits of its output.
    pub fn write_viewers(&self, session: &Session) -> Vec<Input<'static>> {
        let write = |(&client, connection): (&ClientId, &Client)| {
            let bytes = Some(session.viewer_output(client)).filter(|bytes| !bytes.is_empty())?;
            match connection.write_to_terminal(bytes) {
                Ok(count) => (count > 0).then_some(Input::ViewerWrote { client, count }),
                Err(_) => Some(Input::Control { client, control: Control::Detach }),
            }
        };
        self.clients.iter().filter_map(write).collect()
    }

    /// Sends what fits, and registers the clients that have more to be sent.
    pub fn flush<'a>(&'a mut self, set: &mut PollSet<'a>) {
        for client in self.clients.values_mut() {
            set.write(client.flush().then_some(&*client).map(|client| client.interest().0));
        }
    }
}
