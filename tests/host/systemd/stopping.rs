//! What a stop gives a job and what it leaves alone, in real scopes.

use persist_testkit::host::{Container, Host};
use persist_testkit::{Persist, assert_contains};

/// It needs longer than the holder's unit would wait by itself.
const TRAIN: &str = r#"cat >train <<'END'
#!/bin/bash
trap 'sleep 12; echo whole >~/$PERSIST_SESSION; exit' TERM
echo partial >~/$PERSIST_SESSION
while :; do sleep 1 & wait; done
END
chmod +x train"#;

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn a_job_may_finish_saving_at_systemctl_stop_and_at_a_reboot() {
    let mut host = Container::boot();
    let dev = host.user("dev");
    dev.sh(TRAIN);
    dev.sh("for how in stop reboot; do
        persist new declared-$how -- ./train; persist new typed-$how; persist send typed-$how ./train --enter
    done");
    host.wait("[ $(cat ~dev/*-stop ~dev/*-reboot | grep -c partial) = 4 ]");

    dev.sh("systemctl --user stop persist@declared-stop persist@typed-stop");
    assert_eq!(dev.sh("cat *-stop"), "whole\nwhole");

    host.reboot();
    assert_eq!(host.user("dev").sh("cat *-reboot"), "whole\nwhole");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn a_process_of_roots_that_outlasts_a_stop_is_reported() {
    let host = Container::boot();
    let dev = host.user("dev");
    dev.ok("new s");
    dev.ok("run s -- sudo setsid -f sh -c 'exec sleep 601 <&- >&- 2>&-'");
    host.wait("pgrep -fx 'sleep 601'");

    let said = dev.run("stop s").failed(0);

    assert_contains!(
        said,
        &format!("could not end sleep (pid {})", host.root("pgrep -fx 'sleep 601'").trim())
    );
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn an_ssh_master_that_another_session_uses_outlives_the_session_that_opened_it() {
    let host = Container::boot();
    let dev = host.user("dev");
    dev.sh(r"ssh-keygen -q -t ed25519 -N '' -f .ssh/id_ed25519; cat .ssh/id_ed25519.pub >>.ssh/authorized_keys
        printf '%s\n' 'StrictHostKeyChecking no' 'ControlMaster auto' 'ControlPath ~/.ssh/master' 'ControlPersist 600' >.ssh/config");
    dev.ok("new first");
    dev.ok("run first -- ssh localhost true");
    dev.ok("new second -- ssh localhost 'echo connected; read line; echo got $line'");
    dev.wait_output("second", "connected");

    assert_contains!(dev.run("kill first").failed(0), "left ssh", "serves clients outside");

    dev.ok("send second this --enter");
    dev.wait_output("second", "got this");
}
