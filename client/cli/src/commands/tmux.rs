//! `persist tmux`, and this program under the name `tmux`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;

use anstyle::Style;
use clap::{Args, Subcommand};
use persist_client::Client;
use persist_client::layout::WindowInfo;
use persist_model::holder::Attach;
use persist_model::{Record, Result, Size};
use persist_tmux::Output as _;

use crate::console::{self, Outcome};
use crate::output::{self, Output};
use crate::table::Table;

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
pub struct Tmux {
    #[command(subcommand)]
    own: Option<Own>,
    /// What you would give to tmux
    #[arg(value_name = "ARGS", trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<OsString>,
}

// tmux has no commands of these names.
#[derive(Subcommand)]
enum Own {
    /// List the windows of every server, with their panes
    Windows,
    /// Make `tmux` mean persist, with a link in ~/.local/bin
    Enable {
        /// Only in persist's own new sessions, each of which is then a pane that programs can split
        #[arg(long)]
        sessions: bool,
    },
    /// Undo `enable`
    Disable,
}

impl Tmux {
    /// This process's arguments, if they are tmux's. clap must not see those: it would take `--` and `--json`.
    pub fn from_arguments() -> Option<Self> {
        let mut words = std::env::args_os().peekable();
        let by_name = Path::new(&words.next()?).ends_with("tmux");
        let is_own = |word: &OsString| word == "--help" || word.to_str().is_some_and(Own::has_subcommand);
        let is_tmux = by_name || (words.next()? == "tmux" && !words.peek().is_some_and(is_own));
        is_tmux.then(|| Self { own: None, words: words.collect() })
    }

    pub async fn run(self, output: Output) -> Result<u8> {
        let client = Client::new("tmux", output::notice)?;
        match self.own {
            Some(Own::Windows) => output.show(&client.windows().await?, |windows| table(windows)),
            Some(Own::Enable { sessions: true }) => {
                client.folders().enable_tmux_in_sessions()?;
                client.notify("in sessions that are made from now on, `tmux` is persist");
            }
            Some(Own::Enable { sessions: false }) => {
                client.notify(&describe_link(&client.folders().enable_tmux()?))
            }
            Some(Own::Disable) => client.notify(match client.folders().disable_tmux()? {
                true => {
                    "`tmux` is persist only in panes, and in the sessions that were made while it was enabled"
                }
                false => "it was not enabled",
            }),
            None => {
                let terminal = Terminal(&client);
                let outcome = Box::pin(persist_tmux::run(&client, &terminal, self.words)).await;
                return Ok(outcome.inspect_err(|fault| terminal.complain(&fault.message)).unwrap_or(1));
            }
        }
        Ok(0)
    }
}

fn describe_link(link: &Path) -> String {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found =
        std::env::split_paths(&path).map(|folder| folder.join("tmux")).find(|program| program.is_file());
    match found.filter(|found| found == link) {
        Some(_) => format!("`tmux` is now persist, through {}", link.display()),
        None => format!("made {}; for `tmux` to mean it, put that folder first in PATH", link.display()),
    }
}

fn table(windows: &[WindowInfo]) -> String {
    let mut table = Table::default();
    for window in windows {
        for pane in &window.panes {
            let cells = [
                format!("{}:{}", window.session, window.index),
                window.name.clone(),
                format!("{}{}", pane.id, if pane.active { "*" } else { "" }),
                pane.session.clone(),
                format!("{}x{}+{}+{}", pane.width, pane.height, pane.left, pane.top),
                pane.title.clone().unwrap_or_default(),
            ];
            table.row(cells.map(|cell| (cell, Style::new())));
        }
    }
    table.render()
}

struct Terminal<'a>(&'a Client);

impl persist_tmux::Output for Terminal<'_> {
    fn size(&self) -> Option<Size> {
        console::size()
    }

    fn print(&self, bytes: &[u8]) {
        output::raw(bytes);
    }

    /// Bare, since programs compare it with what tmux says.
    fn complain(&self, message: &str) {
        _ = writeln!(io::stderr(), "{}", output::printable_lines(message));
    }
}

impl persist_tmux::Console for Terminal<'_> {
    async fn attach(
        &self,
        record: &Record,
        options: Attach,
        leave: impl Future<Output = ()>,
    ) -> Result<bool> {
        Ok(matches!(console::attach_until(self.0, record, options, None, leave).await?, Outcome::Ended(_)))
    }
}
