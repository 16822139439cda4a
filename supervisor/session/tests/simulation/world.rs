//! A holder, a pty, terminals and a supervisor, all made up, around a real session. Time moves only when told to.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use jiff::tz::TimeZone;
use persist_model::holder::{Attach, FinalReport, Receipt, Report, Request, Response};
use persist_model::supervisor::{Cause, Start};
use persist_model::{EventKind, Exit, History, Launch, Record, Restart, Spec, Survivors, Timestamp};
use persist_session::{
    ClientId, Effect, HostState, Input, Instant, Launched, LogWrite, Now, Probe, Restored, Session, Snapshot,
};
use persist_transcript::Transcript;

pub const LINK: ClientId = ClientId(0);
pub const SECOND: Duration = Duration::from_secs(1);
const STEP: Duration = Duration::from_millis(10);

#[derive(Default)]
pub struct Screen {
    pub received: Vec<u8>,
    /// Bytes a second, if it is not as fast as can be.
    pub speed: Option<usize>,
    allowance: usize,
}

pub struct World {
    pub session: Session,
    pub elapsed: Duration,
    last_client: u64,
    /// What the holder's jobs have yet to come back with, oldest first.
    pub jobs: VecDeque<Input<'static>>,
    pub jobs_hang: bool,
    pub probe: Probe,
    pub host: HostState,
    pub has_program: bool,
    pub launches: u32,
    /// The timeout of a stop that is waiting for processes.
    pub ending: Option<Duration>,
    pub typed: Vec<u8>,
    pub screens: BTreeMap<ClientId, Screen>,
    pub responses: Vec<(ClientId, Response)>,
    pub link: ClientId,
    pub reports: Vec<Report>,
    pub receipts_owed: usize,
    pub supervisor_frozen: bool,
    pub supervisor_calls: u32,
    pub inbox: Option<FinalReport>,
    pub log: Vec<LogWrite>,
    pub disk_full: bool,
    pub has_exited: bool,
}

impl World {
    pub fn new() -> Self {
        Self::with(Restart::No)
    }

    pub fn with(restart: Restart) -> Self {
        let launch = Launch { command: vec!["bash".into()], plain_shell: true, ..Launch::default() };
        let spec = Spec {
            restart,
            ..Spec::new(launch, History { lines: 1000, bytes: 1 << 20, on_disk: true, log_size: 1 << 20 })
        };
        let record = Record::new("s".parse().unwrap(), spec);
        let restored = Restored { transcript: Transcript::stored(&record, None, None), logged: 0 };
        let assignment = (record, Cause::Requested, Start::default());
        let mut world = Self {
            session: Session::new(assignment, restored, LINK, None, at(Duration::ZERO)),
            elapsed: Duration::ZERO,
            last_client: 0,
            jobs: VecDeque::new(),
            jobs_hang: false,
            probe: Probe { blocked: true, shell_reads: true, ..Probe::default() },
            host: HostState { shutting_down: Some(false), restarting: false },
            has_program: false,
            launches: 0,
            ending: None,
            typed: Vec::new(),
            screens: BTreeMap::new(),
            responses: Vec::new(),
            link: LINK,
            reports: Vec::new(),
            receipts_owed: 0,
            supervisor_frozen: false,
            supervisor_calls: 0,
            inbox: None,
            log: Vec::new(),
            disk_full: false,
            has_exited: false,
        };
        world.session.set_line_buffered(false);
        world.feed(Input::Timer);
        world
    }

    /// Gives the session an input, and then all that follows from it at once.
    pub fn feed(&mut self, input: Input) {
        if self.has_exited {
            return;
        }
        match input {
            Input::Launched(Ok(_)) => (self.has_program, self.launches) = (true, self.launches + 1),
            Input::ProcessesEnded(_) => self.ending = None,
            _ => {}
        }
        self.session.handle(at(self.elapsed), input);
        while let Some(effect) = self.session.poll_effect() {
            self.perform(effect);
        }
        self.next().into_iter().for_each(|input| self.feed(input));
    }

    fn next(&mut self) -> Option<Input<'static>> {
        if let bytes @ [_, ..] = self.session.pty_input() {
            self.typed.extend(bytes);
            return Some(Input::PtyWrote(bytes.len()));
        }
        for (&client, screen) in &mut self.screens {
            let bytes = self.session.viewer_output(client);
            let count = bytes.len().min(screen.speed.map_or(usize::MAX, |_| screen.allowance));
            if count > 0 {
                screen.received.extend(&bytes[..count]);
                screen.allowance = screen.allowance.saturating_sub(count);
                return Some(Input::ViewerWrote { client, count });
            }
        }
        if self.receipts_owed > 0 && !self.supervisor_frozen {
            self.receipts_owed -= 1;
            return Some(Input::Receipt { client: self.link, receipt: Receipt { stored: true } });
        }
        self.jobs.pop_front_if(|_| !self.jobs_hang)
    }

    fn perform(&mut self, effect: Effect) {
        let mut answer = |input| self.jobs.push_back(input);
        match effect {
            Effect::Reply { client, response } => {
                if let (Response::Detached { release, .. }, Some(screen)) =
                    (&*response, self.screens.get_mut(&client))
                {
                    screen.received.extend(release);
                }
                self.responses.push((client, *response));
            }
            Effect::SendReport { client, report } => {
                assert_eq!(client, self.link, "a report went to an old link");
                self.reports.push(*report);
                self.receipts_owed += 1;
            }
            Effect::LeaveReport(report) => {
                self.inbox = Some(*report);
                answer(Input::ReportLeft);
            }
            Effect::CallSupervisor { shutting_down } => {
                self.supervisor_calls += 1;
                answer(Input::SupervisorCalled { reachable: !shutting_down });
            }
            Effect::Launch { .. } => {
                assert!(!self.has_program && self.ending.is_none(), "a second copy was launched");
                let (cwd, program, mark_token) = ("/".into(), "bash".into(), Some("token".into()));
                answer(Input::Launched(Ok(Launched {
                    resumption: None,
                    pid: 7,
                    scope: None,
                    cwd,
                    program,
                    mark_token,
                    time_zone: TimeZone::UTC,
                })));
            }
            Effect::WriteLog(write) => {
                self.log.push(*write);
                answer(Input::LogWritten { succeeded: !self.disk_full });
            }
            Effect::ClosePty => self.has_program = false,
            Effect::EndProcesses { timeout } => {
                // With the program gone, nothing is left to wait for.
                let is_new = self.ending.replace(timeout).is_none();
                if is_new && !self.has_program {
                    answer(Input::ProcessesEnded(Survivors::default()));
                }
            }
            Effect::Probe { .. } => answer(Input::Probed(self.probe.clone())),
            Effect::AskHost => answer(Input::Host(self.host)),
            Effect::Forward { .. } => answer(Input::SocketsForwarded),
            Effect::Exit(_) => self.has_exited = true,
            _ => {}
        }
    }

    pub fn pass(&mut self, time: Duration) {
        for _ in 0..time.as_millis() / STEP.as_millis() {
            self.elapsed += STEP;
            self.screens.values_mut().for_each(|screen| screen.allowance = screen.speed.unwrap_or(0) / 100);
            self.next().into_iter().for_each(|input| self.feed(input));
            if self.session.next_deadline().is_some_and(|deadline| deadline.0 <= self.elapsed) {
                self.feed(Input::Timer);
            }
        }
    }

    pub fn print(&mut self, text: impl AsRef<[u8]>) {
        self.feed(Input::PtyOutput { bytes: text.as_ref(), written: None });
    }

    /// Prints as a program would, waiting whenever the session does not read. Returns how long that took.
    pub fn flood(&mut self, text: &str) -> Duration {
        let began = self.elapsed;
        for chunk in text.as_bytes().chunks(4096) {
            while !self.session.wants_pty_output() {
                self.pass(STEP);
            }
            self.print(chunk);
        }
        self.elapsed - began
    }

    /// Prints one of the shell's marks.
    pub fn mark(&mut self, payload: &str) {
        self.print(format!("\x1b]6973;token;{payload}\x07"));
    }

    pub fn exit(&mut self, code: i32) {
        self.feed(Input::Exited(Exit { code: Some(code), signal: None }));
        if self.ending.is_some() && !self.jobs.iter().any(|job| matches!(job, Input::ProcessesEnded(_))) {
            self.feed(Input::ProcessesEnded(Survivors::default()));
        }
    }

    pub fn ask(&mut self, request: Request) -> ClientId {
        self.last_client += 1;
        let client = ClientId(self.last_client);
        self.feed(Input::Request { client, pid: Some(1), request });
        client
    }

    pub fn attach(&mut self, options: Attach, speed: Option<usize>) -> ClientId {
        self.screens.insert(ClientId(self.last_client + 1), Screen { speed, ..Screen::default() });
        self.ask(Request::Attach(options))
    }

    pub fn press(&mut self, client: ClientId, keys: &str) {
        self.feed(Input::ViewerInput { client, bytes: keys.as_bytes() });
    }

    pub fn lose_supervisor(&mut self) {
        self.receipts_owed = 0;
        self.feed(Input::ClientGone(self.link));
    }

    pub fn new_supervisor(&mut self) {
        (self.link, self.receipts_owed, self.supervisor_frozen) = (ClientId(self.last_client + 1), 0, false);
        self.ask(Request::Link { history_lost: false });
    }

    /// What an upgrade does to the session.
    pub fn upgrade(&mut self) {
        let bytes = rmp_serde::to_vec_named(&self.session.snapshot()).unwrap();
        let snapshot: Snapshot = rmp_serde::from_slice(&bytes).unwrap();
        self.session = Session::resume(
            snapshot,
            |record, saved| Transcript::copied(record, saved, None),
            at(self.elapsed),
        )
        .unwrap();
        self.feed(Input::Timer);
    }

    pub fn response(&self, client: ClientId) -> Option<&Response> {
        self.responses.iter().rfind(|(to, _)| *to == client).map(|(_, response)| response)
    }

    pub fn take_typed(&mut self) -> String {
        String::from_utf8(std::mem::take(&mut self.typed)).unwrap()
    }

    pub fn shown(&self, client: ClientId) -> String {
        String::from_utf8_lossy(&self.screens[&client].received).into_owned()
    }

    /// The events as a supervisor would log them: each number once.
    pub fn events(&self) -> Vec<(u64, EventKind)> {
        let reports = self.reports.iter().chain(self.inbox.as_ref().map(|inbox| &inbox.report));
        let all = reports.flat_map(|report| &report.events).map(|event| (event.number, event.what.clone()));
        all.collect::<BTreeMap<_, _>>().into_iter().collect()
    }

    pub fn last_report(&self) -> &Report {
        self.inbox.as_ref().map(|inbox| &inbox.report).or(self.reports.last()).unwrap()
    }
}

fn at(elapsed: Duration) -> Now {
    Now { instant: Instant(elapsed), wall: Timestamp(1_000_000 + elapsed.as_millis() as u64) }
}
