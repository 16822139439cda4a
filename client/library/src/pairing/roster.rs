//! The devices that may reach this machine, and the invitations that are open.

use std::fs::File;
use std::time::Duration;

use persist_model::{Context, FaultKind, Result, SessionId, SessionName, Timestamp};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Pairing, Ticket};

pub const TICKET_LIFE: Duration = Duration::from_secs(600);

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Rights {
    pub read_only: bool,
    /// By id, so that a later session of the same name is not shared.
    pub session: Option<SessionId>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Device {
    pub name: SessionName,
    /// Its public key, in hexadecimal.
    pub key: String,
    pub rights: Rights,
    pub paired: Timestamp,
    pub last_seen: Timestamp,
}

/// The secret itself is only in the ticket.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Invitation {
    digest: String,
    expires: Timestamp,
    rights: Rights,
    name: Option<SessionName>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Roster {
    pub devices: Vec<Device>,
    invitations: Vec<Invitation>,
}

fn digest(secret: &[u8]) -> String {
    hex::encode(Sha256::digest(secret))
}

impl Roster {
    pub fn device(&self, key: &str) -> Option<&Device> {
        self.devices.iter().find(|device| device.key == key)
    }

    pub fn is_inviting(&self) -> bool {
        self.invitations.iter().any(|invitation| invitation.expires > Timestamp::now())
    }

    pub(super) fn withdraw_invitations(&mut self) {
        self.invitations.clear();
    }

    /// Uses an invitation up. A device that is paired already is told so again, in case it missed the answer.
    pub fn admit(&mut self, key: &str, secret: &[u8], own_name: &str) -> Option<Device> {
        let (now, digest) = (Timestamp::now(), digest(secret));
        let Some(at) = self.invitations.iter().position(|it| it.digest == digest && it.expires > now) else {
            return self.device(key).cloned();
        };
        let Invitation { rights, name, .. } = self.invitations.remove(at);
        self.devices.retain(|device| device.key != key);
        let wanted = name.unwrap_or_else(|| SessionName::derive(own_name));
        let mut names = [wanted.clone()].into_iter().chain((2..).map(|number| wanted.with_suffix(number)));
        let name = names.find(|name| self.devices.iter().all(|device| device.name != *name))?;
        self.devices.push(Device { name, key: key.to_owned(), rights, paired: now, last_seen: now });
        self.devices.last().cloned()
    }
}

impl Pairing {
    pub fn roster(&self) -> Result<Roster> {
        self.read(&self.folder().join("devices.json")).map(Option::unwrap_or_default)
    }

    /// The gateway and the commands both change it, so each does so under a lock.
    pub fn change_roster<T>(&self, change: impl FnOnce(&mut Roster) -> T) -> Result<T> {
        let file = self.folder().join("devices.json");
        self.prepare(&file)?;
        let lock = File::open(self.folder()).and_then(|folder| folder.lock().map(|()| folder));
        let _lock = lock.context("cannot lock the list of devices")?;
        let before = self.roster()?;
        let mut roster = before.clone();
        let result = change(&mut roster);
        roster.invitations.retain(|invitation| invitation.expires > Timestamp::now());
        if roster != before {
            self.write(&file, &roster)?;
        }
        Ok(result)
    }

    /// Returns the ticket, and when it expires. Without a `name`, the device gets its own host name.
    pub async fn invite(&self, rights: Rights, name: Option<SessionName>) -> Result<(Ticket, Timestamp)> {
        let off =
            || FaultKind::Invalid.because("remote access is off; run `persist remote enable --relay URL`");
        let ticket = Ticket {
            address: self.own_address()?.ok_or_else(off)?,
            secret: uuid::Uuid::new_v4().into_bytes(),
        };
        let expires = Timestamp::now() + TICKET_LIFE;
        let invitation = Invitation { digest: digest(&ticket.secret), expires, rights, name };
        self.change_roster(|roster| roster.invitations.push(invitation))?;
        let stopped =
            || FaultKind::Failed.because("the gateway is not running; `persist remote enable` starts it");
        self.gateway_state().await?.map(|_| (ticket, expires)).ok_or_else(stopped)
    }

    /// Returns when its connections and terminals have been cut.
    pub async fn revoke(&self, name: &SessionName) -> Result<Device> {
        let remove =
            |roster: &mut Roster| roster.devices.extract_if(.., |device| device.name == *name).next();
        let device = self.change_roster(remove)?.ok_or_else(|| {
            FaultKind::NotFound
                .because(format!("there is no device '{name}'; `persist remote devices` shows them"))
        })?;
        self.links(Some(&device.key))?.end_all();
        self.gateway_state().await?;
        Ok(device)
    }
}
