//! Routes each input to the parts that it concerns, and turns what they decide into effects.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use persist_model::holder::{Control, Live, NONCE_VAR, Parting, Report, Request, Response};
use persist_model::supervisor::Assignment;
use persist_model::{
    CUT_SHORT, EventKind, Fault, FaultKind, NamedProcess, Record, Result, Saved, SessionName, Spec, State,
};
use serde::{Deserialize, Serialize};

use crate::console::{Console, ProbeNumber};
use crate::lifecycle::{Action, Event, Facts, Lifecycle, StopReason};
use crate::relay::Relay;
use crate::reports::{Contents, Reports, Tick, Ticket};
use crate::requests::{Answer, Context, Pending, Requests, Run, Send, Wait};
use crate::shell::Phase;
use crate::status::{StatusKeeper, UNSTARTED};
use crate::time::{Instant, Now, earliest};
use crate::{ClientId, Effect, Input, Launched, Notice, Probe, checkpoint};

/// How long the editor tab that asked for a shell has to attach to it.
const TAB_ARRIVAL: Duration = Duration::from_secs(30);
/// How long a probe is waited for. One can hang on a process that is stuck on a dead mount.
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);
const RECEIPT_TIMEOUT: Duration = Duration::from_secs(5);
const RECEIPT_TIMEOUT_AT_SHUTDOWN: Duration = Duration::from_secs(2);
const CLEAR_TIMEOUT: Duration = Duration::from_secs(10);
/// What systemd is asked to allow beyond the stop timeout, for the last signals and the last report.
const AFTER_STOP: Duration = Duration::from_secs(10);
/// After a panic no deadline comes sooner than this, so that one which panics again cannot spin.
const AFTER_PANIC: Duration = Duration::from_millis(100);

/// A program that a crashed holder left running.
pub struct Recovered {
    pub pid: u32,
    pub scope: Option<String>,
    pub in_foreground: bool,
}

/// What the lifecycle is waiting to hear of.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
enum Awaited {
    Probe(ProbeNumber),
    Receipt(Ticket),
}

#[derive(Serialize, Deserialize)]
pub struct Session {
    status: StatusKeeper,
    lifecycle: Lifecycle,
    relay: Relay,
    requests: Requests,
    reports: Reports,
    awaited: Option<(Awaited, Instant)>,
    /// The processes that a stop is waiting for.
    stragglers: Vec<NamedProcess>,
    /// The stop is for `kill`.
    hurry: bool,
    fresh_login: bool,
    tab_arrival: Option<Instant>,
    /// Why the latest launch failed.
    failure: Option<Fault>,
    forget: bool,
    /// The facts and the status line as they were last published.
    published: (Option<Live>, String),
    resting_until: Option<Instant>,
    #[serde(skip)]
    effects: VecDeque<Effect>,
    /// These follow the report, so that a client's next question to the supervisor is answered truly.
    #[serde(skip)]
    replies: Vec<(ClientId, Response)>,
}

/// A whole session, for another binary to go on with.
#[derive(Serialize, Deserialize)]
pub struct Snapshot<S = Session> {
    terminal: Saved,
    session: S,
}

impl Session {
    /// `link` is the connection on which the supervisor gave the assignment.
    pub fn new(assignment: Assignment, link: ClientId, recovered: Option<Recovered>, now: Now) -> Self {
        let Assignment { record, saved, cause, start, .. } = assignment;
        let (terminal, commands) = persist_transcript::restore(&record, saved, now.wall.0);
        let (lifecycle, actions) = Lifecycle::begin(cause, recovered.is_some(), start.attaching, now.instant);
        let mut session = Self {
            reports: Reports::new(link, record.last_event),
            status: StatusKeeper::new(record),
            lifecycle,
            relay: Relay::new(terminal, Console::new(commands, now.instant), now),
            requests: Requests::default(),
            awaited: None,
            stragglers: Vec::new(),
            hurry: false,
            fresh_login: start.launch.is_some(),
            tab_arrival: Some(now.instant + TAB_ARRIVAL),
            failure: None,
            forget: false,
            published: Default::default(),
            resting_until: None,
            effects: VecDeque::new(),
            replies: Vec::new(),
        };
        session.guarded(now, |session| {
            session.relay.resize(start.size, now.instant);
            session.take_changes(now);
            recovered.into_iter().for_each(|program| session.recover(program, now));
            if !session.lifecycle.is_first_launch() {
                session.effects.push_back(Effect::Notify(Notice::Ready));
            }
            session.act(actions, now);
        });
        session
    }

    /// Call it only when every effect has been carried out and answered.
    pub fn snapshot(&mut self) -> Snapshot<&Self> {
        // The terminal now takes all its text to be saved.
        self.reports.require_full_checkpoint();
        Snapshot { terminal: persist_transcript::checkpoint(self.relay.terminal(), true), session: self }
    }

    pub fn resume(Snapshot { terminal, session }: Snapshot, now: Now) -> Result<Self> {
        let terminal = persist_transcript::resume(session.record(), terminal)?;
        let mut session = Self { relay: session.relay.with_terminal(terminal), ..session };
        session.guarded(now, |session| {
            session.relay.console_mut().note_process_ended(now.instant);
            session.reports.save();
        });
        Ok(session)
    }

    pub fn handle(&mut self, now: Now, input: Input) {
        self.guarded(now, |session| session.apply(input, now));
    }

    /// Whether the kernel collects the pty's input into lines. Only requests need to know.
    pub fn set_line_buffered(&mut self, line_buffered: bool) {
        self.relay.console_mut().set_line_buffered(line_buffered);
    }

    pub fn poll_effect(&mut self) -> Option<Effect> {
        self.effects.pop_front()
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        let deadlines = [
            self.lifecycle.deadline(),
            self.relay.deadline(),
            self.requests.deadline(),
            self.reports.deadline().filter(|_| self.has_started()),
            self.awaited.map(|(_, until)| until),
            self.tab_arrival.filter(|_| self.record().is_untouched()),
        ];
        earliest(deadlines).map(|deadline| deadline.max(self.resting_until.unwrap_or(deadline)))
    }

    pub fn record(&self) -> &Record {
        self.status.record()
    }

    /// Until the first launch has succeeded or failed, there is nothing to tell a client.
    pub fn has_started(&self) -> bool {
        !self.lifecycle.is_first_launch()
    }

    /// While this is so, the holder leaves the program's output unread and its exit unnoticed.
    pub fn awaits_viewer(&self) -> bool {
        self.lifecycle.awaits_viewer()
    }

    pub fn wants_pty_output(&self) -> bool {
        !self.awaits_viewer() && !self.relay.viewers().is_blocking()
    }

    pub fn wants_viewer_input(&self) -> bool {
        self.relay.console().queued_input().has_room()
    }

    pub fn has_requests(&self) -> bool {
        !self.requests.is_empty()
    }

    pub fn can_upgrade(&self) -> bool {
        self.lifecycle.is_steady() && self.effects.is_empty()
    }

    /// The viewer to which the holder may write the next output before the session has seen it.
    pub fn direct_viewer(&self) -> Option<ClientId> {
        self.relay.viewers().direct()
    }

    pub fn pty_input(&self) -> &[u8] {
        self.relay.console().queued_input().next()
    }

    pub fn viewer_output(&self, client: ClientId) -> &[u8] {
        self.relay.viewers().output(client)
    }

    /// The one panic guard. A bug costs the screen's contents and the requests in progress, and never the program.
    fn guarded(&mut self, now: Now, work: impl FnOnce(&mut Self)) {
        let attempt = AssertUnwindSafe(|| {
            work(self);
            self.advance(now);
        });
        if catch_unwind(attempt).is_ok() {
            return;
        }
        tracing::error!("{}: recovering from an internal error", self.record().name);
        self.resting_until = Some(now.instant + AFTER_PANIC);
        let recovery = AssertUnwindSafe(|| {
            let fault = FaultKind::Failed.because("an internal error cut this short; see `persist logs`");
            let failed = self.requests.drop_all().into_iter();
            self.replies.extend(failed.map(|client| (client, Response::Fault { fault: fault.clone() })));
            self.relay.console_mut().end_line();
            self.relay.terminal().recover();
            self.relay.announce("internal error; some output may be missing here", now);
            self.advance(now);
        });
        if catch_unwind(recovery).is_err() {
            tracing::error!("{}: the recovery failed too", self.record().name);
        }
    }

    fn apply(&mut self, input: Input, now: Now) {
        match input {
            Input::PtyOutput { bytes, written } => self.relay.output(bytes, written, now),
            Input::PtyWrote(count) => self.relay.console_mut().input().wrote(count),
            Input::ViewerInput { client, bytes } => self.relay.viewer_input(client, bytes, now.instant),
            Input::ViewerWrote { client, count } => self.relay.viewer_wrote(client, count),
            Input::Request { client, pid, request } => {
                let response = self.request(client, pid, request, now).transpose();
                response.into_iter().for_each(|response| self.reply(client, response));
            }
            Input::Control { client, control: Control::Resize { size } } => {
                self.relay.resize_viewer(client, size, now.instant)
            }
            Input::Control { client, control: Control::Detach } => self.relay.detach(client, now.instant),
            Input::Control { .. } | Input::Timer => {}
            Input::Receipt { client, receipt } => self.reports.receive(client, receipt),
            Input::ClientGone(client) => {
                self.requests.client_gone(client, self.relay.console_mut(), now.instant);
                self.reports.client_gone(client, now.instant);
                self.relay.detach(client, now.instant);
            }
            Input::Terminate => self.stop(StopReason::Signalled, now),
            Input::Exited(exit) => self.step(Event::Exited(exit), now),
            Input::OutOfMemory(kills) => {
                self.status.note_oom_kills(kills, now.instant);
                self.relay.console_mut().raise(EventKind::OutOfMemory);
            }
            Input::WatchedProcessEnded => self.relay.console_mut().note_process_ended(now.instant),
            Input::Awaiting(processes) => {
                self.stragglers = processes;
                self.publish_facts();
            }
            Input::Launched(launched) => self.launched(launched, now),
            Input::ProcessesEnded(survivors) => {
                self.stragglers.clear();
                self.status.set_survivors(survivors);
                self.step(Event::ProcessesEnded, now);
            }
            Input::Probed(probe) => self.probed(probe, now),
            Input::Host(host) => self.step(Event::Host(host), now),
            Input::LimitsChanged { client, outcome } => match (self.requests.take_update(client), outcome) {
                (Some(Pending::Update { name, spec }), Ok(())) => self.update(client, name, *spec, now),
                (_, outcome) => self.reply(client, outcome.map(|()| Response::Done)),
            },
            Input::SocketsForwarded => self.relay.sockets_forwarded(),
            Input::SupervisorCalled { reachable } => self.reports.called(reachable, now.instant),
            Input::ReportLeft => self.step(Event::ReportLeft, now),
        }
    }

    /// Does all that has become due, whether by the last input or by the time.
    fn advance(&mut self, now: Now) {
        self.take_changes(now);
        self.step(Event::Timer, now);
        self.poll_awaited(now);
        self.stop_if_unused(now);
        self.relay.advance(now.instant);
        self.poll_requests(now);
        self.take_changes(now);
        if let Some(tick) = self.reports.poll_tick(now.instant) {
            self.relay.console_mut().probes().request(now.instant);
            if tick == Tick::Idle {
                self.relay.terminal().compact();
                self.effects.push_back(Effect::ReleaseMemory);
            }
        }
        self.effects
            .extend(self.relay.console_mut().poll_probe(now.instant).map(|usage| Effect::Probe { usage }));
        self.effects.extend(self.relay.poll_sockets().map(Effect::ForwardSockets));
        // The supervisor takes the first report to mean that the first launch is over.
        if self.has_started() {
            self.send_report(now);
        }
        self.effects.extend(
            self.replies
                .drain(..)
                .map(|(client, response)| Effect::Reply { client, response: Box::new(response) }),
        );
        if self.lifecycle.is_done() {
            let failure = self.failure.as_ref().filter(|_| self.lifecycle.has_failed_to_start());
            self.effects
                .push_back(Effect::Exit(failure.map_or(Ok(()), |fault| Err(fault.kind.because(UNSTARTED)))));
        }
    }

    // The program.

    fn launched(&mut self, launched: Result<Launched>, now: Now) {
        let first = self.lifecycle.is_first_launch();
        let event = if launched.is_ok() { Event::Launched } else { Event::LaunchFailed };
        self.failure = launched.map(|launched| self.begin_run(launched, first, now)).err();
        self.step(event, now);
        if first && !self.lifecycle.has_failed_to_start() {
            self.effects.push_back(Effect::Notify(Notice::Ready));
        }
    }

    fn begin_run(&mut self, launched: Launched, first: bool, now: Now) {
        if self.record().status.runs > 0 {
            let command = self.relay.console().shell().interrupted_line(self.record().status.started);
            let banner = self.status.restart_banner(first, command, &launched.time_zone, now.wall);
            self.close_command(CUT_SHORT, now);
            self.relay.announce(&banner, now);
            self.status.set_run_start(self.relay.terminal().end().to_string());
        }
        self.relay.console_mut().begin_run(launched.mark_token.clone(), Phase::Starting, now.instant);
        self.relay.console_mut().raise(self.status.begin_run(launched, first, now.wall));
        // A client may have resized the session while the program was starting.
        self.effects.push_back(Effect::Resize(self.record().status.size));
    }

    fn recover(&mut self, Recovered { pid, scope, in_foreground }: Recovered, now: Now) {
        tracing::info!("{}: took over pid {pid} from a holder that crashed", self.record().name);
        self.status.resume_run(pid, scope);
        if in_foreground {
            self.close_command("it ended while the session's holder was down", now);
        }
        let phase = if in_foreground { Phase::Prompt } else { Phase::Running };
        self.relay.console_mut().begin_run(
            self.status.record().status.mark_token.clone(),
            phase,
            now.instant,
        );
        self.effects.push_back(Effect::Resize(self.record().status.size));
        self.reports.report();
    }

    fn close_command(&mut self, why: &str, now: Now) {
        let (console, terminal) = self.relay.program();
        console.unhook(Err(why), terminal, now);
    }

    fn probed(&mut self, probe: Probe, now: Now) {
        // Once it is being stopped, what was running is worth more than what is left.
        let is_running = self.relay.console().has_program() && !self.lifecycle.is_ending_processes();
        if is_running && self.status.note_probe(&probe, self.relay.terminal().title()) {
            self.reports.report();
        }
        let watched = self.relay.probed(probe, now);
        self.effects.extend(watched.map(Effect::WatchProcesses));
        self.publish_facts();
    }

    // The lifecycle.

    fn stop(&mut self, reason: StopReason, now: Now) {
        if !self.lifecycle.is_stop_requested() {
            let within = self.record().spec.stop_timeout + AFTER_STOP;
            self.effects.push_back(Effect::Notify(Notice::Stopping { within }));
        }
        self.step(Event::Stop(reason), now);
    }

    /// Editors open tabs that nobody asked for. A shell that nobody typed in goes when its tab does.
    fn stop_if_unused(&mut self, now: Now) {
        self.tab_arrival.take_if(|until| *until <= now.instant);
        let tab_has_gone = self.tab_arrival.is_none() || self.record().status.detached.is_some();
        if self.record().is_untouched()
            && self.relay.viewers().count() == 0
            && tab_has_gone
            && self.lifecycle.is_steady()
        {
            self.stop(StopReason::Unused, now);
        }
    }

    fn step(&mut self, event: Event, now: Now) {
        let record = self.status.record();
        let attended_shell = record.spec.launch.plain_shell && self.relay.is_attended();
        let facts = Facts { policy: record.spec.restart, attended_shell, unused: record.is_untouched() };
        let actions = self.lifecycle.step(event, facts, now.instant);
        self.act(actions, now);
    }

    fn act(&mut self, actions: Vec<Action>, now: Now) {
        for action in actions {
            match action {
                Action::Launch { first } => {
                    self.status.count_launch(first);
                    let (record, fresh_login) = (Box::new(self.record().clone()), self.fresh_login);
                    self.effects.push_back(Effect::Launch { record, fresh_login });
                }
                Action::Inspect => {
                    let probe = self.relay.console_mut().probes().request(now.instant);
                    self.awaited = Some((Awaited::Probe(probe), now.instant + PROBE_TIMEOUT));
                }
                Action::BeginStop => {
                    self.close_command(CUT_SHORT, now);
                    self.reports.save();
                }
                Action::EndProcesses => self.end_processes(),
                Action::EndRun(exit) => {
                    let (console, terminal) = self.relay.program();
                    console.end_run(exit.status(), terminal, now);
                    // What a program calls itself while it is being stopped is of no use later.
                    if !self.lifecycle.is_stop_requested() {
                        self.status.set_title(self.relay.terminal().title());
                    }
                    self.status.end_run(exit, now);
                    self.effects.push_back(Effect::ClosePty);
                }
                Action::AnnounceFailure => {
                    self.status.begin_back_off();
                    let reason = self.note_failure(now);
                    self.relay.announce(&reason, now);
                }
                Action::AskHost => self.effects.push_back(Effect::AskHost),
                Action::ReportExit { delay } => {
                    self.status.begin_back_off();
                    self.status.set_run_start(self.relay.terminal().end().to_string());
                    self.relay.console_mut().raise(self.status.exit_event());
                    tracing::info!("{}: restarting in {delay:?}", self.record().name);
                    self.await_receipt(now);
                }
                Action::ReportFailure => {
                    self.note_failure(now);
                    self.act(vec![Action::ReportEnd { state: State::Exited, forget: false }], now);
                }
                Action::ReportEnd { state, forget } => {
                    self.forget = forget;
                    self.relay.console_mut().raise(self.status.conclude(state, now.wall));
                    self.await_receipt(now);
                }
                Action::LeaveReport => {
                    let report = self.report(self.reports.unconfirmed());
                    self.effects.push_back(Effect::LeaveReport(Box::new(checkpoint::for_inbox(
                        self.record(),
                        report,
                    ))));
                }
                Action::Finish { restarting } => {
                    let status = Box::new(self.record().status.clone());
                    let why = if restarting { Parting::Restarting } else { Parting::Ended { status } };
                    for (client, release) in self.relay.dismiss_all() {
                        self.replies.push((client, Response::Detached { why: why.clone(), release }));
                    }
                }
            }
        }
    }

    fn note_failure(&mut self, now: Now) -> String {
        let reason = self.failure.as_ref().map_or(UNSTARTED, |fault| &fault.message).to_owned();
        self.status.note_end(None, reason.clone(), now.wall);
        reason
    }

    fn end_processes(&mut self) {
        if self.lifecycle.is_ending_processes() {
            let timeout = self.record().spec.stop_timeout.min(if self.hurry {
                Spec::KILL_TIMEOUT
            } else {
                Duration::MAX
            });
            self.effects.push_back(Effect::EndProcesses { timeout });
        }
    }

    fn await_receipt(&mut self, now: Now) {
        self.take_changes(now);
        let timeout =
            if self.lifecycle.is_signalled() { RECEIPT_TIMEOUT_AT_SHUTDOWN } else { RECEIPT_TIMEOUT };
        self.awaited = Some((Awaited::Receipt(self.reports.save()), now.instant + timeout));
    }

    fn poll_awaited(&mut self, now: Now) {
        let Some((awaited, until)) = self.awaited else { return };
        let event = match awaited {
            Awaited::Receipt(ticket) if self.reports.is_confirmed(ticket) => {
                Event::Reported { confirmed: true }
            }
            Awaited::Receipt(_) if self.reports.is_unreachable() || until <= now.instant => {
                Event::Reported { confirmed: false }
            }
            Awaited::Probe(probe)
                if self.relay.console_mut().probes().has_finished(probe) || until <= now.instant =>
            {
                Event::Inspected
            }
            _ => return,
        };
        self.awaited = None;
        self.step(event, now);
    }

    // The requests.

    /// Returns the response, unless that is to come later.
    fn request(
        &mut self,
        client: ClientId,
        pid: Option<u32>,
        request: Request,
        now: Now,
    ) -> Result<Option<Response>> {
        let since = self.relay.console_mut().probes().upcoming();
        let pending = match request {
            Request::Attach(options) => {
                let nonce = self.status.record().spec.launch.var(NONCE_VAR);
                self.relay.attach(client, pid.unwrap_or(0), options, nonce, now.instant)?;
                // The command that started the program was typed at this terminal.
                if self.awaits_viewer() {
                    self.relay.set_typed_at(Some(client));
                    self.step(Event::ViewerArrived, now);
                }
                return Ok(Some(Response::Attached));
            }
            Request::Link { history_lost } => {
                self.link(client, history_lost);
                return Ok(None);
            }
            Request::Read { select, ansi, max_bytes } => {
                return Ok(Some(Response::Text(self.relay.read(&select, ansi, max_bytes)?)));
            }
            Request::Detach => {
                self.relay
                    .viewers()
                    .ids()
                    .into_iter()
                    .for_each(|viewer| self.relay.detach(viewer, now.instant));
                return Ok(Some(Response::Done));
            }
            Request::Resize { size } => {
                self.relay.resize(Some(size), now.instant);
                return Ok(Some(Response::Done));
            }
            Request::ClearScrollback => {
                self.relay.terminal().clear_scrollback();
                self.reports.save();
                return Ok(Some(Response::Done));
            }
            Request::Inspect { usage } => {
                self.relay.console_mut().probes().request_usage(usage);
                let probe = self.relay.console_mut().probes().request(now.instant);
                Pending::Inspect { usage, probe, until: now.instant + PROBE_TIMEOUT }
            }
            Request::Send { input, by, enter_delay, id } => {
                self.relay.set_typed_at(None);
                Pending::Send(Send::new(input, enter_delay, id, EventKind::InputSent { by, pid }, since))
            }
            Request::Run { id, line, by, if_busy } => {
                self.relay.set_typed_at(None);
                Pending::Run(Run::new(
                    id,
                    line,
                    if_busy,
                    EventKind::InputSent { by, pid },
                    since,
                    now.instant,
                ))
            }
            Request::Wait { until } => {
                Pending::Wait(Wait::new(until, since, self.lifecycle.reported_exits()))
            }
            Request::Update { name, spec }
                if self.relay.console().has_program() && spec.limits != self.record().spec.limits =>
            {
                self.effects.push_back(Effect::ChangeLimits {
                    client,
                    from: self.record().spec.limits,
                    to: spec.limits,
                });
                Pending::Update { name, spec }
            }
            Request::Update { name, spec } => {
                self.update(client, name, *spec, now);
                return Ok(None);
            }
            Request::Clear => {
                self.relay.clear(now.instant);
                self.status.set_title(None);
                self.reports.require_full_checkpoint();
                Pending::Cleared { ticket: self.reports.save(), until: now.instant + CLEAR_TIMEOUT }
            }
            Request::Stop { restarting, hurry } => {
                self.hurry |= hurry;
                self.end_processes();
                self.stop(StopReason::Requested { restarting }, now);
                Pending::Stop
            }
            Request::Unknown => {
                return Err(FaultKind::Unsupported
                    .because("an older persist holds this session; restart it to do that"));
            }
        };
        self.requests.add(client, pending);
        Ok(None)
    }

    fn link(&mut self, client: ClientId, history_lost: bool) {
        // The supervisor may have forgotten the session since, and must not take it for one that it lost.
        if self.reports.is_end_confirmed() {
            return self.effects.push_back(Effect::Disconnect(client));
        }
        // This reply cannot wait behind the report, which goes over the same connection.
        let response = Box::new(Response::Linked { record: Box::new(self.record().clone()) });
        self.effects.push_back(Effect::Reply { client, response });
        self.effects.extend(self.reports.relink(client, history_lost).map(Effect::Disconnect));
    }

    fn update(&mut self, client: ClientId, name: SessionName, spec: Spec, now: Now) {
        self.status.update(name, spec);
        let ticket = self.reports.report();
        self.requests.add(client, Pending::Updated { ticket, until: now.instant + RECEIPT_TIMEOUT });
    }

    fn poll_requests(&mut self, now: Now) {
        let generation = self.relay.generation();
        let (console, terminal) = self.relay.program();
        let context = Context {
            now,
            record: self.status.record(),
            terminal,
            console,
            generation,
            reported_exits: self.lifecycle.reported_exits(),
            is_stopping: self.lifecycle.is_stop_requested(),
            is_over: self.lifecycle.is_done(),
            deadline: None,
        };
        for (client, answer) in self.requests.poll(context, &self.reports) {
            let response = answer.map(|answer| match answer {
                Answer::Response(response) => *response,
                Answer::Inspected { usage } => Response::Inspected {
                    status: self.record().status.clone(),
                    live: Box::new(self.facts(usage)),
                },
            });
            self.reply(client, response);
        }
    }

    fn reply(&mut self, client: ClientId, response: Result<Response>) {
        self.replies.push((client, response.unwrap_or_else(|fault| Response::Fault { fault })));
    }

    // The reports.

    /// Brings the status and the reports up to date with what has happened on the path of the bytes.
    fn take_changes(&mut self, now: Now) {
        let (changes, size) = (self.relay.console_mut().take_changes(), self.relay.size());
        let is_resized = size != self.record().status.size;
        if is_resized {
            self.status.set_size(size);
            self.effects.push_back(Effect::Resize(size));
            self.reports.report();
        }
        if changes.active || is_resized || !changes.events.is_empty() {
            self.reports.note_activity(now.instant);
        }
        if changes.active && self.status.note_activity(changes.typed, now.wall) {
            self.reports.report();
        }
        for event in changes.events {
            if let EventKind::Attached { clients } | EventKind::Detached { clients } = event {
                self.status.set_clients(clients, now.wall);
            }
            self.reports.raise(event, now.wall);
        }
        if changes.submitted {
            self.reports.save();
        }
        for (client, release) in self.relay.take_departed() {
            self.replies.push((client, Response::Detached { why: Parting::Detached, release }));
            self.effects.push_back(Effect::ReleaseMemory);
        }
    }

    fn facts(&mut self, usage: bool) -> Live {
        Live { awaited: self.stragglers.clone(), ..self.relay.facts(usage) }
    }

    fn publish_facts(&mut self) {
        if Some(self.facts(false)) != self.published.0 {
            self.reports.report();
        }
    }

    fn report(&mut self, Contents { events, checkpoint }: Contents) -> Report {
        let record = self.status.record();
        let extent = checkpoint.filter(|_| !self.forget);
        let saved = extent.and_then(|extent| checkpoint::take(extent, record, &mut self.relay));
        let failure = self.failure.clone().filter(|_| self.lifecycle.has_failed_to_start());
        let (status, forget) = (record.status.clone(), self.forget);
        self.published.0 = Some(self.facts(false));
        Report { status, events, saved, failure, forget, live: self.published.0.clone(), pty: false }
    }

    fn send_report(&mut self, now: Now) {
        if self.reports.take_news() {
            let line = self.status.status_line(self.relay.viewers().count());
            if std::mem::replace(&mut self.published.1, line.clone()) != line {
                self.effects.push_back(Effect::Notify(Notice::Status(line)));
            }
        }
        if let Some((client, contents)) = self.reports.poll_report(!self.record().status.state.is_live()) {
            let report = Box::new(self.report(contents));
            self.effects.push_back(Effect::SendReport { client, report });
        }
        if self.reports.poll_call(now.instant) {
            self.effects.push_back(Effect::CallSupervisor { shutting_down: self.lifecycle.is_signalled() });
        }
    }
}
