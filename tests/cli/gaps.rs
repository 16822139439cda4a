//! Output that a crash may have lost is marked, in the text and as `gap`.

use persist_testkit::process::{self, Signal};
use persist_testkit::{Instance, MARKS, Persist, print_mark};
use serde_json::Value;

use crate::instance;

const MARK: &str = "persist: output may be missing here";

/// Runs a command that reads, and checks that its text and its `gap` both do as `spans` says.
#[track_caller]
fn read(persist: &Instance, line: &str, spans: bool) -> Value {
    let page: Value = serde_json::from_str(&persist.run(line).stdout).unwrap();
    let text = page["text"].as_str().or(page["output"].as_str()).unwrap();
    assert_eq!((text.matches(MARK).count(), &page["gap"]), (spans.into(), &spans.into()), "{line}: {page}");
    page
}

fn since(page: &Value) -> String {
    format!("read dev --json --since {}", page["cursor"].as_str().unwrap())
}

#[test]
fn every_read_across_a_crash_is_a_gap_and_no_other() {
    let persist = instance();
    persist.ok("new dev");
    let early = read(&persist, "run dev --json --id early -- echo early", false);
    let cut = format!("run dev --json --id cut -- \"{}; sleep 600\"", print_mark(MARKS[0]));
    let _waiting = persist.terminal(&cut);
    persist.wait_saved("dev", MARKS[0]);
    let check = || {
        for line in ["read dev --json", "read dev --json --command cut", &since(&early), &cut] {
            read(&persist, line, true);
        }
        read(&persist, "read dev --json --command early", false);
        let gap =
            |pattern| persist.json(&format!("wait dev --json --since 0 --match {pattern}"))["gap"].clone();
        assert_eq!([gap("early"), gap("missing")], [false, true]);
    };

    persist.crash();

    check();
    let ended = read(&persist, "read dev --json --lines 1", true);
    read(&persist, &since(&ended), false);
    persist.ok("start dev");
    read(&persist, "run dev --json -- echo later", false);
    for step in ["status dev", "restart dev", "stop dev"] {
        persist.ok(step);
        check();
        read(&persist, &since(&ended), false);
        read(&persist, "read dev --json --lines 1", false);
    }
    persist.crash();
    check();
}

#[test]
fn a_crash_before_the_first_checkpoint_is_a_gap() {
    let persist = instance();
    persist.ok("new dev --no-history");

    persist.crash();

    read(&persist, "read dev --json", true);
}

#[test]
fn stopping_a_crashed_session_does_not_hide_the_gap() {
    let persist = instance();
    persist.ok("new dev");
    persist.crash();

    persist.ok("stop dev");

    read(&persist, "read dev --json", true);
}

#[test]
fn stopping_a_frozen_holder_is_a_gap() {
    let persist = instance();
    persist.ok("new dev");
    process::signal(persist.holder_pid("dev"), Signal::STOP);

    persist.ok("stop dev");

    read(&persist, "read dev --json", true);
}

#[test]
fn sessions_that_ended_cleanly_have_no_gap() {
    let persist = instance();
    persist.start("exited", "echo done");
    persist.wait_state("exited", "exited");
    persist.ok("new stopped");
    persist.ok("stop stopped");
    persist.ok("new shut-down");
    let holder = persist.holder_pid("shut-down");
    process::signal(holder, Signal::TERM);
    process::wait_gone(holder);

    persist.crash();

    assert_eq!(persist.status("shut-down")["state"], "interrupted");
    for name in ["exited", "stopped", "shut-down"] {
        read(&persist, &format!("read {name} --json"), false);
        persist.ok(&format!("start {name}"));
        read(&persist, &format!("read {name} --json --since 0"), false);
    }
}
