//! A project's declared sessions. Nothing in a project file runs unless `up` is asked.

mod carryon;
mod declared;
mod file;
mod up;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub use declared::Declared;
pub use file::schema;
use persist_config::toml_file;
use persist_model::{FaultKind, Record, Result, SessionName, Spec};
pub use up::{Action, UpInfo};

const FILE: &str = ".persist.toml";
const CARRYON_FILE: &str = ".carryon.json";
const MAX_SESSIONS: usize = 200;
// The tags that tie a session to its declaration, whatever it is renamed to.
const ROOT_TAG: &str = Spec::PROJECT_TAG;
const NAME_TAG: &str = "project_name";
const ENV_TAG: &str = "project_env";

#[derive(Debug, Clone, PartialEq)]
pub struct Project {
    pub file: PathBuf,
    pub root: PathBuf,
    pub sessions: Vec<Declared>,
}

pub(crate) fn file_in(folder: &Path) -> Option<PathBuf> {
    [FILE, CARRYON_FILE].map(|name| folder.join(name)).into_iter().find(|file| file.is_file())
}

/// The session that the project around the working directory calls `name`.
pub(crate) fn by_short_name<'a>(records: &'a [Record], name: &str) -> Option<&'a Record> {
    let cwd = std::env::current_dir().ok()?;
    let root = cwd.ancestors().find(|folder| file_in(folder).is_some())?;
    let called =
        |is: &dyn Fn(&str) -> bool| records.iter().find(|record| declared_name(record, root).is_some_and(is));
    // "Dev Server" is no session's name, and is typed as Dev-Server.
    called(&|declared| declared == name)
        .or_else(|| called(&|declared| SessionName::derive(declared).as_str() == name))
}

fn declared_name<'a>(record: &'a Record, root: &Path) -> Option<&'a str> {
    let tags = &record.spec.tags;
    tags.get(NAME_TAG)
        .filter(|_| tags.get(ROOT_TAG).is_some_and(|ours| *ours == root.to_string_lossy()))
        .map(String::as_str)
}

impl Project {
    /// The project file in `folder` or the nearest folder above it.
    pub fn locate(folder: &Path) -> Result<PathBuf> {
        let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
        let missing =
            || FaultKind::NotFound.because(format!("there is no {FILE} in {} or above it", folder.display()));
        let file = folder.ancestors().find_map(file_in).ok_or_else(missing)?;
        // Anyone can leave a file in /tmp.
        let foreign =
            file.metadata().is_ok_and(|meta| ![0, rustix::process::getuid().as_raw()].contains(&meta.uid()));
        if foreign && file.parent() != Some(&folder) {
            let message = format!(
                "{} belongs to another user; if you trust it, run this from its own folder",
                file.display()
            );
            return Err(FaultKind::Invalid.because(message));
        }
        Ok(file)
    }

    /// Reads and checks all of the file.
    pub fn load(file: PathBuf, home: &Path) -> Result<Self> {
        let root = file.parent().unwrap_or(&file).to_owned();
        let text = toml_file::read(&file)?.unwrap_or_default();
        let mut sessions = if file.ends_with(CARRYON_FILE) {
            carryon::parse(&file, &text)
        } else {
            file::parse(&file, &text)
        }?;
        for index in 0..sessions.len() {
            let (earlier, [session, ..]) = sessions.split_at_mut(index) else { continue };
            session.cwd = match session.cwd.strip_prefix("~") {
                Ok(below) => home.join(below),
                Err(_) => root.join(&session.cwd),
            };
            let fault = |at, cause: String| Err(toml_file::fault_at(&file, &text, at, cause));
            if index == MAX_SESSIONS {
                return fault(session.name_at, format!("a project has at most {MAX_SESSIONS} sessions"));
            }
            if earlier.iter().any(|other| other.name == session.name) {
                return fault(session.name_at, format!("the name {:?} is used twice", session.name));
            }
            match session.cwd.canonicalize() {
                Ok(cwd) if cwd.is_dir() => session.cwd = cwd,
                _ => {
                    return fault(
                        session.cwd_at,
                        format!(
                            "the cwd of {:?} is not a directory: {}",
                            session.name,
                            session.cwd.display()
                        ),
                    );
                }
            }
        }
        Ok(Self { file, root, sessions })
    }

    /// `FOLDER-NAME`, numbered if another project's folder has the same name.
    fn free_name(&self, declared: &Declared, records: &[Record]) -> SessionName {
        let folder = SessionName::derive(&self.root.file_name().unwrap_or_default().to_string_lossy());
        let is_free =
            |name: &SessionName| !records.iter().any(|r| r.name == *name || r.instance() == Some(name));
        let plain = folder.with_suffix(&declared.name);
        let numbered = (2..).map(|number| plain.with_suffix(number));
        [plain.clone()].into_iter().chain(numbered).find(is_free).unwrap_or(plain)
    }
}
