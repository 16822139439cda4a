//! The user manager's own socket, as a transport for zbus.
//!
//! There systemd gives its well-known name as the sender of each message. D-Bus allows only a unique name in that
//! field, and zbus ends the connection over anything else, so the name is rewritten on the way in.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::Path;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use zbus::Message;
use zbus::connection::socket::{BoxedSplit, ReadHalf, Split, WriteHalf};
use zbus::export::async_trait::async_trait;

/// The code and type of the sender field, which the name's length and the name follow.
const SENDER: &[u8] = b"\x07\x01s\0";
const NAME: &[u8] = b"org.freedesktop.systemd1";

pub async fn connect(socket: &Path) -> io::Result<BoxedSplit> {
    let (read, write) = UnixStream::connect(socket).await?.into_split();
    Ok(Split::new(Box::new(SenderFixup(Reader(read))), Box::new(Writer(write))))
}

#[derive(Debug)]
struct SenderFixup(Reader);

#[async_trait]
impl ReadHalf for SenderFixup {
    async fn receive_message(
        &mut self,
        seq: u64,
        bytes: &mut Vec<u8>,
        fds: &mut Vec<OwnedFd>,
    ) -> zbus::Result<Message> {
        // A message that is refused stays at the start of `bytes`.
        match self.0.receive_message(seq, bytes, fds).await {
            Err(_) if fix_sender(bytes) => self.0.receive_message(seq, bytes, fds).await,
            received => received,
        }
    }

    async fn recvmsg(&mut self, buffer: &mut [u8]) -> io::Result<(usize, Vec<OwnedFd>)> {
        self.0.recvmsg(buffer).await
    }
}

/// Makes systemd's name a unique one of the same length. Returns whether it was there.
fn fix_sender(message: &mut [u8]) -> bool {
    let field = [SENDER, &(NAME.len() as u32).to_ne_bytes(), NAME].concat();
    let mut starts = (0..message.len()).step_by(8);
    let found = starts.find(|&start| message[start..].starts_with(&field));
    found.map(|start| message[start + field.len() - NAME.len()] = b':').is_some()
}

#[derive(Debug)]
struct Reader(OwnedReadHalf);

#[async_trait]
impl ReadHalf for Reader {
    async fn recvmsg(&mut self, buffer: &mut [u8]) -> io::Result<(usize, Vec<OwnedFd>)> {
        Ok((self.0.read(buffer).await?, Vec::new()))
    }
}

#[derive(Debug)]
struct Writer(OwnedWriteHalf);

#[async_trait]
impl WriteHalf for Writer {
    async fn sendmsg(&mut self, buffer: &[u8], _: &[BorrowedFd<'_>]) -> io::Result<usize> {
        self.0.write(buffer).await
    }

    async fn close(&mut self) -> io::Result<()> {
        self.0.shutdown().await
    }
}
