//! `persist link`: joins its standard input and output to a link's server, which it starts if the link is new.

use std::env;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::process::Command;

use persist_model::{Context, Result};
use persist_system::daemon;
use persist_wire::socket;
use tokio::io::{self, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;

use crate::Sockets;
use crate::frames::{Reader, Writer};
use crate::message::{Down, GREETING, Hello, Login, Opening};
use crate::sockets::SOCKET_VAR;

/// A new login has new values for these.
const FIXED: [&str; 2] = ["DISPLAY", "KRB5CCNAME"];

/// `server` is the command that calls [`crate::server::serve`].
pub async fn run(sockets: &Sockets, mut server: Command) -> Result<()> {
    let doing = "cannot open the link";
    // sshd gives pipes or sockets, and either is read and written like a pipe.
    let own = |fd: std::os::fd::BorrowedFd| -> io::Result<OwnedFd> {
        rustix::io::ioctl_fionbio(fd, true)?;
        fd.try_clone_to_owned()
    };
    let mut input =
        own(io::stdin().as_fd()).and_then(pipe::Receiver::from_owned_fd_unchecked).context(doing)?;
    let mut output =
        own(io::stdout().as_fd()).and_then(pipe::Sender::from_owned_fd_unchecked).context(doing)?;
    output.write_all(GREETING).await.context(doing)?;
    let variable = |name| env::var_os(name).map(Into::into);
    let login = Login { ssh_agent: variable("SSH_AUTH_SOCK"), fixed: FIXED.map(variable).into() };

    // A login may have cost a password, so a link that has gone is replaced on the same connection.
    let (hello, path) = loop {
        let hello: Hello = Reader::new(&mut input).next().await?;
        let path = sockets.of(hello.id);
        if hello.start.is_some() {
            sockets.make_room()?;
            server.env(SOCKET_VAR, &path).stdin(OwnedFd::from(socket::bind(&path)?));
            daemon::detach(server)?;
            break (hello, path);
        }
        match check(&path, &login).await {
            Ok(None) => break (hello, path),
            gone => Writer::new(&mut output).send(&Down::Gone { taken: gone.ok().flatten() }).await?,
        }
    };
    let mut stream = connect(&path)?;
    Writer::new(&mut stream).send(&Opening::Connect { hello: Box::new(hello), login }).await?;

    let (mut from_server, mut to_server) = stream.split();
    let up = async {
        _ = io::copy(&mut input, &mut to_server).await;
        _ = to_server.shutdown().await;
        std::future::pending().await
    };
    // An error here is a lost connection, which is the client's to mend.
    tokio::select! {
        _ = io::copy(&mut from_server, &mut output) => Ok(()),
        never = up => never,
    }
}

fn connect(server: &Path) -> Result<UnixStream> {
    UnixStream::from_std(socket::connect(server)?).context("cannot reach the link's server")
}

async fn check(server: &Path, login: &Login) -> Result<Option<u64>> {
    let mut stream = connect(server)?;
    Writer::new(&mut stream).send(&Opening::Check(login.clone())).await?;
    Reader::new(stream).next().await
}
