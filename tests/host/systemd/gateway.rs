//! The gateway's user unit. The test host is its own relay and its own device, on loopback.

use persist_testkit::host::{Container, Host, Release};
use persist_testkit::{PROMPT, Persist, assert_contains};

const RELAY: &str = "systemd-run --setenv HOME=/root /usr/local/bin/persist relay";

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn it_starts_at_boot_and_an_attach_outlives_its_restart() {
    let mut host = Container::boot_with(Release::Bookworm, r#"cp "$1-remote" usr/local/bin"#);
    host.root(RELAY);
    let dev = host.user("dev");
    dev.ok("remote enable --relay http://127.0.0.1:3340");
    host.wait("runuser -l dev -c 'persist remote status' | grep -w online");
    let ticket = dev.ok("remote invite");
    host.user("other").ok(&format!("remote join {} --name box", ticket.trim()));

    host.shut_down();
    host.start();
    host.root(RELAY);

    // Its owner has not logged in.
    host.wait("runuser -l other -c 'persist --host box list'");
    let terminal = host.user("other").terminal("--host box attach work");
    terminal.wait_for(PROMPT);
    assert_eq!(terminal.run("whoami"), "dev");
    let dev = host.user("dev");
    let clients = dev.status("work")["client_pids"].clone();
    dev.sh("systemctl --user restart persist-gateway");
    assert_eq!(terminal.run("echo still$((1))"), "still1");
    assert_eq!(dev.status("work")["client_pids"], clients);
    assert_contains!(dev.run("doctor").stdout, "the gateway is at the relay");
    assert!(!host.root("journalctl --sync; journalctl --all").contains(ticket.trim()));

    dev.ok("remote disable");
    dev.wait_until("work", |status| status["clients"] == 0);
    assert_eq!(
        dev.sh("pgrep -u dev -x persist-remote || true; find ~/.config/systemd -name 'persist-gateway*'"),
        ""
    );
}
