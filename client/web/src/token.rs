//! The secret that every request for data must carry.
//!
//! Its file is the only copy, so a rotation holds from the next request on, in every server.

use std::fs;
use std::path::{Path, PathBuf};

use persist_client::Folders;
use persist_client::os::write_private;
use persist_model::{Context, FaultKind, Result};
use ring::rand::{SecureRandom, SystemRandom};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use subtle::ConstantTimeEq;
use tokio::io::Interest;
use tokio::sync::Notify;

use crate::machine::state_folder;

const BYTES: usize = 20;

pub struct Token {
    file: PathBuf,
    changed: Notify,
}

impl Token {
    /// Makes one if there is none.
    pub fn open(folders: &Folders) -> Result<Self> {
        let token = Self { file: state_folder(folders)?.join("token"), changed: Notify::new() };
        if !token.file.exists() {
            token.rotate()?;
        }
        Ok(token)
    }

    pub fn file(&self) -> &Path {
        &self.file
    }

    pub fn read(&self) -> Result<String> {
        let text = fs::read_to_string(&self.file).context(format!("cannot read {}", self.file.display()))?;
        let token = text.trim();
        if !hex::decode(token).is_ok_and(|bytes| bytes.len() >= BYTES) {
            let file = self.file.display();
            return Err(
                FaultKind::Invalid.because(format!("{file} is damaged; run `persist web --rotate-token`"))
            );
        }
        Ok(token.to_owned())
    }

    pub fn rotate(&self) -> Result<()> {
        let mut bytes = [0; BYTES];
        SystemRandom::new()
            .fill(&mut bytes)
            .map_err(|_| FaultKind::Failed.because("the system has no random numbers"))?;
        write_private(&self.file, format!("{}\n", hex::encode(bytes)).as_bytes())
            .context(format!("cannot write {}", self.file.display()))
    }

    pub(crate) fn is(&self, offered: &str) -> bool {
        self.read().is_ok_and(|token| token.as_bytes().ct_eq(offered.as_bytes()).into())
    }

    /// Returns when `offered` is no longer the token.
    pub(crate) async fn revoked(&self, offered: &str) {
        loop {
            let changed = self.changed.notified();
            if !self.is(offered) {
                return;
            }
            changed.await;
        }
    }

    /// Watches the file on behalf of `revoked`, for as long as the future is polled.
    pub(crate) fn follow(&self) -> Result<impl Future<Output = Result<()>>> {
        self.read()?;
        let doing = "cannot watch the token's file";
        let watch = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).context(doing)?;
        let changes = WatchFlags::MOVE | WatchFlags::CLOSE_WRITE | WatchFlags::DELETE;
        inotify::add_watch(&watch, self.file.with_file_name(""), changes).context(doing)?;
        let watch = persist_client::os::readable(watch).context(doing)?;
        Ok(async move {
            let mut events = [0; 1024];
            loop {
                let read = watch.async_io(Interest::READABLE, |fd| Ok(rustix::io::read(fd, &mut events)?));
                read.await.context(doing)?;
                self.changed.notify_waiters();
            }
        })
    }
}
