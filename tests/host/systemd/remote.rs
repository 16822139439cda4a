//! `persist --host`, from a scratch instance on this machine to the test host's sshd.

use persist_testkit::host::{Container, Host, binaries};
use persist_testkit::{Instance, PROMPT, Persist, Run, Terminal, assert_contains};
use serde_json::Value;

/// An instance whose `ssh` is the real one in the test host's network, where `box` is the test host.
struct Laptop(Instance);

impl Laptop {
    fn new(host: &Container, ssh_config: &str) -> Self {
        let instance = Instance::new(&binaries()[0]);
        let config = format!(
            "Host box\nHostName 127.0.0.1\nUser dev\n{ssh_config}\nHost closed\nHostName 127.0.0.1\nPort 1\n"
        );
        let config = instance.write("ssh_config", config);
        let ssh = host.ssh();
        let words =
            [ssh.get_program()].into_iter().chain(ssh.get_args()).map(|word| format!("'{}'", word.display()));
        let line = words.collect::<Vec<_>>().join(" ");
        instance.write_program(
            "bin/ssh",
            &format!("#!/bin/sh\nPATH=${{PATH#*:}} exec {line} -F {} \"$@\"\n", config.display()),
        );
        Self(instance)
    }

    fn command(&self, line: &str) -> std::process::Command {
        self.0.bash(&format!("PATH=~/bin:$PATH exec {line}"))
    }
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn arguments_input_and_statuses_cross_intact_to_a_persist_that_is_off_the_path() {
    let host = Container::boot();
    host.root("install -d -o dev ~dev/.local ~dev/.local/bin; mv /usr/local/bin/persist* ~dev/.local/bin");
    let laptop = Laptop::new(&host, "");
    let run = |line: &str| laptop.command(&format!("persist --host box {line}")).run();

    run(r#"new args -- sh -c 'printf "<%s>" "$@"; cat' sh 'a  b' '' '$HOME;*' "it's" $'two\nlines'"#).ok();
    laptop.command("persist --host=box send args --stdin").run_with_input(b"piped\n\x04").ok();
    run("wait args --exit").ok();
    assert_contains!(run("read args").ok(), "<a  b><><$HOME;*><it's><two\nlines>piped");
    run("wait args --match never").failed(1);
    run("frobnicate").failed(2);

    host.root("rm ~dev/.local/bin/persist");
    assert_contains!(run("list").failed(127), "not installed on box");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn all_hosts_are_listed_and_the_unreachable_one_is_marked() {
    let host = Container::boot();
    let laptop = Laptop::new(&host, "");
    laptop.0.configure("hosts = ['closed', 'box']");
    laptop.0.ok("new near");
    host.user("dev").ok("new far");
    let listed: Vec<Value> =
        serde_json::from_str(&laptop.command("persist list --all-hosts --json").run().ok()).unwrap();
    let brief: Vec<String> =
        listed.iter().map(|line| format!("{} {} {}", line["host"], line["name"], line["state"])).collect();
    assert_eq!(
        brief,
        [r#"null "near" "running""#, r#""closed" null "unreachable""#, r#""box" "far" "running""#]
    );
    assert_contains!(
        laptop.command("persist list --all-hosts").run().ok(),
        "unreachable",
        "Connection refused",
        "far"
    );
}

fn survives_a_cut(host: &Container, laptop: &Laptop) {
    let mut terminal = Terminal::spawn(laptop.command("persist --host box attach dev"));
    terminal.wait_for(PROMPT);
    terminal.enter("echo before$((1)); until [ -e go ]; do sleep 0.1; done; echo during$((2))");
    terminal.wait_for("before1");

    host.root("ip link set lo down; touch ~dev/go");
    terminal.wait_for("lost the link to box");
    host.root("ip link set lo up");

    let text = terminal.wait_for("during2");
    assert_eq!(text.matches("before1").count(), 1, "{text}");
    terminal.enter("exit 255");
    assert_ne!(terminal.wait_exit(), 0);
    assert!(terminal.is_cooked());
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn attach_notices_a_dead_link_and_repaints_when_it_is_back() {
    let host = Container::boot();
    survives_a_cut(&host, &Laptop::new(&host, ""));
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn attach_does_so_too_over_a_shared_connection() {
    let host = Container::boot();
    let laptop = Laptop::new(&host, "ControlMaster auto\nControlPath ${HOME}/shared\nControlPersist yes");
    laptop.command("ssh box true").run().ok();
    survives_a_cut(&host, &laptop);
}
