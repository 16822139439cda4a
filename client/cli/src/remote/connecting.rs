//! When to give up on a reconnection and start afresh: soon if the network is silent, and late if a login is slow.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use persist_client::os;
use persist_client::remote::ssh;
use persist_model::Host;
use tokio::time::sleep;

const SHORTEST: Duration = Duration::from_secs(5);
const LONGEST: Duration = Duration::from_secs(120);
/// Longer than [`SHORTEST`], after which ssh tries a host's next address.
const UNREACHABLE_AFTER: Duration = Duration::from_secs(6);

/// ssh's `ConnectTimeout`, which lasts until the server's greeting.
#[derive(Clone, Copy)]
pub enum ConnectTimeout {
    Direct(Duration),
    /// The whole login at a jump host comes before the greeting, and may wait for a person.
    Proxied,
}

impl ConnectTimeout {
    pub async fn of(host: &Host) -> Self {
        for keyword in ["proxyjump", "proxycommand"] {
            if ssh::setting(host.as_str(), keyword).await.is_some() {
                return Self::Proxied;
            }
        }
        Self::Direct(SHORTEST)
    }

    pub fn option(self) -> String {
        let limit = if let Self::Direct(limit) = self { limit } else { LONGEST };
        format!("-oConnectTimeout={}", limit.as_secs())
    }

    /// The limit after an attempt that failed. One that ran out may have been too short for a busy server.
    pub fn after(self, lasted: Duration) -> Self {
        match self {
            Self::Proxied => self,
            Self::Direct(limit) if lasted >= limit => Self::Direct(LONGEST.min(limit * 2)),
            Self::Direct(_) => Self::Direct(SHORTEST),
        }
    }
}

/// Returns when ssh or its proxy has waited too long for a TCP connection. The kernel would go on for minutes, with
/// pauses so long that it misses the network's return.
pub async fn until_unreachable(ssh: u32) {
    let mut since = HashMap::new();
    loop {
        sleep(Duration::from_millis(250)).await;
        let proxies = os::descendants(ssh).into_iter().map(|proxy| proxy.pid);
        for socket in proxies.chain([ssh]).flat_map(os::connecting_sockets) {
            if since.entry(socket).or_insert_with(Instant::now).elapsed() >= UNREACHABLE_AFTER {
                return;
            }
        }
    }
}
