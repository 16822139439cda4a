//! Where the servers are kept between calls, and how they learn that a pane has ended.
//!
//! One file has what belongs to the servers themselves. All that is known of a pane, its window and its session is
//! a note in the folder of the pane's persist session, so that none of it outlives `persist kill`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use persist_client::os::{private_dir, write_private};
use persist_client::{Client, Folders};
use persist_model::supervisor::{Change, Prune, Summary};
use persist_model::{Context, FaultKind, Record, Result, SessionId, State};
use serde::{Deserialize, Serialize};

use crate::server::{Id, Pane, PanePath, Server, Session, Window};

/// The tag that marks a persist session as a pane. Its value is the pane's id.
pub const PANE_TAG: &str = "tmux.pane";

pub fn folder(folders: &Folders) -> PathBuf {
    folders.state().join("tmux")
}

/// Where the sockets of named servers would be.
pub fn sockets(folders: &Folders) -> PathBuf {
    folder(folders).join("sockets")
}

/// A named server's socket has the machine id in its path, and an adopted server was saved under another one.
fn on_this_machine(folders: &Folders, socket: String) -> String {
    let path = Path::new(&socket);
    let is_named = path.parent().is_some_and(|parent| parent.ends_with("tmux/sockets"))
        && path.ancestors().nth(4) == folders.state().parent();
    match path.file_name().filter(|_| is_named) {
        Some(name) => sockets(folders).join(name).display().to_string(),
        None => socket,
    }
}

#[derive(Serialize, Deserialize)]
struct Note {
    socket: String,
    session: (Id, Session),
    window: (Id, Window),
    pane: (Id, Pane),
}

/// Every server, locked against other calls until this is dropped.
pub struct Store<'a> {
    client: &'a Client,
    /// By the path that would be their socket.
    pub servers: BTreeMap<String, Server>,
    /// The files as they were read, so that only changes are written.
    files: BTreeMap<PathBuf, Vec<u8>>,
    /// The labels as they were, so that one that the user has set stays until tmux is told a new name.
    labels: BTreeMap<SessionId, String>,
    _lock: File,
}

impl<'a> Store<'a> {
    pub async fn open(client: &'a Client) -> Result<Self> {
        let folder = folder(&client.folders());
        private_dir(&folder)?;
        let lock = File::options().append(true).create(true).mode(0o600).open(folder.join("lock"));
        let _lock = lock.and_then(|file| file.lock().map(|()| file));
        let _lock = _lock.context(format!("cannot lock {}", folder.display()))?;
        let (servers, files, labels) = Default::default();
        let mut store = Self { client, servers, files, labels, _lock };
        let saved: BTreeMap<String, Server> = store.read(folder.join("servers"))?.unwrap_or_default();
        let here = |(socket, server)| (on_this_machine(&client.folders(), socket), server);
        store.servers = saved.into_iter().map(here).collect();
        for record in client.records().await? {
            store.take_in(record).await?;
        }
        for server in store.servers.values_mut() {
            server.drop_dangling();
            reap_dead_panes(client, server).await?;
            let label = |place| (server.record(place).id, server.label(place));
            store.labels.extend(server.places().into_iter().map(label));
        }
        store.drop_empty_servers();
        Ok(store)
    }

    fn read<T: for<'de> Deserialize<'de>>(&mut self, path: PathBuf) -> Result<Option<T>> {
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.context(format!("cannot read {}", path.display()))?,
        };
        let damaged = format!("{} is damaged; delete it, which ends no program", path.display());
        let value = rmp_serde::from_slice(&bytes).context(damaged)?;
        self.files.insert(path, bytes);
        Ok(Some(value))
    }

    async fn take_in(&mut self, mut record: Record) -> Result<()> {
        if !record.spec.tags.contains_key(PANE_TAG) {
            return Ok(());
        }
        let Some(note) = self.read::<Note>(self.note_file(&record))? else { return Ok(()) };
        if record.status.state == State::Stopped {
            // The session may be between a restart's stop and its start, so wait for the start.
            record = match self.client.find(record.id).await {
                Err(fault) if fault.kind == FaultKind::NotFound => return Ok(()),
                found => found?,
            };
        }
        let socket = on_this_machine(&self.client.folders(), note.socket);
        let Some(server) = self.servers.get_mut(&socket) else { return Ok(()) };
        server.summaries.insert(
            note.pane.0,
            Summary { record, live: None, silent: false, boot: false, awaited: Vec::new(), unsaved: false },
        );
        server.sessions.extend([note.session]);
        server.windows.extend([note.window]);
        server.panes.extend([note.pane]);
        Ok(())
    }

    fn note_file(&self, record: &Record) -> PathBuf {
        self.client.folders().notes(record.id).join("tmux")
    }

    fn drop_empty_servers(&mut self) {
        self.servers.retain(|_, server| !server.sessions.is_empty() || !server.is_on("exit-empty", None));
    }

    /// Saves what has changed, and lets the next call in.
    pub async fn close(mut self) -> Result<()> {
        self.drop_empty_servers();
        let mut stale = std::mem::take(&mut self.files);
        let mut save = |path: PathBuf, bytes: Vec<u8>| match stale.remove(&path) {
            Some(before) if before == bytes => Ok(()),
            _ => write(&path, &bytes),
        };
        // The counters are saved first, so that no id is given out twice after a crash.
        save(folder(&self.client.folders()).join("servers"), encode(&self.servers)?)?;
        for (socket, server) in &self.servers {
            for place in server.places() {
                save(self.note_file(server.record(place)), encode(&Note::of(socket, server, place))?)?;
                self.relabel(server.record(place), server.label(place)).await;
            }
        }
        stale.keys().for_each(|path| _ = fs::remove_file(path));
        Ok(())
    }

    async fn relabel(&self, record: &Record, label: String) {
        if self.labels.get(&record.id).or(record.spec.label.as_ref()) != Some(&label) {
            // A label is not worth failing for.
            _ = self.client.set(record, Change { label: Some(label), ..Change::default() }).await;
        }
    }
}

impl Note {
    fn of(socket: &str, server: &Server, PanePath { session, window, pane }: PanePath) -> Self {
        Self {
            socket: socket.to_owned(),
            session: (session, server.sessions[&session].clone()),
            window: (window, server.windows[&window].clone()),
            pane: (pane, server.panes[&pane].clone()),
        }
    }
}

fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    rmp_serde::to_vec_named(value).context("cannot save the state of tmux")
}

fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    match write_private(path, bytes) {
        // The session has just been killed, and its folder with it.
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        written => written.context(format!("cannot write {}", path.display())),
    }
}

/// Removes the panes that have ended and are not to remain. Only those that exited by themselves leave persist too.
async fn reap_dead_panes(client: &Client, server: &mut Server) -> Result<()> {
    for place in server.places_where(|&place| server.is_dead(place)) {
        let status = server.record(place).status.clone();
        let remains = match server.option("remain-on-exit", Some(place)).as_deref() {
            _ if server.panes[&place.pane].remains_after == Some(status.runs) => true,
            _ if status.state == State::Interrupted => false,
            Some("failed") => status.exit.and_then(|exit| exit.status()) != Some(0),
            choice => choice == Some("on"),
        };
        if remains {
            server.pane_mut(place).remains_after = Some(status.runs);
            continue;
        }
        let only = server.remove(&[place]).first().map(|record| record.id);
        if only.is_some() && status.state == State::Exited {
            // Unlike a kill, this spares what the pane left running under nohup.
            client.prune(Prune { only, ..Prune::default() }).await?;
        }
    }
    Ok(())
}
