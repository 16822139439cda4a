//! `persist tmux`, and this program under the name `tmux`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;

use clap::Args;
use persist_client::Client;
use persist_model::holder::Attach;
use persist_model::{Record, Result, Size};

use crate::console::{self, Outcome};
use crate::output;

#[derive(Args)]
pub struct Tmux {
    /// What you would give to tmux
    #[arg(value_name = "ARGS", trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<OsString>,
}

impl Tmux {
    /// This process's arguments, if they are tmux's. clap must not see those: it would take `--` and `--json`.
    pub fn from_arguments() -> Option<Self> {
        let mut words = std::env::args_os().peekable();
        let by_name = Path::new(&words.next()?).ends_with("tmux");
        let is_tmux =
            by_name || (words.next()? == "tmux" && words.peek().is_none_or(|word| word != "--help"));
        is_tmux.then(|| Self { words: words.collect() })
    }

    pub async fn run(self) -> Result<u8> {
        let client = Client::new("tmux", output::notice)?;
        let Err(fault) = persist_tmux::run(&client, &Terminal(&client), self.words).await else {
            return Ok(0);
        };
        // Bare, since programs compare it with what tmux says.
        _ = writeln!(io::stderr(), "{}", output::printable_lines(&fault.message));
        Ok(1)
    }
}

struct Terminal<'a>(&'a Client);

impl persist_tmux::Console for Terminal<'_> {
    fn size(&self) -> Option<Size> {
        console::size()
    }

    fn print(&self, bytes: &[u8]) {
        output::raw(bytes);
    }

    async fn attach(&self, record: &Record, read_only: bool) -> Result<bool> {
        let (detach_key, links) = (self.0.usable_config().detach_key, self.0.links());
        let options = Attach { read_only, detach_key, links, ..Attach::default() };
        Ok(matches!(console::attach(self.0, record, options).await?, Outcome::Ended(_)))
    }
}
