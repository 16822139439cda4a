//! What the session's shell is doing, told from its marks.

pub mod exports;
pub mod line_editor;
mod mark;
pub mod quoting;

use std::collections::VecDeque;

pub use mark::Mark;
use persist_model::{CUT_SHORT, CommandRecord, EventKind, OsText, Timestamp};
use serde::{Deserialize, Serialize};

/// How many commands are remembered, and so how long a repeated id is recognised.
const KEPT: usize = 1000;
const MAX_LINE: usize = 1500;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    /// The program is not a shell with our hooks.
    #[default]
    Unhooked,
    /// A prompt is coming.
    Starting,
    Prompt,
    /// bash is reading the rest of a command that somebody has begun.
    Continuation,
    /// `run` has pressed Enter, and the shell has not said what came of it.
    Submitted,
    Running,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Shell {
    phase: Phase,
    /// What this run's hooks sign their marks with.
    token: Option<String>,
    /// What the latest mark gave as the directory, if it was that kind of mark.
    #[serde(default)]
    directory: Option<OsText>,
    /// The shell that the hooks are in, which `exec` can change.
    #[serde(default)]
    program: Option<String>,
    records: VecDeque<CommandRecord>,
    /// Records from this number on have changed since the last checkpoint.
    changed_from: Option<u64>,
    events: Vec<EventKind>,
}

impl Shell {
    pub fn restore(records: Vec<CommandRecord>) -> Self {
        Self { records: records.into(), ..Self::default() }
    }

    pub fn phase(&self) -> Phase {
        self.phase
    }

    pub fn program(&self) -> Option<&str> {
        self.program.as_deref()
    }

    /// The lines that a later run offers on Up. One that may have been cut is left out, since it is another command.
    pub fn history(&self) -> Vec<String> {
        let lines = self.records.iter().filter_map(|record| record.line.clone());
        lines.filter(|line| line.len() < MAX_LINE).collect()
    }

    pub fn parse_mark(&self, payload: &str) -> Option<Mark> {
        Mark::parse(payload, self.token.as_deref()?)
    }

    pub fn take_events(&mut self) -> Vec<EventKind> {
        std::mem::take(&mut self.events)
    }

    /// The line of the command that was cut short by the end of the run that `started` then.
    pub fn interrupted_line(&self, started: Option<Timestamp>) -> Option<&str> {
        let last = self.records.back().filter(|last| Some(last.started) >= started)?;
        last.line.as_deref().filter(|_| last.finished.is_none() || last.cut_short)
    }

    pub fn find(&self, id: &str) -> Option<&CommandRecord> {
        self.records.iter().rfind(|record| record.id == id)
    }

    pub fn commands(&self) -> Vec<CommandRecord> {
        self.records.iter().cloned().collect()
    }

    pub fn active(&self) -> Option<&CommandRecord> {
        self.records.back().filter(|record| record.finished.is_none())
    }

    pub fn last_finished(&self) -> Option<&CommandRecord> {
        self.records.iter().rfind(|record| record.finished.is_some())
    }

    /// Records a line that `run` is about to type, and returns its id.
    pub fn submit(&mut self, id: Option<String>, line: &str, at: String, now: Timestamp) -> String {
        self.phase = Phase::Submitted;
        self.open(id, may_record(line).then(|| line.chars().take(MAX_LINE).collect()), at, now)
    }

    /// Follows a mark that was printed at cursor `at`. `echoed` says whether a line is the one on the screen.
    pub fn mark(&mut self, mark: Mark, at: String, now: Timestamp, echoed: impl FnOnce(&str) -> bool) {
        let directory = self.directory.take();
        match (mark, self.phase) {
            (Mark::Continuation, Phase::Prompt) => self.phase = Phase::Continuation,
            (_, Phase::Unhooked) | (Mark::Continuation | Mark::Editor { .. }, _) => {}
            (Mark::Shell(program), _) => self.program = Some(program),
            (Mark::Directory(directory), _) => self.directory = Some(directory),
            // bash marks each command of a pasted block, and zsh marks an end before every prompt.
            (Mark::Start { .. }, Phase::Running) | (Mark::End { .. }, Phase::Starting | Phase::Prompt) => {}
            (Mark::Start { line, certain }, _) => {
                self.phase = Phase::Running;
                if let Some(submitted) = self.active_mut() {
                    submitted.from = at;
                } else {
                    let keep = may_record(&line) && (certain || echoed(&line));
                    self.open(None, keep.then_some(line), at, now);
                }
                self.active_mut().into_iter().for_each(|record| record.cwd.clone_from(&directory));
            }
            (Mark::Printed, _) => {
                if let Some(record) = self.active_mut() {
                    record.to.get_or_insert(at);
                }
            }
            (Mark::End { status }, _) => self.end(status, at, now, Phase::Starting),
            (Mark::Prompt { status }, _) => self.end(status, at, now, Phase::Prompt),
        }
    }

    fn end(&mut self, status: Option<i32>, at: String, now: Timestamp, next: Phase) {
        // With no start mark, the status is that of some earlier command.
        let status = status.filter(|_| self.phase == Phase::Running);
        self.finish(status.ok_or("the shell did not run the line; check its syntax"), at, now);
        self.phase = next;
    }

    /// Closes the active command, with its exit code or with the reason that it has none.
    pub fn finish(&mut self, outcome: Result<i32, &str>, at: String, now: Timestamp) {
        let Some(record) = self.active_mut() else { return };
        record.finished = Some(now);
        record.to.get_or_insert(at);
        (record.exit_code, record.failure) = (outcome.ok(), outcome.err().map(str::to_owned));
        let event = EventKind::CommandFinished { id: record.id.clone(), exit_code: record.exit_code };
        self.events.push(event);
    }

    /// Closes the active command because the run has ended, with the program's status if it has one.
    pub fn end_run(&mut self, status: Option<i32>, at: String, now: Timestamp) {
        self.active_mut().into_iter().for_each(|record| record.cut_short = status.is_none());
        self.finish(status.ok_or(CUT_SHORT), at, now);
        self.follow(None, Phase::Unhooked);
    }

    /// Follows a shell whose hooks sign with `token`, from `phase` on. With no token there are no hooks.
    pub fn follow(&mut self, token: Option<String>, phase: Phase) {
        self.phase = if token.is_some() { phase } else { Phase::Unhooked };
        (self.token, self.program) = (token, None);
    }

    /// The shell is waiting for the rest of a submitted line, which the caller is about to interrupt.
    pub fn cancel_incomplete(&mut self, at: String, now: Timestamp) {
        self.finish(Err("the line is incomplete or not valid for this shell, so it was cancelled"), at, now);
        self.phase = Phase::Prompt;
    }

    /// The ids are kept, so that no command runs twice.
    pub fn forget_lines(&mut self) {
        self.records.iter_mut().for_each(|record| (record.line, record.cwd) = (None, None));
        self.changed_from = Some(0);
    }

    /// The oldest number kept, and the records that have changed, or all of them.
    pub fn checkpoint(&mut self, full: bool) -> (u64, Vec<CommandRecord>) {
        let from = self.changed_from.take().unwrap_or(u64::MAX);
        let changed = self.records.iter().filter(|record| full || record.number >= from).cloned().collect();
        (self.records.front().map_or(0, |record| record.number), changed)
    }

    fn open(&mut self, id: Option<String>, line: Option<String>, from: String, started: Timestamp) -> String {
        let number = self.records.back().map_or(1, |record| record.number + 1);
        let id = id.unwrap_or_else(|| CommandRecord::default_id(number));
        if self.records.len() >= KEPT {
            self.records.pop_front();
        }
        let (finished, exit_code, to, failure) = (None, None, None, None);
        self.records.push_back(CommandRecord {
            number,
            id: id.clone(),
            line,
            cwd: None,
            started,
            finished,
            exit_code,
            from,
            to,
            failure,
            cut_short: false,
        });
        self.changed_from.get_or_insert(number);
        self.events.push(EventKind::CommandStarted { id: id.clone() });
        id
    }

    fn active_mut(&mut self) -> Option<&mut CommandRecord> {
        let record = self.records.back_mut().filter(|record| record.finished.is_none())?;
        self.changed_from.get_or_insert(record.number);
        Some(record)
    }
}

/// A leading space is how shell users keep a line out of the record.
fn may_record(line: &str) -> bool {
    !line.is_empty() && !line.starts_with(' ')
}

pub const CTRL_C: u8 = 0x03;

#[cfg(test)]
mod tests {
    use super::*;

    fn marks(shell: &mut Shell, payloads: &[&str]) {
        for payload in payloads {
            let mark = Mark::parse(&format!("t;{payload}"), "t").unwrap();
            shell.mark(mark, payload.to_string(), Timestamp(0), |line| line == "on screen");
        }
    }

    fn at_prompt() -> Shell {
        let mut shell = Shell::default();
        shell.follow(Some("t".into()), Phase::Starting);
        marks(&mut shell, &["prompt;0"]);
        shell
    }

    #[test]
    fn a_submitted_line_lasts_from_its_first_start_to_its_first_end() {
        let mut shell = at_prompt();
        let id = shell.submit(None, "a\nb", String::new(), Timestamp(0));
        marks(&mut shell, &["guess;a", "guess;b", "end;3", "prompt;0"]);
        let record = shell.find(&id).unwrap();
        assert_eq!(
            (record.from.as_str(), record.to.as_deref(), record.exit_code),
            ("guess;a", Some("end;3"), Some(3))
        );
    }

    #[test]
    fn a_line_that_never_started_gets_no_exit_code() {
        let mut shell = at_prompt();
        let id = shell.submit(None, "# comment", String::new(), Timestamp(0));
        marks(&mut shell, &["prompt;0"]);
        assert_eq!(
            shell.find(&id).map(|record| (record.exit_code, record.finished.is_some())),
            Some((None, true))
        );
    }

    #[test]
    fn a_line_is_recorded_only_if_it_is_the_one_that_was_typed_openly() {
        let line = |mark| {
            let mut shell = at_prompt();
            marks(&mut shell, &[mark]);
            shell.active().unwrap().line.clone()
        };
        assert_eq!(line("guess;on screen").as_deref(), Some("on screen"));
        assert_eq!(line(r"start;a\nb\\n").as_deref(), Some("a\nb\\n"));
        assert_eq!((line("guess;older"), line("start; secret")), (None, None));
    }

    #[test]
    fn a_command_has_only_the_directory_that_came_just_before_its_first_start() {
        let mut shell = at_prompt();
        marks(&mut shell, &["directory;/a%25%0A", "start;a", "directory;/b", "start;b", "prompt;0"]);
        marks(&mut shell, &["start;c", "prompt;0", "directory;/d", "prompt;0", "start;e"]);
        let directories: Vec<_> = shell.commands().into_iter().map(|command| command.cwd).collect();
        assert_eq!(directories, [Some("/a%\n".into()), None, None]);
        assert_eq!(Mark::parse("t;directory;", "t"), None);
    }

    #[test]
    fn another_sessions_marks_are_ignored() {
        assert_eq!(Mark::parse("other;prompt;0", "t"), None);
    }
}
