//! Changing one setting in `config.toml`. The rest of the file stays as it was written.

use std::fs::{self, File};
use std::path::Path;

use persist_model::{Context, FaultKind, Result};
use toml_edit::{DocumentMut, Item, Value};

use crate::{Config, toml_file};

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// `text` is the value as the file would have it, but needs no quotes, and a list needs only commas.
pub fn set(path: &Path, key: &str, text: &str) -> Result<()> {
    let value = value_for(key, text)?;
    let doing = format!("cannot change {}", path.display());
    // Two changes at once must not undo each other. The file itself is replaced, so its folder has the lock.
    let folder = path.parent().unwrap_or(path);
    let lock = fs::create_dir_all(folder).and_then(|()| File::open(folder)).context(&doing)?;
    // Some network file systems cannot lock a folder.
    _ = lock.lock();
    let before = toml_file::read(path)?.unwrap_or_default();
    let mut after = with_setting(path, &before, key, value)?;
    if fs::read(path).is_ok_and(|bytes| bytes.starts_with(BYTE_ORDER_MARK.as_bytes())) {
        after.insert_str(0, BYTE_ORDER_MARK);
    }
    toml_file::replace(path, &after).context(&doing)
}

/// The first reading of `text` that the setting takes.
fn value_for(key: &str, text: &str) -> Result<Value> {
    let check = |value: &Value| {
        let setting = toml_edit::Table::from_iter([(key, value.clone())]);
        toml::from_str::<Config>(&setting.to_string()).map(drop)
    };
    let list = Value::from_iter(text.split(',').map(str::trim).filter(|item| !item.is_empty()));
    let is_list = check(&Value::Array(Default::default())).is_ok();
    let plain = if is_list { list } else { Value::from(text) };
    let value = text.parse::<Value>().ok().filter(|value| value.is_array() == is_list).unwrap_or(plain);
    check(&value).map_err(|error| FaultKind::Invalid.because(error.message()))?;
    Ok(value)
}

fn with_setting(path: &Path, text: &str, key: &str, mut value: Value) -> Result<String> {
    let mut document: DocumentMut = text.parse().map_err(|error: toml_edit::TomlError| {
        let cause = format!("{}; mend the file, which is unchanged", error.message());
        toml_file::fault_at(path, text, error.span().unwrap_or_default().start, cause)
    })?;
    let changed = match document.get_mut(key).and_then(Item::as_value_mut) {
        Some(old) => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
            document.to_string()
        }
        None => {
            // Comments at the end of the file stay above a new setting.
            let trailing = document.trailing().as_str().unwrap_or_default();
            let comments = if trailing.is_empty() || trailing.ends_with('\n') {
                trailing.to_owned()
            } else {
                format!("{trailing}\n")
            };
            document.set_trailing("");
            document.insert_formatted(
                &toml_edit::Key::new(key).with_leaf_decor(toml_edit::Decor::new(comments, " ")),
                value.into(),
            );
            document.to_string()
        }
    };
    Ok(if text.contains("\r\n") { changed.replace("\r\n", "\n").replace('\n', "\r\n") } else { changed })
}
