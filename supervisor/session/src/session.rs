//! Routes each input to the parts that it concerns, and turns what they decide into effects.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use persist_model::holder::{self, Control, IfBusy, Live, Report, Request, Response};
use persist_model::supervisor::{Cause, Start};
use persist_model::{Checkpoint, EventKind, FaultKind, NamedProcess, Record, Result, SessionName, Spec};
use persist_transcript::{Transcript, apply_limits};
use serde::{Deserialize, Serialize};

use crate::console::Console;
use crate::lifecycle::{Event, StopReason};
use crate::logger::Logger;
use crate::relay::Relay;
use crate::reports::{Contents, Reports, Tick};
use crate::requests::{Answer, Context, Pending, Requests, Run, Send, Wait, YesOrNo};
use crate::runs::{Closing, PROBE_TIMEOUT, Parts, RECEIPT_TIMEOUT, Recovered, Runs};
use crate::shell::Phase;
use crate::status::UNSTARTED;
use crate::time::{Instant, Now, earliest};
use crate::{ClientId, Effect, Input, Notice, checkpoint};

const CLEAR_TIMEOUT: Duration = Duration::from_secs(10);
/// After a panic no deadline comes sooner than this, so that one which panics again cannot spin.
const AFTER_PANIC: Duration = Duration::from_millis(100);

#[derive(Serialize, Deserialize)]
pub struct Session {
    runs: Runs,
    relay: Relay,
    requests: Requests,
    reports: Reports,
    logger: Logger,
    /// The processes that a stop is waiting for.
    stragglers: Vec<NamedProcess>,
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
    terminal: Checkpoint,
    session: S,
}

/// What a session goes on from.
pub struct Restored {
    pub transcript: Transcript,
    /// The number of the line after the last in the log's files.
    pub logged: u64,
}

impl Session {
    /// `link` is the connection on which the supervisor gave the assignment.
    pub fn new(
        (record, cause, start): (Record, Cause, Start),
        Restored { transcript, logged }: Restored,
        link: ClientId,
        recovered: Option<Recovered>,
        now: Now,
    ) -> Self {
        let Transcript { mut terminal, commands } = transcript.for_holder(&record);
        terminal.begin_epoch(now.wall.0);
        let logger = Logger::new(logged, &terminal);
        let mut relay = Relay::new(terminal, Console::new(&record, commands, now.instant), now);
        relay.resize(start.size, now.instant);
        let (mut reports, mut effects) = (Reports::new(link, record.last_event), VecDeque::new());
        let parts = &mut Parts { now, relay: &mut relay, reports: &mut reports, effects: &mut effects };
        let mut session = Self {
            runs: Runs::begin(record, cause, &start, recovered, parts),
            relay,
            requests: Requests::default(),
            reports,
            logger,
            stragglers: Vec::new(),
            published: Default::default(),
            resting_until: None,
            effects,
            replies: Vec::new(),
        };
        session.handle(now, Input::Timer);
        session
    }

    /// Call it only when every effect has been carried out and answered.
    pub fn snapshot(&mut self) -> Snapshot<&Self> {
        Snapshot { terminal: self.relay.terminal().checkpoint(None), session: self }
    }

    /// `copy` rebuilds the terminal from the snapshot's checkpoint, with the log if there is one.
    pub fn resume(
        Snapshot { terminal, session }: Snapshot,
        copy: impl FnOnce(&Record, Checkpoint) -> Result<Transcript>,
        now: Now,
    ) -> Result<Self> {
        let terminal = copy(session.record(), terminal)?.for_holder(session.record()).terminal;
        let mut session = Self { relay: session.relay.with_terminal(terminal), ..session };
        session.guarded(now, |session| {
            session.relay.console_mut().note_process_ended(now.instant);
            session.reports.save();
        });
        Ok(session)
    }

    pub fn handle(&mut self, now: Now, input: Input) {
        // The emulator puts work off. A panic in that work must not cost an input that comes only once.
        if matches!(input, Input::Launched(_) | Input::Exited(_) | Input::ProcessesEnded(_) | Input::Host(_))
        {
            self.guarded(now, |session| _ = session.relay.terminal().end());
        }
        self.guarded(now, |session| session.apply(input, now));
    }

    /// Whether the kernel collects the pty's input into lines.
    pub fn set_line_buffered(&mut self, line_buffered: bool) {
        self.relay.console_mut().set_line_buffered(line_buffered);
    }

    pub fn poll_effect(&mut self) -> Option<Effect> {
        self.effects.pop_front()
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        let reports = self.reports.deadline().filter(|_| self.has_started());
        let log = self.logger.deadline().filter(|_| !self.runs.is_discarded());
        let deadlines = [self.runs.deadline(), self.relay.deadline(), self.requests.deadline(), log, reports];
        earliest(deadlines).map(|deadline| deadline.max(self.resting_until.unwrap_or(deadline)))
    }

    pub fn record(&self) -> &Record {
        self.runs.record()
    }

    /// Until the first launch has succeeded or failed, there is nothing to tell a client.
    pub fn has_started(&self) -> bool {
        !self.runs.lifecycle().is_first_launch()
    }

    /// While this is so, the holder leaves the program's output unread and its exit unnoticed.
    pub fn awaits_viewer(&self) -> bool {
        self.runs.lifecycle().awaits_viewer()
    }

    pub fn wants_pty_output(&self) -> bool {
        !self.awaits_viewer() && !self.relay.viewers().is_blocking() && !self.logger.is_blocking()
    }

    pub fn wants_viewer_input(&self) -> bool {
        self.relay.console().queued_input().has_room()
    }

    /// Whether [`Self::set_line_buffered`] matters to the next input, even if that is no request.
    pub fn needs_line_mode(&self) -> bool {
        !self.requests.is_empty() || self.relay.console().has_pending_nudge()
    }

    pub fn can_upgrade(&self) -> bool {
        self.runs.lifecycle().is_steady() && self.effects.is_empty()
    }

    /// The viewer to which the holder may write the next output before the session has seen it.
    pub fn direct_viewer(&self) -> Option<ClientId> {
        self.relay.viewers().direct()
    }

    /// The viewer whose terminal gives the session its size.
    pub fn sizing_viewer(&self) -> Option<ClientId> {
        self.relay.viewers().sizing()
    }

    /// The pty's width and height, so that our answers to queries agree with it.
    pub fn set_pixels(&mut self, pixels: [u16; 2]) {
        self.relay.terminal().set_pixels(pixels);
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
            let failed = self.requests.drop_all(self.relay.console_mut(), now.instant).into_iter();
            self.replies.extend(failed.map(|client| (client, Response::Fault { fault: fault.clone() })));
            // A report may have been counted and not sent, so the link starts over.
            self.effects.extend(self.reports.drop_link(now.instant).map(Effect::Disconnect));
            self.relay.terminal().recover();
            self.relay.announce("internal error; see `persist logs`", now);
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
            Input::Control { control: Control::Seen, .. } => self.relay.console_mut().agent_mut().note_seen(),
            Input::Control { .. } | Input::Timer => {}
            Input::Receipt { client, receipt } => self.reports.receive(client, receipt),
            Input::ClientGone(client) => {
                self.requests.client_gone(client, self.relay.console_mut(), now.instant);
                self.reports.client_gone(client, now.instant);
                self.relay.detach(client, now.instant);
            }
            Input::Terminate => self.with_runs(now, |runs, cx| runs.stop(StopReason::Signalled, cx)),
            Input::Exited(exit) => self.step(Event::Exited(exit), now),
            Input::OutOfMemory(kills) => {
                self.runs.status().note_oom_kills(kills, now.instant);
                self.relay.console_mut().raise(EventKind::OutOfMemory);
            }
            Input::WatchedProcessEnded => self.relay.console_mut().note_process_ended(now.instant),
            Input::Awaiting(processes) => {
                self.stragglers = processes;
                self.publish_facts();
            }
            Input::Launched(launched) => self.with_runs(now, |runs, cx| runs.launched(launched, cx)),
            Input::ProcessesEnded(survivors) => {
                self.stragglers.clear();
                self.runs.status().set_survivors(survivors);
                self.step(Event::ProcessesEnded, now);
            }
            Input::Probed(probe) => {
                self.with_runs(now, |runs, cx| runs.probed(&probe, cx));
                self.effects.extend(self.relay.probed(probe, now).map(Effect::WatchProcesses));
                self.publish_facts();
            }
            Input::Host(host) => self.step(Event::Host(host), now),
            Input::LimitsChanged { client, outcome } => match (self.requests.take_update(client), outcome) {
                (Some(Pending::Update { name, spec }), Ok(())) => self.update(client, name, *spec, now),
                (_, outcome) => self.reply(client, outcome.map(|()| Response::Done)),
            },
            Input::SocketsForwarded => self.relay.sockets_forwarded(),
            Input::SupervisorCalled { reachable } => self.reports.called(reachable, now.instant),
            Input::LogWritten { succeeded } => {
                self.logger.finish(succeeded, self.relay.terminal(), now.instant)
            }
            Input::ReportLeft => self.step(Event::ReportLeft, now),
        }
    }

    /// Does all that has become due, whether by the last input or by the time.
    fn advance(&mut self, now: Now) {
        self.take_changes(now);
        match self.with_runs(now, Runs::advance) {
            Some(Closing::LeaveReport) => {
                self.take_changes(now);
                let report = self.report(self.reports.unconfirmed());
                self.effects
                    .push_back(Effect::LeaveReport(Box::new(checkpoint::for_inbox(self.record(), report))));
            }
            Some(Closing::Dismiss(why)) => self.replies.extend(self.relay.dismiss_all(&why)),
            None => {}
        }
        self.relay.advance(now);
        self.type_resume_line(now);
        self.poll_requests(now);
        self.take_changes(now);
        if let Some(tick) = self.reports.poll_tick(now.instant) {
            self.relay.console_mut().probes().request(now.instant);
            if tick == Tick::Idle {
                self.relay.terminal().history_mut().compact();
                self.effects.push_back(Effect::ReleaseMemory);
            }
        }
        if let Some(usage) = self.relay.console_mut().poll_probe(now.instant) {
            let errand = self.relay.console_mut().agent_mut().take_errand();
            self.effects.push_back(Effect::Probe { usage, errand });
        }
        self.effects.extend(
            self.relay.poll_sockets().map(|(sockets, variables)| Effect::Forward { sockets, variables }),
        );
        if !self.runs.is_discarded() {
            let Record { spec, status, .. } = self.runs.record();
            let has_ended = self.has_started() && !status.state.is_live();
            let write = self.logger.poll(self.relay.terminal(), spec.history, has_ended, now.instant);
            self.effects.extend(write.map(|write| Effect::WriteLog(Box::new(write))));
        }
        // The supervisor takes the first report to mean that the first launch is over.
        if self.has_started() {
            self.send_report(now);
        }
        self.effects.extend(
            self.replies
                .drain(..)
                .map(|(client, response)| Effect::Reply { client, response: Box::new(response) }),
        );
        if self.runs.lifecycle().is_done() {
            let failure = self.runs.start_failure();
            self.effects
                .push_back(Effect::Exit(failure.map_or(Ok(()), |fault| Err(fault.kind.because(UNSTARTED)))));
        }
    }

    /// Only a first prompt that nobody has typed at gets the line.
    fn type_resume_line(&mut self, now: Now) {
        let console = self.relay.console_mut();
        if console.shell().phase() == Phase::Starting {
            return;
        }
        let is_free = console.shell().phase() == Phase::Prompt && !console.is_mid_line();
        let (since, event) =
            (console.probes().upcoming(), EventKind::InputSent { by: "resume".to_owned(), pid: None });
        let pending = match self.runs.take_resume_line().filter(|_| is_free) {
            Some((line, true)) => Pending::Run(Run::new(None, line, IfBusy::Wait, event, since, now.instant)),
            Some((text, false)) => Pending::Send(Send::new(
                vec![holder::Input::Text { text }],
                Duration::ZERO,
                None,
                None,
                event,
                since,
            )),
            None => return,
        };
        self.requests.add(ClientId::NOBODY, pending);
    }

    fn with_runs<T>(&mut self, now: Now, work: impl FnOnce(&mut Runs, &mut Parts) -> T) -> T {
        let Self { runs, relay, reports, effects, .. } = self;
        work(runs, &mut Parts { now, relay, reports, effects })
    }

    fn step(&mut self, event: Event, now: Now) {
        self.with_runs(now, |runs, cx| runs.step(event, cx));
    }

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
                let nonce = self.record().editor_nonce();
                // The web page shows no images.
                let wants_images = !options.mute && self.relay.terminal().has_images();
                self.relay.attach(client, pid.unwrap_or(0), options, nonce.as_ref(), now.instant)?;
                self.effects.extend(wants_images.then_some(Effect::AskRedraw));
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
            Request::Read { select, ansi, max_bytes, reads_log } => {
                let log = reads_log.then_some(self.record().spec.history);
                return self.relay.read(&select, ansi, max_bytes, log).map(Some);
            }
            Request::Copy => {
                let commands = self.relay.console().shell().commands();
                return Ok(Some(self.relay.copy(commands, self.record().spec.history.on_disk)));
            }
            Request::Detach => {
                self.relay
                    .viewers()
                    .ids()
                    .into_iter()
                    .for_each(|viewer| self.relay.detach(viewer, now.instant));
                return Ok(Some(Response::Done));
            }
            Request::FindTerminal => return self.relay.find_terminal().map(Some),
            Request::Switch { terminal, to } => {
                return self.relay.switch(ClientId(terminal), to, now.instant).map(|()| Some(Response::Done));
            }
            Request::Resize { size } => {
                self.relay.resize(Some(size), now.instant);
                return Ok(Some(Response::Done));
            }
            Request::Commands => {
                return Ok(Some(Response::Commands { commands: self.relay.console().shell().commands() }));
            }
            request @ (Request::ClearScrollback | Request::ClearScreen) => {
                if request == Request::ClearScreen {
                    self.relay.clear_screen(now.instant);
                } else {
                    self.relay.terminal().clear_scrollback();
                }
                self.logger.write_now(now.instant);
                self.reports.save();
                return Ok(Some(Response::Done));
            }
            Request::Inspect { usage } => {
                self.relay.console_mut().probes().request_usage(usage);
                let probe = self.relay.console_mut().probes().request(now.instant);
                Pending::Inspect { usage, probe, until: now.instant + PROBE_TIMEOUT }
            }
            Request::Send { input, by, enter_delay, id, reply } => {
                self.relay.set_typed_at(None);
                Pending::Send(Send::new(
                    input,
                    enter_delay,
                    id,
                    reply,
                    EventKind::InputSent { by, pid },
                    since,
                ))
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
            Request::Answer { yes, question, by } => Pending::Answer(YesOrNo::new(
                yes,
                question,
                EventKind::InputSent { by, pid },
                since,
                now.instant,
            )),
            Request::Report(report) => {
                let (console, terminal) = self.relay.program();
                console.agent_mut().report(report, terminal, now);
                console.probes().request(now.instant);
                return Ok(Some(Response::Done));
            }
            Request::Wait { until } => {
                Pending::Wait(Wait::new(until, since, self.runs.lifecycle().reported_exits()))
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
                self.logger.wipe(self.relay.terminal());
                self.runs.status().forget_text();
                self.reports.require_full_checkpoint();
                Pending::Cleared { ticket: self.reports.save(), until: now.instant + CLEAR_TIMEOUT }
            }
            Request::Stop { restarting, hurry } => {
                self.with_runs(now, |runs, cx| runs.request_stop(restarting, hurry, cx));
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
        if spec.history != self.record().spec.history {
            apply_limits(self.relay.terminal(), spec.history);
            self.logger.write_now(now.instant);
        }
        self.runs.status().update(name, spec);
        let ticket = self.reports.save();
        self.requests.add(client, Pending::Updated { ticket, until: now.instant + RECEIPT_TIMEOUT });
    }

    fn poll_requests(&mut self, now: Now) {
        let generation = self.relay.generation();
        let (console, terminal) = self.relay.program();
        let context = Context {
            now,
            record: self.runs.record(),
            terminal,
            console,
            logger: &self.logger,
            generation,
            reported_exits: self.runs.lifecycle().reported_exits(),
            is_stopping: self.runs.lifecycle().is_stop_requested(),
            is_over: self.runs.lifecycle().is_done(),
            deadline: None,
        };
        for (client, answer) in self.requests.poll(context, &self.reports) {
            let response = answer.map(|answer| match answer {
                Answer::Response(response) => *response,
                Answer::Inspected { usage } => Response::Inspected {
                    status: self.record().status.clone(),
                    live: Box::new(Live {
                        typed_ago: self.relay.typed_ago(now.instant),
                        modes: Some(self.relay.all_modes()),
                        ..self.facts(usage)
                    }),
                },
            });
            self.reply(client, response);
        }
    }

    fn reply(&mut self, client: ClientId, response: Result<Response>) {
        self.replies.push((client, response.unwrap_or_else(|fault| Response::Fault { fault })));
    }

    /// Brings the status and the reports up to date with what has happened on the path of the bytes.
    fn take_changes(&mut self, now: Now) {
        let (changes, size) = (self.relay.console_mut().take_changes(), self.relay.size());
        if self.relay.console_mut().agent_mut().take_changed() {
            let watch = self.relay.console().agent();
            let is_news = watch.agent() != self.record().status.agent.as_deref();
            if self.runs.status().set_agent(watch.agent(), watch.run()) {
                self.reports.report();
            } else if is_news {
                self.reports.note_activity(now.instant);
            }
        }
        let is_resized = size != self.record().status.size;
        if is_resized {
            self.runs.status().set_size(size);
            self.effects.push_back(Effect::Resize(size));
            self.reports.report();
        }
        if changes.active || is_resized || !changes.events.is_empty() {
            self.reports.note_activity(now.instant);
        }
        if changes.active || is_resized {
            self.logger.note_change(now.instant);
        }
        if changes.active && self.runs.status().note_activity(changes.typed, now.wall) {
            self.reports.report();
        }
        for event in changes.events {
            if let EventKind::Attached { clients } | EventKind::Detached { clients } = event {
                self.runs.status().set_clients(clients, now.wall);
            }
            self.reports.raise(event, now.wall);
        }
        for last in self.relay.take_departed() {
            self.replies.push(last);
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
        let record = self.runs.record();
        let extent = checkpoint.filter(|_| !self.runs.is_forgotten());
        let saved = extent.and_then(|extent| checkpoint::take(extent, record, &mut self.relay, &self.logger));
        let failure = self.runs.start_failure().cloned();
        let (status, forget) = (record.status.clone(), self.runs.is_forgotten());
        self.published.0 = Some(self.facts(false));
        Report { status, events, saved, failure, forget, live: self.published.0.clone(), pty: false }
    }

    fn send_report(&mut self, now: Now) {
        if self.reports.take_news() {
            let line = self.runs.status().status_line(self.relay.viewers().count());
            if std::mem::replace(&mut self.published.1, line.clone()) != line {
                self.effects.push_back(Effect::Notify(Notice::Status(line)));
            }
        }
        // After the last report the supervisor may delete the log, so no write to it may come later.
        let is_final = !self.record().status.state.is_live();
        if (!is_final || self.logger.is_idle())
            && let Some((client, contents)) = self.reports.poll_report(is_final)
        {
            let report = Box::new(self.report(contents));
            self.effects.push_back(Effect::SendReport { client, report });
        }
        if self.reports.poll_call(now.instant) {
            self.effects
                .push_back(Effect::CallSupervisor { shutting_down: self.runs.lifecycle().is_signalled() });
        }
    }
}
