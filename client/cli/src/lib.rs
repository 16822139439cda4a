//! The `persist` command: its arguments, and how its results look. The work is the client library's.

mod commands;
mod console;
mod options;
mod output;
mod table;

use std::process::ExitCode;

use clap::Parser;
use persist_client::Client;
use persist_protocol::{Context, FaultKind, Result};

use crate::commands::Command;
use crate::output::Output;

const AFTER_HELP: &str = "\
Start with `persist attach dev`. Ctrl-\\ detaches; the same command brings you back.

Exit status: 0 success or detach, 1 failure, 2 usage, 124 timeout. attach, run and `wait --exit` \
pass on the command's own.";

/// Terminal sessions that survive disconnects, logouts and reboots
#[derive(Parser)]
#[command(name = "persist", version, after_help = AFTER_HELP, max_term_width = 100)]
pub struct Cli {
    /// Print the result as JSON
    #[arg(long, global = true, display_order = 100)]
    json: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

pub fn main() -> ExitCode {
    let cli = match commands::tmux::Tmux::from_arguments() {
        Some(tmux) => Cli { json: false, command: Some(Command::Tmux(tmux)) },
        None => Cli::parse(),
    };
    let output = Output { json: cli.json };
    match run(cli, output) {
        Ok(status) => ExitCode::from(status),
        Err(fault) => {
            output::error(&fault.message);
            ExitCode::from(if fault.kind == FaultKind::Timeout { output::TIMED_OUT } else { 1 })
        }
    }
}

fn run(cli: Cli, output: Output) -> Result<u8> {
    let client = Client::new("cli", output::notice)?;
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().context("cannot start")?;
    let status = runtime.block_on(cli.command.unwrap_or_default().run(&client, output));
    // A thread may still be blocked on a terminal that nobody reads.
    runtime.shutdown_background();
    status
}
