//! The session's processes: starting, probing, reaping and ending them.

use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use persist_model::{Context, Exit, Limits, OsText, Result, Size, TerminalSettings};
use persist_session::{AgentErrand, ClientId, Input, Instant, Launched, Probe, Session};
use persist_system::cgroup::{Cgroup, OomdWatch};
use persist_system::{Paths, block_on};
use serde::{Deserialize, Serialize};

use crate::exec_helper::PendingExec;
use crate::fd::Fd;
use crate::finished::Finished;
use crate::jobs::{Jobs, or_log};
use crate::launch::Order;
use crate::line_settings::LineSettings;
use crate::notifier::Message;
use crate::poll::{PollSet, Source};
use crate::process_scope::{OomKills, ProcessScope};
use crate::program::{self, Program};
use crate::pty::{self, Pty, write_some};
use crate::suspension::{self, StoppedBy, Suspension};
use crate::usage_meter::Reading;
use crate::{clock, probe};

const MAX_WATCHED: usize = 64;

#[derive(Default, Serialize, Deserialize)]
pub struct Runner {
    program: Option<Program>,
    /// It outlasts the program, for ending what that left behind.
    scope: Option<ProcessScope>,
    /// No child has ended since we last reaped. After an upgrade that is not known.
    #[serde(skip)]
    is_reaped: bool,
    /// The program that a job is starting.
    #[serde(skip)]
    launching: Option<Program>,
    /// While a job ends the processes, how long it may wait for them.
    #[serde(skip)]
    stop_timeout: Option<Arc<Mutex<Duration>>>,
    #[serde(skip)]
    watched: Vec<Fd>,
    #[serde(default)]
    settings: LineSettings,
    #[serde(skip)]
    suspension: Suspension,
    /// The program has stopped, and we have yet to find out why.
    #[serde(skip)]
    has_stopped: bool,
    #[serde(skip)]
    oomd: Option<OomdWatch>,
}

impl Runner {
    pub fn recovered(program: Program, scope: ProcessScope) -> Self {
        Self { program: Some(program), scope: Some(scope), ..Self::default() }
    }

    pub fn program(&self) -> Option<&Program> {
        self.program.as_ref()
    }

    pub fn register<'a>(&'a self, session: &Session, set: &mut PollSet<'a>) {
        let pty = self.program().and_then(Program::open_pty);
        set.read(Source::Pty, pty.filter(|_| session.wants_pty_output()));
        set.write(pty.filter(|_| !session.pty_input().is_empty()));
        set.read(Source::ProgramEnded, self.program().and_then(Program::pidfd));
        self.watched.iter().for_each(|pidfd| set.read(Source::Watched, Some(pidfd.as_fd())));
    }

    /// Returns how much output was read, which is 0 if there is none now.
    pub fn read(&mut self, buffer: &mut [u8]) -> usize {
        let Some(program) = &mut self.program else { return 0 };
        let length = program.read(buffer);
        self.is_reaped &= program.open_pty().is_some();
        self.settings.apply(program.pty());
        length
    }

    /// Returns how much of the input was taken.
    pub fn write(&mut self, bytes: &[u8]) -> usize {
        let Some(program) = self.program.as_ref().filter(|_| !bytes.is_empty()) else { return 0 };
        self.settings.apply(program.pty());
        // The foreground is looked at first, since the key may stop a job and bring its shell forward.
        self.suspension.note_input(bytes, program, clock::instant());
        // A pty that has closed takes nothing, and never will.
        write_some(program.pty(), bytes).unwrap_or(bytes.len())
    }

    /// Makes the pty like `terminal`, except in size.
    pub fn follow(&mut self, terminal: TerminalSettings) {
        self.settings.follow(terminal, self.program.as_ref().map(Program::pty));
    }

    /// Returns the size in pixels.
    pub fn resize(&self, size: Size) -> [u16; 2] {
        let pixels = pty::pixels(size, self.settings.terminal());
        self.program().into_iter().for_each(|program| program.pty().resize(size, pixels));
        pixels
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.suspension.deadline()
    }

    pub fn advance(&mut self, now: Instant, jobs: &mut Jobs<Finished>) {
        if self.suspension.poll(self.program.as_ref(), now) {
            self.resume();
        }
        if std::mem::take(&mut self.has_stopped)
            && let Some(scope) = self.scope.clone()
        {
            jobs.start(move |_| Finished::Stop(suspension::find_stop(&scope.processes(), scope.leader())));
        }
    }

    pub fn note_stop(&mut self, stop: Option<StoppedBy>) {
        if self.suspension.note_look(stop) {
            self.resume();
        }
    }

    /// Continues the program, unless we are ending it: that suspends shells on purpose.
    fn resume(&self) {
        let program = self.program().filter(|program| self.stop_timeout.is_none() && !program.has_exited());
        program.into_iter().for_each(suspension::resume);
    }

    pub fn measure(&self, jobs: &mut Jobs<Finished>) {
        if let Some(scope) = self.scope.clone() {
            jobs.start(move |_| {
                let processes = scope.processes();
                let pids = processes.iter().map(|process| process.pid).collect();
                Finished::Usage(Reading { usage: scope.usage(&processes), pids })
            });
        }
    }

    pub fn launch(&mut self, order: Order, jobs: &mut Jobs<Finished>) {
        (self.scope, self.oomd) = (None, None);
        let like = self.settings.for_new_pty(order.record.spec.launch.terminal.as_ref());
        // The loop's thread is the parent: a listing made just as a thread ends can miss that thread's children.
        let started = Pty::open(order.record.status.size, like).and_then(|(pty, slave)| {
            self.settings.note_opened(&pty);
            let helper = PendingExec::spawn(&slave).context("cannot start a process")?;
            self.launching = Some(Program::child(helper.pid(), pty, Fd::new(slave)));
            Ok(helper)
        });
        jobs.start(move |_| Finished::Launch(Box::new(started.and_then(|helper| order.launch(helper)))));
    }

    pub fn launched(&mut self, outcome: Result<(Launched, ProcessScope)>) -> Result<Launched> {
        let program = self.launching.take();
        let (launched, scope) = outcome?;
        self.oomd = scope.cgroup().and_then(Cgroup::watch_oomd);
        (self.program, self.scope) = (program, Some(scope));
        Ok(launched)
    }

    /// The name in systemd's descriptor store has all that a successor needs, whatever the supervisor knows.
    fn parked_name(&self) -> Option<String> {
        self.scope.as_ref().and_then(|scope| Some(format!("pty/{}/{}", scope.leader(), scope.unit()?)))
    }

    pub fn park(&self) -> Option<Message> {
        let name = self.parked_name()?;
        Some(Message::Park { name, pty: Fd::new(self.program()?.pty().as_fd().try_clone_to_owned().ok()?) })
    }

    pub fn close_pty(&mut self) -> Option<Message> {
        self.watched.clear();
        self.program.take().and(self.parked_name()).map(|name| Message::Unpark { name })
    }

    pub fn note_process_ended(&mut self) {
        self.is_reaped = false;
    }

    /// How the program ended, the first time that this finds that it has.
    pub fn take_exit(&mut self) -> Option<Exit> {
        if self.launching.is_some() || std::mem::replace(&mut self.is_reaped, true) {
            return None;
        }
        self.has_stopped |= self.program().is_some_and(Program::take_stop);
        let reaped = program::reap();
        self.program.as_mut()?.take_exit(&reaped)
    }

    /// Reads the counts unless they are given. They are in the kernel's memory, so that cannot block.
    pub fn count_oom_kills(
        &mut self,
        counts: Option<OomKills>,
        leader_killed: bool,
    ) -> Option<Input<'static>> {
        let scope = self.scope.as_mut()?;
        let kills = scope.count_oom_kills(counts.unwrap_or_else(|| scope.read_oom_kills()), leader_killed);
        // An upgrade or a crash has closed it.
        self.oomd = self.oomd.take().or_else(|| scope.cgroup()?.watch_oomd());
        let by_oomd = leader_killed && self.oomd.as_ref().is_some_and(OomdWatch::has_killed);
        let kills = kills.max(by_oomd.into());
        (kills > 0).then_some(Input::OutOfMemory(kills))
    }

    pub fn probe(
        &self,
        is_hooked: bool,
        shown: Option<OsText>,
        usage: bool,
        errand: AgentErrand,
        jobs: &mut Jobs<Finished>,
    ) {
        let pty = self.program().and_then(|program| program.pty().try_clone().ok());
        let Some((pty, scope)) = pty.zip(self.scope.clone()) else {
            return jobs.finish(Input::Probed(Probe::default()).into());
        };
        jobs.start(move |_| Finished::Probe(probe::probe(&pty, &scope, is_hooked, shown, usage, &errand)));
    }

    /// Returns whether one of them has ended already.
    pub fn watch(&mut self, pids: &[u32]) -> bool {
        let watched: Vec<_> = pids.iter().take(MAX_WATCHED).map(|&pid| program::watch(pid)).collect();
        let has_ended = watched.iter().any(|pidfd| matches!(pidfd, Err(rustix::io::Errno::SRCH)));
        self.watched = watched.into_iter().flatten().collect();
        has_ended
    }

    pub fn change_limits(
        &self,
        paths: Arc<Paths>,
        client: ClientId,
        [from, to]: [Limits; 2],
        jobs: &mut Jobs<Finished>,
    ) {
        let scope = self.scope.clone();
        jobs.start(move |_| {
            let outcome = scope.map_or(Ok(()), |scope| block_on(scope.change_limits(&paths, from, to)));
            Input::LimitsChanged { client, outcome }.into()
        });
    }

    pub fn end_processes(&mut self, paths: Arc<Paths>, timeout: Duration, jobs: &mut Jobs<Finished>) {
        if let Some(running) = &self.stop_timeout {
            return running.lock().into_iter().for_each(|mut running| *running = timeout);
        }
        let (shared, scope) =
            (self.stop_timeout.insert(Arc::new(Mutex::new(timeout))).clone(), self.scope.clone());
        jobs.start(move |sender| {
            let mut told = Vec::new();
            let timeout = |awaited| {
                if std::mem::replace(&mut told, awaited) != told {
                    sender.send(Input::Awaiting(told.clone()).into());
                }
                shared.lock().map_or(timeout, |timeout| *timeout)
            };
            let survivors = scope.map(|scope| or_log(block_on(scope.end(&paths, timeout))));
            Input::ProcessesEnded(survivors.unwrap_or_default()).into()
        });
    }

    pub fn processes_ended(&mut self) {
        (self.stop_timeout, self.is_reaped) = (None, false);
    }
}
