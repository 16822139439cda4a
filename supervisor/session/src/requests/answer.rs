//! `answer`. The question is checked and its keys are typed in one step of the session, so nothing comes between.

use std::time::Duration;

use persist_agents::Reply;
use persist_model::holder::Input;
use persist_model::{AgentState, EventKind, Fault, FaultKind, Key, KeyCode, Result};
use serde::{Deserialize, Serialize};

use super::context::Context;
use super::echo::Echo;
use super::send::encode;
use crate::console::ProbeNumber;
use crate::time::Instant;

/// How long a question that has only just been asked gets to show on the screen.
const PATIENCE: Duration = Duration::from_secs(1);
/// Claude Code drops the keys of a dialog's first 150 ms, since they may have been meant for something else.
const GUARD: Duration = Duration::from_millis(400);
/// How long a dialog gets to go once it has its key.
const REACTION: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
pub struct YesOrNo {
    yes: bool,
    question: Option<String>,
    event: EventKind,
    since: ProbeNumber,
    until: Instant,
    /// The cursor from before the answer, and what is left to do.
    typed: Option<(String, Sequel)>,
}

#[derive(Serialize, Deserialize)]
enum Sequel {
    None,
    /// See that the dialog goes which came up at this time.
    Dialog(Option<Instant>),
    /// Press Enter if the program only echoes the answer.
    Enter(Echo),
}

impl YesOrNo {
    pub fn new(
        yes: bool,
        question: Option<String>,
        event: EventKind,
        since: ProbeNumber,
        now: Instant,
    ) -> Self {
        Self { yes, question, event, since, until: now + PATIENCE, typed: None }
    }

    pub fn has_begun(&self) -> bool {
        self.typed.is_some()
    }

    /// Returns the end of the text before the answer, once that is taken.
    pub fn poll(&mut self, cx: &mut Context) -> Result<Option<String>> {
        if self.typed.is_none() {
            self.begin(cx)?;
        }
        let Some((cursor, sequel)) = &self.typed else { return Ok(None) };
        let is_done = match sequel {
            Sequel::Dialog(asked) if cx.console.agent().questions().asked() == *asked => {
                let ignored = "the key was typed, but the question still stands; see `persist read --screen`";
                return if cx.has_reached(self.until) {
                    Err(FaultKind::Failed.because(ignored))
                } else {
                    Ok(None)
                };
            }
            Sequel::Enter(echo) => match echo.poll(self.since, cx) {
                Some(true) => press("\r", cx).map(|()| true)?,
                Some(false) => true,
                None => cx.has_reached(self.until),
            },
            _ => true,
        };
        Ok(is_done.then(|| cursor.clone()))
    }

    fn begin(&mut self, cx: &mut Context) -> Result<()> {
        let Some(reply) = self.check(cx)? else { return Ok(()) };
        let asked = cx.console.agent().questions().asked();
        let (keys, sequel) = match reply {
            Reply::Line(word) if cx.console.is_line_buffered() => (word + "\r", Sequel::None),
            // A program that reads key by key may act on the first, and would take an Enter for its next answer.
            Reply::Line(word) => (word.clone(), Sequel::Enter(Echo::of(&word, cx))),
            _ if asked.is_some_and(|asked| !cx.has_reached(asked + GUARD)) => return Ok(()),
            Reply::Key(key) => (key.to_string(), Sequel::Dialog(asked)),
            Reply::Default => ("\r".to_owned(), Sequel::Dialog(asked)),
        };
        (self.typed, self.until) = (Some((cx.terminal.end().to_string(), sequel)), cx.now.instant + REACTION);
        press(&keys, cx)?;
        cx.console.raise(self.event.clone());
        Ok(())
    }

    /// The reply, or `None` if it is too early to say.
    fn check(&mut self, cx: &mut Context) -> Result<Option<Reply>> {
        let (is_late, name) = (cx.has_reached(self.until), &cx.record.name);
        let refuse =
            |why: String| Err::<_, Fault>(FaultKind::Invalid.because(format!("{why}; nothing was typed")));
        let watch = cx.console.agent();
        let is_blocked = watch.agent().is_some_and(|agent| agent.state == AgentState::Blocked);
        match (watch.questions().id(), &self.question) {
            (id, Some(wanted)) if id != Some(wanted) => {
                return refuse(format!("'{name}' no longer asks that question"));
            }
            (Some(id), _) => self.question = Some(id.to_owned()),
            (None, _) if is_blocked => {
                return refuse(format!("the question of '{name}' has just been typed at"));
            }
            // A plain prompt is known only after a look at the processes.
            (None, _) if !is_late && !watch.is_sighted() && cx.console.activity().is_unexamined() => {
                return Ok(None);
            }
            (None, _) => return refuse(format!("'{name}' is not asking anything")),
        }
        let (showing, known) = (watch.showing(cx.terminal), watch.questions().dialog());
        let is_up = showing
            .as_ref()
            .zip(known)
            .is_some_and(|(now, known)| now.is_like(known) && now.replies == known.replies);
        match watch.questions().reply(self.yes) {
            Some(reply) if is_up => Ok(Some(reply.clone())),
            _ if !is_up && !is_late => Ok(None),
            _ => refuse(format!(
                "persist cannot tell which keys mean yes and no here; see `persist read {name} --screen`, and use `persist keys`"
            )),
        }
    }
}

fn press(keys: &str, cx: &mut Context) -> Result<()> {
    for key in keys.chars().map(|c| Key::plain(KeyCode::Char(c))) {
        let bytes = encode(&Input::Key { key }, cx)?;
        cx.console.type_in(&bytes, &bytes, cx.now.instant);
    }
    cx.console.agent_mut().note_sent();
    Ok(())
}
