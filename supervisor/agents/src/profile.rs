//! The shape of what is known of one agent.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::catalog;
use crate::conversation::Finder;
use crate::transcript::Parser;

pub struct Profile {
    /// As the agent calls itself in its status reports.
    pub name: &'static str,
    /// Its command, and then the other names by which it is run, such as its package's.
    pub programs: &'static [&'static str],
    /// The variable that moves the folder of its settings, and where below that the folder then is.
    pub home_variable: (&'static str, &'static str),
    /// That folder's usual place in the user's home.
    pub home: &'static str,
    pub syntax: Syntax,
    /// The first of these that its title starts with gives its state. `*` stands for any braille spinner.
    pub titles: &'static [(&'static str, TitleState)],
    pub dialog: DialogStyle,
    /// How to learn its conversation's id with no hook.
    pub find_conversation: Option<Finder>,
    /// Where in its folder a conversation is kept, with `ID` for the id, and how to read a line of that file.
    pub transcript: Option<(&'static str, Parser)>,
    /// What `persist setup agents` adds.
    pub additions: &'static [Addition],
}

/// Its command line. Each list has names with blanks between. A name ends in `=` if it takes a value, in `?` if it may,
/// and in `+` if it takes several. One with no dash is a subcommand.
pub struct Syntax {
    /// They hold for any conversation. One that is in no list is kept too.
    pub kept: &'static str,
    /// They hold only for the first launch, as a prompt does.
    pub dropped: &'static str,
    /// They choose an earlier conversation.
    pub selectors: &'static str,
    /// They make a new conversation from the chosen one.
    pub forks: &'static str,
    /// They make a worktree and move there.
    pub worktree: &'static str,
    /// With one of these it holds no conversation on the terminal.
    pub batch: &'static str,
    /// Whether a bare argument is a folder, and not a prompt.
    pub takes_folder: bool,
    /// The arguments that resume the conversation `ID`.
    pub resume: &'static [&'static str],
    /// Those that open its list of conversations, or else what to type in it for that.
    pub picker: Result<&'static [&'static str], &'static str>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum TitleState {
    Working,
    Permission,
    /// Idle or done, or at a dialog that only the screen shows.
    Resting,
    /// It has started. Only its reports say more.
    Ready,
}

/// How it asks for permission.
pub enum DialogStyle {
    /// A numbered menu, in which a digit chooses.
    Menu {
        /// How the dialog's first line starts.
        tops: &'static [&'static str],
        /// The whole labels that allow this one thing, and nothing more.
        yes: &'static [&'static str],
    },
    /// A row of buttons, with Enter for the first and Escape to refuse.
    Buttons { top: &'static str, row: &'static str },
}

/// A change to a file. Its path is from the agent's folder, and `../` is beside that unless the folder has been moved.
/// Within a string of its text, `PERSIST-PATH` stands for the program, and `PERSIST-WORD` for it as a shell's word.
pub enum Addition {
    /// A member of a JSON object, at a path of keys. The first of the files that exists is changed, or else the last.
    Member { files: &'static [&'static str], keys: &'static [&'static str], value: &'static str },
    /// An element of a JSON array, likewise.
    Element { files: &'static [&'static str], keys: &'static [&'static str], value: &'static str },
    /// A table of a TOML file.
    Table { file: &'static str, keys: [&'static str; 2], body: &'static str },
    /// A file of our own.
    File { file: &'static str, text: &'static str },
}

impl Profile {
    pub fn named(name: &str) -> Option<&'static Self> {
        catalog::ALL.iter().find(|profile| profile.name == name)
    }

    /// The folder of its settings, in an environment.
    pub fn home(&self, var: impl Fn(&str) -> Option<OsString>) -> Option<PathBuf> {
        let below = |name, folder| Some(Path::new(&var(name).filter(|it| !it.is_empty())?).join(folder));
        below(self.home_variable.0, self.home_variable.1).or_else(|| below("HOME", self.home))
    }

    /// Whether its title ever says that it is working.
    pub fn has_state_in_title(&self) -> bool {
        self.titles.iter().any(|&(_, state)| state == TitleState::Working)
    }

    /// Whether it reports that it is idle before it takes input, so that its title must be awaited too.
    pub fn reports_early(&self) -> bool {
        self.titles.iter().any(|&(_, state)| state == TitleState::Ready)
    }

    pub fn state_in_title(&self, title: &str) -> Option<TitleState> {
        let is_braille = |c| ('\u{2800}'..='\u{28ff}').contains(&c);
        let fits =
            |start: &str| if start == "*" { title.starts_with(is_braille) } else { title.starts_with(start) };
        self.titles.iter().find(|(start, _)| fits(start)).map(|&(_, state)| state)
    }
}
