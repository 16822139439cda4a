//! persist on other machines, through the user's own ssh or through a pairing.

mod install;
mod sessions;
pub mod ssh;

use std::ffi::OsString;
use std::process::{Command, Output, Stdio};

use persist_model::{Context, FaultKind, Host, Result};
use serde::de::DeserializeOwned;

pub use self::install::install_on;
pub use self::sessions::HostFeed;
use crate::Client;
use crate::pairing::Pairing;

/// The status for a machine that could not be reached, or was lost. It is ssh's.
pub const UNREACHABLE: u8 = 255;

/// The status for a machine that has no persist. It is a shell's.
pub const NOT_INSTALLED: u8 = 127;

/// The way to one machine. Both kinds are a process with the command's input, output and status.
#[derive(Clone)]
pub struct Route {
    pub host: Host,
    pairing: Option<Pairing>,
}

impl Client {
    /// A host that has been joined comes before one that ssh knows by the same name.
    pub fn route(&self, host: Host) -> Route {
        Route { pairing: Some(self.pairing()).filter(|pairing| pairing.is_joined(&host)), host }
    }

    /// The hosts in config.toml, and then those that have been joined.
    pub fn routes(&self) -> Vec<Route> {
        let mut hosts = self.usable_config().hosts;
        let joined =
            self.pairing().host_names().into_iter().filter_map(|name| name.to_string().try_into().ok());
        let joined: Vec<Host> = joined.filter(|host| !hosts.contains(host)).collect();
        hosts.extend(joined);
        hosts.into_iter().map(|host| self.route(host)).collect()
    }
}

impl Route {
    pub fn is_ssh(&self) -> bool {
        self.pairing.is_none()
    }

    /// `persist ARGUMENTS` there, with no terminal.
    pub fn persist(&self, ssh_options: &[String], arguments: &[OsString]) -> Result<Command> {
        let Some(pairing) = &self.pairing else { return ssh::persist(&self.host, ssh_options, arguments) };
        let mut command = pairing.command()?;
        command.args(["run", self.host.as_str()]).args(arguments);
        Ok(command)
    }

    /// Options for ssh, with what makes them hold for its jump hosts too.
    pub async fn for_every_hop(&self, options: &[&str]) -> Vec<String> {
        if self.is_ssh() { ssh::for_every_hop(&self.host, options).await } else { Vec::new() }
    }
}

/// Runs a command to its end, and ends it if the future is dropped.
async fn output(command: Command, input: Stdio) -> Result<Output> {
    let doing = format!("cannot run {}", command.get_program().display());
    tokio::process::Command::from(command).stdin(input).kill_on_drop(true).output().await.context(doing)
}

/// Its last line, since a start-up file may print something first.
pub(crate) async fn json_output<T: DeserializeOwned>(command: Command, input: Stdio) -> Result<T> {
    let output = output(command, input).await?;
    if !output.status.success() {
        return Err(FaultKind::Disconnected.because(last_line(&output.stderr)));
    }
    serde_json::from_str(&last_line(&output.stdout)).context("its answer cannot be read")
}

fn last_line(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    let line = text.trim_end().lines().last().unwrap_or_default();
    line.strip_prefix("persist: ").unwrap_or(line).to_owned()
}
