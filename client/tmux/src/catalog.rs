//! tmux's commands. What each one accepts is read from its synopsis, which `list-commands` prints.

use persist_model::Result;

use crate::errors::refusal;

const SYNOPSES: &str = include_str!("synopses.txt");

/// Flags that tmux takes without listing them.
const UNLISTED: &[(&str, &str)] = &[
    ("join-pane", "p:"),
    ("load-buffer", "w"),
    ("move-pane", "p:"),
    ("refresh-client", "F:"),
    ("select-pane", "gP:"),
    ("split-window", "p:"),
];

/// What comes before the first command.
pub const TMUX: Entry = Entry {
    name: "tmux",
    alias: "",
    usage: "[-2CDlNquVv] [-c shell-command] [-f file] [-L socket-name] [-S socket-path] [-T features] [command ...]",
};

#[derive(Debug, Clone, Copy)]
pub struct Entry {
    pub name: &'static str,
    pub alias: &'static str,
    pub usage: &'static str,
}

impl Entry {
    /// The flags as for getopt, where a colon follows each letter that takes a value, and the rest of the usage.
    fn split(self) -> (String, &'static str) {
        let unlisted = UNLISTED.iter().filter(|(name, _)| *name == self.name);
        let (mut flags, mut rest): (String, _) = (unlisted.map(|(_, flags)| *flags).collect(), self.usage);
        while let Some((group, after)) = rest.strip_prefix("[-").and_then(|rest| rest.split_once(']')) {
            match group.split_once(' ') {
                Some((letter, _)) => flags.extend([letter, ":"]),
                None => flags.push_str(group),
            }
            rest = after.trim_start();
        }
        (flags, rest)
    }

    pub fn flags(self) -> String {
        self.split().0
    }

    /// The fewest and the most words that may follow the flags.
    pub fn word_counts(self) -> (usize, usize) {
        let words = self.split().1;
        let fewest = words.split_whitespace().take_while(|word| !word.starts_with(['[', '.'])).count();
        (fewest, if words.contains("...") { usize::MAX } else { words.split_whitespace().count() })
    }
}

pub fn entries() -> impl Iterator<Item = Entry> {
    SYNOPSES.lines().map(|line| {
        let (name, rest) = line.split_once(' ').unwrap_or((line, ""));
        let (alias, usage) =
            rest.strip_prefix('(').and_then(|rest| rest.split_once(')')).unwrap_or(("", rest));
        Entry { name, alias, usage: usage.trim_start() }
    })
}

/// The command with this name or alias, or the only one whose name starts so.
pub fn find(word: &str) -> Result<Entry> {
    let found: Vec<Entry> = match entries().find(|entry| word == entry.name || word == entry.alias) {
        _ if word.is_empty() => Vec::new(),
        Some(entry) => vec![entry],
        None => entries().filter(|entry| entry.name.starts_with(word)).collect(),
    };
    match found[..] {
        [] => Err(refusal(format!("unknown command: {word}"))),
        [entry] => Ok(entry),
        _ => {
            let names: Vec<&str> = found.iter().map(|entry| entry.name).collect();
            Err(refusal(format!("ambiguous command: {word}, could be: {}", names.join(", "))))
        }
    }
}
