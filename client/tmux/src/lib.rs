//! tmux's command line, so that programs written for tmux drive persist's sessions unchanged.
//!
//! Each pane is a persist session, and the supervisor keeps the sessions, windows and panes. There is no server
//! process: a call leases its server from the supervisor, runs its commands and saves it (`call`). It gives the lease
//! up whenever it waits for a program. Syntax, output and error texts are those of tmux 3.6a. See docs/tmux.md.

mod attach;
mod call;
mod catalog;
mod clients;
mod commands;
mod console;
mod control;
mod errors;
mod excerpt;
pub mod format;
mod geometry;
mod hooks;
mod job;
pub mod language;
mod launch;
mod options;
mod start;
mod style;
mod syntax;
mod target;
mod variables;

use std::ffi::OsString;

use persist_client::Client;
use persist_model::Result;

use crate::call::Call;
pub use crate::console::{Console, Output};
use crate::errors::not_implemented;
use crate::syntax::Command;
use crate::variables::VERSION;

/// Does what `tmux WORDS` does, and returns its exit status. An error is to be printed bare, and means status 1.
pub async fn run(client: &Client, console: &impl Console, words: Vec<OsString>) -> Result<u8> {
    let words: Result<Vec<String>, _> = words.into_iter().map(OsString::into_string).collect();
    let words = words.map_err(|_| not_implemented("an argument that is not UTF-8"))?;
    if words == [job::FLAG] {
        return job::run_given(client, console).await;
    }
    let line = Command::with_arguments(catalog::TMUX, &words)?;
    if line.has('V') {
        console.print(format!("tmux {VERSION}\n").as_bytes());
        return Ok(0);
    }
    if let Some(flag) = ['c', 'D'].into_iter().find(|&flag| line.has(flag)) {
        return Err(not_implemented(format!("tmux -{flag}")));
    }
    let (mut call, commands) = start::open(client, console, &line).await?;
    if line.has('C') {
        return control::serve(
            call,
            commands,
            line.flags.iter().filter(|(flag, _)| *flag == 'C').count() > 1,
        )
        .await;
    }
    call.run_line(commands).await;
    call.finish().await?;
    if call.own_client().is_some() {
        attach::follow(&mut call, console).await?;
    }
    Call::exit(call).await
}
