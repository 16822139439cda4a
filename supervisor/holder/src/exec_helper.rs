//! `persistd launch`: the process that becomes a session's program.
//!
//! It does nothing until the holder has moved it into its scope and sent the [`Launch`], so that no child can
//! escape. A failure goes back over the same socket, which a successful exec closes.

use std::convert::Infallible;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use persist_model::{Context, FaultKind, Launch, Result};
use persist_system::{daemon, inherit, tty};
use persist_wire::frame;

use crate::signals;

/// The holder's handle on a helper that has not yet been told what to run.
pub(crate) struct PendingExec {
    pid: u32,
    socket: UnixStream,
}

impl PendingExec {
    pub fn spawn(terminal: &OwnedFd) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        let mut command = Command::new(daemon::OURSELVES);
        command.arg0("persistd").arg("launch").env_clear();
        command.stdin(OwnedFd::from(theirs)).stdout(terminal.try_clone()?).stderr(terminal.try_clone()?);
        Ok(Self { pid: command.spawn()?.id(), socket })
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// Returns once the program runs, or with the reason that it cannot.
    pub fn run(mut self, launch: &Launch) -> Result<()> {
        let mut failure = String::new();
        let mut exchange = || {
            self.socket.write_all(&frame::to_bytes(launch))?;
            self.socket.shutdown(std::net::Shutdown::Write)?;
            self.socket.read_to_string(&mut failure)
        };
        exchange().context("the program died as it started; a memory or task limit may be too low")?;
        if failure.is_empty() { Ok(()) } else { Err(FaultKind::Invalid.because(failure)) }
    }
}

pub fn main() -> ExitCode {
    if let Ok(socket) = io::stdin().as_fd().try_clone_to_owned() {
        let mut socket = File::from(socket);
        let Err(fault) = become_program(&mut socket);
        _ = socket.write_all(fault.message.as_bytes());
    }
    ExitCode::from(127)
}

fn become_program(socket: &mut File) -> Result<Infallible> {
    let mut message = Vec::new();
    socket.read_to_end(&mut message).context("cannot read what to launch")?;
    let launch: Launch = frame::from_bytes(&message)?;
    take_terminal().context("cannot take the terminal")?;
    std::env::set_current_dir(launch.cwd.path())
        .context(format!("cannot enter the directory {}", launch.cwd))?;
    reset_signals();
    signals::unblock_all()?;
    inherit::adopt(&launch);
    let (program, arguments) =
        launch.command.split_first().ok_or("it is empty").context("cannot run the command")?;
    let mut command = Command::new(&**program);
    command.args(arguments.iter().map(|argument| &**argument));
    command.envs(launch.env.iter().map(|(name, value)| (&**name, &**value)));
    if let Some(pty) = tty::own_path() {
        // A variable such as GPG_TTY is read by a daemon, whose own terminal is another.
        let named = launch.env.iter().filter(|(name, value)| {
            value.path() == Path::new(tty::OWN_DEVICE) && name.to_string_lossy().ends_with("TTY")
        });
        command.envs(named.filter(|(name, _)| !launch.given.contains(name)).map(|(name, _)| (&**name, &pty)));
    }
    let error = command.exec();
    let cause = match error.kind() {
        io::ErrorKind::NotFound => match locate(&launch).map(|file| interpreter(&file)) {
            None => "command not found; check its name and PATH".to_owned(),
            // Quoted, so that the carriage return of a script saved on Windows shows.
            Some(Some(interpreter)) => {
                format!("its interpreter {interpreter:?} is missing; check its #! line")
            }
            Some(None) => "its loader is missing; check that it was built for this system".to_owned(),
        },
        io::ErrorKind::PermissionDenied => {
            "permission denied; check that it is an executable file".to_owned()
        }
        _ => error.to_string(),
    };
    Err(FaultKind::Invalid.because(format!("cannot run {program}: {cause}")))
}

fn take_terminal() -> io::Result<()> {
    rustix::process::setsid()?;
    rustix::process::ioctl_tiocsctty(io::stdout())?;
    Ok(rustix::stdio::dup2_stdin(io::stdout())?)
}

/// An ignored signal stays ignored across exec, so those of systemd or nohup would reach the shell.
#[allow(unsafe_code)]
fn reset_signals() {
    // The system call, because libc refuses the two signals that its own posix_spawn leaves ignored.
    let (default_action, set_size) = ([0_u64; 8], (libc::SIGRTMAX() as usize).div_ceil(8));
    for signal in 1..=libc::SIGRTMAX() {
        // SAFETY: an action of zeros is SIG_DFL, the array outsizes the kernel's struct, and nothing is written back.
        unsafe { libc::syscall(libc::SYS_rt_sigaction, signal, &default_action, 0_usize, set_size) };
    }
}

fn locate(launch: &Launch) -> Option<PathBuf> {
    let program = launch.command[0].path();
    if program.components().count() > 1 {
        return program.is_file().then(|| program.to_owned());
    }
    std::env::split_paths(&**launch.var("PATH")?)
        .map(|folder| folder.join(program))
        .find(|file| file.is_file())
}

/// The program on a script's `#!` line.
fn interpreter(script: &Path) -> Option<String> {
    let mut head = Vec::new();
    File::open(script).ok()?.take(256).read_to_end(&mut head).ok()?;
    let line = String::from_utf8_lossy(head.strip_prefix(b"#!")?);
    line.split([' ', '\t', '\n']).find(|word| !word.is_empty()).map(str::to_owned)
}
