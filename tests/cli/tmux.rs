//! The tmux emulation, where it meets the rest of persist. tests/suites/tmux compares it with the real one.

use std::collections::BTreeSet;

use persist_testkit::{PROMPT, Persist, Run, assert_contains, eventually, process};

use crate::{AWAIT_GO, go, instance, pid_in};

#[test]
fn a_link_named_tmux_gets_its_arguments_untouched() {
    let instance = instance();
    let script =
        r#"ln -s "$(command -v persist)" tmux && ./tmux -V && ./tmux new -d cat \; display -p -- --json"#;
    assert_eq!(instance.bash(script).run().ok(), "tmux 3.3a\n--json\n");
    assert_eq!(instance.ok("tmux display -p -- --help"), "--help\n");
}

#[test]
fn each_pane_is_a_session_with_a_name_a_label_and_the_callers_workspace() {
    let instance = instance();
    instance.ok("tmux new -d -s 'my app' -c / cat ; split-window cat ; select-pane -T tests");
    assert_eq!(instance.names(), ["my-app", "my-app-p1"]);
    let pane = instance.status("my-app-p1");
    assert_eq!(pane["label"], "my app: tests");
    assert_eq!(instance.status("my-app")["workspace"], instance.home().to_str().unwrap());
    instance.ok("tmux rename-session web");
    assert_eq!(instance.names(), ["web", "web-p1"]);
    instance.ok("tmux kill-server");
    assert!(instance.names().is_empty());
}

#[test]
fn servers_are_apart_and_leave_other_sessions_alone() {
    let instance = instance();
    instance.start("work", "cat");
    for server in ["a", "b"] {
        assert_eq!(instance.ok(&format!("tmux -L {server} new -d -s work -P -F '#D' cat")), "%0\n");
    }
    assert_contains!(instance.fails("tmux ls"), "no server running");
    instance.ok("tmux -L a kill-server");
    assert_eq!(instance.names(), ["work", "work-3"]);
}

#[test]
fn concurrent_calls_never_share_a_pane_id() {
    let instance = instance();
    let script = "for n in {1..6}; do persist tmux new -d -P -F '#D' cat & done; wait";
    let ids = instance.bash(script).run().ok();
    assert_eq!(ids.lines().collect::<BTreeSet<_>>(), ["%0", "%1", "%2", "%3", "%4", "%5"].into());
}

#[test]
fn tmux_in_a_pane_is_this_one_after_a_profile_that_replaces_path() {
    let instance = instance();
    instance.ok("tmux new -d -s shell");
    instance.write("ask", "tmux display -p '#{persist_session}'\n");
    assert_eq!(instance.ok("run shell -- . ./ask").trim(), "shell");
    instance.ok("tmux new -d -s agent 'bash -lc \". ./ask\" >answer; cat'");
    assert_eq!(instance.wait_file("answer"), "agent");
}

#[test]
fn a_pane_can_kill_its_own_session() {
    let instance = instance();
    instance.ok(&format!("tmux new -d '{AWAIT_GO}; tmux kill-session; cat' ; split-window cat"));
    go(&instance);
    eventually("both panes to go", || instance.names().is_empty());
}

#[test]
fn attach_session_attaches_and_moves_on_when_a_pane_ends() {
    let instance = instance();
    instance.ok("tmux new -d -s work ; split-window 'echo second; read -r _'");
    let mut terminal = instance.terminal("tmux attach -t work");
    terminal.wait_for("second");
    assert_eq!(instance.ok("tmux display -p '#{session_attached}'"), "1\n");
    terminal.enter("");
    terminal.wait_for(PROMPT);
    terminal.detach();
    terminal.wait_for("[detached (from session work)]");
    assert_eq!(instance.names(), ["work"]);
}

#[test]
fn an_exited_pane_is_forgotten_but_what_it_left_under_nohup_lives() {
    let instance = instance();
    instance.ok("tmux new -d -s brief 'trap \"\" HUP; sleep 600 >/dev/null 2>&1 & echo $! >pid'");
    instance.wait_state("brief", "exited");
    instance.fails("tmux -L another ls");
    assert!(instance.names().is_empty());
    assert!(process::is_alive(pid_in(&instance, "pid")));
}

#[test]
fn an_interrupted_pane_is_gone_to_tmux_and_keeps_its_history() {
    let instance = instance();
    instance.ok("tmux new -d -s work 'echo precious-findings | tr a-z A-Z; cat'");
    instance.wait_saved("work", "PRECIOUS-FINDINGS");
    instance.crash();
    instance.wait_state("work", "interrupted");
    instance.fails("tmux has-session -t work");
    instance.ok("tmux new -d -s work cat ; kill-server");
    assert_contains!(instance.read("work"), "PRECIOUS-FINDINGS");
}

#[test]
fn what_tmux_was_told_about_a_session_is_private_and_goes_with_it() {
    let instance = instance();
    instance.ok("tmux new -d -s other cat ; new -d -s work cat ; setenv -t work TOKEN hunter-two");
    assert!(instance.is_stored("hunter-two"));
    assert!(!instance.ok("list --json").contains("hunter-two"));
    instance.ok("kill work");
    assert!(!instance.is_stored("hunter-two"));
    assert_eq!(instance.ok("tmux ls -F '#S'"), "other\n");
}

#[test]
fn a_configuration_file_gives_a_new_server_its_options() {
    let instance = instance();
    instance.write("conf", "# Mine\r\nbind r source-file x\r\nset -g base-index 1\r\n");
    assert_eq!(instance.ok("tmux -f conf new -d -P -F '#I' cat"), "1\n");
}

#[test]
fn what_is_not_implemented_fails_and_says_so() {
    let instance = instance();
    instance.ok("tmux new -d cat");
    for line in ["new -d cat ; pipe-pane", "capture-pane -a", "display -p '#{window_layout}'", "-C"] {
        assert_contains!(instance.fails(&format!("tmux {line}")), "is not implemented");
    }
    assert_eq!(instance.names(), ["tmux-0"]);
}
