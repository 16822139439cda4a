//! Pairing machines with no ssh between them: the files of both sides, and starting the gateway.
//!
//! Nothing here touches the network. That is the work of another program, which is the `persist-remote` crate.

mod gateway;
mod roster;
mod ticket;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

use persist_link::Sockets;
use persist_model::{Context, FaultKind, Host, Launcher, Result, SessionName};
use persist_system::{Paths, daemon, private_dir, write_private};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::gateway::{GatewayRequest, GatewayState};
pub use self::roster::{Device, Rights, Roster, TICKET_LIFE};
pub use self::ticket::Ticket;
use crate::{Client, remote};

pub const PROGRAM: &str = "persist-remote";
/// The gateway gives each command that it runs the key of the device that asked, and `persist` looks its rights up.
pub const DEVICE_VAR: &str = "PERSIST_DEVICE";
/// The relay that stands for those of iroh's makers.
pub const PUBLIC_RELAY: &str = "public";

/// Where a gateway is found.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Address {
    /// Its public key, in hexadecimal.
    pub key: String,
    /// A URL, or [`PUBLIC_RELAY`].
    pub relay: String,
}

/// A machine that this one has joined.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PairedHost {
    pub address: Address,
    /// The public key by which that machine and its relay know this one.
    pub own_key: String,
}

/// A host's answer to a good ticket.
#[derive(Serialize, Deserialize)]
pub struct Joined {
    /// What it calls this machine.
    pub device: SessionName,
    pub rights: Rights,
}

#[derive(Clone)]
pub struct Pairing(Paths);

impl Client {
    pub fn pairing(&self) -> Pairing {
        Pairing(self.paths.clone())
    }

    /// Pairs this machine with the one that gave out `ticket`, which it will then know by `name`.
    pub async fn join(&self, ticket: &Ticket, name: &SessionName) -> Result<Joined> {
        let pairing = self.pairing();
        if pairing.host(name).is_ok_and(|host| host.address.key != ticket.address.key) {
            let advice = format!(
                "another machine is called '{name}'; choose a new name, or `persist remote leave {name}`"
            );
            return Err(FaultKind::Exists.because(advice));
        }
        if self.usable_config().hosts.iter().any(|host| host.as_str() == name.as_str()) {
            self.notify(&format!("`--host {name}` will no longer go through ssh"));
        }
        // With the ticket in a pipe, it is in no further command line.
        let (input, mut writer) = io::pipe().context("cannot make a pipe")?;
        write!(writer, "{ticket}").map(|()| drop(writer)).context("cannot pass the ticket on")?;
        let mut join = pairing.command()?;
        join.args(["join", name.as_str()]);
        remote::json_output(join, input.into()).await
    }
}

impl Pairing {
    fn folder(&self) -> PathBuf {
        self.0.state().join("remote")
    }

    /// Makes the folder for a file that is about to be written.
    pub fn prepare(&self, file: &Path) -> Result<()> {
        [&self.0.state(), &self.folder(), file.parent().unwrap_or(file)].into_iter().try_for_each(private_dir)
    }

    fn read<T: DeserializeOwned>(&self, file: &Path) -> Result<Option<T>> {
        let doing = format!("cannot read {}", file.display());
        match fs::read(file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            bytes => serde_json::from_slice(&bytes.context(&doing)?).context(doing),
        }
    }

    fn write(&self, file: &Path, value: &impl Serialize) -> Result<()> {
        let doing = format!("cannot write {}", file.display());
        self.prepare(file)?;
        write_private(file, &serde_json::to_vec_pretty(value).context(&doing)?).context(doing)
    }

    /// Logging out does not delete this folder.
    fn runtime(&self, name: &str) -> Result<PathBuf> {
        let runtime = self.0.runtime(Launcher::Direct).0;
        private_dir(&runtime).map(|()| runtime.join(name))
    }

    /// While the result lives, nothing cleans old sockets away.
    pub fn keep_sockets(&self) -> Option<fs::File> {
        self.0.runtime(Launcher::Direct).keep()
    }

    /// The links of a device, or else those that come through ssh.
    pub fn links(&self, device_key: Option<&str>) -> Result<Sockets> {
        self.runtime(&format!("links-{:.16}", device_key.unwrap_or("ssh"))).map(Sockets)
    }

    pub fn command(&self) -> Result<std::process::Command> {
        daemon::beside_us(PROGRAM).map(std::process::Command::new)
    }

    /// The `persist` that the gateway runs.
    pub fn persist(&self) -> Result<std::process::Command> {
        let mut persist = std::process::Command::new(daemon::beside_us("persist")?);
        persist.current_dir(&self.0.home);
        Ok(persist)
    }

    pub fn spawn_detached(&self, arguments: &[&str]) -> Result<()> {
        daemon::spawn(&daemon::beside_us(PROGRAM)?, arguments, &self.0)
    }

    /// A host's name obeys the rules for a session's, so it is a plain file name.
    fn host_file(&self, name: &SessionName, extension: &str) -> PathBuf {
        self.folder().join(format!("hosts/{name}.{extension}"))
    }

    /// Each host gets a key of its own, since a relay serves one process for each key.
    pub fn key_file_for(&self, name: &SessionName) -> PathBuf {
        self.host_file(name, "key")
    }

    /// Where the process listens that has the connection to a host.
    pub fn dialer_socket(&self, host: &PairedHost) -> Result<PathBuf> {
        self.runtime(&format!("dialer-{:.16}.sock", host.own_key))
    }

    pub fn host(&self, name: &SessionName) -> Result<PairedHost> {
        let missing = || FaultKind::NotFound.because(format!("no host '{name}' has been joined"));
        self.read(&self.host_file(name, "json"))?.ok_or_else(missing)
    }

    pub fn is_joined(&self, host: &Host) -> bool {
        host.as_str().parse().is_ok_and(|name| self.host_file(&name, "json").exists())
    }

    pub fn host_names(&self) -> Vec<SessionName> {
        let files = fs::read_dir(self.folder().join("hosts")).into_iter().flatten().flatten();
        let name = |file: fs::DirEntry| file.file_name().to_str()?.strip_suffix(".json")?.parse().ok();
        let mut names: Vec<_> = files.filter_map(name).collect();
        names.sort();
        names
    }

    pub fn add_host(&self, name: &SessionName, host: &PairedHost) -> Result<()> {
        self.write(&self.host_file(name, "json"), host)
    }

    pub fn forget_host(&self, name: &SessionName) -> Result<()> {
        self.host(name)?;
        let mut files = ["json", "key"].into_iter().map(|extension| self.host_file(name, extension));
        files.try_for_each(|file| fs::remove_file(&file).context(file.display()))
    }
}
