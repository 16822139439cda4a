//! `run`.

use std::time::Duration;

use persist_model::holder::{IfBusy, Input};
use persist_model::{CommandRecord, EventKind, Fault, FaultKind, Result, State};
use serde::{Deserialize, Serialize};

use super::context::Context;
use super::send::encode;
use super::wait::poll_prompt;
use crate::console::{Console, ProbeNumber};
use crate::shell::line_editor::{self, Outcome, Typist};
use crate::shell::{Phase, quoting};
use crate::time::Instant;

/// How long `run --no-wait` waits for a shell's first prompt.
const NO_WAIT_PROMPT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a line editor that has gone back to reading may still take to answer.
const ANSWER: Duration = Duration::from_millis(100);
/// How long a line editor may take over one step, while other input waits.
const LONGEST_STEP: Duration = Duration::from_secs(20);
/// A person who typed more recently than this may be in the middle of a key sequence, which a question would break.
const PAUSE: Duration = Duration::from_secs(1);
/// How long the result waits for a probe, so that `list` already has the directory that the command changed to.
const LAST_PROBE: Duration = Duration::from_millis(200);

#[derive(Serialize, Deserialize)]
enum Step {
    /// `occupied` is the count of edits at which the line editor was found to hold somebody's text.
    AwaitingShell {
        occupied: Option<u64>,
    },
    Typing {
        typist: Typist,
        edits: u64,
        last_step: Instant,
    },
    Running,
    Finished {
        probe: ProbeNumber,
        until: Instant,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Run {
    id: Option<String>,
    line: String,
    if_busy: IfBusy,
    event: EventKind,
    began: Instant,
    since: ProbeNumber,
    step: Step,
}

impl Run {
    pub fn new(
        id: Option<String>,
        line: String,
        if_busy: IfBusy,
        event: EventKind,
        since: ProbeNumber,
        began: Instant,
    ) -> Self {
        Self { id, line, if_busy, event, began, since, step: Step::AwaitingShell { occupied: None } }
    }

    pub fn has_turn(&self) -> bool {
        matches!(self.step, Step::Typing { .. })
    }

    /// Leaves nothing of the line in the editor. A command that has started goes on.
    pub fn cancel(&self, console: &mut Console, now: Instant) {
        if let Step::Typing { typist, .. } = &self.step {
            console.type_for_line(&typist.give_up().0, now);
            console.end_line();
        }
    }

    pub fn poll(&mut self, cx: &mut Context, turn_is_free: bool) -> Result<Option<CommandRecord>> {
        let now = cx.now.instant;
        loop {
            let known = self.id.as_ref().and_then(|id| cx.console.shell().find(id));
            match &mut self.step {
                Step::AwaitingShell { .. } if known.is_some() => self.step = Step::Running,
                Step::AwaitingShell { .. } if self.id.as_ref().is_some_and(|id| id.starts_with('@')) => {
                    return Err(
                        FaultKind::Invalid.because("ids that start with @ are persist's own; choose another")
                    );
                }
                &mut Step::AwaitingShell { occupied } => {
                    if !(self.is_shell_free(occupied, cx)? && turn_is_free) {
                        return Ok(None);
                    }
                    self.begin_typing(cx)?;
                }
                Step::Typing { typist, last_step, .. } => {
                    let step = if cx.console.shell().phase() != Phase::Prompt
                        || cx.has_reached(*last_step + LONGEST_STEP)
                    {
                        typist.give_up()
                    } else if let Some((state, held)) = cx.console.take_editor_answer() {
                        typist.answered(state, &held)
                    } else if cx.has_reached(*last_step + ANSWER)
                        && cx.console.poll_listening(self.since, now)
                    {
                        typist.unanswered()
                    } else {
                        return Ok(None);
                    };
                    self.take_step(step, cx)?;
                }
                Step::Running => {
                    // Of a command that ended the session, the caller hears only after the supervisor has.
                    let is_settled =
                        cx.console.has_program() || cx.record.status.state == State::Restarting || cx.is_over;
                    if !(is_settled && known.is_some_and(|command| command.finished.is_some())) {
                        return Ok(None);
                    }
                    self.step =
                        Step::Finished { probe: cx.console.probes().request(now), until: now + LAST_PROBE };
                }
                &mut Step::Finished { probe, until } => {
                    let command = known.cloned();
                    let is_due = !cx.console.has_program()
                        || cx.console.probes().has_finished(probe)
                        || cx.has_reached(until);
                    return Ok(command.filter(|_| is_due));
                }
            }
        }
    }

    fn is_shell_free(&self, occupied: Option<u64>, cx: &mut Context) -> Result<bool> {
        let (is_listening, no_wait) = (poll_prompt(cx, self.since)?, self.if_busy == IfBusy::Refuse);
        let (is_waiting, keystroke) =
            (cx.console.activity().waiting().is_some(), cx.console.activity().last_keystroke());
        let why = match cx.console.shell().phase() {
            Phase::Starting
                if is_waiting || (no_wait && cx.has_reached(self.began + NO_WAIT_PROMPT_TIMEOUT)) =>
            {
                "has shown no prompt yet"
            }
            Phase::Starting => return Ok(false),
            Phase::Prompt if occupied == Some(cx.console.edits()) => "has a half-typed line",
            Phase::Prompt if !is_listening => return Ok(false),
            Phase::Prompt if !cx.console.probes().latest().is_some_and(|probe| probe.shell_reads) => {
                cx.console.probes().poll_again(self.since, cx.now.instant);
                "is running a key binding"
            }
            Phase::Prompt => {
                let in_use = keystroke.filter(|_| !no_wait && occupied.is_some());
                return Ok(in_use.is_none_or(|keystroke| cx.has_reached(keystroke + PAUSE)));
            }
            Phase::Continuation => "has a half-typed line",
            Phase::Unhooked if no_wait => return Err(cx.not_running(FaultKind::Busy)),
            _ => "is running a command",
        };
        if no_wait { Err(refusal(cx, why)) } else { Ok(false) }
    }

    fn begin_typing(&mut self, cx: &mut Context) -> Result<()> {
        let program =
            cx.console.shell().program().map_or_else(|| cx.record.spec.launch.program(), str::to_owned);
        let has_editor = !cx.console.is_line_buffered();
        let pastes = has_editor && (program == "zsh" || cx.terminal.modes().bracketed_paste);
        // fish drops a pasted tab, and would run another line than the one that was given.
        let pastable = if program == "fish" { "\n" } else { "\n\t" };
        if self.line.contains(|c: char| c.is_control() && !(pastes && pastable.contains(c))) {
            return Err(FaultKind::Invalid
                .because("this shell would take the line's control characters for keys; remove them"));
        }
        let text = quoting::verbatim(&program, &self.line);
        let keys = match program.as_str() {
            "zsh" if pastes => quoting::paste_for_zsh(&text),
            _ => encode(&Input::Text { text: text.clone() }, cx)?,
        };
        let (typist, question) = Typist::begin(text, keys.clone());
        // With line editing off there is nobody to ask, and the kernel holds just what was typed since Enter.
        let step = match has_editor {
            true => question,
            false if cx.console.is_mid_line() => typist.give_up(),
            false => ([&keys[..], b"\r"].concat(), Some(Outcome::Entered)),
        };
        cx.console.begin_line();
        self.step = Step::Typing { typist, edits: cx.console.edits(), last_step: cx.now.instant };
        self.take_step(step, cx)
    }

    fn take_step(&mut self, (keys, outcome): line_editor::Step, cx: &mut Context) -> Result<()> {
        let Step::Typing { edits, last_step, .. } = &mut self.step else { return Ok(()) };
        *last_step = cx.now.instant;
        cx.console.type_for_line(&keys, cx.now.instant);
        let Some(outcome) = outcome else { return Ok(()) };
        tracing::debug!("the line of a run: {outcome:?}");
        self.step = Step::AwaitingShell { occupied: Some(*edits) };
        if outcome == Outcome::Entered {
            cx.console.raise(self.event.clone());
            self.id = Some(cx.console.submit(self.id.take(), &self.line, cx.terminal, cx.now));
            self.step = Step::Running;
        }
        cx.console.end_line();
        if outcome == Outcome::Altered {
            return Err(refusal(cx, "changed the line as it was typed, so it was not run"));
        }
        Ok(())
    }
}

fn refusal(cx: &Context, why: &str) -> Fault {
    let name = &cx.record.name;
    FaultKind::Busy.because(format!("the shell of '{name}' {why}; see `persist read {name}`"))
}
