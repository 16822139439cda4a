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
    /// In characters.
    pub const MAX_LEN: usize = 64;
    /// systemd's limit on a unit's name, where each byte outside ASCII takes four.
    const MAX_UNIT_LEN: usize = 255;

    /// A valid name in plain ASCII that is near to any text, such as a folder's name.
    pub fn derive(text: &str) -> Self {
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
        let mut name = if words.is_empty() { "session".to_owned() } else { words.join("-") };
        name.truncate(Self::MAX_LEN);
        Self(name)
    }

    /// `text` itself if it is a valid name, and otherwise what [`Self::derive`] makes of it.
    pub fn nearest(text: &str) -> Self {
        text.parse().unwrap_or_else(|_| Self::derive(text))
    }

    /// `self-suffix`, with `self` shortened to make room.
    pub fn with_suffix(&self, suffix: impl fmt::Display) -> Self {
        let suffix = Self::nearest(&suffix.to_string());
        let ends = self.0.char_indices().rev().map(|(at, c)| at + c.len_utf8());
        ends.map(|end| Self(format!("{}-{suffix}", &self.0[..end]))).find(Self::fits).unwrap_or(suffix)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The holder's systemd unit, escaped as systemctl escapes what is typed at it.
    pub fn unit(&self) -> String {
        format!("persist@{}.service", self.0.as_bytes().escape_ascii())
    }

    /// The name in a unit's instance, or a name as it is.
    pub fn from_instance(instance: &str) -> Result<Self, Fault> {
        let mut parts = instance.split("\\x");
        let mut bytes = Vec::from(parts.next().unwrap_or_default());
        for part in parts {
            let (hex, rest) = part.split_at_checked(2).unwrap_or_default();
            bytes.extend(u8::from_str_radix(hex, 16).into_iter().chain(rest.bytes()));
        }
        // A second spelling would give one session two units.
        let is_canonical = bytes.escape_ascii().to_string() == instance;
        if is_canonical { String::from_utf8_lossy(&bytes).parse() } else { instance.parse() }
    }

    fn fits(&self) -> bool {
        self.0.chars().count() <= Self::MAX_LEN && self.unit().len() <= Self::MAX_UNIT_LEN
    }
}

/// The letters, marks and digits of any script, but for those that print as nothing.
fn allowed(c: char) -> bool {
    let is_invisible = matches!(
        u32::from(c),
        0x34f | 0x115f | 0x1160 | 0x17b4 | 0x17b5 | 0x180b..=0x180f | 0x200c | 0x200d | 0x3164 | 0xfe00..=0xfe0f | 0xffa0 | 0xe0100..
    );
    c == '-' || c == '.' || (unicode_ident::is_xid_continue(c) && !is_invisible)
}

impl TryFrom<String> for SessionName {
    type Error = Fault;

    fn try_from(text: String) -> Result<Self, Fault> {
        let name = Self(text);
        if name.0.starts_with(|c: char| c.is_alphanumeric() || c == '_')
            && name.0.chars().all(allowed)
            && name.fits()
        {
            return Ok(name);
        }
        Err(FaultKind::Invalid.because(format!(
            "a session name is 1 to 64 letters, digits, _ - and . (fewer outside ASCII), not starting with - or .; try '{}'",
            Self::derive(&name.0)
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
        for name in [
            "",
            "-x",
            "a/b",
            "..",
            "a b",
            ".a",
            "a\u{202e}",
            "a\u{200d}",
            "\u{3164}",
            "a\\x2d",
            &"x".repeat(65),
            &"日".repeat(20),
        ] {
            assert!(name.parse::<SessionName>().is_err(), "{name:?}");
        }
    }

    #[test]
    fn names_in_any_script_go_through_a_unit_and_take_a_suffix() {
        for text in ["app-3.1", "größe", "gro\u{308}sse", "हिन्दी", &"日".repeat(19)] {
            let name: SessionName = text.parse().unwrap();
            let unit = name.unit();
            assert!(unit.is_ascii() && name.with_suffix(123_456_789_012_u64).fits());
            assert_eq!(
                SessionName::from_instance(&unit["persist@".len()..unit.rfind('.').unwrap()]),
                Ok(name)
            );
        }
    }

    #[test]
    fn a_name_has_only_one_spelling_as_an_instance() {
        for instance in [r"a\x2db", r"\xC3\xB6", r"a\xc3", r"a\x", r"a\xö"] {
            assert!(SessionName::from_instance(instance).is_err(), "{instance}");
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
