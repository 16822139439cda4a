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
    /// Our answer to a query that is ours to answer, whatever terminal is attached.
    Answer(&'static [u8]),
    /// The bell, or a notification with its text.
    Attention(Option<String>),
    /// One of persist's own shell marks (OSC 6973), and where in the text it came.
    Private { payload: String, at: Cursor },
    /// The screen or the scrollback has been cleared, and these lines are now only in the log.
    Erased { lines: Range<u64>, last_line: String },
}

const MAX_NOTIFICATIONS: usize = 16;
const MAX_MARKS: usize = 1024;

/// The effects of one call of `feed`. Only queries, which must all be answered, grow with the input.
#[derive(Default)]
pub struct Effects {
    pub list: Vec<Effect>,
    has_rung: bool,
    notifications: usize,
    marks: usize,
}

impl Effects {
    /// Many bells mean the same as one.
    pub fn bell(&mut self) {
        if !std::mem::replace(&mut self.has_rung, true) {
            self.list.push(Effect::Attention(None));
        }
    }

    pub fn notify(&mut self, text: &str) {
        self.notifications += 1;
        if self.notifications <= MAX_NOTIFICATIONS {
            self.list.push(Effect::Attention(Some(text.to_owned())));
        }
    }

    pub fn erased(&mut self, new: Range<u64>, last_line: String) {
        match self.list.last_mut() {
            Some(Effect::Erased { lines, last_line: earlier }) => {
                *lines = lines.start.min(new.start)..new.end;
                if earlier.is_empty() {
                    *earlier = last_line;
                }
            }
            _ => self.list.push(Effect::Erased { lines: new, last_line }),
        }
    }

    pub fn mark(&mut self, payload: &str, at: impl FnOnce() -> Cursor) {
        self.marks += 1;
        if self.marks <= MAX_MARKS {
            self.list.push(Effect::Private { payload: payload.to_owned(), at: at() });
        }
    }
}
