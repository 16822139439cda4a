//! Floods, attaches and kills for a long time, printing what should level off.

use std::fs;
use std::time::Instant;

use persist_testkit::Persist;

use crate::compare::file;
use crate::line::Line;
use crate::output;
use crate::tool::{PERSIST, Running, memory_of};

const KEPT: [&str; 4] = ["a", "b", "c", "d"];

pub fn run(seconds: u64) {
    let (running, log) = (Running::new(PERSIST), file(&output::log_lines(20_000)));
    let instance = &running.instance;
    KEPT.iter().for_each(|name| _ = instance.ok(&format!("new {name}")));
    let (supervisor, holders) = (instance.supervisor_pid(), KEPT.map(|name| instance.holder_pid(name)));
    let (mut random, start, mut reported) = (fastrand::Rng::with_seed(1), Instant::now(), 0);
    println!(
        "| seconds | rounds | supervisor PSS, MB | 4 holders' PSS, MB | descriptors | store, MB |\n|{}",
        "---|".repeat(6)
    );
    for round in 1.. {
        let name = KEPT[random.usize(..KEPT.len())];
        let mut line = Line::open(running.attacher(name).unwrap());
        instance
            .ok(&format!("send {name} 'cat {}; echo round-$(({round}))-done' --enter", log.path().display()));
        // Half of the clients are killed in the middle of the flood.
        if random.bool() {
            line.wait(&format!("round-{round}-done"));
        }
        drop(line);
        running.start_filled(&format!("brief{round}"), log.path());
        instance.ok(&format!("kill brief{round}"));

        let elapsed = start.elapsed().as_secs();
        if elapsed * 10 / seconds > reported {
            reported += 1;
            let all = holders.iter().chain([&supervisor]);
            let descriptors: usize =
                all.map(|pid| fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count()).sum();
            let files =
                instance.state_files().into_iter().filter(|path| path.iter().any(|part| part == "db"));
            let store = files.flat_map(fs::metadata).map(|meta| meta.len() as f64 / 1e6).sum::<f64>();
            let (own, held) = (memory_of(supervisor), holders.map(memory_of).iter().sum::<f64>());
            println!("| {elapsed} | {round} | {own:.1} | {held:.1} | {descriptors} | {store:.1} |");
        }
        if elapsed >= seconds {
            break;
        }
    }
}
