//! A session is like the terminal that created it.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use persist_testkit::{Persist, Run, Terminal, assert_contains, eventually};

use crate::instance;

#[test]
fn a_session_has_its_creators_directory_umask_limits_and_environment() {
    let persist = instance();
    persist.bash("ONLY_FIRST=1 persist new first").run().ok();
    persist.write_program(
        "tools/report",
        "#!/bin/bash\necho $PWD $(umask) $(ulimit -Sn) $COLOUR ${ONLY_FIRST-unset}",
    );

    persist
        .bash("cd tools; umask 027; ulimit -Sn 321; COLOUR=teal PATH=$PWD:$PATH persist new job -- report")
        .run()
        .ok();

    persist.wait_state("job", "exited");
    assert_eq!(persist.read("job"), format!("{}/tools 0027 321 teal unset\n", persist.home().display()));
}

#[test]
fn in_a_deleted_directory_a_shell_starts_at_home_and_a_command_is_refused() {
    let persist = instance();
    let stranded = |line| persist.bash(&format!("mkdir gone; cd gone; rmdir ../gone; exec persist {line}"));

    for line in ["attach dev", "shell"] {
        assert_eq!(Terminal::spawn(stranded(line)).run("pwd"), persist.home().to_str().unwrap(), "{line}");
    }
    assert_contains!(stranded("new other").run().failed(0), "starting in");
    assert_contains!(stranded("new job -- make clean").run().failed(1), "--cwd");
    stranded("new job --cwd / -- cat").run().ok();
}

#[test]
fn options_set_the_directory_and_variables() {
    let persist = instance();
    persist.write("a dir/file", "");

    persist.start(
        "job --cwd 'a dir' --env A=1=2 --env 'B=$HOME x' --env EMPTY=",
        r#"echo "$A|$B|${EMPTY-unset}|$PERSIST_SESSION|$PWD""#,
    );

    persist.wait_state("job", "exited");
    assert_eq!(persist.read("job"), format!("1=2|$HOME x||job|{}/a dir\n", persist.home().display()));
}

#[test]
fn arguments_and_variables_that_are_not_utf8_arrive_intact() {
    let persist = instance();
    let latin1 = OsStr::from_bytes(b"caf\xe9");

    let mut new = persist.command(r#"new job -- sh -c 'printf "%s %s" "$0" "$WORD" >out'"#);
    new.arg(latin1).env("WORD", latin1).run().ok();

    persist.wait_state("job", "exited");
    assert_eq!(fs::read(persist.home().join("out")).unwrap(), b"caf\xe9 caf\xe9");
}

#[test]
fn a_program_inherits_no_ignored_signal_and_no_stray_descriptor() {
    let persist = instance();

    persist.bash("trap '' TSTP TTIN WINCH HUP; persist new signals -- grep -E 'SigIgn|SigBlk' /proc/self/status 7</dev/null").run().ok();
    persist.ok("new files -- sleep 600");

    persist.wait_state("signals", "exited");
    let masks = persist.read("signals");
    assert_eq!(masks.matches("0000000000000000").count(), 2, "{masks}");
    // The loader has a file open for a moment.
    let files = format!("/proc/{}/fd", persist.pid("files"));
    eventually("only three descriptors", || fs::read_dir(&files).unwrap().count() == 3);
}

#[test]
fn new_does_not_keep_its_callers_pipes_open() {
    let persist = instance();

    let output = persist.bash("persist new dev 2>&1 3>&1 | cat >/dev/null; echo returned").run().ok();

    assert_eq!(output, "returned\n");
}

#[test]
fn the_shell_has_a_controlling_terminal_with_job_control_and_utf8() {
    let persist = instance();
    persist.ok("new detached -- stty -a");
    persist.wait_output("detached", " iutf8");
    let terminal = persist.shell("dev");
    assert_contains!(terminal.run("stty -a </dev/tty"), "rows 24");

    terminal.enter("sleep 600");
    persist.wait_until("dev", |status| status["foreground"] == "sleep");
    terminal.send("\x1a");

    terminal.wait_for("Stopped");
}

#[test]
fn a_session_made_without_a_terminal_still_has_a_usable_term() {
    let persist = instance();

    persist.command("new job -- printenv TERM").env_remove("TERM").run().ok();

    persist.wait_state("job", "exited");
    assert_eq!(persist.read("job"), "xterm-256color\n");
}

#[test]
fn environment_values_and_keystrokes_reach_neither_json_nor_the_log() {
    let persist = instance();
    let mut attach = persist.command("attach dev --env GIVEN=hunter2");
    attach.env("INHERITED", "hunter2");
    let terminal = Terminal::spawn(attach);
    terminal.wait_prompt();
    terminal.enter("read -sp pass$((1))");
    terminal.wait_for("pass1");
    terminal.enter("hunter2");
    assert_eq!(terminal.run("[ $GIVEN$INHERITED = $REPLY$REPLY ] && echo same"), "same");

    let reports = persist.ok("status dev --json") + &persist.ok("list --json") + &persist.ok("status dev");
    persist.ok("stop dev");

    let log = fs::read_to_string(persist.state_dir().join("persistd.log")).unwrap();
    assert_contains!(log, "dev");
    assert!(!(reports + &log).contains("hunter2"));
}

#[test]
fn instances_with_different_homes_are_separate() {
    let (one, two) = (instance(), instance());

    one.ok("new dev");
    assert!(two.list().is_empty());
    two.ok("new dev");

    assert_ne!(one.pid("dev"), two.pid("dev"));
}

#[test]
fn a_caller_without_a_runtime_directory_finds_the_running_sessions() {
    let persist = instance();
    persist.ok("new dev");

    let status = persist.command("status dev").env_remove("XDG_RUNTIME_DIR").run().ok();

    assert_contains!(status, "running", &persist.pid("dev").to_string());
}

#[test]
fn a_runtime_folder_too_deep_for_a_socket_address_works() {
    let instance = instance();
    let script = format!(
        "export XDG_RUNTIME_DIR=~/{}; mkdir $XDG_RUNTIME_DIR; persist new s && persist run s -- echo deep",
        "long".repeat(40)
    );
    assert_eq!(instance.bash(&script).run().ok(), "deep\n");
}
