//! `persist manual`, with which packaging writes the man pages.

use std::path::PathBuf;

use clap::{Args, Command};
use persist_model::{Context, Result};

#[derive(Args)]
pub struct Manual {
    /// Where to write persist.1 and a page for each command
    folder: PathBuf,
}

impl Manual {
    pub fn run(self, cli: Command) -> Result<()> {
        clap_mangen::generate_to(cli, &self.folder)
            .context(format!("cannot write to {}", self.folder.display()))
    }
}
