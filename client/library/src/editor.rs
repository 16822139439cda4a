//! Sessions for an editor's tabs.

use persist_editor::tab;
use persist_protocol::supervisor::{Change, Request, Start, Tab};
use persist_protocol::{FaultKind, OsText, Record, Result};

use crate::Client;

impl Client {
    /// The session for the tab that this process runs in. `shell` is what to run if that is a new one, and is
    /// empty for the user's own.
    pub async fn open_tab(&self, tab: Tab, shell: Vec<OsText>, start: Start) -> Result<Record> {
        // A mistake in the settings keeps nobody from their work, but a new shell must not ignore a misspelt limit.
        let mistake = self.config().err();
        let mut spec = Self::spec_with(&self.quiet().usable_config(), shell, None)?;
        spec.launch.plain_shell = true;
        spec.size = start.size.unwrap_or_default();
        // Even if this is a split from a shell that has wandered out of it.
        spec.workspace =
            tab::workspace().map_or(spec.workspace, |folder| folder.to_string_lossy().into_owned());
        if tab.by_program {
            spec.tags.insert(Tab::TAG.to_owned(), Tab::PROGRAM.to_owned());
        }
        let tab = Tab { only_existing: mistake.is_some(), ..tab };
        match self.ask_about(&Request::OpenTab { tab, spec: Box::new(spec), start }).await {
            Err(fault) if fault.kind == FaultKind::Invalid => Err(mistake.unwrap_or(fault)),
            answer => Ok(answer?.record),
        }
    }

    /// Sets or removes the [`Tab::TAG`] of a shell that a tab made. Other sessions are never adopted anyway.
    pub async fn tag_tab(&self, record: &Record, value: Option<&str>) -> Result<()> {
        if record.spec.adoptable {
            let tags = [(Tab::TAG.to_owned(), value.map(str::to_owned))].into();
            self.set(record, Change { tags, ..Change::default() }).await?;
        }
        Ok(())
    }
}
