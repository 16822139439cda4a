//! The `[notify]` table of `config.toml`.

use std::time::Duration;

use persist_model::FaultKind;
use serde::{Deserialize, Deserializer};

use crate::quantity;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Notify {
    /// A line for `/bin/sh`, which gets each notification as JSON.
    #[serde(deserialize_with = "command")]
    pub command: Option<String>,
    /// How long after their last key in a session its user counts as away.
    #[serde(deserialize_with = "duration")]
    pub away_after: Duration,
    /// The end of a shorter command is not told, unless it is a session's failure.
    #[serde(deserialize_with = "duration")]
    pub long_command: Duration,
    /// The most messages to the phone in any 24 hours.
    #[serde(deserialize_with = "daily_limit")]
    pub daily_limit: usize,
}

impl Default for Notify {
    fn default() -> Self {
        // The public ntfy server allows 250 a day.
        Self {
            command: None,
            away_after: Duration::from_secs(30),
            long_command: Duration::from_secs(30),
            daily_limit: 200,
        }
    }
}

fn command<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    Ok(Some(String::deserialize(from)?).filter(|line| !line.trim().is_empty()))
}

fn duration<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
    quantity::written(from, quantity::duration)
}

fn daily_limit<'de, D: Deserializer<'de>>(from: D) -> Result<usize, D::Error> {
    quantity::written(from, |text| {
        let count = text.trim().parse().ok().filter(|count| (1..=10_000).contains(count));
        count.ok_or_else(|| FaultKind::Invalid.because("the daily limit is a number from 1 to 10000"))
    })
}
