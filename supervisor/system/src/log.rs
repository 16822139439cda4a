//! Where the daemons' log lines go: the journal under systemd, a file otherwise.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use persist_model::Launcher;

use crate::Paths;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::prelude::*;

/// Past this the file becomes `persistd.log.1`, replacing the one before.
const MAX_BYTES: u64 = 1 << 20;

pub fn init(paths: &Paths, launcher: Launcher) {
    let journal = (launcher == Launcher::Systemd).then(tracing_journald::layer).and_then(Result::ok);
    let journal =
        journal.map(|layer| layer.with_field_prefix(None).with_syslog_identifier("persistd".to_owned()));
    let path = paths.log_file();
    let file = journal.is_none().then(|| {
        tracing_subscriber::fmt::layer().with_target(false).with_writer(move || LogFile(path.clone()))
    });
    tracing_subscriber::registry().with(journal).with(file).with(LevelFilter::INFO).init();
    std::panic::set_hook(Box::new(|panic| {
        // The message may quote a session's output, so only the place is logged.
        tracing::error!(
            "internal error at {}",
            panic.location().map(ToString::to_string).unwrap_or_default()
        );
    }));
}

/// Opened for each line, since every holder shares the file and any of them may rotate it.
struct LogFile(PathBuf);

impl Write for LogFile {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if fs::metadata(&self.0).is_ok_and(|meta| meta.len() > MAX_BYTES) {
            _ = fs::rename(&self.0, self.0.with_added_extension("1"));
        }
        OpenOptions::new().append(true).create(true).mode(0o600).open(&self.0)?.write(line)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
