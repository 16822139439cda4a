//! One command with its flags, and values quoted as tmux prints them.

use std::fmt;

use persist_model::Result;

use crate::catalog::Entry;
use crate::errors::refusal;

#[derive(Debug, Clone)]
pub struct Command {
    /// In full, however it was given.
    pub name: &'static str,
    /// With the value of each that takes one.
    pub flags: Vec<(char, Option<String>)>,
    pub words: Vec<String>,
}

impl Command {
    pub fn with_arguments(entry: Entry, arguments: &[String]) -> Result<Self> {
        let (name, known, (fewest_words, most_words)) = (entry.name, entry.flags(), entry.word_counts());
        let wrong = |problem: String| refusal(format!("command {name}: {problem}"));
        let (mut flags, mut rest) = (Vec::new(), arguments.iter().peekable());
        while let Some(cluster) = rest.next_if(|word| word.len() > 1 && word.starts_with('-')) {
            if cluster == "--" {
                break;
            }
            let mut letters = cluster[1..].chars();
            while let Some(letter) = letters.next() {
                let value = match known.find(letter) {
                    _ if letter == '?' => Err(refusal(format!("usage: {name} {}", entry.usage))),
                    _ if !letter.is_ascii_alphanumeric() => Err(wrong(format!("invalid flag -{letter}"))),
                    None => Err(wrong(format!("unknown flag -{letter}"))),
                    // A synopsis may list a letter both with and without its value.
                    Some(_) if !known.contains(&format!("{letter}:")) => Ok(None),
                    Some(_) if !letters.as_str().is_empty() => Ok(Some(letters.by_ref().collect())),
                    Some(_) => rest
                        .next()
                        .cloned()
                        .map(Some)
                        .ok_or_else(|| wrong(format!("-{letter} expects an argument"))),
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
        Ok(Self { name, flags, words })
    }

    pub fn has(&self, flag: char) -> bool {
        self.flags.iter().any(|(letter, _)| *letter == flag)
    }

    pub fn value(&self, flag: char) -> Option<&str> {
        self.values(flag).last()
    }

    pub fn values(&self, flag: char) -> impl Iterator<Item = &str> {
        self.flags.iter().filter(move |(letter, _)| *letter == flag).filter_map(|(_, value)| value.as_deref())
    }

    pub fn word(&self, index: usize) -> Option<&str> {
        self.words.get(index).map(String::as_str)
    }

    /// What follows the name, in a form that reads back as the same.
    pub fn arguments(&self) -> Vec<String> {
        let mut flags = self.flags.clone();
        flags.sort_by_key(|(letter, _)| *letter);
        let plain: String =
            flags.iter().filter(|(_, value)| value.is_none()).map(|(letter, _)| letter).collect();
        let plain = (!plain.is_empty()).then(|| format!("-{plain}"));
        let valued =
            flags.iter().filter_map(|(letter, value)| Some(format!("-{letter} {}", quote(value.as_ref()?))));
        let end =
            self.word(0).filter(|word| word.len() > 1 && word.starts_with('-')).map(|_| "--".to_owned());
        plain.into_iter().chain(valued).chain(end).chain(self.words.iter().map(|word| quote(word))).collect()
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)?;
        self.arguments().iter().try_for_each(|argument| write!(f, " {argument}"))
    }
}

pub fn join(commands: &[Command], separator: &str) -> String {
    commands.iter().map(Command::to_string).collect::<Vec<_>>().join(separator)
}

/// A length in `range`, which may be given as a percentage of `whole`.
pub fn length(text: &str, whole: u32, range: std::ops::RangeInclusive<i64>) -> Result<u32, &'static str> {
    let length = match text.strip_suffix('%') {
        Some(share) => (i64::from(whole) * number(share, 0..=100)? / 100).to_string(),
        None => text.to_owned(),
    };
    number(&length, range).map(|length| length as u32)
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
