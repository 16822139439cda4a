//! The holder's state, and what each input to it changes.

use std::cell::{RefCell, RefMut};
use std::collections::VecDeque;
use std::rc::Rc;

use persist_protocol::holder::{Parting, Waiting};
use persist_protocol::{
    EventKind, Fault, FaultKind, Launcher, NamedProcess, Paths, Record, Size, Timestamp, WaitReason,
};
use persist_terminal::{Cursor, Effect, Select, Terminal};
use tokio::sync::{Mutex, Notify};
use tokio::time::Instant;

use crate::commands::{CTRL_C, Commands, Mark, Phase};
use crate::drive::Typing;
use crate::links::StableLinks;
use crate::program::Program;
use crate::pty;
use crate::reporter::Unreported;
use crate::viewers::Viewers;

/// Past this much unread input, clients wait. It is large so that the detach key still gets through behind a paste.
const INPUT_ROOM: usize = 8 << 20;

/// What the holder's tasks share. None of them keeps the session borrowed while it waits.
pub struct Holder {
    pub paths: Paths,
    pub launcher: Launcher,
    pub wake: Rc<Wakers>,
    /// Keeps one caller's text and Enter together.
    pub sending: Mutex<()>,
    session: RefCell<Session>,
}

/// One for each task that sleeps, so that output wakes only those that it concerns.
#[derive(Default)]
pub struct Wakers {
    /// For any number of requests that wait for something.
    pub changed: Notify,
    pub upkeep: Notify,
    pub watcher: Notify,
    pub reporter: Notify,
    pub input: Notify,
    pub stop: Notify,
}

impl Holder {
    pub fn new(paths: Paths, launcher: Launcher, session: Session) -> Rc<Self> {
        let wake = session.wake.clone();
        Rc::new(Self { paths, launcher, wake, sending: Mutex::new(()), session: RefCell::new(session) })
    }

    pub fn session(&self) -> RefMut<'_, Session> {
        self.session.borrow_mut()
    }

    /// Waits until `check` finds what it is looking for.
    pub async fn until<T>(&self, mut check: impl FnMut(&mut Session) -> Option<T>) -> T {
        loop {
            let found = check(&mut self.session());
            match found {
                Some(found) => return found,
                None => self.wake.changed.notified().await,
            }
        }
    }
}

/// Why the holder was told to end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    Requested {
        restarting: bool,
    },
    Signalled,
    /// Its tab closed before anybody typed in it.
    Abandoned,
}

pub struct Session {
    pub record: Record,
    pub terminal: Terminal,
    pub commands: Commands,
    pub program: Option<Program>,
    pub viewers: Viewers,
    pub links: StableLinks,
    pub unreported: Unreported,
    pub wake: Rc<Wakers>,
    pub waiting: Option<Waiting>,
    /// Counts pieces of output.
    pub generation: u64,
    /// Counts runs whose end the supervisor has been told of.
    pub exits: u64,
    pub last_output: Instant,
    pub last_input: Instant,
    /// When a person last typed in this run.
    pub last_keystroke: Option<Instant>,
    /// When the kernel was last seen to have killed a process of this run for want of memory.
    pub last_oom_kill: Option<Instant>,
    /// The launch was described anew for this start, so what it says of the login is true.
    pub fresh_login: bool,
    pub stop: Option<Stop>,
    /// The stop is for `kill`.
    pub hurry: bool,
    /// The processes that a stop is waiting for.
    pub awaited: Vec<NamedProcess>,
    /// The program is being ended.
    pub winding_down: bool,
    /// Set when the session has ended and been reported.
    pub over: Option<Parting>,
    /// Requests in progress, which the holder answers before it exits.
    pub serving: usize,
    /// The ids of the latest input that had one, each with the cursor from before it.
    pub sent: VecDeque<(String, String)>,
    /// Where the shell's last prompt began.
    prompted: Option<Cursor>,
    /// The count of edits at that prompt.
    edits_at_prompt: u64,
    /// Counts prompts and input, after either of which the line editor may hold something else.
    pub edits: u64,
    /// Something has been typed since the last key that empties the kernel's own line buffer.
    pub mid_line: bool,
    /// Set while `run` types its line.
    pub typing: Option<Typing>,
    input: VecDeque<u8>,
    effects: Vec<Effect>,
}

impl Session {
    pub fn new(record: Record, terminal: Terminal, commands: Commands, links: StableLinks) -> Self {
        let now = Instant::now();
        Self {
            unreported: Unreported::after(record.last_event),
            record,
            terminal,
            commands,
            program: None,
            viewers: Viewers::default(),
            links,
            wake: Rc::default(),
            waiting: None,
            // So that no generation of an earlier holder is taken for one of ours.
            generation: Timestamp::now().0 << 20,
            exits: 0,
            last_output: now,
            last_input: now,
            last_keystroke: None,
            last_oom_kill: None,
            fresh_login: false,
            stop: None,
            hurry: false,
            awaited: Vec::new(),
            winding_down: false,
            over: None,
            serving: 0,
            sent: VecDeque::new(),
            prompted: None,
            edits_at_prompt: 0,
            edits: 0,
            mid_line: false,
            typing: None,
            input: VecDeque::new(),
            effects: Vec::new(),
        }
    }

    /// Passes output on to the clients, and keeps it.
    pub fn output(&mut self, bytes: &[u8]) {
        let now = Instant::now();
        // The terminal that is being typed at comes first: nothing that the emulator finds changes its bytes.
        let responder = self.viewers.send_to_responder(bytes, now);
        let mut effects = std::mem::take(&mut self.effects);
        self.terminal.feed(bytes, &mut effects);
        self.viewers.send_to_others(responder, bytes, &effects, now);
        for effect in effects.drain(..) {
            match effect {
                Effect::Query { span, reply, .. } => match responder {
                    Some(id) => self.viewers.expect_answer(id, bytes.len() - span.end, reply),
                    None => self.answer(&reply),
                },
                Effect::Private { payload, at } => self.mark(&payload, at),
                // At a prompt a bell is only a failed completion.
                Effect::Attention(None) if self.commands.phase == Phase::Prompt => {}
                Effect::Attention(message) => self.set_waiting(Some((WaitReason::Attention, message))),
                _ => {}
            }
        }
        self.effects = effects;
        self.generation += 1;
        self.last_output = now;
        self.touch();
    }

    fn mark(&mut self, payload: &str, at: Cursor) {
        let Some(mark) = Mark::parse(payload, &self.record.id.to_string()) else { return };
        if let Mark::Editor { state, line } = &mark {
            return self.type_line(|typist| typist.answered(*state, line));
        }
        // A holder that took the shell over has seen no prompt yet.
        let typed = self.prompted.map_or(Select::Last(2), |prompt| Select::Between(prompt, at));
        let terminal = &mut self.terminal;
        // After a syntax error in `eval`, bash 5.2 shows PS2 in place of PS1, with no line entered.
        if mark == Mark::Continuation
            && self.edits == self.edits_at_prompt
            && !terminal.read(typed, false, 16 << 10).text.contains('\n')
        {
            return;
        }
        let echoed = |line: &str| {
            let shown = terminal.read(typed, false, 16 << 10).text;
            shown
                .lines()
                .any(|shown| shown.strip_suffix(line.trim_end()).is_some_and(|prompt| prompt.ends_with(' ')))
        };
        if matches!(mark, Mark::Prompt { .. }) {
            self.prompted = Some(at);
            self.edits += 1;
            self.edits_at_prompt = self.edits;
        }
        self.commands.mark(mark, at.to_string(), Timestamp::now(), echoed);
        if self.is_waiting(WaitReason::Blocked) {
            self.set_waiting(None);
        }
        self.raise_command_events();
    }

    /// Input from a person or a script. `typed` is `bytes` without the terminal's own reports.
    pub fn input(&mut self, bytes: &[u8], typed: &[u8]) {
        match &mut self.typing {
            _ if self.program.is_none() => return,
            Some(typing) if typing.outcome.is_none() && !typed.is_empty() => typing.held.extend(bytes),
            _ => self.write(bytes),
        }
        if typed.is_empty() {
            return;
        }
        self.record.status.used = true;
        self.edits += 1;
        self.mid_line = !matches!(typed, [.., b'\r' | b'\n' | CTRL_C]);
        self.last_input = Instant::now();
        self.set_waiting(None);
        self.touch();
    }

    /// Answers a query, unless the program asks without ever reading.
    pub fn answer(&mut self, reply: &[u8]) {
        if self.input.len() < 64 << 10 {
            self.write(reply);
        }
    }

    pub fn write(&mut self, bytes: &[u8]) {
        let Some(program) = self.program.as_ref().filter(|_| !bytes.is_empty()) else { return };
        let taken = if self.input.is_empty() {
            pty::write_some(&*program.pty, bytes).unwrap_or(bytes.len())
        } else {
            0
        };
        if taken < bytes.len() {
            self.input.extend(&bytes[taken..]);
            self.wake.input.notify_one();
        }
    }

    /// Writes what it can of the queued input, and returns whether any is left.
    pub fn flush_input(&mut self) -> bool {
        let next = self.input.as_slices().0;
        match self.program.as_ref().map(|program| pty::write_some(&*program.pty, next)) {
            Some(Ok(taken)) => _ = self.input.drain(..taken),
            _ => self.input.clear(),
        }
        if self.input.is_empty() {
            self.input.shrink_to_fit();
        }
        self.wake.changed.notify_waiters();
        self.has_queued_input()
    }

    pub fn has_queued_input(&self) -> bool {
        !self.input.is_empty()
    }

    pub fn has_input_room(&self) -> bool {
        self.input.len() < INPUT_ROOM
    }

    /// Gives the session the size of the writer who last attached, typed or resized.
    pub fn fit(&mut self, size: Option<Size>) {
        let Some(size) = size.map(Size::clamped).filter(|size| *size != self.record.status.size) else {
            return;
        };
        self.record.status.size = size;
        self.terminal.resize(persist_transcript::terminal_size(size));
        if let Some(program) = &self.program {
            program.pty.resize(size);
        }
        self.viewers.resized();
        self.touch();
    }

    pub fn is_waiting(&self, reason: WaitReason) -> bool {
        self.waiting.as_ref().is_some_and(|waiting| waiting.reason == reason)
    }

    pub fn set_waiting(&mut self, now: Option<(WaitReason, Option<String>)>) {
        match (now, &mut self.waiting) {
            (None, None) => {}
            (None, Some(_)) => {
                self.waiting = None;
                self.raise(EventKind::Resumed);
            }
            (Some((reason, message)), Some(waiting))
                if reason == waiting.reason || reason == WaitReason::Blocked =>
            {
                waiting.message = message.or(waiting.message.take());
            }
            (Some((reason, message)), _) => {
                self.waiting = Some(Waiting { reason, message, since: Timestamp::now() });
                self.raise(EventKind::WaitingForInput { reason });
            }
        }
    }

    /// Closes the active command, if there is one, because the shell cannot.
    pub fn finish_command(&mut self, outcome: Result<i32, &str>) {
        self.commands.finish(outcome, self.terminal.end().to_string(), Timestamp::now());
        self.raise_command_events();
    }

    pub fn raise_command_events(&mut self) {
        for event in std::mem::take(&mut self.commands.events) {
            self.raise(event);
        }
    }

    pub fn raise(&mut self, event: EventKind) {
        self.unreported.push(event);
        self.report();
    }

    /// Asks for a report of the status and events. Returns a ticket for [`Unreported::is_received`].
    pub fn report(&mut self) -> u64 {
        self.wake.reporter.notify_one();
        self.wake.changed.notify_waiters();
        self.unreported.ticket()
    }

    /// Like `report`, with a checkpoint.
    pub fn save(&mut self) -> u64 {
        self.unreported.checkpoint_due = true;
        self.report()
    }

    /// Prints a line of persist's own, marked as such, below all that is there.
    pub fn announce(&mut self, text: &str) {
        let text: String = text.chars().map(|c| if c.is_control() { ' ' } else { c }).collect();
        let mut bytes = self.terminal.release();
        bytes.extend(format!("\x1b[7m persist: {text} \x1b[0m\r\n").bytes());
        self.output(&bytes);
    }

    pub fn request_stop(&mut self, stop: Stop) {
        self.stop.get_or_insert(stop);
        self.wake.stop.notify_one();
    }

    pub fn touch(&mut self) {
        self.unreported.active = true;
        self.wake.upkeep.notify_one();
        self.wake.watcher.notify_one();
        self.wake.changed.notify_waiters();
    }

    pub fn last_activity(&self) -> Instant {
        self.last_output.max(self.last_input)
    }

    /// For a request that the session's end has overtaken.
    pub fn ended(&self) -> Option<Fault> {
        self.over.as_ref().map(|_| FaultKind::Ended.because(self.record.why_not_running()))
    }
}
