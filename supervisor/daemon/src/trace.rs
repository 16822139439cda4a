//! Leaving a trace of the errors that are ignored.

use std::fmt::Display;
use std::io;
use std::path::Path;

pub trait OrDebug<T> {
    /// Logs an error at the debug level, after what was being done, and drops it.
    fn or_debug(self, doing: impl Display) -> Option<T>;
}

impl<T, E: Display> OrDebug<T> for Result<T, E> {
    fn or_debug(self, doing: impl Display) -> Option<T> {
        self.inspect_err(|error| tracing::debug!("{doing}: {error}")).ok()
    }
}

/// Removes a file or a folder that need not exist.
pub fn remove(path: &Path) {
    let is_folder = path.symlink_metadata().is_ok_and(|meta| meta.is_dir());
    let removed = if is_folder { std::fs::remove_dir_all(path) } else { std::fs::remove_file(path) };
    if !removed.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
        removed.or_debug(format_args!("removing {}", path.display()));
    }
}
