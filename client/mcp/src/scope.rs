//! Which workspace a call is about.

// The newest protocol drops roots, but today's clients name their folder in no other way.
#![allow(deprecated)]

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::time::Duration;

use crate::Call;

const ROOTS_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Scope {
    /// Where sessions start. Its workspace is the one in view.
    pub folder: PathBuf,
    /// The user chose the folder, so it is the workspace itself, and the client's roots do not count.
    pub is_chosen: bool,
    /// Every workspace is in view.
    pub all: bool,
}

impl Scope {
    /// A client that is set up for all projects starts us at home or in `/`, and gives its project as a root.
    pub(crate) async fn for_call(&self, call: &Call) -> Self {
        let roots = if self.is_chosen { Vec::new() } else { roots(call).await };
        let is_inside = roots.iter().any(|root| self.folder.starts_with(root));
        let folder = roots.into_iter().next().filter(|_| !is_inside);
        Self { folder: folder.unwrap_or_else(|| self.folder.clone()), ..*self }
    }

    pub(crate) fn workspace(&self) -> Option<String> {
        let chosen = || self.folder.to_string_lossy().into_owned();
        (!self.all)
            .then(|| if self.is_chosen { chosen() } else { persist_client::workspace_of(&self.folder) })
    }
}

/// The client's roots that are folders on this machine.
async fn roots(call: &Call) -> Vec<PathBuf> {
    if call.peer.peer_info().is_none_or(|client| client.capabilities.roots.is_none()) {
        return Vec::new();
    }
    let Ok(Ok(listed)) = tokio::time::timeout(ROOTS_TIMEOUT, call.peer.list_roots()).await else {
        return Vec::new();
    };
    let folder = |uri: &str| {
        let path = uri.strip_prefix("file://").map(|rest| rest.strip_prefix("localhost").unwrap_or(rest))?;
        let path = PathBuf::from(OsString::from_vec(percent_encoding::percent_decode_str(path).collect()));
        path.canonicalize().ok().filter(|real| path.is_absolute() && real.is_dir())
    };
    listed.roots.iter().filter_map(|root| folder(&root.uri)).collect()
}
