//! `persist doctor` on hosts that are broken in each way that it knows, and whether its fixes work.

use persist_testkit::host::{Container, Host, Release};
use persist_testkit::{Persist, assert_contains, eventually};
use serde_json::Value;

use crate::degraded::DENY_LINGERING;

fn report(host: &Container) -> Value {
    serde_json::from_str(&host.user("dev").run("doctor --json").stdout).unwrap()
}

#[track_caller]
fn check(host: &Container, id: &str) -> Value {
    let report = report(host);
    report["checks"].as_array().unwrap().iter().find(|check| check["id"] == id).cloned().expect(id)
}

/// Runs the fix for a check that has `status`, and sees the check pass.
#[track_caller]
fn mend(host: &Container, id: &str, status: &str) -> String {
    let broken = check(host, id);
    assert_eq!(broken["status"], status, "{broken}");
    host.user("dev").sh(broken["fix"].as_str().unwrap().split(" (").next().unwrap());
    assert_eq!(check(host, id)["status"], "ok");
    broken["summary"].as_str().unwrap().to_owned()
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn a_fresh_host_is_sound_and_is_left_as_it_was() {
    let host = Container::boot();
    let report = report(&host);
    assert!(report["survives"].as_object().unwrap().values().all(|survives| survives == true), "{report}");
    assert!(!host.test("test -e /var/lib/systemd/linger/dev -o -e ~dev/.config/systemd"));
    // A container gets no resource controllers.
    assert_contains!(check(&host, "controllers")["fix"].to_string(), "Delegate=");

    host.user("dev").ok("new job -- sleep 600");
    host.wait("journalctl --sync; journalctl | grep -q 'job: started'");
    assert_contains!(host.user("dev").ok("logs job"), "job: started sleep");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn persist_log_reaches_the_units() {
    let host = Container::boot();
    let dev = host.user("dev");
    dev.ok("new old -- cat");
    dev.sh("PERSIST_LOG=debug persist new job -- cat");
    for unit in ["persistd.service", "persist@job.service"] {
        host.wait(&format!(
            "journalctl --sync; journalctl _SYSTEMD_USER_UNIT={unit} | grep -q '.persist_[a-z]*::'"
        ));
    }
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn a_host_that_kills_at_logout_and_denies_lingering_fails() {
    let host = Container::boot_with(Release::Bookworm, DENY_LINGERING);
    assert_eq!(report(&host)["survives"]["logout"], false);
    assert_contains!(mend(&host, "logout", "fail"), "KillUserProcesses=yes");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn a_missing_manager_and_a_missing_bus_are_named() {
    let masks = "mkdir -p etc/systemd/system etc/systemd/user
        ln -s /dev/null etc/systemd/system/user@1000.service; ln -s /dev/null etc/systemd/user/dbus.socket";
    let host = Container::boot_with(Release::Bookworm, masks);
    assert_contains!(host.user("dev").run("new s").failed(0), "will end when you log out");
    assert_eq!(report(&host)["survives"]["logout"], false);
    mend(&host, "manager", "warn");
    assert_contains!(check(&host, "bus")["fix"].to_string(), "dbus-user-session");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn new_groups_moved_binaries_and_stale_units_are_found_and_mended() {
    let host = Container::boot();
    host.user("dev").ok("setup");
    host.root("groupadd builders; usermod -aG builders dev");
    assert_contains!(mend(&host, "groups", "warn"), "builders");

    host.root("mv /usr/local/bin/persist /usr/local/bin/persistd /usr/bin");
    assert_contains!(mend(&host, "units", "fail"), "/usr/local/bin/persistd, which is gone");

    host.user("dev").sh("echo Nice=1 >> .config/systemd/user/persist@.service");
    assert_contains!(mend(&host, "units", "warn"), "persist@.service");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn version_skew_and_a_full_disk_are_found() {
    let host = Container::boot();
    host.root("install -d -o dev ~dev/.local ~dev/.local/state; mount -t tmpfs -o size=80M,uid=1000 none ~dev/.local/state");
    host.user("dev").ok("new old");
    // That release cannot read a holder's snapshot, so the session stays behind.
    let next_release = |program| {
        host.root(&format!(
            "v=$(persist -V | cut -d' ' -f2); sed -i \"s/${{v//./[.]}}/9${{v:1}}/g; s/reported_exits/reported_EXITS/g\" /usr/local/bin/{program}"
        ))
    };
    next_release("persistd");
    assert_eq!(check(&host, "versions")["status"], "fail");
    next_release("persist");
    assert_contains!(check(&host, "versions")["summary"].to_string(), "still holds: old");

    host.root("head -c 60M /dev/zero > ~dev/.local/state/filler");
    assert_eq!(check(&host, "store")["status"], "warn");
    host.root("cat /dev/zero >> ~dev/.local/state/filler || true");
    host.user("dev").ok("set old --label full");
    assert_eq!(report(&host)["survives"]["reboot"], false);
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn on_wsl_sessions_are_not_said_to_survive_the_last_terminal() {
    let host = Container::boot();
    host.root("mkdir /run/WSL");

    assert_eq!(report(&host)["survives"]["logout"], false);
    assert_eq!(check(&host, "wsl")["status"], "warn");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn logs_work_where_the_user_may_not_read_the_journal() {
    let volatile = r"mkdir -p etc/systemd/journald.conf.d
        printf '[Journal]\nStorage=volatile\n' >etc/systemd/journald.conf.d/volatile.conf";
    let host = Container::boot_with(Release::Bookworm, volatile);
    let dev = host.user("dev");

    dev.ok("new job -- sleep 600");

    assert_ne!(dev.try_sh("journalctl --user").code, 0);
    eventually("the start to be shown", || dev.run("logs job").stdout.contains("job: started sleep"));
}
