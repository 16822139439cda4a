//! iroh endpoints that contact only the relay that the user named, and their peers.

use std::path::Path;
use std::time::Duration;
use std::{fmt, fs, io};

use iroh::dns::DnsResolver;
use iroh::endpoint::{Connection, ConnectionError, QuicTransportConfig, presets};
use iroh::tls::CaTlsConfig;
use iroh::{
    Endpoint, EndpointAddr, NetReportConfig, RelayConfig, RelayMap, RelayMode, RelayUrl, SecretKey, Watcher,
};
use persist_client::os;
use persist_client::pairing::{Address, PUBLIC_RELAY, Pairing};
use persist_model::{Context, Fault, FaultKind, Result};
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::protocol::REFUSED;

/// How long one try at the relay's port, or at a handshake, may take.
const ATTEMPT: Duration = Duration::from_secs(5);
/// A silent connection ends after this. ssh is given as long.
const IDLE: Duration = Duration::from_secs(120);
const MAX_COMMANDS: u32 = 100;

pub enum Relay {
    Public,
    Own(RelayUrl),
}

impl Relay {
    pub fn parse(text: &str) -> Result<Self> {
        if text == PUBLIC_RELAY {
            return Ok(Self::Public);
        }
        let is_web = |url: &RelayUrl| ["http", "https"].contains(&url.scheme()) && url.username().is_empty();
        text.parse().ok().filter(is_web).map(Self::Own).ok_or_else(|| {
            FaultKind::Invalid
                .because(format!("{text:?} is not a relay; give an http or https URL, or `{PUBLIC_RELAY}`"))
        })
    }

    fn map(&self) -> RelayMap {
        match self {
            Self::Public => RelayMode::Default.relay_map(),
            // Asking a relay for our public address needs its certificate.
            Self::Own(url) if url.scheme() == "http" => RelayConfig::new(url.clone(), None).into(),
            Self::Own(url) => url.clone().into(),
        }
    }

    /// Returns when the relay takes a TCP connection, and tells `failed` of each try that it does not.
    ///
    /// iroh's own retries grow to 16 s apart, and TCP's to two minutes. These begin every `pause`, and overlap.
    pub async fn until_reachable(&self, pause: Duration, mut failed: impl FnMut(String)) {
        let (urls, mut tries) = (self.map().urls::<Vec<_>>(), JoinSet::new());
        let mut ticks = tokio::time::interval(pause);
        for url in urls.iter().cycle() {
            let port = url.port_or_known_default().unwrap_or_default();
            let place = format!("{}:{port}", url.host_str().unwrap_or_default());
            loop {
                tokio::select! {
                    _ = ticks.tick() => break,
                    Some(Ok(outcome)) = tries.join_next() => match outcome {
                        Ok(Ok(_)) => return,
                        Ok(Err(error)) => failed(format!("the relay {self} cannot be reached: {error}")),
                        Err(_) => failed(format!("the relay {self} does not answer")),
                    },
                }
            }
            tries.spawn(timeout(ATTEMPT, TcpStream::connect(place)));
        }
    }

    /// What to say if its port answers, and an endpoint still does not get in.
    pub fn not_joined(&self) -> String {
        format!("{self} does not act as a relay, or its certificate is not trusted")
    }

    /// With no `protocols`, it takes no connections.
    pub async fn bind(&self, key: &SecretKey, protocols: &[&[u8]]) -> Result<Endpoint> {
        // The defaults would publish our address, ask outside DNS servers, and look for a captive portal.
        let mut reports = NetReportConfig::minimal();
        reports.https_probes = true;
        let transport = QuicTransportConfig::builder()
            .max_idle_timeout(IDLE.try_into().ok())
            .max_concurrent_bidi_streams(if protocols.is_empty() { 0 } else { MAX_COMMANDS }.into())
            .max_concurrent_uni_streams(0u32.into())
            .datagram_receive_buffer_size(None)
            .receive_window((8u32 << 20).into());
        // A small system may have no roots, and only a relay of the user's own may need a root of their own.
        let needs_roots = matches!(self, Self::Own(url) if url.scheme() == "https");
        let builder = Endpoint::builder(presets::Minimal)
            .secret_key(key.clone())
            .alpns(protocols.iter().map(|protocol| protocol.to_vec()).collect())
            .relay_mode(RelayMode::Custom(self.map()))
            .dns_resolver(DnsResolver::builder().with_system_defaults().disable_fallback().build())
            .ca_tls_config(if needs_roots { CaTlsConfig::system() } else { CaTlsConfig::embedded() })
            .net_report_config(reports)
            .transport_config(transport.build());
        builder.bind().await.context("cannot use the network")
    }
}

impl fmt::Display for Relay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Public => f.write_str(PUBLIC_RELAY),
            Self::Own(url) => f.write_str(url.as_str().trim_end_matches('/')),
        }
    }
}

/// Makes the key if there is none.
pub fn own_key(pairing: &Pairing, file: &Path) -> Result<SecretKey> {
    let doing = format!("cannot use the key in {}", file.display());
    match fs::read_to_string(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let key = SecretKey::generate();
            pairing.prepare(file)?;
            os::write_private(file, hex::encode(key.to_bytes()).as_bytes()).context(doing).map(|()| key)
        }
        text => hex::FromHex::from_hex(text.context(&doing)?.trim())
            .context(doing)
            .map(|it| SecretKey::from_bytes(&it)),
    }
}

pub fn is_online(endpoint: &Endpoint) -> bool {
    endpoint.home_relay_status().get().iter().any(|status| status.is_connected())
}

/// Why the relay has turned an endpoint away, if it has.
pub fn denial(endpoint: &Endpoint) -> Option<String> {
    let statuses = endpoint.home_relay_status().get();
    let denied = statuses.iter().find(|status| status.auth_denied_reason().is_some())?;
    Some(format!("the relay {} does not admit this key; add `--allow {}` there", denied.url(), endpoint.id()))
}

/// The endpoint must be kept for as long as the connection is.
pub type Connected = (Endpoint, Connection);

/// Connects to a gateway from a new endpoint.
pub async fn connect(to: &Address, key: &SecretKey, protocol: &[u8]) -> Result<Connected> {
    let relay = Relay::parse(&to.relay)?;
    let mut trouble = format!("the relay {relay} does not answer");
    let reach = relay.until_reachable(Duration::from_millis(250), |cause| trouble = cause);
    if timeout(ATTEMPT, reach).await.is_err() {
        return Err(FaultKind::Disconnected.because(trouble));
    }
    let endpoint = relay.bind(key, &[]).await?;
    let gateway = EndpointAddr::new(to.key.parse().context("the host's key")?);
    let gateway = relay.map().urls::<Vec<_>>().into_iter().fold(gateway, EndpointAddr::with_relay_url);
    // A relay drops what is sent to a gateway that is away, and a handshake's own retries grow ever further apart.
    let mut tries = JoinSet::new();
    for _ in 0..ATTEMPT.as_secs() {
        let (from, gateway, protocol) = (endpoint.clone(), gateway.clone(), protocol.to_vec());
        tries.spawn(async move { from.connect(gateway, &protocol).await });
        tokio::select! {
            Some(connection) = first_success(&mut tries) => return Ok((endpoint, connection)),
            () = sleep(Duration::from_secs(1)) => {}
        }
        if let Some(denial) = denial(&endpoint) {
            return Err(FaultKind::Failed.because(denial));
        }
    }
    Err(FaultKind::Disconnected.because(match is_online(&endpoint) {
        true => format!("it is not at the relay {relay}; it may be off, or `persist doctor` there says why"),
        false => relay.not_joined(),
    }))
}

async fn first_success<T: 'static, E: 'static>(tries: &mut JoinSet<Result<T, E>>) -> Option<T> {
    loop {
        if let Ok(Ok(success)) = tries.join_next().await? {
            return Some(success);
        }
    }
}

pub fn is_refused(connection: &Connection) -> bool {
    matches!(connection.close_reason(), Some(ConnectionError::ApplicationClosed(close)) if close.error_code == REFUSED.into())
}

pub fn lost(cause: impl fmt::Display) -> Fault {
    FaultKind::Disconnected.because(format!("the connection was lost: {cause}"))
}
