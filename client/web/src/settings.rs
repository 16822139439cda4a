//! How a server is reached, and what follows from that.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::str::FromStr;

use persist_model::{Fault, FaultKind};
use tokio_rustls::rustls::pki_types::DnsName;

use crate::machine::machine_name;

#[derive(Debug, Clone)]
pub struct Settings {
    pub listen: SocketAddr,
    pub tls: Tls,
    /// Further names by which browsers may ask for the page.
    pub hosts: Vec<HostName>,
    pub read_only: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Tls {
    /// None on loopback, and a self-signed certificate anywhere else.
    Automatic,
    SelfSigned,
    Own {
        certificate: PathBuf,
        key: PathBuf,
    },
}

/// A DNS name or an IP address, in lower case.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostName(String);

impl FromStr for HostName {
    type Err = Fault;

    fn from_str(text: &str) -> Result<Self, Fault> {
        let name = text.trim_start_matches('[').trim_end_matches([']', '.']).to_lowercase();
        if name.parse::<IpAddr>().is_err() && DnsName::try_from(name.as_str()).is_err() {
            return Err(
                FaultKind::Invalid.because("give a name such as box.example.com, with no scheme or port")
            );
        }
        Ok(Self(name))
    }
}

/// As in a URL.
impl fmt::Display for HostName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.contains(':') { write!(f, "[{}]", self.0) } else { f.write_str(&self.0) }
    }
}

impl Settings {
    fn is_loopback(&self) -> bool {
        self.listen.ip().is_loopback()
    }

    pub(crate) fn uses_tls(&self) -> bool {
        self.tls != Tls::Automatic || !self.is_loopback()
    }

    /// Whether a browser that asks for `host` means this server. A stranger can point a name of theirs at any
    /// address, and so make their page its neighbour, but they cannot do that with an address itself.
    pub(crate) fn answers_to(&self, host: &HostName) -> bool {
        let HostName(name) = host;
        let known = match name.parse::<IpAddr>() {
            Ok(ip) => ip.is_loopback() || !self.is_loopback(),
            Err(_) if name == "localhost" => true,
            Err(_) => !self.is_loopback() && name.strip_suffix(".local").unwrap_or(name) == machine_name(),
        };
        known || self.hosts.contains(host)
    }

    pub(crate) fn url(&self, port: u16) -> String {
        let ip = self.listen.ip();
        let host = match self.hosts.first() {
            // Without TLS the name belongs to a proxy, whose port we do not know.
            Some(name) if self.uses_tls() => name.clone(),
            _ if ip.is_unspecified() => HostName(machine_name()),
            _ => HostName(ip.to_string()),
        };
        format!("{}://{host}:{port}/", if self.uses_tls() { "https" } else { "http" })
    }

    /// The options of `persist web` that give these settings.
    pub(crate) fn arguments(&self) -> Vec<String> {
        let mut arguments = vec![format!("--listen={}", self.listen)];
        match &self.tls {
            Tls::Automatic => {}
            Tls::SelfSigned => arguments.push("--tls".to_owned()),
            Tls::Own { certificate, key } => {
                arguments.extend([
                    format!("--cert={}", certificate.display()),
                    format!("--key={}", key.display()),
                ]);
            }
        }
        arguments.extend(self.hosts.iter().map(|host| format!("--allow-host={host}")));
        arguments.extend(self.read_only.then(|| "--read-only".to_owned()));
        arguments
    }
}
