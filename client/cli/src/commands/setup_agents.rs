//! `persist setup agents`.

use clap::Args;
use persist_client::phrase::{printable, short_path};
use persist_client::{Client, agent_setup};
use persist_model::{FaultKind, Result};
use serde::Serialize;

use crate::output::{self, Output};

#[derive(Args)]
pub struct SetupAgents {
    /// claude-code, codex, gemini, opencode or copilot [default: those on this machine]
    #[arg(value_name = "AGENT")]
    agents: Vec<String>,
    /// Print what would be added to each file, and change nothing
    #[arg(long, conflicts_with = "undo")]
    print: bool,
    /// Remove what this added
    #[arg(long)]
    undo: bool,
}

#[derive(Serialize)]
struct Outcome {
    agent: &'static str,
    file: String,
    changed: bool,
    /// With --print.
    #[serde(skip_serializing_if = "String::is_empty")]
    addition: String,
}

impl SetupAgents {
    pub fn run(self, client: &Client, output: Output) -> Result<()> {
        let (mut outcomes, mut faults) = (Vec::<Outcome>::new(), Vec::new());
        for step in agent_setup::steps(&self.agents)? {
            let (file, addition) =
                (step.file.display().to_string(), if self.print { step.sample()? } else { String::new() });
            match if self.print { Ok(false) } else { step.apply(!self.undo) } {
                Ok(changed) => match outcomes.last_mut().filter(|last| last.file == file && !self.print) {
                    Some(last) => last.changed |= changed,
                    None => outcomes.push(Outcome { agent: step.agent, file, changed, addition }),
                },
                Err(fault) => faults.push(fault.message),
            }
        }
        let line = |Outcome { agent, file, changed, addition }: &Outcome| {
            let what = match (self.undo, changed) {
                _ if self.print => format!("\n{}\n", output::printable_lines(addition.trim_end())),
                (false, true) => " set up".to_owned(),
                (false, false) => " already set up".to_owned(),
                (true, true) => " undone".to_owned(),
                (true, false) => " nothing to undo".to_owned(),
            };
            format!("{agent}, {}:{what}\n", printable(&short_path(file, client.folders().home())))
        };
        output.show(&outcomes, |outcomes| outcomes.iter().map(line).collect());
        faults.dedup();
        if faults.is_empty() { Ok(()) } else { Err(FaultKind::Failed.because(faults.join("\n"))) }
    }
}
