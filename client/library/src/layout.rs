//! tmux's sessions, windows and panes, which the supervisor keeps.

use persist_model::layout::{
    Axis, Cell, Content, Contents, Focus, Id, Layouts, PANE_TAG, Place, ProcessId, Server,
};
use persist_model::supervisor::{Request, Response, Summary};
use persist_model::{FaultKind, Record, Result, SessionId};
use persist_system::daemon;
use persist_system::process::Process;
use persist_wire::{Connection, call_supervisor, call_supervisor_for};
use schemars::JsonSchema;
use serde::Serialize;

use crate::Client;

/// The right to change a server. Every other call of tmux waits until it is used or dropped.
pub struct Lease(Connection);

impl Lease {
    /// `contents` has the bytes of the buffers that are new. Returns when the ptys have their panes' sizes.
    pub async fn save(mut self, server: Server, contents: Contents) -> Result<()> {
        call_supervisor(&mut self.0, &Request::SaveLayout { server: Box::new(server), contents })
            .await
            .map(drop)
    }
}

/// A tmux window, as one of its sessions has it.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct WindowInfo {
    /// For `tmux -S`. Ids are unique only within a server.
    pub socket: String,
    /// The tmux session's name.
    pub session: String,
    /// Such as `@1`.
    pub id: String,
    pub index: u32,
    pub name: String,
    /// It is its session's current window.
    pub active: bool,
    pub width: u32,
    pub height: u32,
    /// The active pane fills the window, and covers the others.
    pub zoomed: bool,
    /// How it is divided, whether or not it is zoomed.
    pub layout: CellInfo,
    pub panes: Vec<PaneInfo>,
}

/// A part of a window: a pane, or further parts with a border of one character between them.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct CellInfo {
    pub width: u32,
    pub height: u32,
    #[serde(flatten)]
    pub content: CellContent,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CellContent {
    /// Its id, such as `%1`.
    Pane(String),
    /// From left to right.
    Columns(Vec<CellInfo>),
    /// From top to bottom.
    Rows(Vec<CellInfo>),
}

impl From<&Cell> for CellInfo {
    fn from(cell: &Cell) -> Self {
        let content = match &cell.content {
            Content::Pane(pane) => CellContent::Pane(format!("%{pane}")),
            Content::Split(Axis::X, cells) => CellContent::Columns(cells.iter().map(Self::from).collect()),
            Content::Split(Axis::Y, cells) => CellContent::Rows(cells.iter().map(Self::from).collect()),
        };
        Self { width: cell.width, height: cell.height, content }
    }
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct PaneInfo {
    /// Such as `%1`.
    pub id: String,
    /// The name of the persist session behind it.
    pub session: String,
    pub session_id: String,
    pub workspace: String,
    pub state: String,
    pub active: bool,
    pub title: Option<String>,
    /// As tmux names it: `blue`, `colour208` or `#ff8700`.
    pub colour: Option<String>,
    /// Its room in `layout`.
    pub left: u32,
    pub top: u32,
    pub width: u32,
    pub height: u32,
}

impl Client {
    /// Every server, whatever the view. With `seen`, waits until the version is another.
    pub async fn layouts(&self, seen: Option<u64>) -> Result<Layouts> {
        loop {
            match self.ask_for(&Request::Layouts { seen }).await {
                Err(fault) if fault.kind == FaultKind::Disconnected && seen.is_some() => {}
                answer => return answer,
            }
        }
    }

    /// The first of `sockets` that has a server, if any has. The lease is for making one, too.
    pub async fn lease_layout(&self, sockets: Vec<String>, focus: Option<Focus>) -> Result<(Layouts, Lease)> {
        let (request, mut retries) =
            (Request::LeaseLayout { sockets, focus }, crate::client::SUPERVISOR_RETRIES);
        loop {
            let mut connection = daemon::supervisor(&self.paths).await?;
            match call_supervisor_for(&mut connection, &request).await {
                Ok(layouts) => return Ok((layouts, Lease(connection))),
                Err(fault) if fault.kind == FaultKind::Disconnected && retries.wait().await => {}
                Err(fault) => return Err(fault),
            }
        }
    }

    /// The bytes of a paste buffer.
    pub async fn buffer(&self, contents: u64) -> Result<Vec<u8>> {
        match self.ask(&Request::LoadBuffer { contents }).await? {
            Response::Buffer { bytes } => Ok(bytes),
            other => Err(other.unexpected()),
        }
    }

    /// The server and the tmux session of which `record` is a pane or the popup.
    pub async fn tmux_session_of(&self, record: &Record) -> Option<(u64, Id)> {
        record.spec.tags.get(PANE_TAG)?;
        self.layouts(None).await.ok()?.servers.iter().find_map(|server| {
            let has_it = |place: &Place| {
                server.panes[&place.pane].session == record.id
                    || server.shown(place.session) == Some(record.id)
            };
            Some((server.id, server.places().into_iter().find(has_it)?.session))
        })
    }

    /// What a terminal is to show after `ended`, which was in that tmux session.
    pub async fn successor(&self, within: Option<(u64, Id)>, ended: &Record) -> Option<SessionId> {
        let (server, session) = within?;
        let Layouts { servers, sessions, .. } = self.layouts(None).await.ok()?;
        let shown =
            servers.iter().find(|other| other.id == server)?.shown(session).filter(|id| *id != ended.id)?;
        sessions
            .iter()
            .any(|Summary { record, .. }| record.id == shown && record.status.state.is_live())
            .then_some(shown)
    }

    pub async fn windows(&self) -> Result<Vec<WindowInfo>> {
        Ok(self.windows_in(self.layouts(None).await?))
    }

    /// The windows that have a pane in view, with those panes.
    pub fn windows_in(&self, Layouts { servers, mut sessions, .. }: Layouts) -> Vec<WindowInfo> {
        sessions.retain(|summary| self.view.shows(&summary.record));
        let mut windows = Vec::new();
        for server in &servers {
            let places = server.session_ids().into_iter().flat_map(|session| server.windows_of(session));
            windows.extend(places.filter_map(|place| describe(server, place, &sessions)));
        }
        windows
    }
}

fn describe(server: &Server, active: Place, sessions: &[Summary]) -> Option<WindowInfo> {
    let (session, window) = (&server.sessions[&active.session], &server.windows[&active.window]);
    let record = |place: Place| {
        sessions
            .iter()
            .map(|summary| &summary.record)
            .find(|record| record.id == server.panes[&place.pane].session)
    };
    let rects = window.layout.rects();
    let pane = |place: Place| {
        let (record, rect) = (record(place)?, rects.iter().find(|(pane, _)| *pane == place.pane)?.1);
        Some(PaneInfo {
            id: format!("%{}", place.pane),
            session: record.name.to_string(),
            session_id: record.id.to_string(),
            workspace: record.spec.workspace.clone(),
            state: record.status.state.to_string(),
            active: place == active,
            title: server.panes[&place.pane].title(record.status.title.as_deref()).map(str::to_owned),
            colour: server.colour(place.pane).map(str::to_owned),
            left: rect.left,
            top: rect.top,
            width: rect.width,
            height: rect.height,
        })
    };
    let panes: Vec<PaneInfo> = server.panes_of(active).into_iter().filter_map(pane).collect();
    (!panes.is_empty()).then(|| WindowInfo {
        socket: server.socket.clone(),
        session: session.name.clone(),
        id: format!("@{}", active.window),
        index: active.index,
        name: window.name.clone().or_else(|| record(active).map(program)).unwrap_or_default(),
        active: session.active() == active.index,
        width: window.layout.width,
        height: window.layout.height,
        zoomed: window.zoomed,
        layout: (&window.layout).into(),
        panes,
    })
}

/// What a pane is running now.
pub fn program(record: &Record) -> String {
    record.status.foreground.clone().unwrap_or_else(|| record.spec.launch.program())
}

/// `None` if there is no such process.
pub fn process_id(pid: u32) -> Option<ProcessId> {
    Process::find(pid).map(|process| ProcessId { pid, started: process.started })
}
