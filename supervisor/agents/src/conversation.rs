//! Learning which conversation an agent is in, from its own files. Each finder gives an id only if it is certain.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use persist_model::{Conversation, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Profile;

/// An agent logs a prompt within this many milliseconds of saying that it is at work.
const PROMPT_WINDOW: u64 = 3000;
/// So many letters from either end of a prompt are looked for on the screen.
const PROMPT_SAMPLE: usize = 40;
const LOG_TAIL: u64 = 256 << 10;

pub type Finder = fn(&Clues) -> Option<String>;

pub struct Clues<'a> {
    /// The agent's processes, each with its start time as `/proc` gives it.
    pub processes: &'a [(u32, u64)],
    pub home: &'a Path,
    pub cwd: &'a Path,
    pub turn: Option<&'a Turn>,
}

/// A turn that began a moment ago.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub began: Timestamp,
    /// What the screen has shown since.
    pub screen: String,
}

/// Whether an agent may have made this id. Such a one is safe in a path and on a command line.
pub fn is_id(text: &str) -> bool {
    let is_opencodes = |rest: &str| rest.len() <= 64 && rest.bytes().all(|byte| byte.is_ascii_alphanumeric());
    text.parse::<uuid::fmt::Hyphenated>().is_ok() || text.strip_prefix("ses_").is_some_and(is_opencodes)
}

/// `None` if the agent is not known to keep one file for each conversation, and `Some(None)` if that is not there.
pub fn transcript_file(Conversation { agent, id, home }: &Conversation) -> Option<Option<PathBuf>> {
    let (pattern, _) = Profile::named(agent)?.transcript?;
    Some(files(home.path(), &pattern.replace("ID", &glob::Pattern::escape(id))).next())
}

/// Has a conversation outlast a power cut. Agents leave that to the kernel, which takes half a minute.
pub fn flush(conversation: &Conversation) {
    let Some(file) = transcript_file(conversation).flatten() else { return };
    for path in file.ancestors().take_while(|path| path.starts_with(conversation.home.path())) {
        if let Err(error) = File::open(path).and_then(|file| file.sync_all()) {
            tracing::debug!("cannot flush a transcript: {error}");
        }
    }
}

fn files(folder: &Path, pattern: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let folder = glob::Pattern::escape(&folder.to_string_lossy());
    glob::glob(&format!("{folder}/{pattern}")).into_iter().flatten().flatten()
}

fn json(path: PathBuf) -> Option<Value> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

fn only(ids: impl Iterator<Item = String>) -> Option<String> {
    let mut ids: BTreeSet<_> = ids.filter(|id| is_id(id)).collect();
    ids.pop_first().filter(|_| ids.is_empty())
}

/// It keeps a file for each process. One that an earlier boot left has another start time.
pub(crate) fn of_claude_code(clues: &Clues) -> Option<String> {
    only(clues.processes.iter().filter_map(|(pid, started)| {
        let file = json(clues.home.join(format!("sessions/{pid}.json")))?;
        let is_ours = file["procStart"].as_str() == Some(&started.to_string());
        Some(file["sessionId"].as_str().filter(|_| is_ours)?.to_owned())
    }))
}

/// Whoever runs a conversation holds its lock. That is usually a daemon, and then only the log of prompts tells.
pub(crate) fn of_codex(clues: &Clues) -> Option<String> {
    let open = clues
        .processes
        .iter()
        .flat_map(|(pid, _)| fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten());
    let locks = open.filter_map(|entry| {
        let file = fs::read_link(entry.ok()?.path())
            .ok()
            .filter(|file| file.extension() == Some("lock".as_ref()))?;
        file.parent()?
            .ends_with("thread-writer-locks")
            .then(|| file.file_stem()?.to_str().map(str::to_owned))?
    });
    only(locks).or_else(|| {
        let (turn, mut file, mut tail) =
            (clues.turn?, File::open(clues.home.join("history.jsonl")).ok()?, Vec::new());
        file.seek(SeekFrom::Start(file.metadata().ok()?.len().saturating_sub(LOG_TAIL))).ok()?;
        file.read_to_end(&mut tail).ok()?;
        let entries =
            tail.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice::<Value>(line).ok());
        only(entries.filter_map(|entry| {
            turn.began_with(Timestamp(entry["ts"].as_u64()?.checked_mul(1000)?), entry["text"].as_str()?)?;
            Some(entry["session_id"].as_str()?.to_owned())
        }))
    })
}

/// It logs the prompts of each project.
pub(crate) fn of_gemini(clues: &Clues) -> Option<String> {
    let (turn, cwd) = (clues.turn?, clues.cwd.canonicalize().ok()?);
    let is_ours =
        |marker: &PathBuf| fs::read_to_string(marker).is_ok_and(|root| Path::new(root.trim()) == cwd);
    let log = json(files(clues.home, "tmp/*/.project_root").find(is_ours)?.with_file_name("logs.json"))?;
    only(log.as_array()?.iter().filter_map(|entry| {
        turn.began_with(parse_time(&entry["timestamp"])?, entry["message"].as_str()?)?;
        Some(entry["sessionId"].as_str()?.to_owned())
    }))
}

pub(crate) fn parse_time(time: &Value) -> Option<Timestamp> {
    Some(Timestamp(time.as_str()?.parse::<jiff::Timestamp>().ok()?.as_millisecond().try_into().ok()?))
}

impl Turn {
    /// `Some` if a prompt was logged as this turn began, and is on this screen.
    fn began_with(&self, logged: Timestamp, prompt: &str) -> Option<()> {
        (logged.0.abs_diff(self.began.0) <= PROMPT_WINDOW).then_some(())?;
        let letters = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).collect::<String>();
        let (screen, prompt) = (letters(&self.screen), letters(prompt));
        let start = &prompt[..prompt.floor_char_boundary(PROMPT_SAMPLE)];
        let end = &prompt[prompt.ceil_char_boundary(prompt.len().saturating_sub(PROMPT_SAMPLE))..];
        (!prompt.is_empty() && (screen.contains(start) || screen.contains(end))).then_some(())
    }
}
