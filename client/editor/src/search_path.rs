//! Finding a program on `PATH`.

use std::env;
use std::path::PathBuf;

/// The files that `program`, a bare name or an absolute path, can mean.
pub fn on_path(program: &str) -> impl Iterator<Item = PathBuf> {
    let folders: Vec<PathBuf> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    folders
        .into_iter()
        .map(move |folder| folder.join(program))
        .filter(|path| path.is_absolute() && path.is_file())
}
