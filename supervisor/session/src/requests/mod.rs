//! The requests that take time. Each is data that is polled after every input, so cancelling one is dropping it.

mod answer;
mod context;
mod echo;
mod run;
mod send;
mod wait;

pub use answer::YesOrNo;
pub use context::Context;
use persist_model::holder::Response;
use persist_model::{FaultKind, Result, SessionName, Spec};
pub use run::Run;
pub use send::Send;
use send::SentIds;
use serde::{Deserialize, Serialize};
pub use wait::Wait;

use crate::ClientId;
use crate::console::{Console, ProbeNumber};
use crate::reports::{Reports, Ticket};
use crate::time::Instant;

#[derive(Serialize, Deserialize)]
pub enum Pending {
    Send(Send),
    Answer(YesOrNo),
    Run(Run),
    Wait(Wait),
    /// If the probe hangs, the answer at `until` is what was known before.
    Inspect {
        usage: bool,
        probe: ProbeNumber,
        until: Instant,
    },
    /// An update that waits for the holder to change the limits.
    Update {
        name: SessionName,
        spec: Box<Spec>,
    },
    /// An update waits for its report, so that what happened before it comes first in the event log.
    Updated {
        ticket: Ticket,
        until: Instant,
    },
    Cleared {
        ticket: Ticket,
        until: Instant,
    },
    Stop,
}

pub enum Answer {
    Response(Box<Response>),
    /// Only the session has all the facts for this one.
    Inspected {
        usage: bool,
    },
}

#[derive(Default, Serialize, Deserialize)]
pub struct Requests {
    /// In the order of arrival, which is the order in which they get their turn to type.
    pending: Vec<(ClientId, Pending)>,
    sent: SentIds,
    deadline: Option<Instant>,
}

impl Requests {
    pub fn add(&mut self, client: ClientId, pending: Pending) {
        self.pending.push((client, pending));
    }

    pub fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    pub fn take_update(&mut self, client: ClientId) -> Option<Pending> {
        let is_update =
            |(owner, pending): &mut (_, _)| *owner == client && matches!(pending, Pending::Update { .. });
        self.pending.extract_if(.., is_update).next().map(|(_, pending)| pending)
    }

    /// A caller that has given up must not have its input typed later.
    pub fn client_gone(&mut self, client: ClientId, console: &mut Console, now: Instant) {
        self.pending.retain(|(owner, pending)| match pending {
            _ if *owner != client => true,
            Pending::Send(send) => send.must_finish(),
            Pending::Answer(answer) => answer.has_begun(),
            Pending::Run(run) => {
                run.cancel(console, now);
                false
            }
            pending => matches!(pending, Pending::Update { .. }),
        });
    }

    /// Drops every request, and returns whose they were.
    pub fn drop_all(&mut self, console: &mut Console, now: Instant) -> Vec<ClientId> {
        let clients: Vec<_> = self.pending.iter().map(|(client, _)| *client).collect();
        clients.iter().for_each(|client| self.client_gone(*client, console, now));
        (self.pending, self.deadline) = (Vec::new(), None);
        clients
    }

    /// Takes each request as far as it can go, and returns those that are done.
    pub fn poll(&mut self, mut cx: Context, reports: &Reports) -> Vec<(ClientId, Result<Answer>)> {
        let mut answers = Vec::new();
        let mut at = 0;
        while at < self.pending.len() {
            let turn_is_free = !self.pending.iter().any(|(_, pending)| pending.has_turn());
            let pending = &mut self.pending[at].1;
            let had_turn = pending.has_turn();
            let answer = pending.poll(&mut cx, turn_is_free, &mut self.sent, reports).transpose();
            let freed_turn = had_turn && (answer.is_some() || !pending.has_turn());
            match answer.or_else(|| cx.is_over.then(|| Err(cx.not_running(FaultKind::Ended)))) {
                Some(answer) => answers.push((self.pending.remove(at).0, answer)),
                None => at += 1,
            }
            if freed_turn {
                at = 0;
            }
        }
        self.deadline = cx.deadline;
        answers
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }
}

impl Pending {
    /// One request at a time may type text, so that each one's text and Enter stay together.
    fn has_turn(&self) -> bool {
        match self {
            Self::Send(send) => send.has_turn(),
            Self::Run(run) => run.has_turn(),
            _ => false,
        }
    }

    fn poll(
        &mut self,
        cx: &mut Context,
        turn_is_free: bool,
        sent: &mut SentIds,
        reports: &Reports,
    ) -> Result<Option<Answer>> {
        let response = match self {
            Self::Send(send) => send.poll(cx, turn_is_free, sent)?.map(|cursor| Response::Sent { cursor }),
            Self::Answer(answer) => answer.poll(cx)?.map(|cursor| Response::Sent { cursor }),
            Self::Run(run) => run.poll(cx, turn_is_free)?.map(Response::Ran),
            Self::Wait(wait) => wait.poll(cx)?.then(|| Response::Happened {
                status: cx.record.status.clone(),
                cursor: cx.terminal.end().to_string(),
                waiting: cx.console.activity().waiting().cloned(),
            }),
            &mut Self::Inspect { usage, probe, until } => {
                let is_due = !cx.console.has_program()
                    || cx.console.probes().has_finished(probe)
                    || cx.has_reached(until);
                return Ok(is_due.then_some(Answer::Inspected { usage }));
            }
            Self::Update { .. } => None,
            &mut Self::Updated { ticket, until } => {
                let is_settled = reports.is_confirmed(ticket) || reports.is_unreachable() || cx.is_over;
                (is_settled || cx.has_reached(until)).then_some(Response::Done)
            }
            Self::Cleared { .. } if cx.logger.has_failed_to_wipe() => {
                return Err(
                    FaultKind::Failed.because("cleared, but the log cannot be deleted; see `persist logs`")
                );
            }
            &mut Self::Cleared { ticket, .. } if reports.is_confirmed(ticket) && !cx.logger.is_wiping() => {
                Some(Response::Done)
            }
            &mut Self::Cleared { until, .. } if cx.has_reached(until) => {
                return Err(FaultKind::Timeout.because("cleared, but not yet on disk"));
            }
            Self::Cleared { .. } => None,
            Self::Stop => cx.is_over.then_some(Response::Done),
        };
        Ok(response.map(|response| Answer::Response(Box::new(response))))
    }
}
