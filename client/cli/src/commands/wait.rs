//! `persist wait`.

use std::time::Duration;

use clap::{ArgGroup, Args};
use persist_client::{Client, Condition, quantity};
use persist_model::{AgentState, FaultKind, Result, State};

use crate::options::Existing;
use crate::output::{self, Output};

#[derive(Args)]
#[command(group = ArgGroup::new("until").required(true))]
pub struct Wait {
    #[command(flatten)]
    session: Existing,
    /// Until the command ends. Its status is ours
    #[arg(long, group = "until")]
    exit: bool,
    /// Until the current run's output matches, which it may have done already
    #[arg(long = "match", group = "until", value_name = "REGEX", value_parser = Condition::matching, allow_hyphen_values = true)]
    pattern: Option<Condition>,
    /// Until there has been no output or input for this long
    #[arg(long, group = "until", value_name = "DURATION", value_parser = quantity::duration)]
    idle: Option<Duration>,
    /// Until the shell is at its prompt
    #[arg(long, group = "until")]
    prompt: bool,
    /// Until the agent is in one of these: idle, working, blocked, done, error. A state from before a send does not count
    #[arg(long, group = "until", value_name = "STATE", value_delimiter = ',')]
    state: Vec<AgentState>,
    /// Until an agent stops working, or another program is blocked on the terminal or asks for attention
    #[arg(long, group = "until")]
    input: bool,
    /// Give up after this long, with status 124
    #[arg(long, value_name = "DURATION", value_parser = quantity::duration)]
    timeout: Option<Duration>,
    /// Count only output after this cursor
    #[arg(long, value_name = "CURSOR")]
    since: Option<String>,
}

impl Wait {
    pub async fn run(self, client: &Client, output: Output) -> Result<u8> {
        let flagged = if self.exit {
            Condition::Exit
        } else if self.prompt {
            Condition::Prompt
        } else if !self.state.is_empty() {
            Condition::State(self.state)
        } else {
            Condition::Input
        };
        let condition = self.pattern.or(self.idle.map(Condition::Idle)).unwrap_or(flagged);
        let happened =
            client.wait(&self.session.find(client).await?, condition, self.since, self.timeout).await?;
        output.show(&happened, |happened| {
            happened.matched.as_ref().map(|text| format!("{text}\n")).unwrap_or_default()
        });
        let name = &self.session.session;
        match (happened.state, happened.exit_code) {
            _ if !self.exit => Ok(0),
            (state @ (State::Stopped | State::Interrupted), code) => {
                output::error(&format!("session '{name}' was {state} before its command finished"));
                // A command that was stopped has not succeeded, even if it exited with 0.
                Ok(code.unwrap_or(1).max(1) as u8)
            }
            (_, Some(code)) => Ok(code as u8),
            (_, None) => {
                Err(FaultKind::Ended
                    .because(format!("the exit status is unknown; see `persist status {name}`")))
            }
        }
    }
}
