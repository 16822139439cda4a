//! `send` and `keys`.

use std::collections::VecDeque;
use std::time::Duration;

use persist_model::holder::{Input, Reply};
use persist_model::{Agent, AgentState, EventKind, FaultKind, Key, KeyCode, Result};
use serde::{Deserialize, Serialize};

use super::context::Context;
use super::echo::Echo;
use crate::console::ProbeNumber;
use crate::shell::{Phase, quoting};
use crate::time::Instant;

/// How long text waits for a shell's first prompt before it is typed anyway.
const START_UP: Duration = Duration::from_secs(30);
/// How long input waits for a program that is not reading.
const UNREAD: Duration = Duration::from_secs(30);
/// How long Enter waits for an agent that is never at rest to have taken the text in.
const DIGESTION: Duration = Duration::from_secs(2);
/// The pause after a key that would otherwise take the next one with it.
const BREAK: Duration = Duration::from_millis(100);
/// How much longer an interrupted shell may take to listen again.
const RECOVERY: Duration = Duration::from_secs(3);
/// How long a program gets to show what it makes of a reply's first key.
const REACTION: Duration = Duration::from_secs(3);
/// The kernel drops the rest of a longer line, unless the program reads key by key.
const MAX_BUFFERED_LINE: usize = 4095;
const KEPT_IDS: usize = 1000;

/// The ids of the latest input that had one, each with the cursor from before it.
#[derive(Default, Serialize, Deserialize)]
pub struct SentIds(VecDeque<(String, String)>);

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
enum Step {
    Queued,
    AwaitingPrompt {
        until: Instant,
    },
    AwaitingRoom {
        until: Instant,
    },
    Typing,
    /// Before an Enter that must not arrive in the same read as its text.
    Draining {
        until: Instant,
    },
    /// An agent goes by when it gets round to the text, which on a busy machine is long after it was written.
    Digesting {
        until: Instant,
    },
    Pausing {
        until: Instant,
        after_break: bool,
    },
    Recovering {
        until: Instant,
    },
    /// After a reply's first key, which may be all that the program wanted.
    AwaitingEcho {
        until: Instant,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Send {
    inputs: VecDeque<Input>,
    has_text: bool,
    enter_delay: Duration,
    id: Option<String>,
    event: EventKind,
    step: Step,
    since: ProbeNumber,
    /// The end of the text before the input, once typing has begun.
    cursor: Option<String>,
    /// It is a message: text, and then Enter.
    #[serde(default)]
    submits: bool,
    #[serde(default)]
    reply: Option<Reply>,
    /// The rest of a reply, to be typed if the program only echoes its first key.
    #[serde(default)]
    rest: Option<(Echo, Vec<Input>)>,
}

impl Send {
    pub fn new(
        inputs: Vec<Input>,
        enter_delay: Duration,
        id: Option<String>,
        reply: Option<Reply>,
        event: EventKind,
        since: ProbeNumber,
    ) -> Self {
        let has_text = inputs.iter().any(|input| !matches!(input, Input::Key { .. }));
        Self {
            submits: matches!(&inputs[..], [Input::Text { .. }, Input::Key { key: Key::ENTER }]),
            inputs: inputs.into(),
            has_text,
            enter_delay,
            id,
            event,
            step: Step::Queued,
            since,
            cursor: None,
            reply,
            rest: None,
        }
    }

    /// Keys need no turn, so that Ctrl-C can break a start-up that hangs or a program that does not read.
    pub fn has_turn(&self) -> bool {
        self.has_text && !matches!(self.step, Step::Queued)
    }

    /// A repeat of input that has begun will be told that all of it was typed, so it must be.
    pub fn must_finish(&self) -> bool {
        self.id.is_some() && self.cursor.is_some()
    }

    /// Returns the end of the text before the input, once all is typed.
    pub fn poll(
        &mut self,
        cx: &mut Context,
        turn_is_free: bool,
        sent: &mut SentIds,
    ) -> Result<Option<String>> {
        let now = cx.now.instant;
        loop {
            self.step = match self.step {
                Step::Queued if !self.has_text => Step::AwaitingRoom { until: now + UNREAD },
                Step::Queued if turn_is_free => Step::AwaitingPrompt { until: now + START_UP },
                Step::AwaitingPrompt { until } if self.is_ready_for_text(cx) || cx.has_reached(until) => {
                    Step::AwaitingRoom { until: now + UNREAD }
                }
                Step::AwaitingRoom { .. } if cx.console.input().has_room() => match self.begin(cx, sent)? {
                    Some(cursor) => return Ok(Some(cursor)),
                    None => Step::Typing,
                },
                Step::AwaitingRoom { until } if cx.has_reached(until) => {
                    return Err(FaultKind::Busy.because("the program is not reading; nothing was sent"));
                }
                Step::Typing => match self.inputs.pop_front() {
                    Some(input) => self.type_one(&input, cx)?,
                    None if self.rest.is_some() => Step::AwaitingEcho { until: now + REACTION },
                    None => {
                        cx.console.raise(self.event.clone());
                        return Ok(self.cursor.take());
                    }
                },
                Step::Draining { until } if cx.console.input().is_empty() || cx.has_reached(until) => {
                    Step::Digesting { until: now + DIGESTION }
                }
                Step::Digesting { until }
                    if !cx.console.agent().is_sighted()
                        || cx.console.poll_listening(self.since, now)
                        || cx.has_reached(until) =>
                {
                    Step::Pausing { until: now + self.enter_delay, after_break: false }
                }
                Step::Pausing { until, after_break } if cx.has_reached(until) => {
                    if after_break {
                        Step::Recovering { until: now + RECOVERY }
                    } else {
                        Step::Typing
                    }
                }
                Step::Recovering { until }
                    if cx.console.shell().phase() != Phase::Prompt
                        || cx.console.poll_listening(self.since, now)
                        || cx.has_reached(until) =>
                {
                    Step::Typing
                }
                Step::AwaitingEcho { until } => {
                    let is_echoed = self.rest.as_ref().and_then(|(echo, _)| echo.poll(self.since, cx));
                    if is_echoed.is_none() && !cx.has_reached(until) {
                        return Ok(None);
                    }
                    let rest = self.rest.take().filter(|_| is_echoed == Some(true));
                    self.inputs.extend(rest.into_iter().flat_map(|(_, inputs)| inputs));
                    Step::Typing
                }
                _ => return Ok(None),
            };
        }
    }

    /// A start-up file may throw input away, and only the prompt turns bracketed paste on.
    fn is_ready_for_text(&self, cx: &mut Context) -> bool {
        let phase = cx.console.shell().phase();
        let is_early =
            phase == Phase::Starting || (phase == Phase::Prompt && !cx.terminal.modes().bracketed_paste);
        !is_early || cx.console.poll_listening(self.since, cx.now.instant)
    }

    /// Returns the cursor of an earlier request with the same id, if there was one.
    fn begin(&mut self, cx: &mut Context, SentIds(sent): &mut SentIds) -> Result<Option<String>> {
        if let Some((_, cursor)) = sent.iter().find(|(known, _)| Some(known) == self.id.as_ref()) {
            return Ok(Some(cursor.clone()));
        }
        if let Some(Reply { question }) = &self.reply {
            if question.as_deref().is_some_and(|id| cx.console.agent().questions().id() != Some(id)) {
                return Err(FaultKind::Busy.because("that question is no longer being asked"));
            }
            self.type_as_a_person(cx);
        }
        self.refuse_at_dialog(cx, false)?;
        let cursor = self.cursor.insert(cx.terminal.end().to_string());
        if let Some(id) = &self.id {
            self.inputs.iter().try_for_each(|input| encode(input, cx).map(drop))?;
            sent.drain(..sent.len().saturating_sub(KEPT_IDS - 1));
            sent.push_back((id.clone(), cursor.clone()));
        }
        Ok(None)
    }

    /// Turns a line of text into keys, for a program that takes keys for commands.
    fn type_as_a_person(&mut self, cx: &mut Context) {
        let (true, Some(Input::Text { text })) = (self.submits, self.inputs.front().cloned()) else { return };
        let watch = cx.console.agent();
        let is_blocked = watch.agent().is_some_and(|agent| agent.state == AgentState::Blocked);
        let takes_lines = cx.console.is_line_buffered()
            || matches!(cx.console.shell().phase(), Phase::Prompt | Phase::Continuation)
            || (watch.is_sighted() || watch.is_vocal()) && !is_blocked;
        if takes_lines || text.contains('\n') {
            return;
        }
        let keys = |text: &str| Input::Raw { bytes: text.into() };
        let (first, rest) = text.split_at(text.ceil_char_boundary(1));
        let is_full_screen = cx.terminal.modes().alternate_screen;
        if rest.is_empty() || watch.prompt().is_some() {
            let rest = vec![keys(rest), Input::Key { key: Key::ENTER }];
            self.rest = (!is_full_screen).then(|| (Echo::of(first, cx), rest));
            (self.inputs, self.submits) = ([keys(first)].into(), false);
        } else if is_full_screen && !is_blocked {
            self.inputs[0] = keys(&text);
        }
    }

    /// An agent's permission dialog drops the text, and takes the Enter for a yes.
    fn refuse_at_dialog(&self, cx: &Context, is_typed: bool) -> Result<()> {
        if !self.submits || !cx.console.agent().agent().is_some_and(Agent::asks_permission) {
            return Ok(());
        }
        let (name, outcome) =
            (&cx.record.name, if is_typed { "Enter was not pressed" } else { "nothing was sent" });
        let advice = match self.reply {
            Some(_) => "answer it first, with the buttons or the keys".to_owned(),
            None => format!("use `persist answer {name} yes|no`, or `persist keys`"),
        };
        Err(FaultKind::Busy.because(format!(
            "'{name}' is asking for permission, and Enter would give it, so {outcome}; {advice}"
        )))
    }

    fn type_one(&self, input: &Input, cx: &mut Context) -> Result<Step> {
        self.refuse_at_dialog(cx, self.inputs.is_empty())?;
        let (bytes, now) = (encode(input, cx)?, cx.now.instant);
        // A key that only moves about leaves the state as it is, unless it is at a question.
        if self.has_text || bytes == b"\r" || cx.console.agent().questions().asked().is_some() {
            cx.console.agent_mut().note_sent();
        }
        cx.console.type_in(&bytes, &bytes, now);
        // Shells and programs that read lines cannot mistake Enter for part of a paste.
        let may_mistake_enter = cx.console.shell().phase() != Phase::Prompt && !cx.console.is_line_buffered();
        Ok(match (input, self.inputs.front()) {
            (Input::Key { key }, Some(_)) if is_break(*key) => {
                Step::Pausing { until: now + BREAK, after_break: true }
            }
            (Input::Key { .. }, _) => Step::Typing,
            (_, Some(Input::Key { key: Key::ENTER })) if may_mistake_enter => {
                Step::Draining { until: now + UNREAD }
            }
            _ => Step::Typing,
        })
    }
}

pub fn encode(input: &Input, cx: &Context) -> Result<Vec<u8>> {
    if !cx.console.has_program() {
        return Err(cx.not_running(if cx.is_over { FaultKind::Ended } else { FaultKind::Busy }));
    }
    let modes = cx.terminal.modes();
    let bytes = match input {
        Input::Text { text } if modes.bracketed_paste && !text.is_empty() => quoting::paste(text),
        Input::Text { text } => text.clone().into_bytes(),
        Input::Raw { bytes } => bytes.clone(),
        Input::Key { key } => key.encode(modes.keys()).into(),
    };
    let mut lines = bytes.split(|byte| b"\r\n".contains(byte));
    if cx.console.is_line_buffered() && lines.any(|line| line.len() > MAX_BUFFERED_LINE) {
        return Err(FaultKind::Invalid.because(
            "the program reads whole lines, and the kernel would cut one longer than 4095 bytes; send shorter lines",
        ));
    }
    Ok(bytes)
}

/// A program that is handling a signal drops what it has half read, and Escape with a key is Alt with that key.
fn is_break(key: Key) -> bool {
    key == Key::plain(KeyCode::Char('\x1b'))
        || key.control_byte().is_some_and(|byte| b"\x03\x1a\x1c".contains(&byte))
}
