//! Typing a line at a shell's prompt, so that the shell runs exactly that line or nothing.
//!
//! Keys cannot be counted from outside: the line editor may be in vi's command mode, in a search, or half-way
//! through a key sequence. So the hooks bind [`ASK`] to a report of what the editor holds. The line is typed only
//! into an editor that has reported itself empty, and entered only when the editor has reported that it holds it.

use serde::{Deserialize, Serialize};

use super::CTRL_C;

/// Ctrl-^, which no shell binds. It is a single byte, so a half-read key sequence that swallows it leaves no rest.
pub const ASK: u8 = 0x1e;
const BACKSPACE: u8 = 0x7f;
/// Enough to get through the longest chain of prefixes, such as a count, an operator and a motion in vi.
const MAX_QUESTIONS: u8 = 6;
/// The hooks report at least this many bytes of a long line.
const REPORTED: usize = 1400;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum EditorState {
    /// Text would be inserted, and Enter would run it.
    Ready,
    /// bash in vi's command mode.
    Command,
    /// Our question was taken for a literal character, after Ctrl-V.
    Quoted,
    /// In a menu, or reading the rest of a command.
    Busy,
}

impl EditorState {
    pub fn parse(word: &str) -> Self {
        match word {
            "ready" => Self::Ready,
            "command" => Self::Command,
            "quoted" => Self::Quoted,
            _ => Self::Busy,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Entered,
    /// Somebody else has begun a line, which was left as it is.
    Occupied,
    /// The editor changed the line as it was typed, so it was cancelled.
    Altered,
}

/// Bytes to write to the terminal, and the outcome if they are the last.
pub type Step = (Vec<u8>, Option<Outcome>);

#[derive(Serialize, Deserialize)]
pub struct Typist {
    line: String,
    /// The bytes that put the line into the editor.
    keys: Vec<u8>,
    typed: bool,
    questions: u8,
    /// Questions that were repeated before the line was typed. Their answers may only have been slow.
    repeated: u8,
}

impl Typist {
    pub fn begin(line: String, keys: Vec<u8>) -> (Self, Step) {
        let mut typist = Self { line, keys, typed: false, questions: 0, repeated: 0 };
        let step = typist.ask(&[]);
        (typist, step)
    }

    /// The editor holds `held`, or its start if it is long.
    pub fn answered(&mut self, state: EditorState, held: &str) -> Step {
        match state {
            EditorState::Ready if self.typed && is_same_line(held, &self.line) => {
                (vec![b'\r'], Some(Outcome::Entered))
            }
            EditorState::Ready if self.typed && held.is_empty() && self.repeated > 0 => {
                self.repeated -= 1;
                (Vec::new(), None)
            }
            // Ctrl-C waits until the shell is reading again: now it would only interrupt the answer.
            _ if self.typed => {
                self.questions = MAX_QUESTIONS;
                (Vec::new(), None)
            }
            EditorState::Ready if held.is_empty() => {
                (self.typed, self.questions) = (true, 0);
                let keys = std::mem::take(&mut self.keys);
                self.ask(&keys)
            }
            EditorState::Command if held.is_empty() => self.ask(b"i"),
            EditorState::Quoted if self.questions == 2 => self.ask(&[BACKSPACE]),
            _ => self.give_up(),
        }
    }

    /// The editor has taken the question as the end of some other key sequence, and waits for more.
    pub fn unanswered(&mut self) -> Step {
        self.repeated += u8::from(!self.typed);
        self.ask(&[])
    }

    /// Leaves nothing of our line in the editor.
    pub fn give_up(&self) -> Step {
        if self.typed {
            (vec![CTRL_C], Some(Outcome::Altered))
        } else {
            (Vec::new(), Some(Outcome::Occupied))
        }
    }

    fn ask(&mut self, first: &[u8]) -> Step {
        self.questions += 1;
        if self.questions > MAX_QUESTIONS { self.give_up() } else { ([first, &[ASK]].concat(), None) }
    }
}

/// The hooks report tabs as spaces, may cut a long line inside a character, and fish drops leading spaces.
fn is_same_line(held: &str, line: &str) -> bool {
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    if held.len() < REPORTED {
        return words(held) == words(line);
    }
    words(line).starts_with(&words(held.trim_end_matches(char::REPLACEMENT_CHARACTER)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn typist() -> Typist {
        Typist::begin("make test".into(), b"KEYS".into()).0
    }

    #[test]
    fn a_line_is_entered_only_if_the_editor_holds_just_that() {
        for (held, last) in [("make test", b'\r'), ("make testoops", CTRL_C), ("", CTRL_C)] {
            let mut typist = typist();
            assert_eq!(typist.answered(EditorState::Ready, ""), (b"KEYS\x1e".into(), None));
            let step =
                Some(typist.answered(EditorState::Ready, held)).filter(|(_, outcome)| outcome.is_some());
            assert_eq!(step.unwrap_or_else(|| typist.unanswered()).0, [last], "{held:?}");
        }
    }

    #[test]
    fn nothing_is_typed_into_a_line_that_somebody_has_begun() {
        for state in [EditorState::Ready, EditorState::Command, EditorState::Quoted, EditorState::Busy] {
            assert_eq!(typist().answered(state, "rm -r "), (Vec::new(), Some(Outcome::Occupied)));
        }
    }

    #[test]
    fn an_editor_that_never_answers_is_left_alone_in_the_end() {
        let mut typist = typist();
        assert_eq!((0..MAX_QUESTIONS).find_map(|_| typist.unanswered().1), Some(Outcome::Occupied));
    }
}
