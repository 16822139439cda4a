//! `persist link`, which `--host` runs on the other machine to get a terminal there.

use std::env;
use std::process::Command;

use clap::Args;
use persist_client::pairing::DEVICE_VAR;
use persist_client::{Client, link};
use persist_model::{Context, Result};

#[derive(Args)]
pub struct Link {
    /// Be the link's server, and not the bridge to it
    #[arg(long)]
    serve: bool,
}

impl Link {
    pub async fn run(self, client: &Client) -> Result<()> {
        if self.serve {
            return link::server::serve().await;
        }
        let mut server = Command::new(env::current_exe().context("cannot find the running program")?);
        server.args(["link", "--serve"]);
        link::bridge::run(&client.pairing().links(env::var(DEVICE_VAR).ok().as_deref())?, server).await
    }
}
