//! The pager, as `persist commands` uses it. tests/suites/shells runs the case that needs `less`.

use persist_testkit::{Instance, Persist, Run, Terminal, assert_contains, process};

use crate::{AWAIT_GO, go, instance};

const MARKING: &str = "sed s/^/paged:/";

/// A session with `count` commands, each of which wraps over 19 rows.
fn with_commands(count: usize) -> Instance {
    let persist = instance();
    persist.ok("new s");
    for number in 1..=count {
        persist.ok(&format!("run s --id c{number} -- ': {} end{number}'", "x".repeat(1400)));
    }
    persist
}

fn on_terminal(persist: &Instance, line: &str, variables: &[(&str, &str)]) -> Terminal {
    let mut command = persist.command(line);
    command.envs(variables.iter().copied());
    Terminal::spawn(command)
}

#[test]
fn only_long_output_on_a_terminal_is_paged_and_only_if_a_pager_is_wanted_and_exists() {
    let persist = with_commands(2);
    let paging = ("PAGER", MARKING);
    for (line, variables, is_paged) in [
        ("commands", &[paging][..], true),
        ("commands", &[("PERSIST_PAGER", MARKING), ("PAGER", "false")], true),
        ("commands -n 1", &[paging], false),
        ("commands --no-pager", &[paging], false),
        ("--no-pager commands", &[paging], false),
        ("commands", &[("PERSIST_PAGER", ""), paging], false),
        ("commands", &[("PERSIST_PAGER", "cat"), paging], false),
        ("commands", &[("PAGER", "no-such-pager -x")], false),
    ] {
        let mut terminal = on_terminal(&persist, line, variables);
        assert_eq!(terminal.wait_exit(), 0);
        assert_eq!(terminal.wait_for("end2").contains("paged:"), is_paged, "{line} {variables:?}");
    }
    assert!(!persist.command("commands").env("PAGER", MARKING).run().ok().contains("paged:"));
}

#[test]
fn a_reader_that_leaves_early_ends_the_command_quietly() {
    // More than a pipe holds.
    let persist = with_commands(50);
    let mut terminal = on_terminal(&persist, "commands", &[("PAGER", "head -n 1")]);
    assert_eq!(terminal.wait_exit(), 0);
    assert_eq!(terminal.wait_for("SESSION").trim().lines().count(), 1);

    let piped = persist.bash("set -o pipefail; persist commands | true").run();
    assert_eq!((piped.code, piped.stderr.as_str()), (0, ""));
}

#[test]
fn ctrl_c_is_the_pagers_and_the_command_waits_for_it() {
    let persist = with_commands(2);
    let script = format!("#!/bin/sh\ntrap 'echo interrupted' INT; echo ready $LESS; {AWAIT_GO}; cat");
    let pager = persist.write_program("pager", &script);
    let mut terminal = on_terminal(&persist, "commands", &[("PAGER", pager.to_str().unwrap())]);
    terminal.wait_for("ready FRX");

    terminal.send("\x03");
    terminal.wait_for("interrupted");
    assert!(process::is_alive(terminal.pid()));
    go(&persist);

    assert_eq!(terminal.wait_exit(), 0);
    terminal.wait_for("end2");
}

#[test]
fn a_command_that_run_typed_gets_no_pager_and_one_that_a_person_typed_does() {
    let persist = with_commands(2);
    persist.ok(&format!("new other --env 'PAGER={MARKING}'"));

    let output = persist.ok("run other -- persist commands s");
    assert!(output.contains("end2") && !output.contains("paged:"), "{output}");

    persist.ok("send other 'persist commands s' --enter");
    assert_contains!(persist.wait_output("other", "paged:"), "SESSION");
}

#[test]
#[ignore = "needs less: tests/run shells"]
fn the_default_pager_outlives_ctrl_c_and_quits_in_less() {
    let persist = with_commands(3);
    let mut terminal = persist.terminal("commands");
    assert!(!terminal.wait_for("end1").contains("end3"));
    terminal.wait_text("its prompt", |text| text.trim_end().ends_with(':'));

    terminal.send("\x03");
    terminal.wait_raw("\x07");
    terminal.send("G");
    terminal.wait_for("end3");
    terminal.send("q");

    assert_eq!(terminal.wait_exit(), 0);
    assert!(terminal.is_cooked());
}
