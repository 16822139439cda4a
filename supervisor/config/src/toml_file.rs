//! Reading the files that users write, with errors that give file, line and cause, and changing them.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use persist_model::{Context, Fault, FaultKind, Result};
use serde::de::DeserializeOwned;

const MAX_BYTES: u64 = 1 << 20;

/// The text of `path` without its byte order mark, or `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<String>> {
    let doing = format!("cannot read {}", path.display());
    let file = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        other => other.context(&doing)?,
    };
    if file.metadata().context(&doing)?.len() > MAX_BYTES {
        return Err(FaultKind::Invalid.because(format!("{doing}: it is larger than the limit of 1 MiB")));
    }
    let text = io::read_to_string(file.take(MAX_BYTES)).context(format!("{doing} as UTF-8 text"))?;
    Ok(Some(text.trim_start_matches('\u{feff}').to_owned()))
}

pub fn parse<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T> {
    toml::from_str(text)
        .map_err(|error| fault_at(path, text, error.span().unwrap_or_default().start, error.message()))
}

/// A fault at byte `offset` of a file's `text`.
pub fn fault_at(path: &Path, text: &str, offset: usize, cause: impl Display) -> Fault {
    let line = 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
    FaultKind::Invalid.because(format!("{}:{line}: {cause}", path.display()))
}

/// Whole or not at all. A link to the file, as dotfile managers make, stays a link, and the file keeps its mode.
pub fn replace(path: &Path, text: &str) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(text.as_bytes())?;
    if let Ok(old) = fs::metadata(&path) {
        if old.permissions().readonly() {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.as_file().sync_all()?;
    Ok(draft.persist(&path).map(drop)?)
}
