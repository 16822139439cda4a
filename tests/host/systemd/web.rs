//! The web page's user unit.

use persist_testkit::host::{Container, Host, Release};
use persist_testkit::{Persist, assert_contains};

const STATE: &str =
    "systemctl --user is-active persist-web || true; find ~/.config/systemd -name 'persist-web*' | wc -l";

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn the_unit_serves_with_its_options_and_keeps_the_token_out_of_the_journal() {
    let host = Container::boot_with(Release::Bookworm, r#"cp "$1-servers" usr/local/bin"#);
    let dev = host.user("dev");

    let served = dev.json("web --enable --json --listen 127.0.0.1:0 --read-only");

    assert_eq!(served["read_only"], true);
    assert_eq!(dev.sh(STATE), "active\n2");
    let token = dev.sh(&format!("cat {}", served["token_file"]));
    let journal = host.root("journalctl --sync; journalctl --all");
    assert_contains!(journal, served["url"].as_str().unwrap());
    assert!(!journal.contains(&token));

    assert_contains!(dev.fails("web --enable --cert none --key none"), "PEM certificate");
    assert_eq!(dev.json("web --show --json"), served);

    for undo in ["web --disable", "setup --undo"] {
        dev.ok("web --enable --listen 127.0.0.1:0");
        dev.ok(undo);
        assert_eq!(dev.sh(STATE), "inactive\n0");
    }
}
