//! persist at its usual size and at ten times that. The cost of each session, line and client should stay flat.

use std::thread::{scope, sleep};

use persist_testkit::Persist;

use crate::compare::{SETTLE, file, reattaches};
use crate::line::Line;
use crate::tool::{PERSIST, Running, data_of};
use crate::{output, time};

pub fn run() {
    println!("| | usual | ten times | ratio |\n|---|---|---|---|");
    rows(["PSS per session, 20 and 200 sessions, MB"], sessions(20), sessions(200));
    rows(
        ["Holder's data per line, 10,000 and 100,000 lines, bytes", "Reattach per line, µs"],
        lines(10_000),
        lines(100_000),
    );
    rows(["Delivered to all clients, 2 and 20 of them, MB/s"], clients(2), clients(20));
}

fn rows<const N: usize>(titles: [&str; N], usual: [f64; N], large: [f64; N]) {
    for ((title, usual), large) in titles.into_iter().zip(usual).zip(large) {
        println!("| {title} | {usual:.2} | {large:.2} | {:.2} |", large / usual);
    }
}

fn sessions(count: usize) -> [f64; 1] {
    let (running, history) = (Running::new(PERSIST), file(&output::log_lines(10_000)));
    (0..count).for_each(|number| running.start_filled(&format!("s{number}"), history.path()));
    sleep(SETTLE);
    [running.memory() / count as f64]
}

fn lines(count: usize) -> [f64; 2] {
    let running = Running::new(PERSIST);
    running.instance.configure(&format!("history_lines = {count}"));
    running.start_filled("empty", "/dev/null".as_ref());
    let reattach = reattaches(&running, file(&output::log_lines(count)).path(), count).unwrap();
    sleep(SETTLE);
    let [empty, full] = ["empty", "old"].map(|name| data_of(running.instance.holder_pid(name)));
    [(full - empty) * 1e6 / count as f64, reattach * 1e3 / count as f64]
}

fn clients(count: usize) -> [f64; 1] {
    let (running, text) = (Running::new(PERSIST), output::sized(output::log, 8_000_000));
    let log = file(&text);
    let mut all = vec![
        running.open("s", &format!("read go; cat {}; echo THE-END; exec sleep 9999", log.path().display())),
    ];
    all.extend((1..count).map(|_| Line::open(running.attacher("s").unwrap())));
    running.instance.wait_until("s", |status| status["clients"] == count);
    all[0].send(b"\r");
    let seconds =
        time(|| scope(|threads| all.iter_mut().for_each(|line| _ = threads.spawn(|| line.wait("THE-END")))));
    assert!(all.iter().all(|line| line.received.len() > text.len()), "a client was skipped ahead");
    [(count * text.len()) as f64 / 1e6 / seconds]
}
