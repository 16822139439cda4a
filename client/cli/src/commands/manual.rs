//! `persist manual`, with which packaging writes the man pages.

use std::path::PathBuf;

use clap::{Args, CommandFactory};
use persist_protocol::{Context, Result};

use crate::Cli;

#[derive(Args)]
pub struct Manual {
    /// Where to write persist.1 and a page for each command
    folder: PathBuf,
}

impl Manual {
    pub fn run(self) -> Result<()> {
        clap_mangen::generate_to(Cli::command(), &self.folder)
            .context(format!("cannot write to {}", self.folder.display()))
    }
}
