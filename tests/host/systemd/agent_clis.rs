//! The real Claude Code and Codex at boot, against a mock model. The container has no network but loopback.

use persist_testkit::agents::{self, Model};
use persist_testkit::host::{Container, Host, User};
use persist_testkit::{Persist, assert_contains};

const PORT: u16 = 8123;
const AGENTS: [(&str, &str); 5] =
    [("ant", "claude"), ("bee", "claude"), ("cat", "codex"), ("dog", "codex"), ("eel", "")];

#[track_caller]
fn await_state(dev: &User<Container>, name: &str, state: &str) {
    dev.wait_until(name, |status| {
        status["agent"]["state"] == state && status["agent"]["conversation"].is_string()
    });
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn agents_that_share_a_folder_are_each_back_in_their_own_conversation_after_a_reboot_and_a_power_cut() {
    let (mut host, model) = (Container::boot_sharing(&agents::folder()), Model::default());
    model.serve(host.listen(PORT));
    let dev = host.user("dev");
    dev.sh("mkdir -p project .claude .codex .gemini .config/opencode");
    for (file, text) in agents::settings("/home/dev/project", PORT) {
        dev.sh(&format!("cat >{file} <<'END'\n{text}\nEND"));
    }
    // This Node.js would look for OpenSSL's settings where it was installed, which the user may not enter.
    let options = format!(
        "--boot --cwd project --env OPENSSL_CONF=/dev/null {}",
        agents::environment("/opt/bin", PORT)
    );
    for (name, program) in AGENTS {
        if program.is_empty() {
            dev.ok(&format!("new {name} {options}"));
            dev.ok(&format!("send {name} '/opt/bin/claude \"please SAY {name}-0\"' --enter"));
        } else {
            dev.ok(&format!("new {name} {options} -- {program} 'please SAY {name}-0'"));
        }
        await_state(&dev, name, "done");
    }
    assert_contains!(dev.sh("systemctl --user status persist@ant"), "claude-code done");

    for round in 1..=2 {
        if round == 1 {
            host.shut_down()
        } else {
            host.crash()
        }
        host.start();
        model.serve(host.listen(PORT));
        // Nobody has logged in.
        host.wait("[ $(pgrep -cf -- '^[^ ]*(claude --resume|codex resume) [0-9a-f]') = 5 ]");

        let dev = host.user("dev");
        for (name, _) in AGENTS {
            await_state(&dev, name, "idle");
            dev.ok(&format!("send {name} 'please SAY {name}-{round}' --enter"));
            await_state(&dev, name, "done");
            let request = model.await_turn(&format!("{name}-{round}"));
            for (other, _) in AGENTS {
                assert_eq!(
                    request.contains(&format!("finished {other}-{}", round - 1)),
                    other == name,
                    "{name}"
                );
            }
            assert_eq!(model.requests(&format!("{name}-0")).len(), 1, "{name} was prompted again");
        }
    }
}
