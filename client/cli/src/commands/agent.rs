//! `persist answer` and `persist report`.

use std::io;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgAction, Args};
use persist_client::{Client, agents, os};
use persist_model::{Agent, AgentReport, FaultKind, ProgramStatus, Result, SessionName};
use serde_json::Value;

use crate::options::Existing;
use crate::output::Output;

#[derive(Args)]
pub struct Answer {
    #[command(flatten)]
    session: Existing,
    /// Yes allows this one thing, and never more
    #[arg(value_name = "ANSWER", action = ArgAction::Set, ignore_case = true,
        value_parser = PossibleValuesParser::new(["yes", "no"]).map(|word| word.eq_ignore_ascii_case("yes")))]
    yes: bool,
    /// Only if this question is still showing: `agent.question` in the session's JSON
    #[arg(long, value_name = "ID")]
    question: Option<String>,
}

impl Answer {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let record = self.session.find(client).await?;
        super::send::sent(output, client.answer(&record, self.yes, self.question).await?)
    }
}

#[derive(Args)]
#[command(after_help = "All but done and error end with the command that reports them.")]
pub struct Report {
    #[arg(required_unless_present = "hook", ignore_case = true,
        value_parser = ["idle", "working", "blocked", "done", "error", "clear"])]
    state: Option<String>,
    /// One line, to show beside the state
    message: Option<String>,
    /// Why it is blocked
    #[arg(long, value_parser = [Agent::PERMISSION, Agent::QUESTION, Agent::AUTH])]
    kind: Option<String>,
    /// How far it has come, in percent
    #[arg(long, value_name = "PERCENT", value_parser = clap::value_parser!(u8).range(..=100))]
    progress: Option<u8>,
    /// What to call the reporter [default: the program in the foreground]
    #[arg(long, conflicts_with = "hook")]
    name: Option<String>,
    /// [default: the one that this runs in]
    #[arg(long, value_name = "NAME", conflicts_with = "hook")]
    session: Option<SessionName>,
    /// Be this agent's hook: take the conversation from the JSON on standard input, and never fail
    #[arg(long, value_name = "AGENT")]
    hook: Option<String>,
}

impl Report {
    pub async fn run(self, client: &Client) -> Result<()> {
        // An agent runs its hooks outside sessions too, and shows their failures to its user or acts on them.
        let is_hook = self.hook.is_some();
        self.report(client).await.or_else(|fault| if is_hook { Ok(()) } else { Err(fault) })
    }

    async fn report(self, client: &Client) -> Result<()> {
        let Self { state, message, kind, progress, name, session, hook } = self;
        let input: Value =
            hook.as_ref().and_then(|_| serde_json::from_reader(io::stdin()).ok()).unwrap_or_default();
        let record = match (session, os::own_session()) {
            (Some(name), _) => client.find(&name).await?,
            (None, Some(id)) => client.find(id).await?,
            (None, None) => {
                return Err(FaultKind::Invalid.because("this is not inside a session; give --session NAME"));
            }
        };
        if hook.as_ref().is_some_and(|agent| !agents::is_hook_of(&record, agent)) {
            return Err(FaultKind::Invalid.because("the hook is not that of the session's own agent"));
        }
        let clear = state.as_ref().is_some_and(|state| state.eq_ignore_ascii_case("clear"));
        let state = state.filter(|_| !clear).map(|state| state.parse()).transpose()?;
        let status = state.map(|state| ProgramStatus {
            state,
            app: hook.or(name),
            kind,
            progress,
            title: None,
            message,
        });
        let conversation = input["session_id"].as_str().or(input["sessionId"].as_str()).map(str::to_owned);
        let is_new = matches!(input["source"].as_str(), Some("startup" | "new" | "clear"));
        client.report(&record, AgentReport { status, clear, conversation, is_new }).await
    }
}
