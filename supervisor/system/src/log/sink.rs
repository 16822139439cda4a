//! Where log lines are written. Any of these may block.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use persist_model::Timestamp;
use tracing::{Dispatch, Level};
use tracing_subscriber::prelude::*;

use crate::process::identity;

/// Past this the file becomes `persistd.log.1`, replacing the one before.
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_LINE_BYTES: usize = 4096;

pub struct Line {
    time: Timestamp,
    level: Level,
    text: String,
}

impl Line {
    /// A path in `text` can neither start another line nor reach a terminal as an escape sequence.
    pub fn new(level: Level, text: String) -> Self {
        let text = text[..text.floor_char_boundary(MAX_LINE_BYTES)].replace(char::is_control, " ");
        Self { time: Timestamp::now(), level, text }
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} {:>5} {}", self.time, self.level, self.text)
    }
}

pub enum Sink {
    /// A subscriber that only the log's thread uses.
    Journal(Dispatch),
    File(PathBuf),
    Stderr,
}

impl Sink {
    pub fn journal() -> Option<Self> {
        let layer = tracing_journald::layer().ok()?.with_syslog_identifier("persistd".to_owned());
        Some(Self::Journal(tracing_subscriber::registry().with(layer).into()))
    }

    /// A failure to log has nowhere to be reported.
    pub fn write(&self, line: &Line) {
        let Line { level, text, .. } = line;
        match self {
            Self::Journal(journal) => tracing::dispatcher::with_default(journal, || match *level {
                Level::ERROR => tracing::error!("{text}"),
                Level::WARN => tracing::warn!("{text}"),
                Level::INFO => tracing::info!("{text}"),
                _ => tracing::debug!("{text}"),
            }),
            Self::File(path) => _ = append(path, &line.to_string(), MAX_FILE_BYTES),
            Self::Stderr => _ = io::stderr().write_all(line.to_string().as_bytes()),
        }
    }
}

/// Opens the file for each line, since every daemon shares it and any of them may rotate it.
fn append(path: &Path, line: &str, limit: u64) -> io::Result<()> {
    let open = || File::options().append(true).create(true).mode(0o600).open(path);
    let mut file = open()?;
    let meta = file.metadata()?;
    if meta.len() > limit && file.try_lock().is_ok() {
        // Another process may have rotated it since we opened it. A second rename would lose the full file.
        if identity(path) == Some((meta.dev(), meta.ino())) {
            fs::rename(path, path.with_added_extension("1"))?;
        }
        file = open()?;
    }
    file.write_all(line.as_bytes())
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn writers_that_find_the_file_full_together_lose_no_line() {
        let folder = tempfile::tempdir().unwrap();
        let (path, old) = (folder.path().join("log"), folder.path().join("log.1"));
        for _ in 0..300 {
            fs::write(&path, "x".repeat(100)).unwrap();
            let together = Barrier::new(4);
            std::thread::scope(|threads| {
                for _ in 0..4 {
                    threads.spawn(|| {
                        together.wait();
                        append(&path, "y", 99).unwrap();
                    });
                }
            });
            assert_eq!(fs::read(&path).unwrap().len() + fs::read(&old).unwrap().len(), 104);
        }
    }
}
