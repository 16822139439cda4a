//! Telling one question from the next, so that an answer reaches only the one that it was meant for.

use std::time::Duration;

use persist_agents::{Dialog, Reply};
use serde::{Deserialize, Serialize};

use crate::time::{Instant, Now};

/// If the same question still stands this long after some input, that did not answer it.
const SETTLE: Duration = Duration::from_secs(1);

#[derive(Default, Serialize, Deserialize)]
pub struct Questions {
    current: Option<Question>,
    /// The number in the last id. Ids follow the clock, so that none is used again by a later holder.
    last: u64,
}

#[derive(Serialize, Deserialize)]
struct Question {
    /// Or else when it is to get a new one, since input has used it up.
    id: Result<String, Instant>,
    /// What the program reported with it.
    message: Option<String>,
    dialog: Option<Dialog>,
    is_touched: bool,
    /// When it came up, or its dialog did.
    asked: Instant,
}

impl Questions {
    /// The program is blocked, with this message and this dialog.
    pub fn follow(&mut self, message: &Option<String>, dialog: Option<&Dialog>, now: Now) {
        // opencode draws its dialog first and the command in it later. The report, which names the command, shows that
        // this is not another question.
        let is_same_dialog =
            |(old, new): (&Dialog, &Dialog)| new.is_like(old) || (message.is_some() && new.fills_in(old));
        let is_same = |question: &Question| {
            question.message == *message && question.dialog.as_ref().zip(dialog).is_none_or(is_same_dialog)
        };
        let (message, id) = (message.clone(), Err(now.instant));
        let new = Question { id, message, dialog: None, is_touched: false, asked: now.instant };
        let question = self.current.take().filter(is_same).unwrap_or(new);
        let question = self.current.insert(question);
        if question.dialog.is_none() && dialog.is_some() {
            question.asked = now.instant;
        }
        question.dialog = dialog.cloned().or(question.dialog.take());
        if question.id.as_ref().is_err_and(|due| *due <= now.instant) {
            self.last = now.wall.0.max(self.last + 1);
            question.id = Ok(format!("q{:x}", self.last));
        }
    }

    /// When the question that stands was asked. Unlike its id, that stays the same through any input.
    pub fn asked(&self) -> Option<Instant> {
        self.current.as_ref().map(|question| question.asked)
    }

    pub fn close(&mut self) {
        self.current = None;
    }

    pub fn note_input(&mut self, now: Instant) {
        if let Some(question) = &mut self.current {
            (question.id, question.is_touched) = (Err(now + SETTLE), true);
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.current.as_ref()?.id.as_ref().err().copied()
    }

    pub fn id(&self) -> Option<&str> {
        self.current.as_ref()?.id.as_deref().ok()
    }

    pub fn dialog(&self) -> Option<&Dialog> {
        self.current.as_ref()?.dialog.as_ref()
    }

    pub fn reply(&self, yes: bool) -> Option<&Reply> {
        let question = self.current.as_ref().filter(|question| question.id.is_ok())?;
        let reply = &question.dialog.as_ref()?.replies.as_ref()?[usize::from(!yes)];
        Some(reply).filter(|reply| !(question.is_touched && **reply == Reply::Default))
    }

    pub fn is_answerable(&self) -> bool {
        self.reply(true).is_some()
    }
}

#[cfg(test)]
mod tests {
    use persist_model::Timestamp;

    use super::*;

    /// Whether a question keeps its id when its message and its dialog's text go from the first pair to the second.
    fn keeps_id(states: [(Option<&str>, &str); 2]) -> bool {
        let mut questions = Questions::default();
        let [before, after] = states.map(|(message, text)| {
            let dialog = Dialog { text: text.to_owned(), kind: String::new(), replies: None };
            let now = Now { instant: Instant(Duration::ZERO), wall: Timestamp(0) };
            questions.follow(&message.map(str::to_owned), Some(&dialog), now);
            questions.id().unwrap().to_owned()
        });
        before == after
    }

    #[test]
    fn a_dialog_that_is_filled_in_is_the_same_question_only_under_the_same_report() {
        let report = Some("bash: touch a");
        assert!(keeps_id([(report, "# Shell command"), (report, "# Shell command $ touch a")]));
        assert!(keeps_id([(report, "Glob \"\""), (report, "Glob \"*.rs\"")]));

        assert!(!keeps_id([(report, "$ touch a"), (report, "$ touch b")]));
        assert!(!keeps_id([(report, "$ touch a"), (Some("bash: touch ab"), "$ touch ab")]));
        assert!(!keeps_id([(None, "$ touch a"), (None, "$ touch ab")]));
    }
}
