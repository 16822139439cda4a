//! The async runtime of one command.

use persist_model::{Context, Result};

pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().context("cannot start")?;
    let result = runtime.block_on(work);
    // A thread may still be blocked on a terminal that nobody reads.
    runtime.shutdown_background();
    result
}
