//! The process that carries one connection of a link: ssh, or its counterpart for a paired host.

use std::future::pending;
use std::pin::Pin;
use std::process::Stdio;
use std::time::Duration;

use persist_client::remote::Route;
use persist_client::{link, os};
use persist_model::{Context, Result};
use rustix::process::Signal;
use tokio::io::{AsyncBufReadExt, BufReader, Split};
use tokio::process::{Child, ChildStderr, Command};
use tokio::time::timeout;

use super::connecting;

/// For a process that has been told to go, or has nothing left to do.
const GRACE: Duration = Duration::from_secs(1);

pub enum Event {
    /// A line on its standard error, such as a login's banner.
    Said(String),
    Ended(u8),
    /// The network does not answer.
    Unreachable,
}

pub struct Transport {
    child: Child,
    errors: Split<BufReader<ChildStderr>>,
    unreachable: Pin<Box<dyn Future<Output = ()>>>,
}

impl Transport {
    pub fn spawn(route: &Route, ssh_options: &[String], link: &mut link::Client) -> Result<Self> {
        let command = route.persist(ssh_options, &["link".into()])?;
        let doing = format!("cannot run {}", command.get_program().display());
        let mut command = Command::from(command);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn().context(doing)?;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((input, output), errors) = pipes.expect("all three are pipes");
        link.connect(input, output);
        let unreachable: Pin<Box<dyn Future<Output = ()>>> = match child.id().filter(|_| route.is_ssh()) {
            Some(pid) => Box::pin(connecting::until_unreachable(pid)),
            None => Box::pin(pending()),
        };
        Ok(Self { child, errors: BufReader::new(errors).split(b'\n'), unreachable })
    }

    /// The end of its pipes may never come, since a shared connection or a proxy can keep them open.
    pub async fn next(&mut self, is_impatient: bool) -> Event {
        tokio::select! {
            biased;
            Ok(Some(line)) = self.errors.next_segment() => Event::Said(String::from_utf8_lossy(&line).trim_end().into()),
            status = self.child.wait() => Event::Ended(status.map_or(1, os::shell_status)),
            () = &mut self.unreachable, if is_impatient => Event::Unreachable,
        }
    }

    /// With `proxies`, those that ssh has started go too. One that is still connecting would outlive it.
    pub async fn stop(mut self, proxies: bool) {
        let Some(pid) = self.child.id() else { return };
        let others = if proxies { os::descendants(pid) } else { Vec::new() };
        // Not SIGKILL: ssh may be at a prompt, and must give the terminal back.
        [pid]
            .into_iter()
            .chain(others.iter().map(|proxy| proxy.pid))
            .for_each(|pid| os::signal(pid, Signal::TERM));
        _ = timeout(GRACE, self.child.wait()).await;
    }
}
