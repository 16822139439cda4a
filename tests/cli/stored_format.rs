//! Stores that earlier versions wrote, whole and damaged.
//!
//! Every later version must open each store in `fixtures`, so none is ever changed or written anew.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use persist_testkit::{Instance, Outcome, Persist, Run, assert_contains};
use serde_json::json;

use crate::instance;

/// Format 1, after a reboot: the shell `dev` with 3000 lines, the command `failed`, and the stopped `helper`.
const STORE_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/fixtures/store-1");

/// An instance with nothing running, and its copy of the store.
fn with_fixture() -> (Instance, PathBuf) {
    let persist = instance();
    persist.ok("list");
    persist.crash();
    let store = persist.state_dir().join("store");
    fs::remove_dir_all(&store).unwrap();
    Command::new("cp").args(["-r", STORE_1]).arg(&store).run().ok();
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
