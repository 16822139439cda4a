//! `up` and `down`: making the sessions agree with a project file.

use std::path::Path;

use persist_model::supervisor::{Change, Start};
use persist_model::{Limits, OsText, Record, Result, SessionName, Spec};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Declared, ENV_TAG, NAME_TAG, Project, ROOT_TAG, declared_name};
use crate::Client;
use crate::info::SessionInfo;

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
                _ if dry_run => records.push(Record::new(name, spec)),
                known => match self.bring_up(name, known, spec, declared).await {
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
        declared.env.iter().for_each(|(name, value)| spec.launch.give(name, value));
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
        declared.history_change().apply(&mut spec);
        Ok(Spec {
            workspace: root,
            label: Some(declared.name.clone()),
            restart,
            resume,
            limits,
            stop_timeout: declared.stop_timeout.unwrap_or(spec.stop_timeout),
            tags,
            ..spec
        })
    }

    async fn bring_up(
        &self,
        name: SessionName,
        known: Option<Record>,
        spec: Spec,
        declared: &Declared,
    ) -> Result<Record> {
        let boot = declared.boot;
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
            stop_timeout: Some(spec.stop_timeout),
            boot: Some(boot),
            tags: removed
                .into_iter()
                .chain(spec.tags.into_iter().map(|(key, value)| (key, Some(value))))
                .collect(),
            ..declared.history_change()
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
            ("stop_timeout", have.stop_timeout == wanted.stop_timeout),
            ("history_lines", declared.history_lines.is_none_or(|lines| lines == have.history.lines)),
            ("log_size", declared.log_size.is_none_or(|size| size == have.history.log_size)),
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
