//! Who is attached: tmux's own clients, and terminals that show a pane through persist itself.

use persist_model::holder::Destination;
use persist_model::layout::{Client, Id, Place, ProcessId, Server};
use persist_model::{Record, Result, SessionId, Size};

use crate::call::Call;
use crate::errors::refusal;
use crate::syntax::Command;

/// The flag of a terminal that is attached by `persist attach`, an editor or the web page.
pub const VIEWER: &str = "persist";
pub const CONTROL: &str = "control-mode";

/// The name that tmux gives a client: its terminal's path, if it has one.
pub fn name_of(pid: u32) -> String {
    terminal_of(pid).unwrap_or_else(|| format!("client-{pid}"))
}

pub fn terminal_of(pid: u32) -> Option<String> {
    let path =
        |fd| std::fs::read_link(format!("/proc/{pid}/fd/{fd}")).ok()?.into_os_string().into_string().ok();
    (0..3).filter_map(path).find(|path| path.starts_with("/dev/pts/") || path.starts_with("/dev/tty"))
}

impl Call<'_> {
    pub fn clients(&self) -> Vec<Client> {
        let mut clients = self.server.clients.clone();
        for place in self.server.places() {
            let summary = self.summary(place);
            for &pid in summary.live.iter().flat_map(|live| &live.clients) {
                if clients.iter().all(|client| client.process.pid != pid) {
                    clients.push(Client {
                        process: ProcessId { pid, ..ProcessId::default() },
                        name: name_of(pid),
                        session: place.session,
                        size: Some(summary.record.status.size),
                        flags: vec![VIEWER.to_owned()],
                        ..Client::default()
                    });
                }
            }
        }
        clients
    }

    /// This very process, once it has attached.
    pub fn own_client(&self) -> Option<&Client> {
        self.server.clients.iter().find(|client| client.process == self.process)
    }

    pub fn client_named(&self, word: &str) -> Option<Client> {
        let word = word.strip_suffix(':').unwrap_or(word);
        self.clients()
            .into_iter()
            .find(|client| client.name == word || client.name.strip_prefix("/dev/") == Some(word))
    }

    /// The caller, or else the newest client of the session, or else the newest of all.
    pub fn best_client(&self, session: Option<Id>) -> Option<Client> {
        let rank = |client: &Client| {
            (client.process == self.process, Some(client.session) == session, client.created)
        };
        self.clients().into_iter().max_by_key(rank)
    }

    /// The client that `flag` names.
    pub fn target_client(&self, command: &Command, flag: char) -> Result<Client> {
        match command.value(flag).filter(|word| !word.is_empty()) {
            Some(word) => {
                self.client_named(word).ok_or_else(|| refusal(format!("can't find client: {word}")))
            }
            None => self
                .best_client(self.finder().ok().map(|finder| finder.current.session))
                .ok_or_else(|| refusal("no current client")),
        }
    }

    /// `None` for a viewer, of which nothing is kept.
    pub fn client_mut(&mut self, client: &Client) -> Option<&mut Client> {
        self.server.clients.iter_mut().find(|other| other.process == client.process)
    }

    /// The session that a viewer is attached to.
    pub fn viewed_by(&self, client: &Client) -> Option<&Record> {
        let shows = |summary: &&persist_model::supervisor::Summary| {
            summary.live.as_ref().is_some_and(|live| live.clients.contains(&client.process.pid))
        };
        self.programs.values().map(|program| &program.summary).find(shows).map(|summary| &summary.record)
    }

    /// Gives each window that clients are looking at the size that `window-size` asks for.
    pub fn fit_windows(&mut self) {
        let sized = self.server.clients.iter().filter(|client| !client.has_flag("ignore-size"));
        let seen: Vec<(Place, Size)> =
            sized.filter_map(|client| Some((self.server.in_session(client.session), client.size?))).collect();
        for &(place, _) in &seen {
            let sizes = seen.iter().filter(|(other, _)| other.window == place.window).map(|(_, size)| *size);
            let each = |pick: fn(u16, u16) -> u16| {
                move |a: Size, b: Size| Size { cols: pick(a.cols, b.cols), rows: pick(a.rows, b.rows) }
            };
            let size = match self.settings(place).text("window-size").as_str() {
                "manual" => None,
                "largest" => sizes.reduce(each(u16::max)),
                "smallest" => sizes.reduce(each(u16::min)),
                _ => sizes.reduce(|_, newer| newer),
            };
            size.into_iter().for_each(|size| self.server.window_mut(place).layout.resize_to(size));
        }
    }

    /// Takes each plain terminal that showed a session's active pane to the one that is active now. tmux's own
    /// clients follow by themselves, and an editor's tab stays.
    pub async fn move_terminals(&self, before: &Server) {
        for &session in before.sessions.keys() {
            if let Some((from, to)) =
                before.shown(session).zip(self.server.shown(session)).filter(|(from, to)| from != to)
                && let Some(record) = self.viewed_record(from)
            {
                _ = self.move_terminal(record, to).await;
            }
        }
    }

    pub async fn move_terminal(&self, from: &Record, to: SessionId) -> Result<()> {
        let terminal = self.client.own_terminal(from).await?;
        self.client.switch(&terminal, Destination { session: to, read_only: false, max_lines: None }).await
    }
}
