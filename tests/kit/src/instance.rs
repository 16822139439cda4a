//! A persist of its own, in a scratch folder.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::process::{self, Signal};
use crate::wait::tail;
use crate::{PROMPT, Persist, Run, eventually, eventually_some};

/// A scratch `HOME` and `XDG_RUNTIME_DIR`, which make a separate persist with the direct launcher.
///
/// Commands start in the home folder. Dropping the instance ends every process that it started.
pub struct Instance {
    root: TempDir,
    persist: PathBuf,
    path: String,
}

impl Instance {
    /// `persist` is the path of that binary, with `persistd` beside it.
    pub fn new(persist: impl Into<PathBuf>) -> Self {
        let persist = persist.into();
        let path = format!("{}:{}", persist.parent().unwrap().display(), std::env::var("PATH").unwrap());
        let instance = Self { root: TempDir::with_prefix("persist-test-").unwrap(), persist, path };
        DirBuilder::new().mode(0o700).create(instance.root.path().join("run")).unwrap();
        instance.write(".bashrc", format!("PS1='{PROMPT} '\nunset HISTFILE\n"));
        // Debian's /etc/profile replaces PATH.
        instance
            .write(".bash_profile", format!("PATH={}\n. ~/.bashrc\n", shell_words::quote(&instance.path)));
        instance.write(".hushlogin", "");
        instance
    }

    pub fn home(&self) -> PathBuf {
        self.root.path().join("home")
    }

    /// The folder of persist's sockets.
    pub fn runtime_dir(&self) -> PathBuf {
        self.root.path().join("run/persist")
    }

    /// The folder of this machine's store and log. Persist must have run.
    #[track_caller]
    pub fn state_dir(&self) -> PathBuf {
        let machines = fs::read_dir(self.home().join(".local/state/persist")).unwrap();
        machines.map(|entry| entry.unwrap().path()).find(|path| path.is_dir()).expect("persist has run")
    }

    /// Writes a file under the home folder, with its parents.
    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.home().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// Writes an executable file under the home folder.
    pub fn write_program(&self, path: &str, contents: &str) -> PathBuf {
        // By another process: our children share our open files until they exec, and a file open for writing cannot run.
        let path = self.home().join(path);
        self.program("install")
            .args(["-D", "/dev/stdin"])
            .arg(&path)
            .run_with_input(contents.as_bytes())
            .ok();
        path
    }

    /// Writes config.toml.
    pub fn configure(&self, toml: &str) {
        self.write(".config/persist/config.toml", toml);
    }

    /// Waits until a file under the home folder ends with a newline, and returns its text, trimmed.
    #[track_caller]
    pub fn wait_file(&self, path: &str) -> String {
        let text = || fs::read_to_string(self.home().join(path)).ok().filter(|text| text.ends_with('\n'));
        eventually_some(&format!("the file {path}"), text).trim().to_owned()
    }

    /// Any program, in this instance's environment and nothing of the caller's but `PATH`.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let bash = std::env::split_paths(&self.path).map(|dir| dir.join("bash")).find(|path| path.exists());
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs([("PATH", self.path.as_str()), ("TERM", "xterm-256color"), ("LANG", "C.UTF-8")])
            // As on a desktop, the profile counts as read.
            .env("XDG_CURRENT_DESKTOP", "test")
            .env("SHELL", bash.expect("bash is installed"))
            .env("HOME", self.home())
            .env("XDG_RUNTIME_DIR", self.root.path().join("run"))
            .current_dir(self.home());
        command
    }

    /// A bash script, in which `persist` is the binary under test.
    pub fn bash(&self, script: &str) -> Command {
        let mut command = self.program("bash");
        command.args(["--norc", "-c", script]);
        command
    }

    /// Starts a detached session that runs a bash script.
    #[track_caller]
    pub fn start(&self, name_and_options: &str, script: &str) {
        self.ok(&format!("new {name_and_options} -- bash -c {}", shell_words::quote(script)));
    }

    #[track_caller]
    pub fn supervisor_pid(&self) -> i32 {
        eventually_some("a supervisor", || {
            let pid = fs::read_to_string(self.runtime_dir().join("supervisor.pid")).ok()?;
            pid.trim().parse().ok().filter(|&pid| process::is_alive(pid))
        })
    }

    /// Asks the supervisor to exit, and waits until it has. The next command starts another.
    #[track_caller]
    pub fn stop_supervisor(&self) {
        let pid = self.supervisor_pid();
        process::signal(pid, Signal::TERM);
        process::wait_gone(pid);
    }

    /// Every process that this instance started: they all inherit its folder in their environment.
    pub fn processes(&self) -> Vec<i32> {
        process::with_environment(self.root.path().as_os_str().as_bytes())
    }

    /// What a machine's crash does: every process goes at once, and the runtime folder with them.
    pub fn crash(&self) {
        eventually("the instance's processes to end", || {
            let pids = self.processes();
            // Frozen first, so that none of them can act on the death of another.
            pids.iter().for_each(|&pid| process::signal(pid, Signal::STOP));
            pids.iter().for_each(|&pid| process::signal(pid, Signal::KILL));
            pids.iter().for_each(|&pid| process::wait_gone(pid));
            pids.is_empty()
        });
        let _ = fs::remove_dir_all(self.runtime_dir());
    }

    /// Every regular file in the state folder.
    pub fn state_files(&self) -> Vec<PathBuf> {
        files_under(&self.home().join(".local/state"))
    }

    fn show_logs(&self) {
        for log in self.state_files().iter().filter(|path| path.extension() == Some("log".as_ref())) {
            eprintln!("--- {}\n{}", log.display(), tail(&fs::read_to_string(log).unwrap_or_default()));
        }
    }
}

impl Persist for Instance {
    fn command(&self, line: &str) -> Command {
        let mut command = self.program(&self.persist);
        command.args(shell_words::split(line).unwrap());
        command
    }

    fn state_bytes(&self) -> Vec<u8> {
        self.state_files().iter().flat_map(fs::read).collect::<Vec<_>>().concat()
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        self.crash();
        if std::thread::panicking() {
            self.show_logs();
        }
    }
}

fn files_under(dir: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.flat_map(|path| if path.is_file() { vec![path] } else { files_under(&path) }).collect()
}
