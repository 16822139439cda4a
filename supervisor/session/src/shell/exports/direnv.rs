//! What direnv has loaded is not the user's: it loads that again, and must be able to unload it.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;

use data_encoding::BASE64URL;
use serde::Deserialize;

use super::Environment;

const MAX_DIFF: usize = 4 << 20;

/// The values that direnv replaced or removed, and those that it set.
#[derive(Deserialize)]
struct Diff {
    #[serde(rename = "p")]
    previous: BTreeMap<String, String>,
    #[serde(rename = "n")]
    next: BTreeMap<String, String>,
}

fn decode(encoded: &[u8]) -> Option<Diff> {
    let compressed = BASE64URL.decode(encoded).ok()?;
    let json = miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(&compressed, MAX_DIFF).ok()?;
    serde_json::from_slice(&json).ok()
}

/// Makes `variables` what they would be outside the directory.
pub fn unload(variables: &mut Environment) {
    let diff = variables.get(&"DIRENV_DIFF".into()).and_then(|encoded| decode(encoded.as_bytes()));
    let Some(Diff { mut previous, next }) = diff else { return };
    for (name, loaded) in next {
        let (previous, name) = (previous.remove(&name), name.into());
        let Some(now) = variables.get(&name).and_then(|value| value.to_str()) else { continue };
        match previous {
            None if now == loaded => variables.remove(&name),
            // The user may have added to it since.
            Some(previous) if now == loaded || now.contains(':') => {
                let unloaded = now.replacen(&loaded, &previous, 1);
                variables.insert(name, unloaded.into())
            }
            _ => None,
        };
    }
    for (name, value) in previous {
        variables.entry(name.into()).or_insert(value.into());
    }
}
