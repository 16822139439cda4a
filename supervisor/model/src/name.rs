//! How sessions and machines are told apart.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Fault, FaultKind};

/// What a person calls a session. Safe in a path, a unit name and a command line.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct SessionName(String);

impl SessionName {
    pub const MAX_LEN: usize = 64;

    /// The valid name nearest to any text, such as a folder's name.
    pub fn derive(text: &str) -> Self {
        let words: Vec<&str> = text.split(|c| !allowed(c) || c == '-').filter(|w| !w.is_empty()).collect();
        let mut name = if words.is_empty() { "session".to_owned() } else { words.join("-") };
        name.truncate(Self::MAX_LEN);
        Self(name)
    }

    /// `self-suffix`, with `self` shortened to make room.
    pub fn with_suffix(&self, suffix: impl fmt::Display) -> Self {
        let suffix = Self::derive(&suffix.to_string()).0;
        let room = (Self::MAX_LEN - 1).saturating_sub(suffix.len()).min(self.0.len());
        Self(if room == 0 { suffix } else { format!("{}-{suffix}", &self.0[..room]) })
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The holder's systemd unit.
    pub fn unit(&self) -> String {
        format!("persist@{self}.service")
    }
}

fn allowed(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

impl TryFrom<String> for SessionName {
    type Error = Fault;

    fn try_from(name: String) -> Result<Self, Fault> {
        if (1..=Self::MAX_LEN).contains(&name.len()) && name.chars().all(allowed) && !name.starts_with('-') {
            return Ok(Self(name));
        }
        Err(FaultKind::Invalid.because(format!(
            "a session name is 1 to 64 of A-Z a-z 0-9 _ -, not starting with -; try '{}'",
            Self::derive(&name)
        )))
    }
}

impl FromStr for SessionName {
    type Err = Fault;

    fn from_str(name: &str) -> Result<Self, Fault> {
        name.to_owned().try_into()
    }
}

impl fmt::Display for SessionName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// A session's identity, which a rename keeps and a reused name does not.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SessionId(pub u64);

impl SessionId {
    pub fn random() -> Self {
        Self(fastrand::u64(..1 << 48))
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:012x}", self.0)
    }
}

impl FromStr for SessionId {
    type Err = std::num::ParseIntError;

    fn from_str(hex: &str) -> Result<Self, Self::Err> {
        u64::from_str_radix(hex, 16).map(Self)
    }
}

/// Another machine, as ssh knows it. It cannot be taken for an option.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Host(String);

impl Host {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Host {
    type Error = Fault;

    fn try_from(host: String) -> Result<Self, Fault> {
        if host.is_empty()
            || host.starts_with('-')
            || host.contains(|c: char| c.is_whitespace() || c.is_control())
        {
            return Err(
                FaultKind::Invalid.because(format!("{host:?} is not a host; write it as you would for ssh"))
            );
        }
        Ok(Self(host))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_could_be_paths_or_options_are_refused() {
        for name in ["", "-x", "a/b", "..", "a b", "é", &"x".repeat(65)] {
            assert!(name.parse::<SessionName>().is_err(), "{name:?}");
        }
    }

    #[test]
    fn derived_names_are_valid() {
        assert_eq!(SessionName::derive("--My App.v2").as_str(), "My-App-v2");
        let long = SessionName::derive(&"x".repeat(99));
        for name in [SessionName::derive("日本"), long.with_suffix(12), long.with_suffix(&long)] {
            assert_eq!(name.as_str().parse(), Ok(name));
        }
    }
}
