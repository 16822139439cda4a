//! persist beside the other tools. Prints a Markdown table of medians.

use std::fs;
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use persist_testkit::Run;
use tempfile::NamedTempFile;

use crate::line::Line;
use crate::output::{self, Kind};
use crate::tool::{self, Running, Tool};
use crate::{is_wanted, median, quantile, time};

const MB: usize = 1_000_000;
/// Long enough for every tool to have saved and gone quiet.
pub const SETTLE: Duration = Duration::from_secs(4);

struct Table<'a> {
    tools: Vec<Tool>,
    words: &'a [&'a str],
}

impl Table<'_> {
    /// Measures each tool `rounds` times, in turns. `None` is for a tool that cannot do it.
    fn row(&self, title: &str, against: &str, rounds: usize, measure: impl Fn(&Running) -> Option<f64>) {
        if !is_wanted(title, self.words) {
            return;
        }
        let mut samples = vec![Vec::new(); self.tools.len()];
        for _ in 0..rounds {
            self.tools
                .iter()
                .zip(&mut samples)
                .for_each(|(&tool, samples)| samples.extend(measure(&Running::new(tool))));
        }
        let medians: Vec<Option<f64>> =
            samples.into_iter().map(|all| (!all.is_empty()).then(|| median(all))).collect();
        let of = |name: &str| {
            self.tools.iter().zip(&medians).find(|(tool, _)| tool.name == name).and_then(|(_, value)| *value)
        };
        let ratio = of("persist").zip(of(against).filter(|&other| other > 0.0));
        let ratio = ratio.map(|(ours, other)| format!("{:.2}x {against}", ours / other)).unwrap_or_default();
        let cell = |value: &Option<f64>| {
            value.map(|value| format!("{value:.*}", if value < 10.0 { 2 } else { 0 })).unwrap_or_default()
        };
        println!("| {title} | {} | {ratio} |", medians.iter().map(cell).collect::<Vec<_>>().join(" | "));
    }
}

pub fn file(text: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    file
}

pub fn run(words: &[&str]) {
    let table = Table { tools: tool::installed(), words };
    let names: Vec<&str> = table.tools.iter().map(|tool| tool.name).collect();
    println!("| | {} | ratio |\n|---|{}", names.join(" | "), "---|".repeat(names.len() + 1));
    let floods: [(&str, Kind, usize); 7] = [
        ("Coloured log, 32 MB", output::log, 32 * MB),
        ("Short lines", output::numbers, 4 * MB),
        ("Heavy colour", output::colours, 16 * MB),
        ("CJK", output::cjk, 8 * MB),
        ("Full-screen redraws", output::redraws, 16 * MB),
        ("An agent's redraws, 2 MB", output::agent, 2 * MB),
        ("An agent's redraws, 20 MB", output::agent, 20 * MB),
    ];
    for (title, kind, bytes) in floods {
        let text = output::sized(kind, bytes);
        let file = file(&text);
        table.row(&format!("{title}, attached, MB/s"), "bare pty", 5, |running| {
            Some(attached_flood(running, file.path(), &text))
        });
    }
    let log = file(&output::sized(output::log, 32 * MB));
    table.row("Coloured log, detached, MB/s", "tmux", 3, |running| {
        running.can_detach().then(|| detached_flood(running, log.path()))
    });
    table.row("Key to echo, median, µs", "dtach", 5, |running| Some(median(echoes(running))));
    table.row("Key to echo beside a flood, 99th percentile, µs", "tmux", 3, |running| {
        running.can_detach().then(|| {
            running.start_detached("flood", &format!("while cat {}; do :; done", log.path().display()));
            quantile(echoes(running), 0.99)
        })
    });
    let history = file(&output::log_lines(10_000));
    let twenty_idle = |running: &Running| {
        running.can_detach().then(|| {
            (0..20).for_each(|number| running.start_filled(&format!("s{number}"), history.path()));
            sleep(SETTLE);
        })
    };
    table.row("PSS per session, 20 with 10,000 lines, MB", "tmux", 1, |running| {
        twenty_idle(running).map(|()| running.memory() / 20.0)
    });
    table.row("Wake-ups a second, all 20 idle", "tmux", 1, |running| {
        let before = twenty_idle(running).map(|()| running.sleeps())?;
        sleep(Duration::from_secs(5));
        Some((running.sleeps() - before) / 5.0)
    });
    table.row("New session to prompt, ms", "tmux", 3, |running| {
        running.can_detach().then(|| new_sessions(running))
    });
    table.row("Reattach, 10,000 lines of history, ms", "tmux", 3, |running| {
        reattaches(running, history.path(), 10_000)
    });
}

fn attached_flood(running: &Running, file: &Path, text: &str) -> f64 {
    let mut line = running
        .open("flood", &format!("read go; cat {}; printf '\\nTHE-END\\n'; exec sleep 9999", file.display()));
    line.make_room(3 * text.len());
    let seconds = time(|| {
        line.send(b"\r");
        line.wait("THE-END");
    });
    if running.tool.name == "persist" {
        assert!(
            memchr::memmem::find(&line.received, text.replace('\n', "\r\n").as_bytes()).is_some(),
            "bytes were lost"
        );
    }
    text.len() as f64 / MB as f64 / seconds
}

fn detached_flood(running: &Running, file: &Path) -> f64 {
    running.instance.bash("mkfifo go done").run().ok();
    running.start_detached(
        "flood",
        &format!("read go < go; cat {}; echo > done; exec sleep 9999", file.display()),
    );
    let home = running.instance.home();
    fs::write(home.join("go"), "\n").unwrap();
    let seconds = time(|| _ = fs::read(home.join("done")).unwrap());
    file.metadata().unwrap().len() as f64 / MB as f64 / seconds
}

/// Through a program that reads each key and prints it, as a shell or an editor does.
fn echoes(running: &Running) -> Vec<f64> {
    let mut line = running.open("echo", "stty raw -echo; exec cat");
    line.settle(1);
    let echo = |_| {
        sleep(Duration::from_millis(2));
        // zellij answers with the whole row, and so with the earlier keys too.
        line.settle(0);
        1e6 * time(|| {
            line.send(b"~");
            line.wait("~");
        })
    };
    (0..500).map(echo).collect()
}

/// With the tool's server already running.
fn new_sessions(running: &Running) -> f64 {
    running.start_detached("first", "exec sleep 9999");
    let start = |number| {
        let command = running.opener(&format!("new{number}"), "exec bash");
        sleep(Duration::from_millis(50));
        let mut line = None;
        1e3 * time(|| line.insert(Line::open(command)).wait(persist_testkit::PROMPT))
    };
    median((0..11).map(start))
}

/// Until the last line shows. Of these tools only persist and shpool send the history too.
pub fn reattaches(running: &Running, history: &Path, lines: usize) -> Option<f64> {
    running.attacher("old")?;
    running.start_filled("old", history);
    sleep(SETTLE / 2);
    let attach = |_| {
        sleep(Duration::from_millis(100));
        let (command, mut line) = (running.attacher("old").unwrap(), None);
        let seconds = time(|| line.insert(Line::open(command)).wait("LAST-LINE"));
        let shown = memchr::memmem::find_iter(&line.unwrap().received, "id=").count();
        assert!(running.tool.name != "persist" || shown == lines, "{shown} of {lines} lines");
        1e3 * seconds
    };
    Some(median((0..11).map(attach)))
}
