//! The program's side of the session: what is typed at it, what its shell says, and what it is doing.

mod activity;
mod agent;
mod clearing;
mod input_queue;
mod nudge;
mod probes;

use activity::Activity;
pub use activity::QUIET;
pub use agent::AgentErrand;
use agent::AgentWatch;
use clearing::Clearing;
use input_queue::InputQueue;
use nudge::Nudge;
use persist_agents::Dialog;
use persist_history::TextPosition;
use persist_model::{CommandRecord, EventKind, Record, WaitReason};
use persist_screen::{Cursor, Effect, Format, Select, Terminal};
pub use probes::{ProbeNumber, Probes};
use serde::{Deserialize, Serialize};

use crate::Probe;
use crate::shell::line_editor::{ASK, EditorState};
use crate::shell::{CTRL_C, Mark, Phase, Shell};
use crate::time::{Instant, Now, earliest};

/// No prompt with its line is longer.
const MAX_PROMPT: usize = 16 << 10;
const FOCUS_IN: &[u8] = b"\x1b[I";

/// What has happened since the session last asked.
#[derive(Default, Serialize, Deserialize)]
pub struct Changes {
    pub active: bool,
    pub typed: bool,
    pub events: Vec<EventKind>,
}

#[derive(Serialize, Deserialize)]
pub struct Console {
    has_program: bool,
    shell: Shell,
    input: InputQueue,
    activity: Activity,
    probes: Probes,
    clearing: Clearing,
    #[serde(default)]
    agent: AgentWatch,
    /// The run is being ended, and what becomes of its processes says nothing of what to bring back.
    #[serde(default)]
    is_ending: bool,
    line_buffered: bool,
    /// Something has been typed since the last key that empties the kernel's own line buffer.
    mid_line: bool,
    /// Counts prompts and typing, after either of which the line editor may hold something else.
    edits: u64,
    /// Where the last prompt began, and the count of edits then.
    prompt: Option<(String, u64)>,
    /// What the line editor has said that it holds, while `run` is typing.
    editor_answers: Option<Vec<(EditorState, String)>>,
    #[serde(default)]
    nudge: Nudge,
    changes: Changes,
}

impl Console {
    pub fn new(record: &Record, commands: Vec<CommandRecord>, now: Instant) -> Self {
        Self {
            has_program: false,
            shell: Shell::restore(commands),
            input: InputQueue::default(),
            activity: Activity::new(now),
            probes: Probes::default(),
            clearing: Clearing::default(),
            agent: AgentWatch::new(record),
            is_ending: false,
            line_buffered: true,
            mid_line: false,
            edits: 0,
            prompt: None,
            editor_answers: None,
            nudge: Nudge::default(),
            changes: Changes::default(),
        }
    }

    pub fn begin_run(&mut self, mark_token: Option<String>, phase: Phase, now: Instant) {
        (self.has_program, self.mid_line, self.changes.active) = (true, false, true);
        self.is_ending = false;
        self.shell.follow(mark_token, phase);
        self.activity.begin_run(now);
    }

    /// Closes the active command, if there is one, because the shell cannot. No later mark counts.
    pub fn unhook(&mut self, status: Option<i32>, terminal: &mut Terminal, now: Now) {
        self.shell.end_run(status, terminal.end().to_string(), now.wall);
        self.agent.end_run(terminal, now);
        self.is_ending = true;
    }

    /// The shell is at its prompt, so the mark for the end of the active command has been lost.
    pub fn close_lost_command(&mut self, terminal: &mut Terminal, now: Now) {
        self.shell.finish(
            Err("it ended while the session's holder was down"),
            terminal.end().to_string(),
            now.wall,
        );
    }

    pub fn end_run(&mut self, status: Option<i32>, terminal: &mut Terminal, now: Now) {
        self.unhook(status, terminal, now);
        (self.has_program, self.input) = (false, InputQueue::default());
        self.activity.end_any_wait();
        self.probes.reset();
    }

    /// Follows one piece of output, in which the emulator found `effects`.
    pub fn note_output(&mut self, effects: Vec<Effect>, terminal: &mut Terminal, now: Now) {
        self.activity.note_output(now.instant);
        self.probes.invalidate();
        self.changes.active = true;
        for effect in effects {
            match effect {
                Effect::Private { payload, at } => self.mark(&payload, at, terminal, now),
                Effect::Erased { lines, last_line } => {
                    let at_prompt = matches!(self.shell.phase(), Phase::Prompt | Phase::Continuation);
                    if self.clearing.is_on_purpose(&lines, &last_line, at_prompt, now.instant) {
                        terminal.note_cleared(lines);
                    }
                }
                // At a prompt a bell is only a failed completion.
                Effect::Attention(None) if self.shell.phase() == Phase::Prompt => {}
                Effect::Attention(message) => {
                    self.activity.begin_wait(WaitReason::Attention, message, now.wall)
                }
                _ => {}
            }
            self.collect_events();
        }
        if !self.is_ending {
            self.agent.note_output(terminal, now);
        }
    }

    fn mark(&mut self, payload: &str, at: Cursor, terminal: &mut Terminal, now: Now) {
        let Some(mark) = self.shell.parse_mark(payload) else { return };
        if !matches!(mark, Mark::Editor { .. } | Mark::Continuation)
            && let Some(erased) = self.clearing.end_command()
            && at.position() <= TextPosition::start_of(erased.end)
            && self.shell.phase() == Phase::Running
        {
            terminal.note_cleared(erased);
        }
        // A holder that took the shell over has seen no prompt yet.
        let prompt = self.prompt.as_ref().and_then(|(cursor, edits)| Some((cursor.parse().ok()?, *edits)));
        let typed = prompt.map_or(Select::Last(2), |(start, _)| Select::Between(start, at));
        let mut shown = || terminal.read(typed, Format::PLAIN, MAX_PROMPT).text;
        match mark {
            Mark::Editor { state, line } => {
                return self
                    .editor_answers
                    .iter_mut()
                    .for_each(|answers| answers.push((state, line.clone())));
            }
            // After a syntax error in `eval`, bash 5.2 shows PS2 in place of PS1, with no line entered.
            Mark::Continuation
                if prompt.is_some_and(|(_, edits)| edits == self.edits) && !shown().contains('\n') =>
            {
                return;
            }
            Mark::Prompt { .. } => {
                self.nudge.note_prompt();
                self.edits += 1;
                self.prompt = Some((at.to_string(), self.edits));
            }
            _ => {}
        }
        let echoed = |line: &str| {
            shown()
                .lines()
                .any(|row| row.strip_suffix(line.trim_end()).is_some_and(|prompt| prompt.ends_with(' ')))
        };
        let was_running = self.shell.phase() == Phase::Running;
        self.shell.mark(mark, at.to_string(), now.wall, echoed);
        if was_running && self.shell.phase() != Phase::Running {
            self.agent.end_command(terminal, now);
        }
        self.activity.end_wait(WaitReason::Blocked);
    }

    /// Input from a person or a script. `typed` is `bytes` without the terminal's own reports.
    pub fn type_in(&mut self, bytes: &[u8], typed: &[u8], now: Instant) {
        if !self.has_program || bytes.is_empty() {
            return;
        }
        self.probes.invalidate();
        if typed.is_empty() {
            if bytes.ends_with(FOCUS_IN) {
                self.agent.note_seen();
            }
            return self.input.push(bytes);
        }
        let at_prompt = self.shell.phase() == Phase::Prompt && self.editor_answers.is_none();
        if self.nudge.poll(typed, at_prompt && !self.line_buffered) {
            self.input.push(&[ASK]);
        }
        self.input.push_typed(bytes);
        self.clearing.note_input(typed, now);
        self.agent.note_input(now);
        self.edits += 1;
        self.mid_line = !matches!(typed, [.., b'\r' | b'\n' | CTRL_C]);
        self.activity.note_input(now);
        (self.changes.active, self.changes.typed) = (true, true);
    }

    pub fn note_keystroke(&mut self, now: Instant) {
        self.activity.note_keystroke(now);
    }

    /// Our own answer to a query of the program's.
    pub fn answer(&mut self, reply: &[u8]) {
        if self.has_program && !reply.is_empty() {
            self.probes.invalidate();
            self.input.push_answer(reply);
        }
    }

    /// Gives `run` the line editor to itself, until [`Self::end_line`].
    pub fn begin_line(&mut self) {
        self.input.hold();
        self.editor_answers = Some(Vec::new());
    }

    pub fn take_editor_answer(&mut self) -> Option<(EditorState, String)> {
        self.editor_answers.as_mut().filter(|answers| !answers.is_empty()).map(|answers| answers.remove(0))
    }

    /// Keys of `run`'s own.
    pub fn type_for_line(&mut self, bytes: &[u8], now: Instant) {
        if self.has_program && !bytes.is_empty() {
            self.probes.invalidate();
            self.input.push(bytes);
            self.activity.note_input(now);
        }
    }

    /// Records the line that has just been entered, and returns the command's id.
    pub fn submit(&mut self, id: Option<String>, line: &str, terminal: &mut Terminal, now: Now) -> String {
        (self.mid_line, self.changes.typed, self.changes.active) = (false, true, true);
        self.shell.submit(id, line, terminal.end().to_string(), now.wall)
    }

    pub fn end_line(&mut self) {
        self.editor_answers = None;
        self.mid_line |= self.input.release();
    }

    /// Whether the program has taken all input and waits for more, by probe `since` or a later one.
    /// If that is not so or not known, another probe will come.
    pub fn poll_listening(&mut self, since: ProbeNumber, now: Instant) -> bool {
        // The kernel's word says nothing while we have more to write. The pty taking it brings the caller back.
        if !self.has_program || !self.input.is_empty() {
            return false;
        }
        let listening = self.probes.current(since).is_some_and(|probe| probe.blocked);
        if !listening {
            self.probes.poll_again(since, now);
        }
        listening
    }

    /// Takes a probe's result. `attended` says that a terminal that can type is attached.
    /// Returns the processes to watch, if it is time to stop looking.
    pub fn probed(
        &mut self,
        probe: Probe,
        attended: bool,
        terminal: &mut Terminal,
        now: Now,
    ) -> Option<Vec<u32>> {
        let (blocked, others) = (probe.blocked && self.input.is_empty(), probe.others.clone());
        let findings = probe.clone();
        let is_current = self.probes.finish(probe);
        if !self.has_program {
            self.probes.reset();
            return None;
        }
        let is_quiet = is_current && now.instant.since(self.activity.last()) >= QUIET;
        self.follow_agent(findings, is_quiet.then_some(blocked), terminal, now);
        if is_quiet {
            match self.shell.phase() {
                _ if !blocked || self.agent.is_working() => self.activity.end_wait(WaitReason::Blocked),
                Phase::Submitted if self.shell.active().is_some() => {
                    self.shell.cancel_incomplete(terminal.end().to_string(), now.wall);
                    self.type_in(&[CTRL_C], &[CTRL_C], now.instant);
                }
                // An idle shell wants nothing.
                Phase::Prompt | Phase::Continuation | Phase::Submitted => {}
                _ if attended && self.activity.is_answering_a_key() => {}
                _ => self.activity.begin_wait(WaitReason::Blocked, None, now.wall),
            }
        }
        self.activity.looked(is_current && blocked, self.agent.is_loading(), now.instant).then_some(others)
    }

    /// `is_blocked` is `None` if the probe says nothing certain of that.
    fn follow_agent(&mut self, probe: Probe, is_blocked: Option<bool>, terminal: &mut Terminal, now: Now) {
        let Probe { agent, foreground, reads_lines, echoes, .. } = probe;
        // A probe that the shell's prompt has overtaken may have seen an agent that has gone.
        let typed = match self.shell.phase() {
            _ if self.is_ending => return,
            Phase::Running => {
                Some(self.shell.active().and_then(|command| command.line.as_deref()).unwrap_or(""))
            }
            Phase::Unhooked => None,
            _ => return,
        };
        self.agent.resumable().sighted(agent.map(|agent| *agent), typed);
        let prompt = match is_blocked {
            Some(true) if !terminal.modes().alternate_screen => {
                let line = terminal.read(Select::Last(1), Format::PLAIN, MAX_PROMPT).text;
                let takes_line = reads_lines && terminal.cursor_position().0 > 0;
                Dialog::prompt(&line, takes_line, !echoes)
            }
            Some(_) => None,
            None => self.agent.prompt().cloned(),
        };
        if is_blocked == Some(true) && terminal.modes().bracketed_paste {
            self.agent.note_listening();
        }
        self.agent.probed(foreground.as_deref(), prompt, terminal, now);
        if self.agent.wants_probe() {
            self.probes.request(now.instant + 2 * QUIET);
        }
    }

    /// Reads the screen if that is due, and keeps the wait for input true to the agent's word.
    pub fn advance_agent(&mut self, terminal: &mut Terminal, now: Now) {
        if self.agent.take_transition() && self.has_program {
            self.probes.request(now.instant + QUIET);
        }
        self.agent.advance(terminal, now);
        if self.agent.is_working() {
            self.activity.end_wait(WaitReason::Blocked);
        }
    }

    pub fn agent(&self) -> &AgentWatch {
        &self.agent
    }

    pub fn agent_mut(&mut self) -> &mut AgentWatch {
        &mut self.agent
    }

    pub fn note_process_ended(&mut self, now: Instant) {
        self.probes.invalidate();
        self.activity.note_process_ended(now);
    }

    /// Acts on the deadlines that have come. Returns whether a probe that begins now should measure usage.
    pub fn poll_probe(&mut self, now: Instant) -> Option<bool> {
        if self.input.deadline().is_some_and(|deadline| deadline <= now) {
            self.input.resume();
        }
        if self.activity.poll_look(now) {
            self.probes.request(now);
        }
        if !self.has_program {
            self.probes.reset();
        }
        self.probes.poll_begin(now)
    }

    pub fn deadline(&self) -> Option<Instant> {
        earliest([
            self.input.deadline(),
            self.activity.deadline(),
            self.probes.deadline(),
            self.agent.deadline(),
        ])
    }

    pub fn raise(&mut self, event: EventKind) {
        self.collect_events();
        self.changes.events.push(event);
    }

    fn collect_events(&mut self) {
        self.changes.events.extend(self.activity.take_events().into_iter().chain(self.shell.take_events()));
        self.changes.events.extend(self.agent.take_event());
    }

    pub fn take_changes(&mut self) -> Changes {
        self.collect_events();
        std::mem::take(&mut self.changes)
    }

    pub fn forget_lines(&mut self) {
        self.shell.forget_lines();
    }

    pub fn checkpoint(&mut self, full: bool) -> (u64, Vec<CommandRecord>) {
        self.shell.checkpoint(full)
    }

    pub fn set_line_buffered(&mut self, line_buffered: bool) {
        self.line_buffered = line_buffered;
    }

    pub fn is_line_buffered(&self) -> bool {
        self.line_buffered
    }

    pub fn is_mid_line(&self) -> bool {
        self.mid_line
    }

    pub fn has_program(&self) -> bool {
        self.has_program
    }

    pub fn edits(&self) -> u64 {
        self.edits
    }

    pub fn shell(&self) -> &Shell {
        &self.shell
    }

    pub fn activity(&self) -> &Activity {
        &self.activity
    }

    pub fn input(&mut self) -> &mut InputQueue {
        &mut self.input
    }

    pub fn queued_input(&self) -> &InputQueue {
        &self.input
    }

    pub fn nudge(&mut self) -> &mut Nudge {
        &mut self.nudge
    }

    pub fn has_pending_nudge(&self) -> bool {
        self.nudge.is_pending() && self.shell.phase() == Phase::Prompt
    }

    pub fn probes(&mut self) -> &mut Probes {
        &mut self.probes
    }
}
