//! `persist adopt`.

use clap::Args;
use persist_client::Client;
use persist_model::Result;

use crate::output::Output;

#[derive(Args)]
pub struct Adopt {
    /// The machine id that has them [default: the only other one]
    #[arg(value_name = "MACHINE-ID")]
    machine: Option<String>,
    /// Take them even though that machine may still exist
    #[arg(long)]
    force: bool,
    /// Take nothing, and stop mentioning that machine, or with no id any of them
    #[arg(long, conflicts_with = "force")]
    ignore: bool,
}

impl Adopt {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let adopted = if self.ignore {
            client.ignore_machine(self.machine).await.map(|()| Vec::new())?
        } else {
            client.adopt(self.machine, self.force).await?
        };
        output.show(&adopted, |all| {
            all.iter().map(|session| format!("adopted {} ({})\n", session.name, session.state)).collect()
        });
        Ok(())
    }
}
