//! Reading the transcripts that agents keep, which are JSON lines.

use std::fs::File;
use std::io::{BufRead, BufReader};

use persist_model::{Context, Conversation, FaultKind, Result, Timestamp};
use serde_json::Value;

use crate::Profile;
use crate::conversation::{parse_time, transcript_file};

/// Takes what people would want to read from one line.
pub type Parser = fn(&Value) -> Vec<(Role, String)>;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    User,
    Agent,
    /// The agent's call of a tool.
    Tool,
    /// What that gave.
    Output,
}

impl Role {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Agent => "agent",
            Self::Tool => "tool",
            Self::Output => "output",
        }
    }
}

pub struct Message {
    pub role: Role,
    pub time: Option<Timestamp>,
    pub text: String,
}

/// Oldest first. A line that is torn, or of a kind that is new to us, is skipped.
pub fn read(conversation: &Conversation) -> Result<impl Iterator<Item = Message> + use<>> {
    let Conversation { agent, id, .. } = conversation;
    let unreadable = || FaultKind::Unsupported.because(format!("persist cannot read {agent}'s transcripts"));
    let (_, parse) = Profile::named(agent).and_then(|profile| profile.transcript).ok_or_else(unreadable)?;
    let missing = || FaultKind::NotFound.because(format!("{agent} has no transcript of conversation {id}"));
    let path = transcript_file(conversation).flatten().ok_or_else(missing)?;
    let file = File::open(&path).context(format!("cannot read {}", path.display()))?;
    Ok(BufReader::new(file).split(b'\n').map_while(Result::ok).flat_map(move |line| {
        let entry: Value = serde_json::from_slice(&line).unwrap_or_default();
        let time = parse_time(&entry["timestamp"]);
        let parts = parse(&entry).into_iter().filter(|(_, text)| !text.trim().is_empty());
        parts.map(move |(role, text)| Message { role, time, text })
    }))
}

/// Content is a string, or a list of parts of which some have text.
fn text_of(content: &Value) -> String {
    let parts = content.as_array().into_iter().flatten().filter_map(|part| part["text"].as_str());
    content.as_str().into_iter().chain(parts).collect::<Vec<_>>().join("\n")
}

fn call(name: &Value, input: &Value) -> (Role, String) {
    let main = ["command", "cmd"].iter().find_map(|key| input[key].as_str()).or(input.as_str());
    (Role::Tool, format!("{}: {}", text_of(name), main.map_or_else(|| input.to_string(), str::to_owned)))
}

pub(crate) fn of_claude_code(entry: &Value) -> Vec<(Role, String)> {
    let role =
        match entry["type"].as_str().filter(|_| entry["isMeta"] != true && entry["isSidechain"] != true) {
            Some("user") => Role::User,
            Some("assistant") => Role::Agent,
            _ => return Vec::new(),
        };
    let content = &entry["message"]["content"];
    let Some(parts) = content.as_array() else { return vec![(role, text_of(content))] };
    let read = |part: &Value| match part["type"].as_str() {
        Some("tool_use") => call(&part["name"], &part["input"]),
        Some("tool_result") => (Role::Output, text_of(&part["content"])),
        _ => (role, text_of(&part["text"])),
    };
    parts.iter().map(read).collect()
}

/// What it sends as the user's has its own instructions too, so the user's words are taken from its events.
pub(crate) fn of_codex(entry: &Value) -> Vec<(Role, String)> {
    let item = &entry["payload"];
    vec![match item["type"].as_str().unwrap_or("") {
        "user_message" => (Role::User, text_of(&item["message"])),
        "item_completed" if item["item"]["type"] == "UserMessage" => {
            (Role::User, text_of(&item["item"]["content"]))
        }
        "message" if item["role"] == "assistant" => (Role::Agent, text_of(&item["content"])),
        "function_call" => {
            call(&item["name"], &serde_json::from_str(&text_of(&item["arguments"])).unwrap_or_default())
        }
        "custom_tool_call" => call(&item["name"], &item["input"]),
        "function_call_output" | "custom_tool_call_output" => (Role::Output, text_of(&item["output"])),
        _ => return Vec::new(),
    }]
}
