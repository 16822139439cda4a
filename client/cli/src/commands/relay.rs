//! `persist relay`.

use std::net::SocketAddr;
use std::os::unix::process::CommandExt;

use clap::Args;
use persist_client::Client;
use persist_model::{Context, Result};

use super::web::listen_address;
use crate::output::Output;

#[derive(Args)]
#[command(
    after_help = "It speaks plain HTTP, for a proxy with TLS to stand in front of. It cannot read what it passes on."
)]
pub struct Relay {
    /// Where to listen; port 0 picks a free one
    #[arg(long, value_name = "ADDR:PORT", default_value = "127.0.0.1:3340", value_parser = listen_address)]
    listen: SocketAddr,
    /// Admit this key, and none that is not named; `persist remote status` shows a machine's keys
    #[arg(long, value_name = "KEY")]
    allow: Vec<String>,
}

impl Relay {
    pub fn run(self, client: &Client, output: Output) -> Result<()> {
        if self.allow.is_empty() {
            client.notify("with no --allow, whoever can reach this relay can use it");
        }
        let mut relay = client.pairing().command()?;
        relay
            .args(["relay", if output.json { "json" } else { "text" }, &self.listen.to_string()])
            .args(self.allow);
        Err(relay.exec()).context("cannot run the relay")
    }
}
