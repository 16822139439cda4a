//! The supervisor keeps each pty, so that a crash of a holder ends no program.

use std::fs;

use persist_testkit::{Instance, Persist, assert_contains, eventually, process};

use crate::{AWAIT_GO, go, instance, pid_in};

/// How many masters of ptys the process has open.
fn ptys(pid: i32) -> usize {
    let files = fs::read_dir(format!("/proc/{pid}/fd")).unwrap().flatten();
    files.flat_map(|file| fs::read_link(file.path())).filter(|to| to.ends_with("ptmx")).count()
}

fn wait_kept(persist: &Instance, count: usize) {
    eventually(&format!("the supervisor to have {count} ptys"), || ptys(persist.supervisor_pid()) == count);
}

/// Kills the holder, and returns the status once there is another or none.
fn crash(persist: &Instance, name: &str) -> serde_json::Value {
    let holder = persist.holder_pid(name);
    process::kill(holder);
    persist.wait_until(name, |status| status["holder_pid"] != holder || status["state"] != "running")
}

#[test]
fn the_shell_and_its_terminal_outlive_a_crash_under_any_supervisor() {
    let persist = instance();
    let terminal = persist.shell("dev");
    terminal.run("kept=42");
    let pid = persist.pid("dev");

    for round in 1..=2 {
        assert_eq!(crash(&persist, "dev")["pid"], pid);
        persist.wait_until("dev", |status| status["clients"] == 1);
        terminal.enter(&format!("echo $kept in round {round}"));
        terminal.wait_for(&format!("42 in round {round}"));

        persist.stop_supervisor();
        persist.ok("list");
        wait_kept(&persist, 1);
    }
    assert!(!persist.ok("events").contains("interrupted"));
}

#[test]
fn a_stop_after_a_crash_ends_every_process() {
    let persist = instance();
    persist.start("job", "(setsid sh -c 'echo $$ >daemon; exec sleep 600' &); sleep 600");
    let (daemon, pid) = (pid_in(&persist, "daemon"), persist.pid("job"));
    assert_eq!(crash(&persist, "job")["state"], "running");

    persist.ok("stop job");

    assert!(!process::is_alive(pid) && !process::is_alive(daemon));
}

#[test]
fn the_pty_is_kept_only_for_the_current_run_and_goes_to_no_other_holder() {
    let persist = instance();
    persist.start("again --restart always", "sleep 600");
    persist.start("ends", AWAIT_GO);
    persist.start("killed", "sleep 600");
    wait_kept(&persist, 3);
    assert_eq!(ptys(persist.holder_pid("killed")), 1);
    assert_eq!(ptys(persist.pid("killed")), 0);

    persist.ok("kill killed");
    assert_eq!(ptys(persist.supervisor_pid()), 2);
    go(&persist);
    persist.wait_state("ends", "exited");
    wait_kept(&persist, 1);

    process::kill(persist.pid("again"));
    let pid =
        persist.wait_until("again", |status| status["restarts"] == 1 && status["pid"].is_number())["pid"]
            .take();
    wait_kept(&persist, 1);
    let status = crash(&persist, "again");
    assert!(status["pid"] == pid && status["state"] == "running", "{status}");
}

#[test]
fn a_holder_that_keeps_crashing_is_given_up_and_nothing_runs_again() {
    let persist = instance();
    persist.start("job", "echo run >>runs; sleep 600");
    persist.wait_file("runs");
    let pid = persist.pid("job");

    let survived = (0..50).take_while(|_| crash(&persist, "job")["state"] == "running").count();

    assert!((5..50).contains(&survived), "{survived}");
    assert_eq!(persist.status("job")["state"], "interrupted");
    process::wait_gone(pid);
    assert_eq!(persist.wait_file("runs"), "run");
    assert_contains!(persist.ok("logs"), "its holder crashed");
}
