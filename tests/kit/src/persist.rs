//! The `persist` command, wherever it runs.

use std::process::Command;

use serde_json::Value;

use crate::wait::{eventually, retry, tail};
use crate::{Outcome, PROMPT, Run, Terminal, find_stored};

/// A user who can run `persist`.
///
/// A `line` is what would follow `persist` at a prompt. It is split into words as a shell would
/// split it, quotes included, but nothing in it is expanded.
pub trait Persist {
    /// The command, ready to run without a terminal.
    fn command(&self, line: &str) -> Command;

    /// The contents of all the files in the state folder, one after another.
    fn state_bytes(&self) -> Vec<u8>;

    /// Runs the command on a new terminal of 80 by 24.
    fn terminal(&self, line: &str) -> Terminal {
        Terminal::spawn(self.command(line))
    }

    #[track_caller]
    fn run(&self, line: &str) -> Outcome {
        self.command(line).run()
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    fn ok(&self, line: &str) -> String {
        self.run(line).ok()
    }

    /// The standard error of a command that must exit with 1.
    #[track_caller]
    fn fails(&self, line: &str) -> String {
        self.run(line).failed(1)
    }

    /// The output of a command whose `line` asks for JSON.
    #[track_caller]
    fn json(&self, line: &str) -> Value {
        let output = self.ok(line);
        serde_json::from_str(&output).unwrap_or_else(|error| panic!("persist {line}: {error} in\n{output}"))
    }

    #[track_caller]
    fn status(&self, name: &str) -> Value {
        self.json(&format!("status {name} --json"))
    }

    #[track_caller]
    fn list(&self) -> Vec<Value> {
        serde_json::from_value(self.json("list --json")).unwrap()
    }

    /// The names of all sessions, sorted.
    #[track_caller]
    fn names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.list().iter().map(|s| s["name"].as_str().unwrap().to_owned()).collect();
        names.sort();
        names
    }

    /// The pid of a running session's process.
    #[track_caller]
    fn pid(&self, name: &str) -> i32 {
        serde_json::from_value(self.status(name)["pid"].take()).expect("the session has a process")
    }

    /// The pid of a running session's holder.
    #[track_caller]
    fn holder_pid(&self, name: &str) -> i32 {
        serde_json::from_value(self.status(name)["holder_pid"].take()).expect("the session has a holder")
    }

    /// The last lines of a session, as text.
    #[track_caller]
    fn read(&self, name: &str) -> String {
        self.ok(&format!("read {name}"))
    }

    /// Attaches to a bash session, making it if need be, and waits for the prompt.
    #[track_caller]
    fn shell(&self, name: &str) -> Terminal {
        let terminal = self.terminal(&format!("attach {name}"));
        terminal.wait_for(PROMPT);
        terminal
    }

    /// Waits until the session exists and its status satisfies `holds`, and returns that status.
    #[track_caller]
    fn wait_until(&self, name: &str, holds: impl Fn(&Value) -> bool) -> Value {
        retry(&format!("the status of {name}"), || {
            let Outcome { stdout, stderr, .. } = self.run(&format!("status {name} --json"));
            serde_json::from_str(&stdout).ok().filter(&holds).ok_or(stdout + &stderr)
        })
    }

    #[track_caller]
    fn wait_state(&self, name: &str, state: &str) -> Value {
        self.wait_until(name, |status| status["state"] == state)
    }

    /// Waits until the session's last lines contain `text`, and returns them.
    #[track_caller]
    fn wait_output(&self, name: &str, text: &str) -> String {
        retry(&format!("{text:?} in {name}"), || {
            let Outcome { stdout, stderr, .. } = self.run(&format!("read {name}"));
            if stdout.contains(text) { Ok(stdout) } else { Err(tail(&stdout).to_owned() + &stderr) }
        })
    }

    /// Whether `text` is anywhere in the state folder, be it plain or compressed as sled does it.
    ///
    /// History has been through LZ4 before that, so look in it only for one of [`crate::MARKS`].
    fn is_stored(&self, text: &str) -> bool {
        !find_stored(&self.state_bytes(), text).is_empty()
    }

    /// Waits until a checkpoint of the session that has `text` in it is complete. Print `text` with
    /// [`crate::print_mark`]: if it is in the command line too, that is stored first.
    #[track_caller]
    fn wait_saved(&self, name: &str, text: &str) {
        self.wait_output(name, text);
        eventually(&format!("{text:?} to be stored"), || self.is_stored(text));
        // The directory and the title are noted a moment after the output, or when the holder is asked.
        self.status(name);
        // The store writes in order, so a change that is acknowledged now comes after the checkpoint.
        self.ok(&format!("set {name} --label saved"));
    }
}
