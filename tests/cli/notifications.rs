//! What is told and when, through `notify.command`. The phone's own side is in `phone`.

use persist_testkit::{Instance, Persist, assert_contains, eventually, eventually_some};
use serde_json::Value;

use crate::{AWAIT_GO, go, instance};

const ASK: &str =
    r#"printf "Deploy to %s-%s? [y/N] " top secret; read answer; echo "got $answer."; sleep 600"#;

fn listening(settings: &str) -> Instance {
    let persist = instance();
    persist.configure(&format!("[notify]\ncommand = '[ ! -e broken ] && cat >>told'\n{settings}"));
    persist
}

/// All that has been told, as `SESSION STATE`. Notices keep their order, so a last one shows that no other is to come.
#[track_caller]
fn told_until(persist: &Instance, last: &str) -> Vec<String> {
    eventually_some(last, || {
        let text = std::fs::read_to_string(persist.home().join("told")).ok()?;
        let told = text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let told: Vec<_> =
            told.map(|it| format!("{} {}", it["session"], it["state"]).replace('"', "")).collect();
        told.iter().any(|it| it == last).then_some(told)
    })
}

#[track_caller]
fn all_told(persist: &Instance) -> Vec<String> {
    let name = format!("z{}", persist.names().len());
    persist.start(&name, "exit 1");
    told_until(persist, &format!("{name} failed")).into_iter().filter(|told| !told.starts_with('z')).collect()
}

#[test]
fn it_tells_of_a_question_an_outcome_a_long_command_and_a_failure_and_never_their_text() {
    let persist = listening("long_command = '1s'");
    persist.start("asks", ASK);
    told_until(&persist, "asks blocked");
    persist.start("job", "persist report done top-secret; sleep 600");
    told_until(&persist, "job done");
    persist.ok("new dev");
    persist.run("run dev -- false");
    persist.ok("run dev -- 'sleep 1; : top-secret'");
    told_until(&persist, "dev finished");
    persist.start("loop --restart always", "exit 3");
    persist.start("quick", "true");
    persist.start("hidden --private", "exit 1");
    persist.start("stopped", "sleep 600");
    persist.ok("stop stopped");
    persist.wait_until("loop", |status| status["restarts"].as_u64() > Some(2));

    assert_eq!(all_told(&persist), ["asks blocked", "job done", "dev finished", "loop failed"]);
    let told = persist.wait_file("told");
    assert!(told.contains(r#""exit_code":3"#) && !told.contains("top-secret"), "{told}");
}

#[test]
fn it_is_silent_while_you_type_in_the_session_and_tells_you_once_you_are_away() {
    let persist = listening("away_after = '1h'");
    persist.write_program("ask", &format!("#!/bin/sh\n{ASK}"));
    let terminal = persist.shell("mine");
    terminal.enter("./ask");
    persist.ok("wait mine --state blocked");
    assert_eq!(all_told(&persist), [""; 0]);

    let persist = listening("away_after = '2s'");
    persist.write_program("ask", &format!("#!/bin/sh\n{ASK}"));
    let (left, answered) = (persist.shell("left"), persist.shell("answered"));
    answered.enter("./ask");
    answered.wait_for("[y/N]");
    answered.enter("n");
    left.enter("./ask");
    assert_eq!(told_until(&persist, "left blocked"), ["left blocked"]);
}

#[test]
fn a_failure_is_retried_and_shown_by_doctor_and_a_restart_repeats_nothing() {
    let persist = listening("");
    persist.start("asks", ASK);
    told_until(&persist, "asks blocked");
    persist.write("broken", "");
    persist.start("later", &format!("{AWAIT_GO}; exit 1"));
    go(&persist);
    eventually("doctor to say so", || persist.run("doctor").stdout.contains("notify.command failed"));

    persist.stop_supervisor();
    std::fs::remove_file(persist.home().join("broken")).unwrap();
    persist.ok("list");

    told_until(&persist, "later failed");
    assert_eq!(all_told(&persist), ["asks blocked", "later failed"]);
    assert_contains!(persist.run("doctor").stdout, "notifications go to notify.command");
}

#[test]
fn nothing_runs_until_it_is_asked_for_and_old_news_is_not_told_then() {
    let persist = instance();
    persist.start("old", "exit 1");
    persist.wait_state("old", "exited");
    eventually("only the supervisor to be left", || persist.processes().len() == 1);

    persist.configure("notify.command = 'cat >>told'");
    assert_eq!(all_told(&persist), [""; 0]);

    persist.configure("");
    persist.ok("kill old");
    eventually("the notifier to end", || persist.processes().len() == 1);
}
