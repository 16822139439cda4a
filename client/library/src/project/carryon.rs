//! `.carryon.json`, read where a project has no `.persist.toml`.

use std::path::{Path, PathBuf};

use persist_config::toml_file;
use persist_model::{Fault, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::Declared;

/// Raw values, since each knows where in the file it is.
#[derive(Deserialize)]
struct File<'a> {
    #[serde(borrow)]
    version: &'a RawValue,
    /// Each is a terminal, or an array of terminals that are split.
    terminals: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a terminal: an object with a name")]
struct Terminal {
    name: String,
    command: Option<String>,
    cwd: Option<PathBuf>,
    shell: Option<String>,
    color: Option<String>,
    icon: Option<String>,
    #[serde(rename = "backend")]
    _backend: Option<IgnoredAny>,
}

struct Source<'a> {
    path: &'a Path,
    text: &'a str,
}

impl<'a> Source<'a> {
    /// Where `part`, a slice of the text, begins.
    fn offset(&self, part: &str) -> usize {
        part.as_ptr().addr() - self.text.as_ptr().addr()
    }

    fn fault(&self, part: &str, cause: impl std::fmt::Display) -> Fault {
        toml_file::fault_at(self.path, self.text, self.offset(part), cause)
    }

    fn parse<T: Deserialize<'a>>(&self, part: &'a str) -> Result<T> {
        serde_json::from_str(part).map_err(|error| {
            let line = part.split('\n').nth(error.line().saturating_sub(1)).unwrap_or(part);
            let message = error.to_string();
            self.fault(line, message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause))
        })
    }

    fn terminal(&self, part: &'a str, group: Option<String>) -> Result<Declared> {
        let Terminal { name, command, cwd, shell, color, icon, .. } = self.parse(part)?;
        if name.trim().is_empty() {
            return Err(self.fault(part, "a terminal's name is empty"));
        }
        let line = command.filter(|line| !line.trim().is_empty());
        let is_shell = line.is_none();
        let command = match line {
            Some(line) => {
                let shell =
                    shell.unwrap_or_else(|| persist_system::inherit::shell().to_string_lossy().into_owned());
                vec![shell, "-c".to_owned(), line]
            }
            None => shell.into_iter().collect(),
        };
        let (name_at, cwd_at) = (self.offset(part), self.offset(part) + part.find("\"cwd\"").unwrap_or(0));
        let cwd = cwd.unwrap_or_default();
        Ok(Declared {
            name,
            command,
            is_shell,
            cwd,
            color,
            icon,
            group,
            name_at,
            cwd_at,
            ..Declared::default()
        })
    }
}

pub fn parse(path: &Path, text: &str) -> Result<Vec<Declared>> {
    let source = Source { path, text };
    let File { version, terminals } = source.parse(text)?;
    if version.get() != "1" {
        return Err(source.fault(version.get(), format!("version {version} is not known; only version 1 is")));
    }
    let mut declared = Vec::new();
    for (index, entry) in terminals.iter().map(|entry| entry.get()).enumerate() {
        if entry.starts_with('[') {
            for member in source.parse::<Vec<&RawValue>>(entry)? {
                declared.push(source.terminal(member.get(), Some(format!("split-{}", index + 1)))?);
            }
        } else {
            declared.push(source.terminal(entry, None)?);
        }
    }
    Ok(declared)
}
