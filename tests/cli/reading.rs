//! `read`, and what its cursors promise.

use persist_testkit::{Instance, Persist, Terminal, assert_contains};
use serde_json::Value;

use crate::{AWAIT_GO, go, instance};

fn since(instance: &Instance, page: &Value, options: &str) -> Value {
    instance.json(&format!("read s --json --since {} {options}", page["cursor"].as_str().unwrap_or("0")))
}

#[test]
fn wraps_are_joined_and_colours_are_kept_only_on_request() {
    let instance = instance();
    instance
        .start("s --size 10x5", r"printf 'one\n\e[31m%s\e[0m\nlast' a-line-that-is-wider-than-the-screen");
    instance.ok("wait s --exit");
    assert_eq!(instance.ok("read s --lines 2"), "a-line-that-is-wider-than-the-screen\nlast");
    assert_contains!(instance.ok("read s --ansi"), "31ma-line-that");
}

#[test]
fn the_screen_of_a_full_screen_program_is_read() {
    let instance = instance();
    instance.start("s", r"echo behind; printf '\e[?1049h\e[Hin front'; cat");
    instance.ok("wait s --match 'in front'");
    assert_eq!(instance.ok("read s --screen").trim_end(), "in front");
    assert_eq!(instance.ok("read s --since 0"), "behind\n");
}

#[test]
fn pages_give_everything_once_while_output_goes_on_and_the_session_ends() {
    let instance = instance();
    instance.start(
        "s --size 20x6",
        "for n in $(seq 600); do echo \"línea $n 日本語 wraps at this width\"; done; printf end",
    );
    let (mut page, mut text) = (Value::Null, String::new());
    while !text.ends_with("end") {
        page = since(&instance, &page, "--max-bytes 1001");
        assert_eq!(page["gap"], false);
        let part = page["text"].as_str().unwrap();
        assert!(part.len() <= 1001);
        text += part;
    }
    let expected: String = (1..=600).map(|n| format!("línea {n} 日本語 wraps at this width\n")).collect();
    assert_eq!(text, expected + "end");
    assert_eq!(since(&instance, &page, "")["text"], "");
}

#[test]
fn output_that_left_the_log_is_a_gap() {
    let instance = instance();
    instance.configure("log_size = '64K'");
    instance.start("s", &format!("echo first; {AWAIT_GO}; seq 50000"));
    instance.wait_output("s", "first");
    let first = since(&instance, &Value::Null, "");
    go(&instance);
    instance.ok("wait s --exit");
    let rest = since(&instance, &first, "");
    assert_eq!((&first["gap"], &rest["gap"]), (&false.into(), &true.into()));
    assert!(rest["text"].as_str().unwrap().ends_with("49999\n50000\n"));
}

#[test]
fn a_cursor_from_an_ended_session_goes_on_after_it_is_started_again() {
    let instance = instance();
    instance.start("s --resume 'echo second'", "echo first");
    instance.ok("wait s --exit");
    let first = since(&instance, &Value::Null, "");
    instance.stop_supervisor();
    instance.ok("start s");
    instance.ok("wait s --exit");
    let second = since(&instance, &first, "");
    let text = second["text"].as_str().unwrap();
    assert!(second["gap"] == false && text.ends_with("second\n") && !text.contains("first\n"), "{second}");
}

#[test]
fn a_cursor_of_an_earlier_session_with_the_same_name_is_a_gap() {
    let instance = instance();
    instance.start("s", "echo old; cat");
    instance.wait_output("s", "old\n");
    let old = since(&instance, &Value::Null, "");
    instance.ok("kill s");
    instance.start("s", "echo new; cat");
    instance.wait_output("s", "new\n");
    let new = since(&instance, &old, "");
    assert_eq!((&new["gap"], &new["text"]), (&true.into(), &"new\n".into()));
}

#[test]
fn a_bad_cursor_or_limit_is_refused() {
    let instance = instance();
    instance.ok("new s -- cat");
    assert_contains!(instance.fails("read s --since yesterday"), "not a cursor");
    assert_contains!(instance.fails("read s --max-bytes 1G"), "64M");
}

#[test]
fn following_prints_each_line_once_and_ends_with_the_session() {
    let instance = instance();
    instance.start("s", &format!("echo one; {AWAIT_GO}; echo two; echo three"));
    let mut follower: Terminal = instance.terminal("read s --follow");
    follower.wait_for("one");
    go(&instance);
    assert_eq!(follower.wait_exit(), 0);
    assert_eq!(follower.raw(), b"one\r\ntwo\r\nthree\r\n");
}
