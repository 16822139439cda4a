//! `wait`.

use std::time::Duration;

use persist_model::holder::Until;
use persist_model::{AgentState, FaultKind, Result, WaitReason};
use serde::{Deserialize, Serialize};

use super::context::Context;
use crate::console::{ProbeNumber, QUIET};
use crate::shell::Phase;

/// An agent that has been quiet for this long after some input has begun no turn, as after one of its own commands.
const NO_TURN: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
pub struct Wait {
    until: Until,
    since: ProbeNumber,
    reported_exits: u64,
}

impl Wait {
    pub fn new(until: Until, since: ProbeNumber, reported_exits: u64) -> Self {
        Self { until, since, reported_exits }
    }

    /// Whether it has happened.
    pub fn poll(&self, cx: &mut Context) -> Result<bool> {
        let activity = cx.console.activity();
        let (last, reason) = (activity.last(), activity.waiting().map(|waiting| waiting.reason));
        let (watch, state) = (cx.console.agent(), cx.console.agent().fresh_state());
        Ok(match self.until {
            Until::State { ref states } => state.is_some_and(|state| states.contains(&state)),
            Until::Input if watch.is_vocal() => {
                !watch.is_working() && (state.is_some() || cx.has_reached(last + NO_TURN))
            }
            Until::Input if state == Some(AgentState::Blocked) => true,
            Until::Exit => cx.reported_exits > self.reported_exits || cx.is_over,
            Until::Output { generation } => cx.generation != generation,
            Until::Prompt => poll_prompt(cx, self.since)?,
            Until::Idle { quiet } => !cx.is_over && cx.has_reached(last + quiet),
            Until::Input if reason == Some(WaitReason::Attention) => true,
            Until::Input if cx.has_reached(last + QUIET) => {
                // Only a probe in the quiet has told the console, whose word the answer carries.
                cx.console.activity().has_looked() && cx.console.poll_listening(self.since, cx.now.instant)
            }
            Until::Input => false,
        })
    }
}

/// Whether the shell is at its prompt and reading. It is an error if that cannot be known.
pub fn poll_prompt(cx: &mut Context, since: ProbeNumber) -> Result<bool> {
    let name = &cx.record.name;
    let is_replaced = cx.console.probes().latest().is_some_and(|probe| probe.shell_replaced);
    match cx.console.shell().phase() {
        Phase::Unhooked if cx.console.has_program() && !cx.is_stopping => Err(FaultKind::Unsupported.because(format!(
            "'{name}' is not an interactive bash, zsh or fish, so it has no prompt; use send, read and wait --match"
        ))),
        Phase::Starting | Phase::Running if is_replaced => Err(FaultKind::Unsupported.because(format!(
            "the shell of '{name}' was replaced by `exec`, so persist cannot see its prompt; name the shell that you want, as in `persist new NAME -- zsh`"
        ))),
        Phase::Prompt => Ok(cx.console.poll_listening(since, cx.now.instant)),
        _ => Ok(false),
    }
}
