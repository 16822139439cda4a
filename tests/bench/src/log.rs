//! The log: searching it, exporting it, and what keeping it costs the disk.

use std::fs;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use persist_testkit::{Persist, Run};

use crate::compare::file;
use crate::tool::{PERSIST, Running};
use crate::{median, output, time};

const WATCHED: Duration = Duration::from_secs(120);

pub fn run() {
    println!("| | `zstd -dc \\| rg`, ms | persist, ms | ratio |\n|---|---|---|---|");
    [200_000, 2_000_000].into_iter().for_each(search);
    println!("\n| Written to disk, MB an hour | holder | supervisor | both |\n|---|---|---|---|");
    let full = "head -c 99K /dev/urandom | base64 -w 120";
    let jobs = [
        ("A spinner", "while :; do for c in - / '|'; do printf '\\r%s' $c; sleep 0.1; done; done".to_owned()),
        (
            "A line a second",
            "while sleep 1; do echo \"$(date) step $((n++)) loss 0.$RANDOM\"; done".to_owned(),
        ),
        ("A spinner under random text", format!("{full}; while sleep 0.1; do printf '\\r%s' $RANDOM; done")),
    ];
    std::thread::scope(|scope| {
        jobs.iter().for_each(|(title, script)| _ = scope.spawn(|| writes(title, script)))
    });
}

fn search(lines: usize) {
    let (running, text) = (Running::new(PERSIST), file(&output::log_lines(lines)));
    let persist = &running.instance;
    persist.ok(&format!("new job --size 120x40 -- cat {}", text.path().display()));
    persist.ok("wait job --exit");
    // The other side gets the text without its colours, as `search` sees it.
    persist.bash("persist read job --all | zstd -q -o plain.zst").run().ok();
    let row = |title: &str, theirs: &str, ours: &str| {
        let commands = || [persist.bash(&format!("zstd -dc plain.zst {theirs}")), persist.bash(ours)];
        let counts =
            commands().map(|mut command| command.output().unwrap().stdout.split(|&it| it == b'\n').count());
        assert_eq!(counts[0], counts[1], "{title}");
        let timed = |mut command: Command| 1e3 * time(|| _ = command.stdout(Stdio::null()).status().unwrap());
        let rounds: Vec<_> = (0..9).map(|_| commands().map(timed)).collect();
        let [theirs, ours] = [0, 1].map(|side| median(rounds.iter().map(|round| round[side])));
        println!("| {title}, {lines} lines | {theirs:.0} | {ours:.0} | {:.2} |", ours / theirs);
    };
    for (title, pattern) in [
        ("A rare word", "id=abcd"),
        ("The same in any case", "-i ID=ABCD"),
        ("A regular expression", r"'WARN +cache \w+ timeout.*=f'"),
        ("One line in twelve", "'ok id='"),
    ] {
        row(title, &format!("| rg {pattern} | cat"), &format!("persist search {pattern} | cat"));
    }
    row("`read --all`, against `zstd -dc` alone", "| cat", "persist read job --all | cat");
}

fn writes(title: &str, script: &str) {
    let running = Running::new(PERSIST);
    running.instance.start("job --size 120x40", script);
    let pids = [running.instance.holder_pid("job"), running.instance.supervisor_pid()];
    let written = |pid: i32| -> f64 {
        let io = fs::read_to_string(format!("/proc/{pid}/io")).unwrap();
        io.lines().find_map(|line| line.strip_prefix("write_bytes: ")).unwrap().parse().unwrap()
    };
    let before = pids.map(written);
    sleep(WATCHED);
    let [holder, supervisor] =
        [0, 1].map(|index| (written(pids[index]) - before[index]) / 1e6 * 3600.0 / WATCHED.as_secs_f64());
    println!("| {title} | {holder:.1} | {supervisor:.1} | {:.1} |", holder + supervisor);
}
