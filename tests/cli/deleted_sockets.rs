//! Deleting the runtime folder, as a cleaner of /tmp might, ends nothing and starts nothing.

use std::fs;

use persist_testkit::process::{self, Signal};
use persist_testkit::{Instance, Persist, assert_contains, eventually};

use crate::instance;

/// A job that counts its runs, and says when it was asked to end.
fn with_job() -> Instance {
    let persist = instance();
    persist.start("job", "trap 'echo saved; exit' TERM; echo run >>runs; while :; do sleep 1 & wait; done");
    persist.wait_file("runs");
    persist
}

/// Runs `test` with the job's pid after the folder has been deleted, first with the supervisor alive and then dead.
fn after_deletion(test: impl Fn(&Instance, i32)) {
    for kill_supervisor in [false, true] {
        let persist = with_job();
        let (pid, holder) = (persist.pid("job"), persist.holder_pid("job"));
        // The holder must not start another supervisor before the folder has gone.
        process::signal(holder, Signal::STOP);
        if kill_supervisor {
            process::kill(persist.supervisor_pid());
        }
        fs::remove_dir_all(persist.runtime_dir()).unwrap();
        process::signal(holder, Signal::CONT);
        test(&persist, pid);
    }
}

#[test]
fn a_session_goes_on_running_and_is_not_started_twice() {
    after_deletion(|persist, pid| {
        persist.ok("start job");

        let status = persist.status("job");
        assert!(status["state"] == "running" && status["pid"] == pid, "{status}");
        assert_eq!(persist.wait_file("runs"), "run");
        assert!(!persist.ok("events").contains("interrupted"));
    });
}

#[test]
fn a_stop_still_lets_the_job_save_and_keeps_its_last_output() {
    after_deletion(|persist, pid| {
        persist.ok("stop job");

        assert!(!process::is_alive(pid));
        assert_eq!(persist.status("job")["state"], "stopped");
        assert_contains!(persist.read("job"), "saved");
        assert!(!persist.ok("events").contains("interrupted"));
    });
}

#[test]
fn a_kill_still_ends_the_job_and_its_holder() {
    after_deletion(|persist, pid| {
        let holder = persist.holder_pid("job");

        persist.ok("kill job");

        assert!(!process::is_alive(pid) && persist.names().is_empty());
        process::wait_gone(holder);
    });
}

#[test]
fn the_supervisor_makes_its_socket_again_each_time_while_a_session_lives() {
    let persist = with_job();
    let supervisor = persist.supervisor_pid();
    let socket = persist.runtime_dir().join("supervisor.sock");

    for _ in 0..2 {
        fs::remove_file(&socket).unwrap();
        eventually("a new socket", || socket.exists());
    }

    assert_eq!((persist.names(), persist.supervisor_pid()), (vec!["job".to_owned()], supervisor));
}

#[test]
fn a_session_can_be_read_and_attached_again() {
    after_deletion(|persist, _| {
        persist.ok("send job hello");

        persist.terminal("attach job").wait_for("hello");
        assert_eq!(persist.run("list").failed(0), "");
    });
}

#[test]
fn a_session_is_found_though_the_store_has_gone_too() {
    let persist = with_job();
    let (pid, holder) = (persist.pid("job"), persist.holder_pid("job"));
    process::signal(holder, Signal::STOP);
    process::kill(persist.supervisor_pid());
    fs::remove_dir_all(persist.state_dir().join("store")).unwrap();
    fs::remove_dir_all(persist.runtime_dir()).unwrap();
    process::signal(holder, Signal::CONT);

    assert_eq!(persist.wait_state("job", "running")["pid"], pid);
}
