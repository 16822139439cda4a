//! This machine's name, and the server's folder on it.

use std::path::PathBuf;

use persist_client::Folders;
use persist_client::os::private_dir;
use persist_model::Result;

/// Where the token, the self-signed certificate and the running servers' addresses are kept.
pub fn state_folder(folders: &Folders) -> Result<PathBuf> {
    let folder = folders.state().join("web");
    private_dir(&folder).map(|()| folder)
}

pub fn machine_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().to_lowercase()
}
