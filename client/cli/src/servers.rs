//! `persist-servers`: the commands that bring large libraries with them.
//!
//! `persist` hands its whole command line over. Nothing else leads to [`main`], so the linker leaves it out of `persist`.

use std::os::unix::process::CommandExt;
use std::process::ExitCode;

use clap::Parser;
use persist_client::{Client, os};
use persist_model::{Context, FaultKind, Result};

use crate::commands::Command;
use crate::output::{self, Output};
use crate::runtime::block_on;
use crate::{Cli, conclude};

/// Returns only if that program cannot be run.
pub(crate) fn hand_over() -> Result<()> {
    let (program, mut words) = (os::beside_us("persist-servers")?, std::env::args_os());
    let error =
        std::process::Command::new(&program).arg0(words.next().unwrap_or_default()).args(words).exec();
    Err(error).context(format!("cannot run {}", program.display()))
}

pub fn main() -> ExitCode {
    conclude(|| {
        let cli = Cli::parse();
        block_on(run(cli.command.unwrap_or_default(), Output { json: cli.json })).map(|()| 0)
    })
}

async fn run(command: Command, output: Output) -> Result<()> {
    let elsewhere = || FaultKind::Invalid.because("`persist` runs this program; see `persist --help`");
    match command {
        Command::Mcp(mcp) => mcp.run().await,
        Command::Web(web) => web.run(output).await,
        Command::Notifier(notifier) => notifier.run().await,
        Command::Setup(setup) => {
            setup.into_phone().ok_or_else(elsewhere)?.run(&Client::new("cli", output::notice)?, output).await
        }
        _ => Err(elsewhere()),
    }
}
