//! Notifications through the real ntfy server. tests/suites/agents runs these with no network but loopback.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use persist_testkit::process::{self, Signal};
use persist_testkit::{Instance, Persist, assert_contains, eventually, eventually_some};
use serde_json::Value;

use crate::agent_clis::Desk;
use crate::instance;

const ASK: &str =
    r#"while printf "Deploy %s? [y/N] " $((n += 1)); read answer; do echo "got $answer."; done"#;
/// The tests' own polling would use up the usual allowance of requests.
const UNLIMITED: &str = "--visitor-request-limit-burst 1000000";

struct Ntfy<'a> {
    persist: &'a Instance,
    address: String,
    server: Option<Child>,
    topic: String,
}

impl<'a> Ntfy<'a> {
    /// Starts a server, and has persist use it with `setup`.
    fn set_up(persist: &'a Instance, setup: &str) -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let mut ntfy = Self { persist, address, server: None, topic: String::new() };
        ntfy.start(UNLIMITED);
        let result = persist.json(&format!("setup phone --json --server http://{} {setup}", ntfy.address));
        ntfy.topic = result["topic_url"].as_str().unwrap().to_owned();
        ntfy
    }

    fn start(&mut self, options: &str) {
        let mut serve =
            self.persist.program(std::env::var("PERSIST_NTFY").expect("PERSIST_NTFY names the server"));
        serve
            .args(["serve", "--listen-http", &self.address, "--cache-file", "ntfy.db"])
            .args(options.split_whitespace());
        self.server = Some(serve.stderr(Stdio::null()).spawn().unwrap());
        eventually("ntfy to listen", || TcpStream::connect(&self.address).is_ok());
    }

    fn stop(&mut self) {
        self.server.take().into_iter().for_each(|mut server| _ = server.kill().and_then(|()| server.wait()));
    }

    fn request(&self, method: &str, url: &str, body: &str) -> String {
        let (mut stream, mut response) = (TcpStream::connect(&self.address).unwrap(), String::new());
        let path = url.split_once(&self.address).expect("it is on our server").1;
        write!(stream, "{method} {path} HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
        stream.read_to_string(&mut response).map(|_| response).unwrap()
    }

    fn messages(&self) -> Vec<Value> {
        let response = self.request("GET", &format!("{}/json?poll=1", self.topic), "");
        response.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    #[track_caller]
    fn await_message(&self, text: &str) -> Value {
        eventually_some(text, || {
            self.messages().into_iter().rfind(|message| message.to_string().contains(text))
        })
    }

    /// Does what the app does for a button.
    fn tap(&self, message: &Value, label: &str) {
        let action =
            message["actions"].as_array().unwrap().iter().find(|action| action["label"] == label).unwrap();
        let field = |name: &str| action[name].as_str().unwrap();
        assert_contains!(self.request(field("method"), field("url"), field("body")), "200 OK");
    }
}

impl Drop for Ntfy<'_> {
    fn drop(&mut self) {
        self.stop();
    }
}

#[track_caller]
fn await_doctor(persist: &Instance, text: &str) {
    eventually(text, || persist.run("doctor").stdout.contains(text));
}

#[test]
#[ignore = "needs ntfy: tests/run agents"]
fn one_tap_answers_a_real_agents_question() {
    let desk = Desk::new();
    let ntfy = Ntfy::set_up(&desk, "--answers");
    desk.launch("coder", "-- claude");
    desk.await_state("coder", "idle");

    for (file, label) in [("refused", "No"), ("allowed", "Yes")] {
        desk.say("coder", &format!("TOUCH {file}"));
        ntfy.tap(&ntfy.await_message(&format!("touch {file}")), label);
        desk.await_state("coder", "done,idle");
        assert_eq!(desk.has_file(file), label == "Yes");
    }
    ntfy.await_message("coder is done");
}

#[test]
#[ignore = "needs ntfy: tests/run agents"]
fn a_replayed_late_or_forged_reply_does_nothing() {
    let persist = instance();
    let ntfy = Ntfy::set_up(&persist, "--answers");
    persist.start("job", ASK);
    let first = ntfy.await_message("Deploy 1?");
    ntfy.tap(&first, "Yes");
    let second = ntfy.await_message("Deploy 2?");
    persist.ok("send job local --enter");
    let third = ntfy.await_message("Deploy 3?");
    persist.stop_supervisor();
    persist.ok("list");

    [(&first, "Yes"), (&first, "No"), (&second, "Yes")]
        .into_iter()
        .for_each(|(message, label)| ntfy.tap(message, label));
    let question = persist.status("job")["agent"]["question"].to_string();
    for forged in ["yes", "y\n", question.trim_matches('"'), &"0".repeat(32)] {
        ntfy.request("POST", third["actions"][0]["url"].as_str().unwrap(), forged);
    }
    ntfy.tap(&third, "No");

    let text = persist.wait_output("job", "Deploy 4?");
    let answers: Vec<_> = text.lines().filter(|line| line.starts_with("got")).collect();
    assert_eq!(answers, ["got y.", "got local.", "got n."]);
    assert_eq!(ntfy.messages().iter().filter(|it| it.to_string().contains("Deploy 3?")).count(), 1);
}

#[test]
#[ignore = "needs ntfy: tests/run agents"]
fn by_default_only_names_and_states_go_and_bursts_are_merged_within_the_quota() {
    let persist = instance();
    persist.configure("notify.daily_limit = 6");
    let ntfy = Ntfy::set_up(&persist, "");
    ntfy.await_message("This is a test");
    assert_contains!(persist.ok("setup phone --print"), ntfy.topic, "█", "names and states");
    persist.start("asks", ASK);
    let asked = ntfy.await_message("asks is blocked");
    assert!(!asked.to_string().contains("Deploy") && asked["actions"].is_null(), "{asked}");

    (10..22)
        .for_each(|number| persist.start(&format!("job{number}"), &format!("{}; exit 1", crate::AWAIT_GO)));
    crate::go(&persist);
    (10..22).for_each(|number| _ = ntfy.await_message(&format!("job{number} failed")));
    while ntfy.messages().len() < 7 {
        let name = format!("more{}", ntfy.messages().len());
        persist.start(&name, "exit 1");
        ntfy.await_message(&name);
    }
    assert_contains!(ntfy.messages()[6].to_string(), "limit of messages is reached");
    await_doctor(&persist, "limit of messages is reached");

    persist.ok("setup phone --undo");
    assert_eq!(persist.json("setup phone --print --json")["topic_url"], Value::Null);
    assert!(!persist.is_stored(ntfy.topic.rsplit('/').next().unwrap()));
}

#[test]
#[ignore = "needs ntfy: tests/run agents"]
fn a_server_that_is_down_slow_or_over_its_rate_delays_nothing_else_and_gets_each_message_once() {
    let persist = instance();
    persist.configure("notify.command = 'cat >>told'");
    let mut ntfy = Ntfy::set_up(&persist, "");
    let fail = |name: &str| {
        persist.start(name, "exit 1");
        eventually("the command to be told", || persist.wait_file("told").contains(name));
    };

    let server = ntfy.server.as_ref().unwrap().id() as i32;
    process::signal(server, Signal::STOP);
    fail("while-slow");
    process::signal(server, Signal::CONT);
    ntfy.await_message("while-slow");

    ntfy.stop();
    assert_contains!(persist.fails("setup phone"), "cannot send a test");
    fail("while-down");
    await_doctor(&persist, "are held up");

    ntfy.start("--visitor-request-limit-burst 1 --visitor-request-limit-replenish 1h");
    ntfy.request("POST", &format!("{}-other", ntfy.topic), "uses the allowance up");
    fail("while-limited");
    await_doctor(&persist, "429");

    ntfy.stop();
    ntfy.start(UNLIMITED);
    ntfy.await_message("while-limited");
    let all = Value::from(ntfy.messages()).to_string();
    assert_eq!(
        ["slow", "down", "limited"].map(|when| all.matches(&format!("while-{when} failed")).count()),
        [1; 3]
    );
    await_doctor(&persist, "notifications go through");
}
