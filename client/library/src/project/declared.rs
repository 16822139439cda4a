//! What a project file says of one session, in either format.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use persist_model::supervisor::Change;
use persist_model::{Limits, Restart};

/// One session as a project file describes it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Declared {
    pub name: String,
    /// Empty for the user's shell.
    pub command: Vec<String>,
    /// The command is itself a plain shell.
    pub is_shell: bool,
    pub cwd: PathBuf,
    pub env: BTreeMap<String, String>,
    pub restart: Restart,
    pub boot: bool,
    pub resume: Option<String>,
    pub stop_timeout: Option<Duration>,
    pub history_lines: Option<u64>,
    pub log_size: Option<u64>,
    pub limits: Limits,
    pub color: Option<String>,
    pub icon: Option<String>,
    pub group: Option<String>,
    /// Where in the file its name and its directory are given.
    pub(super) name_at: usize,
    pub(super) cwd_at: usize,
}

impl Declared {
    /// A key that is left out changes nothing, since going back to a smaller default would drop output.
    pub(super) fn history_change(&self) -> Change {
        Change { history_lines: self.history_lines, log_size: self.log_size, ..Change::default() }
    }
}
