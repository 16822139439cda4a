//! What the two ends of a link say to each other.

use std::collections::BTreeMap;
use std::ffi::OsString;

use persist_model::{OsText, SessionId, TerminalSettings};
use persist_system::tty;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

/// The bridge prints this first, since a shell's start-up file may have printed something before it.
pub const GREETING: &[u8] = b"\0persist link 1\0";
/// The variables that cross with a terminal. The server takes no others.
pub const TERMINAL_VARIABLES: [&str; 3] = ["TERM", "COLORTERM", "NO_COLOR"];
/// The most input and output that may be unacknowledged.
pub const MAX_INPUT: usize = 1 << 20;
pub const MAX_OUTPUT: usize = 4 << 20;

/// Random, so that only its client can name a link.
pub type LinkId = [u8; 16];

#[derive(Clone, Serialize, Deserialize)]
pub struct Start {
    /// Those of `persist`.
    pub arguments: Vec<OsText>,
    pub variables: BTreeMap<String, String>,
    pub terminal: Option<TerminalSettings>,
    /// The client will start it afresh if the link has gone.
    pub is_repeatable: bool,
}

impl Start {
    /// For a terminal like this process's, which must not be raw yet.
    pub fn new(arguments: Vec<OsString>, is_repeatable: bool) -> Self {
        let variable = |name: &&str| Some((name.to_string(), std::env::var(name).ok()?));
        Self {
            arguments: arguments.into_iter().map(Into::into).collect(),
            variables: TERMINAL_VARIABLES.iter().filter_map(variable).collect(),
            terminal: tty::settings(std::io::stdin()),
            is_repeatable,
        }
    }
}

/// The client's first message on each connection, and its next one after `Gone`. It then waits for the answer.
#[derive(Serialize, Deserialize)]
pub struct Hello {
    pub id: LinkId,
    /// `None` goes on with a link that has been started.
    pub start: Option<Start>,
    /// How much output has arrived.
    pub received: u64,
}

/// The first message on the server's socket.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Opening {
    /// Can the link go on under this login? If not, the server answers how much input it has taken, and ends.
    Check(Login),
    /// From a bridge, with what its login has for forwarding.
    Connect {
        hello: Box<Hello>,
        login: Login,
    },
    /// From the command, whose terminal now shows this session.
    Showing(SessionId),
    End,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Login {
    pub ssh_agent: Option<OsText>,
    /// The values that a running command cannot be made to follow.
    pub fixed: Vec<Option<OsText>>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Up {
    Input(ByteBuf),
    /// Columns, rows, width and height.
    Window([u16; 4]),
    /// How much output the terminal has taken.
    Shown(u64),
    /// Asks for a `Status`.
    Ping,
    End,
}

/// `taken` is how much input the pty has had.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Down {
    Welcome {
        taken: u64,
    },
    /// The link cannot go on. If its server has gone, nobody knows what it had taken.
    Gone {
        taken: Option<u64>,
    },
    /// The next piece of this connection's deflate stream.
    Output(ByteBuf),
    Status {
        taken: u64,
        session: Option<SessionId>,
    },
    /// It follows all of the output.
    Exited(u8),
}
