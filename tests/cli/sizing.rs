//! The size follows the writer who last attached, typed or resized.

use persist_testkit::{Instance, Persist, Terminal};
use serde_json::json;

use crate::instance;

fn attach(persist: &Instance, line: &str, cols: u16, rows: u16) -> Terminal {
    Terminal::spawn_sized(persist.command(&format!("attach {line}")), cols, rows)
}

#[track_caller]
fn wait_size(persist: &Instance, name: &str, cols: u16, rows: u16) {
    persist.wait_until(name, |status| status["size"] == json!({"cols": cols, "rows": rows}));
}

#[test]
fn a_program_starts_at_its_terminals_size_and_is_told_of_a_resize() {
    let persist = instance();
    let script = "stty size; trap \"stty size\" WINCH; echo ready; while :; do sleep 0.02; done";
    let terminal = attach(&persist, &format!("job -- bash -c '{script}'"), 100, 30);
    terminal.wait_for("30 100\nready");

    terminal.resize(61, 17);

    terminal.wait_for("17 61");
}

#[test]
fn the_size_follows_the_writer_who_last_attached_typed_or_resized() {
    let persist = instance();
    let first = attach(&persist, "job -- cat", 100, 30);
    wait_size(&persist, "job", 100, 30);

    let mut second = attach(&persist, "job", 60, 20);
    wait_size(&persist, "job", 60, 20);
    first.send("x");
    wait_size(&persist, "job", 100, 30);
    second.resize(70, 25);
    wait_size(&persist, "job", 70, 25);
    second.detach();
    wait_size(&persist, "job", 100, 30);
}

#[test]
fn a_watcher_never_changes_the_size() {
    let persist = instance();
    persist.start("job --size 100x30", "echo ready; cat");
    let mut watcher = attach(&persist, "job --read-only", 40, 10);
    watcher.wait_for("ready");

    watcher.resize(50, 12);
    watcher.detach();

    assert_eq!(persist.status("job")["size"], json!({"cols": 100, "rows": 30}));
}

#[test]
fn resizing_and_attaching_at_other_widths_lose_and_duplicate_nothing() {
    let persist = instance();
    let lines: Vec<_> = (0..60).map(|n| format!("{n}:{}", "日本x".repeat(n))).collect();
    persist.write("lines", lines.join("\n") + "\nend\n");
    persist.start("job", "cat lines -");
    let expected = persist.wait_output("job", "end\n");

    for (cols, rows) in [(31, 10), (200, 50), (7, 3), (80, 24)] {
        let mut terminal = attach(&persist, "job", cols, rows);
        terminal.wait_for("end");
        terminal.resize(cols + 13, rows + 2);
        wait_size(&persist, "job", cols + 13, rows + 2);
        terminal.detach();
        assert_eq!(persist.read("job"), expected, "after {cols}x{rows}");
    }

    assert_eq!(attach(&persist, "job", 400, 20).wait_for("end"), lines.join("\n") + "\nend");
}

#[test]
fn sizes_from_one_cell_to_the_limit_work_and_beyond_it_are_refused() {
    let persist = instance();
    for size in ["1x1", "1000x1", "1x1000", "1000x1000"] {
        persist.start(&format!("s{size} --size {size}"), r"printf '日本\t\e[5@'; echo; stty size");
        assert_eq!(persist.wait_state(&format!("s{size}"), "exited")["exit_code"], 0);
        let (cols, rows) = size.split_once('x').unwrap();
        persist.wait_output(&format!("s{size}"), &format!("{rows} {cols}"));
    }

    assert!(persist.run("new huge --size 1001x24").failed(2).contains("1000"));
    let _huge = attach(&persist, "job -- cat", 3000, 24);
    wait_size(&persist, "job", 1000, 24);
}
