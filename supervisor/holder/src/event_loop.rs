//! The loop: polls descriptors, gives the session what they say, and carries out what it decides.

use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Duration;

use nix::sys::signal::Signal;
use persist_model::holder::{Control, Response};
use persist_model::supervisor::Assignment;
use persist_model::{Context, Launcher, OsText, Record, Result, SessionName, Size};
use persist_session::{ClientId, Effect, Exports, HostState, Input, Recovered, Session, Snapshot};
use persist_system::{Paths, block_on, memory};
use persist_wire::frame;
use serde::{Deserialize, Serialize};

use crate::channel::Channel;
use crate::client::Client;
use crate::connections::Connections;
use crate::export_pipe::ExportPipe;
use crate::finished::Finished;
use crate::forwarded_sockets::ForwardedSockets;
use crate::jobs::{Jobs, or_log};
use crate::launch::Order;
use crate::listener::Listener;
use crate::log_files::{self, LogFiles};
use crate::notifier::{self, Message, Notifier};
use crate::poll::{PollSet, Source};
use crate::probe::Findings;
use crate::process_scope::ProcessScope;
use crate::program::Program;
use crate::pty::{has_unread, read_some};
use crate::runner::Runner;
use crate::signals::{self, Signals};
use crate::upgrade::{self, Upgrade};
use crate::usage_meter::UsageMeter;
use crate::{clock, supervisor};

const CHUNK: usize = 16 << 10;
/// How long output is carried before the other descriptors are looked at, so that Ctrl-C gets in during a flood.
const BURST: Duration = Duration::from_millis(1);
/// How much is taken from the pty after its program has ended. A process that it left may go on printing.
const LAST_CHUNKS: usize = 256;
/// How long clients get to take their last responses.
const LAST_FLUSH: Duration = Duration::from_secs(1);

/// All besides the session that an upgrade carries over.
#[derive(Serialize, Deserialize)]
struct Resources {
    launcher: Launcher,
    socket: OsText,
    connections: Connections,
    runner: Runner,
    sockets: ForwardedSockets,
    #[serde(default)]
    shell: ExportPipe,
}

pub struct Holder {
    paths: Arc<Paths>,
    session: Session,
    own: Resources,
    signals: Signals,
    jobs: Jobs<Finished>,
    log: LogFiles,
    notifier: Notifier,
    meter: UsageMeter,
    /// The viewer whose terminal the pty was last made like.
    followed: Option<ClientId>,
    upgrade: Upgrade,
    buffer: Vec<u8>,
    outcome: Option<Result<()>>,
}

impl Holder {
    /// `recovered` is a program that a crashed holder left running, with the name of its scope.
    pub fn new(
        paths: Paths,
        launcher: Launcher,
        link: Channel,
        assignment: Assignment,
        recovered: Option<(Program, Option<String>)>,
    ) -> Result<Self> {
        let signals = Signals::new()?;
        let (Record { id, place, spec, .. }, runtime) = (&assignment.record, paths.runtime(launcher));
        let socket =
            place.as_ref().ok_or("it has no socket").context("cannot hold the session")?.socket.clone();
        let (runner, recovered) = recovered
            .map(|(program, scope)| {
                let (pid, pty) = (program.pid(), program.pty());
                // A builtin such as `read` is in the foreground too, but reads lines. Unread marks will tell more.
                let at_prompt = pty.foreground() == Some(pid) && !pty.is_line_buffered() && !has_unread(pty);
                let runner = Runner::recovered(program, ProcessScope::existing(pid, scope.clone(), *id));
                (runner, Recovered { pid, scope, at_prompt })
            })
            .unzip();
        let earlier = || Exports::continuing(log_files::exports(&paths, &assignment.record));
        let shell = recovered.as_ref().map(|_| ExportPipe::new(&runtime.session_files(*id), earlier()));
        let own = Resources {
            shell: shell.unwrap_or_default(),
            launcher,
            connections: Connections::new(Listener::bind(&runtime, socket.path())?, link),
            socket,
            runner: runner.unwrap_or_default(),
            sockets: ForwardedSockets::new(
                runtime.session_files(*id),
                &spec.launch,
                assignment.start.links.clone(),
            ),
        };
        let Assignment { record, saved, cause, start, .. } = assignment;
        let restored = log_files::restore(&paths, &record, saved);
        let session =
            Session::new((record, cause, start), restored, Connections::FIRST_LINK, recovered, clock::now());
        Self::around(paths, session, own, signals)
    }

    pub fn resume(paths: Paths, snapshot: &[u8]) -> Result<Self> {
        let (session, own): (Snapshot, Resources) = frame::from_bytes(snapshot)?;
        let session =
            Session::resume(session, |record, saved| log_files::copy(&paths, record, saved), clock::now())?;
        Self::around(paths, session, own, Signals::new()?)
    }

    fn around(paths: Paths, session: Session, own: Resources, signals: Signals) -> Result<Self> {
        let (paths, jobs, notifier) =
            (Arc::new(paths), Jobs::new().context("cannot start")?, Notifier::default());
        Ok(Self {
            paths,
            session,
            own,
            signals,
            jobs,
            log: LogFiles::default(),
            notifier,
            meter: UsageMeter::default(),
            followed: None,
            upgrade: Upgrade::None,
            buffer: vec![0; CHUNK],
            outcome: None,
        })
    }

    pub fn run(mut self) -> Result<()> {
        // After an upgrade or a crash, the program is running already.
        self.resize(self.session.record().status.size);
        self.wake_meter();
        loop {
            // Writing comes before the deadlines: a very slow reader shows that it is alive only to a real write.
            self.settle();
            if self.session.next_deadline().is_some_and(|deadline| deadline <= clock::instant()) {
                self.feed(Input::Timer);
                self.settle();
            }
            if let Some(outcome) = self.outcome.take() {
                self.finish();
                return outcome;
            }
            self.own.runner.advance(clock::instant(), &mut self.jobs);
            if self.meter.poll(clock::instant()) {
                self.own.runner.measure(&mut self.jobs);
            }
            self.advance_upgrade();
            let mut set = PollSet::default();
            set.read(Source::Signals, Some(self.signals.as_fd()));
            set.read(Source::Jobs, Some(self.jobs.as_fd()));
            set.read(Source::Exports, self.own.shell.fd());
            self.own.runner.register(&self.session, &mut set);
            self.own.connections.register(&self.session, &mut set);
            set.until(self.session.next_deadline());
            set.until(self.own.runner.deadline());
            self.meter.register(&mut set);
            set.wait().into_iter().for_each(|source| self.serve(source));
        }
    }

    fn feed(&mut self, input: Input) {
        let program = self
            .own
            .runner
            .program()
            .filter(|_| matches!(input, Input::Request { .. }) || self.session.needs_line_mode());
        program
            .into_iter()
            .for_each(|program| self.session.set_line_buffered(program.pty().is_line_buffered()));
        let is_resize = matches!(input, Input::Control { control: Control::Resize { .. }, .. });
        self.session.handle(clock::now(), input);
        let viewer = self.session.sizing_viewer();
        if std::mem::replace(&mut self.followed, viewer) != viewer || is_resize {
            let terminal = viewer.and_then(|id| self.own.connections.get(id)?.terminal_settings());
            terminal.into_iter().for_each(|terminal| self.own.runner.follow(terminal));
            self.resize(self.session.record().status.size);
        }
    }

    fn resize(&mut self, size: Size) {
        self.session.set_pixels(self.own.runner.resize(size));
    }

    fn has_status_line(&self) -> bool {
        self.own.launcher == Launcher::Systemd && self.own.runner.program().is_some()
    }

    fn wake_meter(&mut self) {
        if self.has_status_line() {
            self.meter.wake(clock::instant());
        }
    }

    /// Returns whether there were any.
    fn feed_all<'a>(&mut self, inputs: impl IntoIterator<Item = Input<'a>>) -> bool {
        inputs.into_iter().map(|input| self.feed(input)).count() > 0
    }

    /// Does all that can be done without waiting.
    fn settle(&mut self) {
        loop {
            while let Some(effect) = self.session.poll_effect() {
                self.perform(effect);
            }
            if self.write_pty() || self.write_viewers() || self.notice_exit() {
                continue;
            }
            let said = self.own.connections.exchange();
            if !self.feed_all(said) {
                return self.send_notices();
            }
        }
    }

    fn serve(&mut self, source: Source) {
        match source {
            Source::Signals => self.signals.take().into_iter().for_each(|signal| self.signalled(signal)),
            Source::Keys(client) => self.read_keys(client),
            Source::Exports => self.own.shell.read(&mut self.buffer),
            Source::Pty => {
                let until = clock::instant() + BURST;
                while self.session.wants_pty_output() && self.read_pty() && clock::instant() < until {
                    self.write_viewers();
                }
            }
            Source::ProgramEnded => self.own.runner.note_process_ended(),
            Source::Watched => {
                self.own.runner.watch(&[]);
                self.feed(Input::WatchedProcessEnded);
            }
            Source::Metered => self.meter.wake(clock::instant()),
            Source::Jobs => {
                self.jobs.take_results().into_iter().for_each(|finished| self.job_finished(finished))
            }
            Source::Client(id) => self.own.connections.fill(id),
            Source::Listener => self.own.connections.accept(),
            Source::Room => {}
        }
    }

    fn signalled(&mut self, signal: Signal) {
        match signal {
            Signal::SIGTERM => self.feed(Input::Terminate),
            Signal::SIGCHLD => self.own.runner.note_process_ended(),
            signals::CPU_USED => self.wake_meter(),
            // The supervisor sends this when our socket has been deleted. So may the end of a login, harmlessly.
            Signal::SIGHUP => {
                let restore = self.socket_restorer();
                self.jobs.start(|_| Finished::Listener(restore()));
            }
            _ => {}
        }
    }

    /// Returns whether there was any output.
    fn read_pty(&mut self) -> bool {
        let mut buffer = std::mem::take(&mut self.buffer);
        let length = self.own.runner.read(&mut buffer);
        if length > 0 {
            let bytes = &buffer[..length];
            // The terminal that is typed at gets its bytes before the emulator has seen them.
            let direct =
                self.session.direct_viewer().and_then(|id| Some((id, self.own.connections.get(id)?)));
            let written = direct.map(|(id, client)| (id, client.write_to_terminal(bytes).unwrap_or(0)));
            self.feed(Input::PtyOutput { bytes, written });
        }
        self.buffer = buffer;
        length > 0
    }

    fn drain_pty(&mut self) {
        _ = (0..LAST_CHUNKS).all(|_| self.read_pty());
    }

    fn write_pty(&mut self) -> bool {
        let count = self.own.runner.write(self.session.pty_input());
        self.feed_all((count > 0).then_some(Input::PtyWrote(count)))
    }

    fn read_keys(&mut self, client: ClientId) {
        let Some([input, _]) = self.own.connections.get(client).and_then(Client::terminal) else { return };
        let mut buffer = [0; 4096];
        match read_some(input, &mut buffer) {
            Ok(length) => self.feed(Input::ViewerInput { client, bytes: &buffer[..length] }),
            Err(_) => self.feed(Input::Control { client, control: Control::Detach }),
        }
    }

    fn write_viewers(&mut self) -> bool {
        self.feed_all(self.own.connections.write_viewers(&self.session))
    }

    /// Returns whether the program has just ended.
    fn notice_exit(&mut self) -> bool {
        let Some(exit) = (!self.session.awaits_viewer()).then(|| self.own.runner.take_exit()).flatten()
        else {
            return false;
        };
        self.drain_pty();
        let kills = self.own.runner.count_oom_kills(None, exit.signal == Some(libc::SIGKILL));
        self.feed_all(kills.into_iter().chain([Input::Exited(exit)]))
    }

    fn perform(&mut self, effect: Effect) {
        let (paths, launcher) = (Arc::clone(&self.paths), self.own.launcher);
        let Resources { connections, runner, sockets, shell, .. } = &mut self.own;
        match effect {
            Effect::Reply { client, response } => {
                if let (Response::Linked { .. }, Some(supervisor)) =
                    (&*response, connections.get(client).and_then(Client::pid))
                {
                    self.jobs.start(move |_| Finished::Upgrade(upgrade::find(supervisor)));
                }
                let lost = connections.with(client, |client| client.respond(&response).map(|()| None));
                self.feed_all(lost);
            }
            Effect::SendReport { client, report } => {
                let pty = runner
                    .program()
                    .filter(|_| launcher == Launcher::Direct)
                    .map(|program| (program.pid(), program.pty().as_fd()));
                let lost = connections.with(client, |client| client.report(*report, pty).map(|()| None));
                self.feed_all(lost);
            }
            Effect::Disconnect(client) => connections.remove(client),
            Effect::LeaveReport(report) => self.jobs.start(move |_| {
                or_log(supervisor::leave_report(&paths, &report));
                Input::ReportLeft.into()
            }),
            Effect::CallSupervisor { shutting_down: true } => {
                self.jobs.finish(Input::SupervisorCalled { reachable: false }.into())
            }
            Effect::CallSupervisor { .. } => self.call_supervisor(),
            Effect::Launch { record, fresh_login, variables, history } => {
                let exports = shell.exports().saved();
                *shell = ExportPipe::new(sockets.folder(), Exports::default());
                runner.launch(
                    Order {
                        paths,
                        launcher,
                        record,
                        fresh_login,
                        variables,
                        exports,
                        history,
                        sockets: sockets.clone(),
                    },
                    &mut self.jobs,
                );
            }
            Effect::Resize(size) => self.resize(size),
            Effect::AskRedraw => runner.program().into_iter().for_each(|program| program.pty().ask_redraw()),
            Effect::ClosePty => {
                self.meter = UsageMeter::default();
                self.notifier.set_usage(None);
                runner.close_pty().into_iter().for_each(|message| self.notifier.push(message))
            }
            Effect::EndProcesses { timeout } => runner.end_processes(paths, timeout, &mut self.jobs),
            Effect::Probe { usage, errand } => {
                let is_hooked = self.session.record().status.mark_token.is_some();
                runner.probe(is_hooked, shell.exports().directory().cloned(), usage, errand, &mut self.jobs)
            }
            Effect::WatchProcesses(pids) => {
                if runner.watch(&pids) {
                    self.feed(Input::WatchedProcessEnded);
                }
            }
            Effect::AskHost => match self.session.record().instance().map(SessionName::unit) {
                Some(unit) => self.jobs.start(move |_| {
                    Input::Host(or_log(block_on(supervisor::ask_host(&paths, &unit)))).into()
                }),
                None => self.jobs.finish(Input::Host(HostState::default()).into()),
            },
            Effect::ChangeLimits { client, from, to } => {
                runner.change_limits(paths, client, [from, to], &mut self.jobs)
            }
            Effect::Forward { sockets: clients, variables } => {
                sockets.set_clients(clients);
                let (sockets, record) = (sockets.clone(), self.session.record().clone());
                self.jobs.start(move |_| {
                    or_log(sockets.forward(variables, &record));
                    Input::SocketsForwarded.into()
                });
            }
            Effect::WriteLog(write) => {
                if write.wipes {
                    shell.exports().forget();
                }
                let (id, exports) = (self.session.record().id, shell.exports().saved());
                std::mem::take(&mut self.log).start(paths, id, *write, exports, &mut self.jobs)
            }
            Effect::Notify(notice) if launcher == Launcher::Systemd => {
                self.notifier.push(Message::Notice(notice))
            }
            Effect::Notify(_) => {}
            Effect::ReleaseMemory => memory::release(),
            Effect::Exit(outcome) => self.outcome = Some(outcome),
        }
    }

    fn job_finished(&mut self, finished: Finished) {
        match finished {
            Finished::Input(input) => {
                if let Input::ProcessesEnded(_) = *input {
                    // The program may have been the last to go, and its status and last output come first.
                    self.own.runner.processes_ended();
                    self.notice_exit();
                    self.drain_pty();
                }
                self.feed(*input);
            }
            Finished::Launch(outcome) => {
                let launched = self.own.runner.launched(*outcome);
                self.own.runner.park().into_iter().for_each(|message| self.notifier.push(message));
                self.wake_meter();
                self.feed(Input::Launched(launched));
            }
            Finished::Stop(stop) => self.own.runner.note_stop(stop),
            Finished::Usage(reading) => {
                let words = self.has_status_line().then(|| self.meter.note(reading, clock::instant()));
                self.notifier.set_usage(words);
            }
            Finished::Probe(Findings { probe, oom_kills, stop }) => {
                self.own.runner.note_stop(stop);
                self.wake_meter();
                let kills = self.own.runner.count_oom_kills(Some(oom_kills), false);
                self.feed_all(kills.into_iter().chain([Input::Probed(probe)]));
            }
            Finished::Listener(None) => {}
            Finished::Listener(Some(listener)) => {
                self.own.connections.replace_listener(listener);
                self.own.shell.reopen(self.own.sockets.folder());
            }
            Finished::Upgrade(upgrade) => self.upgrade = upgrade,
            Finished::Log(log, outcome) => {
                self.log = *log;
                self.feed(*outcome);
            }
            Finished::Notices => self.notifier.sent(),
        }
    }

    fn send_notices(&mut self) {
        if let Some(messages) = self.notifier.poll() {
            self.jobs.start(|_| {
                notifier::send(messages);
                Finished::Notices
            });
        }
    }

    fn call_supervisor(&mut self) {
        let (paths, launcher) = (Arc::clone(&self.paths), self.own.launcher);
        let (restore, socket) = (self.socket_restorer(), self.own.socket.clone());
        self.jobs.start(move |sender| {
            sender.send(Finished::Listener(restore()));
            let reachable = socket.path().exists();
            if reachable && let Err(fault) = block_on(supervisor::call(&paths, launcher, socket.path())) {
                tracing::debug!("cannot call the supervisor: {fault}");
            }
            Input::SupervisorCalled { reachable }.into()
        });
    }

    /// Work that makes our socket and links again, if they have been deleted and the state folder has not.
    fn socket_restorer(&self) -> impl FnOnce() -> Option<Listener> + use<> {
        let (paths, launcher) = (Arc::clone(&self.paths), self.own.launcher);
        let (socket, sockets) = (self.own.socket.clone(), self.own.sockets.clone());
        move || {
            if socket.path().exists() || !paths.state().exists() {
                return None;
            }
            tracing::warn!("making the socket {socket} again");
            let listener = or_log(Listener::bind(&paths.runtime(launcher), socket.path()).map(Some));
            or_log(sockets.follow());
            listener
        }
    }

    fn advance_upgrade(&mut self) {
        if matches!(self.upgrade, Upgrade::None) || !self.jobs.is_idle() || !self.session.can_upgrade() {
            return;
        }
        let name = self.session.record().name.clone();
        let snapshot = frame::to_bytes(&(self.session.snapshot(), &self.own));
        match std::mem::take(&mut self.upgrade) {
            Upgrade::Found(binary) => self.jobs.start(move |_| {
                let rehearsed = upgrade::rehearse(binary, &snapshot);
                Finished::Upgrade(or_log(
                    rehearsed.context(format!("{name}: not moving to the new persistd")),
                ))
            }),
            Upgrade::Rehearsed(binary) => {
                tracing::info!("{name}: moving to the new persistd");
                let error = upgrade::hand_over(&binary, &snapshot);
                tracing::error!("{name}: cannot run the new persistd: {error}");
            }
            Upgrade::None => {}
        }
    }

    /// Gives the last responses and notices a moment to leave.
    fn finish(mut self) {
        let until = clock::instant() + LAST_FLUSH;
        loop {
            let mut set = PollSet::default();
            self.own.connections.flush(&mut set);
            set.read(Source::Jobs, (!self.notifier.is_idle()).then(|| self.jobs.as_fd()));
            set.until(Some(until));
            if set.is_empty() || set.wait().is_empty() {
                break;
            }
            if self.jobs.take_results().iter().any(|finished| matches!(finished, Finished::Notices)) {
                self.notifier.sent();
                self.send_notices();
            }
        }
        if let Err(error) = std::fs::remove_file(self.own.socket.path()) {
            tracing::debug!("cannot remove the socket: {error}");
        }
    }
}
