//! The main job: sessions survive a dropped connection and a logout, with `KillUserProcesses=yes`.

use persist_testkit::host::{Container, Host, Release};
use persist_testkit::{Persist, assert_contains};

use crate::AWAIT_GO;

fn a_job_and_an_editor_survive(release: Release, systemd: &str) {
    let host = Container::boot_with(release, "");
    assert_contains!(host.root("systemctl --version"), systemd);
    let dev = host.user("dev");

    let dropped = dev.login();
    dropped.run("nohup setsid sleep 777 >/dev/null 2>&1 &");
    host.wait("pgrep -fx 'sleep 777'");
    dropped.enter("persist attach dev");
    dev.wait_until("dev", |status| status["clients"] == 1);
    dropped.enter(&format!("seq 100; {AWAIT_GO}; echo built $((6 * 7))"));
    dropped.wait_for("99\n100");
    let shell = dev.pid("dev");

    let mut leaving = dev.login();
    leaving.enter("persist attach notes -- vim.tiny notes.txt; exit");
    leaving.wait_for("\"notes.txt\"");
    leaving.send("iunsaved words\x1b");
    leaving.wait_for("unsaved words");

    drop(dropped);
    leaving.detach();
    dev.wait_logged_out();
    assert!(!host.test("pgrep -fx 'sleep 777'"), "logout did not kill the control");
    host.root("touch ~dev/go");

    let back = dev.terminal("attach dev");
    assert_contains!(back.wait_for("built 42"), "\n1\n2\n3\n", "99\n100\nbuilt 42");
    assert_eq!(back.run("echo $$"), shell.to_string());
    let mut editor = dev.terminal("attach notes");
    editor.wait_for("unsaved words");
    editor.enter(":wq");
    assert_eq!(editor.wait_exit(), 0);
    assert_eq!(dev.sh("cat notes.txt"), "unsaved words");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn a_job_and_an_editor_survive_a_drop_and_a_logout_on_systemd_252() {
    a_job_and_an_editor_survive(Release::Bookworm, "systemd 252");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn a_job_and_an_editor_survive_a_drop_and_a_logout_on_systemd_257() {
    a_job_and_an_editor_survive(Release::Trixie, "systemd 257");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn a_second_user_cannot_list_read_or_attach() {
    let host = Container::boot();
    let (dev, other) = (host.user("dev"), host.user("other"));
    dev.shell("dev").run("echo confidential");
    let as_dev = "HOME=/home/dev XDG_RUNTIME_DIR=/run/user/1000 persist";

    assert!(other.list().is_empty());
    other.fails("read dev");
    other.fails("attach dev --no-create");
    other.try_sh("ls /home/dev/.local/state/persist || ls /run/user/1000/persist").failed(2);

    // Even where the modes no longer keep anyone out, the peer's uid does.
    host.root("chmod -R a+rwX /run/user/1000/persist; chmod a+x /run/user/1000");
    for line in ["list", "read dev", "attach dev --no-create"] {
        let seen = other.try_sh(&format!("{as_dev} {line}")).stdout;
        assert!(!seen.contains("confidential") && !seen.contains("running"), "{seen}");
    }
    let listen = r#"print IO::Socket::UNIX->new($_)->sysread($hello, 99), " " for @ARGV"#;
    let hear = format!("perl -MIO::Socket::UNIX -e '{listen}' /run/user/1000/persist/{{.,sessions}}/*.sock");
    assert_eq!(other.sh(&hear), "0 0");
    assert!(dev.sh(&hear).split(' ').all(|bytes| bytes != "0"));
}
