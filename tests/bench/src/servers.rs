//! The least that a client of the MCP server, or of the web page's, must do to get the list.

use std::fs;
use std::io::{BufRead, BufReader, Lines, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStdout, Stdio};

use persist_testkit::Persist;
use serde_json::{Value, json};

use crate::tool::Running;

struct Server {
    process: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Server {
    fn start(running: &Running, line: &str) -> Self {
        let mut command = running.instance.command(line);
        let mut process =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        Self { lines: BufReader::new(process.stdout.take().unwrap()).lines(), process }
    }

    fn line(&mut self) -> String {
        self.lines.next().unwrap().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

pub struct Mcp(Server);

impl Mcp {
    pub fn start(running: &Running) -> Self {
        let mut mcp = Self(Server::start(running, "mcp --all"));
        let client = json!({ "name": "benchmark", "version": "1" });
        let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client });
        mcp.call("initialize", hello);
        mcp.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        mcp
    }

    fn send(&mut self, message: Value) {
        self.0.process.stdin.as_ref().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    fn call(&mut self, method: &str, params: Value) -> String {
        self.send(json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }));
        self.0.line()
    }

    pub fn list(&mut self) -> String {
        self.call("tools/call", json!({ "name": "list", "arguments": {} }))
    }
}

pub struct Web {
    _server: Server,
    address: String,
    token: String,
}

impl Web {
    pub fn start(running: &Running) -> Self {
        let mut server = Server::start(running, "web --json --listen 127.0.0.1:0");
        let said: Value = serde_json::from_str(&server.line()).unwrap();
        let address = said["url"].as_str().unwrap().split('/').nth(2).unwrap().to_owned();
        let token = fs::read_to_string(said["token_file"].as_str().unwrap()).unwrap().trim().to_owned();
        Self { _server: server, address, token }
    }

    pub fn list(&mut self) -> String {
        let Self { address, token, .. } = self;
        let headers = format!("Host: {address}\r\nAuthorization: Bearer {token}\r\nConnection: close\r\n");
        let (mut stream, mut response) = (TcpStream::connect(&*address).unwrap(), String::new());
        stream.write_all(format!("GET /api/sessions HTTP/1.1\r\n{headers}\r\n").as_bytes()).unwrap();
        stream.read_to_string(&mut response).unwrap();
        response
    }
}
