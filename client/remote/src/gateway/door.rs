//! Who gets in. iroh proves which key is calling, and authorises nobody.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use iroh::Endpoint;
use iroh::endpoint::{Connection, Incoming};
use persist_client::link::frames::{Reader, Writer};
use persist_client::pairing::{Joined, Pairing, Roster};
use persist_model::{Context, Result, Timestamp};
use tokio::io::AsyncReadExt;
use tokio::task::{JoinSet, spawn_local};
use tokio::time::timeout;

use super::command;
use crate::network::lost;
use crate::protocol::{Join, PAIRING, REFUSED};

/// How many callers may be unknown at once, for how long, and how much each may say.
const MAX_STRANGERS: usize = 64;
const STRANGER_TIME: Duration = Duration::from_secs(10);
const STRANGER_BYTES: u64 = 1024;

pub struct Door {
    pairing: Pairing,
    /// In memory, so that a stranger costs no reading of files.
    roster: RefCell<Roster>,
    /// By the device's key. A device has one dialer, so a new connection replaces the last.
    connections: RefCell<HashMap<String, Connection>>,
}

impl Door {
    pub fn new(pairing: Pairing) -> Result<Self> {
        Ok(Self { roster: pairing.roster()?.into(), pairing, connections: RefCell::default() })
    }

    /// A roster that cannot be read has nobody on it.
    pub fn refresh(&self) {
        let roster =
            self.pairing.roster().inspect_err(|fault| tracing::error!("{fault}")).unwrap_or_default();
        for (_, connection) in self.connections.borrow_mut().extract_if(|key, _| roster.device(key).is_none())
        {
            connection.close(REFUSED.into(), b"");
        }
        self.roster.replace(roster);
    }

    pub fn connected(&self) -> Vec<String> {
        self.connections.borrow().keys().cloned().collect()
    }

    pub async fn admit_all(self: Rc<Self>, endpoint: &Endpoint) {
        let mut strangers = JoinSet::new();
        while let Some(incoming) = endpoint.accept().await {
            while strangers.try_join_next().is_some() {}
            if strangers.len() < MAX_STRANGERS {
                strangers.spawn_local(timeout(STRANGER_TIME, self.clone().admit(incoming)));
            } else {
                incoming.ignore();
            }
        }
    }

    async fn admit(self: Rc<Self>, incoming: Incoming) {
        let Ok(connection) = incoming.await else { return };
        let key = connection.remote_id().to_string();
        let is_known = self.roster.borrow().device(&key).is_some();
        if connection.alpn() != PAIRING && is_known {
            spawn_local(self.serve(key, connection));
            return;
        }
        let may_pair = connection.alpn() == PAIRING && (is_known || self.roster.borrow().is_inviting());
        if may_pair && let Err(fault) = self.pair(&key, &connection).await {
            tracing::debug!("pairing: {fault}");
        }
        connection.close(REFUSED.into(), b"");
    }

    async fn pair(&self, key: &str, connection: &Connection) -> Result<()> {
        let (send, receive) = connection.accept_bi().await.map_err(lost)?;
        let Join { secret, name } = Reader::new(receive.take(STRANGER_BYTES)).next().await?;
        let admit = |roster: &mut Roster| roster.admit(key, &secret, &name);
        admit(&mut self.roster.borrow().clone()).ok_or("no such invitation").context("refused")?;
        let device = self.pairing.change_roster(admit)?.ok_or("it has been withdrawn").context("refused")?;
        self.refresh();
        tracing::info!("paired the device '{}'", device.name);
        let mut writer = Writer::new(send);
        writer.send(&Joined { device: device.name, rights: device.rights }).await?;
        connection.closed().await;
        Ok(())
    }

    async fn serve(self: Rc<Self>, key: String, connection: Connection) {
        let replaced = self.connections.borrow_mut().insert(key.clone(), connection.clone());
        replaced.inspect(|old| old.close(0u32.into(), b""));
        self.note_seen(&key);
        // Dropping these ends their commands.
        let mut commands = JoinSet::new();
        while let Ok((send, receive)) = connection.accept_bi().await {
            while commands.try_join_next().is_some() {}
            commands.spawn(command::serve(self.pairing.clone(), key.clone(), send, receive));
        }
        self.connections.borrow_mut().retain(|_, other| other.stable_id() != connection.stable_id());
        self.note_seen(&key);
    }

    fn note_seen(&self, key: &str) {
        let note = |roster: &mut Roster| {
            roster
                .devices
                .iter_mut()
                .filter(|it| it.key == key)
                .for_each(|it| it.last_seen = Timestamp::now());
        };
        if let Err(fault) = self.pairing.change_roster(note) {
            tracing::warn!("noting when a device was seen: {fault}");
        }
    }
}
