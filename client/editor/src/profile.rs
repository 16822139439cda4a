//! The terminal profile in the text of a settings file. Whatever else is there stays as it was written.

use std::collections::BTreeMap;
use std::path::Path;

use persist_config::json_file::{self, CstObject, CstRootNode, input, property, set, value};
use persist_model::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::search_path::on_path;
use crate::tab::WORKSPACE_VAR;

const NAME: &str = "persist";
const PROFILES: &str = "terminal.integrated.profiles.linux";
const DEFAULT: &str = "terminal.integrated.defaultProfile.linux";
const AUTOMATION: &str = "terminal.integrated.automationProfile.linux";
const CHAT: &str = "chat.tools.terminal.terminalProfile.linux";
const SCROLLBACK: &str = "terminal.integrated.persistentSessionScrollback";
const SCROLLBACK_LINES: u64 = 10_000;

/// The settings that were changed, for undoing just that.
pub type Changes = BTreeMap<String, Change>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Change {
    /// `None` if it was not set.
    before: Option<Value>,
    after: Value,
}

/// What the profile's sessions run, in place of the user's login shell.
pub struct Shell {
    pub command: Vec<String>,
    pub env: Map<String, Value>,
}

/// The shells of terminals that are not to be sessions.
pub struct PlainShells {
    /// For tasks and the debugger.
    pub tasks: String,
    /// For Copilot.
    pub chat: String,
}

pub struct Document {
    root: CstRootNode,
    settings: CstObject,
}

impl Document {
    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        let (root, settings) = json_file::parse(path, text)?;
        let document = Self { root, settings };
        if value(&document.settings, PROFILES)
            .is_some_and(|profiles| !profiles.is_object() && !profiles.is_null())
        {
            let offset = text.rfind(PROFILES).unwrap_or(0);
            return Err(json_file::mistake(path, text, offset, &format!("{PROFILES} is not an object")));
        }
        Ok(document)
    }

    pub fn text(&self) -> String {
        self.root.to_string()
    }

    /// The program that our profile runs, if the profile is there.
    pub fn program(&self) -> Option<String> {
        Some(value(&self.settings, PROFILES)?[NAME]["path"].as_str()?.to_owned())
    }

    pub fn is_default(&self) -> bool {
        value(&self.settings, DEFAULT) == Some(json!(NAME))
    }

    /// Whether the settings keep programs' terminals apart from the user's. Without a profile of its own Copilot
    /// uses the default one, and a tab without the workspace's variable is taken for an extension's.
    pub fn is_complete(&self) -> bool {
        value(&self.settings, CHAT).as_ref().is_some_and(has_path)
            && value(&self.settings, PROFILES).unwrap_or_default()[NAME]["env"][WORKSPACE_VAR].is_string()
    }

    /// Whether the profile with our name does something else than ours, and so is the user's own.
    pub fn is_name_taken(&self) -> bool {
        let profile = &value(&self.settings, PROFILES).unwrap_or_default()[NAME];
        profile.is_object() && profile["args"][0] != "shell"
    }

    /// The program that our profile gives `persist shell` to run, if it gives one.
    pub fn shell(&self) -> Option<String> {
        let profiles = value(&self.settings, PROFILES)?;
        let mut args = profiles[NAME]["args"].as_array()?.iter();
        args.find(|arg| *arg == "--").and(args.next())?.as_str().map(str::to_owned)
    }

    /// Adds the profile, or points the one that is there at `program`, and at `shell` if that is given.
    pub fn install(&self, program: &str, shell: Option<Shell>, plain: &PlainShells, changes: &mut Changes) {
        let profiles = property(&self.settings, PROFILES)
            .unwrap_or_else(|| self.settings.append(PROFILES, input(&json!({}))))
            .object_value_or_set();
        let ours = profiles.object_value_or_set(NAME);
        set(&ours, "path", &json!(program));
        match &shell {
            Some(shell) => {
                set(&ours, "args", &json!([&["shell".into(), "--".into()], &shell.command[..]].concat()))
            }
            None if property(&ours, "args").is_none() => set(&ours, "args", &json!(["shell"])),
            None => {}
        }
        let env = ours.object_value_or_set("env");
        shell.iter().flat_map(|shell| &shell.env).for_each(|(name, value)| set(&env, name, value));
        if property(&env, WORKSPACE_VAR).is_none() {
            set(&env, WORKSPACE_VAR, &json!("${workspaceFolder}"));
        }
        // An earlier set-up may have named a shell that only this machine has.
        let automation = json!({ "path": plain.tasks });
        if let Some(earlier) = changes.get_mut(AUTOMATION)
            && value(&self.settings, AUTOMATION).as_ref() == Some(&earlier.after)
        {
            set(&self.settings, AUTOMATION, &automation);
            earlier.after = automation.clone();
        }
        let mut change = |key: &str, after: Value, suffices: fn(&Value) -> bool| {
            let before = value(&self.settings, key);
            if !before.as_ref().is_some_and(suffices) {
                set(&self.settings, key, &after);
                changes.insert(key.to_owned(), Change { before, after });
            }
        };
        change(DEFAULT, json!(NAME), |name| name == NAME);
        change(AUTOMATION, automation, Value::is_object);
        change(CHAT, json!({ "path": plain.chat }), has_path);
        change(SCROLLBACK, json!(SCROLLBACK_LINES), |lines| lines.as_u64() >= Some(SCROLLBACK_LINES));
    }

    /// Removes the profile, and puts back each setting that the user has not changed since.
    pub fn uninstall(&self, changes: &Changes) {
        if self.is_name_taken() {
            return;
        }
        let unrecorded = (DEFAULT.to_owned(), Change { before: None, after: json!(NAME) });
        for (key, Change { before, after }) in changes.clone().into_iter().chain([unrecorded]) {
            let unchanged =
                property(&self.settings, &key).filter(|_| value(&self.settings, &key) == Some(after));
            match (unchanged, before) {
                (Some(setting), Some(before)) => setting.set_value(input(&before)),
                (Some(setting), None) => setting.remove(),
                (None, _) => {}
            }
        }
        let Some(setting) = property(&self.settings, PROFILES) else { return };
        let Some(profiles) = setting.object_value() else { return };
        if let Some(ours) = property(&profiles, NAME) {
            ours.remove();
            if json_file::is_empty(&profiles) {
                setting.remove();
            }
        }
    }

    /// The shell that the user has chosen since the last set-up, here or else in the `user` settings that these
    /// override. Select Default Profile writes to either.
    pub fn chosen_shell(&self, user: &Self) -> Option<Shell> {
        let default = |document: &Self| value(&document.settings, DEFAULT).filter(|name| name != NAME);
        let name = default(self).or_else(|| default(user).filter(|_| self.shell().is_none()))?;
        let defined = |document: &Self| value(&document.settings, PROFILES)?.get(name.as_str()?).cloned();
        let profile = defined(self).or_else(|| defined(user)).unwrap_or_default();
        // VS Code takes the first that there is. The user's settings may also have been written for another machine.
        let paths = match profile.get("path").unwrap_or(&name) {
            Value::Array(paths) => paths.iter().filter_map(Value::as_str).collect(),
            path => vec![path.as_str()?],
        };
        let mut programs = paths.iter().copied().chain(paths.iter().map(|path| file_name(path)));
        let program = programs.find(|program| on_path(program).next().is_some())?;
        let args: Vec<String> = serde_json::from_value(profile["args"].clone()).unwrap_or_default();
        let is_shell = ["bash", "zsh", "fish", "sh", "nu", "pwsh"].contains(&file_name(program));
        // `bash -c "tmux attach"` is the thing that we replace.
        (is_shell && args.iter().all(|arg| arg.starts_with('-'))).then(|| Shell {
            command: [vec![program.to_owned()], args].concat(),
            env: profile["env"].as_object().cloned().unwrap_or_default(),
        })
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn has_path(profile: &Value) -> bool {
    profile["path"].is_string()
}
