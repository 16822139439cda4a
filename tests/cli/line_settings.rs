//! A session's pty is like the terminal's own, and nothing in the session names the outer terminal.

use persist_testkit::{Instance, Persist, Terminal, assert_contains, eventually, pty};

use crate::{AWAIT_GO, go, instance};

const UNUSUAL: &str =
    "stty erase ^H intr ^X kill undef werase ^B iutf8 -ixon ixany -echoctl tostop tab3 9600";

/// Runs `line` on a terminal that `stty` has set up.
fn after(instance: &Instance, stty: &str, line: &str) -> Terminal {
    Terminal::spawn(instance.bash(&format!("{stty}; stty -a >bare; exec {line}")))
}

#[test]
fn a_new_pty_has_the_settings_of_the_terminal_that_made_it() {
    for (stty, verb) in [(UNUSUAL, "attach"), (UNUSUAL, "new"), ("stty -iutf8", "attach")] {
        let instance = instance();

        let _terminal = after(&instance, stty, &format!("persist {verb} job -- sh -c 'stty -a >inner; cat'"));

        assert_eq!(instance.wait_file("inner"), instance.wait_file("bare"), "{verb} after {stty}");
    }
}

#[test]
fn a_shell_takes_the_next_terminals_settings_and_keeps_those_that_its_user_made() {
    let instance = instance();
    let mut first = instance.shell("dev");
    first.run("stty quit ^G");
    first.detach();

    let second = after(&instance, UNUSUAL, "persist attach dev");

    second.run("true");
    second.run("stty -a >inner; stty quit '^\\'; stty -a >undone");
    assert_contains!(instance.wait_file("inner"), "quit = ^G");
    assert_eq!(instance.wait_file("undone"), instance.wait_file("bare"));
}

#[test]
fn a_raw_program_stays_raw_when_another_terminal_attaches() {
    let instance = instance();
    instance.start("job", &format!("stty raw -echo; echo ready; {AWAIT_GO}; stty -a >inner; cat"));
    instance.wait_output("job", "ready");

    let terminal = after(&instance, UNUSUAL, "persist attach job");
    terminal.wait_for("ready");
    go(&instance);

    assert_contains!(instance.wait_file("inner"), "-icanon", "-echo ", "-opost", "erase = ^H");
}

#[test]
fn the_size_in_pixels_is_the_terminals_from_the_start_and_follows_it() {
    let instance = instance();
    let job = r#"bash -c 'echo ready; read; IFS= read -rsdt -p $(printf "\e[14t") size; echo "${size#*;}" >answer; cat'"#;
    let mut terminal =
        Terminal::spawn(instance.bash(&format!("{AWAIT_GO}; exec persist attach job -- {job}")));
    terminal.set_window([80, 24, 805, 490]);
    go(&instance);
    terminal.wait_for("ready");
    let pid = instance.pid("job");
    assert_eq!(pty::window_of(pid), [80, 24, 805, 490]);

    for window in [[80, 24, 1600, 960], [100, 30, 1100, 630]] {
        terminal.set_window(window);
        eventually("the pty to follow", || pty::window_of(pid) == window);
    }

    terminal.detach();
    instance.ok("keys job Enter");
    assert_eq!(instance.wait_file("answer"), "630;1100");
    let _next = instance.terminal("attach job");
    eventually("a terminal that gives no pixels", || pty::window_of(pid) == [80, 24, 0, 0]);
}

#[test]
fn no_variable_names_the_outer_terminal() {
    let instance = instance();
    let outer = "export SSH_TTY=$(tty) GPG_TTY=/dev/pts/9999 _P9K_TTY=$(tty) CONSOLE=$(tty) SERIAL=/dev/pts/9999
        export TMUX=x TMUX_PANE=x STY=x WINDOW=x WINDOWID=x KITTY_WINDOW_ID=x WEZTERM_PANE=x COLUMNS=x LINES=x";

    let _terminal = after(&instance, outer, "persist attach job -- sh -c 'tty >pty; env >env; cat'");

    let (pty, env) = (instance.wait_file("pty"), instance.wait_file("env") + "\n");
    for name in ["SSH_TTY", "GPG_TTY", "_P9K_TTY"] {
        assert_contains!(env, format!("{name}={pty}\n"));
    }
    assert_contains!(env, "CONSOLE=/dev/tty\n", "SERIAL=/dev/pts/9999\n");
    assert!(!env.contains("=x\n"), "{env}");
}

#[test]
fn a_users_own_variable_with_such_a_name_is_kept() {
    let instance = instance();

    let _terminal = after(&instance, "export WINDOW=30 TTY=1", "persist attach job -- printenv WINDOW TTY");

    instance.wait_output("job", "30\n1\n");
}
