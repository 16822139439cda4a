//! Each command beside the one that a script would give tmux for the same job, with 20 sessions and with 200.

use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use persist_testkit::{PROMPT, Run};

use crate::compare::{SETTLE, file};
use crate::line::Line;
use crate::servers::{Mcp, Web};
use crate::tool::{PERSIST, Running, TMUX};
use crate::{is_wanted, median, output, time};

const ROUNDS: usize = 31;
const LINES: usize = 1000;

/// tmux and persist, each with the same sessions.
struct Pair {
    tmux: Running,
    persist: Running,
}

/// tmux's milliseconds, and persist's.
type Times = [f64; 2];
type Row = (&'static str, fn(&Pair) -> Times);

const ROWS: [Row; 14] = [
    ("`send`", |pair| pair.commands("send-keys -t s1 text", "send s1 text", "")),
    ("`read --screen`", |pair| pair.commands("capture-pane -p -t s1", "read s1 --screen", "LAST-LINE")),
    ("`tmux capture-pane`", |pair| pair.emulated("capture-pane -p -t s1", "LAST-LINE")),
    ("`tmux send-keys`", |pair| pair.emulated("send-keys -t s1 text", "")),
    ("`list`", |pair| pair.commands("list-sessions", "list", "s19")),
    ("`tmux list-panes -a`", |pair| pair.emulated("list-panes -a", "s19")),
    ("`new`, detached", |pair| pair.lives()[0]),
    ("`kill`", |pair| pair.lives()[1]),
    ("`run`", Pair::run),
    ("`search`", Pair::search),
    ("`top`, until it shows a preview", Pair::top),
    ("A new editor tab, until its prompt", Pair::tab),
    ("MCP's `list`", |pair| pair.served(Mcp::start(&pair.persist), Mcp::list)),
    ("The web page's list", |pair| pair.served(Web::start(&pair.persist), Web::list)),
];

pub fn run(words: &[&str]) {
    let rows: Vec<Row> = ROWS.into_iter().filter(|(title, _)| is_wanted(title, words)).collect();
    let [usual, large] = [20, 200].map(|count| {
        let pair = Pair::new(count);
        rows.iter().map(|(_, measure)| measure(&pair)).collect::<Vec<_>>()
    });
    println!(
        "| ms | tmux, 20 sessions | persist | ratio | tmux, 200 | persist | ratio |\n|{}",
        "---|".repeat(7)
    );
    let cells = |[theirs, ours]: Times| format!("{theirs:.2} | {ours:.2} | {:.2}", ours / theirs);
    for (((title, _), usual), large) in rows.iter().zip(usual).zip(large) {
        println!("| {title} | {} | {} |", cells(usual), cells(large));
    }
}

/// The medians of rounds in which the two take turns.
fn in_turns(mut round: impl FnMut(usize) -> Times) -> Times {
    let rounds: Vec<Times> = (0..ROUNDS).map(&mut round).collect();
    [0, 1].map(|side| median(rounds.iter().map(|round| round[side])))
}

/// Milliseconds, for work that begins on a quiet machine and must say `expected`.
fn timed(expected: &str, work: impl FnOnce() -> String) -> f64 {
    sleep(Duration::from_millis(10));
    let mut said = String::new();
    let seconds = time(|| said = work());
    assert!(said.contains(expected), "no {expected:?} in {said:?}");
    1e3 * seconds
}

fn timed_command(mut command: Command, expected: &str) -> f64 {
    timed(expected, || {
        let output = command.output().unwrap();
        assert!(output.status.success(), "{command:?}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    })
}

fn timed_terminal(command: Command, expected: &str) -> f64 {
    let mut line = None;
    timed("", || {
        line.insert(Line::open(command)).wait(expected);
        String::new()
    })
}

impl Pair {
    /// The sessions are tmux's panes on both sides, so that either command line can name them.
    fn new(count: usize) -> Self {
        let (pair, history) = (
            Self { tmux: Running::new(TMUX), persist: Running::new(PERSIST) },
            file(&output::log_lines(LINES)),
        );
        let script = format!("cat {}; echo LAST-LINE; stty -echo; exec sleep 9999", history.path().display());
        for name in (1..count).map(|number| format!("s{number}")).chain(["shell".to_owned()]) {
            let line = format!("new-session -d -x 120 -y 40 -s {name}");
            for mut command in [pair.tmux(&line), pair.persist(&format!("tmux {line}"))] {
                command.args((name != "shell").then_some(&script)).run().ok();
            }
        }
        sleep(SETTLE);
        pair
    }

    fn tmux(&self, line: &str) -> Command {
        self.tmux.command(&format!("tmux -S tmux.sock {line}"), "")
    }

    fn persist(&self, line: &str) -> Command {
        self.persist.command(&format!("persist {line}"), "")
    }

    fn commands(&self, theirs: &str, ours: &str, expected: &str) -> Times {
        in_turns(|_| [self.tmux(theirs), self.persist(ours)].map(|command| timed_command(command, expected)))
    }

    fn emulated(&self, line: &str, expected: &str) -> Times {
        self.commands(line, &format!("tmux {line}"), expected)
    }

    /// Making a session, and killing it once it has settled.
    fn lives(&self) -> [Times; 2] {
        let mut kills = Vec::new();
        let starts = in_turns(|_| {
            let both = |commands: [Command; 2]| commands.map(|command| timed_command(command, ""));
            let started =
                both([self.tmux("new-session -d -s new sleep 9999"), self.persist("new new -- sleep 9999")]);
            kills.push(both([self.tmux("kill-session -t new"), self.persist("kill new")]));
            started
        });
        [starts, in_turns(|round| kills[round])]
    }

    /// tmux has the shell signal the command's end, and then shows the screen.
    fn run(&self) -> Times {
        let tmux = self.tmux("").get_program().to_str().unwrap().to_owned();
        in_turns(|round| {
            let line = format!("echo $((1000 + {round}))");
            let mut theirs = self.tmux("send-keys -t shell");
            theirs.arg(format!("{line}; {tmux} wait-for -S ran"));
            theirs.args("Enter ; wait-for ran ; capture-pane -p -t shell".split(' '));
            let mut ours = self.persist("run shell --");
            ours.arg(line);
            [theirs, ours].map(|command| timed_command(command, &(1000 + round).to_string()))
        })
    }

    /// tmux prints every pane's history in one call, for grep.
    fn search(&self) -> Times {
        let panes = self.tmux("list-panes -a -F #D").run().ok();
        let captures: Vec<_> = panes.lines().map(|pane| format!("capture-pane -p -S- -t{pane}")).collect();
        let theirs = format!("tmux -S tmux.sock {} | grep LAST-", captures.join(" \\; "));
        in_turns(|_| {
            [self.tmux.instance.bash(&theirs), self.persist.instance.bash("persist search LAST- | cat")]
                .map(|command| timed_command(command, "LAST-LINE"))
        })
    }

    /// Against tmux's showing one session.
    fn top(&self) -> Times {
        in_turns(|_| {
            [self.tmux("attach -t s1"), self.persist("top")].map(|it| timed_terminal(it, "LAST-LINE"))
        })
    }

    /// A closed tab takes its unused shell with it.
    fn tab(&self) -> Times {
        in_turns(|_| {
            let theirs = self.tmux("new-session bash ; set destroy-unattached");
            let times =
                [theirs, self.persist("shell -- bash")].map(|command| timed_terminal(command, PROMPT));
            self.persist("prune").run().ok();
            times
        })
    }

    /// A server for tmux would run `list-sessions` for each request.
    fn served<S>(&self, mut server: S, list: fn(&mut S) -> String) -> Times {
        in_turns(|_| [timed_command(self.tmux("list-sessions"), "s19"), timed("s19", || list(&mut server))])
    }
}
