//! Commands run again only as declared.

use std::fs;

use persist_testkit::{Persist, assert_contains, eventually, process};

use crate::{instance, pid_in};

/// Prints `run N`, and sets `$n`.
const COUNT: &str = "echo >>~/runs; n=$(wc -l <~/runs); echo run $n";

#[test]
fn on_failure_restarts_until_the_command_succeeds() {
    let persist = instance();

    persist.start("job --restart on-failure", &format!("{COUNT}; [ $n = 3 ] || exit 4"));

    let status = persist.wait_state("job", "exited");
    assert!(status["exit_code"] == 0 && status["restarts"] == 2, "{status}");
    assert_contains!(persist.read("job"), "run 1", "run 2", "run 3");
}

#[test]
fn always_restarts_after_success_too_but_not_after_a_stop() {
    let persist = instance();
    persist.start("job --restart always", &format!("{COUNT}; [ $n = 1 ] || sleep 600"));
    persist.wait_output("job", "run 2");
    let holder = persist.holder_pid("job");

    persist.ok("stop job");

    process::wait_gone(holder);
    assert_eq!(persist.status("job")["state"], "stopped");
    assert!(!persist.read("job").contains("run 3"));
}

#[test]
fn a_crash_loop_backs_off_and_shows_its_count_and_reason() {
    let persist = instance();

    persist.start("job --restart on-failure", "exit 4");

    let status = persist.wait_until("job", |status| {
        status["state"] == "restarting" && status["restarts"].as_u64() >= Some(2)
    });
    assert_contains!(status["reason"].as_str().unwrap(), "4");
    assert_contains!(persist.ok("status job"), "on-failure", "exit code 4");
    persist.ok("stop job");
    assert_eq!(persist.status("job")["state"], "stopped");
}

#[test]
fn nothing_of_the_previous_run_is_left_when_the_next_starts() {
    let persist = instance();
    let first = r#"setsid bash -c 'trap "" HUP TERM; echo $$ >old; exec sleep 600' & until [ -s old ]; do sleep 0.02; done; exit 1"#;
    let later = "kill -0 $(cat old) && echo overlap; echo checked; sleep 600";

    persist.start("job --restart on-failure", &format!("if [ ! -e old ]; then {first}; fi; {later}"));

    assert!(!persist.wait_output("job", "checked").contains("overlap"));
    assert!(!process::is_alive(pid_in(&persist, "old")));
}

#[test]
fn later_launches_use_the_resume_command() {
    let persist = instance();

    persist.ok(
        "new agent --restart on-failure --resume 'echo resumed $PERSIST_SESSION >>log; sleep 600' -- false",
    );
    assert_eq!(persist.wait_file("log"), "resumed agent");
    persist.ok("restart agent");

    eventually("a second resume", || persist.wait_file("log").lines().count() == 2);
}

#[test]
fn a_relaunch_that_cannot_start_keeps_trying_and_says_why() {
    let persist = instance();
    let program = persist.write_program("agent", "#!/bin/sh\nexec sleep 600\n");
    persist.ok("new job --restart always -- ./agent");
    persist.wait_until("job", |status| status["foreground"] == "sleep");

    fs::remove_file(program).unwrap();
    process::kill(persist.pid("job"));
    persist.wait_until("job", |status| status["reason"].as_str().is_some_and(|why| why.contains("agent")));
    persist.write_program("agent", "#!/bin/sh\necho back; exec sleep 600\n");

    persist.wait_output("job", "back");
}

#[test]
fn a_client_sees_each_run_and_stays_attached() {
    let persist = instance();
    let terminal =
        persist.terminal(&format!("attach job --restart on-failure -- bash -c '{COUNT}; read; exit 1'"));
    terminal.wait_for("run 1");

    terminal.enter("");

    assert_eq!(terminal.wait_for("run 2").matches("run 1").count(), 1);
}

#[test]
fn the_policy_can_be_changed_while_the_command_runs() {
    let persist = instance();
    persist.start("job", &format!("{COUNT}; sleep 600"));
    persist.wait_output("job", "run 1");

    persist.ok("set job --restart always");
    process::kill(persist.pid("job"));

    persist.wait_output("job", "run 2");
    assert_eq!(persist.status("job")["restart"], "always");
}
