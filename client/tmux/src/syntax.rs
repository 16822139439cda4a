//! Reading tmux's command line, and quoting values as tmux prints them.

use persist_model::Result;

use crate::catalog::{self, Entry};
use crate::errors::{not_implemented, refusal};

/// All the arguments: tmux's own flags, then commands with `;` between them.
pub struct Line {
    pub flags: Command,
    pub commands: Vec<Command>,
}

impl Line {
    pub fn parse(words: &[String]) -> Result<Self> {
        let flags = Command::with_arguments(catalog::TMUX, words)?;
        let bare = ["new-session".to_owned()];
        let words = if flags.words.is_empty() { &bare[..] } else { &flags.words };
        let commands = if flags.has('V') { Vec::new() } else { chain(words)? };
        Ok(Self { flags, commands })
    }
}

/// A word that ends in `;` ends a command, unless it ends in `\;`.
pub fn chain(words: &[String]) -> Result<Vec<Command>> {
    let (mut commands, mut command) = (Vec::new(), Vec::new());
    for word in words {
        if let Some(text) = word.strip_suffix("\\;") {
            command.push(format!("{text};"));
        } else if let Some(text) = word.strip_suffix(';') {
            command.extend((!text.is_empty()).then(|| text.to_owned()));
            commands.push(std::mem::take(&mut command));
        } else {
            command.push(word.clone());
        }
    }
    commands.push(command);
    let named = commands.iter().filter_map(|words| words.split_first());
    named.map(|(name, arguments)| Command::with_arguments(catalog::find(name)?, arguments)).collect()
}

#[derive(Debug)]
pub struct Command {
    /// In full, however it was given.
    pub name: &'static str,
    flags: Vec<(char, String)>,
    pub words: Vec<String>,
    /// What `load-buffer` has read.
    pub input: Vec<u8>,
}

impl Command {
    fn with_arguments(entry: Entry, arguments: &[String]) -> Result<Self> {
        let Entry { name, fewest_words, most_words, .. } = entry;
        let wrong = |problem: String| refusal(format!("command {name}: {problem}"));
        let (mut flags, mut rest) = (Vec::new(), arguments.iter().peekable());
        while let Some(cluster) = rest.next_if(|word| word.len() > 1 && word.starts_with('-')) {
            if cluster == "--" {
                break;
            }
            let mut letters = cluster[1..].chars();
            while let Some(letter) = letters.next() {
                let value = match entry.flags.split_once(letter) {
                    _ if !letter.is_ascii_alphanumeric() => Err(wrong(format!("invalid flag -{letter}"))),
                    None if entry.lacking.contains(letter) => {
                        Err(not_implemented(format!("{name} -{letter}")))
                    }
                    None => Err(wrong(format!("unknown flag -{letter}"))),
                    Some((_, after)) if !after.starts_with(':') => Ok(String::new()),
                    Some(_) if !letters.as_str().is_empty() => Ok(letters.by_ref().collect()),
                    Some(_) => {
                        rest.next().cloned().ok_or_else(|| wrong(format!("-{letter} expects an argument")))
                    }
                };
                flags.push((letter, value?));
            }
        }
        let words: Vec<String> = rest.cloned().collect();
        if words.len() < fewest_words {
            return Err(wrong(format!("too few arguments (need at least {fewest_words})")));
        }
        if words.len() > most_words {
            return Err(wrong(format!("too many arguments (need at most {most_words})")));
        }
        Ok(Self { name, flags, words, input: Vec::new() })
    }

    pub fn has(&self, flag: char) -> bool {
        self.value(flag).is_some()
    }

    pub fn value(&self, flag: char) -> Option<&str> {
        self.values(flag).last()
    }

    pub fn values(&self, flag: char) -> impl Iterator<Item = &str> {
        self.flags.iter().filter(move |(letter, _)| *letter == flag).map(|(_, value)| value.as_str())
    }

    pub fn word(&self, index: usize) -> Option<&str> {
        self.words.get(index).map(String::as_str)
    }
}

/// A number in `range`. The error is the word that tmux has for what is wrong with it.
pub fn number(text: &str, range: std::ops::RangeInclusive<i64>) -> Result<i64, &'static str> {
    match text.parse() {
        Ok(number) if range.contains(&number) => Ok(number),
        Ok(number) if number < *range.start() => Err("too small"),
        Ok(_) => Err("too large"),
        Err(_) => Err("invalid"),
    }
}

/// Text with backslashes and control characters spelled out.
pub fn visible(text: &str) -> String {
    let spell = |c: char| match c {
        '\\' | '\n' | '\r' | '\t' => c.escape_default().to_string(),
        _ if c.is_ascii_control() => format!("\\{:03o}", u32::from(c)),
        _ => c.to_string(),
    };
    text.chars().map(spell).collect()
}

/// A value as tmux shows it in a list of options or in a command.
pub fn quote(text: &str) -> String {
    let needs_double = text.contains([' ', '#', '\'', ';', '$', '{', '}', '%']);
    let needs_single = text.is_empty() || text.contains('"');
    if text.len() == 1 && text != " " && (needs_double || needs_single || text == "~") {
        return format!("\\{text}");
    }
    let text = visible(text);
    if !needs_double {
        return match () {
            () if needs_single => format!("'{text}'"),
            () if text.starts_with('~') => format!("\\{text}"),
            () => text,
        };
    }
    let escaped = text.char_indices().map(|(at, c)| {
        let names_variable = || text[at + 1..].starts_with(|c: char| c.is_alphabetic() || "_{".contains(c));
        let special = c == '"' || (c == '~' && at == 0) || (c == '$' && names_variable());
        if special { format!("\\{c}") } else { c.to_string() }
    });
    format!("\"{}\"", escaped.collect::<String>())
}
