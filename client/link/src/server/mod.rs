//! The far end of a link: one process that keeps a command's pty while connections come and go.

mod command;
mod connection;

use std::future::pending;
use std::os::fd::AsFd;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::time::Duration;

use persist_model::{Context, Result, SessionId};
use persist_system::{Manager, Paths};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout};

use self::command::Command;
use self::connection::Connection;
use crate::backlog::Backlog;
use crate::message::{Down, Hello, Login, MAX_INPUT, MAX_OUTPUT, Opening, Up};
use crate::sockets::SOCKET_VAR;

/// How long a link waits for its client. Meanwhile its command counts as an attached terminal.
const PATIENCE: Duration = Duration::from_secs(3600);
/// For what comes from this machine.
const LOCAL_PATIENCE: Duration = Duration::from_secs(10);

struct Server {
    command: Command,
    output: Backlog,
    connection: Option<Connection>,
    session: Option<SessionId>,
    /// How much input the client last heard that the command has taken.
    reported: u64,
    heard: Instant,
}

/// Runs until the client ends the link or stays away. Standard input is the socket to listen at.
pub async fn serve() -> Result<()> {
    let socket = PathBuf::from(std::env::var_os(SOCKET_VAR).unwrap_or_default());
    let outcome = serve_at(&socket).await;
    _ = std::fs::remove_file(socket);
    outcome
}

async fn serve_at(socket: &Path) -> Result<()> {
    let listener = std::io::stdin().as_fd().try_clone_to_owned().map(UnixListener::from);
    let listener = listener.and_then(tokio::net::UnixListener::from_std).context("cannot listen")?;
    let (mut server, mut openings) = (None::<Server>, JoinSet::new());
    let deadline = Instant::now() + LOCAL_PATIENCE;
    loop {
        let step = async {
            match &mut server {
                Some(server) => server.step().await,
                None => {
                    sleep_until(deadline).await;
                    false
                }
            }
        };
        let (opening, mut connection) = tokio::select! {
            Ok((stream, _)) = listener.accept() => {
                openings.spawn(timeout(LOCAL_PATIENCE, Connection::open(stream)));
                continue;
            }
            Some(opened) = openings.join_next() => match opened {
                Ok(Ok(Ok(opened))) => opened,
                _ => continue,
            },
            goes_on = step => if goes_on { continue } else { return Ok(()) },
        };
        match (opening, &mut server) {
            (Opening::End, _) => return Ok(()),
            (Opening::Showing(id), Some(server)) => {
                if server.session.replace(id).is_none() {
                    tokio::spawn(outlive_login(server.command.pid()));
                }
                server.report();
            }
            (Opening::Check(login), Some(server)) if !server.command.can_follow(&login) => {
                return connection.finish(&Some(server.command.taken())).await;
            }
            (Opening::Check(_), Some(_)) => _ = connection.finish(&None::<u64>).await,
            (Opening::Connect { hello, login }, Some(server)) => server.resume(&hello, &login, connection),
            (Opening::Connect { mut hello, login }, None) => {
                let Some(start) = hello.start.take() else { continue };
                let command = Command::spawn(start, &login, socket)?;
                server.insert(Server::new(command)).resume(&hello, &login, connection);
            }
            (Opening::Showing(_) | Opening::Check(_), None) => {}
        }
    }
}

/// Only an attach is worth this, and by then the user manager has been started if it can be.
async fn outlive_login(command: Option<u32>) {
    let shelter = async {
        let pids = [std::process::id()].into_iter().chain(command).collect();
        let scope = format!("persist-link-{}.scope", std::process::id());
        Manager::of_this_home(&Paths::discover()?)
            .await?
            .shelter(&scope, "A terminal on another machine", pids)
            .await
    };
    if let Err(fault) = shelter.await {
        tracing::debug!("the link stays in its login: {fault}");
    }
}

impl Server {
    fn new(command: Command) -> Self {
        let (output, heard) = (Backlog::default(), Instant::now());
        Self { command, output, connection: None, session: None, reported: 0, heard }
    }

    fn resume(&mut self, hello: &Hello, login: &Login, mut connection: Connection) {
        self.command.follow(login);
        self.command.drop_queued_input();
        self.output.resume_at(hello.received);
        connection.push(&Down::Welcome { taken: self.command.taken() });
        (self.connection, self.heard) = (Some(connection), Instant::now());
    }

    fn report(&mut self) {
        self.reported = self.command.taken();
        let status = Down::Status { taken: self.reported, session: self.session };
        self.connection.iter_mut().for_each(|connection| connection.push(&status));
    }

    /// Waits for one thing to happen. Returns whether the link goes on.
    async fn step(&mut self) -> bool {
        let has_room = self.connection.as_mut().is_some_and(|connection| {
            connection.send_output(&mut self.output, self.command.status()) && self.output.len() < MAX_OUTPUT
        });
        let message = async {
            match &mut self.connection {
                Some(connection) => connection.next().await,
                None => pending().await,
            }
        };
        tokio::select! {
            message = message => return self.obey(message),
            printed = self.command.next(has_room) => self.output.push(printed),
            () = sleep_until(self.heard + PATIENCE) => return false,
        }
        if self.command.taken() > self.reported + MAX_INPUT as u64 / 4 {
            self.report();
        }
        true
    }

    fn obey(&mut self, message: Result<Up>) -> bool {
        self.heard = Instant::now();
        match message {
            Ok(Up::Input(bytes)) if self.command.queued_input() < MAX_INPUT => self.command.type_in(&bytes),
            Ok(Up::Window(window)) => self.command.resize(window),
            Ok(Up::Shown(position)) => {
                self.output.acknowledge(position);
                self.connection.iter_mut().for_each(|connection| connection.note_shown(position));
            }
            Ok(Up::Ping) => self.report(),
            Ok(Up::End) => return false,
            Ok(Up::Input(_)) | Err(_) => self.connection = None,
        }
        true
    }
}
