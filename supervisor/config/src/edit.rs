//! Changing one setting in `config.toml`. The rest of the file stays as it was written.

use std::fs::{self, File};
use std::ops::Range;
use std::path::Path;

use persist_model::{Context, FaultKind, Result};
use toml_edit::{Decor, DocumentMut, Item, Key, Table, TableLike, TomlError, Value};

use crate::{Config, json_file, toml_file};

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// A key in a table is `table.key`. `text` needs no quotes, and a list needs only commas.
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

/// The first reading of `text` that the setting takes. Quotes are part of a text, if it can have them.
fn value_for(key: &str, text: &str) -> Result<Value> {
    let check = |value: &Value| toml::from_str::<Config>(&format!("{key} = {value}")).map(drop);
    let written = text.parse::<Value>().ok();
    let plain = match check(&Value::Array(Default::default())) {
        Ok(()) => Value::from_iter(text.split(',').map(str::trim).filter(|item| !item.is_empty())),
        Err(_) => Value::from(text),
    };
    let refusal = check(&plain).err();
    match (written.filter(|value| check(value).is_ok()), refusal) {
        (Some(written), refusal) if !written.is_str() || refusal.is_some() => Ok(written),
        (_, Some(error)) => Err(FaultKind::Invalid.because(error.message())),
        (_, None) => Ok(plain),
    }
}

fn with_setting(path: &Path, text: &str, key: &str, mut value: Value) -> Result<String> {
    let mistake = |span: Option<Range<usize>>, cause: &str| {
        json_file::mistake(path, text, span.unwrap_or_default().start, cause)
    };
    let mut document: DocumentMut =
        text.parse().map_err(|error: TomlError| mistake(error.span(), error.message()))?;
    let has_headers = document.iter().any(|(_, item)| item.as_table().is_some_and(|it| !it.is_dotted()));
    let (table, key): (&mut dyn TableLike, _) = match key.split_once('.') {
        Some((name, key)) => {
            if !document.contains_key(name) {
                let (mut table, comments) = (Table::new(), take_last_comments(&mut document));
                table.decor_mut().set_prefix(if text.is_empty() { comments } else { comments + "\n" });
                document.insert(name, Item::Table(table));
            }
            let not_table = || mistake(text.find(name).map(|at| at..at), &format!("{name} is not a table"));
            (document[name].as_table_like_mut().ok_or_else(not_table)?, Key::new(key))
        }
        None if has_headers || document.contains_key(key) => (document.as_table_mut(), Key::new(key)),
        None => {
            let key = Key::new(key).with_leaf_decor(Decor::new(take_last_comments(&mut document), " "));
            (document.as_table_mut(), key)
        }
    };
    let item = table.entry_format(&key).or_insert(Item::None);
    if let Some(old) = item.as_value() {
        *value.decor_mut() = old.decor().clone();
    }
    *item = value.into();
    let changed = document.to_string();
    Ok(if text.contains("\r\n") { changed.replace("\r\n", "\n").replace('\n', "\r\n") } else { changed })
}

/// Comments at the end of the file are to stay above what is added there.
fn take_last_comments(document: &mut DocumentMut) -> String {
    let mut comments = document.trailing().as_str().unwrap_or_default().to_owned();
    document.set_trailing("");
    if !comments.is_empty() && !comments.ends_with('\n') {
        comments.push('\n');
    }
    comments
}
