//! Real Debian systems with systemd, logind, polkit and sshd, for tests that run as root.
//!
//! Each has the ordinary users `dev` (who may sudo) and `other`, `KillUserProcesses=yes`, and the
//! binaries of `PERSIST_BIN_DIR` in /usr/local/bin. `tests/host/image` builds their files.

mod container;
mod qemu;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub use container::{Container, Release};
pub use qemu::Qemu;

use crate::wait::tail;
use crate::{Outcome, PROMPT, Persist, Run, Terminal, eventually};

pub trait Host: Sized {
    /// The ssh client, with the options that make `USER@127.0.0.1` this host.
    fn ssh(&self) -> Command;

    /// A bash script that runs as root.
    fn root_command(&self, script: &str) -> Command;

    /// Runs a bash script as root, and returns its output, trimmed. Every command in it must succeed.
    #[track_caller]
    fn root(&self, script: &str) -> String {
        self.root_command(&format!("set -e\n{script}")).run().ok().trim().to_owned()
    }

    /// Whether a bash script succeeds when root runs it.
    #[track_caller]
    fn test(&self, script: &str) -> bool {
        self.root_command(script).run().code == 0
    }

    /// Waits until a bash script succeeds when root runs it.
    #[track_caller]
    fn wait(&self, script: &str) {
        eventually(script, || self.test(script));
    }

    fn user(&self, name: &'static str) -> User<'_, Self> {
        User { host: self, name }
    }
}

/// Someone with an account on a test host. Each of their commands is a login of its own.
pub struct User<'a, H> {
    host: &'a H,
    name: &'static str,
}

impl<H: Host> User<'_, H> {
    /// `ssh OPTIONS USER@HOST`, to which a remote command can be added.
    pub fn ssh(&self, options: &[&str]) -> Command {
        let mut ssh = self.host.ssh();
        ssh.args(options).arg(format!("{}@127.0.0.1", self.name));
        ssh
    }

    /// Logs in on a terminal, and waits for the prompt. Dropping the terminal kills the ssh client.
    #[track_caller]
    pub fn login(&self) -> Terminal {
        let terminal = Terminal::spawn(self.ssh(&["-t"]));
        terminal.wait_for(PROMPT);
        terminal
    }

    #[track_caller]
    pub fn try_sh(&self, script: &str) -> Outcome {
        self.ssh(&[]).arg(format!("set -e\n{script}")).run()
    }

    /// Runs a bash script, and returns its output, trimmed. Every command in it must succeed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.try_sh(script).ok().trim().to_owned()
    }

    /// Waits until logind has ended all of this user's logins, and whatever it ends with them.
    #[track_caller]
    pub fn wait_logged_out(&self) {
        let slice = format!("/sys/fs/cgroup/user.slice/user-$(id -u {}).slice", self.name);
        self.host.wait(&format!("! grep -qs . {slice}/session-*.scope/cgroup.procs"));
        self.host.wait("[ -z \"$(systemctl list-jobs --no-legend)\" ]");
    }

    fn persist(&self, options: &[&str], line: &str) -> Command {
        let mut ssh = self.ssh(options);
        ssh.arg("persist").arg(shell_words::join(shell_words::split(line).unwrap()));
        ssh
    }
}

impl<H: Host> Persist for User<'_, H> {
    fn command(&self, line: &str) -> Command {
        self.persist(&[], line)
    }

    fn state_bytes(&self) -> Vec<u8> {
        let script = format!("find ~{}/.local/state -type f -exec cat {{}} +", self.name);
        self.host.root_command(&script).stdin(Stdio::null()).output().unwrap().stdout
    }

    fn terminal(&self, line: &str) -> Terminal {
        Terminal::spawn(self.persist(&["-t"], line))
    }
}

/// The folder of an image, which is built if it is not in the cache.
fn image(name: &str) -> PathBuf {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../host/image");
    let output = Command::new(script).arg(name).stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "cannot build the {name} image");
    String::from_utf8(output.stdout).unwrap().trim().into()
}

/// The binaries under test.
pub fn binaries() -> [PathBuf; 2] {
    let dir = std::env::var_os("PERSIST_BIN_DIR").expect("PERSIST_BIN_DIR names the folder of the binaries");
    ["persist", "persistd"].map(|name| Path::new(&dir).join(name))
}

/// Options that keep ssh from the caller's own configuration, keys and known hosts.
fn ssh_options(image: &Path) -> Vec<String> {
    let identity = format!("IdentityFile={}", image.join("key").display());
    let options = [
        &identity,
        "IdentitiesOnly=yes",
        "BatchMode=yes",
        "StrictHostKeyChecking=no",
        "UserKnownHostsFile=/dev/null",
        "LogLevel=ERROR",
        "EscapeChar=none",
        "SetEnv=TERM=xterm-256color LANG=C.UTF-8",
        // The default exchange takes most of a login's time.
        "KexAlgorithms=curve25519-sha256",
    ];
    options.iter().map(|option| format!("-o{option}")).chain(["-F/dev/null".into()]).collect()
}

fn show_journal(host: &impl Host) {
    let script =
        "timeout 10 journalctl --no-pager --no-hostname -o short-precise -n 300 _UID=1000 | grep -i persist";
    if let Ok(output) = host.root_command(script).stdin(Stdio::null()).output() {
        eprintln!("--- the test host's journal\n{}", tail(&String::from_utf8_lossy(&output.stdout)));
    }
}
