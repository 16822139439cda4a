//! Coming back after every process has gone, as in a crash or a reboot.

use std::fs;
use std::os::unix::net::UnixListener;

use persist_testkit::process::{self, Signal};
use persist_testkit::{Instance, MARKS, PROMPT, Persist, Run, assert_contains, print_mark};

use crate::instance;

/// A shell in the folder `site` that was running `sleep` when everything went.
fn crashed_shell() -> Instance {
    let persist = instance();
    persist.write("site/index.html", "");
    let terminal = persist.shell("dev");
    terminal
        .enter(&format!(r"cd site; seq 200; printf '\e]2;the title\a'; {}; sleep 600", print_mark(MARKS[0])));
    persist.wait_saved("dev", MARKS[0]);
    persist.crash();
    persist
}

/// A command that counts its runs, interrupted in the first.
fn crashed_command() -> Instance {
    let persist = instance();
    persist
        .start("job", &format!("echo >>runs; echo run $(wc -l <runs); {}; sleep 600", print_mark(MARKS[0])));
    persist.wait_saved("job", MARKS[0]);
    persist.crash();
    persist
}

#[test]
fn a_crashed_session_is_interrupted_with_its_history_directory_and_title() {
    let persist = crashed_shell();

    let status = persist.status("dev");

    assert!(status["state"] == "interrupted" && status["pid"].is_null(), "{status}");
    assert_eq!(status["cwd"].as_str(), persist.home().join("site").to_str());
    assert_eq!(status["title"], "the title");
    assert_contains!(persist.read("dev"), &format!("199\n200\n{}", MARKS[0]));
}

#[test]
fn attaching_to_a_crashed_shell_shows_history_then_a_mark_then_a_new_shell_in_the_last_directory() {
    let persist = crashed_shell();

    let terminal = persist.terminal("attach dev");

    let text = terminal.wait_prompt();
    let (history, mark) = text.split_once(&format!("200\n{}", MARKS[0])).expect("the history is shown");
    assert_contains!(history, "\n1\n2\n3\n");
    assert_contains!(mark, "sleep", ":", PROMPT);
    assert_eq!(Some(terminal.run("pwd").as_str()), persist.home().join("site").to_str());
}

#[test]
fn a_shell_is_restored_though_its_directory_is_gone() {
    let persist = crashed_shell();
    fs::remove_dir_all(persist.home().join("site")).unwrap();

    let terminal = persist.terminal("attach dev");

    assert_eq!(Some(terminal.run("pwd").as_str()), persist.home().to_str());
}

#[test]
fn history_survives_one_crash_after_another() {
    let persist = crashed_shell();
    persist.terminal("attach dev").run(&print_mark(MARKS[1]));
    persist.wait_saved("dev", MARKS[1]);

    persist.crash();

    let text = persist.terminal("attach dev").wait_prompt();
    for once in ["\n200\n", MARKS[0], MARKS[1]] {
        assert_eq!(text.matches(once).count(), 1, "{once:?} in {text}");
    }
}

#[test]
fn a_shell_that_crashed_inside_an_editor_comes_back_with_a_plain_terminal() {
    let persist = instance();
    let before = persist.shell("dev");
    before.enter(&format!(r"printf '\e[?1049h\e[?1002h\e[?25l\e[3;9r'; {}; sleep 600", print_mark(MARKS[0])));
    persist.wait_saved("dev", MARKS[0]);

    persist.crash();

    let after = persist.terminal("attach dev");
    after.wait_prompt();
    let screen = after.screen();
    assert!(!screen.alternate_screen() && !screen.hide_cursor());
    assert_eq!(screen.mouse_protocol_mode(), Default::default());
}

#[test]
fn a_crashed_command_runs_again_only_if_the_user_confirms() {
    let persist = crashed_command();

    for refusal in ["n", ""] {
        let mut declined = persist.terminal("attach job");
        assert_contains!(declined.wait_for("[y/N]"), "run 1");
        declined.enter(refusal);
        assert_eq!(declined.wait_exit(), 1);
    }
    persist.command("attach job").run_with_input(b"y\n");
    persist.terminal("attach job --read-only").wait_exit();
    assert_eq!(persist.status("job")["state"], "interrupted");

    let confirmed = persist.terminal("attach job");
    confirmed.wait_for("[y/N]");
    confirmed.enter("y");
    assert_eq!(confirmed.wait_for("run 2").matches("run 1").count(), 1);
}

#[test]
fn start_runs_a_crashed_command_with_its_recorded_environment_and_directory() {
    let persist = instance();
    persist.write("site/index.html", "");
    persist
        .bash("cd site; COLOUR=teal persist new job --resume 'echo $COLOUR $(ls)' -- sleep 600")
        .run()
        .ok();
    persist.crash();

    persist.ok("start job");

    persist.wait_output("job", "teal index.html");
}

#[test]
fn dead_sockets_are_not_carried_into_the_new_environment() {
    let persist = instance();
    let socket = persist.home().join("agent.sock");
    let agent = UnixListener::bind(&socket).unwrap();
    persist.command("new dev").env("SSH_AUTH_SOCK", &socket).env("VSCODE_IPC_HOOK_CLI", &socket).run().ok();
    persist.crash();
    drop(agent);
    fs::remove_file(socket).unwrap();

    persist.ok("start dev");

    assert_eq!(persist.shell("dev").run("env | grep -c $HOME/agent.sock"), "0");
}

#[test]
fn acknowledged_changes_survive_a_crash_straight_after() {
    let persist = instance();
    for (line, names) in
        [("new a", &["a"][..]), ("new b", &["a", "b"]), ("rename b c", &["a", "c"]), ("kill a", &["c"])]
    {
        persist.ok(line);
        persist.crash();
        assert_eq!(persist.names(), names, "after {line}");
    }
}

#[test]
fn ended_sessions_keep_their_state_through_a_crash() {
    let persist = instance();
    persist.start("exited", "echo result; exit 3");
    persist.wait_state("exited", "exited");
    persist.ok("new stopped --restart always");
    persist.ok("stop stopped");

    persist.crash();

    assert_eq!(persist.status("exited")["exit_code"], 3);
    assert_contains!(persist.read("exited"), "result");
    assert_eq!(persist.status("stopped")["state"], "stopped");
}

#[test]
fn a_shutdown_that_signals_everything_at_once_erases_no_shell_and_loses_no_output() {
    let persist = instance();
    let terminal = persist.shell("dev");
    terminal.run("trap 'exit 1' HUP TERM; echo final $((6 * 7))");

    let (shell, holder) = (persist.pid("dev"), persist.holder_pid("dev"));
    let pids = [persist.supervisor_pid(), holder, shell];
    pids.iter().for_each(|&pid| process::signal(pid, Signal::TERM));
    pids.iter().for_each(|&pid| process::wait_gone(pid));
    persist.crash();

    assert_eq!(persist.status("dev")["state"], "interrupted");
    assert_contains!(persist.read("dev"), "final 42");
}

#[test]
fn a_directory_that_was_deleted_keeps_its_name() {
    let persist = instance();
    persist.ok("new s");
    for (name, then) in [("build", "rmdir ../build"), ("old (deleted)", "true")] {
        persist.ok(&format!("run s -- 'mkdir ~/\"{name}\"; cd ~/\"{name}\"; {then}'"));
        assert_eq!(persist.status("s")["cwd"], persist.home().join(name).to_str().unwrap());
    }
}
