//! A forwarded ssh agent, from a session that is older than the login.

use std::process::{Command, Stdio};

use persist_testkit::host::{Container, Host, User};
use persist_testkit::{Persist, Run, Terminal, assert_contains, eventually};
use tempfile::TempDir;

/// An ssh agent on this side, which holds one key.
struct Agent {
    process: std::process::Child,
    folder: TempDir,
}

impl Agent {
    fn with_key(comment: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let (socket, key) = (folder.path().join("agent"), folder.path().join("key"));
        let process =
            Command::new("ssh-agent").arg("-Da").arg(&socket).stdout(Stdio::null()).spawn().unwrap();
        Command::new("ssh-keygen")
            .args(["-t", "ed25519", "-N", "", "-C", comment, "-f"])
            .arg(&key)
            .run()
            .ok();
        eventually("the agent to take the key", || {
            Command::new("ssh-add").arg(&key).env("SSH_AUTH_SOCK", &socket).run().code == 0
        });
        Self { process, folder }
    }

    fn attach(&self, user: &User<Container>) -> Terminal {
        let mut ssh = user.ssh(&["-t", "-A"]);
        ssh.arg("persist attach dev").env("SSH_AUTH_SOCK", self.folder.path().join("agent"));
        Terminal::spawn(ssh)
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn a_running_program_reaches_the_agent_of_the_newest_live_login() {
    let host = Container::boot();
    let dev = host.user("dev");
    let agents = ["laptop", "desktop", "tablet"].map(Agent::with_key);
    let ask = |terminal: &Terminal, round: u32| {
        terminal.enter(&round.to_string());
        let text = terminal.wait_for(&format!("end of {round}"));
        text.lines().rfind(|line| line.ends_with(&format!("end of {round}"))).unwrap().to_owned()
    };

    let first = agents[0].attach(&dev);
    first.wait_prompt();
    first.enter(r#"sh -c 'while read n; do echo $(ssh-add -l 2>&1) end of $n; done'"#);
    dev.wait_until("dev", |status| status["foreground"] == "sh");
    assert_contains!(ask(&first, 1), "laptop");
    drop(first);
    dev.wait_logged_out();

    let second = agents[1].attach(&dev);
    second.wait_for("end of 1");
    assert_contains!(ask(&second, 2), "desktop");

    let mut third = agents[2].attach(&dev);
    third.wait_for("end of 2");
    assert_contains!(ask(&second, 3), "tablet");
    third.detach();
    assert_contains!(ask(&second, 4), "desktop");
}
