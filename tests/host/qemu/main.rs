//! What needs a kernel of its own: limits, out-of-memory kills and a true power cut.
//!
//! A boot takes a quarter of a minute, so each test checks several things.

use persist_testkit::host::{Host, Qemu, User};
use persist_testkit::{MARKS, Persist, assert_contains, eventually, print_mark};

/// Fills memory without end.
const HOG: &str = "tail /dev/zero";

#[test]
#[ignore = "needs root: run `tests/run qemu`"]
fn limits_are_enforced_and_an_out_of_memory_kill_takes_only_its_victim() {
    let host = Qemu::boot();
    let _login = host.stay_logged_in("dev");
    let dev = host.user("dev");

    limits_reach_the_scope_and_can_be_changed(&dev);
    a_shell_outlives_a_child_that_runs_out_of_memory(&dev);
    a_command_that_runs_out_of_memory_is_reported_as_such(&dev);
}

fn limits_reach_the_scope_and_can_be_changed(dev: &User<Qemu>) {
    let forks = r#"perl -e 'for (1..9) { fork or last } print "$!\n"; sleep 600'"#;
    dev.ok(&format!("new capped --memory-max 64M --cpu-quota 20% --tasks-max 5 -- {forks}"));
    let cgroup = format!("/sys/fs/cgroup$(cut -d: -f3 /proc/{}/cgroup)", dev.pid("capped"));
    let limits = || dev.sh(&format!("cd {cgroup}; cat memory.max cpu.max pids.max"));

    assert_eq!(limits(), "67108864\n20000 100000\n5");
    dev.wait_output("capped", "Resource temporarily unavailable");
    let usage = dev.wait_until("capped", |status| status["usage"].is_object())["usage"].take();
    assert_eq!(usage["tasks"], 5);
    assert!(usage["memory_bytes"].as_u64() > Some(0) && usage["cpu_seconds"].as_f64() > Some(0.0), "{usage}");

    dev.ok("set capped --memory-max 128M --cpu-quota 50% --tasks-max none");
    assert_eq!(limits(), "134217728\n50000 100000\nmax");
    dev.ok("kill capped");
}

fn a_shell_outlives_a_child_that_runs_out_of_memory(dev: &User<Qemu>) {
    let terminal = dev.shell("dev --memory-max 48M");
    let pids = (dev.pid("dev"), dev.holder_pid("dev"));
    terminal.run("echo earlier $((6 * 7))");

    assert_contains!(terminal.run(&format!("{HOG}; echo $?")), "137");

    eventually("the kill to be reported", || dev.ok("status dev").contains("out of memory"));
    assert_eq!((dev.pid("dev"), dev.holder_pid("dev")), pids);
    assert_contains!(dev.read("dev"), "earlier 42");
}

fn a_command_that_runs_out_of_memory_is_reported_as_such(dev: &User<Qemu>) {
    dev.ok(&format!("new hog --memory-max 48M -- sh -c 'echo last words; exec {HOG}'"));

    let status = dev.wait_state("hog", "exited");

    assert_eq!(status["signal"], 9);
    assert_contains!(status["reason"].as_str().unwrap(), "out of memory");
    assert_contains!(dev.read("hog"), "last words");
}

#[test]
#[ignore = "needs root: run `tests/run qemu`"]
fn a_power_cut_loses_no_checkpoint_and_nothing_acknowledged() {
    let mut host = Qemu::boot();
    let _logins = ["root", "dev"].map(|user| host.stay_logged_in(user));
    // Nothing is to reach the disk unless persist sees to it.
    host.root("mount -o remount,commit=3600 /; sysctl vm.dirty_writeback_centisecs=0");
    let dev = host.user("dev");
    let terminal = dev.shell("dev");
    // A checkpoint that has begun shows that the one before it is complete.
    for mark in &MARKS[..2] {
        terminal.run(&print_mark(mark));
        eventually("a checkpoint", || dev.is_stored(mark));
    }
    // The store is by now a minute behind this one, and the log at most two seconds.
    let ticks = format!(
        "seq 100000; for tick in $(seq 10); do echo tick $tick; sleep 1; done; {}",
        print_mark(MARKS[2])
    );
    dev.ok(&format!("new train -- sh -c '{ticks}; sleep 600'"));
    dev.wait_output("train", MARKS[2]);
    // This wait is the promise under test.
    std::thread::sleep(std::time::Duration::from_secs(2));
    dev.sh("persist new doomed --boot -- sleep 600
        persist new old -- sleep 600
        persist enable old
        persist rename old agent
        persist kill doomed
        echo unsynced >control");

    host.cut_power();
    host.start();

    let _login = host.stay_logged_in("dev");
    let dev = host.user("dev");
    assert_eq!(dev.sh("cat control || true"), "", "the cut lost nothing, so it shows nothing");
    dev.sh("systemctl --user is-system-running --wait");
    assert_eq!(dev.names(), ["agent", "dev", "train"]);
    assert_eq!(dev.status("agent")["state"], "running");
    assert_eq!(dev.status("dev")["state"], "interrupted");
    assert_contains!(dev.read("dev"), MARKS[0]);
    let lines: String = (1..=100_000).map(|number| format!("{number}\n")).collect();
    let all = dev.run("read train --all").stdout;
    assert!(all.starts_with(&lines) && all.contains(&format!("tick 10\n{}\n", MARKS[2])));
}
