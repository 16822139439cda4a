//! `wait`.

use persist_testkit::{Persist, Run, assert_contains, eventually, process};

use crate::{AWAIT_GO, go, instance};

#[test]
fn exit_passes_on_the_status_however_late_the_caller_is() {
    let instance = instance();
    instance.start("s", &format!("{AWAIT_GO}; kill -TERM $$"));
    instance.run("wait s --exit --timeout 0.1").failed(124);
    go(&instance);
    for _ in 0..2 {
        instance.run("wait s --exit").failed(143);
    }
}

#[test]
fn earlier_output_matches_and_the_cursor_leads_to_the_next_match() {
    let instance = instance();
    instance.start("s", "echo step 1 ok; echo step 2 ok; printf 'Proceed? '; cat");
    instance.ok("wait s --match 'Proceed\\? $'");
    let first = instance.json(r"wait s --match '^step \d' --json");
    let second = instance.json(&format!(r"wait s --match 'step \d' --json --since {}", first["cursor"]));
    assert_eq!((first["match"].as_str(), second["match"].as_str()), (Some("step 1"), Some("step 2")));
    instance.run(&format!("wait s --match step --timeout 0.2 --since {}", second["cursor"])).failed(124);
}

#[test]
fn a_match_is_looked_for_in_the_current_run() {
    for again in ["restart s", "keys s Enter"] {
        let instance = instance();
        instance.start(
            "s --restart always",
            &format!("echo >> runs; {AWAIT_GO}; rm go; echo port $(wc -l < runs); read"),
        );
        go(&instance);
        assert_eq!(instance.json(r"wait s --match 'port \d+' --json")["match"], "port 1");
        instance.ok(again);
        eventually("the second run", || std::fs::read(instance.home().join("runs")).unwrap().len() == 2);

        instance.run(r"wait s --match 'port \d+' --timeout 0.2").failed(124);
        go(&instance);
        assert_eq!(instance.json(r"wait s --match 'port \d+' --json")["match"], "port 2");
        assert_eq!(instance.json(r"wait s --match 'port \d+' --since 0 --json")["match"], "port 1");
    }
}

#[test]
fn a_match_may_be_split_between_two_writes() {
    let instance = instance();
    instance.start("s", &format!("printf listen; {AWAIT_GO}; echo ing; cat"));
    instance.wait_output("s", "listen");
    let mut waiter = instance.terminal("wait s --match listening");
    process::wait_for_answer(waiter.pid(), instance.holder_pid("s"));
    go(&instance);
    assert_eq!(waiter.wait_exit(), 0);
}

#[test]
fn idle_comes_only_after_the_last_output() {
    let instance = instance();
    instance.start("s", "for n in 1 2 3 4 5; do echo $n; sleep 0.1; done; echo finished; cat");
    instance.ok("wait s --idle 2s");
    assert_contains!(instance.read("s"), "finished");
}

#[test]
fn the_prompt_comes_only_after_the_command() {
    let instance = instance();
    instance.ok("new s");
    instance.ok(&format!("send s '{AWAIT_GO}' --enter"));
    instance.run("wait s --prompt --timeout 0.3").failed(124);
    go(&instance);
    instance.ok("wait s --prompt");
}

#[test]
fn input_is_seen_however_the_program_reads_or_asks() {
    let instance = instance();
    let cases = [
        ("read x", "blocked"),
        ("read -t 600 x", "blocked"),
        ("sleep 2; cat </dev/tty | cat", "blocked"),
        (r"printf '\a'; sleep 600", "attention"),
        (r"printf '\e]777;notify;Agent;Needs you\a'; sleep 600", "attention"),
    ];
    cases.iter().enumerate().for_each(|(n, (script, _))| instance.start(&format!("s{n}"), script));
    for (n, (script, reason)) in cases.iter().enumerate() {
        assert_eq!(
            instance.json(&format!("wait s{n} --input --json"))["waiting"]["reason"],
            *reason,
            "{script}"
        );
    }
    assert_contains!(instance.status("s4")["waiting"]["message"].to_string(), "Needs you");
    instance.ok("keys s4 y");
    assert!(instance.status("s4")["waiting"].is_null());
}

#[test]
fn a_program_that_sleeps_or_reads_a_pipe_wants_no_input() {
    let instance = instance();
    instance.start("s", "echo 'Continue?'; sleep 600 | cat");
    instance.run("wait s --input --timeout 1s").failed(124);
}

#[test]
fn a_session_that_ends_or_is_killed_ends_the_wait_with_an_error() {
    let instance = instance();
    instance.ok("new over -- true");
    for condition in ["--match never", "--idle 1h", "--input"] {
        assert_contains!(instance.fails(&format!("wait over {condition}")), "has ended");
        instance.ok("new s -- sleep 600");
        let mut waiter = instance.terminal(&format!("wait s {condition}"));
        process::wait_for_answer(waiter.pid(), instance.holder_pid("s"));
        instance.ok("kill s");
        assert_eq!(waiter.wait_exit(), 1);
    }
}

#[test]
fn nothing_wakes_while_a_wait_waits() {
    let instance = instance();
    instance.ok("new s -- cat");
    let waiter = instance.terminal("wait s --match never");
    let pids = [waiter.pid(), instance.holder_pid("s"), instance.supervisor_pid()];
    let switches = || pids.map(|pid| process::field(pid, "voluntary_ctxt_switches").unwrap());
    eventually("two seconds with no wake-up", || {
        let before = switches();
        std::thread::sleep(std::time::Duration::from_secs(2));
        switches() == before
    });
}

#[test]
fn the_example_answers_one_worker_and_collects_three_results() {
    let instance = instance();
    let output = instance.program(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/workers")).run().ok();
    assert_eq!(output, "asked: How many?\nresult: 55\nresult: 5050\nresult: 500500\n");
    assert!(instance.names().is_empty());
}
