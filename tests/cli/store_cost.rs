//! What forgetting costs the other sessions.

use std::fs;

use persist_testkit::{Instance, MARKS, Persist, Run, assert_contains, eventually, print_mark};

use crate::instance;
use crate::store::wait_stored;

/// The bytes that the supervisor has passed to `write` and its kin. Its sockets are not counted.
fn written(persist: &Instance) -> u64 {
    let io = fs::read_to_string(format!("/proc/{}/io", persist.supervisor_pid())).unwrap();
    io.lines().find_map(|line| line.strip_prefix("wchar: ")).unwrap().parse().unwrap()
}

fn noise(rng: &mut fastrand::Rng, length: usize) -> String {
    std::iter::repeat_with(|| rng.alphanumeric()).take(length).collect()
}

#[test]
fn a_kill_does_not_write_the_other_sessions_again() {
    let persist = instance();
    let mut rng = fastrand::Rng::with_seed(1);
    for name in 0..40 {
        persist.command(&format!("new s{name} -- true")).env("BULK", noise(&mut rng, 25_000)).run().ok();
    }
    persist.start("doomed", &print_mark(MARKS[0]));
    wait_stored(&persist, "doomed");
    let before = written(&persist);

    persist.ok("kill doomed");

    eventually("the secret to leave the disk", || !persist.is_stored(MARKS[0]));
    let cost = written(&persist) - before;
    // The others take a megabyte. Those that share a leaf with a changed key are written with it.
    assert!(cost < 500_000, "{cost} bytes");
    persist.crash();
    assert_eq!(persist.run("list").failed(0), "");
    assert_eq!(persist.names().len(), 40);
}

#[test]
fn erasing_between_other_commits_costs_none_of_them() {
    let persist = instance();
    let mut rng = fastrand::Rng::with_seed(2);
    for name in 0..8 {
        persist.start(&format!("kept{name}"), "echo precious");
        persist.start(&format!("doomed{name}"), &print_mark(MARKS[0]));
    }
    (0..8).for_each(|name| _ = persist.wait_state(&format!("doomed{name}"), "exited"));
    wait_stored(&persist, "kept7");
    let mut labels = vec![String::new(); 8];
    let mut relabel = |name: usize| {
        labels[name] = noise(&mut rng, 40);
        persist.ok(&format!("set kept{name} --label {}", labels[name]));
    };

    for name in 0..8 {
        persist.ok(&format!("kill doomed{name}"));
        (0..24).for_each(|round| relabel(round % 8));
    }

    eventually("the secret to leave the disk", || !persist.is_stored(MARKS[0]));
    // Once from sled, and once from the last good copy.
    for warning in ["", "last good copy"] {
        persist.crash();
        for (name, label) in labels.iter().enumerate() {
            assert_eq!(persist.status(&format!("kept{name}"))["label"], **label);
            assert_contains!(persist.read(&format!("kept{name}")), "precious");
        }
        let warnings = persist.run("list").stderr;
        assert!(warnings.contains(warning) && warnings.is_empty() == warning.is_empty(), "{warnings}");
        persist.write(persist.state_dir().join("store/db/DAMAGED").to_str().unwrap(), "a test says so");
    }
}
