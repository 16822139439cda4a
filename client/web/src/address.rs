//! Where the running servers are, for `persist web --show`.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use persist_client::Folders;
use persist_model::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::machine::state_folder;

const EXTENSION: &str = "address";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Address {
    /// Without the token.
    pub url: String,
    /// The SHA-256 of the certificate, as browsers show it.
    pub fingerprint: Option<String>,
    pub read_only: bool,
}

/// An address's file. It counts only while it is locked, so one that a crash left behind does not.
pub(crate) struct Published {
    path: PathBuf,
    _locked: File,
}

impl Address {
    pub fn running(folders: &Folders) -> Result<Vec<Self>> {
        let folder = state_folder(folders)?;
        let files = fs::read_dir(&folder).context(folder.display())?.flatten().map(|entry| entry.path());
        let mut all: Vec<Self> = files.filter_map(|path| Self::read(&path)).collect();
        all.sort_by(|a, b| a.url.cmp(&b.url));
        Ok(all)
    }

    fn read(path: &Path) -> Option<Self> {
        let file = File::open(path).ok().filter(|_| path.extension() == Some(EXTENSION.as_ref()))?;
        file.try_lock_shared().err()?;
        serde_json::from_reader(io::BufReader::new(file)).ok()
    }

    pub(crate) fn publish(&self, folders: &Folders, ip: IpAddr, port: u16) -> Result<Published> {
        let path = state_folder(folders)?.join(format!("{}.{EXTENSION}", SocketAddr::new(ip, port)));
        let write = || {
            let file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&path)?;
            serde_json::to_writer(&file, self)?;
            file.lock().map(|()| file)
        };
        Ok(Published { _locked: write().context(format!("cannot write {}", path.display()))?, path })
    }
}

impl Drop for Published {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}
