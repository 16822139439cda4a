//! Values that a newer version wrote. They are kept as they came, so that storing them again changes nothing.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The name of a variant that this version does not have. It is inline, so that its enum can be `Copy`.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct UnknownName([u8; Self::MAX_LEN]);

impl UnknownName {
    const MAX_LEN: usize = 23;
}

impl TryFrom<String> for UnknownName {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        if name.len() > Self::MAX_LEN || !name.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err("a variant's name is at most 23 printable ASCII characters");
        }
        Ok(Self(std::array::from_fn(|at| name.as_bytes().get(at).copied().unwrap_or(0))))
    }
}

impl From<UnknownName> for String {
    fn from(UnknownName(bytes): UnknownName) -> Self {
        bytes.into_iter().take_while(|&byte| byte != 0).map(char::from).collect()
    }
}

impl fmt::Debug for UnknownName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from(*self))
    }
}

/// A variant that this version does not have, with its fields.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct UnknownValue(serde_value::Value);

/// A message that counts as unknown if any part of it is, so that no request is ever half obeyed.
pub trait Message: serde::de::DeserializeOwned {
    const UNKNOWN: Self;

    /// False if it holds a value that could be stored, but not acted on.
    fn is_understood(&self) -> bool {
        true
    }
}
