//! Sessions made by callers that have had no login shell: ssh with a command, and system services.

use persist_testkit::host::{Container, Host, Release};
use persist_testkit::{Persist, assert_contains};
use serde_json::Value;

use crate::degraded::{DENY_LINGERING, SPARE_AT_LOGOUT};

/// Runs a script in `editor.service`, which is like code-server's: it has no PAM session, and it stays running.
#[track_caller]
fn in_service(host: &Container, script: &str) -> String {
    host.root(&format!(
        "systemctl stop editor || true; rm -f /tmp/out
        systemd-run --collect --unit editor --uid dev -E PATH=/usr/local/bin:/usr/bin \
            sh -c '({script}) >/tmp/draft; mv /tmp/draft /tmp/out; exec sleep 600'"
    ));
    host.wait("[ -e /tmp/out ]");
    host.root("cat /tmp/out")
}

fn doctor_in_service(host: &Container) -> Value {
    serde_json::from_str(&in_service(host, "persist doctor --json")).unwrap()
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn a_session_made_by_ssh_with_a_command_is_like_a_login() {
    let host = Container::boot();
    let dev = host.user("dev");
    dev.sh("mkdir bin; ln -s /usr/bin/printenv bin/mine; echo 'export EDITOR=ed; umask 027' >>.profile");
    let report = "echo $PATH $EDITOR $(umask) $SHLVL; [ $SSH_TTY = $(tty) ] && stty -g";

    assert_eq!(dev.shell("dev").run(report), dev.login().run(report));

    dev.ok("new job -- mine EDITOR");
    dev.wait_output("job", "ed\n");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn a_caller_that_lacks_the_state_folder_leaves_the_units_and_the_store_alone() {
    let mut host = Container::boot();
    let dev = host.user("dev");
    dev.sh("XDG_STATE_HOME=~/state persist new mine -- cat");
    let supervisor = || dev.sh("systemctl --user show -P MainPID persistd");
    let before = supervisor();

    dev.sh("env -i HOME=$HOME PATH=$PATH persist new agents -- cat");

    assert_eq!(supervisor(), before);
    host.reboot();
    assert_eq!(host.user("dev").names(), ["agents", "mine"]);
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn a_session_made_by_a_system_service_outlives_that_service() {
    let host = Container::boot();
    assert_eq!(doctor_in_service(&host)["survives"]["logout"], true);
    assert!(!host.test("[ -e /var/lib/systemd/linger/dev ]"));

    in_service(&host, "persist new job -- cat & persist new twin -- cat; wait");
    host.root("systemctl stop editor");

    for status in ["job", "twin"].map(|name| host.user("dev").status(name)) {
        assert!(status["state"] == "running" && status["launcher"] == "systemd", "{status}");
    }
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn where_sessions_would_end_with_a_service_doctor_says_so() {
    let host = Container::boot_with(Release::Bookworm, &format!("{DENY_LINGERING}\n{SPARE_AT_LOGOUT}"));

    let report = doctor_in_service(&host);

    assert_eq!([&report["ok"], &report["survives"]["logout"]], [false; 2]);
    assert_contains!(report.to_string(), "stay in editor.service");
}
