//! The `persist` command: its arguments, and how its results look. The work is the client library's.

// The compiler counts each nested future, and attaching a tmux client goes past its default of 128.
#![recursion_limit = "256"]

mod commands;
mod console;
mod guest;
mod options;
mod output;
mod pager;
mod picker;
mod remote;
mod runtime;
pub mod servers;
mod tab_input;
mod table;
mod tour;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use persist_client::Client;
use persist_model::{FaultKind, Result};

use crate::commands::{Command, boxed};
use crate::output::Output;
use crate::runtime::block_on;

const AFTER_HELP: &str = "\
Start with `persist attach dev`. Ctrl-\\ detaches; the same command brings you back.

Exit status: 0 success or detach, 1 failure, 2 usage, 124 timeout. attach, run and `wait --exit` \
pass on the command's own.";

/// Terminal sessions that survive disconnects, logouts and reboots
///
/// A session is a shell or a command that goes on without you, as a systemd user unit. Its history is saved, and comes
/// back after a reboot. Your terminal keeps its own scrollback, selection and search.
#[derive(Parser)]
#[command(name = "persist", version, after_help = AFTER_HELP, max_term_width = 100)]
pub struct Cli {
    /// Print the result as JSON
    #[arg(long, global = true, display_order = 100)]
    json: bool,
    /// Do not send long output to a pager
    #[arg(long, global = true, display_order = 101)]
    no_pager: bool,
    /// Run the command on another machine, through your ssh or a pairing
    #[arg(long, value_name = "HOST")]
    host: Option<String>,
    #[command(subcommand)]
    command: Option<Command>,
}

pub fn main() -> ExitCode {
    commands::completions::answer_tab(Cli::command);
    conclude(run)
}

/// Runs a command with logging, and reports its failure.
fn conclude(run: fn() -> Result<u8>) -> ExitCode {
    if let Err(fault) = persist_client::log::init() {
        output::notice(&fault.message);
    }
    let outcome = run();
    persist_client::log::flush();
    match outcome {
        Ok(status) => ExitCode::from(status),
        Err(fault) => {
            output::error(&fault.message);
            ExitCode::from(if fault.kind == FaultKind::Timeout { output::TIMED_OUT } else { 1 })
        }
    }
}

fn run() -> Result<u8> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    if let Some(rights) = guest::limited_rights()? {
        return block_on(boxed(|| guest::run(Cli::parse(), rights)));
    }
    let cli = match (commands::tmux::Tmux::from_arguments(), remote::split(&arguments)) {
        (Some(tmux), _) => {
            Cli { json: false, no_pager: false, host: None, command: Some(Command::Tmux(tmux)) }
        }
        (None, Some((host, rest))) => {
            let (client, host) = (Client::new("cli", output::notice)?, host.try_into()?);
            return block_on(boxed(|| remote::run(&client, host, rest)));
        }
        (None, None) => commands::shell::stand_in_for_shell(&arguments).map(|()| parse(&arguments))?,
    };
    // `--host` came too late to be forwarded, and a command meant for another machine must not run here.
    if let Some(host) = cli.host {
        return Err(FaultKind::Invalid.because(format!("put `--host {host}` first")));
    }
    if cli.no_pager {
        pager::disable();
    }
    let client = Client::new("cli", output::notice)?;
    block_on(cli.command.unwrap_or_default().run(&client, Output { json: cli.json }, Cli::command))
}

/// clap copies the global options into every subcommand, which costs a tenth of a command's time. So a line is first
/// tried on its own subcommand alone. Help and errors come from the whole.
fn parse(arguments: &[OsString]) -> Cli {
    let whole = Cli::command();
    let alone = arguments.first().and_then(|name| whole.find_subcommand(name)).and_then(|only| {
        let part = clap::Command::new("persist").args(whole.get_arguments()).subcommand(only);
        Cli::from_arg_matches(&part.try_get_matches().ok()?).ok()
    });
    alone.unwrap_or_else(Cli::parse)
}
