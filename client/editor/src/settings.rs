//! The editors' settings files on this machine: which there are, and changing one safely.

use std::collections::BTreeMap;
use std::env;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use persist_config::toml_file;
use persist_model::{Context, Fault, FaultKind, Result};
use persist_system::{Paths, inherit, private_dir, write_private};

use crate::profile::{Changes, Document, PlainShells, Shell};
use crate::search_path::{on_path, own_program};

/// The folders, in the home folder, of the servers of Remote-SSH, WSL and Codespaces.
const SERVERS: [&str; 7] = [
    ".vscode-server",
    ".vscode-remote",
    ".vscode-server-insiders",
    ".vscodium-server",
    ".openvscode-server",
    ".cursor-server",
    ".windsurf-server",
];
const DESKTOPS: [&str; 6] = ["Code", "Code - Insiders", "Code - OSS", "VSCodium", "Cursor", "Windsurf"];

/// An editor's `settings.json`, which may not exist yet.
#[derive(Debug, Clone, PartialEq)]
pub struct SettingsFile {
    pub path: PathBuf,
}

#[derive(Debug, Clone, PartialEq)]
pub enum ProfileState {
    Absent,
    /// It runs a program that is not there.
    Dangling {
        program: String,
    },
    /// It is the default, but lacks a setting that this version's set-up writes.
    Outdated,
    Ready {
        is_default: bool,
    },
    Unreadable(Fault),
}

/// What the user has said of the shell for their tabs, beside the settings file that is being changed.
#[derive(Debug, Default)]
pub struct ShellChoice {
    /// The shell and its options, if the user named them.
    pub command: Vec<String>,
    /// The text of the user's settings, where they are on another machine.
    pub user_settings: Option<String>,
}

impl ShellChoice {
    fn shell(&self, document: &Document, user: Option<Document>) -> Result<Option<Shell>> {
        if let Some(program) = self.command.first() {
            on_path(program)
                .next()
                .ok_or_else(|| FaultKind::NotFound.because(format!("there is no shell '{program}'")))?;
            return Ok(Some(Shell { command: self.command.clone(), env: Default::default() }));
        }
        let user = match (&self.user_settings, user) {
            (None, Some(user)) => user,
            (text, _) => {
                Document::parse(Path::new("the user's settings"), text.as_deref().unwrap_or_default())?
            }
        };
        Ok(document.chosen_shell(&user))
    }
}

/// The settings files that `persist setup vscode` would change, and any other whose profile is outdated, with the
/// state of the profile in each. Empty if no editor has run on this machine.
pub fn survey(paths: &Paths) -> Vec<(SettingsFile, ProfileState)> {
    let found = SettingsFile::find(paths);
    let all = SettingsFile::all(paths).into_iter().map(|file| (file.clone(), file.state()));
    all.filter(|(file, state)| found.contains(file) || *state == ProfileState::Outdated).collect()
}

impl SettingsFile {
    /// Every server's machine settings, or where there is no server, every desktop editor's user settings.
    pub fn find(paths: &Paths) -> Vec<Self> {
        let servers = Self::of_servers(paths);
        if servers.is_empty() { Self::of_desktops(paths) } else { servers }
    }

    /// Every file that may have the profile.
    pub fn all(paths: &Paths) -> Vec<Self> {
        let recorded = Journal::load(paths).0.into_keys().map(|path| Self { path: path.into() });
        let mut all = [Self::of_servers(paths), Self::of_desktops(paths), recorded.collect()].concat();
        all.sort_by(|a, b| a.path.cmp(&b.path));
        all.dedup();
        all
    }

    fn of_servers(paths: &Paths) -> Vec<Self> {
        let data_home = env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let code_server = data_home.unwrap_or_else(|| paths.home.join(".local/share")).join("code-server");
        let servers = SERVERS.map(|name| (paths.home.join(name), "data/Machine"));
        let moved = env::var_os("VSCODE_AGENT_FOLDER").map(PathBuf::from);
        let moved = moved.filter(|path| path.is_absolute() && servers.iter().all(|(usual, _)| usual != path));
        let others = moved.map(|path| (path, "data/Machine")).into_iter().chain([(code_server, "Machine")]);
        Self::existing(servers.into_iter().chain(others))
    }

    fn of_desktops(paths: &Paths) -> Vec<Self> {
        Self::existing(DESKTOPS.map(|name| (paths.config_home.join(name), "User")))
    }

    fn existing(editors: impl IntoIterator<Item = (PathBuf, &'static str)>) -> Vec<Self> {
        let present = editors.into_iter().filter(|(folder, _)| folder.is_dir());
        present.map(|(folder, below)| Self { path: folder.join(below).join("settings.json") }).collect()
    }

    /// The settings that an empty file would get.
    pub fn sample(choice: &ShellChoice) -> Result<String> {
        let document = Document::parse(Path::new(""), "")?;
        add_profile(&document, choice.shell(&document, None)?, false, &mut Changes::new())?;
        Ok(document.text())
    }

    pub fn state(&self) -> ProfileState {
        match self.read().map(|document| (document.program(), document.is_default(), document.is_complete()))
        {
            Err(fault) => ProfileState::Unreadable(fault),
            Ok((None, ..)) => ProfileState::Absent,
            Ok((Some(program), ..)) if on_path(&program).next().is_none() => {
                ProfileState::Dangling { program }
            }
            Ok((_, true, false)) => ProfileState::Outdated,
            Ok((_, is_default, _)) => ProfileState::Ready { is_default },
        }
    }

    /// Returns whether the file changed.
    pub fn install(&self, paths: &Paths, choice: &ShellChoice) -> Result<bool> {
        let (document, mut journal) = (self.read()?, Journal::load(paths));
        if document.is_name_taken() {
            let file = self.path.display();
            return Err(FaultKind::Exists
                .because(format!("{file} has a profile 'persist' of your own; rename it first")));
        }
        let before = document.text();
        let is_desktop = self.path.ends_with("User/settings.json");
        let shell = choice.shell(&document, self.user_settings())?;
        add_profile(
            &document,
            shell,
            is_desktop,
            journal.0.entry(self.path.display().to_string()).or_default(),
        )?;
        // The journal is saved before the settings, so that any change to them can be undone.
        journal.save(paths)?;
        self.write(&before, &document.text())
    }

    /// Returns whether the file changed.
    pub fn uninstall(&self, paths: &Paths) -> Result<bool> {
        let (document, mut journal) = (self.read()?, Journal::load(paths));
        let before = document.text();
        let changes = journal.0.remove(&self.path.display().to_string());
        document.uninstall(changes.as_ref().unwrap_or(&Changes::new()));
        let changed = self.write(&before, &document.text())?;
        changes.map_or(Ok(()), |_| journal.save(paths)).map(|()| changed)
    }

    /// The program that the profile's sessions run.
    pub fn shell(&self) -> String {
        self.read().ok().and_then(|document| document.shell()).unwrap_or_else(login_shell)
    }

    /// code-server keeps the user's settings beside the machine's. Other servers leave them on the user's desktop.
    fn user_settings(&self) -> Option<Document> {
        let path = self.path.parent()?.with_file_name("User/settings.json");
        self.path.ends_with("Machine/settings.json").then(|| Self { path }.read().ok())?
    }

    fn read(&self) -> Result<Document> {
        let text = match fs::read_to_string(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            text => text.context(format!("cannot read {} as UTF-8 text", self.path.display()))?,
        };
        Document::parse(&self.path, &text)
    }

    fn write(&self, before: &str, after: &str) -> Result<bool> {
        if before == after {
            return Ok(false);
        }
        toml_file::replace(&self.path, after).map(|()| true).context(format!(
            "cannot write {} (`persist setup vscode --print` shows what belongs there)",
            self.path.display()
        ))
    }
}

fn add_profile(
    document: &Document,
    shell: Option<Shell>,
    is_desktop: bool,
    changes: &mut Changes,
) -> Result<()> {
    // A desktop's settings also apply in its remote windows, whose machines may not have the user's shell.
    let plain = if is_desktop {
        PlainShells { tasks: "${env:SHELL}".to_owned(), chat: "bash".to_owned() }
    } else {
        let chosen = shell.as_ref().and_then(|shell| shell.command.first().cloned()).or(document.shell());
        let plain = chosen.unwrap_or_else(login_shell);
        PlainShells { tasks: plain.clone(), chat: plain }
    };
    document.install(&own_program()?.to_string_lossy(), shell, &plain, changes);
    Ok(())
}

fn login_shell() -> String {
    inherit::shell().to_string_lossy().into_owned()
}

/// What was changed in each settings file.
struct Journal(BTreeMap<String, Changes>);

impl Journal {
    fn file(paths: &Paths) -> PathBuf {
        paths.state().join("editor-settings.json")
    }

    /// Without it, an undo still removes the profile.
    fn load(paths: &Paths) -> Self {
        Self(serde_json::from_slice(&fs::read(Self::file(paths)).unwrap_or_default()).unwrap_or_default())
    }

    fn save(&self, paths: &Paths) -> Result<()> {
        private_dir(&paths.state())?;
        let doing = format!("cannot write {}", Self::file(paths).display());
        write_private(&Self::file(paths), &serde_json::to_vec(&self.0).context(&doing)?).context(&doing)
    }
}
