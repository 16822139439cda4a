//! `persist commands`. tests/suites/shells repeats the case of directories in zsh and fish.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use persist_testkit::{Instance, Persist, Run, assert_contains, process};
use serde_json::{Value, json};

use crate::{instance, lose_holder};

/// These fields of each command that `persist commands OPTIONS` lists.
fn listed(persist: &Instance, options: &str, fields: &[&str]) -> Value {
    let all = persist.json(&format!("commands {options} --json"));
    let row = |command: &Value| fields.iter().map(|&field| command[field].clone()).collect::<Value>();
    all.as_array().unwrap().iter().map(row).collect()
}

#[test]
fn lists_the_commands_of_running_and_ended_sessions_oldest_first() {
    let persist = instance();
    assert_eq!(persist.json("commands --json"), json!([]));
    persist.ok("new b");
    persist.ok("new a --cwd /");
    persist.ok("run b --id one -- 'sleep 0.1'");
    persist.run("run a --id two -- 'echo \u{202e}\n(exit 3)'");
    persist.ok("stop a");
    persist.ok("send b cat --enter");
    persist.wait_until("b", |status| status["active_command"].is_object());

    let all = json!([["b", "one", 0], ["a", "two", 3], ["b", "@2", null]]);
    assert_eq!(listed(&persist, "", &["session", "id", "exit_code"]), all);
    assert_eq!(listed(&persist, "-n 2", &["id"]), json!([["two"], ["@2"]]));
    assert_eq!(listed(&persist, "b -n 1", &["line", "duration"]), json!([["cat", null]]));
    assert!(listed(&persist, "b", &["duration"])[0][0].as_f64().unwrap() >= 0.1);
    let table = persist.command("commands").env("TZ", "UTC").run().ok();
    let rows: Vec<Vec<&str>> = table.lines().map(|row| row.split_whitespace().collect()).collect();
    let started = listed(&persist, "a", &["started"])[0][0].as_str().unwrap().to_owned();
    assert_eq!(rows[2][..6], ["a", "two", &started[..10], &started[11..19], "/", "3"]);
    assert_eq!(rows[2][7..].join(" "), r"echo \u{202e}\n(exit 3)");
    assert_eq!(rows[3][4..], ["~", "running", "-", "cat"]);
    assert_contains!(persist.fails("commands c"), "no session 'c'");
}

#[test]
fn a_frozen_or_lost_holder_leaves_the_stored_commands_and_none_passes_for_running() {
    let persist = instance();
    persist.ok("new s");
    persist.ok("send s 'sleep 600' --enter");
    persist.wait_until("s", |status| status["active_command"].is_object());
    persist.wait_saved("s", "sleep 600");
    let holder = persist.holder_pid("s");

    process::signal(holder, process::Signal::STOP);
    let frozen = persist.run("commands");
    process::signal(holder, process::Signal::CONT);
    assert_contains!(frozen.stderr, "does not answer");
    assert_contains!(frozen.ok(), "sleep 600");

    lose_holder(&persist, "s");
    persist.wait_state("s", "interrupted");
    assert_contains!(persist.ok("commands"), "unknown", "sleep 600");
}

#[test]
fn directories_are_forgotten_with_the_lines() {
    let persist = instance();
    for session in ["cleared", "unstored --no-history"] {
        persist.ok(&format!("new {session}"));
    }
    persist.ok("run cleared -- true");
    persist.ok("run unstored -- true");

    persist.ok("clear cleared");
    persist.ok("stop unstored");
    persist.stop_supervisor();

    assert_eq!(
        listed(&persist, "", &["line", "cwd", "exit_code"]),
        json!([[null, null, 0], [null, null, 0]])
    );
}

fn directories_in(shell: &str) {
    let persist = instance();
    persist.write(".zshrc", "");
    let odd = persist.home().join(OsStr::from_bytes(b"odd %41;\\n\n\x07\x1b]'\"*\xc3\xa9\xff "));
    std::fs::create_dir(&odd).unwrap();
    persist.command("new s --cwd").arg(&odd).args(["--", shell]).run().ok();

    assert_eq!(persist.ok("run s -- 'cd /'"), "");
    persist.ok("send s 'cd /usr' --enter");
    persist.wait_until("s", |status| status["last_command"]["id"] == "@2");
    assert_eq!(persist.json("run s --json -- true")["cwd"], "/usr");

    assert_eq!(listed(&persist, "s", &["cwd"]), json!([[odd.to_string_lossy()], ["/"], ["/usr"]]));
}

#[test]
fn a_command_has_the_directory_that_it_began_in_in_bash() {
    directories_in("bash");
}

#[test]
#[ignore = "needs zsh: tests/run shells"]
fn a_command_has_the_directory_that_it_began_in_in_zsh() {
    directories_in("zsh");
}

#[test]
#[ignore = "needs fish: tests/run shells"]
fn a_command_has_the_directory_that_it_began_in_in_fish() {
    directories_in("fish");
}

#[test]
fn an_unknown_directory_is_null_and_a_missing_locale_adds_no_output() {
    let persist = instance();
    persist.ok("new s --env LC_ALL=xx_XX.UTF-8");
    persist.ok("run s -- 'set -u; unset PWD'");
    let ran = persist.json("run s --json -- true");
    assert_eq!((&ran["cwd"], &ran["output"]), (&Value::Null, &json!("")));
    assert!(!persist.read("s").split_once("unset PWD").unwrap().1.contains("locale"));
}
