//! What output asks of the world outside the screen.

use std::ops::Range;

use crate::Cursor;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    /// A sequence that a terminal may answer.
    Query {
        /// Its bytes within this call of `feed`.
        span: Range<usize>,
        /// Its first bytes came in an earlier call.
        began_earlier: bool,
        /// Our answer, empty if we have none.
        reply: Vec<u8>,
    },
    /// The bell, or a notification with its text.
    Attention(Option<String>),
    /// One of persist's own shell marks (OSC 6973), and where in the text it came.
    Private { payload: String, at: Cursor },
    /// The title changed.
    Title,
    /// The directory changed.
    Directory,
}

const MAX_NOTIFICATIONS: usize = 16;
const MAX_MARKS: usize = 1024;

/// The effects of one call of `feed`. Only queries, which must all be answered, grow with the input.
#[derive(Default)]
pub struct Effects {
    pub list: Vec<Effect>,
    flagged: Vec<Effect>,
    notifications: usize,
    marks: usize,
}

impl Effects {
    /// Adds an effect that means the same however often it happens.
    pub fn flag(&mut self, effect: Effect) {
        if !self.flagged.contains(&effect) {
            self.flagged.push(effect.clone());
            self.list.push(effect);
        }
    }

    pub fn notify(&mut self, text: &str) {
        self.notifications += 1;
        if self.notifications <= MAX_NOTIFICATIONS {
            self.list.push(Effect::Attention(Some(text.to_owned())));
        }
    }

    pub fn mark(&mut self, payload: &str, at: impl FnOnce() -> Cursor) {
        self.marks += 1;
        if self.marks <= MAX_MARKS {
            self.list.push(Effect::Private { payload: payload.to_owned(), at: at() });
        }
    }
}
