//! `persist web`: the sessions in a browser. It is a shell on the network, so the defaults are strict.
//!
//! A connection passes `listener` (TLS, limits) and each request passes `guard` (Host, Origin, token) before `api`
//! answers it from the client library. The page's own sources are in `../page`.

mod address;
mod api;
mod guard;
mod input;
mod listener;
pub mod page;
mod settings;
mod socket;
mod terminal;
mod tls;
mod token;
pub mod unit;
mod watch;

use std::future::pending;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use persist_client::{Client, View};
use persist_protocol::{Context, FaultKind, Paths, Result, private_dir};
use sd_notify::NotifyState;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

pub use address::Address;
pub use settings::{HostName, Settings, Tls};
pub use token::Token;

/// What every request can reach.
struct Site {
    /// Blind to private sessions.
    client: Client,
    settings: Settings,
    token: Token,
    failures: guard::Failures,
    outcomes: Mutex<input::Outcomes>,
}

/// Serves until a signal says to stop. `ready` is called once connections are accepted.
pub async fn serve(
    client: Client,
    settings: Settings,
    ready: impl FnOnce(Address) -> Result<()>,
) -> Result<()> {
    let paths = client.paths.clone();
    let token = Token::open(&paths)?;
    let identity = tls::Identity::load(&settings, &paths)?;
    let socket = bind(&settings).await?;
    let port = socket.local_addr().context("cannot tell the port")?.port();
    let address = Address {
        url: settings.url(port),
        fingerprint: identity.as_ref().map(|identity| identity.fingerprint.clone()),
        read_only: settings.read_only,
    };
    let _published = address.publish(&paths, settings.listen.ip(), port)?;

    let client = client.with_view(View { hide_private: true, ..View::default() });
    let site = Arc::new(Site {
        client,
        settings,
        token,
        failures: guard::Failures::default(),
        outcomes: Mutex::default(),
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

async fn bind(Settings { listen, .. }: &Settings) -> Result<TcpListener> {
    TcpListener::bind(listen).await.map_err(|error| {
        FaultKind::Failed.because(format!(
            "cannot listen on {listen}: {error}; choose another address with --listen, \
             or see a page that is already served with `persist web --show`"
        ))
    })
}

async fn caught(kind: SignalKind) {
    match signal(kind) {
        Ok(mut signals) => _ = signals.recv().await,
        Err(_) => pending().await,
    }
}

/// Where the token, the self-signed certificate and the running servers' addresses are kept.
fn state_folder(paths: &Paths) -> Result<PathBuf> {
    let folder = paths.state().join("web");
    private_dir(&folder).map(|()| folder)
}

fn machine_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().to_lowercase()
}
