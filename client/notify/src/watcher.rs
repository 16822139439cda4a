//! Which events are worth telling.

use std::collections::BTreeMap;
use std::time::Duration;

use persist_client::info::{EventInfo, SessionInfo};
use persist_model::{Agent, AgentState, EventKind, Timestamp, WaitReason};
use serde::{Deserialize, Serialize};

/// A session that fails again within this time is in a loop, of which one message is enough.
const FAILING: Duration = Duration::from_secs(600);

/// It holds no name and no text, since it is stored, and those must go when the session does.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    /// The session's id.
    pub session: String,
    pub time: Timestamp,
    pub what: What,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum What {
    Blocked {
        question: String,
    },
    /// A turn has ended, in this state.
    Outcome(AgentState),
    /// The bell, or a notification to the terminal.
    Attention,
    /// A long command has ended, with this status.
    Finished(Option<i32>),
    /// The session's own command has.
    Failed(Option<i32>),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Watcher(BTreeMap<String, Known>);

#[derive(Default, Serialize, Deserialize)]
struct Known {
    run_began: Option<Timestamp>,
    command_began: Option<Timestamp>,
    failed: Option<Timestamp>,
    /// The question, or the start of the outcome, that was last told.
    told: Option<(Option<String>, Timestamp)>,
}

impl Watcher {
    /// For the runs and commands whose starts are not among the events to come.
    pub fn learn(&mut self, sessions: &[SessionInfo]) {
        let time = |text: Option<&String>| Timestamp::parse(text?);
        self.0.retain(|id, _| sessions.iter().any(|session| session.id == *id));
        for session in sessions {
            let known = self.0.entry(session.id.clone()).or_default();
            known.run_began = known.run_began.or(time(session.started.as_ref()));
            known.command_began =
                known.command_began.or(time(session.active_command.as_ref().map(|it| &it.started)));
        }
    }

    /// `long` is how long a command must have run for its end to matter.
    pub fn follow(&mut self, event: EventInfo, long: Duration) -> Option<Notice> {
        let (session, time) = (event.session_id?, Timestamp::parse(&event.time)?);
        let known = self.0.entry(session.clone()).or_default();
        let has_lasted = |began: Option<Timestamp>, least| began.is_some_and(|began| time >= began + least);
        let what = match event.what {
            EventKind::Started { .. } => {
                (known.run_began, known.failed) = (Some(time), None);
                None
            }
            EventKind::Restarted { .. } => known.run_began.replace(time).and(None),
            EventKind::CommandStarted { .. } => known.command_began.replace(time).and(None),
            // With no status it was cut short, as by a stop.
            EventKind::CommandFinished { exit_code, .. } => (has_lasted(known.command_began.take(), long)
                && exit_code.is_some())
            .then_some(What::Finished(exit_code)),
            EventKind::Exited { exit_code: Some(0), .. } => {
                has_lasted(known.run_began, long).then_some(What::Finished(Some(0)))
            }
            EventKind::Exited { exit_code, signal, .. } => {
                let last = known.failed.replace(time);
                let status = exit_code.or(signal.map(|signal| 128 + signal));
                (last.is_none() || has_lasted(last, FAILING)).then_some(What::Failed(status))
            }
            EventKind::WaitingForInput { reason: WaitReason::Attention } => Some(What::Attention),
            EventKind::Agent { agent } => known.follow_agent(*agent?),
            EventKind::Removed => self.0.remove(&session).and(None),
            _ => None,
        };
        Some(Notice { session, time, what: what? })
    }
}

impl Known {
    fn follow_agent(&mut self, Agent { state, question, since, .. }: Agent) -> Option<What> {
        let what = match &question {
            Some(question) => What::Blocked { question: question.clone() },
            None if state.is_outcome() => What::Outcome(state),
            None => return None,
        };
        let told = Some((question, since));
        (std::mem::replace(&mut self.told, told.clone()) != told).then_some(what)
    }
}
