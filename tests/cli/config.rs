//! config.toml.

use persist_testkit::{DETACH, Persist, assert_contains};

use crate::instance;

#[test]
fn another_detach_key_frees_the_default_for_the_program() {
    let persist = instance();
    persist.configure("\u{feff}# Saved on Windows\r\n\r\ndetach_key = \"C-]\"\r\n");
    let mut terminal = persist.terminal("attach job -- sh -c 'stty raw -echo; printf ready; cat -v'");
    terminal.wait_for("ready");

    terminal.send(DETACH);
    terminal.wait_for("^\\");
    terminal.send("\x1d");

    assert_eq!(terminal.wait_exit(), 0);
}

#[test]
fn history_keeps_ten_thousand_lines_unless_configured() {
    let persist = instance();
    for (name, config, lines) in [("default", "", 10_000), ("short", "history_lines = 100", 100)] {
        persist.configure(config);
        persist.start(name, "seq 15000; sleep 600");
        persist.wait_output(name, "15000");

        let kept = persist.terminal(&format!("attach {name}")).wait_for("15000").lines().count();

        assert!((lines..=lines + 24).contains(&kept), "{kept} lines");
    }
}

#[test]
fn history_is_capped_in_bytes_too() {
    let persist = instance();
    persist.configure("history_bytes = \"64K\"");
    persist.start("job", "head -c 2M /dev/urandom | base64 -w 4000; echo the end; sleep 600");
    persist.wait_output("job", "the end");

    let kept = persist.terminal("attach job").wait_for("the end").len();

    assert!((32 << 10..128 << 10).contains(&kept), "{kept} bytes");
}

#[test]
fn an_error_gives_file_line_and_cause_and_starts_nothing() {
    let persist = instance();
    let faults = [
        ("histroy_lines = 5", "histroy_lines"),
        ("history_bytes = \"lots\"", "lots"),
        ("detach_key = \"Hyper-x\"", "Hyper-x"),
        ("history_lines =", ""),
    ];
    for (line, cause) in faults {
        persist.configure(&format!("# Settings\n\n{line}\n"));
        assert_contains!(persist.fails("new dev"), "config.toml:3", cause);
    }

    persist.configure("");
    assert!(persist.list().is_empty());
}

#[test]
fn a_broken_file_does_not_keep_the_user_from_running_sessions() {
    let persist = instance();
    persist.start("job", "echo working; sleep 600");

    persist.configure("not toml");
    persist.stop_supervisor();

    assert_eq!(persist.names(), ["job"]);
    persist.wait_output("job", "working");
    persist.ok("kill job");
}

#[test]
fn a_mistake_blocks_no_work_on_a_running_session_and_the_other_settings_hold() {
    let persist = instance();
    persist.start("job", "trap 'echo interrupted $((++n))' INT; echo ready; while :; do read -r; done");
    persist.wait_output("job", "ready");

    for (round, mistake) in ["colour = 'red'", "history_lines = 'many'", "not toml"].into_iter().enumerate() {
        persist.configure(&format!("detach_key = 'C-]'\n{mistake}\n"));
        let keys = persist.run("keys job C-c");
        assert_contains!(keys.stderr, "config.toml:2");
        keys.ok();

        let mut terminal = persist.terminal("attach job");
        terminal.wait_for(&format!("interrupted {}", round + 1));
        terminal.send("\x1d");
        assert_eq!(terminal.wait_exit(), 0);
    }
}
