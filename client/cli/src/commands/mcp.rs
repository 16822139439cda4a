//! `persist mcp`.

use std::path::PathBuf;

use clap::Args;
use persist_client::{Client, os};
use persist_mcp::Scope;
use persist_model::{Context, Result};

#[derive(Args)]
#[command(after_help = "Sessions made with --private are never visible to it.")]
pub struct Mcp {
    /// Show the sessions of every workspace, not only of the one that this is started in
    #[arg(long)]
    all: bool,
    /// The folder whose sessions it shows [default: the client's root, or the workspace that this is started in]
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// Offer only the tools that change nothing
    #[arg(long)]
    read_only: bool,
}

impl Mcp {
    pub async fn run(self) -> Result<()> {
        let folder = match &self.workspace {
            Some(given) => {
                given.canonicalize().context(format!("cannot use {} as a workspace", given.display()))?
            }
            None => std::env::current_dir().unwrap_or_else(|_| os::usable_dir()),
        };
        let scope = Scope { folder, is_chosen: self.workspace.is_some(), all: self.all };
        let client = Client::new("mcp", crate::output::notice)?.with_login_paths()?;
        persist_mcp::serve(client, scope, self.read_only).await
    }
}
