//! Making, stopping, starting, renaming and killing sessions.

use std::process::Stdio;

use persist_testkit::{MARKS, Persist, assert_contains, eventually, print_mark, process};
use serde_json::json;

use crate::{AWAIT_GO, go, instance, pid_in};

/// Leaves a double-forked process that ignores polite signals, with its pid in the file `daemon`.
const DAEMONIZE: &str = r#"(setsid bash -c 'trap "" HUP TERM; echo $$ >daemon; exec sleep 600' &)"#;

#[test]
fn a_new_session_runs_detached_and_can_be_read() {
    let persist = instance();
    persist.ok("new job --label 'Nightly build' --size 100x30 -- sh -c 'echo started; exec sleep 600'");

    assert_eq!(persist.wait_output("job", "started").trim(), "started");
    let status = persist.wait_until("job", |status| status["foreground"] == "sleep");
    assert_eq!(status["state"], "running");
    assert_eq!(status["launcher"], "direct");
    assert_eq!(status["clients"], 0);
    assert_eq!(status["label"], "Nightly build");
    assert_eq!(status["size"], json!({"cols": 100, "rows": 30}));
    assert_eq!(status["command"], json!(["sh", "-c", "echo started; exec sleep 600"]));
    assert!(process::is_alive(persist.pid("job")));
}

#[test]
fn a_command_that_ends_keeps_its_output_and_its_code_or_signal() {
    let persist = instance();
    persist.start("code", "printf 'last words'; exit 7");
    persist.start("signal", "kill -USR1 $$");

    assert_eq!(persist.wait_state("code", "exited")["exit_code"], 7);
    assert_contains!(persist.read("code"), "last words");
    assert_eq!(persist.wait_state("signal", "exited")["signal"], 10);
}

#[test]
fn a_command_that_cannot_start_fails_new_with_the_reason_and_leaves_nothing() {
    let persist = instance();
    persist.write_program("script", "#!/no/such/interpreter\n");
    persist.write("data", "not a program");

    assert_contains!(persist.fails("new job -- no-such-command"), "no-such-command");
    assert_contains!(persist.fails("new job -- ./script"), "/no/such/interpreter");
    assert_contains!(persist.fails("new job -- ./data").to_lowercase(), "./data", "permission");
    assert_contains!(persist.fails("new job --cwd /no/such/folder"), "/no/such/folder");
    assert_contains!(persist.fails("new job --restart always -- no-such-command"), "no-such-command");
    assert!(persist.list().is_empty());
    persist.ok("new job");
}

#[test]
fn a_name_in_use_is_refused_and_its_session_is_left_alone() {
    let persist = instance();
    persist.ok("new dev");
    let pid = persist.pid("dev");

    assert_contains!(persist.fails("new dev -- true"), "dev", "persist attach");
    assert_eq!(persist.pid("dev"), pid);
}

#[test]
fn of_many_that_race_for_one_name_on_first_use_exactly_one_wins() {
    let persist = instance();
    let racers: Vec<_> =
        (0..8).map(|_| persist.command("new dev").stderr(Stdio::null()).spawn().unwrap()).collect();

    let mut codes: Vec<_> =
        racers.into_iter().map(|mut racer| racer.wait().unwrap().code().unwrap()).collect();
    codes.sort();
    assert_eq!(codes, [0, 1, 1, 1, 1, 1, 1, 1]);
    assert_eq!(persist.names(), ["dev"]);
}

#[test]
fn bad_names_options_and_commands_are_usage_errors() {
    let persist = instance();
    let too_long = format!("new {}", "x".repeat(65));
    for line in ["new a/b", "new ''", &too_long, "new a --size 0x5", "new a --restart maybe", "frobnicate"] {
        assert!(!persist.run(line).failed(2).is_empty());
    }
    assert!(persist.list().is_empty());
    persist.ok(&format!("new {}", "x".repeat(64)));
}

#[test]
fn every_command_fails_on_an_unknown_session_and_names_it() {
    let persist = instance();
    for verb in
        ["status", "read", "detach", "stop", "start", "restart", "kill", "clear", "attach --no-create"]
    {
        assert_contains!(persist.fails(&format!("{verb} ghost")), "ghost");
    }
    assert_contains!(persist.fails("rename ghost spirit"), "ghost");
    assert!(persist.list().is_empty());
}

#[test]
fn stop_and_kill_end_double_forked_processes_too() {
    for verb in ["stop", "kill"] {
        let persist = instance();
        persist.start("job --stop-timeout 1s", &format!("{DAEMONIZE}; sleep 600"));
        let (main, daemon, holder) =
            (persist.pid("job"), pid_in(&persist, "daemon"), persist.holder_pid("job"));

        persist.ok(&format!("{verb} job"));

        assert!(!process::is_alive(main) && !process::is_alive(daemon), "{verb} left a process");
        process::wait_gone(holder);
    }
}

#[test]
fn stop_lets_the_program_clean_up_and_keeps_what_it_printed() {
    let persist = instance();
    persist.start("job", "trap 'echo cleaned up; exit' HUP TERM; echo ready; while :; do sleep 0.05; done");
    persist.wait_output("job", "ready");

    persist.ok("stop job");

    assert_eq!(persist.status("job")["state"], "stopped");
    assert_contains!(persist.read("job"), "ready", "cleaned up");
}

#[test]
fn start_and_restart_run_the_command_again_and_continue_the_history() {
    let persist = instance();
    persist.start("job", "echo >>runs; echo run $(wc -l <runs); sleep 600");
    persist.wait_output("job", "run 1");

    persist.ok("stop job");
    persist.ok("start job");
    persist.wait_output("job", "run 2");
    let second = persist.pid("job");
    persist.ok("restart job");

    assert_contains!(persist.wait_output("job", "run 3"), "run 1", "run 2");
    assert!(!process::is_alive(second));
}

#[test]
fn starting_a_running_session_changes_nothing() {
    let persist = instance();
    persist.ok("new dev");
    let pid = persist.pid("dev");

    persist.ok("start dev");

    assert_eq!(persist.pid("dev"), pid);
}

#[test]
fn kill_frees_the_name_and_the_next_session_starts_blank() {
    let persist = instance();
    persist.start("job", "echo first; sleep 600");
    persist.wait_output("job", "first");

    persist.ok("kill job");
    assert!(persist.list().is_empty());
    persist.start("job", "echo second; sleep 600");

    assert_eq!(persist.wait_output("job", "second").trim(), "second");
}

#[test]
fn what_an_exiting_shell_left_under_nohup_lives_on() {
    let persist = instance();
    let mut terminal = persist.shell("dev");
    let holder = persist.holder_pid("dev");
    persist.write_program("job", &format!("#!/bin/sh\necho >started; {AWAIT_GO}; echo survived >done\n"));
    terminal.run("nohup ./job >/dev/null 2>&1 &");
    persist.wait_file("started");

    terminal.enter("exit");
    terminal.wait_exit();
    process::wait_gone(holder);
    go(&persist);

    assert_eq!(persist.wait_file("done"), "survived");
}

#[test]
fn a_session_ends_with_its_command_though_a_child_keeps_the_terminal_open() {
    let persist = instance();
    persist.start("job", "trap '' HUP; sleep 600 & exit 3");

    assert_eq!(persist.wait_state("job", "exited")["exit_code"], 3);
}

#[test]
fn killing_a_session_spares_sessions_that_were_started_from_inside_it() {
    let persist = instance();
    let outer = persist.shell("outer");
    // With the supervisor down, its successor too is started from inside the session.
    persist.stop_supervisor();
    outer.run("persist new inner");
    let inner = persist.pid("inner");

    persist.ok("kill outer");

    assert_eq!(persist.pid("inner"), inner);
    assert_eq!(persist.shell("inner").run("echo $$"), inner.to_string());
}

#[test]
fn a_session_can_kill_itself() {
    let persist = instance();
    persist.start("job", &format!("{AWAIT_GO}; persist kill $PERSIST_SESSION; sleep 600"));
    let pid = persist.pid("job");

    go(&persist);

    process::wait_gone(pid);
    eventually("the session to be forgotten", || persist.list().is_empty());
}

#[test]
fn a_rename_takes_effect_at_once_and_disturbs_no_client() {
    let persist = instance();
    let terminal = persist.shell("old");
    let pid = persist.pid("old");

    persist.ok("rename old new");

    assert_eq!(persist.names(), ["new"]);
    assert_eq!(persist.pid("new"), pid);
    assert_contains!(persist.fails("status old"), "old");
    assert_eq!(terminal.run("echo $((6 * 7))"), "42");
    assert_contains!(persist.read("new"), "42");
    persist.ok("restart new");
    assert_eq!(persist.shell("new").run("echo $PERSIST_SESSION"), "new");
}

#[test]
fn a_rename_cannot_take_another_sessions_name() {
    let persist = instance();
    persist.ok("new one");
    persist.ok("new two");

    assert_contains!(persist.fails("rename one two"), "two");
    assert_eq!(persist.names(), ["one", "two"]);
}

#[test]
fn what_only_systemd_can_do_is_an_error_that_says_so() {
    let persist = instance();
    for option in ["--boot", "--memory-max 1G", "--cpu-quota 50%", "--tasks-max 100"] {
        assert_contains!(persist.fails(&format!("new job {option}")), "systemd");
    }
    assert!(persist.list().is_empty());

    persist.ok("new job");
    assert_contains!(persist.fails("enable job"), "systemd");
    assert_contains!(persist.fails("set job --memory-max 1G"), "systemd");
    assert_eq!(persist.status("job")["boot"], false);
}

#[test]
fn a_session_whose_holder_is_lost_is_interrupted_with_its_history() {
    let persist = instance();
    persist.start("job", &format!("{}; sleep 600", print_mark(MARKS[0])));
    persist.wait_saved("job", MARKS[0]);

    crate::lose_holder(&persist, "job");

    persist.wait_state("job", "interrupted");
    assert_contains!(persist.read("job"), MARKS[0]);
}
