//! The tmux emulation, where it meets the rest of persist. tests/suites/tmux compares it with the real one.

use std::collections::BTreeSet;

use persist_testkit::{Outcome, PROMPT, Persist, Run, assert_contains, eventually, process};
use serde_json::json;

use crate::{AWAIT_GO, go, instance, pid_in};

#[test]
fn a_link_named_tmux_gets_its_arguments_untouched() {
    let instance = instance();
    let script =
        r#"ln -s "$(command -v persist)" tmux && ./tmux -V && ./tmux new -d cat \; display -p -- --json"#;
    assert_eq!(instance.bash(script).run().ok(), "tmux 3.6a\n--json\n");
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
fn a_lone_command_finds_the_same_target_as_one_that_is_given_the_whole_server() {
    let instance = instance();
    for (name, window) in [("web", "logs"), ("web-2", "0"), ("1", "db"), ("db", "web"), ("last", "web-2")] {
        let pane = "'echo pane $TMUX_PANE; cat'";
        instance.ok(&format!("tmux new -d -s {name} -n {window} {pane} ; splitw -d -t {name}: {pane}"));
    }
    instance.ok("tmux linkw -d -s web:0 -t db:5 ; selectp -m -t %5");
    for pane in 0..10 {
        eventually("the pane's text", || {
            instance.ok(&format!("tmux capturep -p -t %{pane}")).contains("pane")
        });
    }
    let targets = "web =web web: =web: web:0.1 web.1 web:.%1 web:.%5 web:@3 we w* web-2 1 1: db db:5 db:logs %0 %7 %99 @2 $1 ~ no";

    for own_pane in ["", "%1", "%4", "%6", "%99"] {
        let outcome = |line: &str| {
            let Outcome { code, stdout, stderr, .. } =
                instance.command(line).env("TMUX_PANE", own_pane).run();
            (code, stdout, stderr)
        };
        let lines =
            targets.split(' ').flat_map(|it| [format!("capturep -p -t '{it}'"), format!("has -t '{it}'")]);
        for line in lines.chain(["capturep -p".to_owned()]) {
            let whole = outcome(&format!("tmux {line} ; clear-prompt-history"));
            assert_eq!(outcome(&format!("tmux {line}")), whole, "{line} from {own_pane:?}");
        }
    }
}

#[test]
fn a_lone_command_still_runs_hooks_and_aliases_and_ends_a_mode() {
    let instance = instance();
    instance.ok("tmux new -d -s a cat ; new -d -s b cat ; new -d -s c cat");
    let cases = [
        ("copy-mode -t a", "send -t a q", "#{pane_in_mode}", "0"),
        (r##"set-hook -t a after-capture-pane 'set -gF @n "#{S:#S}"'"##, "capturep -p -t a", "#{@n}", "abc"),
        ("set-hook -g command-error 'set -g @n failed'", "has -t a:9", "#{@n}", "failed"),
        (
            "set-hook -gu command-error ; set -s command-alias[9] has=kill-session",
            "has -t b",
            "#{S:#S}",
            "ac",
        ),
    ];
    for (setting, line, format, expected) in cases {
        instance.ok(&format!("tmux {setting}"));
        instance.run(&format!("tmux {line}"));
        assert_eq!(instance.ok(&format!("tmux display -p -t a '{format}'")).trim(), expected, "{line}");
    }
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
fn killing_a_pane_spares_what_has_left_its_terminal_but_not_a_program_that_ignores_the_hang_up() {
    let instance = instance();
    instance.ok("tmux new -d -s other cat");
    let script = "setsid -f sh -c 'tmux kill-pane; echo spared >after'; sleep 600";
    instance.ok(&format!("tmux new -d -s work \"{script}\""));
    assert_eq!(instance.wait_file("after"), "spared");

    instance.ok("tmux new -d -s deaf 'trap \"\" HUP; echo $$ >pid; sleep 600'");
    let pid = pid_in(&instance, "pid");
    instance.ok("tmux kill-session -t deaf");
    assert!(!process::is_alive(pid));
    assert_eq!(instance.names(), ["other"]);
}

#[test]
fn a_session_whose_commands_a_reboot_ended_makes_way_for_a_new_one_and_keeps_its_history() {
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
    eventually("the token to be erased", || !instance.is_stored("hunter-two"));
    assert_eq!(instance.ok("tmux ls -F '#S'"), "other\n");
}

#[test]
fn no_byte_of_a_session_is_left_however_it_goes() {
    let instance = instance();
    instance.ok("tmux new -d -s other cat");
    for (number, way) in ["kill work", "tmux kill-session -t work", "prune"].into_iter().enumerate() {
        let secrets = ["window", "title", "option", "command"].map(|kind| format!("secret-{kind}-{number}"));
        let [window, title, option, command] = &secrets;
        instance.ok(&format!(
            "tmux new -d -s work -n {window} 'cat # {command}' ; selectp -T {title} ; set -p @a {option}"
        ));
        assert!(secrets.iter().all(|secret| instance.is_stored(secret)));
        if way == "prune" {
            instance.ok("stop work");
        }
        instance.ok(way);
        eventually(way, || !secrets.iter().any(|secret| instance.is_stored(secret)));
    }
    instance.ok("tmux set-buffer secret-buffer");
    assert!(instance.is_stored("secret-buffer"));
    instance.ok("tmux kill-server");
    eventually("the buffer to be erased", || !instance.is_stored("secret-buffer"));
}

#[test]
fn windows_options_hooks_and_buffers_come_back_after_a_reboot_and_a_shell_starts_when_it_is_used() {
    let instance = instance();
    instance
        .ok("tmux new -d -s work -n editor -x 100 -y 30 ; splitw -h -l 30 cat ; set @kept yes ; setb words");
    instance.ok("tmux set-hook -g session-renamed 'set -g @renamed yes'");
    let describe = "tmux display -p '#W #{window_layout} #{@kept}' ; showb";
    let before = instance.ok(describe);
    instance.crash();

    assert_eq!(instance.ok(describe), before);
    let log = std::fs::read_to_string(instance.state_dir().join("persistd.log")).unwrap();
    assert!(!log.contains("unreadable"), "{log}");
    instance.ok("tmux has -t work ; send -t %0 'stty size >size' Enter ; rename-session again");
    assert_eq!(instance.wait_file("size"), "30 69");
    assert_eq!(instance.ok("tmux lsp -F '#{pane_dead} #{@renamed}'"), "0 yes\n1 yes\n");
}

#[test]
fn the_listing_has_each_panes_place_title_and_colour_and_an_event_tells_of_each_change() {
    let instance = instance();
    instance.ok(&format!("tmux new -d -s team -n agents -x 100 -y 30 cat ; splitw -h -l 30 '{AWAIT_GO}'"));
    instance.ok("tmux selectp -t %1 -T tester ; set -p -t %1 pane-border-style fg=blue");
    let window = instance.json("tmux windows --json")[0].take();
    assert_eq!(
        (&window["session"], &window["name"], &window["width"]),
        (&json!("team"), &json!("agents"), &json!(100))
    );
    let pane = &window["panes"][1];
    let facts = ["session", "title", "colour", "left", "width", "active"].map(|name| pane[name].clone());
    assert_eq!(json!(facts), json!(["team-p1", "tester", "blue", 70, 30, true]));

    let columns =
        json!([{"width": 69, "height": 30, "pane": "%0"}, {"width": 30, "height": 30, "pane": "%1"}]);
    assert_eq!(window["layout"], json!({"width": 100, "height": 30, "columns": columns}));

    let count = || instance.ok("events --since 0 --json").matches(r#""type":"layout""#).count();
    let before = count();
    instance.ok("tmux set @unseen 1");
    assert_eq!(count(), before);
    // No call of tmux is needed for a pane that ends to give up its room.
    go(&instance);
    instance.wait_until("team", |status| status["size"]["cols"] == 100);
    assert_eq!(count(), before + 1);
}

#[test]
fn a_hook_runs_when_a_pane_ends_though_nobody_calls_tmux() {
    let instance = instance();
    instance.ok(&format!("tmux new -d -s work '{AWAIT_GO}; exit 3' ; set remain-on-exit on"));
    instance.ok(
        r#"tmux set-hook pane-died 'run "tmux display -p -t #{hook_pane} status-#{pane_dead_status} >died"'"#,
    );
    go(&instance);
    assert_eq!(instance.wait_file("died"), "status-3");
}

#[test]
fn a_pipe_gets_only_the_output_from_then_on_and_is_no_client() {
    let instance = instance();
    instance.ok("tmux new -d -s work 'echo earlier; cat'");
    instance.wait_output("work", "earlier");
    instance.ok("tmux pipe-pane 'cat >piped; echo yes >closed' ; send later Enter");
    assert_eq!(instance.status("work")["clients"], 0);
    instance.wait_output("work", "later\nlater");
    instance.ok("tmux pipe-pane");
    instance.wait_file("closed");
    assert_eq!(std::fs::read(instance.home().join("piped")).unwrap(), b"later\r\nlater\r\n");
}

#[test]
fn an_attached_terminal_follows_the_active_pane_and_a_popup() {
    for attach in ["tmux attach -t work", "attach work"] {
        let instance = instance();
        instance.ok("tmux new -d -s work");
        let terminal = instance.terminal(attach);
        terminal.wait_for(PROMPT);
        terminal.enter(r#"tmux splitw 'echo in-$((1+1)); read -r word; echo $word >split'"#);
        terminal.wait_for("in-2");
        terminal.enter("first");
        assert_eq!(instance.wait_file("split"), "first");

        instance.wait_until("work", |status| status["clients"] == 1);
        terminal.enter(r#"tmux popup -E 'echo in-$((1+2)); read -r status; exit $status'; echo $? >popup"#);
        terminal.wait_for("in-3");
        terminal.enter("7");
        assert_eq!(instance.wait_file("popup"), "7");
        instance.wait_until("work", |status| status["clients"] == 1);
        assert_eq!(instance.names(), ["work"]);
    }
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
    for line in ["command-prompt", "confirm-before kill-server", "server-access -a nobody"] {
        assert_contains!(instance.fails(&format!("tmux {line}")), "is not implemented");
    }
    assert_eq!(instance.names(), ["tmux-0"]);
}

#[test]
fn enable_makes_a_link_and_disable_removes_it_but_neither_touches_another_tmux() {
    let instance = instance();
    assert_contains!(instance.run("tmux enable").failed(0), "first in PATH");
    assert_eq!(instance.bash(".local/bin/tmux -V").run().ok(), "tmux 3.6a\n");
    instance.run("tmux disable").failed(0);
    let other = instance.home().join(".local/bin/tmux");
    assert!(!other.is_symlink());

    instance.write(".local/bin/tmux", "mine");
    assert_contains!(instance.fails("tmux enable"), "another program");
    instance.run("tmux disable").failed(0);
    assert_eq!(std::fs::read(other).unwrap(), b"mine");
}

#[test]
fn enabled_for_sessions_any_shell_is_a_pane_that_can_be_split_and_keeps_its_history() {
    let instance = instance();
    instance.run("tmux enable --sessions").failed(0);
    instance.ok("new dev --env PATH=/usr/bin:/bin");
    instance.write(
        "split",
        "tmux split-window -d -h -t \"$TMUX_PANE\" cat && tmux list-panes -F '#S #{persist_session}'\n",
    );
    assert_eq!(instance.ok("run dev -- . ./split").trim(), "dev dev\ndev dev-p0");
    instance.ok("tmux kill-server");
    assert_eq!(instance.names(), ["dev"]);
    assert_contains!(instance.read("dev"), "dev dev-p0");

    let tab = persist_testkit::Terminal::spawn(crate::editor::in_tab(
        &instance,
        instance.command("shell"),
        "one",
        "a",
    ));
    tab.wait_for(PROMPT);
    tab.enter("tmux display -p '#{window_panes} #{version}' >~/in-tab");
    assert_eq!(instance.wait_file("in-tab"), "1 3.6a");

    instance.run("tmux disable").failed(0);
    instance.start("plain", "echo \"[$TMUX]\" >seen");
    assert_eq!(instance.wait_file("seen"), "[]");
}
