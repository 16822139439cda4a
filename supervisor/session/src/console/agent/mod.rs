//! What the session's agent or script is doing, from the best signal that it gives.

mod question;
mod resumable;

use std::time::Duration;

use persist_agents::conversation::Turn;
use persist_agents::{Dialog, Profile, TitleState};
use persist_model::{Agent, AgentReport, AgentState, Conversation, EventKind, ProgramStatus, Record};
use persist_screen::{Format, Select, Terminal};
pub use question::Questions;
pub use resumable::Resumable;
use serde::{Deserialize, Serialize};

use crate::time::{Instant, Now, earliest};

/// The screen is read when output has paused for this long, so that a frame is whole, and at the latest after the other.
const LOOK: (Duration, Duration) = (Duration::from_millis(30), Duration::from_millis(150));
/// For this long after a turn has begun, its prompt is looked for in the agent's own log.
const TURN_START: Duration = Duration::from_secs(4);
const MAX_SCREEN: usize = 1 << 20;

/// What a probe needs, beside `/proc`, to tell an agent's conversation.
#[derive(Default)]
pub struct AgentErrand {
    pub turn: Option<Turn>,
    /// Its transcript has grown, and is to be flushed.
    pub flush: Option<Conversation>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentWatch {
    agent: Option<Agent>,
    /// As the last event had it.
    announced: Option<Agent>,
    resumable: Resumable,
    questions: Questions,
    /// The program in the foreground, which names a script that does not name itself.
    foreground: String,
    /// The count of status reports that have been followed, and whether the last came from `persist report`.
    #[serde(skip)]
    serial: Option<u64>,
    is_told: bool,
    title: Option<TitleState>,
    /// The agent has been seen to wait for input. It sets its title before that, and drops what is typed meanwhile.
    has_listened: bool,
    /// The agent's own dialog, or else a plain prompt, as the last look found it.
    dialog: Option<Dialog>,
    prompt: Option<Dialog>,
    /// When to read the screen, and when at the latest.
    look: Option<(Instant, Instant)>,
    /// A script has sent input, and nothing has been heard since.
    is_stale: bool,
    /// The turn that has just begun, and until when that is so.
    turn: Option<(Turn, Instant)>,
    /// So many more probes flush the transcript, which an agent writes a little after it has reported.
    flushes: u8,
    has_moved_on: bool,
    is_changed: bool,
}

impl AgentWatch {
    pub fn new(record: &Record) -> Self {
        let agent = record.status.agent.as_deref().cloned();
        let announced = agent.as_ref().map(essence);
        Self { agent, announced, resumable: Resumable::new(record), ..Self::default() }
    }

    pub fn agent(&self) -> Option<&Agent> {
        self.agent.as_ref()
    }

    /// The state, unless it is from before a script's last input.
    pub fn fresh_state(&self) -> Option<AgentState> {
        self.agent.as_ref().filter(|_| !self.is_stale).map(|agent| agent.state)
    }

    /// Whether its own word says if it wants input. An agent always listens to the terminal, so the kernel cannot say.
    pub fn is_vocal(&self) -> bool {
        self.prompt.is_none()
            && self.agent.as_ref().is_some_and(|agent| match agent.state {
                AgentState::Working => true,
                AgentState::Silent => false,
                _ => self.profile().is_some(),
            })
    }

    pub fn is_working(&self) -> bool {
        self.agent.as_ref().is_some_and(|agent| agent.state == AgentState::Working)
    }

    /// Whether its state is unknown until it is seen to wait for input.
    pub fn is_loading(&self) -> bool {
        let is_silent = self.agent.as_ref().is_some_and(|agent| agent.state == AgentState::Silent);
        is_silent && self.is_sighted() && !self.has_listened
    }

    pub fn resumable(&mut self) -> &mut Resumable {
        self.is_changed = true;
        &mut self.resumable
    }

    pub fn is_sighted(&self) -> bool {
        self.resumable.profile().is_some()
    }

    pub fn prompt(&self) -> Option<&Dialog> {
        self.prompt.as_ref()
    }

    pub fn questions(&self) -> &Questions {
        &self.questions
    }

    pub fn note_output(&mut self, terminal: &mut Terminal, now: Now) {
        self.prompt = None;
        let had_prompt = self.agent.as_ref().is_some_and(|agent| agent.source == "prompt");
        if had_prompt
            || Some(terminal.status().serial()) != self.serial
            || self.title_state(terminal) != self.title
        {
            self.follow(terminal, now);
        }
        let is_blocked = self.agent.as_ref().is_some_and(|agent| agent.state == AgentState::Blocked);
        if self.profile().is_some()
            && (is_blocked || self.turn.is_some() || terminal.status().summary().is_none())
        {
            self.look_soon(now.instant);
        }
    }

    fn look_soon(&mut self, now: Instant) {
        let latest = self.look.map_or(now + LOOK.1, |(_, latest)| latest);
        self.look = Some((latest.min(now + LOOK.0), latest));
    }

    /// Takes a probe's findings: the foreground program, and its prompt if it is waiting at one.
    pub fn probed(
        &mut self,
        foreground: Option<&str>,
        prompt: Option<Dialog>,
        terminal: &mut Terminal,
        now: Now,
    ) {
        foreground.unwrap_or(&self.foreground).to_owned().clone_into(&mut self.foreground);
        self.prompt = prompt.filter(|_| !self.is_sighted());
        if self.is_sighted() && self.agent.is_none() {
            self.look_soon(now.instant);
        }
        self.follow(terminal, now);
    }

    pub fn report(&mut self, report: AgentReport, terminal: &mut Terminal, now: Now) {
        if report.clear {
            terminal.status().clear("");
        }
        if let Some(status) = report.status {
            terminal.status().set("", status);
            (self.is_told, self.is_stale, self.serial) = (true, false, Some(terminal.status().serial()));
        }
        if let Some(id) = report.conversation {
            self.resumable().told(id, report.is_new);
        }
        self.follow(terminal, now);
    }

    /// Whatever is typed may be an answer, so it uses the question up.
    pub fn note_input(&mut self, now: Instant) {
        self.resumable.note_input();
        self.questions.note_input(now);
        self.prompt = None;
        self.note_seen();
        if let Some(agent) = self.agent.as_mut().filter(|agent| agent.question.is_some()) {
            (agent.question, agent.answerable, self.is_changed) = (None, false, true);
        }
    }

    pub fn note_seen(&mut self) {
        if let Some(agent) = self.agent.as_mut().filter(|agent| !agent.seen) {
            (agent.seen, self.is_changed) = (true, true);
        }
    }

    pub fn note_listening(&mut self) {
        self.has_listened = self.is_sighted();
    }

    pub fn note_sent(&mut self) {
        self.is_stale = true;
    }

    /// The shell is back at its prompt.
    pub fn end_command(&mut self, terminal: &mut Terminal, now: Now) {
        self.leave(Resumable::end_command, terminal, now);
    }

    /// The program has ended, or is about to be.
    pub fn end_run(&mut self, terminal: &mut Terminal, now: Now) {
        self.leave(Resumable::end_run, terminal, now);
    }

    fn leave(&mut self, end: fn(&mut Resumable), terminal: &mut Terminal, now: Now) {
        // A script's outcome is worth keeping, but not the last turn of an agent that has been quit.
        if self.profile().is_some() {
            terminal.status().clear("");
        }
        terminal.status().end_command();
        end(self.resumable());
        (self.prompt, self.dialog, self.look, self.turn, self.has_listened) = Default::default();
        self.follow(terminal, now);
    }

    pub fn advance(&mut self, terminal: &mut Terminal, now: Now) {
        self.turn.take_if(|(_, until)| *until <= now.instant);
        if self.look.take_if(|(due, _)| *due <= now.instant).is_some() {
            let screen = screen(terminal);
            self.dialog = self.profile().and_then(|profile| profile.dialog(&screen));
            if let Some((turn, _)) = self.turn.as_mut().filter(|(turn, _)| turn.screen.len() < MAX_SCREEN) {
                turn.screen.push_str(&screen);
            }
            self.follow(terminal, now);
        } else if self.questions.deadline().is_some_and(|due| due <= now.instant) {
            self.follow(terminal, now);
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        earliest([self.look.map(|(due, _)| due), self.questions.deadline()])
    }

    /// The dialog as the screen has it at this moment.
    pub fn showing(&self, terminal: &mut Terminal) -> Option<Dialog> {
        self.prompt.clone().or_else(|| self.profile()?.dialog(&screen(terminal)))
    }

    /// It is known by its process, or on another machine by its reports.
    fn profile(&self) -> Option<&'static Profile> {
        self.resumable.profile().or_else(|| Profile::named(&self.agent.as_ref()?.name))
    }

    fn title_state(&self, terminal: &Terminal) -> Option<TitleState> {
        self.resumable.profile()?.state_in_title(terminal.title()?)
    }

    /// What the best signal says, and that signal's name.
    fn signal(&self, terminal: &mut Terminal) -> Option<(ProgramStatus, &'static str)> {
        use AgentState::{Blocked, Done, Idle, Silent, Working};
        let plain = |state| ProgramStatus { state, ..ProgramStatus::default() };
        let blocked = |kind: &str| ProgramStatus { kind: Some(kind.to_owned()), ..plain(Blocked) };
        if let Some(prompt) = &self.prompt {
            return Some((blocked(&prompt.kind), "prompt"));
        }
        let before = self.agent.as_ref().map(|agent| agent.state);
        if let Some(status) = terminal.status().summary() {
            let is_starting = status.state == Idle
                && matches!(before, None | Some(Silent))
                && self.profile().is_some_and(Profile::reports_early)
                && !(self.title.is_some() && self.has_listened);
            let state = if is_starting { Silent } else { status.state };
            return Some((
                ProgramStatus { state, ..status },
                if self.is_told { "report" } else { "osc7501" },
            ));
        }
        self.resumable.profile()?;
        Some(match self.title {
            Some(TitleState::Working) => (plain(Working), "title"),
            Some(TitleState::Permission) => (blocked(Agent::PERMISSION), "title"),
            _ if self.dialog.is_some() && self.look.is_none() => (blocked(Agent::PERMISSION), "screen"),
            // Until the next look, the screen is taken to be as it was.
            _ if self.dialog.is_some()
                && self.agent.as_ref().is_some_and(|agent| agent.source == "screen") =>
            {
                (blocked(Agent::PERMISSION), "screen")
            }
            Some(TitleState::Resting) if matches!(before, Some(Working | Done)) => (plain(Done), "title"),
            Some(TitleState::Resting) if self.has_listened => (plain(Idle), "title"),
            _ => (plain(Silent), "process"),
        })
    }

    fn follow(&mut self, terminal: &mut Terminal, now: Now) {
        let serial = terminal.status().serial();
        let is_reported = self.serial.replace(serial).is_some_and(|known| known != serial);
        (self.is_told, self.title) = (self.is_told && !is_reported, self.title_state(terminal));
        let agent = self.signal(terminal).map(|(status, source)| self.describe(status, source, now));
        if agent.is_none() {
            self.questions.close();
        }
        let news = |agent: &Option<Agent>| agent.as_ref().map(|agent| (agent.state, agent.question.clone()));
        let is_news = news(&agent) != news(&self.agent);
        // Codex goes from done to idle at the first key, which says nothing of what it will make of the input.
        let states = [&self.agent, &agent].map(|agent| agent.as_ref().map(|agent| agent.state));
        self.is_stale &=
            !(is_reported || is_news) || states == [Some(AgentState::Done), Some(AgentState::Idle)];
        self.is_changed |= agent != self.agent;
        self.agent = agent;
    }

    fn describe(&mut self, status: ProgramStatus, source: &str, now: Now) -> Agent {
        let ProgramStatus { state, app, kind, progress, title, message } = status;
        let (message, before) =
            (message.or(title), self.agent.as_ref().map(|it| (it.state, it.since, it.seen)));
        let same = before.filter(|(before, ..)| *before == state);
        if same.is_none() {
            self.note_transition(before.map(|(state, ..)| state), state, source, now);
        }
        if state == AgentState::Blocked {
            self.questions.follow(&message, self.prompt.as_ref().or(self.dialog.as_ref()), now);
        } else {
            self.questions.close();
        }
        let sighted = self.resumable.profile().map(|profile| profile.name.to_owned());
        // By the time of its outcome, a script may have gone from the foreground.
        let named_before = self.agent.as_ref().filter(|_| state.is_outcome());
        Agent {
            name: app
                .or(sighted)
                .or(named_before.map(|agent| agent.name.clone()))
                .unwrap_or_else(|| self.foreground.clone()),
            state,
            kind,
            message: message.or_else(|| self.questions.dialog().map(Dialog::message)),
            question: self.questions.id().map(str::to_owned),
            answerable: self.questions.is_answerable(),
            progress,
            conversation: self.resumable.conversation().map(|conversation| conversation.id),
            since: same.map_or(now.wall, |(_, since, _)| since),
            source: source.to_owned(),
            seen: same.is_some_and(|(.., seen)| seen),
        }
    }

    fn note_transition(&mut self, from: Option<AgentState>, to: AgentState, source: &str, now: Now) {
        self.resumable.note_state(to);
        self.has_moved_on = true;
        self.flushes = if from.is_some() { 3 } else { 0 };
        if to == AgentState::Working && from != Some(AgentState::Blocked) {
            self.turn = Some((Turn { began: now.wall, screen: String::new() }, now.instant + TURN_START));
        }
        // What the last look found is from before this.
        if source != "screen" {
            self.dialog = None;
            self.look_soon(now.instant);
        }
    }

    /// Whether probes should keep coming for a while, since the agent's files lag behind its screen.
    pub fn wants_probe(&self) -> bool {
        self.flushes > 0 && self.is_sighted()
    }

    /// Whether the state has changed, so that a probe should see who it is and in which conversation.
    pub fn take_transition(&mut self) -> bool {
        std::mem::take(&mut self.has_moved_on)
    }

    pub fn take_errand(&mut self) -> AgentErrand {
        let flush = self.resumable.conversation().filter(|_| self.flushes > 0);
        self.flushes = self.flushes.saturating_sub(1);
        AgentErrand { turn: self.turn.as_ref().map(|(turn, _)| turn.clone()), flush }
    }

    /// Whether the status must be brought up to date.
    pub fn take_changed(&mut self) -> bool {
        std::mem::take(&mut self.is_changed)
    }

    pub fn run(&self) -> Option<&persist_model::AgentRun> {
        self.resumable.run()
    }

    pub fn take_event(&mut self) -> Option<EventKind> {
        let now = self.agent.as_ref().filter(|_| self.is_changed).map(essence);
        (self.is_changed && now != self.announced).then(|| {
            self.announced = now;
            EventKind::Agent { agent: self.agent.as_ref().map(|agent| Box::new(agent.without_text())) }
        })
    }
}

/// What is worth an event when it changes. Having been seen matters only for an outcome.
fn essence(agent: &Agent) -> Agent {
    Agent { progress: None, seen: agent.seen && agent.state.is_outcome(), ..agent.without_text() }
}

fn screen(terminal: &mut Terminal) -> String {
    terminal.read(Select::Screen, Format::PLAIN, MAX_SCREEN).text
}
