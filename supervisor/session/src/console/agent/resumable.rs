//! The agent that the next launch is to bring back, and its conversation.

use persist_agents::{Profile, Sighting};
use persist_model::{AgentRun, AgentState, Conversation, Origin, OsText, Record};
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Resumable {
    run: Option<AgentRun>,
    /// Its process, while that is in the foreground.
    pid: Option<u32>,
    /// The run of an agent that has been suspended, and may come back.
    parked: Option<(u32, AgentRun)>,
    /// The session's own command, unless that is the user's shell.
    declared: Option<Vec<OsText>>,
    /// What came from an agent that no probe had seen yet: a hook's id, and the sign of a turn.
    early: (Option<(String, bool)>, bool),
    /// Something has been typed since the last turn ended, as it must have been if the user quit.
    is_typed_at: bool,
}

impl Resumable {
    pub fn new(record: &Record) -> Self {
        let launch = &record.spec.launch;
        let declared = (!launch.plain_shell).then(|| launch.command.clone());
        Self { run: record.status.agent_run.as_deref().cloned(), declared, ..Self::default() }
    }

    pub fn run(&self) -> Option<&AgentRun> {
        self.run.as_ref()
    }

    fn live(&self) -> Option<&AgentRun> {
        self.pid.and(self.run.as_ref())
    }

    pub fn profile(&self) -> Option<&'static Profile> {
        Profile::named(&self.live()?.agent)
    }

    pub fn conversation(&self) -> Option<Conversation> {
        self.live()?.current()
    }

    /// `typed` is the line of the shell's command, which is empty if it is not known, or `None` if there is no such shell.
    pub fn sighted(&mut self, sighting: Option<Sighting>, typed: Option<&str>) {
        let Some(mut sighting) = sighting else {
            // A declared agent that has gone has ended the run, which decides what becomes of it.
            if self.pid.is_some() && (typed.is_some() || self.declared.is_none()) {
                self.end_command();
            }
            self.pid = None;
            return;
        };
        let (found, now_in) = (sighting.conversation.take(), sighting.directories.1.clone());
        if self.pid.replace(sighting.pid) != Some(sighting.pid) {
            let parked = self.parked.take().filter(|(pid, _)| *pid == sighting.pid);
            self.run = parked.map(|(_, run)| run).or_else(|| self.begin(sighting, typed));
            let (told, has_worked) = std::mem::take(&mut self.early);
            told.into_iter().for_each(|(id, is_new)| self.told(id, is_new));
            has_worked.then(|| self.note_state(AgentState::Working));
        }
        let has_transcripts = self.profile().is_some_and(|profile| profile.transcript.is_some());
        let Some(run) = &mut self.run else { return };
        run.worktree = run.worktree.take().map(|_| now_in);
        if found.is_some() && found != run.conversation {
            // Whether this one has had a turn shows in its having a transcript.
            run.prompted &= !has_transcripts || run.conversation.is_none();
            run.conversation = found;
        }
    }

    fn begin(&self, sighting: Sighting, typed: Option<&str>) -> Option<AgentRun> {
        let origin = match (typed, &self.declared) {
            (Some(line), _) => Origin::Typed { start: line.to_owned() },
            (None, Some(command)) => Origin::Declared { command: command.clone() },
            (None, None) => Origin::Unknown,
        };
        let mut run = sighting.into_run(origin)?;
        if let Some(earlier) = self.run.as_ref().filter(|earlier| earlier.origin == run.origin) {
            run.used |= earlier.used;
            run.worktree = run.worktree.or(earlier.worktree.clone());
        }
        Some(run)
    }

    /// What a hook says.
    pub fn told(&mut self, id: String, is_new: bool) {
        match self.run.as_mut().filter(|_| self.pid.is_some()) {
            Some(run) if run.conversation.as_ref() == Some(&id) => {}
            Some(run) => {
                run.prompted = !is_new || (run.prompted && run.conversation.is_none());
                run.conversation = Some(id);
            }
            None => self.early.0 = Some((id, is_new)),
        }
    }

    pub fn note_state(&mut self, state: AgentState) {
        self.is_typed_at &= state != AgentState::Done;
        // An agent that never gives its state may have had a turn at any time.
        let is_mute =
            state == AgentState::Silent && self.profile().is_some_and(|it| !it.has_state_in_title());
        if state == AgentState::Working || is_mute {
            match self.run.as_mut().filter(|_| self.pid.is_some()) {
                Some(run) => (run.prompted, run.used) = (true, true),
                None => self.early.1 = true,
            }
        }
    }

    pub fn note_input(&mut self) {
        self.is_typed_at = true;
    }

    /// The shell is back at its prompt.
    pub fn end_command(&mut self) {
        self.parked = self.pid.take().zip(self.run.take()).or(self.parked.take());
        self.early = Default::default();
    }

    pub fn end_run(&mut self) {
        (self.pid, self.parked, self.early) = Default::default();
    }

    /// The program has ended by itself, with this status. One that the user quit starts afresh.
    pub fn note_exit(&mut self, status: Option<i32>) {
        const INTERRUPTED: i32 = 130;
        if std::mem::take(&mut self.is_typed_at) && matches!(status, Some(0 | INTERRUPTED)) {
            self.run = None;
        }
    }
}
