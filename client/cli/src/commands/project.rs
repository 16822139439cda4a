//! `persist up` and `persist down`.

use std::path::PathBuf;

use clap::Args;
use persist_client::Client;
use persist_client::project::{Action, Project, UpInfo};
use persist_model::{Context, Result};

use crate::output::{self, BAD, BOLD, DIM, GOOD, NOTABLE, Output};
use crate::table::Table;

#[derive(Args)]
pub struct Up {
    /// Check the file and say what would start, and start nothing
    #[arg(long, short = 'n')]
    dry_run: bool,
}

fn project_file() -> Result<PathBuf> {
    Project::locate(&std::env::current_dir().context("cannot tell the current directory")?)
}

impl Up {
    pub async fn run(self, client: &Client, output: Output) -> Result<u8> {
        let project = Project::load(project_file()?, client.folders().home())?;
        let outcomes = client.up(&project, self.dry_run).await?;
        if outcomes.is_empty() {
            client.notify(&format!("{} declares no sessions", project.file.display()));
        }
        output.show(&outcomes, |outcomes| {
            let mut table = Table::default();
            outcomes.iter().for_each(|outcome| table.row([(outcome.name.clone(), BOLD), describe(outcome)]));
            table.render()
        });
        let errors: Vec<String> =
            outcomes.iter().filter_map(|up| Some(format!("{}: {}", up.name, up.error.as_ref()?))).collect();
        errors.iter().for_each(|error| output::error(error));
        Ok(u8::from(!errors.is_empty()))
    }
}

fn describe(UpInfo { name, action, differs, .. }: &UpInfo) -> (String, anstyle::Style) {
    match action {
        Action::Started => ("started".to_owned(), GOOD),
        Action::WouldStart => ("would start".to_owned(), GOOD),
        Action::Failed => ("failed".to_owned(), BAD),
        Action::Running if differs.is_empty() => ("already running".to_owned(), DIM),
        Action::Running => (
            format!(
                "running, and differs in {}; `persist stop {name}` and `persist up` apply that",
                differs.join(", ")
            ),
            NOTABLE,
        ),
        Action::Undeclared => {
            (format!("running, but no longer in the file; `persist kill {name}` removes it"), NOTABLE)
        }
    }
}

pub async fn down(client: &Client, output: Output) -> Result<()> {
    let file = project_file()?;
    let stopped = client.down(&file).await?;
    if stopped.is_empty() {
        client.notify(&format!("no session that `persist up` started from {} is running", file.display()));
    }
    output.show(&stopped, |stopped| {
        let mut table = Table::default();
        for session in stopped {
            table.row([
                (&*session.name, BOLD),
                (if session.boot { "stopped until the next boot" } else { "stopped" }, DIM),
            ]);
        }
        table.render()
    });
    Ok(())
}
