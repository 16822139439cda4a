//! Adding persist's hooks and its MCP server to the agents' settings, and taking them out again.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use persist_agents::{Addition, Profile, catalog};
use persist_config::json_file::{self, CstObject, input, is_empty, property};
use persist_config::toml_file;
use persist_editor::{on_path, own_program};
use persist_model::{Context, FaultKind, Result};
use serde_json::{Value, json};
use toml_edit::{DocumentMut, Item, Table};

/// One addition to one file.
pub struct Step {
    pub agent: &'static str,
    pub file: PathBuf,
    addition: &'static Addition,
    program: String,
}

/// For the agents that are named, or else for those that this machine has.
pub fn steps(names: &[String]) -> Result<Vec<Step>> {
    let known = catalog::ALL.iter().map(|agent| agent.name).collect::<Vec<_>>().join(", ");
    let is_called = |agent: &Profile, name: &String| agent.name == name || agent.programs[0] == name;
    if let Some(name) = names.iter().find(|name| !catalog::ALL.iter().any(|agent| is_called(agent, name))) {
        return Err(FaultKind::NotFound
            .because(format!("{name:?} is none of the agents that persist knows: {known}")));
    }
    let (program, mut steps) = (own_program()?.to_string_lossy().into_owned(), Vec::new());
    for agent in &catalog::ALL {
        let Some(home) = agent.home(|name| env::var_os(name)) else { continue };
        let is_here = home.is_dir() || on_path(agent.programs[0]).next().is_some();
        if names.iter().any(|name| is_called(agent, name)) || names.is_empty() && is_here {
            let step = |addition| Step {
                agent: agent.name,
                file: place(agent, &home, addition),
                addition,
                program: program.clone(),
            };
            steps.extend(agent.additions.iter().map(step));
        }
    }
    if steps.is_empty() {
        return Err(
            FaultKind::NotFound.because(format!("no agent was found on this machine; name some of {known}"))
        );
    }
    Ok(steps)
}

fn place(agent: &Profile, home: &Path, addition: &Addition) -> PathBuf {
    let names = match addition {
        Addition::Member { files, .. } | Addition::Element { files, .. } => *files,
        Addition::Table { file, .. } | Addition::File { file, .. } => std::slice::from_ref(file),
    };
    let is_moved = env::var_os(agent.home_variable.0).is_some_and(|folder| !folder.is_empty());
    let path = |name: &&str| match name.strip_prefix("../") {
        Some(name) if !is_moved => home.with_file_name(name),
        name_within => home.join(name_within.unwrap_or(name)),
    };
    names.iter().map(path).find(|path| path.exists()).or(names.last().map(path)).unwrap_or_default()
}

impl Step {
    /// What an empty file would get.
    pub fn sample(&self) -> Result<String> {
        self.change("", true)
    }

    /// Returns whether the file changed. One that is left with nothing in it is removed.
    pub fn apply(&self, adding: bool) -> Result<bool> {
        let doing = format!("cannot change {}", self.file.display());
        let whole = match fs::read_to_string(&self.file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            text => text.context(&doing)?,
        };
        let before = whole.trim_start_matches('\u{feff}');
        let after = if before.is_empty() && !adding { String::new() } else { self.change(before, adding)? };
        if after == before {
            return Ok(false);
        }
        if (after.trim().is_empty() || is_empty(&after)) && !self.file.is_symlink() {
            return fs::remove_file(&self.file).map(|()| true).context(doing);
        }
        toml_file::replace(&self.file, &[&whole[..whole.len() - before.len()], &after].concat())
            .context(doing)?;
        Ok(true)
    }

    fn change(&self, text: &str, adding: bool) -> Result<String> {
        match self.addition {
            Addition::File { text: ours, .. } => Ok(if adding { self.fill(ours) } else { String::new() }),
            Addition::Table { keys, body, .. } => self.change_toml(text, *keys, body, adding),
            Addition::Member { keys, value, .. } | Addition::Element { keys, value, .. } => {
                let (root, object) = json_file::parse(&self.file, text)?;
                let ours = serde_json::from_str(&self.fill(value)).expect("the catalogue's JSON is valid");
                self.change_json(&object, keys, &ours, adding).map_err(|key| self.misshapen(text, key))?;
                Ok(root.to_string())
            }
        }
    }

    fn fill(&self, template: &str) -> String {
        let escape = |text: &str| {
            let quoted = json!(text).to_string();
            quoted[1..quoted.len() - 1].to_owned()
        };
        let word = escape(&crate::command_line(&[&self.program]));
        template.replace("PERSIST-WORD", &word).replace("PERSIST-PATH", &escape(&self.program))
    }

    /// Fails with the key whose value is of the wrong kind.
    fn change_json(
        &self,
        object: &CstObject,
        keys: &[&'static str],
        ours: &Value,
        adding: bool,
    ) -> Result<(), &'static str> {
        let Some((&key, below)) = keys.split_first() else { return Ok(()) };
        let is_list = below.is_empty() && matches!(self.addition, Addition::Element { .. });
        let Some(member) = property(object, key).or_else(|| {
            let new = if !below.is_empty() {
                json!({})
            } else if is_list {
                json!([])
            } else {
                ours.clone()
            };
            adding.then(|| object.append(key, input(&new)))
        }) else {
            return Ok(());
        };
        let is_emptied = if !below.is_empty() {
            let inner = member.object_value().ok_or(key)?;
            let was_empty = is_empty(&inner);
            self.change_json(&inner, below, ours, adding)?;
            is_empty(&inner) && !was_empty
        } else if is_list {
            let list = member.array_value().ok_or(key)?;
            let was_empty = is_empty(&list);
            let has_it =
                list.elements().iter().any(|element| element.to_serde_value().as_ref() == Some(ours));
            let is_old = |value: Value| is_ours(&value, ours) && !(adding && value == *ours);
            list.elements()
                .into_iter()
                .filter(|it| it.to_serde_value().is_some_and(is_old))
                .for_each(|it| it.remove());
            if adding && !has_it {
                list.append(input(ours));
            }
            is_empty(&list) && !was_empty
        } else {
            let is_ours = json_file::value(object, key).is_some_and(|value| is_ours(&value, ours));
            if is_ours && adding {
                json_file::set(object, key, ours);
            }
            is_ours && !adding
        };
        if is_emptied {
            member.remove();
        }
        Ok(())
    }

    fn change_toml(&self, text: &str, [group, key]: [&str; 2], body: &str, adding: bool) -> Result<String> {
        let mut document: DocumentMut = text.parse().map_err(|error: toml_edit::TomlError| {
            json_file::mistake(&self.file, text, error.span().unwrap_or_default().start, error.message())
        })?;
        let as_json = |text: &str| json!(text.parse::<toml::Table>().ok());
        let (body, mut implicit) = (self.fill(body), Table::new());
        let (known, ours) = (as_json(text)[group][key].take(), as_json(&body));
        if !(known.is_null() && adding || is_ours(&known, &ours) && !(adding && known == ours)) {
            return Ok(text.to_owned());
        }
        implicit.set_implicit(true);
        let servers = document.entry(group).or_insert(implicit.into()).as_table_like_mut();
        let servers = servers.ok_or_else(|| self.misshapen(text, group))?;
        if adding {
            let table = body.parse::<DocumentMut>().expect("the catalogue's TOML is valid").into_table();
            servers.insert(key, Item::Table(table.into_iter().collect()));
        } else {
            servers.remove(key);
        }
        let changed = document.to_string();
        Ok(if text.contains("\r\n") { changed.replace("\r\n", "\n").replace('\n', "\r\n") } else { changed })
    }

    fn misshapen(&self, text: &str, key: &str) -> persist_model::Fault {
        json_file::mistake(
            &self.file,
            text,
            text.find(key).unwrap_or(0),
            &format!("{key} is not as {} has it", self.agent),
        )
    }
}

/// Whether a value is what we add, but for where persist is. Any other is the user's own.
fn is_ours(known: &Value, ours: &Value) -> bool {
    fn after_program(text: &str) -> Option<&str> {
        Some(text.rsplit_once("/persist")?.1.trim_start_matches('\''))
    }
    match (known, ours) {
        (Value::Object(known), Value::Object(ours)) => {
            known.len() == ours.len()
                && ours.iter().all(|(key, ours)| known.get(key).is_some_and(|it| is_ours(it, ours)))
        }
        (Value::Array(known), Value::Array(ours)) => {
            known.len() == ours.len() && known.iter().zip(ours).all(|(known, ours)| is_ours(known, ours))
        }
        (Value::String(known), Value::String(ours)) if after_program(ours).is_some() => {
            after_program(known) == after_program(ours)
        }
        _ => known == ours,
    }
}
