//! Hosts that lack something: the right to linger, a user bus, a user manager.

use persist_testkit::host::{Container, Host, Release};
use persist_testkit::{Persist, assert_contains};

/// Without polkit, a user cannot turn lingering on.
pub const DENY_LINGERING: &str =
    "mkdir -p etc/systemd/system; ln -s /dev/null etc/systemd/system/polkit.service";
pub const SPARE_AT_LOGOUT: &str = r"mkdir -p etc/systemd/logind.conf.d
    printf '[Login]\nKillUserProcesses=no\n' >etc/systemd/logind.conf.d/zz.conf";

/// Starts a shell, logs out so far that the user manager may go, and finds the same shell again.
#[track_caller]
fn assert_survives_logout(host: &Container, launcher: &str) {
    let dev = host.user("dev");
    let mut terminal = dev.shell("dev");
    let pid = terminal.run("echo $$");
    terminal.detach();
    assert_eq!(dev.status("dev")["launcher"], launcher);

    if launcher == "systemd" {
        dev.wait_logged_out();
    } else {
        host.wait("! pgrep -u dev -x 'sshd|sshd-session|persist'");
        // logind keeps the manager while a process of an old login lives. This is what it does otherwise.
        host.root("systemctl stop user@1000.service user-runtime-dir@1000.service");
    }

    assert_eq!(dev.shell("dev --no-create").run("echo $$"), pid);
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn with_lingering_denied_and_nothing_killed_at_logout_a_session_survives() {
    let host = Container::boot_with(Release::Bookworm, &format!("{DENY_LINGERING}\n{SPARE_AT_LOGOUT}"));

    assert_survives_logout(&host, "direct");

    assert_contains!(host.user("dev").fails("new job --boot"), "linger");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn where_nothing_can_survive_logout_the_user_is_told_what_to_ask_for() {
    let host = Container::boot_with(Release::Bookworm, DENY_LINGERING);

    let warning = host.user("dev").run("new dev").failed(0);

    assert_contains!(warning, "loginctl enable-linger dev");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn when_lingering_is_granted_later_sessions_of_both_kinds_are_found() {
    let mut host = Container::boot_with(Release::Bookworm, &format!("{DENY_LINGERING}\n{SPARE_AT_LOGOUT}"));
    let dev = host.user("dev");
    let early = dev.shell("early");

    host.root("loginctl enable-linger dev");
    dev.ok("new late");

    assert_eq!(["early", "late"].map(|name| dev.status(name)["launcher"].take()), ["direct", "systemd"]);
    assert_eq!(early.run("echo still $((6 * 7))"), "still 42");
    assert_contains!(dev.read("early"), "still 42");
    assert_eq!(dev.sh("systemctl --user is-active persistd.service"), "active");
    host.wait("[ $(pgrep -x persistd | wc -l) = 3 ]");

    host.reboot();
    let dev = host.user("dev");
    assert_contains!(dev.shell("early").text(), "still 42");
    assert_eq!(dev.status("early")["launcher"], "systemd");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn with_no_user_bus_sessions_are_still_units() {
    let no_bus = "mkdir -p etc/systemd/user; for unit in socket service; do ln -s /dev/null etc/systemd/user/dbus.$unit; done";
    let host = Container::boot_with(Release::Bookworm, no_bus);

    assert_survives_logout(&host, "systemd");

    assert!(!host.test("[ -e /run/user/1000/bus ]"));
    host.user("dev").ok("kill dev");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn with_no_user_manager_a_session_survives_logout_and_keeps_its_history_through_a_reboot() {
    let mut host = Container::boot_with(Release::Bookworm, DENY_LINGERING);
    host.root("sed -i /pam_systemd/d /etc/pam.d/common-session");
    assert_survives_logout(&host, "direct");
    host.user("dev").shell("dev").run("trap 'exit 1' HUP TERM; echo final $((6 * 7))");

    host.reboot();

    let dev = host.user("dev");
    assert_eq!(dev.status("dev")["state"], "interrupted");
    assert_contains!(dev.read("dev"), "final 42");
}
