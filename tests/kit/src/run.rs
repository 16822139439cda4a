//! Running a command to its end.

use std::io::{Read, Seek, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};

use crate::wait::{eventually_some, tail};

/// How a command ended and what it printed.
#[derive(Debug)]
pub struct Outcome {
    /// As a shell reports it: 128+N for a signal.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    command: String,
}

impl Outcome {
    /// The standard output of a command that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        self.expect(0).stdout
    }

    /// The standard error of a command that must have failed with `code`.
    #[track_caller]
    pub fn failed(self, code: i32) -> String {
        self.expect(code).stderr
    }

    #[track_caller]
    fn expect(self, code: i32) -> Self {
        let Self { command, stdout, stderr, .. } = &self;
        assert_eq!(self.code, code, "the exit status of {command}\n{}{}", tail(stdout), tail(stderr));
        self
    }
}

/// Like [`Command::output`], with a deadline.
pub trait Run {
    #[track_caller]
    fn run(&mut self) -> Outcome {
        self.run_with_input(b"")
    }

    fn run_with_input(&mut self, input: &[u8]) -> Outcome;
}

impl Run for Command {
    #[track_caller]
    fn run_with_input(&mut self, input: &[u8]) -> Outcome {
        // Files, because a pipe stays open for as long as anything that the command left behind.
        let [mut stdin, stdout, stderr] = [(); 3].map(|()| tempfile::tempfile().unwrap());
        stdin.write_all(input).unwrap();
        stdin.rewind().unwrap();
        self.stdin(stdin).stdout(stdout.try_clone().unwrap()).stderr(stderr.try_clone().unwrap());

        // Without ssh's options, which would bury the rest.
        let args: Vec<_> = self.get_args().filter(|arg| !arg.as_encoded_bytes().starts_with(b"-o")).collect();
        let command = format!("{:?} {args:?}", self.get_program());
        let mut child = self.spawn().unwrap_or_else(|error| panic!("cannot start {command}: {error}"));
        let status = eventually_some(&format!("{command} to end"), || child.try_wait().unwrap());
        let [stdout, stderr] = [stdout, stderr].map(|mut file| {
            let mut bytes = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
            String::from_utf8_lossy(&bytes).into_owned()
        });
        Outcome { code: shell_status(status), stdout, stderr, command }
    }
}

pub(crate) fn shell_status(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap())
}
