//! The event log.

use persist_testkit::{Instance, Persist, assert_contains, eventually_some, process};
use serde_json::Value;

use crate::{AWAIT_GO, go, instance};

fn events(instance: &Instance, options: &str) -> Vec<Value> {
    instance
        .ok(&format!("events {options}"))
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn types(events: &[Value]) -> String {
    events.iter().map(|event| event["type"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_sessions_life_is_told_in_order_without_what_was_typed() {
    let instance = instance();
    instance.ok("new other -- cat");
    instance.shell("s").detach();
    instance.ok("run s -- echo hunter2");
    instance.ok("rename s t");
    instance.ok("kill t");
    let all = events(&instance, "--session s");
    assert_eq!(
        types(&all),
        "created started attached detached input_sent command_started command_finished renamed stopped removed"
    );
    assert_eq!((all[4]["by"].as_str(), all[7]["from"].as_str()), (Some("cli"), Some("s")));
    assert!(all.is_sorted_by(|a, b| a["cursor"].as_u64() < b["cursor"].as_u64()));
    assert!(!instance.ok("events").contains("hunter2"));
}

#[test]
fn a_question_and_a_restart_are_events() {
    let instance = instance();
    instance.start("s --restart on-failure --resume 'sleep 600'", "read x; exit 3");
    instance.wait_until("s", |status| !status["waiting"].is_null());
    instance.ok("keys s Enter");
    let all = eventually_some("the restart", || {
        Some(events(&instance, "")).filter(|all| types(all).contains("restarted"))
    });
    assert_eq!(types(&all), "created started waiting_for_input resumed input_sent exited restarted");
    assert_eq!(all[5]["exit_code"], 3);
}

#[test]
fn events_raised_while_the_supervisor_was_down_arrive_once() {
    let instance = instance();
    instance.start("s", &format!("{AWAIT_GO}; exit 5"));
    let (before, holder, supervisor) =
        (events(&instance, ""), instance.holder_pid("s"), instance.supervisor_pid());
    process::kill(supervisor);
    go(&instance);
    process::wait_gone(holder);
    process::kill(instance.supervisor_pid());
    let after = events(&instance, "");
    assert_eq!((&after[..2], types(&after[2..]).as_str()), (&before[..], "exited"));
}

#[test]
fn a_follower_goes_on_from_its_snapshot_through_a_crash_of_the_supervisor() {
    let instance = instance();
    instance.ok("new old -- sleep 600");
    let follower = instance.terminal("events --snapshot --follow");
    follower.wait_raw("\n");
    process::kill(instance.supervisor_pid());
    instance.ok("kill old");
    follower.wait_raw("\"removed\"}");
    let text = String::from_utf8(follower.raw()).unwrap();
    let seen: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(types(&seen), "snapshot stopped removed");
    assert_eq!(seen[0]["sessions"][0]["state"], "running");
    assert_eq!(seen[0]["cursor"].as_u64().map(|cursor| cursor + 1), seen[1]["cursor"].as_u64());
}

#[test]
fn a_cursor_that_the_log_does_not_have_gets_a_resync() {
    let instance = instance();
    instance.ok("new s -- sleep 600");
    assert_eq!(types(&events(&instance, "--since 1")), "started");
    assert_contains!(instance.ok("events --since 999"), r#""type":"resync""#);
}

#[test]
fn an_event_has_its_sessions_id_through_a_rename_and_a_reuse_of_the_name() {
    let instance = instance();
    instance.ok("new s -- sleep 600");
    instance.ok("rename s t");
    instance.ok("new s -- sleep 600");
    let [old, new] = ["t", "s"].map(|name| instance.status(name)["id"].take());
    instance.ok("kill t");
    instance.stop_supervisor();
    let all = events(&instance, "");
    let of = |id: &Value| {
        types(&all.iter().filter(|event| event["session_id"] == *id).cloned().collect::<Vec<_>>())
    };
    assert_eq!([of(&old), of(&new)], ["created started renamed stopped removed", "created started"]);
}
