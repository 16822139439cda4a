//! Making `tmux` mean this program, for a session or for the whole account.

use std::fs;
use std::path::{Path, PathBuf};

use persist_model::layout::Id;
use persist_model::{Context, FaultKind, Launch, Record, Result, SessionId};
use persist_system::{private_dir, write_private};

use crate::{Folders, command_line};

/// The pane ids that sessions get before they are panes. A server's own count never comes this far.
const RESERVED_PANES: std::ops::Range<Id> = 1_000_000..1_000_000_000;

impl Folders {
    fn tmux(&self) -> PathBuf {
        self.state().join("tmux")
    }

    /// The path that stands for the server which `tmux -L` names.
    pub fn tmux_socket(&self, name: &str) -> PathBuf {
        self.tmux().join("sockets").join(name)
    }

    fn account_link(&self) -> PathBuf {
        self.home().join(".local/bin/tmux")
    }

    fn sessions_marker(&self) -> PathBuf {
        self.tmux().join("in-sessions")
    }

    /// Makes `tmux` mean this program for the whole account, and returns the link that does.
    pub fn enable_tmux(&self) -> Result<PathBuf> {
        let link = self.account_link();
        if link.symlink_metadata().is_ok() && !is_ours(&link) {
            let message = format!(
                "{} is another program; move it away, or use `persist tmux enable --sessions`",
                link.display()
            );
            return Err(FaultKind::Exists.because(message));
        }
        let bin = self.home().join(".local/bin");
        fs::create_dir_all(&bin).context(format!("cannot make {}", bin.display()))?;
        link_to_self(&bin).map(|()| link)
    }

    /// Makes `tmux` mean this program in the sessions that are made from now on, and each of those a pane to it.
    pub fn enable_tmux_in_sessions(&self) -> Result<()> {
        private_dir(&self.tmux())?;
        write_private(&self.sessions_marker(), b"")
            .context(format!("cannot write {}", self.sessions_marker().display()))
    }

    /// Undoes both. Returns whether either was enabled.
    pub fn disable_tmux(&self) -> Result<bool> {
        let link = Some(self.account_link()).filter(|link| is_ours(link));
        let files: Vec<PathBuf> =
            link.into_iter().chain(Some(self.sessions_marker()).filter(|file| file.exists())).collect();
        for file in &files {
            fs::remove_file(file).context(format!("cannot remove {}", file.display()))?;
        }
        Ok(!files.is_empty())
    }

    /// If that is enabled, gives a new session a pane's variables. It becomes a pane when it first calls `tmux`.
    /// A launch that replaces an `earlier` one stays the same pane.
    pub(crate) fn offer_tmux(&self, launch: &mut Launch, earlier: Option<&Launch>) -> Result<()> {
        if launch.var("TMUX").is_some() || !self.sessions_marker().exists() {
            return Ok(());
        }
        let pane = RESERVED_PANES.start + (SessionId::random().0 % RESERVED_PANES.len() as u64) as Id;
        launch.set_var("TMUX", format!("{},0,0", self.tmux_socket("default").display()));
        launch.set_var("TMUX_PANE", format!("%{pane}"));
        for name in ["TMUX", "TMUX_PANE"] {
            earlier
                .and_then(|earlier| earlier.var(name))
                .into_iter()
                .for_each(|value| launch.set_var(name, value.clone()));
        }
        self.put_tmux_first(launch)
    }

    /// Makes `tmux` in a pane mean this program, even after start-up files that replace `PATH`, as Debian's do.
    pub fn put_tmux_first(&self, launch: &mut Launch) -> Result<()> {
        let folder = self.tmux();
        let bin = folder.join("bin");
        private_dir(&bin)?;
        link_to_self(&bin)?;
        let path = launch.var("PATH").cloned().unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
        let others = std::env::split_paths(&*path).filter(|entry| *entry != bin);
        let path = std::env::join_paths([bin.clone()].into_iter().chain(others));
        launch.set_var("PATH", path.context(format!("cannot put {} in PATH", bin.display()))?);

        let bin = command_line(&[bin.to_string_lossy()]);
        let script = |name: &str, text: String| -> Result<PathBuf> {
            let file = folder.join(name);
            if fs::read_to_string(&file).ok().as_ref() != Some(&text) {
                write_private(&file, text.as_bytes()).context(format!("cannot write {}", file.display()))?;
            }
            Ok(file)
        };
        let prepend = format!("case $PATH in {bin}:*) ;; *) PATH={bin}:$PATH ;; esac");
        let after = match launch.program().as_str() {
            "fish" => Some(script("path.fish", format!("set -gx PATH {bin} $PATH\n"))?),
            "bash" | "zsh" => Some(script("path.sh", format!("{prepend}\n"))?),
            _ => None,
        };
        after.into_iter().for_each(|file| launch.set_var("PERSIST_SHELL_AFTER", file));
        // Agents run their commands with `bash -lc`, which reads this after the profile.
        if launch.var("BASH_ENV").is_none() {
            launch.set_var(
                "BASH_ENV",
                script("login.bash", format!("if shopt -q login_shell; then {prepend}; fi\n"))?,
            );
        }
        Ok(())
    }
}

/// Whether `record` was given the id of a pane that it is yet to become.
pub fn is_offered_pane(record: &Record, pane: Id) -> bool {
    RESERVED_PANES.contains(&pane) && record.spec.launch.var("TMUX_PANE") == Some(&format!("%{pane}").into())
}

/// A link to persist, even to one that has been moved or removed.
fn is_ours(link: &Path) -> bool {
    fs::read_link(link).is_ok_and(|target| target.ends_with("persist"))
}

fn link_to_self(bin: &Path) -> Result<()> {
    let (link, draft) = (bin.join("tmux"), bin.join(format!(".tmux-{}", std::process::id())));
    let relink = || {
        let program = std::env::current_exe()?;
        if fs::read_link(&link).is_ok_and(|target| target == program) {
            return Ok(());
        }
        _ = fs::remove_file(&draft);
        std::os::unix::fs::symlink(program, &draft).and_then(|()| fs::rename(&draft, &link))
    };
    relink().context(format!("cannot make {}", link.display()))
}
