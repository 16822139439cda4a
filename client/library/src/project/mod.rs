//! A project's declared sessions, and `up` and `down`. Nothing in a project file runs unless one of those is asked.

mod carryon;
mod file;

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub use file::schema;
use persist_protocol::supervisor::{Change, Start};
use persist_protocol::{FaultKind, Limits, OsText, Record, Restart, Result, SessionName, Spec, toml_file};
use schemars::JsonSchema;
use serde::Serialize;

use crate::Client;
use crate::info::SessionInfo;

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

/// One session as a project file describes it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Declared {
    pub name: String,
    /// Empty for the user's shell.
    pub command: Vec<String>,
    /// The command is itself a plain shell.
    pub is_shell: bool,
    pub cwd: PathBuf,
    pub env: BTreeMap<String, String>,
    pub restart: Restart,
    pub boot: bool,
    pub resume: Option<String>,
    pub limits: Limits,
    pub color: Option<String>,
    pub icon: Option<String>,
    pub group: Option<String>,
    /// Where in the file its name and its directory are given.
    name_at: usize,
    cwd_at: usize,
}

/// What `up` did, or would do, about one declared session.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct UpInfo {
    /// The session's name.
    pub name: String,
    /// Its name in the project file.
    pub declared: String,
    pub action: Action,
    /// The settings in which a running session differs from the file.
    pub differs: Vec<&'static str>,
    pub error: Option<String>,
    pub color: Option<String>,
    pub icon: Option<String>,
    pub group: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Started,
    WouldStart,
    Running,
    Failed,
    /// It runs, and the file no longer has it.
    Undeclared,
}

pub(crate) fn file_in(folder: &Path) -> Option<PathBuf> {
    [FILE, CARRYON_FILE].map(|name| folder.join(name)).into_iter().find(|file| file.is_file())
}

/// The session that the project around the working directory calls `name`.
pub(crate) fn by_short_name<'a>(records: &'a [Record], name: &str) -> Option<&'a Record> {
    let cwd = std::env::current_dir().ok()?;
    let root = cwd.ancestors().find(|folder| file_in(folder).is_some())?;
    records.iter().find(|record| declared_name(record, root) == Some(name))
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

impl Client {
    /// Starts the declared sessions that are not running, as the file now has them. Running ones are left alone.
    pub async fn up(&self, project: &Project, dry_run: bool) -> Result<Vec<UpInfo>> {
        let mut records = self.records().await?;
        let specs: Result<Vec<Spec>> =
            project.sessions.iter().map(|declared| self.declared_spec(project, declared)).collect();
        let mut outcomes = Vec::new();
        for (declared, spec) in project.sessions.iter().zip(specs?) {
            let known = records
                .iter()
                .find(|record| declared_name(record, &project.root) == Some(&declared.name))
                .cloned();
            let name = known
                .as_ref()
                .map_or_else(|| project.free_name(declared, &records), |record| record.name.clone());
            let mut outcome =
                UpInfo::new(&name, declared, if dry_run { Action::WouldStart } else { Action::Started });
            match known {
                Some(record) if record.status.state.is_live() => {
                    (outcome.action, outcome.differs) =
                        (Action::Running, self.differences(&record, declared, &spec).await?);
                }
                _ if dry_run => {}
                known => match self.bring_up(name, known, spec, declared.boot).await {
                    Ok(record) => records.push(record),
                    Err(fault) => (outcome.action, outcome.error) = (Action::Failed, Some(fault.message)),
                },
            }
            outcomes.push(outcome);
        }
        for record in records.iter().filter(|record| record.status.state.is_live()) {
            let dropped = |name: &&str| !project.sessions.iter().any(|declared| declared.name == *name);
            if let Some(name) = declared_name(record, &project.root).filter(dropped) {
                outcomes.push(UpInfo::new(
                    &record.name,
                    &Declared { name: name.to_owned(), ..Declared::default() },
                    Action::Undeclared,
                ));
            }
        }
        Ok(outcomes)
    }

    /// Stops every session that `up` started for the project whose file is `file`, which need not be valid.
    pub async fn down(&self, file: &Path) -> Result<Vec<SessionInfo>> {
        let records = self.records().await?;
        let root = file.parent().unwrap_or(file);
        let running = records
            .iter()
            .filter(|record| record.status.state.is_live() && declared_name(record, root).is_some());
        futures_util::future::join_all(running.map(|record| self.stop(record))).await.into_iter().collect()
    }

    fn declared_spec(&self, project: &Project, declared: &Declared) -> Result<Spec> {
        let mut spec = self.spec(declared.command.iter().map(OsText::from).collect(), Some(&declared.cwd))?;
        spec.launch.plain_shell |= declared.is_shell;
        declared.env.iter().for_each(|(name, value)| spec.launch.set_var(name, value));
        let root = project.root.to_string_lossy().into_owned();
        let env = Some(declared.env.keys().cloned().collect::<Vec<_>>().join(" "))
            .filter(|names| !names.is_empty());
        let tags = [
            (ROOT_TAG, Some(root.clone())),
            (NAME_TAG, Some(declared.name.clone())),
            (ENV_TAG, env),
            ("color", declared.color.clone()),
            ("icon", declared.icon.clone()),
            ("group", declared.group.clone()),
        ];
        let tags = tags.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect();
        let Declared { restart, resume, limits, .. } = declared.clone();
        Ok(Spec {
            workspace: root,
            label: Some(declared.name.clone()),
            restart,
            resume,
            limits,
            tags,
            ..spec
        })
    }

    async fn bring_up(
        &self,
        name: SessionName,
        known: Option<Record>,
        spec: Spec,
        boot: bool,
    ) -> Result<Record> {
        let Some(record) = known else {
            return Ok(self.create(name, spec, boot, Start::default()).await?.record);
        };
        let lift = |limit: Option<u64>| limit.or(Some(0));
        let Limits { memory_max, cpu_quota, tasks_max } = spec.limits;
        let removed = [ENV_TAG, "color", "icon", "group"].map(|key| (key.to_owned(), None));
        let change = Change {
            restart: Some(spec.restart),
            resume: Some(spec.resume.unwrap_or_default()),
            limits: Limits {
                memory_max: lift(memory_max),
                cpu_quota: lift(cpu_quota),
                tasks_max: lift(tasks_max),
            },
            boot: Some(boot),
            tags: removed
                .into_iter()
                .chain(spec.tags.into_iter().map(|(key, value)| (key, Some(value))))
                .collect(),
            ..Change::default()
        };
        self.set(&record, change).await?;
        Ok(self
            .start(&record, Start { launch: Some(Box::new(spec.launch)), ..Start::default() })
            .await?
            .record)
    }

    async fn differences(
        &self,
        record: &Record,
        declared: &Declared,
        wanted: &Spec,
    ) -> Result<Vec<&'static str>> {
        let (have, boot) = (self.find(record.id).await?.spec, self.status(record).await?.boot);
        let same_env = have.tags.get(ENV_TAG) == wanted.tags.get(ENV_TAG)
            && declared.env.keys().all(|name| have.launch.var(name) == wanted.launch.var(name));
        let both_shells = declared.command.is_empty() && have.launch.plain_shell;
        let same = [
            ("command", both_shells || have.launch.command == wanted.launch.command),
            ("cwd", have.launch.cwd == wanted.launch.cwd),
            ("env", same_env),
            ("restart", have.restart == wanted.restart),
            ("boot", boot == declared.boot),
            ("resume", have.resume == wanted.resume),
            ("limits", have.limits == wanted.limits),
        ];
        Ok(same.into_iter().filter(|(_, same)| !same).map(|(what, _)| what).collect())
    }
}

impl UpInfo {
    fn new(name: &SessionName, declared: &Declared, action: Action) -> Self {
        let Declared { name: declared, color, icon, group, .. } = declared.clone();
        Self {
            name: name.to_string(),
            declared,
            action,
            differs: Vec::new(),
            error: None,
            color,
            icon,
            group,
        }
    }
}
