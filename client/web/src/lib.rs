//! `persist web`: the sessions in a browser. It is a shell on the network, so the defaults are strict.
//!
//! A connection passes `listener` (TLS, limits) and each request passes `guard` (Host, Origin, token) before `api`
//! answers it from the client library. The page's own sources are in `../page`.

mod address;
mod api;
mod control;
mod failures;
mod guard;
mod input;
mod listener;
mod machine;
mod outcomes;
pub mod page;
mod reading;
mod refusal;
mod resize;
mod settings;
mod sight;
mod site;
mod socket;
mod terminal;
mod tls;
mod token;
pub mod unit;
mod watch;

use std::future::pending;
use std::sync::{Arc, Mutex};

use persist_client::{Client, View};
use persist_model::{Context, Result};
use sd_notify::NotifyState;
use tokio::signal::unix::{SignalKind, signal};

pub use address::Address;
pub use settings::{HostName, Settings, Tls};
pub use token::Token;

use crate::site::Site;

/// Serves until a signal says to stop. `ready` is called once connections are accepted.
pub async fn serve(
    client: Client,
    settings: Settings,
    ready: impl FnOnce(Address) -> Result<()>,
) -> Result<()> {
    let folders = client.folders();
    let token = Token::open(&folders)?;
    let identity = tls::Identity::load(&settings, &folders)?;
    let socket = listener::bind(&settings).await?;
    let port = socket.local_addr().context("cannot tell the port")?.port();
    let address = Address {
        url: settings.url(port),
        fingerprint: identity.as_ref().map(|identity| identity.fingerprint.clone()),
        read_only: settings.read_only,
    };
    let _published = address.publish(&folders, settings.listen.ip(), port)?;

    let client = client.with_view(View { hide_private: true, ..View::default() });
    let site = Arc::new(Site {
        client,
        settings,
        token,
        failures: failures::Failures::default(),
        outcomes: Mutex::default(),
        resized: resize::Resized::default(),
    });
    let rotations = site.token.follow()?;
    let accepting = listener::run(socket, identity.map(|identity| identity.acceptor), api::router(&site));
    ready(address)?;
    _ = sd_notify::notify(&[NotifyState::Ready]);
    tokio::select! {
        () = accepting => Ok(()),
        failed = rotations => failed,
        () = caught(SignalKind::terminate()) => Ok(()),
        () = caught(SignalKind::interrupt()) => Ok(()),
    }
}

async fn caught(kind: SignalKind) {
    match signal(kind) {
        Ok(mut signals) => _ = signals.recv().await,
        Err(_) => pending().await,
    }
}
