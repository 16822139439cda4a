//! The editor's commands and sockets, from a shell that is older than they are.

use std::fs;
use std::os::unix::fs::symlink;
use std::os::unix::net::{UnixListener, UnixStream};

use persist_testkit::{Instance, Persist, Terminal, eventually};

use crate::editor::{in_tab, open, tab_of_new_window, use_and_close};
use crate::instance;

fn listen(persist: &Instance, name: &str) -> UnixListener {
    UnixListener::bind(persist.home().join(name)).unwrap()
}

/// Leaves a dead socket. To drop the listener is not enough while another test's child has a copy of it.
fn close(listener: UnixListener) {
    let path = listener.local_addr().unwrap().as_pathname().unwrap().to_owned();
    drop(listener);
    eventually("the socket to refuse", || UnixStream::connect(&path).is_err());
}

fn tab_with(persist: &Instance, variable: &str, socket: &str) -> Terminal {
    let mut command = tab_of_new_window(persist, "one", socket);
    command.env(variable, persist.home().join(socket));
    open(command)
}

fn target(tab: &Terminal, variable: &str) -> String {
    tab.run(&format!("basename $(readlink -f ${variable})"))
}

#[test]
fn the_editors_commands_follow_a_server_upgrade() {
    let persist = instance();
    let old = open(tab_of_new_window(&persist, "one", "a"));
    assert_eq!(old.run("echo $(code) $($BROWSER) $($GIT_ASKPASS)"), "one one one");
    old.run("hash code");
    use_and_close(&persist, old);
    fs::remove_dir_all(persist.home().join(".vscode-server")).unwrap();

    let new = open(tab_of_new_window(&persist, "two", "b"));

    assert_eq!(new.run("echo $PERSIST_SESSION $(code) $($BROWSER) $($GIT_ASKPASS)"), "app-1 two two two");
}

#[test]
fn links_that_a_cleaner_of_tmp_has_deleted_are_made_again() {
    let persist = instance();
    let _agent = listen(&persist, "agent");
    let attach = || {
        let mut command = persist.command("attach dev");
        command.env("SSH_AUTH_SOCK", persist.home().join("agent"));
        open(command)
    };
    attach().detach();
    let id = persist.status("dev")["id"].take();
    fs::remove_dir_all(persist.runtime_dir().join("sessions").join(id.as_str().unwrap())).unwrap();

    assert_eq!(target(&attach(), "SSH_AUTH_SOCK"), "agent");
}

#[test]
fn a_session_attached_by_hand_follows_the_upgrade_too() {
    let persist = instance();
    open(in_tab(&persist, persist.command("attach dev"), "one", "a")).detach();

    let new = open(in_tab(&persist, persist.command("attach dev"), "two", "b"));

    assert_eq!(new.run("code"), "two");
}

#[test]
fn a_login_shell_keeps_the_editors_command() {
    let persist = instance();

    let tab = open(in_tab(&persist, persist.command("shell -- bash -l"), "one", "a"));

    assert_eq!(tab.run("code; type -t sign"), "one\nfunction");
}

#[test]
fn a_tab_with_a_dead_socket_falls_back_to_a_live_one_whenever_that_comes() {
    let persist = instance();
    let first = listen(&persist, "vscode-ipc-first.sock");
    let tab = tab_with(&persist, "VSCODE_IPC_HOOK_CLI", "vscode-ipc-first.sock");
    assert_eq!(target(&tab, "VSCODE_IPC_HOOK_CLI"), "vscode-ipc-first.sock");
    use_and_close(&persist, tab);
    close(first);

    let revived = tab_with(&persist, "VSCODE_IPC_HOOK_CLI", "vscode-ipc-first.sock");
    let _window = listen(&persist, "vscode-ipc-window.sock");
    let _unrelated = listen(&persist, "other.sock");

    assert_eq!(target(&revived, "VSCODE_IPC_HOOK_CLI"), "vscode-ipc-window.sock");
}

#[test]
fn the_agent_follows_remote_sshs_own_link_under_a_tab_that_stays() {
    let persist = instance();
    let (link, _first, _second) = (
        persist.home().join("vscode-ssh-auth-sock-1"),
        listen(&persist, "agent.1"),
        listen(&persist, "agent.2"),
    );
    symlink("agent.1", &link).unwrap();
    let tab = tab_with(&persist, "SSH_AUTH_SOCK", "vscode-ssh-auth-sock-1");

    fs::remove_file(&link).and_then(|()| symlink("agent.2", &link)).unwrap();

    assert_eq!(persist.ok("run app-1 -- 'basename $(readlink -f $SSH_AUTH_SOCK)'"), "agent.2\n");
    drop(tab);
}

#[test]
fn a_reloaded_window_counts_as_a_new_one() {
    let persist = instance();
    let tab = |nonce| {
        let mut command = in_tab(&persist, persist.command("shell"), "one", nonce);
        command.env("VSCODE_GIT_IPC_HANDLE", persist.home().join("vscode-git-1.sock"));
        open(command)
    };
    let window = listen(&persist, "vscode-git-1.sock");
    use_and_close(&persist, tab("a"));
    assert_eq!(use_and_close(&persist, tab("b")), "app-2");

    close(window);

    assert_eq!(use_and_close(&persist, tab("c")), "app-2");
}

#[test]
fn gits_prompt_gets_the_token_of_the_newest_window() {
    let persist = instance();
    let node = persist.write_program("node", "#!/bin/sh\necho $VSCODE_GIT_IPC_AUTH_TOKEN $1");
    let window = |token: &str| {
        let mut command = tab_of_new_window(&persist, "one", token);
        command.env("VSCODE_GIT_ASKPASS_NODE", &node).env("VSCODE_GIT_IPC_AUTH_TOKEN", token);
        open(command)
    };
    use_and_close(&persist, window("old"));

    let new = window("it's new");

    assert_eq!(new.run("echo $PERSIST_SESSION $($VSCODE_GIT_ASKPASS_NODE asks)"), "app-1 it's new asks");
}
