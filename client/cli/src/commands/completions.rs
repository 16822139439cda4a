//! `persist completions`. The script that it prints asks persist itself at each Tab, so session names are live.

use clap::builder::PossibleValuesParser;
use clap::{Args, Command};
use clap_complete::env::{CompleteEnv, Shells};
use clap_complete::{ArgValueCandidates, CompletionCandidate};
use persist_client::Client;
use persist_model::{Context, Result};

use crate::output;
use crate::runtime::block_on;

const VARIABLE: &str = "PERSIST_COMPLETE";

#[derive(Args)]
#[command(
    after_help = "For bash, put `source <(persist completions bash)` in ~/.bashrc, and likewise for zsh. \
                        For fish it is `persist completions fish | source`."
)]
pub struct Completions {
    #[arg(value_parser = PossibleValuesParser::new(["bash", "zsh", "fish"]))]
    shell: String,
}

impl Completions {
    pub fn run(self) -> Result<()> {
        script(&self.shell).map(|script| output::raw(&script))
    }
}

pub fn script(name: &str) -> Result<Vec<u8>> {
    let (shells, mut script) = (Shells::builtins(), Vec::new());
    let shell = shells.completer(name).ok_or("unknown shell").context(name)?;
    shell.write_registration(VARIABLE, "persist", "persist", "persist", &mut script).context(name)?;
    if name == "zsh" {
        // Loaded from fpath, the script is itself the first completion.
        script.extend(b"[[ $funcstack[1] != _persist ]] || _clap_dynamic_completer_persist \"$@\"\n");
    }
    Ok(script)
}

/// If a shell's Tab started us, answers it and exits.
pub fn answer_tab(cli: fn() -> Command) {
    CompleteEnv::with_factory(|| with_candidates(cli())).var(VARIABLE).complete();
}

fn with_candidates(mut cli: Command) -> Command {
    // The subcommands have no arguments until then.
    cli.build();
    let with_names = |argument: clap::Arg| match argument.get_id().as_str() {
        "session" | "sessions" => argument.add(ArgValueCandidates::new(sessions)),
        _ => argument,
    };
    let with_hosts = |argument: clap::Arg| argument.add(ArgValueCandidates::new(hosts));
    cli.mut_arg("host", with_hosts).mut_subcommands(|command| command.mut_args(with_names))
}

fn sessions() -> Vec<CompletionCandidate> {
    let records = || block_on(Client::new("cli", |_| {})?.records());
    let candidate = |record: persist_model::Record| {
        CompletionCandidate::new(record.name.as_str()).help(Some(record.status.state.as_str().into()))
    };
    records().unwrap_or_default().into_iter().map(candidate).collect()
}

fn hosts() -> Vec<CompletionCandidate> {
    let config = Client::new("cli", |_| {}).map(|client| client.usable_config()).unwrap_or_default();
    config.hosts.iter().map(|host| CompletionCandidate::new(host.as_str())).collect()
}
