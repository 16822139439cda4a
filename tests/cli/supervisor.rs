//! Sessions do not depend on the supervisor, or on the binaries that started them.

use std::fs;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::process::{Command, Stdio};

use persist_testkit::process::{self, Signal};
use persist_testkit::{Instance, MARKS, Persist, Run, assert_contains, eventually, print_mark};

use crate::{AWAIT_GO, go, instance};

/// Puts new copies of the binaries in `folder`, as a package manager would.
fn install(folder: &Path) {
    let binaries = [env!("CARGO_BIN_EXE_persist"), env!("CARGO_BIN_EXE_persistd")];
    Command::new("cp").arg("--remove-destination").args(binaries).arg(folder).run().ok();
}

#[test]
fn killing_or_stopping_the_supervisor_disturbs_no_session_and_no_client() {
    let persist = instance();
    let terminal = persist.shell("dev");
    let pid = persist.pid("dev");

    for signal in [Signal::KILL, Signal::TERM] {
        let supervisor = persist.supervisor_pid();
        process::signal(supervisor, signal);
        process::wait_gone(supervisor);

        assert_eq!(terminal.run("echo $$"), pid.to_string());
        let status = persist.status("dev");
        assert!(status["state"] == "running" && status["pid"] == pid && status["clients"] == 1, "{status}");
    }
}

#[test]
fn a_session_that_ends_while_the_supervisor_is_down_keeps_its_output_and_status() {
    let persist = instance();
    persist.start("job", &format!("{AWAIT_GO}; echo finished; exit 9"));
    let holder = persist.holder_pid("job");
    process::kill(persist.supervisor_pid());

    go(&persist);
    process::wait_gone(holder);

    let status = persist.status("job");
    assert!(status["state"] == "exited" && status["exit_code"] == 9, "{status}");
    assert_contains!(persist.read("job"), "finished");
}

#[test]
fn saving_resumes_after_the_supervisor_is_killed_though_nobody_runs_a_command() {
    let persist = instance();
    persist.start("job", &format!("{AWAIT_GO}; {}; sleep 600", print_mark(MARKS[0])));

    process::kill(persist.supervisor_pid());
    go(&persist);

    eventually("the output to be stored", || persist.is_stored(MARKS[0]));
}

#[test]
fn a_low_limit_on_open_files_binds_sessions_but_not_the_supervisor() {
    let persist = instance();

    let warnings = persist.bash("ulimit -Sn 50; persist new job -- bash -c 'ulimit -Sn'").run().failed(0);

    assert_eq!(warnings, "");
    assert_eq!(persist.wait_output("job", "50\n"), "50\n");
}

#[test]
fn a_slow_supervisors_socket_is_not_taken_for_stale() {
    let persist = instance();
    let terminal = persist.shell("dev");
    let supervisor = persist.supervisor_pid();
    let socket = || fs::metadata(persist.runtime_dir().join("supervisor.sock")).unwrap().ino();
    let before = socket();

    process::signal(supervisor, Signal::STOP);
    let mut waiting = persist.command("new other").stdout(Stdio::null()).spawn().unwrap();
    assert_eq!(terminal.run("echo unaffected"), "unaffected");
    assert_contains!(persist.fails("list"), "not answering");
    process::signal(supervisor, Signal::CONT);
    waiting.wait().unwrap();

    assert_eq!(persist.status("dev")["state"], "running");
    assert_eq!((persist.supervisor_pid(), socket()), (supervisor, before));
}

#[test]
fn a_frozen_holder_does_not_hold_up_the_list_or_its_own_kill() {
    let persist = instance();
    persist.ok("new frozen");
    persist.ok("new fine");
    let (holder, shell) = (persist.holder_pid("frozen"), persist.pid("frozen"));

    process::signal(holder, Signal::STOP);

    assert_eq!(persist.names(), ["fine", "frozen"]);
    let status = persist.run("status frozen");
    assert_contains!(status.stderr, "'frozen' does not answer");
    assert_contains!(status.ok(), "running");
    persist.ok("kill frozen");
    process::wait_gone(holder);
    process::wait_gone(shell);
}

#[test]
fn a_supervisor_of_an_incompatible_version_is_an_error_not_a_hang() {
    let persist = instance();
    persist.ok("list");
    persist.stop_supervisor();
    let socket = persist.runtime_dir().join("supervisor.sock");
    let _ = fs::remove_file(&socket);
    let listener = UnixListener::bind(socket).unwrap();
    let hello = b"\0\0\0\x19\x83\xa3min\x63\xa3max\x63\xa7version\xa599.0.";
    std::thread::spawn(move || {
        let greeted = listener.incoming().flatten().inspect(|mut stream| _ = stream.write_all(hello));
        greeted.collect::<Vec<_>>()
    });

    assert_contains!(persist.fails("list"), "99.0");
}

#[test]
fn replacing_the_binaries_ends_no_session_and_replaces_the_supervisor() {
    let folder = tempfile::tempdir().unwrap();
    install(folder.path());
    let persist = Instance::new(folder.path().join("persist"));
    let terminal = persist.shell("old");
    let holder = persist.holder_pid("old");

    install(folder.path());

    assert_eq!(persist.shell("new").run("echo $PERSIST_SESSION"), "new");
    let supervisor = fs::read_link(format!("/proc/{}/exe", persist.supervisor_pid())).unwrap();
    assert_eq!(supervisor, folder.path().join("persistd"));
    assert_eq!(terminal.run("echo still here"), "still here");
    assert_eq!(persist.holder_pid("old"), holder);
    assert_contains!(persist.shell("old").text(), "still here");
    persist.ok("restart old");
}

#[test]
fn an_old_holder_can_still_relaunch_its_command_after_the_binaries_are_replaced() {
    let folder = tempfile::tempdir().unwrap();
    install(folder.path());
    let persist = Instance::new(folder.path().join("persist"));
    persist.start("job --restart always", "echo run $(ls); sleep 600");
    persist.wait_output("job", "run");
    let pid = persist.pid("job");

    install(folder.path());
    persist.write("again", "");
    process::kill(pid);

    persist.wait_output("job", "run again");
}

#[test]
fn nothing_is_left_running_once_the_sessions_and_the_runtime_folder_are_gone() {
    let persist = instance();
    persist.ok("new dev");

    persist.ok("kill dev");
    fs::remove_dir_all(persist.runtime_dir()).unwrap();

    eventually("every process to end", || persist.processes().is_empty());
}

#[test]
fn the_list_has_what_a_frozen_holder_last_reported_without_asking_it() {
    let persist = instance();
    let _terminal = persist.shell("dev");
    let holder = persist.holder_pid("dev");
    eventually("the client to be listed", || persist.list()[0]["clients"] == 1);

    process::signal(holder, Signal::STOP);

    let listed = persist.run("list --json");
    assert_eq!(listed.stderr, "");
    assert_eq!(serde_json::from_str::<serde_json::Value>(&listed.ok()).unwrap()[0]["clients"], 1);
}

#[test]
fn a_supervisor_that_cannot_be_started_costs_no_session() {
    let folder = tempfile::tempdir().unwrap();
    install(folder.path());
    let persist = Instance::new(folder.path().join("persist"));
    let terminal = persist.shell("dev");
    let chmod = |mode| Command::new("chmod").arg(mode).arg(folder.path().join("persistd")).run().ok();
    chmod("a-x");
    process::kill(persist.supervisor_pid());

    // Each command is news, for which the holder tries to start a supervisor.
    (0..30).for_each(|n| assert_eq!(terminal.run(&format!("sleep 0.05; echo {n}")), n.to_string()));

    chmod("a+x");
    assert_eq!(persist.status("dev")["state"], "running");
}

/// Returns once the holder has seen its program end, and only waits for a supervisor to confirm that.
fn wait_end_unconfirmed(holder: i32, program: i32) {
    process::wait_gone(program);
    process::wait_for_answer(holder, holder);
}

#[test]
fn stopping_a_holder_that_froze_on_its_way_out_keeps_the_exit_status() {
    let persist = instance();
    persist.start("job", &format!("{AWAIT_GO}; exit 9"));
    let (pid, holder, supervisor) = (persist.pid("job"), persist.holder_pid("job"), persist.supervisor_pid());
    process::signal(supervisor, Signal::STOP);
    go(&persist);
    wait_end_unconfirmed(holder, pid);
    process::signal(holder, Signal::STOP);
    process::signal(supervisor, Signal::CONT);
    persist.wait_state("job", "exited");
    persist.stop_supervisor();

    persist.ok("stop job");

    let status = persist.status("job");
    assert!(status["state"] == "exited" && status["exit_code"] == 9, "{status}");
    process::wait_gone(holder);
}

#[test]
fn commands_that_change_nothing_write_nothing() {
    let persist = instance();
    persist.ok("new job -- sleep 600");
    persist.ok("stop job");
    let commits = || fs::read(persist.state_dir().join("store/db/backup")).unwrap();
    let before = commits();

    for line in ["list", "status job", "read job", "events", "stop job", "prune --dry-run"] {
        persist.ok(line);
        assert!(commits() == before, "{line}");
    }
}
