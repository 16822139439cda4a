//! `persist relay`: iroh's own relay server, for a list of keys.

use std::net::SocketAddr;
use std::sync::Arc;

use iroh::EndpointId;
use iroh_relay::server::{Access, AccessControl, ClientRequest, RelayConfig, Server, ServerConfig};
use persist_model::{Context, Result};

#[derive(Debug)]
struct AllowList(Vec<EndpointId>);

impl AccessControl for AllowList {
    async fn on_connect(&self, request: &ClientRequest) -> Access {
        if self.0.contains(&request.endpoint_id()) { Access::Allow } else { Access::Deny { reason: None } }
    }
}

/// With no keys, it admits any.
pub async fn serve(listen: SocketAddr, allowed: &[&str], json: bool) -> Result<()> {
    let (mut config, mut relay) = (ServerConfig::default(), RelayConfig::new(listen));
    if !allowed.is_empty() {
        let parse =
            |key: &&str| key.trim().to_lowercase().parse().context(format!("--allow {key:?} is not a key"));
        relay.access = Arc::new(AllowList(allowed.iter().map(parse).collect::<Result<_>>()?));
    }
    config.relay = Some(relay);
    let mut server = Server::spawn(config)
        .await
        .map_err(|error| format!("{error:#}"))
        .context("cannot start the relay")?;
    let url = format!("http://{}", server.http_addr().unwrap_or(listen));
    if json {
        crate::print(&serde_json::json!({ "url": url }))?
    } else {
        println!("{url}")
    }
    server.join().await.context("the relay failed")?.context("the relay failed")
}
