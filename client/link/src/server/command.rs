//! The link's command, on its pty.

use std::collections::VecDeque;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs};

use persist_model::holder::AGENT_LINK_PREFIX;
use persist_model::{Context, OsText, Result};
use persist_system::daemon::OURSELVES;
use persist_system::{Stream, tty};
use tokio::process::Child;

use super::connection::PIECE;
use crate::message::{Login, Start, TERMINAL_VARIABLES};

/// Dropping it hangs the command's terminal up.
pub struct Command {
    pty: Stream,
    child: Child,
    status: Option<u8>,
    has_printed_all: bool,
    input: VecDeque<u8>,
    taken: u64,
    buffer: Vec<u8>,
    /// The command's `SSH_AUTH_SOCK`, which leads to the agent of the newest login.
    agent_link: PathBuf,
    /// What its first login had, if it can be started afresh for one that differs.
    fixed: Option<Vec<Option<OsText>>>,
}

impl Command {
    pub fn spawn(start: Start, login: &Login, socket: &Path) -> Result<Self> {
        let doing = "cannot start the command";
        let (master, slave) = tty::open_like(start.terminal.as_ref()).context(doing)?;
        let agent_link = socket.with_file_name(format!("{AGENT_LINK_PREFIX}{}", std::process::id()));
        let mut command = std::process::Command::new(env::current_exe().unwrap_or(OURSELVES.into()));
        command.args(start.arguments.iter().map(|word| &**word));
        command.envs(start.variables.iter().filter(|(name, _)| TERMINAL_VARIABLES.contains(&name.as_str())));
        if login.ssh_agent.is_some() {
            command.env("SSH_AUTH_SOCK", &agent_link);
        }
        if env::var_os("SSH_CONNECTION").is_some() {
            command.env("SSH_TTY", tty::path_of(&slave).context(doing)?);
        }
        tty::make_controlling(&mut command, slave).context(doing)?;
        Ok(Self {
            pty: Stream::new(master).context(doing)?,
            child: tokio::process::Command::from(command).spawn().context(doing)?,
            status: None,
            has_printed_all: false,
            input: VecDeque::new(),
            taken: 0,
            buffer: vec![0; PIECE],
            agent_link,
            fixed: start.is_repeatable.then(|| login.fixed.clone()),
        })
    }

    pub fn pid(&self) -> Option<u32> {
        self.child.id()
    }

    pub fn can_follow(&self, login: &Login) -> bool {
        self.status.is_some() || self.fixed.as_ref().is_none_or(|fixed| *fixed == login.fixed)
    }

    pub fn follow(&self, login: &Login) {
        let Some(agent) = &login.ssh_agent else { return };
        _ = fs::remove_file(&self.agent_link);
        if let Err(error) = symlink(agent.path(), &self.agent_link) {
            tracing::debug!("linking to the ssh agent: {error}");
        }
    }

    /// Once it has ended, and all that it printed has been read.
    pub fn status(&self) -> Option<u8> {
        self.status.filter(|_| self.has_printed_all)
    }

    pub fn taken(&self) -> u64 {
        self.taken
    }

    pub fn queued_input(&self) -> usize {
        self.input.len()
    }

    pub fn type_in(&mut self, bytes: &[u8]) {
        self.input.extend(bytes);
    }

    pub fn drop_queued_input(&mut self) {
        self.input.clear();
    }

    pub fn resize(&self, window: [u16; 4]) {
        if let Err(error) = tty::set_window(&self.pty, window) {
            tracing::debug!("resizing a link's pty: {error}");
        }
    }

    /// Waits for it to take input, print or end. Returns what it has printed.
    pub async fn next(&mut self, may_read: bool) -> &[u8] {
        let (may_read, has_ended) = (may_read && !self.has_printed_all, self.status.is_some());
        // Another process may keep the pty open, so the end of the output is when there is no more just now.
        let read = async {
            if has_ended {
                self.pty.read_now(&mut self.buffer)
            } else {
                self.pty.read(&mut self.buffer).await
            }
        };
        tokio::select! {
            biased;
            written = self.pty.write(self.input.as_slices().0), if !self.input.is_empty() => {
                // A pty that nobody has open takes nothing, and never will.
                let length = written.unwrap_or(self.input.len());
                self.input.drain(..length);
                self.taken += length as u64;
            }
            read = read, if may_read => match read {
                Ok(length @ 1..) => return &self.buffer[..length],
                _ => self.has_printed_all = true,
            },
            status = self.child.wait(), if !has_ended => self.status = Some(status.map_or(1, persist_system::process::shell_status)),
            else => std::future::pending().await,
        }
        &[]
    }
}
