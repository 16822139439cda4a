//! The gateway: stays at its relay, and lets in the devices on the roster.

mod command;
mod door;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use iroh::{Endpoint, Watcher};
use persist_client::link::frames::{Reader, Writer};
use persist_client::os;
use persist_client::pairing::{GatewayRequest, GatewayState, Pairing};
use persist_model::{Context, Result};
use tokio::net::UnixListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{sleep, timeout};

use self::door::Door;
use crate::network::{self, Relay, is_online};
use crate::protocol::{COMMANDS, PAIRING};

/// How long an endpoint gets to join a relay that can be reached.
const JOIN_TIMEOUT: Duration = Duration::from_secs(10);
const PROBE_PAUSE: Duration = Duration::from_secs(1);
/// For telling the devices that we are going, and for a request from this machine.
const BRIEF: Duration = Duration::from_secs(1);

struct Gateway {
    relay: Relay,
    door: Rc<Door>,
    control: UnixListener,
    trouble: RefCell<Option<String>>,
}

pub async fn serve(pairing: Pairing) -> Result<()> {
    let Some(address) = pairing.own_address()? else { return Ok(()) };
    let key = network::own_key(&pairing, &pairing.gateway_key_file())?;
    let socket = pairing.gateway_socket()?;
    let _kept = pairing.keep_sockets();
    let control = UnixListener::from_std(os::listen_at(&socket)?).context("cannot listen")?;
    let mut terminate = signal(SignalKind::terminate()).context("cannot handle signals")?;
    let door = Rc::new(Door::new(pairing)?);
    let gateway =
        Gateway { relay: Relay::parse(&address.relay)?, door, control, trouble: RefCell::default() };
    loop {
        let endpoint = gateway.relay.bind(&key, &[COMMANDS, PAIRING]).await?;
        let is_stopped = tokio::select! {
            () = gateway.door.clone().admit_all(&endpoint) => false,
            () = gateway.until_stuck(&endpoint) => false,
            () = gateway.obey(&endpoint) => true,
            _ = terminate.recv() => true,
        };
        _ = timeout(if is_stopped { BRIEF } else { BRIEF / 10 }, endpoint.close()).await;
        if is_stopped {
            return std::fs::remove_file(&socket).context(socket.display());
        }
    }
}

impl Gateway {
    /// Returns when a new endpoint would be at the relay sooner than this one, whose retries grow ever further apart.
    async fn until_stuck(&self, endpoint: &Endpoint) {
        loop {
            let mut statuses = endpoint.home_relay_status();
            while is_online(endpoint) && statuses.updated().await.is_ok() {}
            let stuck = async {
                let mut was_away = false;
                let note = |cause| {
                    self.trouble.replace(Some(cause));
                    was_away = true;
                };
                self.relay.until_reachable(PROBE_PAUSE, note).await;
                if !was_away {
                    sleep(JOIN_TIMEOUT).await;
                    self.trouble.replace(Some(self.relay.not_joined()));
                }
            };
            tokio::select! {
                () = endpoint.online() => drop(self.trouble.take()),
                () = stuck => return,
            }
        }
    }

    /// Returns when it is asked to stop.
    async fn obey(&self, endpoint: &Endpoint) {
        while let Ok((mut stream, _)) = self.control.accept().await {
            let Ok(Ok(request)) = timeout(BRIEF, Reader::new(&mut stream).next::<GatewayRequest>()).await
            else {
                continue;
            };
            self.door.refresh();
            let is_online = is_online(endpoint);
            let trouble = network::denial(endpoint).or(self.trouble.borrow().clone()).filter(|_| !is_online);
            let state = GatewayState {
                pid: std::process::id(),
                is_online,
                trouble,
                connected: self.door.connected(),
            };
            _ = Writer::new(stream).send(&state).await;
            if request == GatewayRequest::Stop {
                return;
            }
        }
    }
}
