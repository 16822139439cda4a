//! The editors' settings files on this machine: which there are, and changing one safely.

use std::collections::BTreeMap;
use std::env;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use persist_model::{Context, Fault, FaultKind, Result};
use persist_system::{Paths, inherit, private_dir, write_private};

use crate::profile::{Changes, Document};
use crate::search_path::on_path;

/// The folders, in the home folder, of Remote-SSH and WSL servers.
const SERVERS: [&str; 6] = [
    ".vscode-server",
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
        Self::existing(servers.into_iter().chain([(code_server, "Machine")]))
    }

    fn of_desktops(paths: &Paths) -> Vec<Self> {
        Self::existing(DESKTOPS.map(|name| (paths.config_home.join(name), "User")))
    }

    fn existing(editors: impl IntoIterator<Item = (PathBuf, &'static str)>) -> Vec<Self> {
        let present = editors.into_iter().filter(|(folder, _)| folder.is_dir());
        present.map(|(folder, below)| Self { path: folder.join(below).join("settings.json") }).collect()
    }

    /// The settings that an empty file would get.
    pub fn sample() -> Result<String> {
        let document = Document::parse(Path::new(""), "")?;
        add_profile(&document, false, &mut Changes::new())?;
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
    pub fn install(&self, paths: &Paths) -> Result<bool> {
        let (document, mut journal) = (self.read()?, Journal::load(paths));
        if document.is_name_taken() {
            let file = self.path.display();
            return Err(FaultKind::Exists
                .because(format!("{file} has a profile 'persist' of your own; rename it first")));
        }
        let before = document.text();
        let is_desktop = self.path.ends_with("User/settings.json");
        add_profile(&document, is_desktop, journal.0.entry(self.path.display().to_string()).or_default())?;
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
        replace(&self.path, after).map(|()| true).context(format!(
            "cannot write {} (`persist setup vscode --print` shows what belongs there)",
            self.path.display()
        ))
    }
}

fn add_profile(document: &Document, is_desktop: bool, changes: &mut Changes) -> Result<()> {
    let running = env::current_exe().context("cannot tell where persist is")?;
    // A link on PATH outlasts upgrades of the file that it leads to.
    let linked = on_path("persist").find(|path| path.canonicalize().is_ok_and(|path| path == running));
    let shell = inherit::shell().to_string_lossy().into_owned();
    // A desktop's settings also apply in its remote windows, whose machines may not have the user's shell.
    let chat_shell = if is_desktop { "bash" } else { &shell };
    document.install(&linked.unwrap_or(running).to_string_lossy(), &shell, chat_shell, changes);
    Ok(())
}

/// Whole or not at all. A link to the file, as dotfile managers make, stays a link, and the file keeps its mode.
fn replace(path: &Path, text: &str) -> io::Result<()> {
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
