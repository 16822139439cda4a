//! The terminal of the process that called `tmux`.

use persist_model::holder::Attach;
use persist_model::{Record, Result, Size};

pub trait Output {
    fn size(&self) -> Option<Size>;

    fn print(&self, bytes: &[u8]);

    /// An error's message, without its newline.
    fn complain(&self, message: &str);
}

/// What only the front end can do with this process's terminal.
pub trait Console: Output {
    /// Shows the session until it ends, which gives true, until it is detached, or until `leave` resolves.
    fn attach(
        &self,
        record: &Record,
        options: Attach,
        leave: impl Future<Output = ()>,
    ) -> impl Future<Output = Result<bool>>;
}
