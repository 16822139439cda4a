//! The places on disk that a front end may know of. Sockets and the store are not among them.

use std::path::{Path, PathBuf};

use persist_system::Paths;

use crate::Client;

#[derive(Debug, Clone)]
pub struct Folders(Paths);

impl Client {
    pub fn folders(&self) -> Folders {
        Folders(self.paths.clone())
    }
}

impl Folders {
    pub fn home(&self) -> &Path {
        &self.0.home
    }

    pub fn config_file(&self) -> PathBuf {
        self.0.config_file()
    }

    /// All that persist keeps on this machine. A front end keeps its own files in a subfolder of its name.
    pub fn state(&self) -> PathBuf {
        self.0.state()
    }
}
