//! Where the servers of links listen.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use persist_model::{FaultKind, Result, SessionId};
use persist_system::private_dir;
use persist_wire::{frame, socket};

use crate::message::{LinkId, Opening};

/// Has the socket of the link that a command runs under.
pub(crate) const SOCKET_VAR: &str = "PERSIST_LINK";
const MAX_LINKS: usize = 64;

/// The folder of one owner's links, so that no device can reach or crowd out another's.
pub struct Sockets(pub PathBuf);

impl Sockets {
    pub(crate) fn of(&self, id: LinkId) -> PathBuf {
        self.0.join(hex::encode(id)).with_extension("sock")
    }

    fn files(&self) -> impl Iterator<Item = PathBuf> {
        fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path())
    }

    /// Removes what ended servers have left: a socket, or a link to an ssh agent that has gone too.
    pub(crate) fn make_room(&self) -> Result<()> {
        private_dir(&self.0)?;
        let (dead, live): (Vec<_>, Vec<_>) = self.files().partition(|file| {
            if file.is_symlink() {
                !file.exists()
            } else {
                socket::connect(file).is_err_and(|fault| fault.kind == FaultKind::Disconnected)
            }
        });
        dead.iter().for_each(|file| _ = fs::remove_file(file));
        if live.iter().filter(|file| !file.is_symlink()).count() >= MAX_LINKS {
            return Err(FaultKind::Busy.because(format!("{MAX_LINKS} terminals are open already")));
        }
        Ok(())
    }

    pub fn end_all(&self) {
        self.files().filter(|file| !file.is_symlink()).for_each(|socket| tell(&socket, &Opening::End));
    }
}

/// Tells the link that this process runs under, if there is one, which session to return to if it is lost.
pub fn tell_of_session(id: SessionId) {
    std::env::var_os(SOCKET_VAR).inspect(|socket| tell(socket.as_ref(), &Opening::Showing(id)));
}

fn tell(server: &Path, message: &Opening) {
    let send = || socket::connect(server)?.write_all(&frame::encode(message)?).map_err(socket::disconnected);
    if let Err(fault) = send() {
        tracing::debug!("telling a link's server: {fault}");
    }
}
