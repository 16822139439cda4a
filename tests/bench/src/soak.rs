//! Floods, attaches and kills for a long time, printing what should level off.

use std::fs;
use std::path::Path;
use std::time::Instant;

use persist_testkit::{Instance, PROMPT, Persist};

use crate::compare::file;
use crate::line::Line;
use crate::tool::{PERSIST, Running, memory_of};
use crate::{output, quantile};

const KEPT: [&str; 4] = ["a", "b", "c", "d"];
const ROWS: u64 = 10;

/// Each row has the medians of its rounds, and their peaks: the store is reopened now and then, so one look may catch either.
pub fn run(seconds: u64) {
    let (running, log) = (Running::new(PERSIST), file(&output::log_lines(20_000)));
    let instance = &running.instance;
    KEPT.iter().for_each(|name| _ = instance.ok(&format!("new {name}")));
    let (supervisor, holders) = (instance.supervisor_pid(), KEPT.map(|name| instance.holder_pid(name)));
    let (mut random, start, mut rounds) = (fastrand::Rng::with_seed(1), Instant::now(), 0);
    println!(
        "| seconds | rounds | supervisor PSS, MB | 4 holders' PSS, MB | descriptors | store, MB |\n|{}",
        "---|".repeat(6)
    );
    for end in (1..=ROWS).map(|row| row * seconds / ROWS) {
        let mut samples = Vec::new();
        while samples.is_empty() || start.elapsed().as_secs() < end {
            rounds += 1;
            round(&running, rounds, log.path(), &mut random);
            samples.push(sample(instance, supervisor, &holders));
        }
        let cell = |(column, digits): (usize, usize)| {
            let at = |share| quantile(samples.iter().map(|sample| sample[column]).collect(), share);
            format!("{:.digits$} ({:.digits$})", at(0.5), at(1.0))
        };
        let cells: Vec<_> = [1, 1, 0, 1].into_iter().enumerate().map(cell).collect();
        println!("| {end} | {rounds} | {} |", cells.join(" | "));
    }
}

fn round(running: &Running, number: usize, log: &Path, random: &mut fastrand::Rng) {
    let (instance, name) = (&running.instance, KEPT[random.usize(..KEPT.len())]);
    let mut line = Line::open(running.attacher(name).unwrap());
    line.wait(PROMPT);
    // Enough commands and events for the records of both, which are bounded, to be full within minutes.
    line.send(":\r".repeat(9).as_bytes());
    instance.ok(&format!("send {name} 'cat {}; echo round-$(({number}))-done' --enter", log.display()));
    // Half of the clients are killed in the middle of the flood.
    if random.bool() {
        line.wait(&format!("round-{number}-done"));
    }
    drop(line);
    running.start_filled(&format!("brief{number}"), log);
    instance.ok(&format!("kill brief{number}"));
}

fn sample(instance: &Instance, supervisor: i32, holders: &[i32]) -> [f64; 4] {
    let open_files = |pid| fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count();
    let descriptors: usize = holders.iter().chain([&supervisor]).map(open_files).sum();
    let files = instance.state_files().into_iter().filter(|path| path.iter().any(|part| part == "db"));
    let store = files.flat_map(fs::metadata).map(|meta| meta.len() as f64 / 1e6).sum();
    [memory_of(supervisor), holders.iter().copied().map(memory_of).sum(), descriptors as f64, store]
}
