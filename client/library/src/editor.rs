//! Sessions for an editor's tabs.

use persist_editor::tab;
use persist_protocol::supervisor::{Request, Start, Wanted};
use persist_protocol::{OsText, Record, Result};

use crate::Client;

impl Client {
    /// The session for the tab that this process runs in. `shell` is what to run if that is a new one, and is
    /// empty for the user's own.
    pub async fn open_tab(&self, wanted: Wanted, shell: Vec<OsText>, start: Start) -> Result<Record> {
        let mut spec = self.spec(shell, None)?;
        spec.launch.plain_shell = true;
        spec.size = start.size.unwrap_or_default();
        // Even if this is a split from a shell that has wandered out of it.
        spec.workspace =
            tab::workspace().map_or(spec.workspace, |folder| folder.to_string_lossy().into_owned());
        self.prepare().await?;
        let request = Request::OpenTab { tab: tab::describe(wanted), spec: Box::new(spec), start };
        Ok(self.ask_about(&request).await?.record)
    }
}
