//! `persist setup`.

use clap::{Args, Subcommand};
use persist_client::{Client, remote};
use persist_model::{Launcher, Result};
use serde_json::json;

use super::setup_agents::SetupAgents;
use super::setup_phone::SetupPhone;
use super::setup_vscode::SetupVscode;
use crate::output::Output;

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Setup {
    /// Reverse what persist itself changed, and nothing else. Histories stay
    #[arg(long)]
    undo: bool,
    #[command(subcommand)]
    part: Option<Part>,
}

#[derive(Subcommand)]
enum Part {
    /// Make every VS Code terminal on this machine a persistent session
    Vscode(SetupVscode),
    /// Give the agent CLIs the hooks that tell persist their state and conversation, and persist's MCP server
    Agents(SetupAgents),
    /// Have your phone told, through ntfy, when a session is blocked, done or has failed
    Phone(SetupPhone),
    /// Install this persist on another machine, or upgrade the one there, through your ssh
    Host {
        /// As ssh knows it
        host: String,
    },
}

impl Setup {
    pub fn into_phone(self) -> Option<SetupPhone> {
        if let Some(Part::Phone(phone)) = self.part { Some(phone) } else { None }
    }

    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        match self.part {
            Some(Part::Vscode(setup)) => return setup.run(client, output),
            Some(Part::Agents(setup)) => return setup.run(client, output),
            Some(Part::Phone(_)) => return crate::servers::hand_over(),
            Some(Part::Host { host }) => {
                remote::install_on(&host.clone().try_into()?)?;
                output
                    .show(&json!({ "host": host, "version": env!("CARGO_PKG_VERSION") }), |_| String::new());
                return Ok(());
            }
            None => {}
        }
        if self.undo {
            let undone = client.undo_setup().await?;
            let text = if undone.is_empty() { "nothing to undo".to_owned() } else { undone.join("\n") };
            output.show(&json!({ "undone": undone }), |_| crate::output::printable_lines(&text) + "\n");
            return Ok(());
        }
        let launcher = client.set_up().await?;
        let text = match launcher {
            Launcher::Systemd => "ready: sessions run as systemd user units\n",
            Launcher::Direct | Launcher::Unknown(_) => {
                "ready: sessions run as detached processes (the direct launcher); `persist doctor` says why\n"
            }
        };
        output.show(&json!({ "launcher": launcher }), |_| text.to_owned());
        Ok(())
    }
}
