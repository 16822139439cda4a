//! The script that gives a new shell what the user left in the last one. The hooks read it after the start-up files.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use persist_model::OsText;
use persist_session::{Export, SavedExports};

use crate::hooks::Dialect;

pub struct Restoration<'a> {
    pub directory: &'a Path,
    pub exports: SavedExports,
    pub history: &'a [String],
}

impl Restoration<'_> {
    pub fn write(mut self, folder: &Path, dialect: Dialect) -> io::Result<()> {
        let mut script = Script { dialect, text: Vec::new() };
        script.enter(self.directory.as_os_str());
        let activation = self.take_virtual_environment(dialect);
        self.exports
            .iter()
            .filter(|(name, _)| ***name != *"PATH")
            .for_each(|(name, it)| script.export(name, it));
        let path = self.exports.get(&"PATH".into());
        match (activation, path) {
            (Some(file), Some(path)) => script.activate(file.path(), path),
            _ => path.into_iter().for_each(|path| script.export("PATH".as_ref(), path)),
        }
        script.recall(self.history);
        std::fs::write(folder.join(dialect.choose("restore.sh", "restore.fish")), script.text)
    }

    /// A Python environment's own script gives the prompt and `deactivate`, and must find its variables unset.
    fn take_virtual_environment(&mut self, dialect: Dialect) -> Option<OsText> {
        let Export::Set(root) = self.exports.get(&"VIRTUAL_ENV".into())? else { return None };
        let file = root.path().join(dialect.choose("bin/activate", "bin/activate.fish"));
        (file.is_file() && self.exports.contains_key(&"PATH".into())).then(|| {
            self.exports.retain(|name, _| **name != *"VIRTUAL_ENV" && **name != *"VIRTUAL_ENV_PROMPT");
            file.into()
        })
    }
}

struct Script {
    dialect: Dialect,
    text: Vec<u8>,
}

impl Script {
    /// Adds a line in this shell's form, with the `words` in place of each `{}`.
    fn line(&mut self, sh: &str, fish: &str, words: &[&[u8]]) {
        let mut words = words.iter().copied();
        for piece in self.dialect.choose(sh, fish).split("{}") {
            self.text.extend([piece.as_bytes(), words.next().unwrap_or(b"\n")].concat());
        }
    }

    fn enter(&mut self, directory: &OsStr) {
        let directory = self.dialect.quote(directory);
        self.line(
            "[[ $PWD == {} ]] || builtin cd -- {}",
            "test $PWD = {}; or cd {}",
            &[&directory, &directory],
        );
    }

    /// The word for the value that `export` gives the variable.
    fn value(&self, name: &OsStr, export: &Export) -> Vec<u8> {
        let (quote, name) = (|text| self.dialect.quote(text), name.display());
        match export {
            Export::Unset => quote("".as_ref()),
            Export::Set(value) => quote(value),
            Export::Around { prefix, suffix } => {
                let own = self.dialect.choose(format!("\"${{{name}-}}\""), format!("\"${name}\""));
                [quote(prefix), own.into_bytes(), quote(suffix)].concat()
            }
        }
    }

    fn export(&mut self, name: &OsStr, export: &Export) {
        let value = self.value(name, export);
        // conda shows its environment by putting this in front of the prompt.
        if name == "CONDA_PROMPT_MODIFIER" && self.dialect != Dialect::Fish {
            self.line(r#"PS1={}${PS1#"${CONDA_PROMPT_MODIFIER-}"}"#, "", &[&value]);
        }
        match export {
            Export::Unset => self.line("builtin unset -v {}", "set -eg {}", &[name.as_bytes()]),
            _ => self.line("builtin export {}={}", "set -gx {} {}", &[name.as_bytes(), &value]),
        }
    }

    /// `deactivate` goes back to the `PATH` that the script finds, so that one must lack the environment's folder.
    fn activate(&mut self, file: &Path, path: &Export) {
        let without = |list: &OsText| {
            let others = std::env::split_paths(&**list).filter(|folder| Some(&**folder) != file.parent());
            OsText(std::env::join_paths(others).unwrap_or_default())
        };
        let inactive = match path {
            Export::Set(list) => Export::Set(without(list)),
            Export::Around { prefix, suffix } => {
                Export::Around { prefix: without(prefix), suffix: suffix.clone() }
            }
            Export::Unset => Export::Unset,
        };
        self.line("__persist_path=({})", "set -l __persist_path {}", &[&self.value("PATH".as_ref(), path)]);
        self.export("PATH".as_ref(), &inactive);
        self.line("builtin source {}", "source {}", &[&self.dialect.quote(file.as_os_str())]);
        self.line(r#"PATH=${__persist_path[*]}"#, "set -gx PATH $__persist_path", &[]);
    }

    fn recall(&mut self, history: &[String]) {
        let lines: Vec<_> = history.iter().map(|line| self.dialect.quote(line.as_ref())).collect();
        self.line("__persist_commands=({})", "set -g __persist_commands {}", &[&lines.join(&b' ')]);
    }
}
