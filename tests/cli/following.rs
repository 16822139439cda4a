//! What describes the terminal and the login follows the attached terminal.

use std::os::unix::net::UnixListener;

use persist_testkit::{Persist, Terminal};

use crate::editor::in_tab;
use crate::shells::{at_prompt, attach, in_each_shell, with_settings};
use crate::{AWAIT_GO, go};

const OLD: &[(&str, &str)] = &[("KRB5CCNAME", "old"), ("LC_TIME", "C"), ("SSH_CONNECTION", "one")];
const NEW: &[(&str, &str)] =
    &[("TERM", "vt220"), ("DISPLAY", ":7 '$x"), ("SSH_CONNECTION", "two"), ("LANG", "C")];

#[track_caller]
fn assert_is_new(terminal: &Terminal) {
    let shown = terminal.run("printenv TERM DISPLAY SSH_CONNECTION LANG KRB5CCNAME LC_TIME");
    assert_eq!(shown, "vt220\n:7 '$x\ntwo\nC");
}

in_each_shell!(
    the_first_command_has_the_new_terminal,
    a_busy_shell_follows_at_its_next_prompt,
    a_restored_shell_has_the_new_terminal,
    a_value_of_the_users_own_stays,
    the_terminal_that_is_typed_at_counts,
    the_new_terminals_home_key_works,
    a_shell_with_no_agent_gains_one,
);

fn the_first_command_has_the_new_terminal(shell: &str) {
    let persist = with_settings(shell, "");
    attach(&persist, shell, OLD).detach();
    assert_is_new(&attach(&persist, shell, NEW));
}

fn a_busy_shell_follows_at_its_next_prompt(shell: &str) {
    let persist = with_settings(shell, "");
    persist.write("await", format!("echo >waiting; read line; echo got $line; {AWAIT_GO}"));
    let mut old = attach(&persist, shell, OLD);
    old.enter("sh await");
    persist.wait_file("waiting");
    old.detach();

    let mut command = persist.command("attach dev");
    command.envs(NEW.iter().copied());
    let new = Terminal::spawn(command);
    new.wait_for("sh await");
    new.enter("this");
    new.wait_for("got this");
    go(&persist);

    assert_is_new(&new);
    assert_eq!(new.count_raw("\x1e") + new.count_raw("^^"), 0);
}

fn a_restored_shell_has_the_new_terminal(shell: &str) {
    let persist = with_settings(shell, "printenv TERM >>~/terms");
    attach(&persist, shell, OLD);
    persist.crash();
    assert_is_new(&attach(&persist, shell, NEW));
    assert_eq!(persist.wait_file("terms"), "xterm-256color\nvt220");
}

fn a_value_of_the_users_own_stays(shell: &str) {
    let persist = with_settings(shell, "export KRB5CCNAME=rc");
    let mut old = attach(&persist, shell, OLD);
    old.run("export DISPLAY=:99 TERM=xterm");
    old.detach();
    assert_eq!(attach(&persist, shell, NEW).run("printenv DISPLAY KRB5CCNAME TERM"), ":99\nrc\nvt220");
}

fn the_terminal_that_is_typed_at_counts(shell: &str) {
    let persist = with_settings(shell, "");
    let (old, new) = (attach(&persist, shell, OLD), attach(&persist, shell, NEW));
    assert_eq!(old.run("printenv SSH_CONNECTION"), "one");
    assert_is_new(&new);
}

fn the_new_terminals_home_key_works(shell: &str) {
    let binding = if shell == "zsh" { "bindkey $terminfo[khome] beginning-of-line" } else { "" };
    let persist = with_settings(shell, binding);
    attach(&persist, shell, &[]).detach();
    let rxvt = attach(&persist, shell, &[("TERM", "rxvt")]);
    rxvt.enter("cho home >key\x1b[7~e");
    assert_eq!(persist.wait_file("key"), "home");
}

fn a_shell_with_no_agent_gains_one(shell: &str) {
    let persist = with_settings(shell, "");
    let socket = persist.home().join("agent");
    let (_agent, socket) = (UnixListener::bind(&socket).unwrap(), socket.to_str().unwrap());
    attach(&persist, shell, &[]).detach();

    let mut forwarding = attach(&persist, shell, &[("SSH_AUTH_SOCK", socket)]);
    assert_eq!(forwarding.run("readlink $SSH_AUTH_SOCK"), socket);
    forwarding.detach();

    assert_eq!(attach(&persist, shell, &[]).run("printenv SSH_AUTH_SOCK"), "");
}

#[test]
fn a_variable_that_was_given_by_name_follows_no_terminal() {
    let persist = with_settings("bash", "");
    persist.ok("new dev --env DISPLAY=:99");
    assert_eq!(attach(&persist, "bash", NEW).run("echo $DISPLAY $TERM"), ":99 vt220");
}

#[test]
fn a_half_typed_line_survives_the_move() {
    let persist = with_settings("bash", "");
    let mut old = attach(&persist, "bash", OLD);
    old.send("echo on $TE");
    old.wait_for("$TE");
    old.detach();

    let mut command = persist.command("attach dev");
    command.envs(NEW.iter().copied());
    let new = Terminal::spawn(command);
    new.wait_for("$TE");
    new.enter("RM");

    new.wait_for("on vt220");
}

#[test]
fn a_session_made_elsewhere_has_the_editor_for_as_long_as_it_is_in_a_tab() {
    let persist = with_settings("bash", "");
    attach(&persist, "bash", &[]).detach();

    let mut tab = at_prompt(in_tab(&persist, persist.command("shell --session dev"), "one", "TAB-NONCE"));
    assert_eq!(tab.run("sign mark; echo $(code) $($BROWSER) $TERM_PROGRAM"), "one one vscode");
    tab.wait_raw("633;E;mark;TAB-NONCE\x07");
    tab.hang_up();

    assert_eq!(attach(&persist, "bash", &[]).run("echo $PATH $BROWSER | grep -c EDITOR"), "0");
}
