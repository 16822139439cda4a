//! The path of the bytes: from the program to the emulator and the viewers, and from the viewers to the program.

use std::time::Duration;

use persist_model::holder::{
    Attach, Destination, DetachReason, EDITOR_VAR, Live, OfferedSockets, Response, Select, TerminalModes,
    Text,
};
use persist_model::{
    Checkpoint, CommandRecord, EventKind, FaultKind, History, OsText, Result, Size, Variables,
};
use persist_screen::{Format, Limits, Repaint, Terminal, notice};
use persist_transcript::{Query, command_in};
use serde::{Deserialize, Serialize};

use crate::console::Console;
use crate::sockets::SocketForwarding;
use crate::time::{Instant, Now, earliest};
use crate::viewers::{Action, Viewer, Viewers};
use crate::{ClientId, Probe};

const MAX_VIEWERS: usize = 128;

#[derive(Serialize, Deserialize)]
pub struct Relay {
    /// A snapshot carries it as a checkpoint.
    #[serde(skip, default = "no_terminal")]
    terminal: Terminal,
    /// Counts pieces of output.
    generation: u64,
    console: Console,
    viewers: Viewers,
    sockets: SocketForwarding,
    /// The viewers that have left, each with its last response.
    #[serde(skip)]
    departed: Vec<(ClientId, Response)>,
}

fn no_terminal() -> Terminal {
    Terminal::new(Size::default(), Limits::ZERO, 1)
}

impl Relay {
    pub fn new(terminal: Terminal, console: Console, now: Now) -> Self {
        // No generation of an earlier holder may be taken for one of ours.
        let (generation, viewers, sockets) =
            (now.wall.0 << 20, Viewers::default(), SocketForwarding::default());
        Self { terminal, generation, console, viewers, sockets, departed: Vec::new() }
    }

    pub fn with_terminal(self, terminal: Terminal) -> Self {
        Self { terminal, ..self }
    }

    pub fn output(&mut self, bytes: &[u8], written: Option<(ClientId, usize)>, now: Now) {
        let mut found = Vec::new();
        self.terminal.set_time(now.wall);
        self.terminal.feed(bytes, &mut found);
        self.generation += 1;
        self.viewers.send(bytes, written, &found, &mut self.terminal, now.instant);
        self.console.note_output(found, &mut self.terminal, now);
    }

    /// Prints a line of persist's own, marked as such, below all that is there.
    pub fn announce(&mut self, text: &str, now: Now) {
        let mut bytes = self.terminal.release();
        bytes.extend(notice(&text.replace(char::is_control, " ")).bytes());
        self.output(&bytes, None, now);
    }

    pub fn viewer_input(&mut self, client: ClientId, bytes: &[u8], now: Instant) {
        let keys = self.viewers.read(client, bytes, &mut self.terminal, now);
        if !keys.typed.is_empty() {
            self.console.note_keystroke(now);
            self.resize(self.viewers.size(), now);
        }
        // An editor's sockets come and go under a tab that stays, as at a reload.
        let is_tab =
            self.viewers.options(client).is_some_and(|options| options.links.contains_key(EDITOR_VAR));
        let has_moved = !keys.typed.is_empty() && self.viewers.count() > 1 && self.follow_terminal();
        if has_moved || (is_tab && keys.typed.ends_with(b"\r")) {
            self.forward_sockets(now);
        }
        self.console.type_in(&keys.bytes, &keys.typed, now);
        match keys.action {
            Some(Action::Detach) => self.detach(client, now),
            Some(Action::Switch) => self.dismiss(client, DetachReason::Switching { to: None }, now),
            None => {}
        }
    }

    pub fn viewer_wrote(&mut self, client: ClientId, count: usize) {
        self.viewers.wrote(client, count);
    }

    /// `None` when the typing comes from a script.
    pub fn set_typed_at(&mut self, client: Option<ClientId>) {
        self.viewers.set_typed_at(client);
    }

    /// `nonce` is the session's own.
    pub fn attach(
        &mut self,
        client: ClientId,
        pid: u32,
        options: Attach,
        nonce: Option<&OsText>,
        now: Instant,
    ) -> Result<()> {
        if self.viewers.ids().len() >= MAX_VIEWERS {
            return Err(
                FaultKind::Busy.because("the session has its limit of 128 clients; see `persist detach`")
            );
        }
        let Attach { redraw, painted_until, max_lines, .. } = options;
        self.viewers.add(client, Viewer::new(pid, options, nonce, now));
        self.resize(self.viewers.size(), now);
        let size = self.size();
        let paint = || self.terminal.paint(Repaint { wipe: redraw, painted_until, max_lines });
        self.viewers.repaint(|viewer, _| viewer == client, paint, size, now);
        self.console.agent_mut().note_seen();
        self.console.raise(EventKind::Attached { clients: self.viewers.count() as u32 });
        self.forward_sockets(now);
        Ok(())
    }

    pub fn detach(&mut self, client: ClientId, now: Instant) {
        self.dismiss(client, DetachReason::Detached, now);
    }

    fn dismiss(&mut self, client: ClientId, why: DetachReason, now: Instant) {
        let Some(last) = self.remove(client, why) else { return };
        self.departed.push((client, last));
        self.resize(self.viewers.size(), now);
        self.console.raise(EventKind::Detached { clients: self.viewers.count() as u32 });
        self.forward_sockets(now);
    }

    fn remove(&mut self, client: ClientId, why: DetachReason) -> Option<Response> {
        let release = self.viewers.remove(client, &why, &mut self.terminal)?;
        Some(Response::Detached { why, release, painted_until: Some(self.terminal.top_of_scrollback()) })
    }

    pub fn take_departed(&mut self) -> Vec<(ClientId, Response)> {
        std::mem::take(&mut self.departed)
    }

    /// For the session's end. Returns each terminal's last response.
    pub fn dismiss_all(&mut self, why: &DetachReason) -> Vec<(ClientId, Response)> {
        let clients = self.viewers.ids().into_iter();
        clients.filter_map(|client| Some((client, self.remove(client, why.clone())?))).collect()
    }

    /// The terminal that a command inside the session may move.
    pub fn find_terminal(&self) -> Result<Response> {
        let client = self.viewers.typist().ok_or_else(|| match self.viewers.has_writer() {
            true => FaultKind::Busy.because("several terminals are attached, and none of them typed this"),
            false => FaultKind::Unsupported.because("no terminal is attached to this session"),
        })?;
        let fixed = || {
            FaultKind::Unsupported.because("this is an editor's tab or a page, which stays with its session")
        };
        let switching =
            self.viewers.options(client).and_then(|options| options.switching).ok_or_else(fixed)?;
        Ok(Response::Terminal { terminal: client.0, previous: switching.previous })
    }

    pub fn switch(&mut self, client: ClientId, to: Destination, now: Instant) -> Result<()> {
        let is_movable = self.viewers.options(client).is_some_and(|options| options.switching.is_some());
        is_movable.then_some(()).ok_or_else(|| FaultKind::Failed.because("the terminal has detached"))?;
        self.dismiss(client, DetachReason::Switching { to: Some(to) }, now);
        Ok(())
    }

    pub fn resize_viewer(&mut self, client: ClientId, size: Size, now: Instant) {
        self.viewers.resize(client, size);
        self.resize(self.viewers.size(), now);
    }

    pub fn resize(&mut self, size: Option<Size>, now: Instant) {
        let Some(size) = size.map(Size::clamped).filter(|size| *size != self.size()) else { return };
        self.terminal.resize(size);
        self.viewers.repaint(|_, options| options.follow_size, || self.terminal.redraw(), size, now);
    }

    pub fn size(&self) -> Size {
        self.terminal.size()
    }

    pub fn clear(&mut self, now: Instant) {
        self.terminal.clear();
        self.console.forget_lines();
        self.generation += 1;
        let size = self.size();
        self.viewers.repaint(|_, _| true, || self.terminal.redraw(), size, now);
    }

    pub fn clear_screen(&mut self, now: Instant) {
        self.terminal.clear_screen();
        let size = self.size();
        self.viewers.repaint(|_, _| true, || self.terminal.redraw(), size, now);
    }

    /// `log` has the session's settings if the client can read the log's files.
    pub fn read(
        &mut self,
        select: &Select,
        ansi: bool,
        max_bytes: usize,
        log: Option<History>,
    ) -> Result<Response> {
        let command = command_in(select).and_then(|id| self.console.shell().find(id));
        let query = Query::new(select, command, Format { styled: ansi, ..Format::PLAIN })?;
        if log.is_some_and(|history| query.needs_log(&mut self.terminal, history)) {
            return Ok(self.copy(command.cloned().into_iter().collect(), true));
        }
        Ok(Response::Text(Text {
            generation: Some(self.generation),
            ..query.read(&mut self.terminal, max_bytes)
        }))
    }

    pub fn copy(&mut self, commands: Vec<CommandRecord>, has_log: bool) -> Response {
        // The few lines that wait for the log are not worth compressing twice.
        let saved = Checkpoint { commands, ..self.terminal.checkpoint(has_log.then_some(0)) };
        Response::Copied { saved: Box::new(saved), generation: self.generation }
    }

    /// Input waits a moment for this, so that the next command finds the links right.
    fn forward_sockets(&mut self, now: Instant) {
        self.follow_terminal();
        if self.sockets.request() {
            self.console.input().pause(now);
        }
    }

    /// Returns whether the terminal in use has other variables than the shell was last given.
    fn follow_terminal(&mut self) -> bool {
        let is_new =
            self.viewers.variables().is_some_and(|variables| self.sockets.set_variables(Some(variables)));
        if is_new {
            self.console.nudge().note_new_terminal();
        }
        is_new
    }

    /// The variables for a run that begins now: those of the terminal in use, or else the `starter`'s.
    pub fn variables_for_run(&mut self, starter: Option<Variables>) -> Option<Variables> {
        self.sockets.set_variables(self.viewers.variables().or(starter));
        self.sockets.variables().cloned()
    }

    /// The sockets and variables to forward now, if it is time to.
    pub fn poll_sockets(&mut self) -> Option<(Vec<OfferedSockets>, Option<Variables>)> {
        self.sockets.poll_begin().then(|| (self.viewers.sockets(), self.sockets.variables().cloned()))
    }

    pub fn sockets_forwarded(&mut self) {
        if self.sockets.finish() {
            self.console.nudge().note_written();
            self.console.input().resume();
        }
    }

    /// Returns the processes to watch, if it is time to stop looking.
    pub fn probed(&mut self, probe: Probe, now: Now) -> Option<Vec<u32>> {
        self.console.probed(probe, self.viewers.has_writer(), &mut self.terminal, now)
    }

    pub fn end_run(&mut self, status: Option<i32>, now: Now) {
        self.viewers.abandon_queries();
        self.console.end_run(status, &mut self.terminal, now);
    }

    /// Skips slow viewers ahead, and answers the queries that none has.
    pub fn advance(&mut self, now: Now) {
        self.console.advance_agent(&mut self.terminal, now);
        let now = now.instant;
        self.viewers
            .with_overdue_input(now)
            .into_iter()
            .for_each(|client| self.viewer_input(client, &[], now));
        let answers = self.viewers.advance(&mut self.terminal, now);
        self.console.answer(&answers);
    }

    pub fn deadline(&self) -> Option<Instant> {
        earliest([self.console.deadline(), self.viewers.deadline()])
    }

    /// Whether a person has typed in this run, and a terminal that can type is attached.
    pub fn is_attended(&self) -> bool {
        self.console.activity().last_keystroke().is_some() && self.viewers.has_writer()
    }

    pub fn typed_ago(&self, now: Instant) -> Option<Duration> {
        self.console
            .activity()
            .last_keystroke()
            .filter(|_| self.viewers.has_writer())
            .map(|then| now.since(then))
    }

    pub fn all_modes(&mut self) -> TerminalModes {
        self.terminal.all_modes()
    }

    pub fn facts(&mut self, usage: bool) -> Live {
        let probe = self.console.probes().latest();
        Live {
            busy: probe.is_some_and(|probe| !probe.others.is_empty()),
            usage: probe.and_then(|probe| probe.usage).filter(|_| usage),
            clients: self.viewers.pids(),
            waiting: self.console.activity().waiting().cloned(),
            active_command: self.console.shell().active().cloned(),
            last_command: self.console.shell().last_finished().cloned(),
            history_lines: self.terminal.history_lines(),
            cursor: self.terminal.cursor_position(),
            alternate_screen: self.terminal.modes().alternate_screen,
            typed_ago: None,
            modes: None,
            awaited: Vec::new(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
        }
    }

    pub fn generation(&self) -> u64 {
        self.generation
    }

    pub fn viewers(&self) -> &Viewers {
        &self.viewers
    }

    pub fn console(&self) -> &Console {
        &self.console
    }

    /// For whatever drives the program from outside: requests, and the beginning and end of a run.
    pub fn program(&mut self) -> (&mut Console, &mut Terminal) {
        (&mut self.console, &mut self.terminal)
    }

    pub fn console_mut(&mut self) -> &mut Console {
        &mut self.console
    }

    pub fn terminal(&mut self) -> &mut Terminal {
        &mut self.terminal
    }
}
