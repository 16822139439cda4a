//! Names beyond plain ASCII words, and commands that take several names.

use persist_testkit::{Persist, assert_contains};

use crate::instance;

#[test]
fn names_may_have_dots_and_letters_of_any_script() {
    let instance = instance();
    let names = ["app-3.1", "größe", "日本語"];
    for name in names {
        let mut terminal = instance.shell(name);
        assert_eq!(terminal.run("echo $PERSIST_SESSION"), name);
        terminal.detach();
        instance.ok(&format!("stop {name}"));
        assert_contains!(instance.ok(&format!("logs {name}")), format!("{name}: started"));
    }

    instance.crash();

    assert_eq!(instance.names(), names);
    instance.ok("rename größe maß.2");
    instance.ok("start maß.2");
    assert_eq!(instance.ok("run maß.2 -- 'echo $PERSIST_SESSION'"), "maß.2\n");
    for refused in [".hidden", "a/b", "a:b", "'a b'", "a\u{202e}b"] {
        assert_contains!(instance.run(&format!("new {refused}")).failed(2), "a session name is");
    }
}

#[test]
fn such_names_work_in_a_project_and_as_tmux_targets() {
    let instance = instance();
    instance.write(".persist.toml", "[[session]]\nname = 'größe-1.0'\ncommand = 'cat'");
    instance.ok("up");
    assert_eq!(instance.status("größe-1.0")["name"], "home-größe-1.0");

    instance.ok("tmux new -d -s größe cat ; new -d -s app-3.1 cat");
    instance.ok("tmux send-keys -t größe:0.0 hello Enter");

    instance.wait_output("größe", "hello");
    // tmux itself replaces a dot, which separates a window from a pane.
    assert_eq!(instance.names(), ["app-3_1", "größe", "home-größe-1.0"]);
}

#[test]
fn start_takes_several_names_and_a_failure_holds_back_no_other() {
    let instance = instance();
    for name in ["a", "b"] {
        instance.start(name, "cat");
    }
    instance.ok("stop a b");

    assert_contains!(instance.fails("start a missing b"), "missing");

    assert_eq!(["a", "b"].map(|name| instance.status(name)["state"].take()), ["running"; 2]);
}

#[test]
fn start_all_starts_only_what_was_interrupted() {
    let instance = instance();
    for name in ["job", "stopped"] {
        instance.start(name, "cat");
    }
    instance.ok("new shell");
    instance.ok("new finished -- true");
    instance.wait_state("finished", "exited");
    instance.ok("stop stopped");
    instance.crash();

    instance.ok("start --all");

    let states = ["job", "shell", "stopped", "finished"].map(|name| instance.status(name)["state"].take());
    assert_eq!(states, ["running", "running", "stopped", "exited"]);
    assert_contains!(instance.run("start --all").failed(0), "no session is interrupted");
    instance.run("start --all job").failed(2);
}
