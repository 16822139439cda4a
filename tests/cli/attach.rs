//! Attaching and detaching, and every way in which a client can end.

use std::process::Stdio;

use persist_testkit::process::{self, Signal};
use persist_testkit::{Instance, Persist, Run, Terminal, assert_contains, eventually};

use crate::{AWAIT_GO, go, instance, pid_in};

/// A program that turns on what an editor does, and exits when it is told to go.
fn start_editor(persist: &Instance) {
    let modes = r"\e[?1049h\e[?1h\e=\e[?25l\e[?2004h\e[?1002h\e[?1006h\e[?1004h\e[>1u\e[>4;2m\e[1;31m";
    persist.start("editor", &format!("printf '{modes}editing'; {AWAIT_GO}"));
}

#[track_caller]
fn assert_sane(terminal: &Terminal) {
    let screen = terminal.screen();
    assert!(terminal.is_cooked(), "the line discipline is left raw");
    assert!(!screen.alternate_screen() && !screen.hide_cursor() && !screen.bold());
    assert!(!screen.application_cursor() && !screen.application_keypad() && !screen.bracketed_paste());
    assert_eq!(screen.mouse_protocol_mode(), Default::default());

    // The emulator does not track focus events or keyboard protocols, so the bytes must show them undone.
    let raw = String::from_utf8_lossy(&terminal.raw()).into_owned();
    let after = raw.rsplit("editing").next().unwrap();
    assert!(after.contains("1004l") || after.contains("1004;"), "focus events stay on: {after:?}");
    assert!(after.contains("\x1b[<") || after.contains("\x1b[=0"), "the kitty keyboard stays on: {after:?}");
    assert!(
        after.contains("\x1b[>4m") || after.contains("\x1b[>4;0m"),
        "modifyOtherKeys stays on: {after:?}"
    );
}

#[test]
fn a_job_outlives_its_terminal_and_its_output_is_there_on_return() {
    let persist = instance();
    let mut first = persist.shell("dev");
    let pid = first.run("echo $$");
    first.enter(&format!("echo step $((1)); {AWAIT_GO}; echo step $((2))"));
    first.wait_for("step 1");

    first.hang_up();
    first.wait_exit();
    persist.wait_until("dev", |status| status["clients"] == 0);
    go(&persist);
    persist.wait_output("dev", "step 2");

    let second = persist.shell("dev");
    second.wait_for("step 1\nstep 2");
    assert_eq!(second.run("echo $$"), pid);
}

#[test]
fn detaching_does_not_run_a_half_typed_command() {
    let persist = instance();
    let mut first = persist.shell("dev");
    first.send("echo half");
    first.wait_for("echo half");
    first.detach();

    let second = persist.terminal("attach dev");
    second.wait_for("echo half");
    second.enter("-done");
    second.wait_for("\nhalf-done");
}

#[test]
fn the_detach_command_releases_every_client() {
    let persist = instance();
    let mut clients = [persist.shell("dev"), persist.shell("dev")];
    assert_eq!(persist.status("dev")["clients"], 2);

    persist.ok("detach dev");

    assert_eq!(clients.each_mut().map(Terminal::wait_exit), [0, 0]);
    let status = persist.status("dev");
    assert!(status["state"] == "running" && status["clients"] == 0, "{status}");
}

#[test]
fn the_detach_key_is_seen_in_extended_keyboard_encodings() {
    let persist = instance();
    start_editor(&persist);
    for key in ["\x1b[92;5u", "\x1b[92;5:1u", "\x1b[92;133u", "\x1b[27;5;92~"] {
        let mut terminal = persist.terminal("attach editor");
        terminal.wait_for("editing");
        terminal.send(key);
        assert_eq!(terminal.wait_exit(), 0, "{key:?}");
    }
}

#[test]
fn the_terminal_is_left_sane_by_a_detach_and_by_signals() {
    let persist = instance();
    start_editor(&persist);
    for signal in [None, Some(Signal::TERM), Some(Signal::INT), Some(Signal::HUP), Some(Signal::QUIT)] {
        let mut terminal = persist.terminal("attach editor");
        terminal.wait_for("editing");
        assert!(!terminal.is_cooked());
        match signal {
            Some(signal) => process::signal(terminal.pid(), signal),
            None => terminal.detach(),
        }
        terminal.wait_exit();
        assert_sane(&terminal);
    }
}

#[test]
fn the_terminal_is_left_sane_however_the_session_ends() {
    let endings: [fn(&Instance); 3] =
        [go, |persist| _ = persist.ok("kill editor"), |persist| crate::lose_holder(persist, "editor")];
    for end in endings {
        let persist = instance();
        start_editor(&persist);
        let mut terminal = persist.terminal("attach editor");
        terminal.wait_for("editing");

        end(&persist);

        terminal.wait_exit();
        assert_sane(&terminal);
    }
}

#[test]
fn a_killed_client_gives_its_terminal_back_to_the_shell_around_it() {
    let persist = instance();
    let outer = Terminal::spawn(persist.program("bash"));
    outer.wait_prompt();
    outer.enter("sh -c 'echo $$ >client; exec persist attach job -- sh -c \"echo in$((1))side; cat\"'");
    outer.wait_for("in1side");

    process::kill(pid_in(&persist, "client"));
    persist.wait_until("job", |status| status["clients"] == 0);

    assert_eq!(outer.run("echo outside"), "outside");
    assert!(!persist.read("job").contains("outside"));
}

#[test]
fn a_killed_clients_terminal_is_cooked_again_without_a_shells_help() {
    let persist = instance();
    let terminal = Terminal::spawn(persist.bash("persist attach job -- cat; exec sleep 600"));
    let client =
        persist.wait_until("job", |status| status["clients"] == 1)["client_pids"][0].as_i64().unwrap();
    assert!(!terminal.is_cooked());

    process::kill(client as i32);

    eventually("the terminal to be cooked", || terminal.is_cooked());
}

#[test]
fn a_session_that_would_not_keep_the_secret_asked_for_is_refused() {
    let persist = instance();
    persist.ok("new dev");

    for state in ["running", "stopped"] {
        assert_contains!(persist.fails("attach dev --no-history"), "writes its history to disk");
        assert_contains!(persist.fails("attach dev --private"), "is not private");
        assert_eq!(persist.status("dev")["state"], state);
        persist.ok("stop dev");
    }
}

#[test]
fn a_command_given_for_an_ended_session_takes_the_old_ones_place_if_the_user_agrees() {
    let persist = instance();
    persist.ok("new job --resume 'echo resumed' -- echo one");
    persist.wait_state("job", "exited");
    let terminal =
        persist.terminal("attach job --label new --resume 'echo later' -- sh -c 'echo $((1 + 1))nd; cat'");

    terminal.wait_for("in place of `echo one`?");
    terminal.enter("y");

    assert!(!terminal.wait_for("2nd").contains("resumed"));
    let status = persist.status("job");
    assert!(status["label"] == "new" && status["resume"] == "echo later", "{status}");
}

#[test]
fn a_short_commands_output_and_status_pass_through() {
    let persist = instance();
    for (n, (ending, status)) in
        [("exit 0", 0), ("exit 42", 42), ("kill -TERM $$", 143)].repeat(4).into_iter().enumerate()
    {
        let mut terminal = persist.terminal(&format!("attach job{n} -- sh -c 'printf final; {ending}'"));
        assert_eq!(terminal.wait_exit(), status);
        assert_eq!(terminal.text().matches("final").count(), 1);
    }
}

#[test]
fn a_shell_that_is_exited_while_attached_is_forgotten() {
    let persist = instance();
    let mut terminal = persist.shell("dev");

    terminal.enter("exit 5");

    assert_eq!(terminal.wait_exit(), 5);
    assert!(persist.list().is_empty());
    terminal.wait_for("persist: session 'dev' has ended, and its history went with it");
}

#[test]
fn an_exit_says_nothing_of_history_that_is_kept_or_in_an_editors_tab() {
    let persist = instance();
    for line in ["attach kept -- bash", "shell"] {
        let mut terminal = persist.terminal(line);
        terminal.wait_prompt();
        terminal.enter("exit 0");
        assert_eq!(terminal.wait_exit(), 0);
        assert_eq!(terminal.count_raw("history went"), 0, "{line}");
    }
    assert_eq!(persist.names(), ["kept"]);
}

#[test]
fn a_shell_that_dies_unattended_is_kept() {
    let persist = instance();
    persist.shell("dev").detach();

    process::kill(persist.pid("dev"));

    assert_eq!(persist.wait_state("dev", "exited")["signal"], 9);
}

#[test]
fn every_client_sees_the_output_and_only_writers_can_type() {
    let persist = instance();
    let (first, second) = (persist.shell("dev"), persist.shell("dev"));
    let mut watcher = persist.shell("dev --read-only");

    first.run("echo one$((1))");
    second.wait_for("one1");
    second.run("echo two$((2))");
    watcher.wait_for("two2");
    watcher.enter("echo intruder");
    watcher.detach();

    assert_eq!(first.run("echo three"), "three");
    assert!(!persist.read("dev").contains("intruder"));
}

#[test]
fn a_client_stays_attached_through_a_restart() {
    let persist = instance();
    let terminal = persist.shell("dev");
    let before = terminal.run("echo $$");

    persist.ok("restart dev");

    persist.wait_until("dev", |status| status["clients"] == 1);
    terminal.enter("echo pid $$");
    terminal.wait_for(&format!("pid {}", persist.pid("dev")));
    assert_ne!(persist.pid("dev").to_string(), before);
}

#[test]
fn attaching_to_a_session_from_inside_it_is_refused_even_after_a_rename() {
    let persist = instance();
    let terminal = persist.shell("dev");
    assert_contains!(terminal.run("persist attach dev; echo status $?"), "inside", "status 1");

    persist.ok("rename dev work");

    assert_contains!(terminal.run("persist attach work; echo status $?"), "inside", "status 1");
    assert_eq!(persist.status("work")["clients"], 1);
}

#[test]
fn two_sessions_cannot_be_attached_to_each_other() {
    let persist = instance();
    persist.ok("new inner");
    persist.ok("new outer");
    // Only in an editor's tab does one session show inside another.
    let terminal = persist.terminal("shell --session outer");
    terminal.wait_prompt();
    terminal.enter("persist attach inner");
    persist.wait_until("inner", |status| status["clients"] == 1);

    terminal.enter("persist attach outer");

    terminal.wait_for("already inside session 'outer'");
    persist.wait_until("inner", |status| status["clients"] == 1);
    assert_eq!(persist.status("outer")["clients"], 1);
}

#[test]
fn a_client_whose_input_closes_leaves_a_shell_running() {
    let persist = instance();
    persist.ok("new dev");

    persist.command("attach dev").run_with_input(b"echo $((6 * 7))\n").ok();

    persist.wait_output("dev", "42");
    let status = persist.status("dev");
    assert!(status["state"] == "running" && status["clients"] == 0, "{status}");
}

#[test]
fn a_client_whose_input_closes_sleeps_until_its_command_ends() {
    let persist = instance();
    let mut attach = persist.command(&format!("attach job -- sh -c '{AWAIT_GO}; echo result; exit 6'"));
    let client = attach.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap();
    persist.wait_until("job", |status| status["clients"] == 1);

    for pid in [client.id() as i32, persist.holder_pid("job")] {
        eventually("it to sleep", || process::field(pid, "State").unwrap().starts_with('S'));
    }
    go(&persist);

    let output = client.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(6));
    assert_contains!(String::from_utf8_lossy(&output.stdout), "result");
}

#[test]
fn input_typed_during_a_slow_start_up_is_not_lost() {
    let persist = instance();
    persist.write(".bashrc", format!("echo starting; {AWAIT_GO}"));
    let terminal = persist.terminal("attach dev");
    terminal.enter("echo $((6 * 7))");
    terminal.wait_for("starting");

    go(&persist);

    terminal.wait_for("42");
}
