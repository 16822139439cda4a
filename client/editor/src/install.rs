//! Finding the editor whose terminal this is, and its shell integration.
//!
//! VS Code injects its scripts only into a profile whose program is a shell. So persist has the session's shell
//! read them, from the editor's own files.

use std::env;
use std::fs;
use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};

use persist_model::holder::{EDITOR_VAR, NONCE_VAR};
use persist_model::{Launch, editor_script_folders};

pub struct Install {
    /// Spelled as the environment spells it, so that the paths under it can be recognised.
    pub root: PathBuf,
}

impl Install {
    /// `None` outside an editor's terminal.
    pub fn of_this_terminal() -> Option<Self> {
        env::var_os("TERM_PROGRAM").filter(|program| program == "vscode")?;
        let path = env::var_os("PATH").unwrap_or_default();
        let server = env::split_paths(&path).filter(|folder| folder.ends_with("bin/remote-cli"));
        let named =
            ["VSCODE_GIT_ASKPASS_MAIN", EDITOR_VAR].into_iter().filter_map(env::var_os).map(PathBuf::from);
        // A desktop editor puts nothing on PATH, but is itself the parent of a tab.
        let parent = fs::read_link(format!("/proc/{}/exe", parent_id())).ok();
        let desktop = parent.map(|program| program.with_file_name("resources/app"));
        server.chain(named).chain(desktop).find_map(|hint| hint.ancestors().find_map(Self::at))
    }

    fn at(root: &Path) -> Option<Self> {
        let has_scripts = |folder: &PathBuf| folder.join("shellIntegration-bash.sh").is_file();
        (root.is_absolute() && editor_script_folders(root).iter().any(has_scripts))
            .then(|| Self { root: root.to_owned() })
    }

    /// Makes a launch follow the editor through upgrades and, if it is an interactive shell, report to it.
    pub fn integrate(&self, launch: &mut Launch) {
        launch.set_var(EDITOR_VAR, &self.root);
        let has_only_options =
            launch.command.iter().skip(1).all(|word| word.as_encoded_bytes().starts_with(b"-"));
        if ["bash", "zsh", "fish"].contains(&launch.program().as_str()) && has_only_options {
            launch.set_var(NONCE_VAR, uuid::Uuid::new_v4().to_string());
        }
    }
}
