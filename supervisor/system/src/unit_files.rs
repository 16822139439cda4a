//! persist's user units on disk, and the links that declare a session for boot.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use persist_model::{Context, FaultKind, Result, SessionName};

use crate::{Paths, write_private};

use crate::Manager;

const HOLDER: &str = "persist@.service";
const UNITS: [(&str, &str); 5] = [
    (HOLDER, include_str!("../../../units/persist@.service")),
    ("persistd.service", include_str!("../../../units/persistd.service")),
    ("persistd.socket", include_str!("../../../units/persistd.socket")),
    ("persist-boot.target", include_str!("../../../units/persist-boot.target")),
    ("persist-boot@.target", include_str!("../../../units/persist-boot@.target")),
];
pub const WEB_UNIT: &str = "persist-web.service";
pub const GATEWAY_UNIT: &str = "persist-gateway.service";
/// Installed only on request, unlike the others. Each has its text, and the program that this names.
const OPTIONAL: [(&str, &str, &str); 2] = [
    (WEB_UNIT, include_str!("../../../units/persist-web.service"), "/usr/bin/persist"),
    (GATEWAY_UNIT, include_str!("../../../units/persist-gateway.service"), "/usr/bin/persist-remote"),
];
const ENABLED: [(&str, &str); 2] =
    [("sockets.target", "persistd.socket"), ("default.target", "persist-boot.target")];
/// Where the units say that a package puts the daemon.
const PACKAGED_DAEMON: &str = "/usr/bin/persistd";
/// A file without this first line is the user's own, and is neither replaced nor removed.
const MARK: &str =
    "# Written by persist. Remove this line to keep your edits, or use `systemctl --user edit`.\n";

#[derive(Debug, Clone)]
pub struct UnitFiles {
    paths: Paths,
    /// The user's own unit folder.
    folder: PathBuf,
    /// The folder where a package has put the units, if one has.
    packaged: Option<PathBuf>,
}

impl UnitFiles {
    /// Asks the manager, whose idea of the user's folders may differ from our environment's.
    pub async fn locate(manager: &Manager, paths: &Paths) -> Result<Self> {
        let search = manager.unit_path().await?;
        let control = search.iter().find(|folder| folder.ends_with("user.control"));
        let folder = control.map_or_else(|| Self::usual(paths).folder, |c| c.with_file_name("user"));
        let packaged = search.into_iter().find(|other| *other != folder && other.join(HOLDER).exists());
        Ok(Self::at(paths, folder, packaged))
    }

    /// Where `locate` has found them before.
    pub fn at(paths: &Paths, folder: PathBuf, packaged: Option<PathBuf>) -> Self {
        Self { paths: paths.clone(), folder, packaged }
    }

    /// Where they are as a rule, for when there is no manager to ask.
    pub fn usual(paths: &Paths) -> Self {
        Self::at(paths, paths.home.join(".config/systemd/user"), None)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn packaged(&self) -> Option<&Path> {
        self.packaged.as_deref()
    }

    /// The file that the manager reads for `unit`, if there is one.
    pub fn file(&self, unit: &str) -> Option<PathBuf> {
        [Some(&self.folder), self.packaged.as_ref()]
            .into_iter()
            .flatten()
            .map(|f| f.join(unit))
            .find(|f| f.exists())
    }

    /// The files that `install` would write or remove.
    pub fn stale(&self, daemon: &Path) -> Result<Vec<PathBuf>> {
        Ok(self.changes(Some(daemon))?.into_iter().map(|(path, _)| path).collect())
    }

    /// Whether `install` would change nothing.
    pub fn is_installed(&self, daemon: &Path) -> bool {
        self.stale(daemon).is_ok_and(|stale| stale.is_empty())
            && ENABLED.iter().all(|(target, unit)| self.wants(target).join(unit).exists())
    }

    /// Makes the units run `daemon` with our paths. Returns whether the manager needs a reload.
    pub fn install(&self, daemon: &Path) -> Result<bool> {
        let mut changed = self.apply(Some(daemon))?;
        for (target, unit) in ENABLED {
            changed |= self.link(&self.wants(target).join(unit), unit)?;
        }
        Ok(changed)
    }

    /// Removes all that was installed, enabled or declared on this machine. Returns whether there was anything.
    pub fn uninstall(&self) -> Result<bool> {
        let mut changed = self.apply(None)?;
        for (unit, ..) in OPTIONAL {
            changed |= self.disable(unit)?;
        }
        let declared =
            fs::read_dir(self.boot_wants()).into_iter().flatten().flatten().map(|entry| entry.path());
        for link in declared.chain(ENABLED.map(|(target, unit)| self.wants(target).join(unit))) {
            changed |= remove(&link)?;
        }
        Ok(changed)
    }

    /// Has an optional unit run `program` at boot, with more `options`, our paths and the other `variables`.
    pub fn enable(
        &self,
        unit: &str,
        program: &Path,
        options: &[String],
        variables: &[(&str, PathBuf)],
    ) -> Result<()> {
        let (_, template, packaged) =
            OPTIONAL.iter().find(|(name, ..)| *name == unit).expect("it is one of ours");
        let file = self.folder.join(unit);
        if file.exists() && !is_ours(&file) {
            return Err(
                FaultKind::Exists.because(format!("{} is your own; edit or remove it", file.display()))
            );
        }
        let start = template.lines().find(|line| line.starts_with("ExecStart=")).expect("it is a service");
        let mut command = start.replace(packaged, &quote("", program)?);
        for option in options {
            command += &format!(" {}", quote("", option.as_ref())?.replace('$', "$$"));
        }
        let mut text = format!("{MARK}{}\n", template.replace(start, &command));
        text.extend(self.environment()?);
        for (name, path) in variables {
            text += &format!("Environment={}\n", quote(&format!("{name}="), path)?);
        }
        create(&file, || write_private(&file, text.as_bytes()))?;
        self.link(&self.wants("default.target").join(unit), unit).map(drop)
    }

    /// Returns whether there was anything to remove.
    pub fn disable(&self, unit: &str) -> Result<bool> {
        let file = self.folder.join(unit);
        Ok(remove(&self.wants("default.target").join(unit))? | (is_ours(&file) && remove(&file)?))
    }

    /// Whether `name` starts at boot. This is the same link that `systemctl --user enable` makes.
    pub fn is_declared(&self, name: &SessionName) -> bool {
        self.boot_wants().join(name.unit()).is_symlink()
    }

    pub fn declare(&self, name: &SessionName, at_boot: bool) -> Result<()> {
        let link = self.boot_wants().join(name.unit());
        let changed = if at_boot { self.link(&link, HOLDER)? } else { remove(&link)? };
        for folder in
            [&self.boot_wants(), &self.folder].into_iter().filter(|folder| changed && folder.exists())
        {
            sync(folder)?;
        }
        Ok(())
    }

    /// If `machine` starts `theirs` at boot, this machine starts `ours` instead.
    pub fn take_declaration(&self, machine: &str, theirs: &SessionName, ours: &SessionName) -> Result<()> {
        let other = Self { paths: self.paths.of_machine(machine), ..self.clone() };
        if !other.is_declared(theirs) {
            return Ok(());
        }
        let link = self.boot_wants().join(ours.unit());
        create(&link, || fs::rename(other.boot_wants().join(theirs.unit()), &link))?;
        _ = fs::remove_dir(other.boot_wants());
        [&self.boot_wants(), &self.folder].into_iter().try_for_each(|folder| sync(folder))
    }

    fn wants(&self, target: &str) -> PathBuf {
        self.folder.join(format!("{target}.wants"))
    }

    fn boot_wants(&self) -> PathBuf {
        self.wants(&format!("persist-boot@{}.target", self.paths.machine))
    }

    fn link(&self, link: &Path, unit: &str) -> Result<bool> {
        if link.exists() {
            return Ok(false);
        }
        let file = self
            .file(unit)
            .ok_or_else(|| FaultKind::Failed.because(format!("no {unit}; run `persist setup`")))?;
        remove(link)?;
        create(link, || symlink(file, link)).map(|()| true)
    }

    fn apply(&self, daemon: Option<&Path>) -> Result<bool> {
        let changes = self.changes(daemon)?;
        for (path, text) in &changes {
            match text {
                Some(text) => create(path, || write_private(path, text.as_bytes()))?,
                None => _ = remove(path)?,
            }
        }
        Ok(!changes.is_empty())
    }

    /// Each of our files that differs from what it should hold. With no `daemon`, none should exist.
    fn changes(&self, daemon: Option<&Path>) -> Result<Vec<(PathBuf, Option<String>)>> {
        let own = daemon.filter(|daemon| self.packaged.is_none() || *daemon != Path::new(PACKAGED_DAEMON));
        let program = own.map(|daemon| quote("", daemon)).transpose()?;
        let mut wanted = Vec::new();
        for (name, text) in UNITS {
            wanted.push((
                self.folder.join(name),
                program.as_ref().map(|path| text.replace(PACKAGED_DAEMON, path)),
            ));
        }
        let environment = if daemon.is_some() { self.environment()? } else { None };
        for service in [HOLDER, "persistd.service"] {
            wanted.push((self.folder.join(format!("{service}.d/paths.conf")), environment.clone()));
        }
        let marked = wanted.into_iter().map(|(path, text)| (path, text.map(|text| format!("{MARK}{text}"))));
        let differs = |(path, text): &(PathBuf, Option<String>)| match fs::read_to_string(path) {
            Ok(present) => present.starts_with(MARK) && Some(&present) != text.as_ref(),
            Err(_) => text.is_some(),
        };
        Ok(marked.filter(differs).collect())
    }

    /// The manager knows nothing of what the user's shell exports, so the units are told the resolved paths.
    fn environment(&self) -> Result<Option<String>> {
        let config = quote("XDG_CONFIG_HOME=", &self.paths.config_home)?;
        let state = quote("XDG_STATE_HOME=", &self.paths.state_home)?;
        Ok(Some(format!("[Service]\nEnvironment={config} {state}\n")))
    }
}

fn sync(folder: &Path) -> Result<()> {
    fs::File::open(folder).and_then(|folder| folder.sync_all()).context(folder.display())
}

fn is_ours(file: &Path) -> bool {
    fs::read_to_string(file).is_ok_and(|text| text.starts_with(MARK))
}

/// A path as one word of a unit file.
fn quote(prefix: &str, path: &Path) -> Result<String> {
    let text = path.to_str().filter(|text| !text.contains(|c: char| c.is_control() || "\"'\\".contains(c)));
    let refused =
        || FaultKind::Invalid.because(format!("systemd cannot use the path {path:?}; choose a plainer one"));
    Ok(format!("\"{prefix}{}\"", text.ok_or_else(refused)?.replace('%', "%%")))
}

fn create(path: &Path, make: impl FnOnce() -> io::Result<()>) -> Result<()> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder.and_then(|()| make()).context(format!("cannot write {}", path.display()))
}

/// Removes a file, and the `.wants` or `.d` folder that this leaves empty.
fn remove(path: &Path) -> Result<bool> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
        removed => removed.context(format!("cannot remove {}", path.display()))?,
    }
    _ = path.parent().filter(|folder| folder.extension().is_some()).map(fs::remove_dir);
    Ok(true)
}
