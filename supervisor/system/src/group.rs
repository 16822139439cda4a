//! Ending every process of a session, however it is held together.

use std::time::Duration;

use persist_protocol::SessionId;
use rustix::process::Signal;
use tokio::time::{Instant, sleep};

use crate::{Manager, SESSION_ID_VAR, process};

/// How long to wait for the kernel after SIGKILL. A process stuck on a dead mount may outlast any wait.
const LAST_WAIT: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(5);

pub enum Group<'a> {
    Scope(&'a Manager, &'a str),
    /// Everything below this process, which is a subreaper.
    Descendants,
    /// What a `direct` session left running after its holder went, found by the environment that it inherited.
    Leftovers(SessionId),
}

/// When, after SIGTERM, the harder signals follow.
#[derive(Debug, Clone, Copy)]
pub struct Grace {
    /// Interactive shells ignore SIGTERM, but a hang-up would cut short a server's orderly exit.
    pub hang_up: Duration,
    pub kill: Duration,
}

impl Grace {
    pub const ORDERLY: Self = Self { hang_up: Duration::from_secs(2), kill: Duration::from_secs(3) };
    /// The manager may have only five seconds for everything.
    pub const SHUTDOWN: Self = Self { hang_up: Duration::from_millis(500), kill: Duration::from_secs(1) };
}

impl Group<'_> {
    /// Returns when no process is left.
    pub async fn end(&self, grace: Grace) {
        let start = Instant::now();
        let steps =
            [(Signal::TERM, Duration::ZERO), (Signal::CONT, grace.hang_up), (Signal::HUP, grace.kill)];
        for (signal, until) in steps {
            self.signal(signal).await;
            while start.elapsed() < until {
                if self.members().await.is_empty() {
                    return;
                }
                sleep(POLL.max(start.elapsed() / 8)).await;
            }
        }
        // Again and again, since a process may fork between the listing and the signal.
        let mut first_kill = None;
        while !self.members().await.is_empty() {
            self.signal(Signal::KILL).await;
            if first_kill.get_or_insert_with(Instant::now).elapsed() > LAST_WAIT {
                return;
            }
            sleep(POLL).await;
        }
    }

    async fn members(&self) -> Vec<u32> {
        match self {
            Self::Scope(manager, scope) => manager.processes(scope).await,
            Self::Descendants => {
                process::descendants(std::process::id()).iter().map(|found| found.pid).collect()
            }
            Self::Leftovers(id) => process::marked(&format!("{SESSION_ID_VAR}={id}")),
        }
    }

    async fn signal(&self, signal: Signal) {
        match self {
            // A scope that is already gone is not an error.
            Self::Scope(manager, scope) => _ = manager.signal(scope, signal).await,
            _ => self.members().await.into_iter().for_each(|pid| process::signal(pid, signal)),
        }
    }
}
