//! Paired machines, each behind a firewall that drops every incoming connection. tests/suites/remote runs these.

mod outages;
mod rights;

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use persist_testkit::network::{Machine, ROUTER, Relay};
use persist_testkit::{PROMPT, Persist, Run, Terminal, assert_contains, eventually, process};
use serde_json::Value;

const BOX: u8 = 1;
const LAPTOP: u8 = 2;

struct World {
    relay: Option<Relay>,
    host: Machine,
    laptop: Machine,
    router: Machine,
}

fn program() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_persist"))
}

impl World {
    fn unconnected() -> Self {
        let router = Machine::router(program());
        let [host, laptop] = [BOX, LAPTOP].map(|number| router.plug_in(program(), number));
        Self { relay: None, host, laptop, router }
    }

    fn enabled() -> Self {
        let mut world = Self::unconnected();
        let url = &world.relay.insert(world.router.relay("")).url;
        let enabled = world.host.json(&format!("remote enable --json --relay {url}"));
        assert_eq!((&enabled["state"], &enabled["relay"]), (&"online".into(), &url.as_str().into()));
        world
    }

    /// The laptop has joined the host as `box`.
    fn paired() -> Self {
        let world = Self::enabled();
        world.join("");
        world
    }

    fn join(&self, invite_options: &str) {
        let ticket = self.host.invite(&format!("--name laptop {invite_options}"));
        self.laptop.ok(&format!("remote join {ticket} --name box"));
    }

    fn attach(&self, name: &str) -> Terminal {
        let terminal = self.laptop.terminal(&format!("--host box attach {name}"));
        terminal.wait_for(PROMPT);
        terminal
    }

    fn gateway(&self) -> Value {
        self.host.json("remote status --json")["gateway"].take()
    }
}

#[test]
#[ignore = "needs root: tests/run remote"]
fn a_paired_host_is_used_like_one_through_ssh() {
    let world = World::paired();
    let World { host, laptop, .. } = &world;

    let script = r#"sh -c 'printf "<%s>" "$@"; cat' sh 'a  b' '' '$HOME;*' "it's""#;
    laptop.ok(&format!("--host box new args -- {script}"));
    laptop.command("--host box send args --stdin").run_with_input(b"piped\n\x04").ok();
    laptop.ok("--host box wait args --exit");
    assert_contains!(laptop.ok("--host box read args"), "<a  b><><$HOME;*><it's>piped");
    assert_contains!(laptop.run("--host box frobnicate").failed(2), "frobnicate");

    let mut terminal = world.attach("dev");
    terminal.resize(100, 30);
    host.wait_until("dev", |status| status["size"]["cols"] == 100);
    assert_eq!(
        terminal.run("echo $TERM ${PERSIST_DEVICE-none} ${PERSIST_LINK-none}"),
        "xterm-256color none none"
    );
    assert_eq!(host.json("remote devices --json")[0]["connected"], true);
    assert_contains!(host.ok("remote devices"), "laptop", "full", "connected");
    terminal.detach();
    assert!(terminal.is_cooked());
    let all = laptop.ok("--host box run dev -- seq 200000");
    assert!(all.ends_with("\n200000\n"));

    let listed = laptop.json("list --all-hosts --json");
    assert_eq!((&listed[1]["host"], &listed[1]["name"]), (&"box".into(), &"dev".into()));
    let mut status = laptop.terminal("--host box run dev -- '(exit 7)'");
    assert_eq!(status.wait_exit(), 7);
    eventually("the links' servers to end", || host.sh("ls $XDG_RUNTIME_DIR/persist/links-*").is_empty());

    assert_contains!(host.run("doctor").stdout, "the gateway is at the relay");
    host.ok("remote disable");
    assert_eq!(world.gateway()["state"], "off");
    assert_contains!(laptop.run("--host box list").failed(255), "cannot reach box", "not at the relay");
    laptop.ok("remote leave box");
    assert_eq!(laptop.json("remote status --json")["hosts"], Value::Array(Vec::new()));
}

#[test]
#[ignore = "needs root: tests/run remote"]
fn top_shows_another_hosts_question_as_it_is_asked_and_attaches_there() {
    let world = World::paired();
    world.host.start(
        "quiz",
        &format!("{}; read -p 'Deploy? [y/N] ' answer; echo got $answer.; cat", crate::AWAIT_GO),
    );
    let top = world.laptop.terminal("top");
    top.wait_for("box:quiz");

    crate::go(&world.host);

    top.wait_for("blocked");
    top.send("x");
    top.wait_for("persist --host box top");
    top.send("\r");
    world.host.wait_until("quiz", |status| status["clients"] == 1);
    top.enter("y");
    top.wait_for("got y.");
    top.send(persist_testkit::DETACH);
    top.wait_text("the list again", |text| text.contains("box:quiz") && text.contains("Enter attach"));
}

#[test]
#[ignore = "needs root: tests/run remote"]
fn a_ticket_works_once_and_for_ten_minutes_and_is_stored_nowhere() {
    let world = World::enabled();
    let World { host, laptop, .. } = &world;
    let join = |ticket: &str, name: &str| laptop.run(&format!("remote join {ticket} --name {name}"));
    let roster = host.state_dir().join("remote/devices.json");
    let tamper = |field: &str, change: &dyn Fn(&Value) -> Value| {
        let mut stored: Value = serde_json::from_slice(&std::fs::read(&roster).unwrap()).unwrap();
        let value = &mut stored["invitations"].as_array_mut().unwrap().last_mut().unwrap()[field];
        *value = change(value);
        std::fs::write(&roster, stored.to_string()).unwrap();
        // This has the gateway read the file.
        host.ok("remote status");
    };

    // Another invitation stays open throughout, so that the gateway does look at each ticket.
    let (spare, used) = (host.invite(""), host.invite(""));
    join(&used, "box").ok();
    assert_contains!(join(&used, "again").failed(1), "refuses that ticket");
    let expired = host.invite("");
    tamper("expires", &|time| (time.as_u64().unwrap() - 600_000).into());
    assert_contains!(join(&expired, "late").failed(1), "refuses that ticket");
    let wrong = host.invite("");
    tamper("digest", &|_| "0".repeat(64).into());
    assert_contains!(join(&wrong, "wrong").failed(1), "refuses that ticket");
    assert_contains!(join(&spare[..spare.len() - 2], "cut").failed(1), "not a whole ticket");
    assert_eq!(host.json("remote devices --json").as_array().unwrap().len(), 1);

    let pasted = format!("{}\r\n{}\r\n", &spare[..50], &spare[50..]);
    laptop.command("remote join - --name second").run_with_input(pasted.as_bytes()).ok();
    let names: Vec<_> =
        host.json("remote devices --json").as_array().unwrap().iter().map(|it| it["name"].clone()).collect();
    assert_ne!(names[0], names[1]);
    for machine in [host, laptop] {
        assert!([&spare, &used, &expired, &wrong].iter().all(|ticket| !machine.is_stored(&ticket[60..90])));
        let keys = machine.state_files().into_iter().filter(|file| file.extension() == Some("key".as_ref()));
        let modes: Vec<_> = keys.map(|key| key.metadata().unwrap().permissions().mode() & 0o777).collect();
        assert!(!modes.is_empty() && modes.iter().all(|&mode| mode == 0o600), "{modes:?}");
    }
}

#[test]
#[ignore = "needs root: tests/run remote"]
fn revoking_cuts_what_is_open_and_the_key_then_learns_nothing() {
    let world = World::paired();
    let mut terminal = world.attach("secret-name");
    let mut follower =
        Terminal::spawn(world.laptop.script("persist --host box read secret-name --follow | cat"));
    follower.wait_for(PROMPT);

    world.host.ok("remote revoke laptop");

    world.host.ok("run secret-name -- 'echo after$((1))'");
    assert_eq!(terminal.wait_exit(), 1);
    follower.wait_exit();
    assert_contains!(terminal.text(), "no longer knows this device");
    assert!(terminal.is_cooked() && terminal.count_raw("after1") + follower.count_raw("after1") == 0);
    world.host.wait_until("secret-name", |status| status["clients"] == 0);
    assert!(!world.laptop.fails("--host box list").contains("secret-name"));
    assert_eq!(world.host.json("remote devices --json"), Value::Array(Vec::new()));

    world.join("");
    assert_contains!(world.laptop.ok("--host box list"), "secret-name");
}

#[test]
#[ignore = "needs root: tests/run remote"]
fn nothing_is_contacted_but_the_relay_and_the_peer_and_the_relay_sees_no_text() {
    let mut world = World::unconnected();
    let mut capture =
        Terminal::spawn(world.router.script("exec tcpdump -Z root -U --immediate-mode -i any -w capture ip"));
    capture.wait_for("listening on");
    let packets =
        |router: &Machine, filter: &str| router.sh(&format!("tcpdump -Z root -nr capture '{filter}'"));
    for machine in [&world.host, &world.laptop] {
        ["new dev", "list --all-hosts", "remote status", "remote devices"]
            .iter()
            .for_each(|line| _ = machine.ok(line));
        machine.run("doctor");
    }
    assert_eq!(packets(&world.router, "ip"), "");

    let url = &world.relay.insert(world.router.relay("")).url;
    world.host.ok(&format!("remote enable --relay {url}"));
    world.join("");
    let [typed, printed, _] = persist_testkit::MARKS;
    // Without a terminal nothing is compressed, so only the encryption can hide these.
    assert_contains!(world.laptop.ok(&format!("--host box run dev -- 'echo {printed}'")), printed);
    assert_eq!(world.attach("dev").run(&format!("echo {typed}")), typed);

    process::signal(capture.pid(), process::Signal::INT);
    capture.wait_exit();
    let seen = std::fs::read(world.router.home().join("capture")).unwrap();
    let has = |text: &str| memchr::memmem::find(&seen, text.as_bytes()).is_some();
    assert!(has("GET /relay") && !has(typed) && !has(printed) && !has(PROMPT));
    let to_others = format!(
        "not (host {ROUTER} and tcp port 3340) and not (host 10.1.0.2 and host 10.2.0.2) and not icmp"
    );
    assert_eq!(packets(&world.router, &to_others), "");
}

#[test]
#[ignore = "needs root: tests/run remote"]
fn a_relay_behind_tls_admits_only_the_keys_on_its_list() {
    let World { host, laptop, router, .. } = &World::unconnected();
    // The proxy's settings are those in the manual.
    let manual = include_str!("../../../docs/remote.md");
    let location =
        manual.split("```nginx\n").nth(1).unwrap().split("```").next().unwrap().replace("127.0.0.1", ROUTER);
    router.write(
        "nginx.conf",
        format!(
            "user root; pid nginx.pid; master_process off; daemon off; events {{}} http {{ access_log off; server {{ listen {ROUTER}:443 ssl;
             ssl_certificate cert.pem; ssl_certificate_key key.pem; {location} }} }}"
        ),
    );
    router.sh(&format!(
        "mkdir -p var/tmp/nginx; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=relay \
         -addext subjectAltName=IP:{ROUTER} -addext basicConstraints=critical,CA:FALSE"
    ));
    let _proxy = Terminal::spawn(router.script("exec nginx -e stderr -p $PWD -c nginx.conf"));
    eventually("the proxy to listen", || router.sh("ss -Htln").contains(":443"));
    let trusting = |machine: &Machine, line: &str| {
        machine.command(line).env("SSL_CERT_FILE", router.home().join("cert.pem")).run()
    };
    let key_in = |advice: String| advice.split("--allow ").nth(1).expect(&advice)[..64].to_owned();
    let enable = format!("remote enable --relay https://{ROUTER}");

    let relay = router.relay(&format!("--allow {}", "58".to_owned() + &"66".repeat(31)));
    let host_key = key_in(trusting(host, &enable).stderr);
    drop(relay);
    let relay = router.relay(&format!("--allow {host_key}"));
    assert_contains!(trusting(host, &enable).ok(), "online");
    let join = format!("remote join {} --name box", host.invite(""));
    assert_contains!(laptop.fails(&join), "certificate");
    let laptop_key = key_in(trusting(laptop, &join).failed(1));
    drop(relay);
    let _relay = router.relay(&format!("--allow {host_key} --allow {laptop_key}"));
    eventually("the gateway to be back", || host.ok("remote status").contains("online"));

    trusting(laptop, &join).ok();
    host.ok("new dev");
    assert_contains!(trusting(laptop, "--host box list").ok(), "dev");
}

#[test]
#[ignore = "needs root: tests/run remote"]
fn a_relay_that_cannot_be_had_is_said_to_be_so() {
    let World { host, .. } = &World::unconnected();
    assert_contains!(host.fails("remote invite"), "remote access is off");
    assert_contains!(host.fails("remote enable"), "--relay");
    assert_contains!(host.fails("remote enable --relay relay.example"), "http or https URL");

    let enabled = host.run(&format!("remote enable --relay http://{ROUTER}:1"));
    assert_contains!(enabled.stderr, "cannot be reached", "keeps trying");
    assert_contains!(host.run("doctor").stdout, "the gateway is offline");
    assert_contains!(host.run("remote enable --relay public").stderr, "development and hobby use");
}
