//! Sessions are systemd units, and systemctl's verbs do what persist's do.

use persist_testkit::host::{Container, Host, Release};
use persist_testkit::{Persist, assert_contains, eventually, eventually_some};

use crate::{AWAIT_GO, DAEMONIZE};

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn the_job_runs_in_a_scope_from_its_first_instruction_and_the_holder_in_the_service() {
    let host = Container::boot();
    let dev = host.user("dev");

    dev.ok("new job --size 300x24 -- sh -c 'grep ^0: /proc/self/cgroup; sleep 600'");

    let status = dev.status("job");
    let scope = status["scope"].as_str().unwrap();
    assert!(status["launcher"] == "systemd" && status["unit"] == "persist@job.service", "{status}");
    assert!(scope.starts_with("persist-job-") && scope.ends_with(".scope"), "{scope}");
    assert_contains!(dev.wait_output("job", scope), "user@1000.service");
    assert_eq!(dev.sh("systemctl --user show -P MainPID persist@job"), status["holder_pid"].to_string());
    assert_contains!(host.root(&format!("cat /proc/{}/cgroup", status["holder_pid"])), "persist@job.service");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn the_unit_shows_a_live_status_line_and_its_journal_but_no_secret() {
    let host = Container::boot();
    let dev = host.user("dev");
    let terminal = dev.shell("dev --env TOKEN=hunter2");
    dev.ok("new job -- sh -c 'sleep 600' hunter2");

    terminal.enter("cd /usr/share; tail -f /etc/passwd hunter2");

    let line = eventually_some("the status line", || {
        Some(dev.sh("systemctl --user show -P StatusText persist@dev")).filter(|line| line.contains("tail"))
    });
    assert_contains!(line, "/usr/share", "1 client", dev.status("dev")["scope"].as_str().unwrap());
    host.wait("journalctl -q _SYSTEMD_USER_UNIT=persist@dev.service | grep -i started");
    assert!(!dev.sh("systemctl --user show 'persist*'").contains("hunter2"));
    assert!(!host.root("journalctl -o verbose").contains("hunter2"));
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn systemctl_stops_starts_and_restarts_a_session() {
    let host = Container::boot();
    let dev = host.user("dev");
    dev.ok(&format!(
        "new job --stop-timeout 1s -- bash -c '{DAEMONIZE}; echo >>runs; echo run $(wc -l <runs); sleep 600'"
    ));
    dev.wait_output("job", "run 1");
    host.wait("pgrep -x daemon");

    dev.sh("systemctl --user stop persist@job");
    assert_eq!(dev.status("job")["state"], "stopped");
    assert!(!host.test("pgrep -x 'daemon|sleep'"));

    dev.sh("systemctl --user start persist@job");
    assert_eq!(dev.status("job")["state"], "running");
    let terminal = dev.terminal("attach job");
    terminal.wait_for("run 2");

    dev.sh("systemctl --user restart persist@job");
    assert_contains!(terminal.wait_for("run 3"), "run 1", "run 2");
    host.wait("[ $(pgrep -cx daemon) = 1 ]");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn starting_the_unit_of_an_unknown_name_gives_a_login_shell() {
    let host = Container::boot();
    let dev = host.user("dev");
    dev.ok("setup");

    dev.sh("systemctl --user start persist@fresh-1");

    assert_eq!(dev.names(), ["fresh-1"]);
    let report =
        "shopt -q login_shell && echo $PWD $TERM $(umask) $(ulimit -Sn) ${NOTIFY_SOCKET-} ${INVOCATION_ID-}";
    assert_eq!(dev.shell("fresh-1").run(report), "/home/dev xterm-256color 0022 1024");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn stop_and_kill_end_every_process_and_leave_no_unit() {
    let host = Container::boot();
    let dev = host.user("dev");
    for verb in ["stop", "kill"] {
        dev.shell(verb).run(DAEMONIZE);
        host.wait("pgrep -x daemon");

        dev.ok(&format!("{verb} {verb}"));

        assert!(!host.test("pgrep -x daemon"), "{verb} left a process");
    }
    assert!(dev.fails("new broken -- no-such-command").contains("no-such-command"));
    dev.ok("new failing -- false");

    let units = || dev.sh("systemctl --user list-units --all --no-legend 'persist@*' 'persist-*.scope'");
    eventually("the units to go", || units().is_empty());
    assert_eq!(dev.names(), ["failing", "stop"]);
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn what_an_exiting_shell_left_under_nohup_lives_on() {
    let host = Container::boot();
    let dev = host.user("dev");
    let mut terminal = dev.shell("dev");
    terminal.run(&format!("nohup sh -c 'touch started; {AWAIT_GO}; touch survived' &>/dev/null &"));
    host.wait("[ -e ~dev/started ]");

    terminal.enter("exit");
    terminal.wait_exit();
    dev.wait_logged_out();
    host.wait("! pgrep -f '[p]ersistd hold'");
    host.root("touch ~dev/go");

    host.wait("[ -e ~dev/survived ]");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn a_session_has_its_creators_environment_and_nothing_of_systemds() {
    let host = Container::boot();
    let dev = host.user("dev");
    dev.sh("mkdir site; cd site; umask 027; ulimit -Sn 777; COLOUR=teal PATH=$PATH:/opt/tools persist new dev -- bash");

    let terminal = dev.shell("dev");

    assert_eq!(
        terminal.run("echo $PWD $(umask) $(ulimit -Sn) $COLOUR ${PATH##*:}"),
        "/home/dev/site 0027 777 teal /opt/tools"
    );
    assert_eq!(
        terminal.run(
            "env | grep -E '^(NOTIFY|LISTEN|INVOCATION|JOURNAL|MANAGERPID|SYSTEMD|FDSTORE|MEMORY_PRESSURE)'"
        ),
        ""
    );
    assert_eq!(
        terminal.run("grep -c 'SigIgn.*0000000000000000' /proc/self/status; ls /proc/self/fd | wc -l"),
        "1\n4"
    );
    assert_eq!(terminal.run("sudo id -u"), "0");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn a_renamed_session_keeps_its_unit_and_both_names_until_its_next_start() {
    let host = Container::boot();
    let dev = host.user("dev");
    dev.ok("new old");
    let pid = dev.pid("old");

    dev.ok("rename old new");

    assert_eq!(dev.status("new")["unit"], "persist@old.service");
    dev.fails("new old");
    dev.fails("new new");
    dev.try_sh("systemctl --user start persist@new");
    assert_eq!((dev.names(), dev.pid("new")), (vec!["new".to_owned()], pid));

    dev.ok("restart new");
    assert_eq!(dev.status("new")["unit"], "persist@new.service");
    dev.ok("new old");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn quick_restarts_do_not_run_into_systemds_start_limits() {
    let host = Container::boot();
    let dev = host.user("dev");
    dev.ok("new job -- sleep 600");

    dev.sh("for _ in {1..12}; do persist restart job; done");
    dev.sh("for _ in {1..25}; do systemctl --user stop persistd.service; persist list; done");

    assert_eq!(dev.status("job")["state"], "running");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn a_restart_by_policy_leaves_nothing_of_the_previous_run() {
    let host = Container::boot();
    let dev = host.user("dev");
    let script = format!(
        "echo found $(pgrep -cx daemon); [ -e daemon ] && echo again && sleep 600; {DAEMONIZE}; until pgrep -x daemon; do :; done; exit 1"
    );

    dev.ok(&format!("new job --restart on-failure -- bash -c '{script}'"));

    assert_eq!(dev.wait_output("job", "again").matches("found 0").count(), 2);
    assert_eq!(dev.status("job")["restarts"], 1);
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn a_limit_that_the_host_cannot_enforce_is_an_error() {
    let host = Container::boot();
    let dev = host.user("dev");

    for (option, controller) in
        [("--memory-max 1G", "memory"), ("--cpu-quota 50%", "cpu"), ("--tasks-max 99", "pids")]
    {
        assert_contains!(dev.fails(&format!("new job {option}")), controller);
    }
    assert!(dev.list().is_empty());
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn names_with_dots_and_other_scripts_are_units_and_start_at_boot() {
    let names = ["app-3.1".to_owned(), "größe".to_owned(), "日".repeat(19)];
    for release in [Release::Bookworm, Release::Trixie] {
        let mut host = Container::boot_with(release, "");
        for name in &names {
            host.user("dev")
                .sh(&format!("persist new {name} -- cat; systemctl --user enable persist@{name}"));
        }

        host.reboot();

        let dev = host.user("dev");
        for name in &names {
            assert_eq!(dev.wait_state(name, "running")["boot"], true);
            dev.sh(&format!("systemctl --user stop persist@{name}"));
            assert_eq!(dev.status(name)["state"], "stopped");
            eventually("its journal", || dev.ok(&format!("logs {name}")).contains("systemd["));
        }
        dev.sh("systemctl --user start persist@maß");
        assert_eq!(dev.status("maß")["state"], "running");
    }
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn the_status_line_follows_a_silent_jobs_memory_and_cpu_and_then_rests() {
    let host = Container::boot();
    let dev = host.user("dev");
    let figure = |after: &str| {
        let line = dev.sh("systemctl --user show -P StatusText persist@dev");
        line.split_once(after)
            .map_or(0.0, |(_, rest)| rest.split(['M', 's']).next().unwrap().parse().unwrap())
    };
    let wait_for_rest = || {
        let wakes = format!("grep ^voluntary /proc/{}/status", dev.holder_pid("dev"));
        host.wait(&format!("before=$({wakes}); sleep 3; [ \"$before\" = \"$({wakes})\" ]"));
    };
    dev.sh("mkfifo go");
    let job = r#"perl -e 'open F, "go"; $x = "x" x shift; 1 until (times)[0] > 2.5; sleep 600' 100000000"#;
    dev.ok(&format!("new dev -- {job}"));
    wait_for_rest();
    assert!((0.1..50.0).contains(&figure("memory ")));

    dev.sh(": >go");

    eventually("the job's figures", || figure("memory ") > 95.0 && figure("CPU ") >= 2.5);
    wait_for_rest();
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn a_session_has_no_task_limit_and_no_more_risk_of_an_oom_kill_than_the_manager() {
    let host = Container::boot_with(Release::Trixie, "");
    let dev = host.user("dev");

    dev.ok("new job -- cat");

    let scope = dev.status("job")["scope"].take();
    assert_eq!(dev.sh(&format!("systemctl --user show -P TasksMax {scope}")), "infinity");
    let scores =
        "for pid in $(pgrep -u dev -x 'systemd|persistd|cat'); do cat /proc/$pid/oom_score_adj; done";
    assert_eq!(host.root(scores), "100\n100\n100\n100");
}
