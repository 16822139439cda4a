//! What terminals have said about themselves, so that a session with none attached can answer as the last one did.
//!
//! persist never asks. It keeps the answers that pass by on their way to a program, the newest on each topic.

use std::collections::BTreeMap;

use persist_history::params::Csi;
use serde::{Deserialize, Serialize};

use crate::parser::{Parser, Token};

const MAX_ANSWER: usize = 512;
/// Enough for a whole palette and every capability that programs ask for.
const MAX_TOPICS: usize = 512;

#[derive(Clone, Copy)]
pub enum Topic<'a> {
    /// By the prefix of the query: none, `>` or `=`.
    Attributes(Option<u8>),
    Version,
    /// Light or dark.
    ColorScheme,
    /// By the start of its OSC, such as `11` or `4;1`.
    Color(&'a str),
    CellSize,
    ItermCellSize,
    PrivateMode(usize),
    /// A terminfo name, in hexadecimal.
    Capability(&'a str),
    /// An item of XTSMGRAPHICS.
    Graphics(usize),
    KittyGraphics,
}

impl Topic<'_> {
    /// This is stored, so it must stay the same.
    fn key(self) -> String {
        match self {
            Self::Attributes(prefix) => format!("attributes {}", prefix.map_or('?', char::from)),
            Self::Version => "version".into(),
            Self::ColorScheme => "scheme".into(),
            Self::Color(command) => format!("color {command}"),
            Self::CellSize => "cell".into(),
            Self::ItermCellSize => "iterm cell".into(),
            Self::PrivateMode(mode) => format!("mode {mode}"),
            Self::Capability(name) => format!("capability {}", name.to_ascii_lowercase()),
            Self::Graphics(item) => format!("graphics {item}"),
            Self::KittyGraphics => "kitty graphics".into(),
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Profile(BTreeMap<String, String>);

impl Profile {
    /// The whole sequence that the terminal sent.
    pub fn answer(&self, topic: Topic) -> Option<String> {
        self.0.get(&topic.key()).cloned()
    }

    /// The numbers in an answer that is a control sequence.
    pub fn numbers<const N: usize>(&self, topic: Topic) -> Option<[usize; N]> {
        let csi = Csi::parse(self.0.get(&topic.key())?.strip_prefix("\x1b[")?.as_bytes())?;
        Some(std::array::from_fn(|index| csi.params.get(index)))
    }

    /// Keeps an answer if it is about the terminal. `is_set` says whether a colour is only a program's own choice.
    pub fn note(&mut self, answer: &[u8], is_set: impl Fn(&str) -> bool) {
        let mut parser = Parser::default();
        let Some((token, _)) = parser.next(answer, &mut 0).filter(|_| answer.len() <= MAX_ANSWER) else {
            return;
        };
        match token {
            Token::Csi(csi) => {
                topic_of(csi)
                    .into_iter()
                    .for_each(|topic| self.keep(topic, String::from_utf8_lossy(answer).into()));
            }
            Token::Dcs(body) => match body.split_at_checked(2) {
                Some(("!|", _)) => self.keep(Topic::Attributes(Some(b'=')), format!("\x1bP{body}\x1b\\")),
                Some((">|", _)) => self.keep(Topic::Version, format!("\x1bP{body}\x1b\\")),
                _ => {
                    for pair in body.strip_prefix("1+r").into_iter().flat_map(|pairs| pairs.split(';')) {
                        let name = pair.split_once('=').map_or(pair, |(name, _)| name);
                        self.keep(Topic::Capability(name), format!("\x1bP1+r{pair}\x1b\\"));
                    }
                }
            },
            Token::Osc(body) => match body.split_once(";rgb") {
                Some((command, _)) if !is_set(command) => {
                    self.keep(Topic::Color(command), format!("\x1b]{body}\x1b\\"))
                }
                None if body.starts_with("1337;ReportCellSize=") => {
                    self.keep(Topic::ItermCellSize, format!("\x1b]{body}\x1b\\"));
                }
                _ => {}
            },
            Token::Apc(body) if body.starts_with('G') && body.ends_with(";OK") => {
                self.keep(Topic::KittyGraphics, String::new());
            }
            _ => {}
        }
    }

    fn keep(&mut self, topic: Topic, answer: String) {
        let key = topic.key();
        // A Return in an answer would run whatever a program that has ended leaves to its shell.
        let is_text = answer.bytes().all(|byte| matches!(byte, 0x1b | b' '..=b'~'));
        if is_text && (self.0.len() < MAX_TOPICS || self.0.contains_key(&key)) {
            self.0.insert(key, answer);
        }
    }
}

fn topic_of(csi: Csi) -> Option<Topic<'static>> {
    Some(match (csi.prefix, csi.intermediates, csi.action, csi.params.get(0)) {
        (Some(b'?'), [], b'c', _) => Topic::Attributes(None),
        (Some(b'>'), [], b'c', _) => Topic::Attributes(Some(b'>')),
        (Some(b'?'), [], b'n', 997) => Topic::ColorScheme,
        (Some(b'?'), [], b'S', item) => Topic::Graphics(item),
        (Some(b'?'), b"$", b'y', mode) => Topic::PrivateMode(mode),
        (None, [], b't', 6) => Topic::CellSize,
        _ => return None,
    })
}
