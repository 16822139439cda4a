//! Stores that earlier versions wrote, whole and damaged.
//!
//! Every later version must open each store in `fixtures`, so none is ever changed or written anew.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use persist_testkit::{Instance, Outcome, Persist, Run, assert_contains};
use serde_json::json;

use crate::log_limits::logs_size;
use crate::{instance, seq};

/// Format 1, after a reboot: the shell `dev` with 3000 lines, the command `failed`, and the stopped `helper`.
const STORE_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/fixtures/store-1");

/// Format 2, after a power cut: `store` and `logs`. The shell `dev` has run the commands `count` and `watch`, and has
/// a line that only the log's screen has. `job` has exited.
const STATE_2: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/fixtures/store-2");

/// An instance with nothing running, and a copy of `fixture` at `place` in its state folder.
fn with_copy_of(fixture: &str, place: &str) -> Instance {
    let persist = instance();
    persist.ok("list");
    persist.crash();
    fs::remove_dir_all(persist.state_dir().join("store")).unwrap();
    Command::new("cp").args(["-rT", fixture]).arg(persist.state_dir().join(place)).run().ok();
    persist
}

/// An instance with the store of format 1, and where that is.
pub fn with_fixture() -> (Instance, PathBuf) {
    let persist = with_copy_of(STORE_1, "store");
    let store = persist.state_dir().join("store");
    (persist, store)
}

fn flip_bytes(file: &Path) {
    let mut bytes = fs::read(file).unwrap();
    bytes.iter_mut().step_by(50).for_each(|byte| *byte ^= 0xff);
    fs::write(file, bytes).unwrap();
}

#[test]
fn a_store_of_format_1_keeps_its_sessions_history_and_events() {
    let (persist, _) = with_fixture();

    assert_eq!(persist.run("list").failed(0), "");

    assert_eq!(persist.names(), ["dev", "failed", "helper"]);
    let dev = persist.status("dev");
    let shown = ["state", "cwd", "label", "title", "size"].map(|field| &dev[field]);
    assert_eq!(
        json!(shown),
        json!(["interrupted", "/usr", "A shell", "the title", {"cols": 100, "rows": 30}])
    );
    let lines: String = (1..=3000).map(|n| format!("line {n}\n")).collect();
    assert_contains!(persist.ok("read dev --lines 4000"), &(lines + "red 日本語\n"));
    assert_contains!(persist.ok("read dev --ansi"), "31mred");
    assert_eq!(persist.status("failed")["exit_code"], 3);
    assert_eq!(persist.status("helper")["restart"], "on-failure");
    assert_contains!(persist.ok("events --since 0"), r#""type":"renamed","from":"agent""#);
}

#[test]
fn the_history_of_format_1_moves_to_the_log_with_no_times_made_up() {
    let (persist, store) = with_fixture();

    assert_eq!(persist.ok("search '^line 7$'"), "dev:unknown:line 7\n");

    assert!(logs_size(&persist) > 5000);
    assert_eq!(fs::read_to_string(store.join("FORMAT")).unwrap(), "2\n");
    let before = persist.run("read dev --all").stdout;
    persist.crash();
    persist.ok("start dev");
    assert!(before.contains("line 1\n") && persist.run("read dev --all").stdout.starts_with(&before));
}

#[test]
fn a_store_of_format_2_keeps_its_logs_times_commands_and_cursors() {
    let persist = with_copy_of(STATE_2, "");

    assert_eq!(persist.run("list").failed(0), "");

    assert_eq!(persist.names(), ["dev", "job"]);
    assert_eq!(persist.ok("read dev --command count"), seq(1..=12_000));
    assert_eq!(persist.ok("read dev --command watch"), "a\tb \nerased\nshown\n");
    let shown = persist.run("read dev").stdout;
    assert!(shown.starts_with("shown\n") && shown.contains("only on the screen"), "{shown}");
    assert_eq!(persist.ok("search ^11999$"), "dev:2027-01-01T12:17:19.247Z:11999\n");
    assert_eq!(persist.ok("read job --since 1a2d12edd22-0-2-0-0 --ansi"), "\x1b[31msecond\x1b[0m\n");
    assert_eq!(persist.json("commands dev --json")[0]["cwd"], "/usr");
    assert_eq!(persist.status("job")["log_size"], 1 << 20);
}

#[test]
fn a_session_in_a_store_of_format_1_can_be_started_again() {
    let (persist, _) = with_fixture();

    persist.ok("start failed");

    assert_contains!(persist.wait_output("failed", "hello again"), "last words");
}

#[test]
fn whichever_file_is_damaged_new_sessions_work_and_are_saved() {
    let slabs = fs::read_dir(Path::new(STORE_1).join("db/slabs")).unwrap();
    let slabs = slabs.map(|slab| Path::new("db/slabs").join(slab.unwrap().file_name()));
    let others =
        ["FORMAT", "db/durability_cookie", "db/metadata/snapshot_0000000000000002"].map(PathBuf::from);
    std::thread::scope(|scope| {
        for file in slabs.chain(others) {
            scope.spawn(move || {
                let (persist, store) = with_fixture();
                flip_bytes(&store.join(&file));

                // Reading everything finds the damage, if it is in anything that is still in use.
                let reads = ["dev", "failed", "helper"].map(|name| persist.run(&format!("read {name}")).code);
                persist.ok("new fresh");
                persist.wait_until("fresh", |status| status["unsaved"] == false);

                persist.crash();
                let Outcome { stdout, stderr, .. } = persist.run("list");
                assert_contains!(stdout, "fresh");
                assert!(
                    reads == [0; 3] || stderr.contains("set aside"),
                    "{file:?} lost something in silence"
                );
            });
        }
    });
}
