//! `persist mcp`.

use clap::Args;
use persist_client::{Client, workspace_of};
use persist_model::{Context, Result};

#[derive(Args)]
#[command(after_help = "Sessions made with --private are never visible to it.")]
pub struct Mcp {
    /// Show the sessions of every workspace, not only of the one that this is started in
    #[arg(long)]
    all: bool,
    /// Offer only the tools that change nothing
    #[arg(long)]
    read_only: bool,
}

impl Mcp {
    pub async fn run(self) -> Result<()> {
        let cwd = std::env::current_dir().context("cannot tell the current directory")?;
        let workspace = (!self.all).then(|| workspace_of(&cwd));
        persist_mcp::serve(Client::new("mcp", crate::output::notice)?, workspace, self.read_only).await
    }
}
