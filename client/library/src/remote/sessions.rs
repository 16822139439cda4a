//! The sessions of other machines, asked for with nobody there to type a password.

use std::process::{Command, Stdio};
use std::time::Duration;

use persist_model::{Context, FaultKind, Host, Result};
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout};
use tokio::time::sleep;

use super::{Route, json_output, last_line, output, ssh};
use crate::Client;
use crate::info::SessionInfo;

/// How long a host has to answer at all, and then to log us in and list its sessions.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const LIST_TIMEOUT: Duration = Duration::from_secs(60);

impl Client {
    /// The sessions of each other machine, or why it did not give them. All are asked at once.
    pub async fn list_hosts(&self) -> Vec<(Host, Result<Vec<SessionInfo>>)> {
        let ask = async |route: Route| (route.host.clone(), route.list().await);
        futures_util::future::join_all(self.routes().into_iter().map(ask)).await
    }
}

/// A machine's list of sessions, again whenever something has happened there.
pub struct HostFeed {
    child: Option<Child>,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Route {
    async fn unattended(&self, arguments: &[&str]) -> Result<Command> {
        let connect_timeout = format!("-oConnectTimeout={}", CONNECT_TIMEOUT.as_secs());
        // Several password prompts at once would be of no use, and this must not take the ports that a login forwards.
        let options =
            ["-oBatchMode=yes", "-oClearAllForwardings=yes", ssh::NO_LOCAL_COMMAND, &connect_timeout];
        self.persist(
            &self.for_every_hop(&options).await,
            &arguments.iter().map(Into::into).collect::<Vec<_>>(),
        )
    }

    async fn list(&self) -> Result<Vec<SessionInfo>> {
        tokio::select! {
            sessions = async { json_output(self.unattended(&["list", "--json"]).await?, Stdio::null()).await } => sessions,
            waited = self.list_deadline() => Err(FaultKind::Timeout.because(format!("no answer in {}s", waited.as_secs()))),
        }
    }

    /// Waits as long as the host may take. A shared connection has no login to wait for, and its link may be dead.
    async fn list_deadline(&self) -> Duration {
        sleep(CONNECT_TIMEOUT).await;
        let check = async { output(ssh::command(self.host.as_str(), &["-Ocheck"]), Stdio::null()).await };
        tokio::select! {
            true = async { self.is_ssh() && check.await.is_ok_and(|check| check.status.success()) } => CONNECT_TIMEOUT,
            () = sleep(LIST_TIMEOUT - CONNECT_TIMEOUT) => LIST_TIMEOUT,
        }
    }

    pub async fn follow_sessions(&self) -> Result<HostFeed> {
        let mut command =
            tokio::process::Command::from(self.unattended(&["list", "--json", "--follow"]).await?);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn().context("cannot reach it")?;
        let lines = BufReader::new(child.stdout.take().expect("it is a pipe")).lines();
        Ok(HostFeed { child: Some(child), lines })
    }
}

impl HostFeed {
    /// After an error there are no more.
    pub async fn next(&mut self) -> Result<Vec<SessionInfo>> {
        while let Ok(Some(line)) = self.lines.next_line().await {
            // Any other line is a start-up file's.
            if let Ok(sessions) = serde_json::from_str(&line) {
                return Ok(sessions);
            }
        }
        let ended = match self.child.take() {
            Some(child) => child.wait_with_output().await.map(|output| output.stderr).unwrap_or_default(),
            None => Vec::new(),
        };
        Err(FaultKind::Disconnected.because(last_line(&ended)))
    }
}
