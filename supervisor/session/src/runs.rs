//! The session's runs: carries out what the lifecycle decides, and keeps the record true to it.

use std::collections::VecDeque;
use std::time::Duration;

use persist_model::holder::DetachReason;
use persist_model::supervisor::{Cause, Start};
use persist_model::{Fault, Record, Result, Spec, State, Variables};
use serde::{Deserialize, Serialize};

use crate::console::ProbeNumber;
use crate::lifecycle::{Action, Event, Facts, Lifecycle, StopReason};
use crate::relay::Relay;
use crate::reports::{Reports, Ticket};
use crate::shell::Phase;
use crate::status::{StatusKeeper, UNSTARTED};
use crate::time::{Instant, Now, earliest};
use crate::{Effect, Launched, Notice, Probe, Resumption};

/// How long the editor tab that asked for a shell has to attach to it.
const TAB_ARRIVAL: Duration = Duration::from_secs(30);
/// How long a probe is waited for. One can hang on a process that is stuck on a dead mount.
pub const PROBE_TIMEOUT: Duration = Duration::from_secs(1);
pub const RECEIPT_TIMEOUT: Duration = Duration::from_secs(5);
const RECEIPT_TIMEOUT_AT_SHUTDOWN: Duration = Duration::from_secs(2);
/// What systemd is asked to allow beyond the stop timeout, for the last signals and the last report.
const AFTER_STOP: Duration = Duration::from_secs(10);

/// A program that a crashed holder left running.
pub struct Recovered {
    pub pid: u32,
    pub scope: Option<String>,
    /// If it is a shell, it is in its line editor.
    pub at_prompt: bool,
}

/// What the lifecycle is waiting to hear of.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
enum Awaited {
    Probe(ProbeNumber),
    Receipt(Ticket),
}

/// The last steps, which are the session's to take.
pub enum Closing {
    LeaveReport,
    Dismiss(DetachReason),
}

/// The other parts of the session, on which a run's beginning and end act.
pub struct Parts<'a> {
    pub now: Now,
    pub relay: &'a mut Relay,
    pub reports: &'a mut Reports,
    pub effects: &'a mut VecDeque<Effect>,
}

#[derive(Serialize, Deserialize)]
pub struct Runs {
    status: StatusKeeper,
    lifecycle: Lifecycle,
    awaited: Option<(Awaited, Instant)>,
    is_kill: bool,
    fresh_login: bool,
    /// Those of the terminal that asked for the first launch.
    #[serde(skip)]
    starter: Option<Variables>,
    tab_arrival: Option<Instant>,
    /// Why the latest launch failed.
    failure: Option<Fault>,
    forget: bool,
    /// What brings back the agent that the shell was running, and whether to enter it.
    #[serde(default)]
    resume_line: Option<(String, bool)>,
    /// Those that are not yet carried out, so that a panic in one does not lose the rest.
    #[serde(skip)]
    actions: VecDeque<Action>,
    #[serde(skip)]
    closing: Option<Closing>,
}

impl Runs {
    pub fn begin(
        record: Record,
        cause: Cause,
        start: &Start,
        recovered: Option<Recovered>,
        cx: &mut Parts,
    ) -> Self {
        let (lifecycle, actions) =
            Lifecycle::begin(cause, recovered.is_some(), start.attaching, cx.now.instant);
        let is_fresh = record.status.runs == 0 || start.launch.is_some();
        let own = is_fresh.then(|| Variables::followed((*record.spec.launch.env).clone()));
        let mut runs = Self {
            starter: own.or(start.variables.clone()).filter(|_| recovered.is_none()),
            status: StatusKeeper::new(record),
            lifecycle,
            awaited: None,
            is_kill: false,
            fresh_login: start.launch.is_some(),
            tab_arrival: Some(cx.now.instant + TAB_ARRIVAL),
            failure: None,
            forget: false,
            resume_line: None,
            actions: VecDeque::new(),
            closing: None,
        };
        runs.status.set_size(cx.relay.size());
        recovered.into_iter().for_each(|program| runs.recover(program, cx));
        if !runs.lifecycle.is_first_launch() {
            cx.effects.push_back(Effect::Notify(Notice::Ready));
        }
        runs.act(actions, cx);
        runs
    }

    pub fn record(&self) -> &Record {
        self.status.record()
    }

    pub fn status(&mut self) -> &mut StatusKeeper {
        &mut self.status
    }

    pub fn lifecycle(&self) -> &Lifecycle {
        &self.lifecycle
    }

    /// Why the program could not be started, if somebody was waiting to hear that it had.
    pub fn start_failure(&self) -> Option<&Fault> {
        self.failure.as_ref().filter(|_| self.lifecycle.has_failed_to_start())
    }

    /// Whether the session has ended in one of the ways that leave nothing behind.
    pub fn is_forgotten(&self) -> bool {
        self.forget
    }

    /// Whether all that the session has printed is about to be deleted.
    pub fn is_discarded(&self) -> bool {
        self.forget || self.is_kill && !self.record().status.state.is_live()
    }

    /// Acts on the deadlines and answers that have come.
    pub fn advance(&mut self, cx: &mut Parts) -> Option<Closing> {
        self.step(Event::Timer, cx);
        self.poll_awaited(cx);
        self.stop_if_unused(cx);
        self.closing.take()
    }

    pub fn deadline(&self) -> Option<Instant> {
        let tab_arrival = self.tab_arrival.filter(|_| self.record().is_untouched());
        earliest([self.lifecycle.deadline(), self.awaited.map(|(_, until)| until), tab_arrival])
    }

    pub fn take_resume_line(&mut self) -> Option<(String, bool)> {
        self.resume_line.take()
    }

    pub fn request_stop(&mut self, restarting: bool, is_kill: bool, cx: &mut Parts) {
        self.is_kill |= is_kill;
        self.end_processes(cx);
        self.stop(StopReason::Requested { restarting }, cx);
    }

    pub fn launched(&mut self, launched: Result<Launched>, cx: &mut Parts) {
        let first = self.lifecycle.is_first_launch();
        let event = if launched.is_ok() { Event::Launched } else { Event::LaunchFailed };
        self.failure = launched.map(|launched| self.begin_run(launched, first, cx)).err();
        self.step(event, cx);
        if first && !self.lifecycle.has_failed_to_start() {
            cx.effects.push_back(Effect::Notify(Notice::Ready));
        }
    }

    fn begin_run(&mut self, launched: Launched, first: bool, cx: &mut Parts) {
        if self.record().status.runs > 0 {
            let command = cx.relay.console().shell().interrupted_line(self.record().status.started);
            let banner = self.status.restart_banner(first, command, &launched.time_zone, cx.now.wall);
            self.cut_command_short(cx);
            cx.relay.announce(&banner, cx.now);
            if let Some(Resumption { notice, line }) = launched.resumption.clone() {
                cx.relay.announce(&notice, cx.now);
                self.resume_line = line;
            }
            self.status.set_run_start(cx.relay.terminal().end().to_string());
        }
        cx.relay.console_mut().begin_run(launched.mark_token.clone(), Phase::Starting, cx.now.instant);
        cx.relay.console_mut().raise(self.status.begin_run(launched, first, cx.now.wall));
        // A client may have resized the session while the program was starting.
        cx.effects.push_back(Effect::Resize(self.record().status.size));
    }

    fn recover(&mut self, Recovered { pid, scope, at_prompt }: Recovered, cx: &mut Parts) {
        tracing::info!("{}: took over pid {pid} from a holder that crashed", self.record().name);
        self.status.resume_run(pid, scope);
        if at_prompt {
            let (console, terminal) = cx.relay.program();
            console.close_lost_command(terminal, cx.now);
        }
        let phase = if at_prompt { Phase::Prompt } else { Phase::Running };
        cx.relay.console_mut().begin_run(
            self.status.record().status.mark_token.clone(),
            phase,
            cx.now.instant,
        );
        cx.effects.push_back(Effect::Resize(self.record().status.size));
        cx.reports.report();
    }

    fn cut_command_short(&mut self, cx: &mut Parts) {
        let (console, terminal) = cx.relay.program();
        console.unhook(None, terminal, cx.now);
    }

    pub fn probed(&mut self, probe: &Probe, cx: &mut Parts) {
        // Once it is being stopped, what was running is worth more than what is left.
        let is_running = cx.relay.console().has_program() && !self.lifecycle.is_ending_processes();
        if is_running && self.status.note_probe(probe, cx.relay.terminal().title()) {
            cx.reports.report();
        }
    }

    pub fn stop(&mut self, reason: StopReason, cx: &mut Parts) {
        if !self.lifecycle.is_stop_requested() {
            let within = self.record().spec.stop_timeout + AFTER_STOP;
            cx.effects.push_back(Effect::Notify(Notice::Stopping { within }));
        }
        self.step(Event::Stop(reason), cx);
    }

    /// Editors open tabs that nobody asked for. A shell that nobody typed in goes when its tab does.
    fn stop_if_unused(&mut self, cx: &mut Parts) {
        self.tab_arrival.take_if(|until| *until <= cx.now.instant);
        let tab_has_gone = self.tab_arrival.is_none() || self.record().status.detached.is_some();
        if self.record().is_untouched()
            && cx.relay.viewers().count() == 0
            && tab_has_gone
            && self.lifecycle.is_steady()
        {
            self.stop(StopReason::Unused, cx);
        }
    }

    pub fn step(&mut self, event: Event, cx: &mut Parts) {
        let record = self.status.record();
        let attended_shell = record.spec.launch.plain_shell && cx.relay.is_attended();
        let facts = Facts { policy: record.spec.restart, attended_shell, unused: record.is_untouched() };
        let actions = self.lifecycle.step(event, facts, cx.now.instant);
        self.act(actions, cx);
    }

    fn act(&mut self, actions: Vec<Action>, cx: &mut Parts) {
        self.actions.extend(actions);
        while let Some(action) = self.actions.pop_front() {
            match action {
                Action::Launch { first } => {
                    self.status.count_launch(first);
                    let (record, fresh_login) = (Box::new(self.record().clone()), self.fresh_login);
                    let variables = cx.relay.variables_for_run(self.starter.take());
                    let history = cx.relay.console().shell().history();
                    cx.effects.push_back(Effect::Launch { record, fresh_login, variables, history });
                }
                Action::Inspect => {
                    let probe = cx.relay.console_mut().probes().request(cx.now.instant);
                    self.awaited = Some((Awaited::Probe(probe), cx.now.instant + PROBE_TIMEOUT));
                }
                Action::BeginStop => {
                    self.cut_command_short(cx);
                    cx.reports.save();
                }
                Action::EndProcesses => self.end_processes(cx),
                Action::EndRun(exit) => {
                    cx.relay.end_run(exit.status(), cx.now);
                    // What a program calls itself while it is being stopped is of no use later.
                    if !self.lifecycle.is_stop_requested() {
                        self.status.set_title(cx.relay.terminal().title());
                    }
                    self.status.end_run(exit, cx.now);
                    cx.effects.push_back(Effect::ClosePty);
                }
                Action::AnnounceFailure => {
                    self.status.begin_back_off();
                    let reason = self.note_failure(cx);
                    cx.relay.announce(&reason, cx.now);
                }
                Action::AskHost => cx.effects.push_back(Effect::AskHost),
                Action::ReportExit { delay } => {
                    self.note_own_exit(cx);
                    self.status.begin_back_off();
                    self.status.set_run_start(cx.relay.terminal().end().to_string());
                    cx.relay.console_mut().raise(self.status.exit_event());
                    tracing::info!("{}: restarting in {delay:?}", self.record().name);
                    self.await_receipt(cx);
                }
                Action::ReportFailure => {
                    self.note_failure(cx);
                    self.act(vec![Action::ReportEnd { state: State::Exited, forget: false }], cx);
                }
                Action::ReportEnd { state, forget } => {
                    self.forget = forget;
                    if state == State::Exited {
                        self.note_own_exit(cx);
                    }
                    cx.relay.console_mut().raise(self.status.conclude(state, cx.now.wall));
                    self.await_receipt(cx);
                }
                Action::LeaveReport => self.closing = Some(Closing::LeaveReport),
                Action::Finish { restarting: true } => {
                    self.closing = Some(Closing::Dismiss(DetachReason::Restarting))
                }
                Action::Finish { .. } => {
                    let status = Box::new(self.record().status.clone());
                    self.closing = Some(Closing::Dismiss(DetachReason::Ended { status }));
                }
            }
        }
    }

    fn note_own_exit(&mut self, cx: &mut Parts) {
        let status = self.record().status.exit.and_then(|exit| exit.status());
        cx.relay.console_mut().agent_mut().resumable().note_exit(status);
    }

    fn note_failure(&mut self, cx: &mut Parts) -> String {
        let reason = self.failure.as_ref().map_or(UNSTARTED, |fault| &fault.message).to_owned();
        self.status.note_end(None, reason.clone(), cx.now.wall);
        reason
    }

    fn end_processes(&mut self, cx: &mut Parts) {
        if self.lifecycle.is_ending_processes() {
            let timeout = self.record().spec.stop_timeout.min(if self.is_kill {
                Spec::KILL_TIMEOUT
            } else {
                Duration::MAX
            });
            cx.effects.push_back(Effect::EndProcesses { timeout });
        }
    }

    fn await_receipt(&mut self, cx: &mut Parts) {
        let timeout =
            if self.lifecycle.is_signalled() { RECEIPT_TIMEOUT_AT_SHUTDOWN } else { RECEIPT_TIMEOUT };
        self.awaited = Some((Awaited::Receipt(cx.reports.save()), cx.now.instant + timeout));
    }

    fn poll_awaited(&mut self, cx: &mut Parts) {
        let Some((awaited, until)) = self.awaited else { return };
        let event = match awaited {
            Awaited::Receipt(ticket) if cx.reports.is_confirmed(ticket) => {
                Event::Reported { confirmed: true }
            }
            Awaited::Receipt(_) if cx.reports.is_unreachable() || until <= cx.now.instant => {
                Event::Reported { confirmed: false }
            }
            Awaited::Probe(probe)
                if cx.relay.console_mut().probes().has_finished(probe) || until <= cx.now.instant =>
            {
                Event::Inspected
            }
            _ => return,
        };
        self.awaited = None;
        self.step(event, cx);
    }
}
