//! The tools under comparison, each in a scratch home of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use persist_testkit::{Instance, eventually};

use crate::line::Line;

/// Command lines, in which `NAME` is the session and `SCRIPT` the program that it runs.
#[derive(Clone, Copy)]
pub struct Tool {
    pub name: &'static str,
    open: &'static str,
    detached: Option<&'static str>,
    attach: Option<&'static str>,
}

pub const PERSIST: Tool = Tool {
    name: "persist",
    open: "persist attach NAME -- SCRIPT",
    detached: Some("persist new NAME --size 120x40 -- SCRIPT"),
    attach: Some("persist attach NAME"),
};

pub const TMUX: Tool = Tool {
    name: "tmux",
    open: "tmux -S tmux.sock new -s NAME SCRIPT --",
    detached: Some("tmux -S tmux.sock new -d -x 120 -y 40 -s NAME SCRIPT --"),
    attach: Some("tmux -S tmux.sock attach -t NAME"),
};

const OTHERS: [Tool; 5] = [
    Tool {
        name: "dtach",
        open: "dtach -c NAME.sock -r none SCRIPT",
        detached: Some("dtach -n NAME.sock SCRIPT"),
        attach: None,
    },
    TMUX,
    Tool {
        name: "screen",
        open: "screen -U -h 10000 -S NAME SCRIPT",
        detached: Some("screen -U -h 10000 -dmS NAME SCRIPT"),
        attach: Some("screen -U -x NAME"),
    },
    // These two are started through a terminal, which is then closed.
    Tool {
        name: "shpool",
        open: "shpool attach --cmd SCRIPT NAME",
        detached: None,
        attach: Some("shpool attach --force NAME"),
    },
    Tool {
        name: "zellij",
        open: "zellij -s NAME options --default-shell SCRIPT",
        detached: None,
        attach: Some("zellij attach NAME"),
    },
];

const BARE: Tool = Tool { name: "bare pty", open: "SCRIPT", detached: None, attach: None };

/// Those that are installed, with persist last.
pub fn installed() -> Vec<Tool> {
    let others = OTHERS.into_iter().filter(|tool| on_path(tool.name).is_some());
    [BARE].into_iter().chain(others).chain([PERSIST]).collect()
}

/// With its whole path a program is started in the same way as any other, and no search is timed.
fn on_path(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let ours = persist_testkit::host::binaries()[0].with_file_name("");
    [ours]
        .into_iter()
        .chain(std::env::split_paths(&path))
        .map(|folder| folder.join(name))
        .find(|it| it.exists())
}

/// A tool at work. Dropping it ends all that it started.
pub struct Running {
    pub tool: Tool,
    pub instance: Instance,
}

impl Running {
    pub fn new(tool: Tool) -> Self {
        let instance = Instance::new(&persist_testkit::host::binaries()[0]);
        // The same history for all, and no greeting in the way.
        instance.write(".tmux.conf", "set -g history-limit 10000\n");
        instance.write(
            ".config/shpool/config.toml",
            "session_restore_mode = { lines = 10000 }\nprompt_prefix = \"\"\n",
        );
        instance.write(".config/zellij/config.kdl", "show_startup_tips false\nshow_release_notes false\n");
        Self { tool, instance }
    }

    pub fn can_detach(&self) -> bool {
        self.tool.detached.or(self.tool.attach).is_some()
    }

    pub fn command(&self, template: &str, name: &str) -> Command {
        let script = self.instance.home().join(name);
        let fill = |word: &str| word.replace("NAME", name).replace("SCRIPT", script.to_str().unwrap());
        let mut words = template.split_whitespace().map(fill);
        let mut command = self.instance.program(on_path(&words.next().unwrap()).unwrap());
        let home = self.instance.home();
        command.args(words).env("SCREENDIR", home.join("screens")).env("TMPDIR", home);
        command
    }

    /// The command that starts a session running `script`, attached.
    pub fn opener(&self, name: &str, script: &str) -> Command {
        // shpool would start it in the real home.
        let home = self.instance.home();
        self.instance.write_program(name, &format!("#!/bin/sh\nHOME='{}'; cd\n{script}\n", home.display()));
        self.command(self.tool.open, name)
    }

    /// Starts `script` attached, and returns once it has begun.
    pub fn open(&self, name: &str, script: &str) -> Line {
        let mut line = Line::open(self.opener(name, &format!("echo BEGUN\n{script}")));
        line.wait("BEGUN");
        line
    }

    pub fn start_detached(&self, name: &str, script: &str) {
        let Some(template) = self.tool.detached else {
            drop(self.open(name, &format!("until [ -e {name}.go ]; do sleep 0.1; done\n{script}")));
            return drop(self.instance.write(&format!("{name}.go"), ""));
        };
        self.opener(name, script);
        let mut command = self.command(template, name);
        assert!(command.stdin(Stdio::null()).status().unwrap().success(), "{command:?}");
    }

    /// Starts a detached session that has printed `file` and then `LAST-LINE`, and sleeps.
    pub fn start_filled(&self, name: &str, file: &Path) {
        self.start_detached(
            name,
            &format!("cat {}; echo LAST-LINE; : > {name}.done; exec sleep 9999", file.display()),
        );
        eventually("the output", || self.instance.home().join(format!("{name}.done")).exists());
    }

    pub fn attacher(&self, name: &str) -> Option<Command> {
        self.tool.attach.map(|template| self.command(template, name))
    }

    /// The tool's own processes, without the programs that it runs.
    pub fn own_processes(&self) -> Vec<i32> {
        let is_own = |pid: &i32| {
            let name = fs::read_to_string(format!("/proc/{pid}/comm")).unwrap_or_default();
            name.to_lowercase().starts_with(self.tool.name)
        };
        self.instance.processes().into_iter().filter(is_own).collect()
    }

    /// Proportional set size, in MB.
    pub fn memory(&self) -> f64 {
        self.own_processes().into_iter().map(memory_of).sum()
    }

    /// How often the tool's threads have gone to sleep so far.
    pub fn sleeps(&self) -> f64 {
        let threads = self
            .own_processes()
            .into_iter()
            .flat_map(|pid| fs::read_dir(format!("/proc/{pid}/task")))
            .flatten();
        threads
            .flatten()
            .map(|thread| figure(&thread.path().join("status"), "voluntary_ctxt_switches:"))
            .sum()
    }
}

pub fn memory_of(pid: i32) -> f64 {
    megabytes(pid, "Pss:")
}

/// Without code, of which a process's share depends on what the others have run.
pub fn data_of(pid: i32) -> f64 {
    megabytes(pid, "Anonymous:")
}

fn megabytes(pid: i32, kind: &str) -> f64 {
    figure(format!("/proc/{pid}/smaps_rollup").as_ref(), kind) * 1024.0 / 1e6
}

fn figure(file: &Path, name: &str) -> f64 {
    let text = fs::read_to_string(file).unwrap_or_default();
    text.lines()
        .find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
        .unwrap_or(0.0)
}
