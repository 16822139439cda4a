//! Sessions that are declared to start at boot.

use persist_testkit::host::{Container, Host};
use persist_testkit::{Persist, assert_contains};

/// Counts its runs in a file that is named after the session.
const AGENT: &str = "sh -c 'echo >>~/$PERSIST_SESSION; echo run $(wc -l <~/$PERSIST_SESSION) $COLOUR $API_KEY $PWD; sleep 600'";

#[track_caller]
fn wait_runs(host: &Container, name: &str, runs: u32) {
    host.wait(&format!("[ $(wc -l <~dev/{name}) = {runs} ]"));
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn each_way_of_declaring_starts_the_command_at_boot_with_nobody_logged_in() {
    let mut host = Container::boot();
    let dev = host.user("dev");
    let declared = ["option", "enabled", "unit"];
    dev.sh(&format!(
        "cd /usr/share; export COLOUR=teal API_KEY=sesame
        persist new option --boot -- {AGENT}
        for name in enabled unit disabled; do persist new $name -- {AGENT}; done
        persist enable enabled
        systemctl --user enable persist@unit persist@disabled
        persist disable disabled"
    ));
    for name in declared {
        assert_eq!(dev.status(name)["boot"], true);
        assert_eq!(dev.sh(&format!("systemctl --user is-enabled persist@{name}")), "enabled");
        dev.wait_output(name, "run 1");
    }

    host.reboot();

    declared.iter().for_each(|name| wait_runs(&host, name, 2));
    assert!(!host.root("journalctl -b").contains("Accepted publickey"));
    let dev = host.user("dev");
    for name in declared {
        assert_contains!(dev.wait_output(name, "run 2 teal sesame /usr/share"), "run 1");
    }
    assert_eq!(dev.status("disabled")["state"], "interrupted");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn boot_uses_the_resume_command_that_up_recorded_and_follows_a_rename() {
    let mut host = Container::boot();
    let dev = host.user("dev");
    dev.sh(r#"mkdir shop; cd shop
        printf '%s\n' '[[session]]' 'name = "agent"' 'command = "sleep 600"' 'boot = true' \
            'resume = "echo resumed as $PERSIST_SESSION; sleep 600"' >.persist.toml
        persist up
        sed -i s/resumed/tampered/ .persist.toml
        persist rename shop-agent helper"#);

    host.crash();
    host.start();

    let dev = host.user("dev");
    dev.wait_output("helper", "resumed as helper");
    assert_eq!(dev.sh("systemctl --user is-system-running --wait"), "running");
    assert_eq!(dev.names(), ["helper"]);
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn a_launch_that_fails_at_boot_keeps_trying_and_keeps_its_declaration() {
    let mut host = Container::boot();
    host.user("dev").sh(&format!("mkdir mount; persist new agent --boot --cwd mount -- {AGENT}"));
    wait_runs(&host, "agent", 1);
    host.root("rmdir ~dev/mount");

    host.reboot();

    let dev = host.user("dev");
    let status = dev.wait_state("agent", "restarting");
    assert_contains!(status["reason"].as_str().unwrap(), "/home/dev/mount");
    assert_eq!(status["boot"], true);
    dev.sh("mkdir mount");
    dev.wait_output("agent", "run 2");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn another_host_that_shares_the_home_folder_ignores_a_declaration_and_leaves_it_alone() {
    let mut host = Container::boot();
    host.user("dev").ok(&format!("new agent --boot -- {AGENT}"));
    host.user("dev").wait_output("agent", "run 1");
    let become_host = |host: &mut Container, id: &str| {
        host.root(&format!("echo {id} >/etc/machine-id"));
        host.reboot();
    };
    let first = host.root("cat /etc/machine-id");

    become_host(&mut host, &"b".repeat(32));
    let dev = host.user("dev");
    assert_eq!(dev.sh("systemctl --user is-system-running --wait"), "running");
    assert!(dev.list().is_empty());
    dev.ok("new agent -- sleep 600");
    assert_eq!(dev.status("agent")["boot"], false);
    dev.ok("kill agent");

    become_host(&mut host, &first);
    wait_runs(&host, "agent", 2);
    assert_contains!(host.user("dev").read("agent"), "run 1");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn a_tmux_window_comes_back_after_a_reboot_and_a_killed_pane_spares_what_has_detached() {
    let mut host = Container::boot();
    host.user("dev").ok("tmux new-session -d -s work -x 100 -y 30 ; split-window -h -l 30 cat");
    let describe = "tmux list-panes -t work -F '#D #{window_layout}'";
    let before = host.user("dev").ok(describe);
    host.reboot();

    let dev = host.user("dev");
    assert_eq!(dev.ok(describe), before);
    dev.ok("tmux send-keys -t %0 'stty size' Enter");
    dev.wait_output("work", "30 69");
    let script = "tmux kill-pane; tmux send-keys -t %0 spared";
    dev.ok(&format!("tmux new-window \"setsid -f sh -c '{script}'; sleep 600\""));
    dev.wait_output("work", "spared");
    assert_eq!(dev.names(), ["work", "work-p1"]);
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn after_a_change_of_machine_id_an_adopted_session_starts_at_boot_again() {
    let mut host = Container::boot();
    host.user("dev").ok(&format!("new agent --boot -- {AGENT}"));
    host.user("dev").wait_output("agent", "run 1");
    host.user("dev").ok("tmux new-session -d -s work sh -c 'tmux display-message -p in-#S; sleep 600'");
    host.root(&format!("echo {} >/etc/machine-id", "b".repeat(32)));
    host.reboot();

    assert_contains!(host.user("dev").run("list").stderr, "persist adopt");
    assert_contains!(host.user("dev").ok("adopt"), "agent");
    let pane = host.user("dev").names().into_iter().find(|name| name != "agent").unwrap();
    host.user("dev").sh(&format!("persist clear {pane}; persist start {pane}"));
    host.user("dev").wait_output(&pane, "in-work");
    host.reboot();

    wait_runs(&host, "agent", 2);
    assert_contains!(host.user("dev").wait_output("agent", "run 2"), "run 1");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn prune_spares_a_declared_session_that_has_ended() {
    let host = Container::boot();
    let dev = host.user("dev");
    dev.sh("persist new declared --boot; persist new plain; persist stop declared; persist stop plain");

    dev.ok("prune --interrupted");

    assert_eq!(dev.names(), ["declared"]);
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn after_a_reboot_with_a_full_home_folder_sessions_are_listed_read_and_started() {
    let mut host = Container::boot();
    let dev = host.user("dev");
    dev.sh("persist new ended -- echo precious; persist new agent --boot -- sh -c 'cat /proc/self/stat; exec sleep 600'");
    dev.wait_output("ended", "precious");
    dev.wait_output("agent", "(cat)");
    // A container has no disk of its own, so each boot copies the home folder to a small one in memory, and fills that.
    host.root(
        r#"printf '%s\n' '[Unit]' 'Before=systemd-logind.service ssh.service' '[Service]' 'Type=oneshot' \
            'ExecStart=sh -ec "cp -a /home/dev /kept; mount -t tmpfs -o size=16M none /home/dev; cp -aT /kept /home/dev"' \
            'ExecStart=-dd if=/dev/zero of=/home/dev/filler' >/etc/systemd/system/full.service
        systemctl add-wants multi-user.target full.service"#,
    );

    host.reboot();

    host.wait("pgrep -u dev -x sleep");
    assert_eq!(host.root("stat -f -c %a /home/dev"), "0");
    let dev = host.user("dev");
    assert_eq!(dev.names(), ["agent", "ended"]);
    assert_contains!(dev.read("ended"), "precious");
    assert_eq!(dev.read("agent").matches("(cat)").count(), 2);
    host.root("rm /home/dev/filler");
    dev.wait_until("agent", |status| status["unsaved"] == false && status["state"] == "running");
}
