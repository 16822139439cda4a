//! The .deb, the tarball and the installer. tests/suites/package builds what these tests install.

use persist_testkit::host::{Container, Host, Release, binaries};
use persist_testkit::{Instance, Persist, Run, assert_contains};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

#[test]
#[ignore = "needs root: run `tests/run package`"]
fn the_deb_is_installed_upgraded_under_running_sessions_and_removed() {
    let debs = format!("rm usr/local/bin/*; mkdir debs; cp {ROOT}/target/test-debs/*.deb debs");
    let host = Container::boot_with(Release::Bookworm, &debs);
    host.root("dpkg -i /debs/old.deb");
    let dev = host.user("dev");
    let terminal = dev.shell("dev");
    let shell = terminal.run("echo $$");
    dev.ok("new done -- echo stored history");
    dev.ok("wait done --exit");
    assert_eq!(
        dev.sh("systemctl --user show -P FragmentPath persist@dev"),
        "/usr/lib/systemd/user/persist@.service"
    );
    assert_eq!(dev.sh("cd /usr/lib/systemd/user; systemd-analyze --user --man=no verify persist* 2>&1"), "");

    host.root("dpkg -i /debs/new.deb");
    assert_contains!(dev.ok("read done"), "stored history");
    let supervisor = dev.sh("readlink /proc/$(systemctl --user show -P MainPID persistd)/exe");
    assert_eq!(supervisor, "/usr/bin/persistd");
    assert_eq!(terminal.run("echo $$"), shell);
    drop(terminal);
    dev.wait_logged_out();
    assert_eq!(dev.shell("dev").run("echo $$"), shell);
    assert_eq!(dev.shell("newer").run("echo $PERSIST_SESSION"), "newer");

    host.root("dpkg -P persist");
    assert_eq!(host.root("find /usr -name '*persist*' -not -name '*persistent*'"), "");
    host.root("dpkg -i /debs/new.deb");
    assert_contains!(dev.ok("read done"), "stored history");
}

#[test]
#[ignore = "needs npm: run `tests/run package`"]
fn the_installer_puts_everything_under_a_prefix_and_takes_only_that_away() {
    let instance = Instance::new(&binaries()[0]);
    instance.write("my prefix/bin/mine", "");
    let install = |option: &str| {
        let mut command = instance.bash(&format!("{ROOT}/packaging/install --prefix ~/'my prefix' {option}"));
        command.env("PERSIST_BIN_DIR", binaries()[0].parent().unwrap()).run().ok()
    };
    let installed = |line: &str| instance.bash(&format!("~/'my prefix'/bin/persist {line}")).run().ok();
    let files = || instance.bash("cd ~/'my prefix'; find . -mindepth 1 | sort").run().ok();

    assert_contains!(install(""), "add", "PATH");
    assert_contains!(
        files(),
        "man1/persist-attach.1",
        "persist.toml.5",
        "_persist",
        "persist.fish",
        "web/index.html",
        "persist.vsix"
    );
    installed("new s");
    installed("run s -- KEPT=yes");
    install("");
    assert_eq!(installed("run s -- 'echo $KEPT'"), "yes\n");

    install("--uninstall");
    assert_eq!(files(), "./bin\n./bin/mine\n");
    assert!(instance.state_dir().join("store").exists());
}

#[test]
#[ignore = "needs npm: run `tests/run package`"]
fn the_tarball_installs_itself_unless_a_program_in_it_does_not_run() {
    let instance = Instance::new(&binaries()[0]);
    let sh = |script: &str| instance.bash(script).run();
    sh(&format!("tar -xzf {ROOT}/target/dist/*.tar.gz")).ok();

    sh("cd persist-*; mv bin/persistd ..; printf 'not a program\\0' >bin/persistd; chmod +x bin/persistd")
        .ok();
    assert_contains!(sh("persist-*/install").failed(1), "does not run on this machine");
    assert_eq!(sh("ls -A .local").ok(), "");

    assert_contains!(
        sh("mv persistd persist-*/bin; persist-*/install; rm -r persist-*").ok(),
        "Installed persist"
    );
    assert_eq!(sh(".local/bin/persist new s; .local/bin/persist run s -- echo works").ok(), "works\n");
    sh("cd .local/share; ls man/man1/persist.1 persist/web/index.html doc/persist/README.md").ok();
    sh(".local/share/persist/install --uninstall").ok();
    assert_eq!(sh("ls .local").ok(), "state\n");
}
