//! `persist setup vscode`.

use std::path::PathBuf;

use clap::Args;
use persist_client::Client;
use persist_client::editor::{SettingsFile, ShellChoice};
use persist_model::{Context, FaultKind, Result};
use serde::Serialize;

use crate::output::{self, Output};

#[derive(Args)]
pub struct SetupVscode {
    /// Print the settings, and change nothing
    #[arg(long, conflicts_with_all = ["undo", "settings"])]
    print: bool,
    /// Remove the profile, and put back the settings that it replaced
    #[arg(long)]
    undo: bool,
    /// The file to change [default: each server's machine settings, else each desktop editor's]
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    /// Read the user's settings, which a server does not have, from standard input
    #[arg(long, hide = true)]
    user_settings: bool,
    /// The shell that tabs run, and its options [default: that of VS Code's default profile, else your own]
    #[arg(last = true, value_name = "SHELL", conflicts_with = "undo")]
    shell: Vec<String>,
}

#[derive(Serialize)]
struct Outcome {
    file: String,
    changed: bool,
    shell: String,
}

impl SetupVscode {
    pub fn run(self, client: &Client, output: Output) -> Result<()> {
        let user_settings = self.user_settings.then(|| std::io::read_to_string(std::io::stdin()));
        let user_settings = user_settings.transpose().context("cannot read the user's settings")?;
        let shell = ShellChoice { command: self.shell.clone(), user_settings };
        if self.print {
            output::raw(SettingsFile::sample(&shell)?.as_bytes());
            return Ok(());
        }
        let (mut outcomes, mut faults) = (Vec::new(), Vec::new());
        for file in self.files(client)? {
            match if self.undo {
                client.uninstall_profile(&file)
            } else {
                client.install_profile(&file, &shell)
            } {
                Ok(changed) => outcomes.push(Outcome {
                    file: file.path.display().to_string(),
                    changed,
                    shell: file.shell(),
                }),
                Err(fault) => faults.push(fault.message),
            }
        }
        let line = |Outcome { file, changed, shell }: &Outcome| {
            let what = match (self.undo, changed) {
                (false, true) => {
                    &format!("new terminals are now persistent, and run {}", output::printable_lines(shell))
                }
                (false, false) => "already set up",
                (true, true) => "the profile is removed; your sessions go on",
                (true, false) => "nothing to undo",
            };
            format!(
                "{}: {what}\n",
                persist_client::phrase::printable(&persist_client::phrase::short_path(
                    file,
                    client.folders().home()
                ))
            )
        };
        output.show(&outcomes, |outcomes| outcomes.iter().map(line).collect());
        if faults.is_empty() { Ok(()) } else { Err(FaultKind::Failed.because(faults.join("\n"))) }
    }

    fn files(&self, client: &Client) -> Result<Vec<SettingsFile>> {
        let files = match &self.settings {
            Some(path) => vec![SettingsFile { path: std::path::absolute(path).context("--settings")? }],
            None if self.undo => client.all_editor_settings(),
            None => client.editor_settings(),
        };
        if files.is_empty() {
            return Err(FaultKind::NotFound.because(
                "VS Code has not run on this machine yet; open or connect it once, or give --settings FILE",
            ));
        }
        Ok(files)
    }
}
