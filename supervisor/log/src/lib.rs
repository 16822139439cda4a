//! A session's log on disk: a folder of segments, each a run of checksummed frames, which is only ever appended to.
//!
//! One [`Writer`] adds to it, and keeps all logs within their limits. Any process may read it, with no lock.

mod frame;
mod markup;
mod quota;
mod reader;
mod scan;
mod screen;
mod segment;
mod writer;

pub use quota::{Quota, trim};
pub use reader::Log;
pub use scan::PlainText;
pub use writer::Writer;
