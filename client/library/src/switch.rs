//! Moving the terminal that this process's own session is shown in.

use std::io;

use persist_model::holder::{Destination, Request, Response};
use persist_model::{Record, Result, SessionId};

use crate::{Client, os};

/// The terminal that typed the command which this process belongs to.
pub struct OwnTerminal {
    /// The session that it shows.
    pub session: Record,
    /// The one that it showed before.
    pub previous: Option<SessionId>,
    number: u64,
}

impl Client {
    /// The session whose terminal is this process's controlling terminal. A variable alone does not show that, since
    /// tmux, sshd or an editor may have been started in a session.
    pub async fn enclosing_session(&self) -> Option<Record> {
        let record = self.find(os::own_session()?).await.ok()?;
        let leader =
            std::fs::File::open("/dev/tty").and_then(|tty| io::Result::Ok(rustix::termios::tcgetsid(tty)?));
        (Some(leader.ok()?.as_raw_nonzero().get().unsigned_abs()) == record.status.pid).then_some(record)
    }

    /// Fails with `Unsupported` if the session has no terminal that can be moved.
    pub async fn own_terminal(&self, session: &Record) -> Result<OwnTerminal> {
        match self.ask_holder(session, &Request::FindTerminal).await?.live()? {
            Response::Terminal { terminal, previous } => {
                Ok(OwnTerminal { session: session.clone(), previous, number: terminal })
            }
            other => Err(other.unexpected()),
        }
    }

    pub async fn switch(&self, terminal: &OwnTerminal, to: Destination) -> Result<()> {
        let request = Request::Switch { terminal: terminal.number, to };
        self.ask_holder(&terminal.session, &request).await?.live().map(drop)
    }
}
