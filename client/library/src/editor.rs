//! Sessions for an editor's tabs, and the editor's settings.

pub use persist_editor::{Extensions, ProfileState, SettingsFile, ShellChoice, Window, input, tab};
use persist_model::supervisor::{Change, Request, Start, Tab};
use persist_model::{FaultKind, OsText, Record, Result};
use persist_system::inherit;

use crate::Client;
use crate::open::{self, OpenOptions, Opened};

impl Client {
    /// The session for the tab that this process runs in. `shell` is what to run if that is a new one, and is
    /// empty for the user's own.
    pub async fn open_tab(&self, tab: Tab, shell: Vec<OsText>, start: Start) -> Result<Record> {
        // A mistake in the settings keeps nobody from their work, but a new shell must not ignore a misspelt limit.
        let mistake = self.config().err();
        let mut spec = Self::spec_with(&self.quiet().usable_config(), shell, Some(&inherit::usable_dir()))?;
        spec.launch.plain_shell = true;
        self.folders().offer_tmux(&mut spec.launch, None)?;
        spec.size = start.size.unwrap_or_default();
        // Even if this is a split from a shell that has wandered out of it.
        spec.workspace =
            tab::workspace().map_or(spec.workspace, |folder| folder.to_string_lossy().into_owned());
        if tab.by_program {
            spec.tags.insert(Tab::TAG.to_owned(), Tab::PROGRAM.to_owned());
        }
        let start = Start { variables: Some(self.terminal_variables()), ..start };
        let tab = Tab { only_existing: mistake.is_some(), ..tab };
        match self.ask_about(&Request::OpenTab { tab, spec: Box::new(spec), start }).await {
            Err(fault) if fault.kind == FaultKind::Invalid => Err(mistake.unwrap_or(fault)),
            answer => Ok(answer?.record),
        }
    }

    /// Starts a named shell that has ended. The supervisor has already restored a shell that a tab made.
    pub async fn restore_for_tab(&self, record: Record, start: Start) -> Result<Record> {
        if record.spec.adoptable || open::decide(&record, OpenOptions::default()) != Opened::Restored {
            return Ok(record);
        }
        Ok(self.start(&record, start).await?.record)
    }

    /// The settings files that the profile belongs in: each server's, else each desktop editor's.
    pub fn editor_settings(&self) -> Vec<SettingsFile> {
        SettingsFile::find(&self.paths)
    }

    /// Every settings file that may hold the profile.
    pub fn all_editor_settings(&self) -> Vec<SettingsFile> {
        SettingsFile::all(&self.paths)
    }

    pub fn editor_profiles(&self) -> Vec<(SettingsFile, ProfileState)> {
        persist_editor::survey(&self.paths)
    }

    /// Returns whether the file changed.
    pub fn install_profile(&self, file: &SettingsFile, shell: &ShellChoice) -> Result<bool> {
        file.install(&self.paths, shell)
    }

    /// Returns whether the file changed.
    pub fn uninstall_profile(&self, file: &SettingsFile) -> Result<bool> {
        file.uninstall(&self.paths)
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
