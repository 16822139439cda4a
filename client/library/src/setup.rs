//! Choosing the launcher that keeps sessions alive on this host, and setting the host up for it.

use std::fs;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use futures_util::future::BoxFuture;
use persist_model::supervisor::Request;
use persist_model::{Context, FaultKind, Launcher, Result};
use persist_system::cgroup::Cgroup;
use persist_system::daemon::{SERVICE_UNIT, SOCKET_UNIT};
use persist_system::{Logind, Manager, RuntimeDir, UnitFiles, WEB_UNIT, daemon, private_dir, write_private};
use persist_wire::{Backoff, Connection, Hello, call_supervisor};
use serde::{Deserialize, Serialize};

use crate::Client;

const MANAGER_POLLS: Backoff = Backoff::new(Duration::from_millis(10), Duration::from_millis(200))
    .giving_up_after(Duration::from_secs(10));

/// What the manager and logind said at the last set-up.
#[derive(Serialize, Deserialize)]
struct Prepared {
    user: String,
    folder: PathBuf,
    packaged: Option<PathBuf>,
}

impl Prepared {
    fn file(runtime: &RuntimeDir) -> PathBuf {
        runtime.0.join("prepared")
    }

    fn read(runtime: &RuntimeDir) -> Option<Self> {
        serde_json::from_slice(&fs::read(Self::file(runtime)).ok()?).ok()
    }
}

impl Client {
    /// Does whatever set-up is missing, and says so in one line if there was any.
    pub async fn prepare(&self) -> Result<Launcher> {
        if let Err(error) = self.paths.note_homes() {
            tracing::debug!("cannot note where the store is: {error}");
        }
        if self.is_still_prepared().await { Ok(Launcher::Systemd) } else { self.boxed_preparation().await }
    }

    /// Whether nothing has changed since a set-up of this boot. Files alone tell that, with no call on D-Bus.
    async fn is_still_prepared(&self) -> bool {
        let runtime = self.paths.runtime(Launcher::Systemd);
        let Some(Prepared { user, folder, packaged }) = Prepared::read(&runtime) else { return false };
        let units = UnitFiles::at(&self.paths, folder, packaged);
        Logind::has_linger_file(&user)
            && daemon::installed().is_ok_and(|daemon| units.is_installed(&daemon))
            && Connection::dial(&runtime.supervisor_socket()).await.is_ok()
    }

    /// D-Bus is then compiled here, and not again in every front end.
    fn boxed_preparation(&self) -> BoxFuture<'_, Result<Launcher>> {
        Box::pin(self.prepare_afresh())
    }

    async fn prepare_afresh(&self) -> Result<Launcher> {
        let mut done = Vec::new();
        let manager = match self.manager(&mut done).await {
            Ok(manager) => manager,
            Err(fault) => {
                if fault.kind != FaultKind::Unsupported {
                    self.notify(&format!(
                        "the systemd user manager is not usable ({fault}); see `persist doctor`"
                    ));
                }
                if self.login_will_be_killed().await {
                    self.notify(
                        "sessions will end when you log out: this host kills processes then, and you have no systemd \
                         user manager; `persist doctor` gives the command for an administrator",
                    );
                }
                return Ok(Launcher::Direct);
            }
        };
        let (launcher, user) = match Logind::connect().await {
            Ok(logind) => (self.choose(&logind, &mut done).await, logind.user().await),
            // Without logind the manager cannot be made to linger, and logout kills no process.
            Err(_) => (Launcher::Direct, String::new()),
        };
        let socket = self.paths.runtime(Launcher::Systemd).supervisor_socket();
        let listening = async || Connection::dial(&socket).await.is_ok();
        if launcher == Launcher::Direct {
            if self.paths.runtime(Launcher::Direct).supervisor_socket() != socket && socket.exists() {
                stop_units(&manager).await;
            }
            return Ok(launcher);
        }
        let _turn = self.await_turn().await;
        let note = Prepared::file(&self.paths.runtime(Launcher::Systemd));
        // Until the manager has been reloaded, files that look right must make no other command skip its turn.
        _ = fs::remove_file(&note);
        let units = UnitFiles::locate(&manager, &self.paths).await?;
        let changed = match units.install(&daemon::installed()?) {
            Ok(changed) => changed,
            // A full disk must not keep the user from a session.
            Err(fault) if listening().await => {
                self.notify(&format!(
                    "the user units are out of date ({fault}); `persist setup` tries again"
                ));
                false
            }
            Err(fault) => {
                self.notify(&format!(
                    "{fault}; until that is mended, sessions are not units, and logout may end them"
                ));
                return Ok(Launcher::Direct);
            }
        };
        if changed {
            manager.reload().await?;
            // A running supervisor may be another binary, or have other paths.
            _ = manager.stop(SERVICE_UNIT).await;
            done.insert(0, format!("installed user units in {}", units.folder().display()));
        }
        if !listening().await {
            // Another persist may have written the units a moment ago. And the socket's file may have been deleted.
            manager.reload().await?;
            stop_units(&manager).await;
            manager.reset_failed(SOCKET_UNIT).await;
            manager.start(SOCKET_UNIT).await?;
        }
        let (folder, packaged) = (units.folder().to_owned(), units.packaged().map(Path::to_owned));
        if let Ok(text) = serde_json::to_vec(&Prepared { user, folder, packaged }) {
            _ = fs::write(note, text);
        }
        if !done.is_empty() {
            self.notify(&format!("{} (`persist setup --undo` reverses this)", done.join(", and ")));
        }
        Ok(launcher)
    }

    /// A system service or cron has no login, and so no user manager until lingering starts one.
    async fn manager(&self, done: &mut Vec<String>) -> Result<Manager> {
        let manager = Manager::of_this_home(&self.paths).await;
        if manager.is_ok() || !self.paths.is_logins_own() {
            return manager;
        }
        let Ok(logind) = Logind::connect().await else { return manager };
        // Another persist may turn lingering on at any moment, so these are asked in the order in which they change.
        let may_start = self.may_start_manager();
        let is_coming = if logind.lingers().await {
            logind.is_starting_manager().await
        } else {
            may_start && self.turn_linger_on(&logind, done).await
        };
        let mut polls = MANAGER_POLLS;
        loop {
            let manager = Manager::of_this_home(&self.paths).await;
            if manager.is_ok() || !is_coming {
                return manager;
            }
            if !polls.wait().await {
                self.notify("lingering is on, but no user manager has started; see `persist doctor`");
                return manager;
            }
        }
    }

    /// Whether this user has no runtime directory yet, and a manager would have our home: a scratch one changes nothing.
    pub(crate) fn may_start_manager(&self) -> bool {
        let is_accounts_home = || {
            let uid = rustix::process::getuid().as_raw().to_string();
            let entry = Command::new("getent").args(["passwd", &uid]).output().map(|getent| getent.stdout);
            let entry = String::from_utf8(entry.unwrap_or_default()).unwrap_or_default();
            entry.split(':').nth(5).is_some_and(|home| self.paths.home == Path::new(home))
        };
        self.paths.xdg_runtime.as_ref().is_some_and(|runtime| !runtime.exists()) && is_accounts_home()
    }

    async fn turn_linger_on(&self, logind: &Logind, done: &mut Vec<String>) -> bool {
        let is_on = logind.set_linger(true).await;
        if is_on {
            _ = private_dir(&self.paths.state()).map(|()| write_private(&self.linger_mark(), b""));
            done.push("turned lingering on, so that sessions outlive your logins".to_owned());
        }
        is_on
    }

    async fn login_will_be_killed(&self) -> bool {
        self.paths.is_logins_own()
            && Cgroup::of(std::process::id()).is_some_and(|cgroup| cgroup.is_login())
            && async { Logind::connect().await?.kills_at_logout().await }.await == Ok(true)
    }

    /// Set-up restarts the supervisor, which must not happen under a command that has just finished its own.
    async fn await_turn(&self) -> Option<fs::File> {
        let runtime = self.paths.runtime(Launcher::Systemd);
        runtime.create().ok()?;
        let file = fs::File::options()
            .append(true)
            .create(true)
            .mode(0o600)
            .open(runtime.0.join("setup.lock"))
            .ok()?;
        tokio::task::spawn_blocking(move || file.lock().ok().map(|()| file)).await.ok()?
    }

    async fn choose(&self, logind: &Logind, done: &mut Vec<String>) -> Launcher {
        if logind.lingers().await || self.turn_linger_on(logind, done).await {
            return Launcher::Systemd;
        }
        if logind.kills_at_logout().await == Ok(false) {
            return Launcher::Direct;
        }
        self.notify(&format!(
            "sessions will end when you log out: this host kills processes then, and you may not turn lingering on; \
             an administrator must run `loginctl enable-linger {}`",
            logind.user().await
        ));
        // Under the manager, sessions last until the user's last login ends, rather than this one.
        Launcher::Systemd
    }

    /// Exists if it was persist that turned lingering on.
    fn linger_mark(&self) -> PathBuf {
        self.paths.state().join("turned-linger-on")
    }

    /// `prepare`, and then a supervisor of this very version.
    pub async fn set_up(&self) -> Result<Launcher> {
        _ = fs::remove_file(Prepared::file(&self.paths.runtime(Launcher::Systemd)));
        let launcher = self.prepare().await?;
        if let Some(mut running) = daemon::find_supervisor(&self.paths).await?
            && running.peer_version() != Hello::ours().version
        {
            call_supervisor(&mut running, &Request::Yield).await?;
        }
        Ok(launcher)
    }

    /// Reverses what `prepare` did, and nothing else. Returns what it undid.
    pub async fn undo_setup(&self) -> Result<Vec<String>> {
        let mut undone = Vec::new();
        if self.disable_gateway().await? {
            undone.push("turned remote access off".to_owned());
        }
        let Ok(manager) = Manager::of_this_home(&self.paths).await else { return Ok(undone) };
        let running = manager.active_units("persist@*.service").await?.len();
        let units = UnitFiles::locate(&manager, &self.paths).await?;
        _ = manager.stop(WEB_UNIT).await;
        stop_units(&manager).await;
        if units.uninstall()? {
            manager.reload().await?;
            undone.push(format!(
                "removed persist's units and boot declarations from {}",
                units.folder().display()
            ));
        }
        if self.linger_mark().exists() {
            if !Logind::connect().await?.set_linger(false).await {
                return Err(
                    FaultKind::Failed.because("cannot turn lingering off; run `loginctl disable-linger`")
                );
            }
            fs::remove_file(self.linger_mark()).context(self.linger_mark().display())?;
            undone.push("turned lingering off".to_owned());
            if running > 0 {
                self.notify(&format!(
                    "the sessions that are running ({running}) will now end when you log out"
                ));
            }
        }
        Ok(undone)
    }
}

/// Units that are not loaded are as good as stopped.
async fn stop_units(manager: &Manager) {
    _ = manager.stop(SOCKET_UNIT).await;
    _ = manager.stop(SERVICE_UNIT).await;
}
