//! What a stop gives a job, and what it leaves alone.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use persist_testkit::{Instance, Persist, Run, assert_contains, eventually, process};
use serde_json::json;

use crate::{AWAIT_GO, go, instance, pid_in};

/// A job that saves its work after SIGTERM, for as long as the test wants. A hang-up would end it.
fn with_saver() -> Instance {
    let instance = instance();
    let save = format!("echo > saving; {AWAIT_GO}; echo whole; echo whole > checkpoint; exit");
    instance.write_program(
        "train",
        &format!("#!/bin/bash\ntrap '{save}' TERM\necho $$ > pid\nwhile :; do sleep 1 & wait; done\n"),
    );
    instance
}

/// Stops the session, and lets the job finish only when it is clear that the stop waits for it.
fn stop_patiently(instance: &Instance) {
    let job = pid_in(instance, "pid");
    let mut stop = instance.terminal("stop s");
    instance.wait_file("saving");
    stop.wait_for("waiting up to 30s for");
    assert!(process::is_alive(job));
    go(instance);
    assert_eq!(stop.wait_exit(), 0);
    assert_eq!(instance.wait_file("checkpoint"), "whole");
    assert!(!instance.home().join("next").exists(), "the command after the job was run");
}

#[test]
fn a_declared_job_may_finish_saving() {
    for command in ["./train", "sh -c './train; touch next'"] {
        let instance = with_saver();
        instance.ok(&format!("new s -- {command}"));
        stop_patiently(&instance);
        assert_contains!(instance.read("s"), "whole");
    }
}

fn a_typed_job_may_finish_saving(shell: &str) {
    for line in
        ["./train; touch next", "./train &", "./train | cat | tee log", &format!("{shell} -ic ./train")]
    {
        let instance = with_saver();
        instance.write(".zshrc", "");
        instance.ok(&format!("new s -- {shell}"));
        instance.ok(&format!("send s '{line}' --enter"));
        stop_patiently(&instance);
        if line.contains("tee") {
            assert_eq!(instance.wait_file("log"), "whole");
        }
    }
}

#[test]
fn a_typed_job_may_finish_saving_in_bash() {
    a_typed_job_may_finish_saving("bash");
}

#[test]
#[ignore = "needs zsh: tests/run shells"]
fn a_typed_job_may_finish_saving_in_zsh() {
    a_typed_job_may_finish_saving("zsh");
}

#[test]
#[ignore = "needs fish: tests/run shells"]
fn a_typed_job_may_finish_saving_in_fish() {
    a_typed_job_may_finish_saving("fish");
}

#[test]
fn idle_shells_go_at_once_nested_or_not_and_write_their_history() {
    let instance = instance();
    instance.write(".bashrc", "PS1='level$SHLVL> '; HISTFILE=~/history$SHLVL");
    instance.ok("new s --stop-timeout 1h");
    for (line, shown) in [("bash", "level2>"), ("bash", "level3>"), ("PS1='last> ' sh", "\nlast>")] {
        instance.ok(&format!("send s \"{line}\" --enter"));
        instance.wait_output("s", shown);
    }
    instance.ok("stop s");
    assert_eq!(instance.wait_file("history2"), "bash");
}

#[test]
fn the_timeout_ends_a_job_that_never_finishes() {
    let instance = with_saver();
    instance.ok("new s -- ./train");
    let job = pid_in(&instance, "pid");
    assert_eq!(instance.status("s")["stop_timeout"], 30.0);
    assert_eq!(instance.json("set s --stop-timeout 0.5 --json")["stop_timeout"], 0.5);
    instance.ok("stop s");
    assert!(!process::is_alive(job));
    assert_contains!(instance.run("set s --stop-timeout 2h").failed(2), "at most");
}

#[test]
fn kill_does_not_wait_even_behind_a_stop() {
    for stopping in [false, true] {
        let instance = with_saver();
        instance.ok("new s --stop-timeout 1h -- ./train");
        let job = pid_in(&instance, "pid");
        let _stop = stopping.then(|| (instance.terminal("stop s"), instance.wait_file("saving")));
        instance.ok("kill s");
        assert!(!process::is_alive(job));
    }
}

/// Starts a detached server from session `s`, and returns its pid and address.
fn start_daemon(instance: &Instance) -> (i32, String) {
    let _ = std::fs::remove_file(instance.home().join("server"));
    instance.ok("new s");
    instance.ok("run s -- \"setsid sh -c 'echo \\$\\$ > pid; exec persist web --listen 127.0.0.1:0 > server 2>&1' < /dev/null & disown\"");
    let address = persist_testkit::eventually_some("the server's address", || {
        let said = std::fs::read_to_string(instance.home().join("server")).ok()?;
        Some(said.split_once("http://")?.1.split_once('/')?.0.to_owned())
    });
    (pid_in(instance, "pid"), address)
}

#[test]
fn a_daemon_is_spared_only_while_it_serves_a_client_outside() {
    let instance = instance();
    let (daemon, _) = start_daemon(&instance);
    instance.ok("kill s");
    assert!(!process::is_alive(daemon));

    let (daemon, address) = start_daemon(&instance);
    let mut client = TcpStream::connect(&address).unwrap();
    write!(client, "HEAD / HTTP/1.1\r\nHost: {address}\r\n\r\n").unwrap();
    BufReader::new(&client).read_line(&mut String::new()).unwrap();
    let killed = instance.command("kill s --json").run();
    assert_contains!(killed.stderr, "serves clients outside", daemon.to_string());
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&killed.ok()).unwrap()["left_running"],
        json!([daemon])
    );
    eventually("the daemon to go on serving", || TcpStream::connect(&address).is_ok());
}

#[test]
fn a_restart_that_a_kill_overtakes_does_not_run_the_command_again() {
    let instance = with_saver();
    instance.ok("new s --stop-timeout 1h -- ./train");
    let job = pid_in(&instance, "pid");
    let mut restart = instance.terminal("restart s");
    instance.wait_file("saving");

    instance.ok("kill s");

    assert!(!process::is_alive(job));
    assert_eq!(instance.ok("events").matches("\"started\"").count(), 1);
    assert_eq!(restart.wait_exit(), 1);
}

#[test]
fn kill_does_not_wait_behind_a_stop_of_what_an_ended_session_left() {
    let instance = with_saver();
    instance.start("s --stop-timeout 1h", "setsid ./train &>log & until [ -s pid ]; do sleep 0.02; done");
    let job = pid_in(&instance, "pid");
    instance.wait_state("s", "exited");
    let stop = instance.terminal("stop s");
    stop.wait_for("waiting up to 1h");

    assert_eq!(instance.terminal("kill s").wait_exit(), 0);

    assert!(!process::is_alive(job));
}
