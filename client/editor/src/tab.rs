//! The editor's tab that this process runs in.

use std::env;
use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::process;

use persist_model::OsText;
use persist_model::holder::NONCE_VAR;
use persist_model::supervisor::{Tab, Wanted};
use persist_system::process::Process;
use sha2::{Digest, Sha256};

use crate::Window;

/// The profile sets it to the window's folder.
pub const WORKSPACE_VAR: &str = "PERSIST_WORKSPACE";

/// What Copilot sets in the terminals in which it runs commands.
const COPILOT_VARS: [(&str, &str); 3] =
    [("GIT_EDITOR", ":"), ("GIT_PAGER", "cat"), ("GIT_MERGE_AUTOEDIT", "no")];

pub fn describe(window: &Window, wanted: Wanted) -> Tab {
    // The nonce is all that a revived tab keeps. It is a secret, so only its hash is stored.
    let identity = nonce().map(|nonce| hex::encode(&Sha256::digest(nonce.as_encoded_bytes())[..16]));
    let is_copilot =
        COPILOT_VARS.iter().all(|(name, value)| env::var_os(name).is_some_and(|ours| ours == *value));
    // An extension that gives its terminal variables of its own loses the profile's.
    let by_program = is_copilot || (window.is_editor() && env::var_os(WORKSPACE_VAR).is_none());
    Tab { identity, pid: process::id(), window_opened: window.opened(), wanted, by_program, ..Tab::default() }
}

pub fn nonce() -> Option<OsText> {
    env::var_os(NONCE_VAR).filter(|nonce| !nonce.is_empty()).map(Into::into)
}

/// `None` in a window with no folder, where the editor leaves `${workspaceFolder}` as it is.
pub fn workspace() -> Option<PathBuf> {
    fs::canonicalize(env::var_os(WORKSPACE_VAR)?).ok()
}

/// The editor names a tab, and tells which shell it has, by the first word of its process's command line. So this
/// overwrites ours, keeping its length, with the name of the program that the tab shows.
pub fn set_title(program: &str) -> Option<()> {
    let Range { start, end } = Process::find(process::id())?.arguments?;
    let mut line = format!("{program}\0(persist)").into_bytes();
    // The last byte stays the NUL that it is.
    line.resize(end.checked_sub(start + 1)? as usize, 0);
    File::options().write(true).open("/proc/self/mem").ok()?.write_all_at(&line, start).ok()
}
