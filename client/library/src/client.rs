//! Reaching the supervisor and the holders.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use persist_config::Config;
use persist_model::supervisor::{self, Summary, Target};
use persist_model::{Fault, FaultKind, Record, Result, SessionId, holder};
use persist_system::{Paths, daemon};
use persist_wire::{Answer, Backoff, Connection, call_holder, call_supervisor_for};

use crate::reconnect::Reconnect;

/// A holder that the supervisor calls live is missing while systemd replaces it.
const HOLDER_RETRIES: Backoff = Backoff::new(Duration::from_millis(2), Duration::from_millis(250))
    .giving_up_after(Duration::from_secs(20));
pub(crate) const SUPERVISOR_RETRIES: Backoff =
    Backoff::new(Duration::from_millis(20), Duration::from_secs(1))
        .giving_up_after(Duration::from_millis(300));

/// Cheap to clone. It keeps no connection, so it outlives any supervisor.
#[derive(Clone)]
pub struct Client {
    pub(crate) paths: Paths,
    /// The front end, for the event log.
    pub(crate) by: String,
    pub(crate) view: View,
    notice: Arc<dyn Fn(&str) + Send + Sync>,
}

/// Which sessions a front end may see. The others do not exist for it.
#[derive(Debug, Clone, Default)]
pub struct View {
    /// Only sessions of this workspace.
    pub workspace: Option<String>,
    pub hide_private: bool,
    /// Only this session.
    pub session: Option<SessionId>,
    /// Whatever would change something is refused.
    pub read_only: bool,
}

impl View {
    pub(crate) fn admits(&self, id: Option<SessionId>, workspace: &str, private: bool) -> bool {
        !(private && self.hide_private)
            && self.session.is_none_or(|only| Some(only) == id)
            && self.workspace.as_ref().is_none_or(|ours| Path::new(ours) == Path::new(workspace))
    }

    pub(crate) fn shows(&self, record: &Record) -> bool {
        self.admits(Some(record.id), &record.spec.workspace, record.spec.private)
    }

    pub(crate) fn allow(&self, only_reads: bool) -> Result<()> {
        if self.read_only && !only_reads {
            return Err(FaultKind::Invalid.because("this device may only watch"));
        }
        Ok(())
    }
}

/// A holder's answer, or the record of a session that has no holder.
pub(crate) enum Reached<T> {
    Live(T),
    Ended(Box<Record>),
}

impl Client {
    /// `by` names the front end. `notice` gets what the user should be told on the side, such as "not saved".
    pub fn new(by: &str, notice: impl Fn(&str) + Send + Sync + 'static) -> Result<Self> {
        Ok(Self {
            paths: Paths::discover()?,
            by: by.to_owned(),
            view: View::default(),
            notice: Arc::new(notice),
        })
    }

    /// For a server whose client may have cut the environment: the profile says where the store is.
    pub fn with_login_paths(self) -> Result<Self> {
        Ok(Self { paths: Paths::discover_as_login()?, ..self })
    }

    pub fn with_view(self, view: View) -> Self {
        Self { view, ..self }
    }

    /// For work behind a screen that a notice would garble.
    pub fn quiet(&self) -> Self {
        self.with_notices(|_| {})
    }

    /// For a front end that has its own place for notices.
    pub fn with_notices(&self, notice: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { notice: Arc::new(notice), ..self.clone() }
    }

    /// Read when it is needed, so that a mistake in the file does not stop `list` or `kill`.
    pub fn config(&self) -> Result<Config> {
        Config::load(&self.paths)
    }

    /// Changes one setting in `config.toml`.
    pub fn configure(&self, key: &str, value: &str) -> Result<()> {
        persist_config::edit::set(&self.paths.config_file(), key, value)
    }

    /// The settings for work on sessions that exist, which a mistake in the file must not block. It is reported,
    /// and the rest of the file applies.
    pub fn usable_config(&self) -> Config {
        self.config().unwrap_or_else(|fault| {
            self.notify(&format!("{fault}; going on without that"));
            Config::load_valid_parts(&self.paths)
        })
    }

    pub fn notify(&self, message: &str) {
        (self.notice)(message);
    }

    /// One request to the supervisor, outside any [`View`]. A request that changes nothing is repeated if the supervisor dies.
    pub(crate) async fn ask(&self, request: &supervisor::Request) -> Result<supervisor::Response> {
        self.ask_for(request).await
    }

    pub(crate) async fn ask_for<T: Answer>(&self, request: &supervisor::Request) -> Result<T> {
        use supervisor::Request::{Describe, Events, Find, Health, Layouts, List, Load, LoadBuffer, Records};
        let repeatable = matches!(
            request,
            List { .. }
                | Records
                | Describe { .. }
                | Find { .. }
                | Load { .. }
                | Events { .. }
                | Health
                | Layouts { .. }
                | LoadBuffer { .. }
        );
        self.view.allow(repeatable)?;
        let mut retries = SUPERVISOR_RETRIES;
        loop {
            match call_supervisor_for(&mut daemon::supervisor(&self.paths).await?, request).await {
                Err(fault) if fault.kind == FaultKind::Disconnected && repeatable && retries.wait().await => {
                }
                answer => return answer,
            }
        }
    }

    /// A session whose holder does not answer would otherwise pass for idle and detached.
    pub(crate) fn note_silence(&self, Summary { record, silent, .. }: &Summary) {
        if *silent && self.view.shows(record) {
            self.notify(&format!(
                "'{}' does not answer, so its clients and what it is doing are not known",
                record.name
            ));
        }
    }

    pub(crate) async fn ask_about(&self, request: &supervisor::Request) -> Result<Summary> {
        match self.ask(request).await? {
            supervisor::Response::Session { session, warnings } => {
                warnings.iter().for_each(|warning| self.notify(warning));
                self.note_silence(&session);
                Ok(*session)
            }
            other => Err(other.unexpected()),
        }
    }

    /// The record of a session in view. Inside a project, the project's own name for a session finds it too.
    pub async fn find(&self, session: impl Into<Target>) -> Result<Record> {
        self.look_up(session.into(), false).await
    }

    /// Like `find`, for a stop or a kill. These must not wait for a start that hangs, or for another stop.
    pub async fn find_at_once(&self, session: impl Into<Target>) -> Result<Record> {
        self.look_up(session.into(), true).await
    }

    async fn look_up(&self, session: Target, at_once: bool) -> Result<Record> {
        let request = supervisor::Request::Find { session: session.clone(), at_once };
        let missing = match self.ask_about(&request).await {
            Ok(found) if self.view.shows(&found.record) => return Ok(found.record),
            Err(fault) if fault.kind != FaultKind::NotFound => return Err(fault),
            _ => FaultKind::NotFound,
        };
        let Target::Name(name) = session else { return Err(missing.because("the session has been removed")) };
        let records = self.records().await?;
        if let Some(record) = crate::project::by_short_name(&records, name.as_str()) {
            return Ok(record.clone());
        }
        let likeness = |record: &Record| {
            strsim::jaro_winkler(&record.name.as_str().to_lowercase(), &name.as_str().to_lowercase())
        };
        let nearest = records
            .iter()
            .filter(|record| likeness(record) > 0.75)
            .max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        Err(missing.because(match nearest {
            Some(record) => format!("there is no session '{name}'; did you mean '{}'?", record.name),
            None => format!(
                "there is no session '{name}'; `persist list` shows them, `persist new {name}` makes it"
            ),
        }))
    }

    /// Connects to the session's holder, following the session if that one has gone.
    pub(crate) async fn holder(&self, record: &Record) -> Result<Reached<Connection>> {
        let (mut record, mut retries) = (record.clone(), HOLDER_RETRIES);
        loop {
            let Some(place) = record.place.as_ref().filter(|_| record.status.state.is_live()) else {
                return Ok(Reached::Ended(Box::new(record)));
            };
            match Connection::open(place.socket.path()).await {
                Err(fault) if fault.kind == FaultKind::Disconnected && retries.wait().await => {}
                opened => return opened.map(Reached::Live),
            }
            record = self.find(record.id).await?;
        }
    }

    /// One request to the session's holder. Only reads and waits are repeated if the holder goes meanwhile.
    pub(crate) async fn ask_holder(
        &self,
        record: &Record,
        request: &holder::Request,
    ) -> Result<Reached<holder::Response>> {
        use holder::Request::{Commands, Copy, Read, Wait};
        let repeatable = matches!(request, Read { .. } | Wait { .. } | Commands | Copy);
        self.view.allow(repeatable)?;
        let mut reconnect = Reconnect::new();
        loop {
            let mut connection = match self.holder(record).await? {
                Reached::Live(connection) => connection,
                Reached::Ended(record) => return Ok(Reached::Ended(record)),
            };
            match call_holder(&mut connection, request).await {
                Err(fault) if fault.kind == FaultKind::Disconnected && repeatable => {
                    reconnect.after_hang_up(connection.peer_pid(), &record.name).await?;
                }
                answer => return answer.map(Reached::Live),
            }
        }
    }
}

impl<T> Reached<T> {
    /// For a request that needs a running session.
    pub(crate) fn live(self) -> Result<T, Fault> {
        match self {
            Self::Live(answer) => Ok(answer),
            Self::Ended(record) => Err(FaultKind::Ended.because(record.why_not_running())),
        }
    }
}
