//! This process's debug log, and reading that of the daemons. Reading works even if the supervisor does not.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use persist_model::{Context, FaultKind, Launcher, Result, SessionName};
pub use persist_system::log::{flush, init_client as init};
use persist_system::{Manager, process};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

use crate::Client;

pub enum Log {
    /// The log is that of these user units, in the journal.
    Journal(Vec<String>),
    File(LogFile),
}

impl Client {
    /// Has this process write to the daemons' log.
    pub fn log_as_daemon(&self) {
        persist_system::log::init(&self.paths, Launcher::Direct);
    }

    /// The whole log, or one session's, even if it has been removed.
    pub async fn log(&self, session: Option<SessionName>) -> Result<Log> {
        let found = match &session {
            Some(name) => self.find(name).await.ok(),
            None => None,
        };
        let (place, name) = found.map_or((None, session), |record| (record.place, Some(record.name)));
        let in_journal = match &place {
            Some(place) => place.launcher == Launcher::Systemd,
            None => {
                Manager::of_this_home(&self.paths).await.is_ok()
                    && self.paths.runtime(Launcher::Systemd).supervisor_socket().exists()
            }
        };
        if !in_journal || !can_read_journal() {
            return LogFile::open(self.paths.log_file(), name).map(Log::File);
        }
        Ok(Log::Journal(match place.map(|place| place.instance).or(name) {
            Some(name) => vec![name.unit()],
            None => vec!["persistd.service".to_owned(), "persist@*.service".to_owned()],
        }))
    }
}

/// A volatile journal has no files of the user's own, and only some groups may read the system's.
fn can_read_journal() -> bool {
    let last = std::process::Command::new("journalctl")
        .args(["--quiet", "--lines=1", "--identifier=persistd"])
        .output();
    last.is_ok_and(|last| !last.stdout.is_empty())
}

/// The log's file, followed through its rotations.
pub struct LogFile {
    path: PathBuf,
    file: File,
    /// Only the lines about this session are wanted.
    session: Option<SessionName>,
    unfinished: Vec<u8>,
    watch: Option<OwnedFd>,
}

impl LogFile {
    fn open(path: PathBuf, session: Option<SessionName>) -> Result<Self> {
        let file = match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return Err(FaultKind::NotFound
                    .because("there is no log yet; `persist attach NAME` starts a session"));
            }
            opened => opened.context(format!("cannot read {}", path.display()))?,
        };
        Ok(Self { path, file, session, unfinished: Vec::new(), watch: None })
    }

    /// The lines that have been written since the last call.
    pub fn read(&mut self) -> Result<Vec<String>> {
        self.fill().context(format!("cannot read {}", self.path.display()))?;
        let end = self.unfinished.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        let finished: Vec<u8> = self.unfinished.drain(..end).collect();
        // A line is a time, a level, and a message that begins with the session's name if it is about one.
        let subject = self.session.as_ref().map(|name| format!("{name}:"));
        let is_wanted =
            |line: &&str| subject.is_none() || line.split_whitespace().nth(2) == subject.as_deref();
        Ok(String::from_utf8_lossy(&finished).lines().filter(is_wanted).map(str::to_owned).collect())
    }

    fn fill(&mut self) -> io::Result<()> {
        // Rotation is checked for first, so that the old file's last lines are not missed.
        let open = self.file.metadata()?;
        let rotated = process::identity(&self.path).is_some_and(|named| named != (open.dev(), open.ino()));
        self.file.read_to_end(&mut self.unfinished)?;
        if rotated {
            self.file = File::open(&self.path)?;
            self.file.read_to_end(&mut self.unfinished)?;
        }
        Ok(())
    }

    /// Blocks until there may be more to read.
    pub fn wait(&mut self) -> Result<()> {
        let doing = "cannot watch the log";
        if let Some(watch) = &self.watch {
            return rustix::io::retry_on_intr(|| rustix::io::read(watch, &mut [0; 4096]))
                .map(drop)
                .context(doing);
        }
        // The first call returns at once, since lines may have come before the watch began.
        let watch = inotify::init(CreateFlags::CLOEXEC).context(doing)?;
        inotify::add_watch(&watch, self.path.with_file_name(""), WatchFlags::MODIFY).context(doing)?;
        self.watch = Some(watch);
        Ok(())
    }
}
