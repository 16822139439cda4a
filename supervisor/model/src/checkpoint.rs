//! A session's text and commands, as checkpoints carry them and the store keeps them.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{OsText, Timestamp};

/// Either all that is saved of a session, or what changed since the checkpoint before.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Checkpoint {
    /// Nothing saved earlier is to be kept.
    pub full: bool,
    /// The screen, in the terminal's own format. Empty if it has not changed.
    #[serde(with = "serde_bytes")]
    pub screen: Vec<u8>,
    /// Blocks below this one have left the history.
    pub first_block: u64,
    pub blocks: Vec<Block>,
    /// Commands below this one are forgotten.
    pub first_command: u64,
    pub commands: Vec<CommandRecord>,
}

impl Checkpoint {
    /// What is stored with `--no-history`, and after `clear`: enough that no command's id runs twice.
    pub fn without_text(&self) -> Self {
        // A cursor holds a checksum of the text before it.
        let bare = |command: &CommandRecord| CommandRecord {
            line: None,
            cwd: None,
            from: String::new(),
            to: None,
            ..command.clone()
        };
        let commands = self.commands.iter().map(bare).collect();
        Self { full: self.full, first_command: self.first_command, commands, ..Self::default() }
    }
}

impl fmt::Debug for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checkpoint")
            .field("full", &self.full)
            .field("blocks", &self.blocks.len())
            .finish_non_exhaustive()
    }
}

/// An immutable piece of history, in the terminal's own format.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Block {
    pub index: u64,
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}

/// Why a command has no exit code, when its session ended under it.
pub const CUT_SHORT: &str = "the session ended while it ran";

/// One command of the session's shell, typed by a person or by `run`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommandRecord {
    pub number: u64,
    pub id: String,
    pub line: Option<String>,
    /// The shell's directory when the command began, if the shell said.
    #[serde(default)]
    pub cwd: Option<OsText>,
    pub started: Timestamp,
    pub finished: Option<Timestamp>,
    pub exit_code: Option<i32>,
    /// Cursors around the output. `from` is empty if the output is not stored.
    pub from: String,
    pub to: Option<String>,
    /// Why a finished command has no exit code.
    pub failure: Option<String>,
    /// The session ended under it.
    #[serde(default)]
    pub cut_short: bool,
}

impl CommandRecord {
    /// The id of a command that did not come from `run`.
    pub fn default_id(number: u64) -> String {
        format!("@{number}")
    }

    pub fn is_from_run(&self) -> bool {
        self.id != Self::default_id(self.number)
    }
}
