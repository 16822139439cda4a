//! Finding a program on `PATH`.

use std::env;
use std::path::PathBuf;

use persist_model::{Context, Result};

/// The files that `program`, a bare name or an absolute path, can mean.
pub fn on_path(program: &str) -> impl Iterator<Item = PathBuf> {
    let folders: Vec<PathBuf> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    folders
        .into_iter()
        .map(move |folder| folder.join(program))
        .filter(|path| path.is_absolute() && path.is_file())
}

/// The path by which other programs' settings should name persist.
pub fn own_program() -> Result<PathBuf> {
    let running = env::current_exe().context("cannot tell where persist is")?;
    // A link on PATH outlasts upgrades of the file that it leads to.
    Ok(on_path("persist")
        .find(|path| path.canonicalize().is_ok_and(|path| path == running))
        .unwrap_or(running))
}
