//! Work that tmux's server would do on its own: shell commands, and what goes on after the call has returned.

use std::io::{Seek, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use persist_client::Client;
use persist_client::layout::process_id;
use persist_model::holder::Input;
use persist_model::layout::{Place, ProcessId, Server};
use persist_model::{Context as _, Result};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;

use crate::call::{Call, Context};
use crate::console::Output;

/// With only this argument, the program reads a job from its standard input.
pub const FLAG: &str = "--job";

#[derive(Serialize, Deserialize)]
pub enum Job {
    Task(Task),
    Pipe(Pipe),
}

/// A delay, a shell command and tmux's commands, each of which may be missing.
#[derive(Default, Serialize, Deserialize)]
pub struct Task {
    pub delay: Duration,
    pub shell: Option<String>,
    pub directory: Option<PathBuf>,
    /// Whose session gives the environment.
    pub place: Option<Place>,
    /// The shell command's output and a failure are shown, as by `run-shell`.
    pub is_shown: bool,
    pub shows_errors: bool,
    pub on_success: Vec<String>,
    pub on_failure: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Pipe {
    pub place: Place,
    pub shell: String,
    pub gets_output: bool,
    pub gives_input: bool,
}

#[derive(Serialize, Deserialize)]
struct Order {
    socket: String,
    context: Context,
    job: Job,
}

impl Call<'_> {
    /// Has another process do the job. Its standard output is a pipe, which closes when it is under way.
    pub fn spawn(&mut self, job: Job, context: Context) -> Result<(ProcessId, std::io::PipeReader)> {
        let order = Order { socket: self.server.socket.clone(), context, job };
        let spawn = || -> std::io::Result<_> {
            let mut file =
                std::fs::File::from(rustix::fs::memfd_create("job", rustix::fs::MemfdFlags::CLOEXEC)?);
            file.write_all(&serde_json::to_vec(&order)?).and_then(|()| file.rewind())?;
            let (ready, writer) = std::io::pipe()?;
            let mut command = tokio::process::Command::new("/proc/self/exe");
            let child = command
                .arg0("tmux")
                .arg(FLAG)
                .process_group(0)
                .stdin(file)
                .stdout(writer)
                .stderr(Stdio::null())
                .spawn()?;
            Ok((child.id().and_then(process_id).unwrap_or_default(), ready))
        };
        let spawned = spawn().context("cannot start a background job")?;
        // The hooks of a server's last session still have a server to run in.
        if self.server.sessions.is_empty() {
            self.server.starter = Some(spawned.0);
        }
        Ok(spawned)
    }

    pub async fn run_task(&mut self, task: Task) -> Result<()> {
        let shell = task
            .shell
            .as_ref()
            .map(|line| self.shell(line, task.place, task.directory.as_deref()))
            .transpose()?;
        if shell.is_some() || !task.delay.is_zero() {
            self.release().await?;
            tokio::time::sleep(task.delay).await;
        }
        let mut has_succeeded = true;
        if let Some((mut shell, line)) = shell.zip(task.shell.as_ref()) {
            let run = async {
                let (mut reader, writer) = pipe()?;
                shell.stdout(if task.is_shown { writer.try_clone()?.into() } else { Stdio::null() });
                let mut child = shell
                    .stderr(if task.shows_errors { writer.try_clone()?.into() } else { Stdio::null() })
                    .spawn()?;
                drop((shell, writer));
                let mut output = Vec::new();
                reader.read_to_end(&mut output).await?;
                std::io::Result::Ok((child.wait().await?, output))
            };
            let (status, output) = run.await.context(format!("failed to run command: {line}"))?;
            has_succeeded = status.success();
            if task.is_shown {
                String::from_utf8_lossy(&output).lines().for_each(|line| self.print(line));
                match (status.code(), status.signal().unwrap_or_default()) {
                    (Some(0), _) => {}
                    (Some(code), _) => self.print(&format!("'{line}' returned {code}")),
                    (None, signal) => self.print(&format!("'{line}' terminated by signal {signal}")),
                }
                self.status = persist_client::os::shell_status(status);
            }
        }
        let lines = if has_succeeded { task.on_success } else { task.on_failure };
        let lines = lines.iter().map(|line| self.parse(line)).collect::<Result<_>>()?;
        self.run_nested(lines, self.context.clone()).await
    }

    /// Runs until the pane has another pipe, or none. `ready` is closed once no output can be missed.
    async fn run_pipe(
        &mut self,
        Pipe { place, shell, gets_output, gives_input }: Pipe,
        ready: OwnedFd,
    ) -> Result<()> {
        let (client, own) = (self.client, Some(self.process));
        let is_wanted =
            move |server: &Server| server.panes.get(&place.pane).is_some_and(|pane| pane.pipe == own);
        if !is_wanted(&self.server) {
            return Ok(());
        }
        let (record, mut shell) =
            (self.record(place).clone(), self.shell(&shell, self.relocate(place), None)?);
        self.release().await?;
        let doing = "cannot run the pipe's command";
        let (for_shell, from_pane) = std::io::pipe().context(doing)?;
        shell.stdin(if gets_output { for_shell.into() } else { Stdio::null() });
        shell.stdout(if gives_input { Stdio::piped() } else { Stdio::null() }).stderr(Stdio::null());
        let mut child = shell.spawn().context(doing)?;
        drop(shell);
        let tap = if gets_output { Some(client.tap(&record, from_pane.as_fd()).await?) } else { None };
        drop(ready);
        let typed = child.stdout.take();
        let work = async {
            let (mut typed, mut bytes) = (typed, vec![0; 16 << 10]);
            while let Some(Ok(count @ 1..)) =
                futures_util::future::OptionFuture::from(typed.as_mut().map(|typed| typed.read(&mut bytes)))
                    .await
            {
                _ = client.send(&record, vec![Input::Raw { bytes: bytes[..count].to_vec() }]).await;
            }
            child.wait().await
        };
        let stop = async {
            tokio::select! {
                _ = work => {}
                _ = self.wait_until(|server| !is_wanted(server)) => {}
            }
        };
        match tap {
            Some(tap) => tap.run(stop).await,
            None => stop.await,
        }
        Ok(())
    }
}

/// A pipe whose reading end does not block.
pub fn pipe() -> std::io::Result<(tokio::net::unix::pipe::Receiver, std::io::PipeWriter)> {
    let (reader, writer) = std::io::pipe()?;
    Ok((tokio::net::unix::pipe::Receiver::from_owned_fd(reader.into())?, writer))
}

/// The whole of a process that `spawn` has started.
pub async fn run_given(client: &Client, output: &dyn Output) -> Result<u8> {
    let Order { socket, context, job } =
        serde_json::from_reader(std::io::stdin()).context("cannot read the job")?;
    let quieten = || -> std::io::Result<OwnedFd> {
        let ready = std::io::stdout().as_fd().try_clone_to_owned()?;
        rustix::stdio::dup2_stdout(std::fs::File::options().write(true).open("/dev/null")?)?;
        Ok(ready)
    };
    let ready = quieten().context("cannot start the job")?;
    let mut call = Call::new(client, output, socket);
    call.context = context;
    call.acquire().await?;
    match job {
        Job::Task(mut task) => {
            task.place = task.place.and_then(|place| call.relocate(place));
            _ = call.run_task(task).await;
        }
        Job::Pipe(pipe) => call.run_pipe(pipe, ready).await?,
    }
    call.finish().await?;
    call.exit().await
}
