//! `persist --host`, from a scratch instance on this machine to the test host's sshd.

use std::thread;
use std::time::Duration;

use persist_testkit::host::{Container, Host, Release, binaries};
use persist_testkit::{Instance, PROMPT, Persist, Run, Terminal, assert_contains, eventually};
use serde_json::Value;

const SHARING: &str = "ControlMaster auto\nControlPath ${HOME}/shared\nControlPersist yes";

/// An instance whose `ssh` is the real one in the test host's network, where `box` is the test host.
struct Laptop(Instance);

impl Laptop {
    fn new(host: &Container, ssh_config: &str) -> Self {
        let instance = Instance::new(&binaries()[0]);
        let ssh = host.ssh();
        let words = [ssh.get_program()].into_iter().chain(ssh.get_args()).map(|word| word.to_str().unwrap());
        // In the file, the harness's options reach a jump host too, and give way to persist's and the test's.
        let (options, words): (Vec<_>, Vec<_>) = words.partition(|word| word.starts_with("-o"));
        let options = options.iter().map(|option| &option[2..]).collect::<Vec<_>>().join("\n");
        let config = format!(
            "Host box\nUser dev\n{ssh_config}\nHost closed\nPort 1\nHost *\nHostName 127.0.0.1\n{options}\n"
        );
        let config = instance.write("ssh_config", config);
        let quote =
            |word: &&str| if *word == "ssh" { "/usr/bin/ssh".to_owned() } else { format!("'{word}'") };
        let line = words.iter().map(quote).collect::<Vec<_>>().join(" ");
        instance
            .write_program("bin/ssh", &format!("#!/bin/sh\nexec {line} -F {} \"$@\"\n", config.display()));
        Self(instance)
    }

    fn command(&self, line: &str) -> std::process::Command {
        self.0.bash(&format!("PATH=~/bin:$PATH exec {line}"))
    }

    fn attach(&self) -> Terminal {
        Terminal::spawn(self.command("persist --host box attach dev"))
    }
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn commands_are_paged_on_the_other_machine_unless_no_pager_is_wanted_here() {
    let host = Container::boot();
    host.root("printf '#!/bin/sh\\nsed s/^/paged:/' >/usr/local/bin/less; chmod +x /usr/local/bin/less");
    let laptop = Laptop::new(&host, "");
    laptop.command("persist --host box new dev").run().ok();
    laptop.command("persist --host box run dev -- echo far").run().ok();

    for (start, is_paged) in [("persist", true), ("persist --no-pager", false), ("env PAGER= persist", false)]
    {
        let mut terminal =
            Terminal::spawn_sized(laptop.command(&format!("{start} --host box commands")), 200, 2);
        assert_eq!(terminal.wait_exit(), 0);
        terminal.wait_raw("echo far");
        assert_eq!(terminal.count_raw("paged:") > 0, is_paged, "{start}");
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
fn a_machine_without_persist_is_offered_it_and_gets_it_only_on_a_yes() {
    let host = Container::boot_with(Release::Bookworm, "rm usr/local/bin/*");
    let laptop = Laptop::new(&host, "");
    let answered = |answer: &str| {
        let terminal = laptop.attach();
        terminal.wait_for("on box now? [y/N]");
        terminal.enter(answer);
        terminal
    };

    assert_eq!(answered("n").wait_exit(), 127);
    assert_eq!(host.root("find ~dev /tmp -name '*persist*'"), "");

    let terminal = answered("y");
    terminal.wait_prompt();
    assert_eq!(terminal.run("readlink /proc/$PPID/exe"), "/home/dev/.local/bin/persistd");
    assert_eq!(host.root("ls -d ~dev/.local/.persist* /tmp/tmp.* 2>/dev/null || true"), "");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn the_last_release_is_upgraded_under_its_sessions_unless_it_is_not_the_users() {
    let host = Container::boot_with(Release::Bookworm, r#"cp "$PERSIST_RELEASED"/* usr/local/bin"#);
    let (laptop, dev) = (Laptop::new(&host, ""), host.user("dev"));
    assert_contains!(laptop.command("persist setup host box").run().failed(1), "is not yours to replace");

    host.root("install -d -o dev ~dev/.cargo ~dev/.cargo/bin; mv /usr/local/bin/persist* ~dev/.cargo/bin");
    dev.sh("PATH=~/.cargo/bin:$PATH; persist new dev; persist run dev -- KEPT=yes");
    let terminal = laptop.attach();
    terminal.wait_for("Its sessions go on. [y/N]");
    terminal.enter("y");

    terminal.wait_prompt();
    assert_eq!(terminal.run("echo $KEPT"), "yes");
    assert_eq!(dev.sh("~/.cargo/bin/persist --version"), laptop.0.ok("--version").trim());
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

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn an_unknown_key_in_config_toml_on_either_machine_blocks_nothing() {
    let host = Container::boot();
    let laptop = Laptop::new(&host, "");
    host.user("dev").ok("new dev");
    host.user("dev").sh("mkdir -p .config/persist; echo 'colour = 1' >.config/persist/config.toml");
    laptop.0.configure("colour = 1\nhosts = ['box']");

    let listed = laptop.command("persist list --all-hosts").run();
    assert_contains!(listed.stderr, "config.toml:1");
    assert_contains!(listed.ok(), "box", "dev", "running");
    laptop.command("persist --host box send dev --enter 'echo sent$((1))'").run().ok();
    laptop.attach().wait_for("sent1");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn what_ssh_is_configured_to_do_at_a_login_does_not_get_in_the_way() {
    let host = Container::boot();
    host.user("dev").ok("new dev");
    let at_login =
        "RemoteCommand tmux new -A\nRequestTTY force\nPermitLocalCommand yes\nLocalCommand echo hello";
    let laptop = Laptop::new(&host, at_login);

    let listed = laptop.command("persist --host box list --json").run().ok();
    assert_eq!(serde_json::from_str::<Value>(&listed).unwrap()[0]["name"], "dev");
    laptop.attach().wait_for(PROMPT);

    // sshd has this port, as another login would have a forwarded one.
    let laptop = Laptop::new(&host, "LocalForward 127.0.0.1:22 127.0.0.1:1\nExitOnForwardFailure yes");
    laptop.0.configure("hosts = ['box']");
    assert_contains!(laptop.command("persist list --all-hosts").run().ok(), "dev", "running");
}

fn survives_a_cut(host: &Container, mut terminal: Terminal) {
    terminal.wait_for(PROMPT);
    terminal.enter("echo before$((1)); until [ -e go ]; do sleep 0.1; done; echo during$((2))");
    terminal.wait_for("before1");

    host.root("ip link set lo down; touch ~dev/go");
    terminal.wait_for("lost the link to box");
    terminal.enter("echo typed$((3))");
    host.root("ip link set lo up");

    let text = terminal.wait_for("typed3");
    assert_eq!(
        ["before1", "during2", "typed3", "lost the link"].map(|it| text.matches(it).count()),
        [1, 1, 1, 0],
        "{text}"
    );
    terminal.enter("exit 255");
    assert_ne!(terminal.wait_exit(), 0);
    assert!(terminal.is_cooked());
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn attach_notices_a_dead_link_and_goes_on_with_every_key_when_it_is_back() {
    let host = Container::boot();
    let laptop = Laptop::new(&host, "");
    survives_a_cut(&host, laptop.attach());
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn attach_does_so_too_over_a_shared_connection() {
    let host = Container::boot();
    let laptop = Laptop::new(&host, SHARING);
    laptop.command("ssh box true").run().ok();
    survives_a_cut(&host, laptop.attach());
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn a_shared_connection_is_used_but_never_opened() {
    let host = Container::boot();
    let laptop = Laptop::new(&host, &format!("{SHARING}\nLogLevel INFO"));
    laptop.0.configure("hosts = ['box']");
    let use_box = || {
        laptop.command("persist --host box list").run().ok();
        assert_contains!(laptop.command("persist list --all-hosts").run().ok(), "dev", "running");
        let mut terminal = laptop.attach();
        terminal.wait_for(PROMPT);
        terminal.detach();
        assert!(!terminal.text().contains("closed"), "{}", terminal.text());
    };
    host.user("dev").ok("new dev");

    use_box();
    laptop.command("ssh -O check box").run().failed(255);

    laptop.command("ssh box true").run().ok();
    host.root("rm ~dev/.ssh/authorized_keys");
    use_box();
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn a_slow_login_shows_its_banner_and_works_for_every_command_and_on_a_reconnect() {
    let host = Container::boot();
    host.user("dev").ok("new dev");
    // sshd is silent both before it accepts the key and after.
    host.root(
        "printf '%s required pam_exec.so /bin/sleep 7\\n' account session >>/etc/pam.d/sshd
         echo 'Approve this on your phone' >/etc/banner
         echo 'Banner /etc/banner' >>/etc/ssh/sshd_config; systemctl restart ssh",
    );
    let laptop = Laptop::new(&host, "LogLevel INFO");
    laptop.0.configure("hosts = ['box']");

    let attached = thread::scope(|scope| {
        for line in ["persist --host box list", "persist list --all-hosts"] {
            let mut list = laptop.command(line);
            scope.spawn(move || assert_contains!(list.run().ok(), "running"));
        }
        let [mut list, attached] = ["list", "attach dev"]
            .map(|line| Terminal::spawn(laptop.command(&format!("persist --host box {line}"))));
        attached.wait_for("Approve this on your phone");
        assert_eq!(list.wait_exit(), 0);
        assert_contains!(list.text(), "Approve this on your phone", "running");
        assert!(!list.text().contains("closed"), "{}", list.text());
        attached
    });
    survives_a_cut(&host, attached);
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn arguments_cross_intact_whatever_the_login_shell() {
    let host = Container::boot_with(Release::Bookworm, "cp /usr/bin/tcsh usr/local/bin");
    let laptop = Laptop::new(&host, "");
    host.root("chsh -s /usr/local/bin/tcsh dev");

    let run = |line: &str| laptop.command(&format!("persist --host box {line}")).run().ok();
    run(r#"new args -- printf '<%s>' 'a!b' 'x\y' 'x\\y' "it's" $'two\nlines\n' 'größe' '%b'"#);
    run("wait args --exit");
    assert_contains!(run("read args"), "<a!b><x\\y><x\\\\y><it's><two\nlines\n><größe><%b>");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn a_forwarded_agent_is_reached_after_a_reconnect() {
    let host = Container::boot();
    let laptop = Laptop::new(&host, "ForwardAgent yes");
    let terminal = Terminal::spawn(laptop.command("ssh-agent persist --host box attach dev"));
    assert_eq!(terminal.run("ssh-add -l"), "The agent has no identities.");

    host.wait("systemctl --user -M dev@ list-units 'persist-link-*' | grep -w running");
    host.root("kill $(pgrep -u dev -x sshd)");

    terminal.wait_raw("lost the link");
    assert_eq!(terminal.run("ssh-add -l"), "The agent has no identities.");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn listing_all_hosts_shows_no_jump_hosts_prompt() {
    let host = Container::boot();
    host.root("echo other:sesame | chpasswd");
    let laptop = behind_a_jump_host(&host, "BatchMode no\nPubkeyAuthentication no");
    laptop.0.configure("hosts = ['box']");

    let mut list = Terminal::spawn(laptop.command("persist list --all-hosts"));

    assert_eq!(list.wait_exit(), 0);
    assert!(list.text().contains("unreachable") && list.count_raw("password:") == 0, "{}", list.text());
}

/// A laptop that reaches `box` through a jump host, which is the same sshd.
fn behind_a_jump_host(host: &Container, jump_config: &str) -> Laptop {
    Laptop::new(host, &format!("ProxyJump jump\nHost jump\nUser other\n{jump_config}"))
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn a_reconnect_waits_for_a_person_at_a_jump_hosts_prompt() {
    let host = Container::boot();
    host.root("echo other:sesame | chpasswd");
    let laptop = behind_a_jump_host(&host, "BatchMode no\nPubkeyAuthentication no");
    let terminal = laptop.attach();
    terminal.wait_for("password:");
    terminal.enter("sesame");
    terminal.wait_for(PROMPT);

    host.root("kill $(pgrep -u dev -x sshd)");
    eventually("the second prompt", || terminal.count_raw("password:") == 2);
    // The person's slowness is what is tested.
    thread::sleep(Duration::from_secs(8));
    assert_eq!(terminal.count_raw("password:"), 2, "{}", terminal.text());
    terminal.enter("sesame");

    host.user("dev").ok("run dev -- 'echo back$((1))'");
    terminal.wait_for("back1");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn a_reconnect_starts_afresh_while_packets_to_a_jump_host_vanish() {
    let host = Container::boot();
    let laptop = behind_a_jump_host(&host, "");
    let terminal = laptop.attach();
    terminal.wait_for(PROMPT);

    host.root("tc qdisc add dev lo root pfifo limit 0");
    // Left alone, the first attempt would last two minutes, with ever longer pauses between its packets.
    let mut attempts = std::collections::HashSet::new();
    eventually("a second attempt", || {
        attempts.extend(host.root("ss -Htn state syn-sent").lines().map(str::to_owned));
        attempts.len() >= 2
    });
    host.root("tc qdisc del dev lo root");

    host.user("dev").ok("run dev -- 'echo back$((1))'");
    terminal.wait_for("back1");
}
