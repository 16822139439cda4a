//! What a pane runs, in what environment, and as which persist session.

use std::fs;
use std::path::{Path, PathBuf};

use persist_client::os::{private_dir, write_private};
use persist_client::{Folders, command_line, os, workspace_of};
use persist_model::supervisor::{Start, Summary};
use persist_model::{Context, FaultKind, Launch, OsText, Result, SessionName, Size, Spec};

use crate::call::Call;
use crate::options::{Scope, Table};
use crate::server::PanePath;
use crate::store::{self, PANE_TAG};
use crate::syntax::Command;

/// The shells that persist follows command by command.
const SHELLS: &[&str] = &["bash", "zsh", "fish"];

impl Call<'_> {
    /// Where `-c` says, or else where the caller is. As in tmux, a directory that is not there means home.
    pub fn directory(&self, command: &Command, place: Option<PanePath>) -> Result<PathBuf> {
        let given = command.value('c').map(|template| self.expand(template, place)).transpose()?;
        let here = os::current_dir().unwrap_or_default();
        let directory = given.map_or(here.clone(), |given| here.join(given));
        let usable = directory.is_absolute() && directory.is_dir();
        Ok(if usable { directory.components().collect() } else { self.client.folders().home().to_owned() })
    }

    /// The spec for the command of the pane at `place`. `command` has the `-e` flags.
    pub fn spec(&self, place: PanePath, directory: &Path, command: &Command) -> Result<Spec> {
        let server = &self.server;
        let shell = server.option("default-shell", Some(place)).unwrap_or_default();
        let words = &server.panes[&place.pane].command;
        let mut spec = self.client.spec(program(&shell, words), Some(directory))?;
        let launch = &mut spec.launch;
        launch.plain_shell = words.is_empty();
        for (name, value) in server.environment.iter().chain(&server.sessions[&place.session].environment) {
            match value {
                Some(value) => launch.give(name, value),
                None => _ = launch.remove_var(name),
            }
        }
        assignments(command).for_each(|(name, value)| launch.give(name, value));
        launch.set_var("SHELL", shell);
        launch.set_var("TMUX", format!("{},{},{}", self.socket, server.pid, place.session));
        launch.set_var("TMUX_PANE", format!("%{}", place.pane));
        put_tmux_first(&self.client.folders(), launch)?;
        Ok(spec)
    }

    /// Starts the persist session of a pane that has just been put in the tree, or else takes the pane out again.
    pub async fn start(
        &mut self,
        place: PanePath,
        directory: &Path,
        size: Size,
        command: &Command,
    ) -> Result<()> {
        let default = self.server.option("default-command", Some(place)).filter(|line| !line.is_empty());
        let given = Some(command.words.clone()).filter(|words| words.iter().any(|word| !word.is_empty()));
        self.server.pane_mut(place).command = given.unwrap_or_else(|| default.into_iter().collect());
        match self.create(place, directory, size, command).await {
            Ok(summary) => {
                let notes = self.client.folders().notes(summary.record.id);
                self.server.summaries.insert(place.pane, summary);
                private_dir(&notes)
            }
            Err(fault) => {
                self.server.remove(&[place]);
                Err(fault)
            }
        }
    }

    async fn create(
        &self,
        place: PanePath,
        directory: &Path,
        size: Size,
        command: &Command,
    ) -> Result<Summary> {
        let server = &self.server;
        let mut spec =
            Spec { size, label: Some(server.label(place)), ..self.spec(place, directory, command)? };
        spec.tags.insert(PANE_TAG.to_owned(), format!("%{}", place.pane));
        spec.workspace = match self.own_pane() {
            Some(caller) => server.record(caller).spec.workspace.clone(),
            None => workspace_of(&os::current_dir().unwrap_or_else(|_| directory.to_owned())),
        };
        let limit = server.chosen("history-limit", Table { scope: Scope::Session, place: Some(place) });
        spec.history.lines = limit.and_then(|lines| lines.parse().ok()).unwrap_or(spec.history.lines);
        let start = Start { links: self.client.links(), ..Start::default() };
        let stem = self.stem(place);
        let (mut name, mut attempt) = (stem.clone(), 1);
        loop {
            match self.client.create(name, spec.clone(), false, start.clone()).await {
                Err(fault) if fault.kind == FaultKind::Exists => attempt += 1,
                created => return created,
            }
            name = stem.with_suffix(attempt);
        }
    }

    /// A session's first pane has the session's name, as far as persist allows. The others add their id.
    pub fn stem(&self, place: PanePath) -> SessionName {
        let name = &self.server.sessions[&place.session].name;
        let name = SessionName::nearest(&if name.parse::<u32>().is_ok() {
            format!("tmux-{name}")
        } else {
            name.clone()
        });
        let older =
            self.server.places_where(|other| other.session == place.session && other.pane < place.pane);
        if older.is_empty() { name } else { name.with_suffix(format!("p{}", place.pane)) }
    }
}

pub fn assignments(command: &Command) -> impl Iterator<Item = (&str, &str)> {
    command.values('e').filter_map(|word| word.split_once('=')).filter(|(name, _)| !name.is_empty())
}

/// No words mean a login shell, one is a line for the shell, and more are a program with its arguments.
fn program(shell: &str, words: &[String]) -> Vec<OsText> {
    let words = match words {
        [] if is_known_shell(shell) => vec![shell, "-l"],
        [] => vec![shell],
        // A shell is run directly, so that it gets the hooks that `persist run` needs.
        [line] if is_interactive_shell(line) => line.split_whitespace().collect(),
        [line] => vec![shell, "-c", line],
        words => words.iter().map(String::as_str).collect(),
    };
    words.into_iter().map(OsText::from).collect()
}

fn is_known_shell(program: &str) -> bool {
    program.rsplit('/').next().is_some_and(|name| SHELLS.contains(&name))
}

fn is_interactive_shell(line: &str) -> bool {
    let mut words = line.split_whitespace();
    line.chars().all(|c| c.is_ascii_alphanumeric() || " /._-".contains(c))
        && words.next().is_some_and(is_known_shell)
        && words.all(|word| word.starts_with('-'))
}

/// Makes `tmux` in a pane mean this program, even after start-up files that replace `PATH`, as Debian's do.
fn put_tmux_first(folders: &Folders, launch: &mut Launch) -> Result<()> {
    let folder = store::folder(folders);
    let bin = folder.join("bin");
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

fn link_to_self(bin: &Path) -> Result<()> {
    private_dir(bin)?;
    let (link, draft) = (bin.join("tmux"), bin.join("draft"));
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
