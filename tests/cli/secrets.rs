//! Inherited variables that look secret stay in memory.

use persist_testkit::{Instance, MARKS, Persist, Run, assert_contains};

use crate::instance;

/// Runs a command of persist with `key` as the caller's API key, and returns what it said on standard error.
fn with_key(instance: &Instance, key: &str, line: &str) -> String {
    let outcome = instance.command(line).env("OPENAI_API_KEY", key).run();
    assert_eq!(outcome.code, 0, "{outcome:?}");
    outcome.stderr
}

fn key(instance: &Instance) -> String {
    instance.ok("run s -- 'echo \"$OPENAI_API_KEY\" > key'");
    instance.wait_file("key")
}

#[test]
fn an_inherited_secret_reaches_the_session_and_not_the_disk() {
    let instance = instance();
    let url = format!("postgres://app:{}@db/app", MARKS[1]);
    instance
        .command("new s")
        .envs([("OPENAI_API_KEY", MARKS[0]), ("DATABASE_URL", &url), ("PLAIN", MARKS[2])])
        .run()
        .ok();
    assert_eq!(key(&instance), MARKS[0]);
    instance.ok("stop s");
    instance.stop_supervisor();
    assert_eq!(MARKS.map(|mark| instance.is_stored(mark)), [false, false, true]);
}

#[test]
fn a_start_takes_the_callers_secret() {
    let instance = instance();
    with_key(&instance, "first", "new s");
    with_key(&instance, "rotated", "restart s");
    assert_eq!(key(&instance), "rotated");

    instance.stop_supervisor();
    instance.ok("restart s");
    assert_eq!(key(&instance), "rotated", "a caller with no key keeps the one in memory");

    instance.crash();
    assert_contains!(instance.run("start s").stderr, "runs without OPENAI_API_KEY");
    assert_eq!(key(&instance), "");
    instance.crash();
    assert_eq!(with_key(&instance, "third", "start s"), "");
    assert_eq!(key(&instance), "third");
}

#[test]
fn a_secret_that_was_given_is_stored_and_stays() {
    let instance = instance();
    with_key(&instance, "inherited", "new s --env OPENAI_API_KEY=given");
    instance.crash();
    with_key(&instance, "other", "start s");
    assert_eq!(key(&instance), "given");
}
