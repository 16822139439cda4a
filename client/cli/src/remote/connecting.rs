//! When to give up on a reconnection and start afresh: soon if the network is silent, and late if a login is slow.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use persist_client::{os, remote};
use persist_model::Host;
use tokio::time::sleep;

use super::ending::Ending;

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
        let is_proxy = |line: &[u8]| line.starts_with(b"proxyjump ") || line.starts_with(b"proxycommand ");
        match remote::output(remote::ssh(host, &["-G"])).await {
            Ok(config) if !config.stdout.split(|&byte| byte == b'\n').any(is_proxy) => Self::Direct(SHORTEST),
            _ => Self::Proxied,
        }
    }

    pub fn option(self) -> String {
        let limit = if let Self::Direct(limit) = self { limit } else { LONGEST };
        format!("-oConnectTimeout={}", limit.as_secs())
    }

    /// The limit for the next attempt. One that ran out may have been too short for a busy server.
    pub fn after(self, ending: &Ending, lasted: Duration) -> Self {
        match (self, ending) {
            (Self::Proxied, _) => self,
            (Self::Direct(limit), Ending::NotConnected) if lasted >= limit => {
                Self::Direct(LONGEST.min(limit * 2))
            }
            _ => Self::Direct(SHORTEST),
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
