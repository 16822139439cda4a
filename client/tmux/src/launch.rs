//! What a pane runs, in what environment, and as which persist session.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use persist_client::{os, workspace_of};
use persist_model::layout::{PANE_TAG, Pane, Place, Server};
use persist_model::supervisor::Start;
use persist_model::{FaultKind, Launch, OsText, Record, Result, SessionId, SessionName, Spec, State};

use crate::call::{Call, label};
use crate::syntax::Command;

/// The shells that persist follows command by command.
const SHELLS: &[&str] = &["bash", "zsh", "fish"];

impl Call<'_> {
    /// Where `flag` says, or else where the caller is. As in tmux, a directory that is not there means home.
    pub async fn directory(&mut self, command: &Command, flag: char, place: Option<Place>) -> PathBuf {
        // An attached client and a hook have no directory of their own.
        let is_inside = self.context.in_hook || self.own_client().is_some();
        let here = match place.filter(|_| is_inside) {
            Some(place) => PathBuf::from(&self.server.sessions[&place.session].directory),
            None => os::current_dir().unwrap_or_default(),
        };
        let directory = match command.value(flag) {
            Some(template) => here.join(self.expand(template, place).await),
            None => here,
        };
        let usable = directory.is_absolute() && directory.is_dir();
        if usable { directory.components().collect() } else { self.client.folders().home().to_owned() }
    }

    /// The spec for running `words` with the environment of the session at `place`.
    pub fn spec(&self, place: Option<Place>, words: &[String], directory: &Path) -> Result<Spec> {
        let (server, shell) = (&self.server, self.settings(place).text("default-shell"));
        let mut spec = self.client.spec(program(&shell, words), Some(directory))?;
        let launch = &mut spec.launch;
        launch.plain_shell = words.is_empty();
        let own = place.iter().flat_map(|place| &server.sessions[&place.session].environment);
        for (name, variable) in server.environment.iter().chain(own) {
            match variable.value.as_ref().filter(|_| !variable.hidden) {
                Some(value) => launch.give(name, value),
                None => _ = launch.remove_var(name),
            }
        }
        launch.set_var("SHELL", shell);
        let session = place.map_or(-1, |place| i64::from(place.session));
        launch.set_var("TMUX", format!("{},{},{session}", server.socket, server.pid));
        launch.remove_var("TMUX_PANE");
        if let Some(limit) = place.and_then(|place| server.session_option(place.session, "history-limit")) {
            spec.history.lines = limit.parse().unwrap_or(spec.history.lines);
        }
        Ok(spec)
    }

    /// Finishes a launch with the `-e` flags of `command`, and makes `tmux` in it mean this program.
    pub fn complete(&self, launch: &mut Launch, command: &Command) -> Result<()> {
        assignments(command).for_each(|(name, value)| launch.give(name, value));
        self.client.folders().put_tmux_first(launch)
    }

    /// A line for `sh`, as `run-shell` has one.
    pub fn shell(
        &self,
        line: &str,
        place: Option<Place>,
        directory: Option<&Path>,
    ) -> Result<tokio::process::Command> {
        let here = os::current_dir().ok().filter(|here| here.is_dir());
        let directory =
            directory.map(Path::to_owned).or(here).unwrap_or_else(|| self.client.folders().home().to_owned());
        let mut launch = self.spec(place, &["/bin/sh".into(), "-c".into(), line.into()], &directory)?.launch;
        self.client.folders().put_tmux_first(&mut launch)?;
        let mut command = process(&launch);
        command.stdin(Stdio::null());
        Ok(command)
    }

    /// Starts the program of a pane that has just been put in its window. If that fails, the server is as `before`.
    pub async fn start(
        &mut self,
        place: Place,
        directory: &Path,
        command: &Command,
        before: Server,
    ) -> Result<()> {
        let default = Some(self.settings(self.server.in_session(place.session)).text("default-command"));
        let words = match &command.words[..] {
            // An empty pane only shows what is written to its terminal.
            _ if command.has('I') => vec!["sleep".to_owned(), "infinity".to_owned()],
            words if words.iter().all(String::is_empty) => {
                default.filter(|line| !line.is_empty()).into_iter().collect()
            }
            words => words.to_vec(),
        };
        self.server.panes.insert(place.pane, Pane::new(SessionId(0), words.clone()));
        let create = async {
            let mut spec = self.spec(Some(place), &words, directory)?;
            spec.launch.set_var("TMUX_PANE", format!("%{}", place.pane));
            self.complete(&mut spec.launch, command)?;
            (spec.size, spec.label) = (self.server.rect(place).size(), Some(label(&self.server, place)));
            spec.tags.insert(PANE_TAG.to_owned(), format!("%{}", place.pane));
            self.create(self.stem(place), spec).await
        };
        match create.await {
            Ok(id) => self.server.pane_mut(place).session = id,
            Err(fault) => {
                self.server = before;
                return Err(fault);
            }
        }
        self.acted_on = Some(place);
        Ok(())
    }

    /// Makes a persist session in the caller's workspace. If `stem` is taken, its name gets a number.
    pub async fn create(&mut self, stem: SessionName, mut spec: Spec) -> Result<SessionId> {
        let own = os::own_session().and_then(|id| self.programs.get(&id));
        spec.workspace =
            match own.map(|own| &own.summary.record).or(self.own_pane().map(|place| self.record(place))) {
                Some(caller) => caller.spec.workspace.clone(),
                None => os::current_dir().map_or(spec.workspace, |here| workspace_of(&here)),
            };
        let start = Start { links: self.client.links(), ..Start::default() };
        let (mut name, mut attempt) = (stem.clone(), 1);
        let summary = loop {
            // What is wrong with the set-up was said before the lease was taken.
            match self.client.quiet().create(name, spec.clone(), false, start.clone()).await {
                Err(fault) if fault.kind == FaultKind::Exists => attempt += 1,
                created => break created?,
            }
            name = stem.with_suffix(attempt);
        };
        let id = summary.record.id;
        self.programs.insert(id, summary.into());
        Ok(id)
    }

    /// A session's first pane has the session's name, as far as persist allows. The others add their id.
    pub fn stem(&self, place: Place) -> SessionName {
        let name = &self.server.sessions[&place.session].name;
        let name = SessionName::nearest(&if name.parse::<u32>().is_ok() {
            format!("tmux-{name}")
        } else {
            name.clone()
        });
        let has_older = self.server.places().iter().any(|other| {
            other.session == place.session
                && other.pane != place.pane
                && (other.pane < place.pane
                    || self.server.panes.get(&other.pane).is_some_and(|pane| pane.adopted))
        });
        if has_older { name.with_suffix(format!("p{}", place.pane)) } else { name }
    }

    /// Starts a shell again that a reboot has ended. Any other program waits for `respawn-pane` or `persist start`.
    pub async fn revive(&self, record: Record) -> Result<Record> {
        if !can_revive(&record) {
            return Ok(record);
        }
        Ok(self.client.start(&record, Start { links: self.client.links(), ..Start::default() }).await?.record)
    }
}

pub fn can_revive(record: &Record) -> bool {
    record.status.state == State::Interrupted && record.spec.launch.plain_shell
}

/// For running a launch as a child of this process.
pub fn process(launch: &Launch) -> tokio::process::Command {
    let mut command = tokio::process::Command::new(&*launch.command[0]);
    command.args(launch.command[1..].iter().map(|word| &**word)).current_dir(launch.cwd.path());
    command.env_clear().envs(launch.env.iter().map(|(name, value)| (&**name, &**value)));
    command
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
