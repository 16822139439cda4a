//! tmux's command line, so that programs written for tmux drive persist's sessions unchanged.
//!
//! Each pane is a persist session. There is no server process: a call takes a lock, loads the tree of sessions,
//! windows and panes (`store`), drops the panes that have ended, runs its commands and saves the tree. Syntax,
//! output and error texts are those of tmux 3.3a. See docs/tmux.md.

mod call;
mod catalog;
mod commands;
mod console;
mod errors;
mod execute;
mod format;
mod launch;
mod options;
mod server;
mod store;
mod syntax;
mod target;
mod variables;

use std::ffi::OsString;

use persist_client::Client;
use persist_model::Result;

pub use crate::console::Console;
use crate::errors::not_implemented;
use crate::variables::VERSION;

/// Does what `tmux WORDS` does. As with tmux, an error is to be printed bare and means exit status 1.
pub async fn run(client: &Client, console: &impl Console, words: Vec<OsString>) -> Result<()> {
    let words: Result<Vec<String>, _> = words.into_iter().map(OsString::into_string).collect();
    let line = syntax::Line::parse(&words.map_err(|_| not_implemented("an argument that is not UTF-8"))?)?;
    if line.flags.has('V') {
        console.print(format!("tmux {VERSION}\n").as_bytes());
        return Ok(());
    }
    execute::execute(client, console, line).await
}
