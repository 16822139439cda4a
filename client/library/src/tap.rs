//! A copy of a session's output, byte for byte, for a program and not for a person.

use std::io::Write;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use persist_model::holder::{Attach, Control, Request, Response};
use persist_model::{Context, Record, Result};
use persist_wire::Connection;

use crate::Client;

pub struct Tap {
    connection: Connection,
    out: OwnedFd,
    /// The holder detaches a client whose input has ended.
    _input: std::io::PipeWriter,
}

impl Client {
    /// From when this returns, the holder writes the session's output to `out`. If that is not read for some seconds,
    /// it skips ahead as a slow terminal does, since the program does not wait for it.
    pub async fn tap(&self, record: &Record, out: BorrowedFd<'_>) -> Result<Tap> {
        let doing = "cannot follow the session's output";
        let ((input, _input), out) =
            (std::io::pipe().context(doing)?, out.try_clone_to_owned().context(doing)?);
        let mut connection = self.holder(record).await?.live()?;
        let options = Attach { read_only: true, mute: true, tap: true, ..Attach::default() };
        connection.send_with(&Request::Attach(options), &[input.as_fd(), out.as_fd()]).await?;
        match connection.receive_or_unknown().await? {
            Response::Attached => Ok(Tap { connection, out, _input }),
            other => Err(other.unexpected()),
        }
    }
}

impl Tap {
    /// Returns once the session has ended or `stop` has resolved, and the last output is written.
    pub async fn run(mut self, stop: impl Future<Output = ()>) {
        let last = tokio::select! {
            last = self.connection.receive_or_unknown() => last,
            () = stop => {
                // If the holder has just gone, its last response is still there to be read.
                _ = self.connection.send(&Control::Detach).await;
                self.connection.receive_or_unknown().await
            }
        };
        if let Ok(Response::Detached { release, .. }) = last {
            let write = move || {
                rustix::io::ioctl_fionbio(&self.out, false)?;
                std::fs::File::from(self.out).write_all(&release)
            };
            // The reader may have gone.
            _ = tokio::task::spawn_blocking(write).await;
        }
    }
}
