//! Which workspace a directory belongs to.

use std::path::Path;

use crate::project;

/// The editor's folder, if an editor's terminal says that `cwd` is in one. Else the nearest folder with a project
/// file or a git repository, else `cwd` itself.
pub fn workspace_of(cwd: &Path) -> String {
    let cwd = cwd.canonicalize().unwrap_or_else(|_| cwd.to_owned());
    let editor = persist_editor::tab::workspace();
    let is_root = |folder: &&Path| project::file_in(folder).is_some() || folder.join(".git").exists();
    let root =
        editor.as_deref().filter(|folder| cwd.starts_with(folder)).or_else(|| cwd.ancestors().find(is_root));
    root.unwrap_or(&cwd).to_string_lossy().into_owned()
}
