//! Taking in tmux servers from elsewhere: the files in which the first release kept them, or another machine's store.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use persist_model::layout::{
    Axis, Buffer, Cell, Contents, Counters, Environment, Id, Link, Options, Pane, Server, Session, Title,
    Value, Window,
};
use persist_model::{Result, SessionId, Size, Timestamp};
use persist_system::Paths;
use persist_wire::frame;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_bytes::ByteBuf;

use crate::registry::Entry;
use crate::services::Services;
use crate::trace::{self, OrDebug};

/// Stores those of `servers` whose socket has none here. The panes of the others become plain sessions, since both
/// servers have numbered theirs from zero.
pub async fn add(services: &Services, servers: Vec<(Server, Contents)>) -> Result<()> {
    let Services { paths, registry, .. } = services;
    let ours = registry.store().servers().await?;
    for (mut server, contents) in servers {
        server.socket = on_this_machine(paths, &server.socket);
        if ours.iter().all(|other| other.socket != server.socket) {
            registry.change_store(|changes| changes.server(None, &server, contents));
        }
    }
    registry.commit().await
}

/// A named server's socket has the machine id in its path.
fn on_this_machine(paths: &Paths, socket: &str) -> String {
    let (path, state) = (Path::new(socket), paths.state());
    let is_named = path.parent().is_some_and(|parent| parent.ends_with("tmux/sockets"))
        && path.ancestors().nth(4) == state.parent();
    match path.file_name().filter(|_| is_named) {
        Some(name) => state.join("tmux/sockets").join(name).display().to_string(),
        None => socket.to_owned(),
    }
}

/// Moves what the state folder `state` has in files into the store. If that is cut short, it can be repeated.
pub async fn from_files(services: &Services, state: &Path) -> Result<()> {
    let file = state.join("tmux/servers");
    if !file.exists() {
        return Ok(());
    }
    let here = |socket: &str| on_this_machine(&services.paths, socket);
    let old: BTreeMap<String, OldServer> = read(&file).unwrap_or_default();
    let mut servers: Vec<_> = old.into_iter().map(|(socket, server)| server.convert(here(&socket))).collect();
    let note_file = |id: SessionId| state.join("notes").join(id.to_string()).join("tmux");
    let sessions = services.registry.select(|Entry { record, .. }| Some((record.id, record.status.size)));
    let notes: Vec<(Note, SessionId, Size)> =
        sessions.iter().filter_map(|&(id, size)| Some((read(&note_file(id))?, id, size))).collect();
    for (server, _) in &mut servers {
        let own: Vec<_> = notes.iter().filter(|(note, ..)| here(&note.socket) == server.socket).collect();
        let sizes: BTreeMap<Id, Size> = own.iter().map(|(note, _, size)| (note.pane.0, *size)).collect();
        own.into_iter().for_each(|(note, id, _)| note.add_to(server, *id, &sizes));
        server.drop_empty();
    }
    add(services, servers).await?;
    let files: Vec<PathBuf> = sessions.iter().map(|&(id, _)| note_file(id)).collect();
    files.iter().chain([&file, &state.join("tmux/lock")]).for_each(|file| trace::remove(file));
    Ok(())
}

fn read<T: DeserializeOwned>(file: &Path) -> Option<T> {
    frame::from_bytes(&fs::read(file).ok()?).or_debug(format_args!("reading {}", file.display()))
}

type OldOptions = BTreeMap<String, String>;
type OldEnvironment = BTreeMap<String, Option<String>>;

#[derive(Deserialize)]
struct OldServer {
    pid: u32,
    started: Timestamp,
    next: Counters,
    server_options: OldOptions,
    session_options: OldOptions,
    window_options: OldOptions,
    environment: OldEnvironment,
    buffers: Vec<OldBuffer>,
}

#[derive(Deserialize)]
struct OldBuffer {
    name: String,
    automatic: bool,
    bytes: ByteBuf,
}

/// Each pane had one, with a copy of its window and its session.
#[derive(Deserialize)]
struct Note {
    socket: String,
    session: (Id, OldSession),
    window: (Id, OldWindow),
    pane: (Id, OldPane),
}

#[derive(Deserialize)]
struct OldSession {
    name: String,
    created: Timestamp,
    directory: String,
    size: Size,
    windows: BTreeMap<u32, Id>,
    focus: Vec<Id>,
    options: OldOptions,
    environment: OldEnvironment,
}

#[derive(Deserialize)]
struct OldWindow {
    name: Option<String>,
    panes: Vec<Id>,
    focus: Vec<Id>,
    options: OldOptions,
}

#[derive(Deserialize)]
struct OldPane {
    command: Vec<String>,
    title: Option<String>,
    covered_title: Option<String>,
    remains_after: Option<u32>,
    options: OldOptions,
}

impl OldServer {
    fn convert(self, socket: String) -> (Server, Contents) {
        let mut server = Server {
            id: SessionId::random().0,
            socket,
            pid: self.pid,
            started: self.started,
            next: self.next,
            server_options: options(&self.server_options),
            session_options: options(&self.session_options),
            window_options: options(&self.window_options),
            environment: environment(&self.environment),
            ..Server::default()
        };
        let mut contents = Contents::new();
        for OldBuffer { name, automatic, bytes } in self.buffers {
            let buffer = Buffer::new(name, automatic, &bytes);
            contents.insert(buffer.contents, bytes);
            server.buffers.push(buffer);
        }
        (server, contents)
    }
}

impl Note {
    /// There was no layout. So the panes, which are those in `sizes`, go side by side and keep their widths.
    fn add_to(&self, server: &mut Server, id: SessionId, sizes: &BTreeMap<Id, Size>) {
        let (session, window, pane) = (&self.session.1, &self.window.1, &self.pane.1);
        let title = pane.title.clone().map(|text| Title::new(text, pane.covered_title.as_deref()));
        let (remains_after, new) = (pane.remains_after, Pane::new(id, pane.command.clone()));
        server
            .panes
            .insert(self.pane.0, Pane { title, remains_after, options: options(&pane.options), ..new });

        let cells: Vec<Cell> =
            window.panes.iter().filter_map(|pane| Some(Cell::pane(*pane, *sizes.get(pane)?))).collect();
        if cells.is_empty() {
            return;
        }
        let mut new = Window::new(Cell::joined(Axis::X, cells));
        window
            .focus
            .iter()
            .filter(|pane| window.panes.contains(pane) && sizes.contains_key(pane))
            .for_each(|&pane| new.select(pane));
        (new.name, new.options) = (window.name.clone(), options(&window.options));
        if new.name.is_some() {
            new.options.insert("automatic-rename".into(), Value::Text("off".into()));
        }
        server.windows.insert(self.window.0, new);

        let link = |window: Id| {
            let selected =
                session.focus.iter().position(|&other| other == window).map_or(0, |at| at as u64 + 1);
            Link { window, selected }
        };
        let new = Session {
            name: session.name.clone(),
            created: session.created,
            directory: session.directory.clone(),
            size: session.size,
            links: session.windows.iter().map(|(&index, &window)| (index, link(window))).collect(),
            options: options(&session.options),
            environment: environment(&session.environment),
            ..Session::default()
        };
        server.sessions.insert(self.session.0, new);
    }
}

/// An array's elements were options of their own, such as `status-format[1]`.
fn options(old: &OldOptions) -> Options {
    let mut options = Options::new();
    for (name, text) in old {
        let element = name.strip_suffix(']').and_then(|name| name.split_once('['));
        match element.and_then(|(array, index)| Some((array, index.parse().ok()?))) {
            Some((array, index)) => {
                let mut items = options.remove(array).map(Value::into_array).unwrap_or_default();
                items.insert(index, text.clone());
                options.insert(array.to_owned(), Value::Array(items))
            }
            None => options.insert(name.clone(), Value::Text(text.clone())),
        };
    }
    options
}

fn environment(old: &OldEnvironment) -> Environment {
    old.iter().map(|(name, value)| (name.clone(), value.clone().into())).collect()
}
