//! A mock of the three model APIs. The last `please WORD NAME` in the user's message picks the reply:
//!
//! - `HOLD` answers only after [`Model::release`].
//! - `TOUCH` asks to run `touch NAME`, and `HOLD-TOUCH` does so after the release.
//! - `HIRE` has Claude Code start the teammate `NAME`, and `DISMISS` has it stop that one.
//! - Any other word, and a tool's result, is answered at once with `finished NAME`.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};

use serde_json::{Value, json};

use crate::eventually_some;

#[derive(Clone, Default)]
pub struct Model(Arc<Shared>);

#[derive(Default)]
struct Shared {
    /// The name in each turn's prompt, and the whole request.
    turns: Mutex<Vec<(String, String)>>,
    released: Mutex<Vec<String>>,
    release: Condvar,
}

enum Reply {
    Text(String),
    Command(String),
    /// One of Claude Code's own tools, with its input.
    Tool(&'static str, Value),
}

impl Model {
    /// Serves until the process ends.
    pub fn serve(&self, listener: TcpListener) {
        let model = self.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let model = model.clone();
                std::thread::spawn(move || model.respond(stream));
            }
        });
    }

    /// Waits for the turn whose prompt has `name`, and returns all that the agent sent with it.
    #[track_caller]
    pub fn await_turn(&self, name: &str) -> String {
        eventually_some(&format!("the turn {name}"), || self.requests(name).pop())
    }

    pub fn requests(&self, name: &str) -> Vec<String> {
        let turns = self.0.turns.lock().unwrap();
        turns.iter().filter(|(known, _)| known == name).map(|(_, request)| request.clone()).collect()
    }

    pub fn release(&self, name: &str) {
        self.0.released.lock().unwrap().push(name.to_owned());
        self.0.release.notify_all();
    }

    fn respond(&self, mut stream: TcpStream) -> io::Result<()> {
        let mut reader = BufReader::new(&stream);
        let head: Vec<_> =
            reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let length =
            head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        let request: Value = serde_json::from_reader(reader.take(length.unwrap_or(0))).unwrap_or_default();
        let path = head.first().map_or("", String::as_str);
        let events = match path {
            _ if path.contains("/messages") && request["stream"] == true => anthropic,
            _ if path.starts_with("POST") && path.contains("/responses") => openai,
            _ if path.contains(":streamGenerateContent") => gemini,
            _ => {
                let mut body = gemini(&Reply::Text("{}".to_owned()), &request).remove(0);
                (body["data"], body["models"], body["input_tokens"]) = (json!([]), json!([]), json!(10));
                return write!(
                    stream,
                    "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n{body}"
                );
            }
        };
        write!(stream, "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n")?;
        for event in events(&self.decide(&request), &request) {
            let name = event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
            write!(stream, "{name}data: {event}\n\n")?;
        }
        Ok(())
    }

    fn decide(&self, request: &Value) -> Reply {
        let messages = ["messages", "input", "contents"].iter().find_map(|key| request[key].as_array());
        let is_answer = |message: &&Value| matches!(message["role"].as_str(), Some("assistant" | "model"));
        let newest: Vec<_> =
            messages.into_iter().flatten().rev().take_while(|message| !is_answer(message)).collect();
        let text: String = newest.iter().rev().map(|message| message.to_string()).collect();
        let results = ["tool_result", "function_call_output", "functionResponse"];
        let after_results = results.iter().filter_map(|result| text.rfind(result)).max().unwrap_or(0);
        // Agents also ask for a conversation's title, with no tools or in a set format.
        let is_turn = request.to_string().contains(r#""tools":[{"#) && request["text"]["format"].is_null();
        let order =
            text[after_results..].rsplit_once("please ").filter(|_| is_turn).map_or("", |(_, order)| order);
        let mut words = order.split(|c: char| !c.is_alphanumeric() && c != '-');
        let (word, name) = (words.next().unwrap_or(""), words.next().unwrap_or("").to_owned());
        self.0.turns.lock().unwrap().push((name.clone(), request.to_string()));
        if word.starts_with("HOLD") {
            drop(self.0.release.wait_while(self.0.released.lock().unwrap(), |names| !names.contains(&name)));
        }
        match word {
            "TOUCH" | "HOLD-TOUCH" => return Reply::Command(format!("touch {name}")),
            "HIRE" => {
                let prompt = format!("please SAY {name}-works");
                return Reply::Tool(
                    "Agent",
                    json!({"name": name, "description": "Help out", "prompt": prompt}),
                );
            }
            "DISMISS" => return Reply::Tool("TaskStop", json!({"task_id": name})),
            _ => {}
        }
        Reply::Text(format!("finished {name}"))
    }
}

fn fresh_id() -> String {
    format!("id{}", std::time::UNIX_EPOCH.elapsed().unwrap().as_nanos())
}

fn anthropic(reply: &Reply, request: &Value) -> Vec<Value> {
    let call = |name: Option<&str>, input: &Value| {
        let block = json!({"type": "tool_use", "id": fresh_id(), "name": name, "input": {}});
        (block, json!({"type": "input_json_delta", "partial_json": input.to_string()}), "tool_use")
    };
    let (block, delta, reason) = match reply {
        Reply::Text(text) => {
            (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": text}), "end_turn")
        }
        Reply::Command(command) => {
            let mut tools =
                request["tools"].as_array().unwrap().iter().filter_map(|tool| tool["name"].as_str());
            let name = tools.find(|name| name.eq_ignore_ascii_case("bash"));
            call(name, &json!({"command": command, "description": "Make a file"}))
        }
        Reply::Tool(name, input) => call(Some(name), input),
    };
    let usage = json!({"input_tokens": 10, "output_tokens": 1});
    let message = json!({
        "id": fresh_id(), "type": "message", "role": "assistant", "model": request["model"], "content": [], "usage": usage,
    });
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
}

fn openai(reply: &Reply, _: &Value) -> Vec<Value> {
    let item = match reply {
        Reply::Text(text) => {
            json!({"type": "message", "role": "assistant", "id": fresh_id(), "content": [{"type": "output_text", "text": text}]})
        }
        Reply::Command(command) => {
            let input = json!({"cmd": command, "sandbox_permissions": "require_escalated", "justification": "May I?"});
            json!({"type": "function_call", "call_id": fresh_id(), "name": "exec_command", "arguments": input.to_string()})
        }
        Reply::Tool(name, _) => panic!("Codex has no tool {name}"),
    };
    vec![
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": fresh_id()}}),
    ]
}

fn gemini(reply: &Reply, _: &Value) -> Vec<Value> {
    let part = match reply {
        Reply::Text(text) => json!({"text": text}),
        Reply::Command(command) => {
            json!({"functionCall": {"name": "run_shell_command", "args": {"command": command}}})
        }
        Reply::Tool(name, _) => panic!("Gemini CLI has no tool {name}"),
    };
    vec![json!({"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]})]
}
