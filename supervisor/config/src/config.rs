//! The user's `config.toml`.

use std::ops::RangeInclusive;
use std::time::Duration;

use persist_model::{FaultKind, History, Host, Key, KeyCode, Result};
use persist_system::Paths;
use serde::{Deserialize, Deserializer};

use crate::{Notify, quantity, toml_file};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(deserialize_with = "detach_key")]
    pub detach_key: Option<Key>,
    /// Opens the picker over the attached session.
    #[serde(deserialize_with = "switch_key")]
    pub switch_key: Option<Key>,
    #[serde(deserialize_with = "history_lines")]
    pub history_lines: u64,
    #[serde(deserialize_with = "history_bytes")]
    pub history_bytes: u64,
    /// What a new session's log may take on disk.
    #[serde(deserialize_with = "log_size")]
    pub log_size: u64,
    /// What the logs of all sessions may take together.
    #[serde(deserialize_with = "log_total")]
    pub log_total: u64,
    /// The pause between sent text and its Enter, which agent TUIs would otherwise take for part of a paste.
    #[serde(deserialize_with = "enter_delay")]
    pub enter_delay: Duration,
    /// The machines that `list --all-hosts` asks, as ssh knows them.
    pub hosts: Vec<Host>,
    pub notify: Notify,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            detach_key: Some(Key { ctrl: true, ..Key::plain(KeyCode::Char('\\')) }),
            switch_key: Some(Key { ctrl: true, alt: true, ..Key::plain(KeyCode::Char('\\')) }),
            history_lines: 10_000,
            history_bytes: 16 << 20,
            log_size: History::default_log_size(),
            log_total: 2 << 30,
            enter_delay: Duration::from_millis(150),
            hosts: Vec::new(),
            notify: Notify::default(),
        }
    }
}

impl Config {
    pub fn load(paths: &Paths) -> Result<Self> {
        let path = paths.config_file();
        toml_file::read(&path)?.map_or_else(|| Ok(Self::default()), |text| toml_file::parse(&path, &text))
    }

    /// The settings on those lines of the file that are valid, and the defaults for the rest.
    pub fn load_valid_parts(paths: &Paths) -> Self {
        let text = toml_file::read(&paths.config_file()).ok().flatten().unwrap_or_default();
        let whole = text.parse::<toml::Table>();
        let by_line =
            |_| text.lines().filter_map(|line| line.parse::<toml::Table>().ok()).flatten().collect();
        let mut settings: toml::Table = whole.unwrap_or_else(by_line);
        settings.retain(|key, value| {
            toml::Table::from_iter([(key.to_owned(), value.clone())]).try_into::<Self>().is_ok()
        });
        settings.try_into().unwrap_or_default()
    }

    pub fn history(&self) -> History {
        History {
            lines: self.history_lines,
            bytes: self.history_bytes,
            on_disk: true,
            log_size: self.log_size,
        }
    }
}

fn detach_key<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Key>, D::Error> {
    quantity::written(from, Key::for_detaching)
}

fn switch_key<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Key>, D::Error> {
    quantity::written(from, Key::for_switching)
}

fn history_lines<'de, D: Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
    quantity::written(from, quantity::history_lines)
}

fn history_bytes<'de, D: Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
    quantity::written(from, |text| {
        within(quantity::bytes(text)?, 64 << 10..=128 << 20, "history_bytes is 64K to 128M")
    })
}

fn log_size<'de, D: Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
    quantity::written(from, quantity::log_size)
}

fn log_total<'de, D: Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
    quantity::written(from, |text| {
        within(quantity::bytes(text)?, 1 << 20..=u64::MAX, "log_total is at least 1M")
    })
}

fn enter_delay<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
    let range = Duration::ZERO..=Duration::from_secs(10);
    let delay = quantity::written(from, quantity::duration)?;
    within(delay, range, "enter_delay is at most 10s; write milliseconds as \"150ms\"")
        .map_err(serde::de::Error::custom)
}

fn within<T: PartialOrd>(value: T, range: RangeInclusive<T>, rule: &str) -> Result<T> {
    if range.contains(&value) { Ok(value) } else { Err(FaultKind::Invalid.because(rule)) }
}
