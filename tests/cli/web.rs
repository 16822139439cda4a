//! The web server's guards. The page itself is tested in a browser, by tests/suites/web.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Stdio};

use persist_testkit::{Instance, PATIENCE, Persist, Run, assert_contains, eventually};
use serde_json::{Value, json};
use tungstenite::client::IntoClientRequest;
use tungstenite::{Message, WebSocket};

use crate::instance;

pub struct Server {
    process: Child,
    /// What it printed.
    said: Value,
    port: u16,
    token: String,
}

impl Server {
    pub fn start(instance: &Instance, options: &str) -> Self {
        let listen = if options.contains("--listen") { "" } else { "--listen 127.0.0.1:0" };
        let mut command = instance.command(&format!("web --json {listen} {options}"));
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let line = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let said: Value = serde_json::from_str(&line).unwrap();
        let port = said["url"].as_str().unwrap().trim_end_matches('/').rsplit(':').next().unwrap();
        let token = fs::read_to_string(said["token_file"].as_str().unwrap()).unwrap().trim().to_owned();
        Self { process, port: port.parse().unwrap(), token, said }
    }

    fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    /// The whole response, which is empty if the server hung up.
    fn request(&self, line: &str, headers: &[&str], body: &str) -> String {
        let has_host = headers.iter().any(|header| header.starts_with("Host:"));
        let host = if has_host { String::new() } else { format!("Host: 127.0.0.1:{}\r\n", self.port) };
        let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
        let about = format!("Content-Type: application/json\r\nContent-Length: {}\r\n", body.len());
        let (mut stream, mut response) = (self.connect(), Vec::new());
        let request = format!("{line} HTTP/1.1\r\nConnection: close\r\n{host}{headers}{about}\r\n{body}");
        _ = stream.write_all(request.as_bytes());
        _ = stream.read_to_end(&mut response);
        String::from_utf8_lossy(&response).into_owned()
    }

    pub fn ask(&self, line: &str, body: &str) -> String {
        self.request(line, &[&bearer(&self.token)], body)
    }

    /// Sends input as the page does.
    pub fn reply(&self, instance: &Instance, name: &str, mut body: Value) -> String {
        body["id"] = persist_model::SessionId::random().to_string().into();
        self.ask(&format!("POST /api/sessions/{}/input", id(instance, name)), &body.to_string())
    }

    /// A WebSocket, or the status that refused it.
    fn socket(&self, path: &str, origin: Option<&str>) -> Result<WebSocket<TcpStream>, u16> {
        let mut request = format!("ws://127.0.0.1:{}/api/{path}", self.port).into_client_request().unwrap();
        let protocols = format!("persist, token.{}", self.token);
        request.headers_mut().insert("Sec-WebSocket-Protocol", protocols.parse().unwrap());
        if let Some(origin) = origin {
            request.headers_mut().insert("Origin", origin.parse().unwrap());
        }
        match tungstenite::client(request, self.connect()) {
            Ok((socket, _)) => Ok(socket),
            Err(tungstenite::HandshakeError::Failure(tungstenite::Error::Http(no))) => {
                Err(no.status().into())
            }
            Err(other) => panic!("{other}"),
        }
    }

    fn terminal(&self, instance: &Instance, name: &str) -> WebSocket<TcpStream> {
        let socket = self.socket(&format!("sessions/{}/terminal", id(instance, name)), None).unwrap();
        instance.wait_until(name, |status| status["clients"] != 0);
        socket
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

fn bearer(token: &str) -> String {
    format!("Authorization: Bearer {token}")
}

fn id(instance: &Instance, name: &str) -> String {
    instance.status(name)["id"].as_str().unwrap().to_owned()
}

#[track_caller]
fn status(response: &str) -> u16 {
    response.split(' ').nth(1).expect("a response").parse().unwrap()
}

/// Waits for a question with these words, and returns its id.
fn question(instance: &Instance, name: &str, words: &str) -> Value {
    let mut id = Value::Null;
    eventually(words, || {
        let agent = instance.status(name)["agent"].take();
        id = agent["question"].clone();
        id.is_string() && agent["message"].as_str().is_some_and(|message| message.contains(words))
    });
    id
}

/// The code that closes a socket, or `None` if it is just dropped.
fn closing_code(socket: &mut WebSocket<TcpStream>) -> Option<u16> {
    let deadline = std::time::Instant::now() + PATIENCE;
    loop {
        assert!(std::time::Instant::now() < deadline, "the socket is still open");
        if let Message::Close(frame) = socket.read().ok()? {
            return frame.map(|frame| frame.code.into());
        }
    }
}

#[test]
fn every_data_route_needs_the_token() {
    let instance = instance();
    instance.start("dev", "cat");
    let (server, id) = (Server::start(&instance, ""), id(&instance, "dev"));
    let [terminal, input] =
        [format!("GET /api/sessions/{id}/terminal"), format!("POST /api/sessions/{id}/input")];
    let in_url = format!("GET /api/sessions?token={}", server.token);

    let [control, conversation] =
        [format!("POST /api/sessions/{id}/control"), format!("GET /api/sessions/{id}/conversations/latest")];
    let plain =
        ["GET /api/sessions", "POST /api/sessions", "POST /api/search", "GET /api/watch", "GET /api/other"];

    for route in
        plain.into_iter().chain([&terminal, &input, &in_url, &control, &conversation].map(String::as_str))
    {
        for headers in [&[][..], &[bearer(&server.token[1..]).as_str()]] {
            assert_eq!(status(&server.request(route, headers, r#"{"text":"x"}"#)), 401, "{route}");
        }
    }
    assert_contains!(server.ask("GET /api/sessions", ""), "200 OK", r#""name":"dev""#, "no-store");
}

#[test]
fn the_token_and_its_code_are_printed_only_to_a_terminal() {
    let instance = instance();
    let server = Server::start(&instance, "");

    let terminal = instance.terminal("web --show");

    terminal.wait_for(&format!("http://127.0.0.1:{}/#token={}", server.port, server.token));
    assert_contains!(terminal.text(), "█▀▀▀▀▀█");
    let piped = instance.run("web --show");
    assert_contains!(piped.stdout, &server.port.to_string());
    assert!(!format!("{piped:?}{}", server.said).contains(&server.token));
    let file = fs::metadata(server.said["token_file"].as_str().unwrap()).unwrap();
    assert_eq!(file.permissions().mode() & 0o777, 0o600);
    drop(server);
    assert_contains!(instance.fails("web --show"), "not being served");
}

#[test]
fn foreign_hosts_and_origins_are_refused() {
    let instance = instance();
    let server = Server::start(&instance, "--allow-host Box.example");
    let with =
        |header: &str| status(&server.request("GET /api/sessions", &[&bearer(&server.token), header], ""));

    for header in
        ["Host: other.example", "Host: localhost.example", "Origin: null", "Origin: http://127.0.0.1:1"]
    {
        assert_eq!(with(header), 403, "{header}");
    }
    // A tunnel may have any port.
    for header in ["Host: localhost:9000", "Host: [::1]:9000", "Host: box.EXAMPLE"] {
        assert_eq!(with(header), 200, "{header}");
    }
    assert_eq!(server.socket("watch", Some("http://other.example")).err(), Some(403));
    assert!(server.socket("watch", Some(&format!("http://127.0.0.1:{}", server.port))).is_ok());
}

#[test]
fn a_rotation_cuts_open_connections_and_the_old_token() {
    let instance = instance();
    instance.start("dev", "cat");
    let server = Server::start(&instance, "");
    let mut sockets = [server.socket("watch", None).unwrap(), server.terminal(&instance, "dev")];

    instance.ok("web --rotate-token");

    assert_eq!(status(&server.ask("GET /api/sessions", "")), 401);
    assert_eq!(sockets.each_mut().map(closing_code), [Some(4401); 2]);
    instance.wait_until("dev", |status| status["clients"] == 0);
}

#[test]
fn read_only_is_enforced_by_the_server() {
    let instance = instance();
    instance.start("dev", "cat");
    let server = Server::start(&instance, "--read-only");

    let posted =
        server.ask(&format!("POST /api/sessions/{}/input", id(&instance, "dev")), r#"{"text":"typed"}"#);
    for message in [Message::binary("typed"), Message::text(r#"{"resize":{"cols":9,"rows":9}}"#)] {
        let mut socket = server.terminal(&instance, "dev");
        socket.send(message).unwrap();
        assert_eq!(closing_code(&mut socket), Some(4403));
    }

    assert_eq!(status(&posted), 403);
    let stop = json!({ "action": "stop", "started": instance.status("dev")["started"] }).to_string();
    assert_eq!(
        status(&server.ask(&format!("POST /api/sessions/{}/control", id(&instance, "dev")), &stop)),
        403
    );
    assert_eq!(status(&server.ask("POST /api/sessions", r#"{"name":"other"}"#)), 403);
    instance.ok("send dev later");
    assert!(!instance.wait_output("dev", "later").contains("typed"));
    assert_eq!(instance.status("dev")["size"]["cols"], 80);
}

#[test]
fn a_session_that_becomes_private_is_cut_off_and_is_not_there() {
    let instance = instance();
    instance.start("diary", "cat");
    let (server, id) = (Server::start(&instance, ""), id(&instance, "diary"));
    let mut open = server.terminal(&instance, "diary");

    instance.ok("set diary --private");

    assert_eq!(closing_code(&mut open), Some(4404));
    assert_eq!(
        closing_code(&mut server.socket(&format!("sessions/{id}/terminal"), None).unwrap()),
        Some(4404)
    );
    assert!(server.ask("GET /api/sessions", "").ends_with("[]"));
    assert_eq!(status(&server.ask(&format!("POST /api/sessions/{id}/input"), r#"{"text":"x"}"#)), 404);
}

#[test]
fn many_wrong_tokens_are_throttled_without_locking_the_owner_out() {
    let instance = instance();
    let server = Server::start(&instance, "");

    let statuses = [(); 11].map(|()| status(&server.request("GET /api/sessions", &[&bearer("wrong")], "")));

    assert_eq!((statuses[9], statuses[10]), (401, 429));
    assert_eq!(status(&server.ask("GET /api/sessions", "")), 200);
}

#[test]
fn connections_are_limited_and_websockets_count() {
    let instance = instance();
    let server = Server::start(&instance, "");

    let sockets: Vec<_> = (0..64).map(|_| server.socket("watch", None).unwrap()).collect();

    assert_eq!(server.ask("GET /api/sessions", ""), "");
    drop(sockets);
    eventually("room again", || server.ask("GET /api/sessions", "").contains("200 OK"));
}

#[test]
fn oversized_and_malformed_input_reaches_no_session() {
    let instance = instance();
    instance.start("dev", "cat");
    let server = Server::start(&instance, "");
    let (input, huge) =
        (format!("POST /api/sessions/{}/input", id(&instance, "dev")), "x".repeat((1 << 20) + 1));

    let mut socket = server.terminal(&instance, "dev");
    _ = socket.send(Message::binary(huge.clone()));
    assert_eq!(closing_code(&mut socket), None);
    assert!(!server.ask(&input, &format!(r#"{{"text":"{huge}"}}"#)).contains("204 No Content"));
    assert_contains!(server.ask(&input, r#"{"text":"x","keys":["Bogus"]}"#), "400", "is not a key");
    assert_contains!(server.ask(&input, r#"{"txt":"x"}"#), "422", r#"{"error":"#);
    assert_contains!(server.ask(&input.replace("POST", "GET"), ""), "405", r#"{"error":"#);

    assert_eq!(status(&server.ask(&input, r#"{"text":"fine","keys":["Enter"]}"#)), 204);
    assert!(!instance.wait_output("dev", "fine").contains('x'));
}

#[test]
fn input_with_an_id_is_typed_once_even_across_a_restart_and_its_outcome_outlives_the_session() {
    let instance = instance();
    instance.start("dev", "read a; read b; read c; echo got $a,$b,$c");
    let route = format!("POST /api/sessions/{}/input", id(&instance, "dev"));
    let answer = |server: &Server, id: &str, text: &str| {
        status(&server.ask(&route, &format!(r#"{{"id":"{id}","text":"{text}","keys":["Enter"]}}"#)))
    };

    assert_eq!(answer(&Server::start(&instance, ""), "1", "one"), 204);
    let server = Server::start(&instance, "");
    for (id, text) in [("1", "one"), ("2", "two"), ("2", "two"), ("3", "two")] {
        assert_eq!(answer(&server, id, text), 204);
    }

    instance.ok("wait dev --exit");
    assert_contains!(instance.ok("read dev"), "got one,two,two");
    assert_eq!(["3", "4", ""].map(|id| answer(&server, id, "two")), [204, 409, 400]);
}

#[test]
fn a_reply_reaches_only_what_its_sender_saw() {
    let instance = instance();
    instance.start("ask", r#"for n in 1 2 3; do read -p 'Go on? [y/n] ' a; echo "got <$a>"; done; cat"#);
    let server = Server::start(&instance, "");
    let first = question(&instance, "ask", "Go on?");
    instance.ok("send ask desk --enter");
    instance.wait_output("ask", "got <desk>");
    let second = question(&instance, "ask", "Go on?");
    let typed =
        |text, saw| server.reply(&instance, "ask", json!({ "text": text, "keys": ["Enter"], "saw": saw }));

    assert_contains!(typed("late", json!({ "question": first })), "409", "no longer");
    assert_contains!(typed("late", json!({ "asked": "Delete it?" })), "409", "no longer");
    assert_contains!(typed("late", json!({ "tail": "working" })), "409", "another question");
    for saw in [json!({ "question": first }), json!({})] {
        assert_eq!(status(&server.reply(&instance, "ask", json!({ "answer": true, "saw": saw }))), 400);
    }

    assert_eq!(status(&typed("timely", json!({ "question": second }))), 204);
    instance.wait_output("ask", "got <timely>");
    let saw = json!({ "question": question(&instance, "ask", "Go on?") });
    assert_eq!(status(&server.reply(&instance, "ask", json!({ "answer": false, "saw": saw }))), 204);
    instance.wait_output("ask", "got <n>");
    assert_contains!(
        typed("late", json!({ "tail": "[y/n]", "at_prompt": true })),
        "409",
        "screen has changed"
    );
    assert_eq!(status(&typed("last", json!({ "tail": "got <n>", "at_prompt": true }))), 204);
    assert!(!instance.wait_output("ask", "last").contains("late"));
}

#[test]
fn a_program_that_acts_on_one_key_gets_no_more_and_a_line_editor_gets_all() {
    let instance = instance();
    let rounds =
        [("-n1", "y", "y"), ("-n1", "yes", "y"), ("-sn1", "q", "q"), ("-e", "y", "y"), ("-e", "yes", "yes")];
    let script = rounds.iter().zip(1..).map(|((option, ..), n)| {
        format!("read {option} -p 'Round {n}? [y/n] ' a; echo; echo \"got {n} <$a>\"\n")
    });
    instance.start("ask", &(script.collect::<String>() + "cat"));
    let server = Server::start(&instance, "");

    for ((_, text, taken), n) in rounds.into_iter().zip(1..) {
        let saw = json!({ "question": question(&instance, "ask", &format!("Round {n}?")) });
        let reply = json!({ "text": text, "keys": ["Enter"], "saw": saw });
        assert_eq!(status(&server.reply(&instance, "ask", reply)), 204);
        instance.wait_output("ask", &format!("got {n} <{taken}>"));
    }
}

#[test]
fn an_order_that_is_repeated_does_not_end_the_next_run() {
    let instance = instance();
    let server = Server::start(&instance, "");
    let new = r#"{"name":"job","command":"cat","directory":"~"}"#;
    assert_eq!([new, new].map(|new| status(&server.ask("POST /api/sessions", new))), [200, 409]);
    assert_contains!(
        server.ask("POST /api/sessions", r#"{"name":"a","directory":"nowhere"}"#),
        "400",
        "nowhere"
    );
    let route = format!("POST /api/sessions/{}/control", id(&instance, "job"));
    let started = instance.status("job")["started"].take();

    let order =
        |action| status(&server.ask(&route, &json!({ "action": action, "started": started }).to_string()));

    assert_eq!(["restart", "restart", "stop"].map(order), [200, 409, 409]);
    assert_eq!(instance.status("job")["state"], "running");
}

#[test]
fn a_page_that_vanishes_gives_the_size_back_unless_somebody_has_chosen_another() {
    let instance = instance();
    instance.start("dev", "cat");
    let server = Server::start(&instance, "");
    let resized = |cols: u16| {
        let mut page = server.terminal(&instance, "dev");
        page.send(Message::text(json!({ "resize": { "cols": cols, "rows": 20 } }).to_string())).unwrap();
        instance.wait_until("dev", |status| status["size"]["cols"] == cols);
        page
    };

    drop([resized(40), resized(50)]);
    instance.wait_until("dev", |status| status["size"]["cols"] == 80 && status["clients"] == 0);

    let page = resized(40);
    let desk = instance.terminal("attach dev");
    instance.wait_until("dev", |status| status["size"]["cols"] != 40);
    let chosen = instance.status("dev")["size"].take();
    drop((desk, page));
    drop(resized(30));
    instance.wait_until("dev", |status| status["size"] == chosen);
}

#[test]
fn a_mistake_in_config_toml_blocks_neither_the_server_nor_its_input() {
    let instance = instance();
    instance.start("dev", "while read -r line; do echo got $line; done");
    let route = format!("POST /api/sessions/{}/input", id(&instance, "dev"));
    instance.configure("colour = 'red'");
    let server = Server::start(&instance, "");

    for body in [r#"{"text":"one","keys":["Enter"]}"#, r#"{"id":"1","text":"two","keys":["Enter"]}"#] {
        assert_eq!(status(&server.ask(&route, body)), 204);
    }

    assert_contains!(instance.wait_output("dev", "got two"), "got one");
}

#[test]
fn any_other_address_is_tls_only_and_keeps_its_certificate() {
    let instance = instance();

    let [first, second] = [(); 2].map(|()| Server::start(&instance, "--listen 0.0.0.0:0"));

    assert!(first.said["url"].as_str().unwrap().starts_with("https://"));
    assert_contains!(first.ask("GET /api/sessions", ""), "400", "https://");
    assert_eq!(first.said["fingerprint"].as_str().unwrap().split(':').count(), 32);
    assert_eq!(first.said["fingerprint"], second.said["fingerprint"]);
}

#[test]
fn the_users_own_certificate_is_used_or_the_fault_is_named() {
    let (instance, other) = (instance(), instance());
    let expected = Server::start(&other, "--tls").said["fingerprint"].clone();
    let pem = fs::read_to_string(other.state_dir().join("web/certificate.pem")).unwrap();
    instance.write("own.pem", pem.replace('\n', "\r\n"));
    instance.write("notes.txt", "no key");

    assert_eq!(Server::start(&instance, "--cert own.pem --key own.pem").said["fingerprint"], expected);
    assert_contains!(instance.fails("web --cert own.pem --key notes.txt"), "PEM key", "notes.txt");
}

#[test]
fn a_missing_page_names_the_command_that_adds_it() {
    let instance = instance();
    let server = Server::start(&instance, "");

    assert_contains!(server.request("GET /", &[], ""), "503", "persist web --build-page");
    assert_contains!(instance.run("web --show").stderr, "persist web --build-page");
    assert_contains!(instance.command("web --build-page").env("PATH", "/none").run().failed(1), "Node.js");

    instance.write(".local/share/persist/web/index.html", "the page");
    instance.write(".local/share/persist/web/other.txt", "not the page");
    assert_contains!(server.request("GET /", &[], ""), "the page", "default-src 'none'; script-src 'self';");
    assert_eq!(status(&server.request("GET /other.txt", &[], "")), 404);
}

#[test]
fn a_port_in_use_is_an_error_that_says_what_to_do() {
    let instance = instance();
    let server = Server::start(&instance, "");

    assert_contains!(instance.fails(&format!("web --listen localhost:{}", server.port)), "in use", "--show");
}
