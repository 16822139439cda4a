//! How soon a question is known: to a follower of the events, and to `notify.command`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::thread::sleep;
use std::time::{Duration, Instant};

use persist_testkit::{Persist, Run};

use crate::tool::{PERSIST, Running};
use crate::{median, quantile};

const ROUNDS: usize = 20;

pub fn run() {
    println!(
        "| A question, by | event, median, ms | slowest | notification, median, ms | slowest |\n|---|---|---|---|---|"
    );
    row("OSC 7501", r"printf '\e]7501;state=blocked\a'; read; printf '\e]7501;state=idle\a'");
    row("`persist report`", "persist report blocked; read; persist report idle");
    row("A y/n prompt", "read -p 'Go on? [y/N] '");
}

fn row(title: &str, ask: &str) {
    let persist = &Running::new(PERSIST).instance;
    persist.configure("notify.command = 'cat >told'");
    persist.bash("mkfifo go told").run().ok();
    persist.start("job", &format!("while read <go; do {ask}; done"));
    let mut follower = persist.command("events --follow").stdout(Stdio::piped()).spawn().unwrap();
    let mut events = BufReader::new(follower.stdout.take().unwrap()).lines().map(Result::unwrap);
    let round = |_| {
        sleep(Duration::from_millis(1500));
        let start = Instant::now();
        fs::write(persist.home().join("go"), "\n").unwrap();
        events
            .find(|event| event.contains(r#""state":"blocked""#) && event.contains(r#""question":"q"#))
            .unwrap();
        let known = start.elapsed();
        assert!(fs::read_to_string(persist.home().join("told")).unwrap().contains("blocked"));
        let told = start.elapsed();
        persist.ok("send job y --enter");
        [known, told].map(|time| 1e3 * time.as_secs_f64())
    };
    let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
    let cells = [0, 1].map(|column| {
        let times: Vec<_> = rounds.iter().map(|round| round[column]).collect();
        format!("{:.0} | {:.0}", median(times.clone()), quantile(times, 1.0))
    });
    println!("| {title} | {} |", cells.join(" | "));
    _ = follower.kill().and_then(|()| follower.wait());
}
