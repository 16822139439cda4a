//! What is left after a reboot or a crash.

use std::time::Instant;

use persist_testkit::host::{Container, Host, Release};
use persist_testkit::{MARKS, Persist, assert_contains, print_mark};

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn a_clean_reboot_loses_nothing_and_runs_nothing_again() {
    for release in [Release::Bookworm, Release::Trixie] {
        let mut host = Container::boot_with(release, "");
        let dev = host.user("dev");
        dev.ok("new job --restart always -- sh -c 'echo >>runs; sleep 600'");
        dev.ok("new stopped");
        dev.ok("stop stopped");
        let terminal = dev.shell("dev");
        terminal.enter("cd /usr/share; seq 300; echo last $((6 * 7)); sleep 600");
        terminal.wait_for("last 42");

        host.reboot();

        let dev = host.user("dev");
        let states = ["dev", "job", "stopped"].map(|name| dev.status(name)["state"].take());
        assert_eq!(states, ["interrupted", "interrupted", "stopped"]);
        let terminal = dev.terminal("attach dev");
        let text = terminal.wait_prompt();
        assert_contains!(text.split_once("300\nlast 42").expect("the history is shown").1, "sleep");
        assert_eq!(terminal.run("pwd; wc -l <~/runs"), "/usr/share\n1");
    }
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn a_shell_that_exits_non_zero_on_hangup_during_shutdown_is_interrupted_not_erased() {
    let mut host = Container::boot();
    let terminal = host.user("dev").shell("dev");
    terminal.run("trap 'exit 1' HUP TERM; echo armed $((6 * 7))");

    host.reboot();

    let dev = host.user("dev");
    assert_eq!(dev.status("dev")["state"], "interrupted");
    assert_contains!(dev.read("dev"), "armed 42");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn a_crash_keeps_the_last_checkpoint_and_a_killed_session_stays_dead() {
    let mut host = Container::boot();
    let dev = host.user("dev");
    dev.shell("dev").run(&print_mark(MARKS[0]));
    dev.wait_saved("dev", MARKS[0]);
    dev.ok("new doomed --boot --restart always -- sleep 600");
    dev.ok("kill doomed");

    host.crash();
    host.start();

    let dev = host.user("dev");
    assert_eq!(dev.sh("systemctl --user is-system-running --wait"), "running");
    assert_eq!(dev.names(), ["dev"]);
    assert_eq!(dev.status("dev")["state"], "interrupted");
    assert_contains!(dev.shell("dev").text(), MARKS[0]);
    assert!(!host.test("pgrep -x sleep"));
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn fifty_sessions_are_saved_in_the_five_seconds_that_ubuntu_gives_the_user_manager() {
    let hurry = r"mkdir -p etc/systemd/system/user@.service.d
        printf '[Service]\nTimeoutStopSec=5\n' >etc/systemd/system/user@.service.d/hurry.conf";
    let mut host = Container::boot_with(Release::Bookworm, hurry);
    let dev = host.user("dev");
    dev.sh("echo 'seq 2000; echo shell $PERSIST_SESSION; touch ~/up-$PERSIST_SESSION' >>.bashrc; for n in {1..49}; do persist new s$n; done");
    dev.ok(r#"new stubborn --stop-timeout 2s -- bash -ic 'trap "" HUP TERM; sleep 600'"#);
    host.wait("[ $(ls ~dev/up-* | wc -l) = 50 ]");

    let start = Instant::now();
    host.shut_down();
    println!("The shutdown took {:?}.", start.elapsed());
    host.start();

    let dev = host.user("dev");
    assert!(!host.root("journalctl -b -1").contains("timed out"), "systemd had to kill something");
    assert_eq!(dev.list().iter().filter(|session| session["state"] == "interrupted").count(), 50);
    dev.sh("for name in s{1..49} stubborn; do persist read $name | grep -x \"shell $name\"; done");
}
