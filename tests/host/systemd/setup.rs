//! First use needs no set-up, and `setup --undo` takes back only what persist did.

use persist_testkit::host::{Container, Host};
use persist_testkit::{Outcome, Persist, assert_contains};

const LINGERS: &str = "[ -e /var/lib/systemd/linger/dev ]";
const UNITS: &str = "find ~dev/.config/systemd -name 'persist*' 2>/dev/null || true";

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn first_use_installs_the_units_turns_lingering_on_and_says_so_once() {
    let host = Container::boot();
    let dev = host.user("dev");

    let [first, second] = ["new one", "new two"].map(|line| dev.run(line));

    assert_contains!(first.failed(0), "linger");
    assert!(!second.failed(0).contains("linger"));
    assert!(host.test(LINGERS));
    assert_contains!(dev.sh("systemctl --user cat persist@one persistd.service"), "/usr/local/bin/persistd");
    assert_eq!(
        dev.sh(
            "cd ~/.config/systemd/user; systemd-analyze --user --man=no verify persistd.{service,socket} persist@one.service 2>&1"
        ),
        ""
    );
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn a_later_use_asks_dbus_nothing_unless_some_of_the_set_up_has_gone() {
    let host = Container::boot();
    let dev = host.user("dev");
    dev.ok("new first");

    dev.sh("DBUS_SYSTEM_BUS_ADDRESS=unix:path=/nowhere persist new quick 2>said; [ ! -s said ]");
    assert_eq!(dev.status("quick")["launcher"], "systemd");

    let losses = [
        "rm ~/.config/systemd/user/persist@.service; systemctl --user daemon-reload",
        "systemctl --user stop persistd.socket persistd.service",
        "loginctl disable-linger",
    ];
    for (number, loss) in losses.into_iter().enumerate() {
        dev.sh(&format!("{loss}; persist new s{number}; systemctl --user is-active persist@s{number}"));
        assert!(host.test(LINGERS), "{loss}");
    }
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn many_first_uses_at_once_all_get_units() {
    let host = Container::boot();
    let dev = host.user("dev");

    dev.sh("seq 6 | xargs -P6 -I{} persist new s{}");

    assert_eq!(dev.list().iter().filter(|session| session["launcher"] == "systemd").count(), 6);
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn the_supervisor_is_socket_activated_and_callers_like_cron_find_it() {
    let host = Container::boot();
    let dev = host.user("dev");
    dev.ok("new dev");
    dev.sh("systemctl --user stop persistd.service");

    dev.sh("env -i HOME=$HOME PATH=$PATH persist new cron -- sleep 600");

    assert_eq!(
        dev.sh("systemctl --user is-active persistd.socket persistd.service persist@cron"),
        "active\nactive\nactive"
    );
    assert_eq!(dev.sh("stat -c %a $XDG_RUNTIME_DIR/persist{,/supervisor.sock}"), "700\n600");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn undo_reverses_what_setup_did_and_only_that() {
    let host = Container::boot();
    let dev = host.user("dev");
    dev.ok("setup");
    assert!(host.test(LINGERS) && !host.root(UNITS).is_empty());

    dev.ok("setup --undo");
    assert!(!host.test(LINGERS));
    assert_eq!(host.root(UNITS), "");

    host.root("loginctl enable-linger dev");
    dev.ok("setup");
    dev.ok("setup --undo");
    assert!(host.test(LINGERS), "lingering was not persist's to turn off");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn undo_ends_no_session_and_warns_that_logout_now_will() {
    let host = Container::boot();
    let dev = host.user("dev");
    let terminal = dev.shell("dev");
    let pid = dev.pid("dev");

    assert_contains!(dev.run("setup --undo").failed(0), "log out");

    assert_eq!(terminal.run("echo $$"), pid.to_string());
    dev.ok("kill dev");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn units_that_a_package_provides_are_not_copied() {
    let host = Container::boot();
    let dev = host.user("dev");
    dev.ok("setup");
    host.root("install -m644 ~dev/.config/systemd/user/persist*.{service,socket,target} /usr/lib/systemd/user
        sed -i s,/usr/local/bin,/usr/bin, /usr/lib/systemd/user/persist*; mv /usr/local/bin/persist* /usr/bin");
    let other = host.user("other");

    other.ok("new dev");

    assert_eq!(other.status("dev")["launcher"], "systemd");
    assert_eq!(other.sh("find ~ -name '*.service' -type f"), "");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn the_units_follow_the_binaries_to_a_folder_with_an_awkward_name() {
    let host = Container::boot();
    let dev = host.user("dev");
    dev.ok("new before");

    host.root("mkdir '/opt/100% $my tools'; mv /usr/local/bin/persist* /opt/100*; ln -s /opt/100*/persist /usr/local/bin");

    dev.ok("new after");
    assert_contains!(host.root(&format!("readlink /proc/{}/exe", dev.holder_pid("after"))), "100% $my tools");
    assert_eq!(dev.status("before")["state"], "running");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn a_scratch_home_and_runtime_folder_leave_systemd_and_logind_alone() {
    let host = Container::boot();
    let dev = host.user("dev");

    let Outcome { stdout, .. } = dev.try_sh(
        "export HOME=$(mktemp -d) XDG_RUNTIME_DIR=$(mktemp -d); persist new dev; persist status dev --json",
    );

    assert_contains!(stdout, "\"direct\"");
    assert!(!host.test(LINGERS));
    assert_eq!(host.root(UNITS), "");
}
