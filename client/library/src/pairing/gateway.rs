//! Turning the gateway on and off, and asking it how it is.

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use persist_link::frames::{Reader, Writer};
use persist_model::{Context, FaultKind, Launcher, Result};
use persist_system::{GATEWAY_UNIT, daemon};
use persist_wire::{Backoff, socket};
use serde::{Deserialize, Serialize};
use tokio::net::UnixStream;
use tokio::time::timeout;

use super::{Address, PROGRAM, Pairing, Roster};
use crate::{Client, remote};

const PATIENCE: Duration = Duration::from_secs(10);
const POLLS: Backoff =
    Backoff::new(Duration::from_millis(5), Duration::from_millis(100)).giving_up_after(PATIENCE);

/// The gateway answers each with its [`GatewayState`].
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GatewayRequest {
    /// Read the roster again, and cut off whoever is no longer on it.
    Refresh,
    Stop,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct GatewayState {
    pub pid: u32,
    /// It is connected to its relay.
    pub is_online: bool,
    /// Why it is not, once that is known.
    pub trouble: Option<String>,
    /// The keys of the devices that are connected.
    pub connected: Vec<String>,
}

impl Pairing {
    fn address_file(&self) -> PathBuf {
        self.folder().join("gateway.json")
    }

    pub fn gateway_key_file(&self) -> PathBuf {
        self.folder().join("gateway.key")
    }

    pub fn gateway_socket(&self) -> Result<PathBuf> {
        self.runtime("gateway.sock")
    }

    /// `None` while remote access is off.
    pub fn own_address(&self) -> Result<Option<Address>> {
        self.read(&self.address_file())
    }

    /// `None` if it is not running.
    pub async fn gateway_state(&self) -> Result<Option<GatewayState>> {
        self.ask_gateway(GatewayRequest::Refresh).await
    }

    async fn ask_gateway(&self, request: GatewayRequest) -> Result<Option<GatewayState>> {
        let ask = async {
            let mut stream =
                UnixStream::from_std(socket::connect(&self.gateway_socket()?)?).context("the gateway")?;
            Writer::new(&mut stream).send(&request).await?;
            Reader::new(stream).next().await
        };
        match timeout(PATIENCE, ask).await.context("the gateway does not answer")? {
            Err(fault) if fault.kind == FaultKind::Disconnected => Ok(None),
            state => state.map(Some),
        }
    }

    async fn stop_gateway(&self) -> Result<()> {
        let (mut polls, mut state) = (POLLS, self.ask_gateway(GatewayRequest::Stop).await?);
        while state.is_some() && polls.wait().await {
            state = self.gateway_state().await?;
        }
        Ok(())
    }
}

impl Client {
    /// Starts the gateway afresh, and returns when it has reached the relay or knows why not.
    pub async fn enable_gateway(&self, relay: &str) -> Result<(Address, GatewayState)> {
        let pairing = self.pairing();
        let mut describe = pairing.command()?;
        describe.args(["address", relay]);
        let address: Address = remote::json_output(describe, Stdio::null()).await?;
        if pairing.own_address()?.is_some_and(|old| old != address) && !pairing.roster()?.devices.is_empty() {
            self.notify("the paired devices look for this machine at the old relay, so each must join again");
        }
        pairing.write(&pairing.address_file(), &address)?;
        let launcher = self.prepare().await?;
        pairing.stop_gateway().await?;
        if launcher == Launcher::Systemd {
            let unit = self.optional_unit(GATEWAY_UNIT).await?;
            unit.stop().await?;
            let roots = std::env::var_os("SSL_CERT_FILE").map(|file| ("SSL_CERT_FILE", file.into()));
            unit.install(&daemon::beside_us(PROGRAM)?, &[], roots.as_slice())?;
            unit.start().await?;
        } else {
            self.notify("without a lingering systemd user manager, run this again after each reboot");
            pairing.spawn_detached(&["gateway"])?;
        }
        let mut polls = POLLS;
        loop {
            let (state, is_late) = (pairing.gateway_state().await?, !polls.wait().await);
            match state {
                Some(state) if state.is_online || state.trouble.is_some() || is_late => {
                    return Ok((address, state));
                }
                None if is_late => {
                    let log = self.paths.log_file();
                    return Err(FaultKind::Failed
                        .because(format!("the gateway did not start; see {}", log.display())));
                }
                _ => {}
            }
        }
    }

    /// The devices stay paired, and open invitations are withdrawn. Returns whether it was on.
    pub async fn disable_gateway(&self) -> Result<bool> {
        let pairing = self.pairing();
        if !pairing.address_file().exists() {
            return Ok(false);
        }
        fs::remove_file(pairing.address_file()).context(pairing.address_file().display())?;
        pairing.stop_gateway().await?;
        if let Ok(unit) = self.optional_unit(GATEWAY_UNIT).await {
            unit.stop().await?;
            unit.remove().await?;
        }
        pairing.change_roster(Roster::withdraw_invitations)?;
        for device in pairing.roster()?.devices {
            pairing.links(Some(&device.key))?.end_all();
        }
        Ok(true)
    }
}
