//! Having a shell at its prompt learn of a new terminal before the next key.
//!
//! The hooks look for a new terminal at each prompt, and when Ctrl-^ asks what the line editor holds. So that key goes
//! in front of the first that is typed at a prompt which is older than the terminal.

use serde::{Deserialize, Serialize};

#[derive(Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
enum News {
    #[default]
    None,
    Unwritten,
    Unread,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Nudge {
    news: News,
    /// The last key may have entered the line, or may make the next one mean something else, as Ctrl-V does.
    is_unsafe: bool,
}

impl Nudge {
    pub fn note_new_terminal(&mut self) {
        self.news = News::Unwritten;
    }

    pub fn note_written(&mut self) {
        if self.news == News::Unwritten {
            self.news = News::Unread;
        }
    }

    pub fn note_prompt(&mut self) {
        self.is_unsafe = false;
        if self.news == News::Unread {
            self.news = News::None;
        }
    }

    pub fn is_pending(&self) -> bool {
        self.news != News::None
    }

    /// Returns whether Ctrl-^ is to go before the keys that have been `typed`.
    pub fn poll(&mut self, typed: &[u8], in_line_editor: bool) -> bool {
        let is_due = self.is_pending() && in_line_editor && !self.is_unsafe;
        if is_due {
            self.news = News::None;
        }
        self.is_unsafe = matches!(typed, [.., ..b' '] | [.., 0x1b, b'[' | b'O']);
        is_due
    }
}
