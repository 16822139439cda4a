//! `PERSIST_LOG`, and `logs`.

use std::fs;
use std::io::Write;

use persist_testkit::{Instance, Persist, Run, assert_contains, eventually, process};

use crate::instance;

fn log(persist: &Instance) -> String {
    fs::read_to_string(persist.state_dir().join("persistd.log")).unwrap_or_default()
}

#[test]
fn debug_reaches_running_and_new_daemons_and_shows_no_input_or_value() {
    let persist = instance();
    persist.ok("new old");
    assert!(!log(&persist).contains("DEBUG"));

    let script = r#"export PERSIST_LOG=debug INHERITED=hush1 API_KEY=hush2; set -e
        persist new new --env GIVEN=hush3 --resume 'echo hush4; cat' -- sh -c 'echo "hush5 [$PERSIST_LOG]"; cat'
        persist send new hush6 --enter; persist wait new --match hush6
        persist run old -- echo hush7
        echo hush8 | persist attach old
        persist restart new"#;
    let stderr = persist.bash(script).run().stderr;
    let mcp = r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"hush9","version":"1"}}}"#;
    let stderr =
        stderr + &persist.bash(&format!("echo '{mcp}' | PERSIST_LOG=trace persist mcp")).run().stderr;

    assert_contains!(stderr, "DEBUG to supervisor");
    assert_contains!(persist.read("new"), "hush5 []");
    for pid in [persist.supervisor_pid(), persist.holder_pid("old"), persist.holder_pid("new")] {
        eventually("a debug line of each daemon", || log(&persist).contains(&format!(" {pid}]\n")));
    }
    // Bytes would be logged as numbers.
    for secret in ["hush", "104, 117, 115, 104"] {
        assert!(!log(&persist).contains(secret) && !stderr.contains(secret), "{}{stderr}", log(&persist));
    }
}

#[test]
fn a_misspelt_level_is_reported() {
    assert_contains!(instance().bash("PERSIST_LOG=debgu persist config").run().stderr, "is not a level");
}

#[test]
fn a_log_that_hangs_holds_up_no_session() {
    let persist = instance();
    persist.ok("new old");
    // Opening a pipe that has no reader blocks, as opening a file does on a hung mount.
    let file = persist.state_dir().join("persistd.log");
    persist.bash(&format!("mkfifo pipe && mv pipe '{}'", file.display())).run().ok();

    persist.ok("new new");
    assert_eq!(persist.shell("new").run("echo fine"), "fine");
    let holder = persist.holder_pid("new");
    persist.ok("kill new");
    process::wait_gone(holder);
}

#[test]
fn following_the_log_goes_on_through_a_rotation() {
    let persist = instance();
    persist.ok("new first -- cat");
    let follower = persist.terminal("logs second --follow");
    persist.ok("new second -- cat");
    follower.wait_for("second:");
    let file = persist.state_dir().join("persistd.log");
    fs::File::options().append(true).open(&file).unwrap().write_all(&[b'\n'; 1 << 20]).unwrap();

    persist.ok("stop second");
    follower.wait_for("second: stopped");
    assert!(file.with_added_extension("1").exists());
}
