//! The terminal of the process that called `tmux`.

use persist_model::{Record, Result, Size};

/// What only the front end can do with this process's terminal.
pub trait Console {
    fn size(&self) -> Option<Size>;

    fn print(&self, bytes: &[u8]);

    /// Shows the session until it ends, which gives true, or is detached.
    fn attach(&self, record: &Record, read_only: bool) -> impl Future<Output = Result<bool>>;
}
